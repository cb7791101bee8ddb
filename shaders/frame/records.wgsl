// The records of a frame, one for each slot.

#import frame/record

const MOST_PEAK = 8.0;
const RECORD_VECTORS = 2u;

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
    let head = bitcast<vec4f>(record_vector(slot, 0u));
    let tail = record_vector(slot, 1u);
    let colour = vec3f(unpack2x16float(tail.z), unpack2x16float(tail.w).x);
    let peak = f32(tail.w >> 16u) * (MOST_PEAK / 65535.0);
    return Record(head.xy, head.z, head.w, bitcast<f32>(tail.x), bitcast<f32>(tail.y), colour, peak);
}

fn packed_record(record: Record) -> array<vec4u, RECORD_VECTORS> {
    let blue_peak = pack2x16float(vec2f(record.colour.b, 0.0)) | pack2x16unorm(vec2f(0.0, record.peak / MOST_PEAK));
    return array(
        bitcast<vec4u>(vec4f(record.centre, record.across, record.shear)),
        vec4u(bitcast<vec2u>(vec2f(record.down, record.depth)), pack2x16float(record.colour.rg), blue_peak),
    );
}
