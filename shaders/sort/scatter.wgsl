// The last step in a pass of either algorithm: moves the keys and values into stable order of one digit.
//
// One workgroup moves one block. It ranks the keys, puts them in order in workgroup memory, and writes them out,
// so that keys with the same digit go to consecutive addresses. One thread holds KEYS_PER_THREAD keys, and thread d
// also works out where the block's keys of digit d belong.
//
// Past the last key, loads and stores repeat the last element, since a branch for each would cost more.

#import sort/rank
#import sort/block_counts
#import common/scan

#if ONESWEEP
#import sort/look_back
#else
@bind var<storage> table: array<u32>;  // [digit][block]
@bind var<storage> totals: array<u32>;
#endif

@bind var<storage, read_write> keys_out: array<u32>;
#if VALUES
@bind var<storage, read_write> values_out: array<u32>;
#if not COMPACTS
@bind var<storage> values_in: array<u32>;
#endif
#endif

// Puts the thread's keys, or their values, at their sorted positions in scratch.
fn store_by_rank(words: array<u32, KEYS_PER_THREAD>) {
    workgroupBarrier();
    @unroll for (var k = 0u; k < KEYS_PER_THREAD; k++) {
        store_scratch(ranks[k], words[k]);
    }
}

// Turns each row's count of a digit into the position in the block where those keys start.
fn counts_to_starts(digit_value: u32, first: u32) {
    var start = first;
    @unroll for (var row = 0u; row < ROWS; row++) {
        let counted = load_scratch(row * RADIX + digit_value);
        store_scratch(row * RADIX + digit_value, start);
        start += counted;
    }
}

fn run(at: Invocation) {
    let end = key_count();
    let blocks = ceil_div(end, BLOCK);
    if at.group >= blocks {
        return;
    }
    clear_ranking(at.thread);
#if ONESWEEP
    atomicStore(&latest_missing, 0u);
#endif

    // Load the block, and rank each key within its row.
    let block = at.group;
    let team = team_size(at);
    let first = block * BLOCK + at.thread / team * team * KEYS_PER_THREAD + at.thread % team;
    @unroll for (var k = 0u; k < KEYS_PER_THREAD; k++) {
        keys[k] = select(LAST_KEY, keys_in[min(first + k * team, end - 1u)], first + k * team < end);
    }
    let has_digit = at.thread < RADIX;
    let digit_value = at.thread % RADIX;
#if ONESWEEP
    let digit_count_overall = select(0u, digit_total(digit_value), has_digit);
#else
    let digit_count_overall = select(0u, totals[digit_value], has_digit);
    let earlier = table[digit_value * blocks + block];
#endif
    workgroupBarrier();
    rank_keys(at);

    // Find where each digit starts, in the block (starts.x) and in the whole output (starts.y).
    var digit_count_here = 0u;
    if has_digit {
        @unroll for (var row = 0u; row < ROWS; row++) {
            digit_count_here += load_scratch(row * RADIX + digit_value);
        }
#if ONESWEEP
        publish(block, digit_value, AGGREGATE, digit_count_here);
#endif
    }
    let sums = workgroup_scan(at, vec2u(digit_count_here, digit_count_overall));
    let starts = sums.before;
    let keys_in_block = min(end - block * BLOCK, select(BLOCK, sums.total.x, COMPACTS));
    if has_digit {
        counts_to_starts(digit_value, starts.x);
    }
    workgroupBarrier();

    // Put the block in order in workgroup memory.
    @unroll for (var k = 0u; k < KEYS_PER_THREAD; k++) {
        // Dropped keys go to a spare position. So do those that a faulty driver ranks out of bounds.
        let rank = ranks[k] + load_scratch(at.thread / ROW * RADIX + digit_of(keys[k]));
        ranks[k] = select(BLOCK, min(rank, BLOCK), is_kept(keys[k]));
    }
    store_by_rank(keys);
#if VALUES
    var values: array<u32, KEYS_PER_THREAD>;
    @unroll for (var k = 0u; k < KEYS_PER_THREAD; k++) {
#if COMPACTS
        values[k] = first + k * team;
#else
        values[k] = values_in[min(first + k * team, end - 1u)];
#endif
    }
#endif
#if ONESWEEP
    let earlier = count_in_earlier_blocks(at, block, digit_count_here);
    let readers = count_reader(at);
#endif
    // From here on, digit_words holds each digit's offset from a position in the block to one in the output.
    if has_digit {
        atomicStore(&digit_words[digit_value], starts.y + earlier - starts.x);
    }
    workgroupBarrier();

    // Write the keys out, and then the values to the same positions.
    var targets: array<u32, KEYS_PER_THREAD>;
    if keys_in_block > 0u {
        @unroll for (var k = 0u; k < KEYS_PER_THREAD; k++) {
            let index = min(k * THREADS + at.thread, keys_in_block - 1u);
            let key = load_scratch(index);
            targets[k] = atomicLoad(&digit_words[digit_of(key)]) + index;
            if KEEPS_KEYS || digit.place < PASSES - 1u {
                keys_out[targets[k]] = key;
            }
        }
    }
#if VALUES
    store_by_rank(values);
    workgroupBarrier();
    if keys_in_block > 0u {
        @unroll for (var k = 0u; k < KEYS_PER_THREAD; k++) {
            values_out[targets[k]] = load_scratch(min(k * THREADS + at.thread, keys_in_block - 1u));
        }
    }
#endif
#if ONESWEEP
    release_header(at, readers == blocks);
#endif
}
