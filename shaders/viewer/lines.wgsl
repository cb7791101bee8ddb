// Draws antialiased lines with round ends, for the viewer's grid, boxes and handles. A line of no length is a dot.
// Each instance is one line, drawn as a rectangle round it. The output is colour with straight alpha.

// All lengths are in pixels of the picture.
struct Line {
    @location(0) ends: vec4<f32>,
    @location(1) color: vec4<f32>,
    @location(2) radius: f32,
    @location(3) picture_size: vec2<f32>,
}

struct Corner {
    @builtin(position) position: vec4<f32>,
    @location(0) local: vec2<f32>, // The distance along the line from its start, and the distance across it.
    @location(1) @interpolate(flat) span: f32,
    @location(2) @interpolate(flat) color: vec4<f32>,
    @location(3) @interpolate(flat) radius: f32,
}

// The four vertices of an instance make a strip of two triangles.
@vertex
fn vertex(@builtin(vertex_index) index: u32, segment: Line) -> Corner {
    let offset = segment.ends.zw - segment.ends.xy;
    let span = length(offset);
    let along = select(vec2<f32>(1.0, 0.0), offset / span, span > 1e-3);
    let margin = segment.radius + 1.0;
    let local = vec2<f32>(select(-margin, span + margin, index >= 2u), select(-margin, margin, index % 2u == 1u));
    let pixel = segment.ends.xy + local.x * along + local.y * vec2<f32>(-along.y, along.x);
    let clip = (2.0 * pixel / segment.picture_size - 1.0) * vec2<f32>(1.0, -1.0);
    return Corner(vec4<f32>(clip, 0.0, 1.0), local, span, segment.color, segment.radius);
}

@fragment
fn fragment(corner: Corner) -> @location(0) vec4<f32> {
    let apart = distance(corner.local, vec2<f32>(clamp(corner.local.x, 0.0, corner.span), 0.0));
    let coverage = saturate(corner.radius + 0.5 - apart);
    return vec4<f32>(corner.color.rgb, corner.color.a * coverage);
}
