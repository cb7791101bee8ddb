// Write the visible slots and their depth keys into the sorter's buffers, in slot order.
// A workgroup takes four chunks, and a thread four slots.

#import common/scan
#import render/frame
#import render/depth_key
#if TALLY
#import sort/tally
#endif

@group(0) @binding(1) var<storage> slot_words: array<u32>;
@group(0) @binding(2) var<storage> chunk_offsets: array<u32>;
@group(0) @binding(3) var<storage> bands: array<Band, BANDS>;
@group(0) @binding(4) var<storage, read_write> depth_keys: array<u32>;
@group(0) @binding(5) var<storage, read_write> order: array<u32>;

// Gathered here first, so that neighbouring threads write neighbouring words.
var<workgroup> kept: array<u32, 4u * THREADS>;

@compute @workgroup_size(THREADS)
fn main(at: Invocation) {
    let first_chunk = group_index(at) * (4u * THREADS / CHUNK);
    if first_chunk >= frame.chunks {
        return;
    }
#if TALLY
    clear_tallies(at.thread);
#endif
    let offset = chunk_offsets[first_chunk];
    let first_slot = first_chunk * CHUNK + 4u * at.thread;
    var depths = vec4u(CULLED);
    if first_slot < frame.chunks * CHUNK {
        @unroll for (var k = 0u; k < 4u; k++) {
            depths[k] = slot_words[first_slot + k];
        }
    }
    let shown = vec4u(depths != vec4u(CULLED));
    let sums = workgroup_scan(at, vec2u(shown.x + shown.y + shown.z + shown.w, 0u));
    var place = sums.before.x;
    @unroll for (var k = 0u; k < 4u; k++) {
        if shown[k] != 0u {
            kept[place] = first_slot + k;
            place++;
        }
    }
    workgroupBarrier();
    @unroll for (var k = 0u; k < 4u; k++) {
        let index = k * THREADS + at.thread;
        if index < sums.total.x {
            let slot = kept[index];
            var key = slot_words[slot];
            if !EXACT_KEYS {
                key = key_in(bands[key >> BAND_SHIFT], key);
            }
            depth_keys[offset + index] = key;
            order[offset + index] = slot;
#if TALLY
            tally(key);
#endif
        }
    }
#if TALLY
    workgroupBarrier();
    report_tallies(at.thread);
#endif
}
