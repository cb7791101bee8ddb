// Does the job of scan_blocks.wgsl on a CPU, where starting a workgroup costs far more than a loop.
// There is one workgroup, and thread d goes through the whole of digit d's row of the table.

#import sort/keys

@bind var<storage, read_write> table: array<u32>;  // [digit][block]
@bind var<storage, read_write> totals: array<u32>;

fn run(at: Invocation) {
    if at.thread >= RADIX {
        return;
    }
    let blocks = ceil_div(key_count(), BLOCK);
    var carried = 0u;
    for (var entry = at.thread * blocks; entry < (at.thread + 1u) * blocks; entry++) {
        let counted = table[entry];
        table[entry] = carried;
        carried += counted;
    }
    totals[at.thread] = carried;
}
