"""Comparing the GPU's sorts and scans with NumPy's."""

import numpy as np

from splatview.gpu import open_device
from splatview.sort import PrefixSum, RadixSorter, prefix_sum, tuning

from support.devices import buffer_of, submit, words_in

ALGORITHMS = ["reduce_scan", "onesweep"]


def random_words(count, seed=0):
    return np.random.default_rng(seed).integers(0, 2**32, count, dtype=np.uint32)


def key_patterns(count):
    random = random_words(count)
    return {
        "random": random,
        "equal": np.full(count, 0x12345678, np.uint32),
        "sorted": np.sort(random),
        "reversed": np.sort(random)[::-1],
        "few-valued": random_words(3, seed=1)[random % 3],
        "all ones": np.full(count, 0xFFFFFFFF, np.uint32),
        "partly ones": np.where(random % 3, np.uint32(0xFFFFFFFF), random),
    }


def block_size(sorter, capacity=2**14):
    """How many keys one workgroup of the sorter takes, at this capacity."""
    constants = tuning.sort_constants(sorter._compiler, sorter.key_bits, capacity)
    return constants["THREADS"] * constants["KEYS_PER_THREAD"]


def around(*boundaries):
    """Each boundary, and the numbers on either side of it."""
    return [boundary + step for boundary in boundaries for step in (-1, 0, 1)]


def stable_order(sorter, words):
    """The order that NumPy gives to these bit patterns, read as the sorter's keys."""
    keys = words.astype(np.int64) % 2**sorter.key_bits
    if sorter.key_type == "float32":
        keys = np.unique(words.view(np.float32), return_inverse=True)[1]
    elif sorter.key_type == "int32":
        keys -= (keys >> sorter.key_bits - 1) << sorter.key_bits
    return np.argsort(-keys if sorter.descending else keys, kind="stable")


def fill(device, buffers, words):
    device.queue.write_buffer(buffers.keys, 0, np.ascontiguousarray(words))
    if buffers.values is not None:
        device.queue.write_buffer(buffers.values, 0, np.arange(len(words), dtype=np.uint32))


def assert_sorted(sorter, buffers, words, count, label=""):
    """The first count are in stable order, with their values, and the rest are as they were."""
    order = np.concatenate([stable_order(sorter, words[:count]), np.arange(count, len(words))])
    label = f"{label} {count} of {len(words)}, {sorter.algorithm}"
    np.testing.assert_array_equal(words_in(sorter.device, buffers.keys), words[order], label)
    if buffers.values is not None:
        np.testing.assert_array_equal(words_in(sorter.device, buffers.values), order, label)


def check_sort(sorter, words, count=None, buffers=None, label=""):
    """Sort with the count on the GPU, in buffers that fit the words exactly."""
    device, count = sorter.device, len(words) if count is None else count
    buffers = buffers or sorter.create_buffers(len(words))
    fill(device, buffers, words)
    device.queue.write_buffer(buffers.count, 0, np.array([count], np.uint32))
    submit(device, lambda encoder: sorter.sort(encoder, buffers))
    assert_sorted(sorter, buffers, words, min(count, len(words)), label)


def check_patterns_and_boundaries(sorter):
    """One set of buffers throughout, so that what an earlier sort left behind would show."""
    block = block_size(sorter)
    capacity = 6 * block + 77
    buffers = sorter.create_buffers(capacity)
    for name, words in key_patterns(capacity).items():
        check_sort(sorter, words, capacity, buffers, name)
    for count in 0, 1, 33, 257, *around(block, 2 * block):
        check_sort(sorter, random_words(capacity, count), count, buffers)


def assert_scanned(device, bound, arrays, outputs, before, count):
    for array, output, total in zip(arrays, outputs, words_in(device, bound.totals), strict=True):
        sums = np.cumsum(np.insert(array[:count], 0, 0), dtype=np.uint32)
        np.testing.assert_array_equal(words_in(device, output), np.concatenate([sums[:-1], before[count:]]))
        assert total == sums[-1], f"the total of {count}"


def check_scan(device, length, counts, width=2):
    """Scan with each count on the GPU. Random words make the sums wrap."""
    arrays, before = [random_words(length, seed) for seed in range(width)], random_words(length, 9)
    outputs = [buffer_of(device, before) for _ in arrays]
    scan = PrefixSum(device)
    bound = scan.bind([buffer_of(device, array) for array in arrays], outputs)
    for count in counts:
        for output in outputs:
            device.queue.write_buffer(output, 0, before)
        device.queue.write_buffer(bound.count, 0, np.array([count], np.uint32))
        submit(device, lambda encoder: scan.encode(encoder, bound))
        assert_scanned(device, bound, arrays, outputs, before, min(count, length))


def check_device(device=None):
    """Both algorithms and the scan, also at a size where Mesa's cap on loop turns would show."""
    device = device or open_device()
    for algorithm in ALGORITHMS:
        sorter = RadixSorter(device, 14, algorithm)
        check_patterns_and_boundaries(sorter)
        check_sort(sorter, random_words(100_001))
    check_scan(device, 300_001, [300_001, 0, 1, *around(prefix_sum.BLOCK)])
