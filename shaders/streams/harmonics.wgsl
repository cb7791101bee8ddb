// The stream of spherical harmonics, which gives a splat's colour from one direction.
//
// The coefficients are f16, with red, green and blue in turn, and eight to a vector of the page. The frame's highest
// degree has SH_TERMS terms, in SH_VECTORS vectors. An instance of a lower degree has fewer.

#import streams/splat

// The real spherical harmonics of a unit vector, in the trainers' order and with their signs.
fn harmonics_basis(d: vec3f) -> array<f32, 25> {
    let xx = d.x * d.x;
    let yy = d.y * d.y;
    let zz = d.z * d.z;
    let xy = d.x * d.y;
    return array(
        0.28209479,
        -0.48860251 * d.y,
        0.48860251 * d.z,
        -0.48860251 * d.x,
        1.09254843 * xy,
        -1.09254843 * d.y * d.z,
        0.31539157 * (3.0 * zz - 1.0),
        -1.09254843 * d.x * d.z,
        0.54627422 * (xx - yy),
        -0.59004359 * d.y * (3.0 * xx - yy),
        2.89061144 * xy * d.z,
        -0.45704580 * d.y * (5.0 * zz - 1.0),
        0.37317633 * d.z * (5.0 * zz - 3.0),
        -0.45704580 * d.x * (5.0 * zz - 1.0),
        1.44530572 * d.z * (xx - yy),
        -0.59004359 * d.x * (xx - 3.0 * yy),
        2.50334294 * xy * (xx - yy),
        -1.77013077 * d.y * d.z * (3.0 * xx - yy),
        0.94617470 * xy * (7.0 * zz - 1.0),
        -0.66904654 * d.y * d.z * (7.0 * zz - 3.0),
        0.10578555 * (zz * (35.0 * zz - 30.0) + 3.0),
        -0.66904654 * d.x * d.z * (7.0 * zz - 3.0),
        0.47308735 * (xx - yy) * (7.0 * zz - 1.0),
        -1.77013077 * d.x * d.z * (xx - 3.0 * yy),
        0.62583574 * (xx * (xx - 3.0 * yy) - yy * (3.0 * xx - yy)),
    );
}

fn sh_vectors_for(degree: u32) -> u32 {
    return (3u * (degree + 1u) * (degree + 1u) + 7u) / 8u;
}

fn colour_from_harmonics(source: Source, direction: vec3f) -> vec3f {
    let first = source.cluster.stream_starts[HARMONICS_STREAM] + source.offset * sh_vectors_for(source.instance.sh_degree);
    let degree = min(source.instance.sh_degree, frame.max_sh_degree);
    var vectors: array<vec4u, SH_VECTORS>;
    @unroll for (var index = 0u; index < SH_VECTORS; index++) {
        vectors[index] = page[first + min(index, sh_vectors_for(degree) - 1u)];
    }
    let basis = harmonics_basis(direction);
    var colour = vec3f(0.5);
    @unroll for (var term = 0u; term < SH_TERMS; term++) {
        let weight = select(0.0, basis[term], term < (degree + 1u) * (degree + 1u));
        @unroll for (var channel = 0u; channel < 3u; channel++) {
            const index = 3u * term + channel;
            colour[channel] += weight * unpack2x16float(vectors[index / 8u][index / 2u % 4u])[index % 2u];
        }
    }
    return max(colour, vec3f(0.0));
}
