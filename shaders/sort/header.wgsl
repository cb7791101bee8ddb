// What the workgroups of one pass of onesweep share. The pass leaves it zeroed again.

#import sort/radix

struct Header {
    readers: atomic<u32>,
    @align(128) totals: array<atomic<u32>, RADIX>,
}

@bind var<storage, read_write> headers: array<Header, PASSES>;
