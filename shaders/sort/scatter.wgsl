// One pass of the sort, a workgroup for each block.
// In: keys and values, and digit counts from either algorithm. Out: both, in stable order of one digit.
// A block is put in order in workgroup memory first, so that its writes are runs and not single words.

#import sort/rank
#import common/scan

#if ONESWEEP
#import sort/look_back
#else
@group(0) @binding(3) var<storage> table: array<u32>;  // [digit][block]
@group(0) @binding(4) var<storage> totals: array<u32>;
#endif

@group(0) @binding(5) var<storage, read_write> keys_out: array<u32>;
#if VALUES
@group(0) @binding(6) var<storage> values_in: array<u32>;
@group(0) @binding(7) var<storage, read_write> values_out: array<u32>;
#if PAIRED
var<workgroup> staged_values: array<u32, BLOCK>;
#endif
#endif

var<workgroup> staged: array<u32, BLOCK>;
var<workgroup> shifts: array<u32, RADIX>;  // from a place in the block to a place in the output

@compute @workgroup_size(THREADS)
fn main(at: Invocation) {
    let end = key_count();
    let blocks = ceil_div(end, BLOCK);
    if group_index(at) >= blocks {
        return;
    }
    clear_ranking(at.thread);
#if ONESWEEP
    let block = claim_block(at);
#else
    let block = group_index(at);
    workgroupBarrier();
#endif
    let held = min(end - block * BLOCK, BLOCK);
    let team = team_size(at);
    let first = block * BLOCK + at.thread / team * team * KEYS_PER_THREAD + at.thread % team;
    if held == BLOCK {
        @unroll for (var k = 0u; k < KEYS_PER_THREAD; k++) {
            keys[k] = keys_in[first + k * team];
        }
    } else {
        @unroll for (var k = 0u; k < KEYS_PER_THREAD; k++) {
            keys[k] = select(LAST_KEY, keys_in[min(first + k * team, end - 1u)], first + k * team < end);
        }
    }
    let has_digit = at.thread < RADIX;
    let value = at.thread % RADIX;
#if ONESWEEP
    let everywhere = select(0u, digit_total(value), has_digit);
#else
    let everywhere = select(0u, totals[value], has_digit);
    let earlier = table[value * blocks + block];
#endif
    rank_keys(at);

    // Turn the rows' counts into the place in the block where each row's run of each digit starts.
    var own = 0u;
    if has_digit {
        for (var row = 0u; row < ROWS; row++) {
            own += atomicLoad(&row_counts[row * RADIX + value]);
        }
#if ONESWEEP
        publish(block, value, OWN, own);
#endif
    }
#if VALUES
    var values: array<u32, KEYS_PER_THREAD>;
#if EARLY_VALUES
    if held == BLOCK {
        @unroll for (var k = 0u; k < KEYS_PER_THREAD; k++) {
            values[k] = values_in[first + k * team];
        }
    } else {
        @unroll for (var k = 0u; k < KEYS_PER_THREAD; k++) {
            values[k] = values_in[min(first + k * team, end - 1u)];
        }
    }
#endif
#endif
    let starts = workgroup_scan(at, vec2u(own, everywhere)).before;
    if has_digit {
        var start = starts.x;
        for (var row = 0u; row < ROWS; row++) {
            let counted = atomicLoad(&row_counts[row * RADIX + value]);
            atomicStore(&row_counts[row * RADIX + value], start);
            start += counted;
        }
    }
    workgroupBarrier();
    @unroll for (var k = 0u; k < KEYS_PER_THREAD; k++) {
        ranks[k] += atomicLoad(&row_counts[at.thread / ROW * RADIX + digit_of(keys[k])]);
    }
    @unroll for (var k = 0u; k < KEYS_PER_THREAD; k++) {
        staged[ranks[k]] = keys[k];
    }
#if VALUES
#if EARLY_VALUES
#else
    if held == BLOCK {
        @unroll for (var k = 0u; k < KEYS_PER_THREAD; k++) {
            values[k] = values_in[first + k * team];
        }
    } else {
        @unroll for (var k = 0u; k < KEYS_PER_THREAD; k++) {
            values[k] = values_in[min(first + k * team, end - 1u)];
        }
    }
#endif
#endif
#if ONESWEEP
    let earlier = count_in_earlier_blocks(at, block, own);
#endif
#if PAIRED
    @unroll for (var k = 0u; k < KEYS_PER_THREAD; k++) {
        staged_values[ranks[k]] = values[k];
    }
#endif
    if has_digit {
        shifts[value] = starts.y + earlier - starts.x;
    }
    workgroupBarrier();

    var places: array<u32, KEYS_PER_THREAD>;
    @unroll for (var k = 0u; k < KEYS_PER_THREAD; k++) {
        let index = k * THREADS + at.thread;
        let key = staged[index];
        places[k] = shifts[digit_of(key)] + index;
        if index < held {
            keys_out[places[k]] = key;
#if PAIRED
            values_out[places[k]] = staged_values[index];
#endif
        }
    }
#if VALUES
#if PAIRED
#else
    workgroupBarrier();
    @unroll for (var k = 0u; k < KEYS_PER_THREAD; k++) {
        staged[ranks[k]] = values[k];
    }
    workgroupBarrier();
    @unroll for (var k = 0u; k < KEYS_PER_THREAD; k++) {
        let index = k * THREADS + at.thread;
        if index < held {
            values_out[places[k]] = staged[index];
        }
    }
#endif
#endif
#if ONESWEEP
    release_header(at, blocks);
#endif
}
