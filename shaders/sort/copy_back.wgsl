// Copies the sorted keys and values from the scratch buffers, where an odd number of passes leaves them.
// One workgroup copies one block, and one thread copies every THREADS-th element of it.

#import sort/keys

@bind var<storage, read_write> keys_out: array<u32>;
#if VALUES
@bind var<storage> values_in: array<u32>;
@bind var<storage, read_write> values_out: array<u32>;
#endif

fn run(at: Invocation) {
    let first = at.group * BLOCK;
    for (var i = first + at.thread; i < min(first + BLOCK, key_count()); i += THREADS) {
        keys_out[i] = keys_in[i];
#if VALUES
        values_out[i] = values_in[i];
#endif
    }
}
