"""The sort gives NumPy's stable order."""

import numpy as np
import pytest

from splatview.gpu import open_device
from splatview.gpu.adapters import is_cpu
from splatview.gpu.memory import binding_limit
from splatview.sort import RadixSorter, dispatches, sort_arrays

from support.sort.checks import (
    ALGORITHMS,
    around,
    block_size,
    check_patterns_and_boundaries,
    check_sort,
    key_patterns,
    random_words,
)

both_algorithms = pytest.mark.parametrize("algorithm", ALGORITHMS)


def awkward_floats(count):
    """Bit patterns of every kind of float, with the special ones many times over."""
    tiny, largest = np.finfo(np.float32).smallest_subnormal, np.finfo(np.float32).max
    special = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan, tiny, -tiny, largest, -largest], "f4")
    words = random_words(count)
    return np.where(words % 4, words, special.view(np.uint32)[random_words(count, 1) % len(special)])


@both_algorithms
def test_every_key_pattern_sorts_at_every_block_boundary(algorithm):
    check_patterns_and_boundaries(RadixSorter(open_device(), 32, algorithm))


@both_algorithms
def test_buffers_need_no_padding_at_any_capacity(algorithm):
    sorter = RadixSorter(open_device(), 32, algorithm)
    for capacity in 1, *around(block_size(sorter)):
        check_sort(sorter, random_words(capacity, seed=capacity))


@both_algorithms
@pytest.mark.parametrize("capacity", [700_001, pytest.param(3_000_003, marks=pytest.mark.long)])
def test_buffers_of_a_large_capacity_sort_both_many_and_few_pairs(algorithm, capacity):
    """The size of a block depends on the capacity."""
    sorter = RadixSorter(open_device(), 16, algorithm)
    words, buffers = random_words(capacity), sorter.create_buffers(capacity)
    for count in capacity, *around(block_size(sorter, capacity)):
        check_sort(sorter, words, count, buffers)


@both_algorithms
def test_100_million_pairs_sort_on_a_gpu_and_fewer_on_a_cpu(algorithm):
    device = open_device()
    count = 250_000 if is_cpu(device) else min(100_000_000, binding_limit(device) // 4)
    check_sort(RadixSorter(device, 32, algorithm), random_words(count))


@both_algorithms
def test_more_blocks_sort_than_one_workgroup_scans_at_once(algorithm, monkeypatch):
    monkeypatch.setattr(dispatches, "is_cpu", lambda _: False)
    sorter = RadixSorter(open_device(), 4, algorithm)
    count = 2049 * block_size(sorter, 2**23) + 5
    check_sort(sorter, random_words(count), buffers=sorter.create_buffers(count, values=False))


@pytest.mark.parametrize(
    ("key_bits", "algorithm"),
    [
        (1, "onesweep"),
        (4, "reduce_scan"),
        (9, "reduce_scan"),
        (16, "onesweep"),
        (17, "onesweep"),
        (31, "auto"),
    ],
)
def test_higher_bits_are_kept_and_do_not_affect_the_order(key_bits, algorithm):
    sorter = RadixSorter(open_device(), key_bits, algorithm)
    for name in "random", "partly ones":
        check_sort(sorter, key_patterns(10_000)[name], 9_999, label=name)


@pytest.mark.parametrize(("key_bits", "passes"), [(16, 2), (32, 4)])
def test_keys_take_only_the_passes_they_need(key_bits, passes):
    buffers = RadixSorter(open_device(), key_bits, "onesweep").create_buffers(10_000)
    assert [step.name for step in buffers.dispatches].count("sort/scatter") == passes


@pytest.mark.parametrize(
    ("key_type", "key_bits", "descending", "algorithm"),
    [
        ("uint32", 13, True, "reduce_scan"),
        ("int32", 32, False, "onesweep"),
        ("int32", 16, True, "reduce_scan"),
        ("float32", 32, False, "reduce_scan"),
        ("float32", 32, True, "onesweep"),
    ],
)
def test_signed_float_and_descending_keys_sort_stably(key_type, key_bits, descending, algorithm):
    sorter = RadixSorter(open_device(), key_bits, algorithm, key_type=key_type, descending=descending)
    # Among them are each order's last key, which also pads the last block.
    ends = np.array([0, 0x7FFF, 0x8000, 0x7FFFFFFF, 0x80000000, 0xFF800000, 0xFFFFFFFF], np.uint32)
    for words in awkward_floats(10_000), ends[random_words(10_000) % len(ends)]:
        check_sort(sorter, words, 9_000)


@both_algorithms
def test_keys_sort_without_values(algorithm):
    sorter = RadixSorter(open_device(), 24, algorithm)
    check_sort(sorter, random_words(10_000), 9_000, sorter.create_buffers(10_000, values=False))


def test_arrays_sort_as_in_numpy_and_the_inputs_stay():
    keys, rows = awkward_floats(5_000).view(np.float32), random_words(15_000).reshape(-1, 3) / 7
    original, order = keys.tobytes(), np.argsort(keys, kind="stable")
    sorted_keys, sorted_rows = sort_arrays(keys, rows)
    assert sorted_keys.dtype == np.float32 and sorted_keys.tobytes() == keys[order].tobytes()
    np.testing.assert_array_equal(sorted_rows, rows[order])
    assert keys.tobytes() == original
    assert sorted_keys.flags.writeable


@pytest.mark.parametrize(
    "keys",
    [random_words(0), random_words(1), random_words(999)[::-3], random_words(999).astype(">u4")],
    ids=["empty", "one", "strided", "big-endian"],
)
def test_arrays_of_any_layout_sort(keys):
    np.testing.assert_array_equal(sort_arrays(keys), np.sort(keys))
    np.testing.assert_array_equal(sort_arrays(keys, np.arange(len(keys)))[1], np.argsort(keys, kind="stable"))


def test_sort_arrays_takes_the_sorter_s_options():
    words = random_words(999)
    result = sort_arrays(words, words, key_bits=13, algorithm="reduce_scan", descending=True)[0]
    np.testing.assert_array_equal(result, words[np.argsort(~words % 2**13, kind="stable")])
