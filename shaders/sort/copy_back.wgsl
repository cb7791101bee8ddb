// After an odd number of passes the result lies in the scratch buffers. This brings it home.

#import sort/keys

@group(0) @binding(5) var<storage, read_write> keys_out: array<u32>;
#if VALUES
@group(0) @binding(6) var<storage> values_in: array<u32>;
@group(0) @binding(7) var<storage, read_write> values_out: array<u32>;
#endif

@compute @workgroup_size(THREADS)
fn main(at: Invocation) {
    let first = group_index(at) * BLOCK;
    for (var i = first + at.thread; i < min(first + BLOCK, key_count()); i += THREADS) {
        keys_out[i] = keys_in[i];
#if VALUES
        values_out[i] = values_in[i];
#endif
    }
}
