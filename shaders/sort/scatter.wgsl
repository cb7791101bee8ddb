// One pass of the sort, a workgroup for each block.
// In: keys and values, and digit counts from either algorithm. Out: both, in stable order of one digit.
// A block is put in order in workgroup memory first, so that its writes are runs and not single words.
// Past the end, loads and stores repeat the last element: a branch for each would cost more.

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

// Put the thread's words into scratch, by rank.
fn stage(words: array<u32, KEYS_PER_THREAD>) {
    workgroupBarrier();
    @unroll for (var k = 0u; k < KEYS_PER_THREAD; k++) {
        put(ranks[k], words[k]);
    }
}

// Turn the rows' counts of a digit into the places in the block where their runs start.
fn counts_to_starts(value: u32, first: u32) {
    var start = first;
    @unroll for (var row = 0u; row < ROWS; row++) {
        let counted = got(row * RADIX + value);
        put(row * RADIX + value, start);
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
    let block = at.group;
    let team = team_size(at);
    let first = block * BLOCK + at.thread / team * team * KEYS_PER_THREAD + at.thread % team;
    @unroll for (var k = 0u; k < KEYS_PER_THREAD; k++) {
        keys[k] = select(LAST_KEY, keys_in[min(first + k * team, end - 1u)], first + k * team < end);
    }
    let has_digit = at.thread < RADIX;
    let value = at.thread % RADIX;
#if ONESWEEP
    let everywhere = select(0u, digit_total(value), has_digit);
#else
    let everywhere = select(0u, totals[value], has_digit);
    let earlier = table[value * blocks + block];
#endif
    workgroupBarrier();
    rank_keys(at);

    var own = 0u;
    if has_digit {
        @unroll for (var row = 0u; row < ROWS; row++) {
            own += got(row * RADIX + value);
        }
#if ONESWEEP
        publish(block, value, OWN, own);
#endif
    }
    let sums = workgroup_scan(at, vec2u(own, everywhere));
    let starts = sums.before;
    let held = min(end - block * BLOCK, select(BLOCK, sums.total.x, COMPACTS));
    if has_digit {
        counts_to_starts(value, starts.x);
    }
    workgroupBarrier();
    @unroll for (var k = 0u; k < KEYS_PER_THREAD; k++) {
        // Dropped keys go to a spare place. So do those that a faulty driver ranks out of bounds.
        let rank = ranks[k] + got(at.thread / ROW * RADIX + digit_of(keys[k]));
        ranks[k] = select(BLOCK, min(rank, BLOCK), is_kept(keys[k]));
    }
    stage(keys);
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
    let earlier = count_in_earlier_blocks(at, block, own);
    let readers = count_reader(at);
#endif
    // From here on, digit_words holds the step from a place in the block to a place in the output.
    if has_digit {
        atomicStore(&digit_words[value], starts.y + earlier - starts.x);
    }
    workgroupBarrier();

    var places: array<u32, KEYS_PER_THREAD>;
    if held > 0u {
        @unroll for (var k = 0u; k < KEYS_PER_THREAD; k++) {
            let index = min(k * THREADS + at.thread, held - 1u);
            let key = got(index);
            places[k] = atomicLoad(&digit_words[digit_of(key)]) + index;
            if KEEPS_KEYS || digit.place < PASSES - 1u {
                keys_out[places[k]] = key;
            }
        }
    }
#if VALUES
    stage(values);
    workgroupBarrier();
    if held > 0u {
        @unroll for (var k = 0u; k < KEYS_PER_THREAD; k++) {
            values_out[places[k]] = got(min(k * THREADS + at.thread, held - 1u));
        }
    }
#endif
#if ONESWEEP
    release_header(at, readers == blocks);
#endif
}
