// What the workgroups of one pass of onesweep share. The pass zeroes it again, ready for the next sort.

#import sort/radix

struct Header {
    readers: atomic<u32>,  // how many workgroups have finished reading the totals
    @align(128) totals: array<atomic<u32>, RADIX>,  // the count of each digit among all keys
}

@bind var<storage, read_write> headers: array<Header, PASSES>;
