// The records of a frame, one for each slot.

#import frame/record

const MOST_PEAK = 8.0;

// Where one binding cannot hold all the records, every other vector is in a second.
@bind var<$RECORD_ACCESS> records: array<vec4u>;
#if SPLIT_RECORDS
@bind var<$RECORD_ACCESS> odd_records: array<vec4u>;
#endif

fn record_vector(slot: u32, nth: u32) -> vec4u {
#if SPLIT_RECORDS
    if nth % 2u == 1u {
        return odd_records[slot * (RECORD_VECTORS / 2u) + nth / 2u];
    }
    return records[slot * (RECORD_VECTORS / 2u) + nth / 2u];
#else
    return records[slot * RECORD_VECTORS + nth];
#endif
}

fn load_record(slot: u32) -> Record {
    let first = bitcast<vec4f>(record_vector(slot, 0u));
    let second = record_vector(slot, 1u);
    var record = Record();
    record.centre = first.xy;
    record.across = first.z;
    record.shear = first.w;
    record.down = bitcast<f32>(second.x);
    record.depth = bitcast<f32>(second.y);
    record.colour = vec3f(unpack2x16float(second.z), unpack2x16float(second.w).x);
    record.peak = f32(second.w >> 16u) * (MOST_PEAK / 65535.0);
#if WIDE_RECORDS
    let third = record_vector(slot, 2u);
    let fourth = bitcast<vec4f>(record_vector(slot, 3u));
    record.normal = vec3f(unpack2x16snorm(third.x), unpack2x16snorm(third.y).x);
    record.kernel = third.y >> 16u;
    record.box = vec4f(vec4u(third.zw & vec2u(0xffffu), third.zw >> vec2u(16u)));
    record.tilt = fourth.xy;
    record.extra = fourth.zw;
#endif
    return record;
}

fn packed_record(record: Record) -> array<vec4u, RECORD_VECTORS> {
    let blue_peak = pack2x16float(vec2f(record.colour.b, 0.0)) | pack2x16unorm(vec2f(0.0, record.peak / MOST_PEAK));
    let normal = vec2u(pack2x16snorm(record.normal.xy), pack2x16snorm(vec2f(record.normal.z, 0.0)));
    return array(
        bitcast<vec4u>(vec4f(record.centre, record.across, record.shear)),
        vec4u(bitcast<vec2u>(vec2f(record.down, record.depth)), pack2x16float(record.colour.rg), blue_peak),
#if WIDE_RECORDS
        vec4u(normal.x, normal.y | (record.kernel << 16u), vec2u(record.box.xy) | (vec2u(record.box.zw) << vec2u(16u))),
        bitcast<vec4u>(vec4f(record.tilt, record.extra)),
#endif
    );
}
