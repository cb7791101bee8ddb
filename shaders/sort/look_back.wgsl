// How a workgroup of onesweep learns how many keys of each digit lie in the blocks before its own.
//
// This is decoupled look-back (Adinets and Merrill, "Onesweep"). Each block publishes its counts in a table, and
// adds up those of the blocks before it. If one of those is late, the workgroup counts that block's keys itself
// (Smith, Levien and Owens, "Decoupled Fallback"). So it never waits for long, and blocks may start in any order.
//
// The whole workgroup takes part, and thread d looks back for digit d.

#import sort/header
#import sort/block_counts

@bind var<storage, read_write> table: array<atomic<u32>>;  // [block][digit]

// An entry is a count under a two-bit state. States advance by two in each pass, so what one pass
// leaves as INCLUSIVE reads as PENDING in the next, and the table needs no clearing in between.
// After an even number of passes it is ready for the next sort too.
const PENDING = 0u;
const AGGREGATE = 1u;  // the count is this block's alone
const INCLUSIVE = 2u;  // the count covers this block and all before it
const COUNT_MASK = 0x3fffffffu;

var<workgroup> releasing: u32;  // whether this workgroup is the one to zero the header
var<workgroup> latest_missing: atomic<u32>;  // 1 + the latest block that a thread gave up on, or 0

fn digit_total(digit_value: u32) -> u32 {
    return atomicLoad(&headers[digit.place].totals[digit_value]);
}

fn publish(block: u32, digit_value: u32, state: u32, counted: u32) {
    atomicStore(&table[block * RADIX + digit_value], ((state + 2u * digit.place) << 30u) | counted);
}

struct Walk {
    left: u32,  // the blocks below this index are not counted yet
    sum: u32,  // the digit's count in the blocks that are
    patience: u32,  // how many more times a pending entry may be polled
}

// Adds up earlier blocks' entries until the sum is complete, or a block stays pending for too long.
fn walk_back(start: Walk, digit_value: u32) -> Walk {
    var walk = start;
    while walk.left > 0u {
        // Fetching several entries at once overlaps their latency.
        var entries: array<u32, LOOK_AHEAD>;
        @unroll for (var k = 0u; k < LOOK_AHEAD; k++) {
            entries[k] = atomicLoad(&table[(max(walk.left, k + 1u) - k - 1u) * RADIX + digit_value]);
        }
        var blocked = false;
        @unroll for (var k = 0u; k < LOOK_AHEAD; k++) {
            let state = ((entries[k] >> 30u) + 2u * digit.place) & 3u;
            blocked |= state == PENDING;
            if !blocked && walk.left > 0u {
                walk.sum += entries[k] & COUNT_MASK;
                walk.left = select(walk.left - 1u, 0u, state == INCLUSIVE);
            }
        }
        if blocked {
            if walk.patience == 0u {
                break;
            }
            walk.patience--;
        }
    }
    return walk;
}

// Returns the count of this thread's digit in all earlier blocks, and publishes the running total.
fn count_in_earlier_blocks(at: Invocation, block: u32, digit_count_here: u32) -> u32 {
    var walk = Walk(select(0u, block, at.thread < RADIX), 0u, PATIENCE);
    var published = at.thread >= RADIX;
    loop {
        walk = walk_back(walk, at.thread);
        if walk.left > 0u {
            atomicMax(&latest_missing, walk.left);
        } else if !published {
            publish(block, at.thread, INCLUSIVE, walk.sum + digit_count_here);
            published = true;
        }
        workgroupBarrier();
        let missing = atomicLoad(&latest_missing);
        if missing == 0u {
            break;
        }
        let counted = count_block(at.thread, missing - 1u);
        if walk.left == missing {
            walk.sum += counted;
            walk.left--;
        }
        atomicStore(&latest_missing, 0u);
        workgroupBarrier();
    }
    return walk.sum;
}

// Thread 0 learns how many blocks, this one among them, have read the header.
fn count_reader(at: Invocation) -> u32 {
    if at.thread == 0u {
        return atomicAdd(&headers[digit.place].readers, 1u) + 1u;
    }
    return 0u;
}

// The last reader zeroes the header for the next sort.
fn release_header(at: Invocation, is_last: bool) {
    if at.thread == 0u {
        releasing = u32(is_last);
    }
    if workgroupUniformLoad(&releasing) != 0u {
        atomicStore(&headers[digit.place].totals[at.thread % RADIX], 0u);
        atomicStore(&headers[digit.place].readers, 0u);
    }
}
