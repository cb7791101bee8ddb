// Where a splat's data is stored, and the splat as it is loaded from there.
//
// A page is a buffer of 16-byte vectors. Each stream of per-splat data has its own stretch of the page, and its own
// file in this folder. splatview/render/storage/streams.py lists the streams and packs them.

#import frame/instances

// The start of a stream that a scene does not have.
const NO_STREAM = 4294967295u;

// Up to CLUSTER_SIZE splats of one instance that lie side by side in a page.
struct Cluster {
    stream_starts: vec3u,  // For each stream, the first splat's first vector in the page. It has room for three.
    number: u32,  // Among the frame's clusters. It decides the slots, unless the frame lists its assignments.
    instance: u32,
    count: u32,
    first_row: u32,  // The first splat's row in the instance's arrays.
    low: vec3f,  // The low corner of the box around the splats' centres.
    faded: f32,  // The share of its opacity that each splat lacks, while one level of detail replaces another.
    high: vec4f,  // xyz is the high corner, and w the largest scale.
}

@bind_late var<storage> clusters: array<Cluster>;
@bind_late var<storage> page: array<vec4u>;

// All that is needed to find one splat's data.
struct Source {
    cluster: Cluster,
    instance: Instance,
    offset: u32,  // The splat's position in the cluster.
}

// A splat in its instance's own space. An opacity of zero culls it.
struct Splat {
    mean: vec3f,
    quat: vec4f,  // wxyz, of any length.
    scales: vec3f,
    opacity: f32,
    highlighted: bool,
}
