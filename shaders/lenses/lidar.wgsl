// A spinning lidar, which has a row for each beam. Its axes are those of ROS: +X is forward, +Y is left and +Z is up.
// Columns run clockwise as seen from above. lenses/lens.wgsl says what each part is for.

const POLAR_AXES = mat3x3f(vec3f(1.0, 0.0, 0.0), vec3f(0.0, -1.0, 0.0), vec3f(0.0, 0.0, 1.0));

// Entry i has the cosine and the sine of row i's elevation. Then it has the i-th lowest elevation, and that beam's row.
// The image's height is the number of beams.
@bind_late var<uniform> lens_table: array<vec4f, 1024>;

fn sample_at(pixel: vec2f, intrinsics: vec4f) -> Sample {
    let angle = (pixel.x - intrinsics.z) / intrinsics.x;
    let beam = lens_table[min(u32(max(pixel.y, 0.0)), frame.size.y - 1u)];
    return Sample(pixel, pixel, vec3f(beam.x * cos(angle), -beam.x * sin(angle), beam.y), true);
}

// The box spans the rows of all beams in the range of latitudes. Most splats fall between two beams, and have none.
fn box_of_angles(longitudes: vec2f, latitudes: vec2f, intrinsics: vec4f) -> vec4f {
    var beams_below = 0u;
    for (var step = 1u << (31u - countLeadingZeros(frame.size.y)); step > 0u; step >>= 1u) {
        let next = min(beams_below + step, frame.size.y);
        beams_below = select(beams_below, next, lens_table[next - 1u].z < latitudes.x);
    }
    var rows = vec2f(f32(frame.size.y), -1.0);
    for (var rank = beams_below; rank < frame.size.y; rank++) {
        let beam = lens_table[rank];
        if beam.z > latitudes.y {
            break;
        }
        rows = vec2f(min(rows.x, beam.w), max(rows.y, beam.w));
    }
    let columns = longitudes * intrinsics.x + intrinsics.z;
    return vec4f(columns.x, rows.x, columns.y, rows.y + 1.0);
}

// A box is also out of view if it lies wholly above the highest beam, or wholly below the lowest.
fn is_box_out_of_view(centre: vec3f, reach: vec3f, intrinsics: vec4f, margin: f32) -> bool {
    let from_axis = vec2f(length(max(abs(centre.xy) - reach.xy, vec2f(0.0))), length(abs(centre.xy) + reach.xy));
    let lowest = lens_table[u32(lens_table[0].w)].xy;
    let highest = lens_table[u32(lens_table[frame.size.y - 1u].w)].xy;
    let is_above = all((centre.z - reach.z) * highest.xx > from_axis * highest.y);
    let is_below = all((centre.z + reach.z) * lowest.xx < from_axis * lowest.y);
    return is_above | is_below | is_outside_depth_range(centre, reach);
}
