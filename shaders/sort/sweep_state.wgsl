// What the workgroups of onesweep tell each other. Each scatter leaves its header zeroed again.

struct Header {
    tickets: atomic<u32>,
    readers: atomic<u32>,
    @align(128) totals: array<atomic<u32>, RADIX>,
}

@group(0) @binding(3) var<storage, read_write> table: array<atomic<u32>>;  // [block][digit]
@group(0) @binding(4) var<storage, read_write> headers: array<Header, PASSES>;
