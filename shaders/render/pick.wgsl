// List the splats that show at the pixel frame.origin, in no order. A workgroup for each chunk.

#import common/invocation
#import render/frame
#import render/record
#import render/depth_key

struct Hit {
    slot: u32,
    depth: f32,
    alpha: f32,
}

@group(0) @binding(3) var<storage> slot_words: array<u32>;
@group(0) @binding(4) var<storage, read_write> hit_count: atomic<u32>;
@group(0) @binding(5) var<storage, read_write> hits: array<Hit>;

@compute @workgroup_size(CHUNK)
fn main(at: Invocation) {
    let slot = group_index(at) * CHUNK + at.thread;
    if group_index(at) >= frame.chunks || slot_words[slot] == CULLED {
        return;
    }
    let splat = load_record(slot);
    let offset = vec2f(frame.origin) + 0.5 - splat.centre;
    let uv = vec2f(splat.across * offset.x + splat.shear * offset.y, splat.down * offset.y);
    let alpha = alpha_from(splat.reach - dot(uv, uv));
    if alpha > 0.0 {
        let index = atomicAdd(&hit_count, 1u);
        if index < arrayLength(&hits) {
            hits[index] = Hit(slot, splat.depth, alpha);
        }
    }
}
