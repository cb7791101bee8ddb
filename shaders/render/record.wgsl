// A projected splat, in 32 bytes. At an offset d from its centre,
//   u = across * d.x + shear * d.y,  v = down * d.y,  alpha = exp2(reach - u² - v²) / 255.
// This factored form of the inverse covariance keeps its precision on needles.

const MOST_ALPHA = 0.999;
const MOST_REACH = 8.0;

struct Record {
    centre: vec2f,
    across: f32,
    shear: f32,
    down: f32,
    depth: f32,
    colour: vec3f,
    reach: f32,
}

// Where one binding cannot hold all the records, each is split over two.
#if WRITES_RECORDS
@group(0) @binding(1) var<storage, read_write> records: array<vec4u>;
#if SPLIT_RECORDS
@group(0) @binding(2) var<storage, read_write> record_tails: array<vec4u>;
#endif

fn store_record(slot: u32, record: Record) {
    let head = bitcast<vec4u>(vec4f(record.centre, record.across, record.shear));
    let blue_reach = pack2x16float(vec2f(record.colour.b, 0.0))
        | pack2x16unorm(vec2f(0.0, record.reach / MOST_REACH));
    let tail = vec4u(bitcast<vec2u>(vec2f(record.down, record.depth)), pack2x16float(record.colour.rg), blue_reach);
#if SPLIT_RECORDS
    records[slot] = head;
    record_tails[slot] = tail;
#else
    records[2u * slot] = head;
    records[2u * slot + 1u] = tail;
#endif
}
#else
@group(0) @binding(1) var<storage> records: array<vec4u>;
#if SPLIT_RECORDS
@group(0) @binding(2) var<storage> record_tails: array<vec4u>;
#endif

fn load_record(slot: u32) -> Record {
#if SPLIT_RECORDS
    let head = bitcast<vec4f>(records[slot]);
    let tail = record_tails[slot];
#else
    let head = bitcast<vec4f>(records[2u * slot]);
    let tail = records[2u * slot + 1u];
#endif
    let colour = vec3f(unpack2x16float(tail.z), unpack2x16float(tail.w).x);
    let reach = f32(tail.w >> 16u) * (MOST_REACH / 65535.0);
    return Record(head.xy, head.z, head.w, bitcast<f32>(tail.x), bitcast<f32>(tail.y), colour, reach);
}
#endif

// From reach - u² - v².
fn alpha_from(power: f32) -> f32 {
    return select(0.0, min(MOST_ALPHA, exp2(power) / 255.0), power >= 0.0);
}
