// Draws lines with round ends and a dark rim, which show on any picture. A line of no length is a dot.
// In: an instance for each line, in pixels. Out: colour with straight alpha.

const RIM = 1.0;

struct Line {
    @location(0) ends: vec4<f32>,
    @location(1) colour_and_radius: vec4<f32>,
    @location(2) canvas: vec2<f32>,
}

struct Corner {
    @builtin(position) position: vec4<f32>,
    @location(0) local: vec2<f32>, // along the line from its start, and across it
    @location(1) @interpolate(flat) span: f32,
    @location(2) @interpolate(flat) colour_and_radius: vec4<f32>,
}

// A strip of two triangles around the line.
@vertex
fn vertex(@builtin(vertex_index) index: u32, segment: Line) -> Corner {
    let offset = segment.ends.zw - segment.ends.xy;
    let span = length(offset);
    let along = select(vec2<f32>(1.0, 0.0), offset / span, span > 1e-3);
    let margin = segment.colour_and_radius.w + RIM + 1.0;
    let local = vec2<f32>(select(-margin, span + margin, index >= 2u), select(-margin, margin, index % 2u == 1u));
    let pixel = segment.ends.xy + local.x * along + local.y * vec2<f32>(-along.y, along.x);
    let clip = (2.0 * pixel / segment.canvas - 1.0) * vec2<f32>(1.0, -1.0);
    return Corner(vec4<f32>(clip, 0.0, 1.0), local, span, segment.colour_and_radius);
}

@fragment
fn fragment(corner: Corner) -> @location(0) vec4<f32> {
    let apart = distance(corner.local, vec2<f32>(clamp(corner.local.x, 0.0, corner.span), 0.0));
    let inside = corner.colour_and_radius.w + 0.5 - apart;
    return vec4<f32>(corner.colour_and_radius.rgb * saturate(inside), saturate(inside + RIM));
}
