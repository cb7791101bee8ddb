"""Buffers, counts, and the errors for wrong ones."""

import numpy as np
import pytest
import wgpu

import splatview as sv
from splatview.gpu import open_device
from splatview.sort import PrefixSum, RadixSorter, sort_arrays

from support.calls import lasting_objects, native_calls
from support.devices import STORAGE, buffer_of, limited_device, plain_device, submit, words_in
from support.sort.checks import ALGORITHMS, assert_sorted, check_sort, fill, random_words

WORDS = random_words(10_000)
INDICES = np.arange(len(WORDS), dtype=np.uint32)


@pytest.fixture(params=ALGORITHMS)
def sorter(request):
    return RadixSorter(open_device(), 32, request.param)


def blank(size, usage=STORAGE, device=None):
    return (device or open_device()).create_buffer(size=size, usage=usage)


def test_the_count_starts_out_as_the_capacity(sorter):
    buffers = sorter.create_buffers(len(WORDS))
    assert words_in(sorter.device, buffers.count)[0] == len(WORDS)
    fill(sorter.device, buffers, WORDS)
    submit(sorter.device, lambda encoder: sorter.sort(encoder, buffers))
    assert_sorted(sorter, buffers, WORDS, len(WORDS))


def test_the_caller_s_buffers_are_sorted_in_place(sorter):
    longer = np.concatenate([INDICES, WORDS[:50]])
    keys, values, count = (buffer_of(sorter.device, a) for a in (WORDS, longer, np.uint32([2**31, 7])))
    buffers = sorter.bind(keys, values, count)
    submit(sorter.device, lambda encoder: sorter.sort(encoder, buffers))
    order = np.argsort(WORDS, kind="stable")
    np.testing.assert_array_equal(words_in(sorter.device, keys), WORDS[order])
    np.testing.assert_array_equal(words_in(sorter.device, values), np.concatenate([order, WORDS[:50]]))
    assert words_in(sorter.device, count).tolist() == [2**31, 7]


@pytest.mark.parametrize("count", [len(WORDS) + 1, 0xFFFFFFFF])
def test_a_gpu_count_above_the_capacity_is_clamped(sorter, count):
    check_sort(sorter, WORDS, count)


def test_a_capacity_of_zero_sorts_nothing(sorter):
    buffers = sorter.create_buffers(0)
    sorter.device.queue.write_buffer(buffers.count, 0, np.uint32([9]))
    submit(sorter.device, lambda encoder: sorter.sort(encoder, buffers))
    assert buffers.capacity == 0
    check_sort(sorter, WORDS)


def test_sorts_in_one_encoder_each_keep_their_count(sorter):
    device, buffers = sorter.device, sorter.create_buffers(len(WORDS))
    source, gpu_count = buffer_of(device, WORDS), buffer_of(device, np.uint32([4_500]))
    counts = [9_000, 10, None, 0, 5_000, None]
    results = [blank(source.size) for _ in counts]

    def record(encoder):
        encoder.copy_buffer_to_buffer(gpu_count, 0, buffers.count, 0, 4)
        for count, result in zip(counts, results, strict=True):
            encoder.copy_buffer_to_buffer(source, 0, buffers.keys, 0, source.size)
            sorter.sort(encoder, buffers, count)
            encoder.copy_buffer_to_buffer(buffers.keys, 0, result, 0, source.size)

    submit(device, record)
    for count, result in zip(counts, results, strict=True):
        head, tail = np.split(WORDS, [4_500 if count is None else count])
        np.testing.assert_array_equal(words_in(device, result), np.concatenate([np.sort(head), tail]))


def test_a_sort_with_a_gpu_count_creates_and_writes_nothing(sorter):
    buffers, encoder = sorter.create_buffers(len(WORDS)), sorter.device.create_command_encoder()
    with native_calls() as calls:
        sorter.sort(encoder, buffers)
    assert calls and all("ComputePass" in name for name in calls), calls
    with native_calls() as calls:
        sorter.sort(encoder, buffers, 5)
    assert not lasting_objects(calls) and not calls["wait"]


@pytest.mark.parametrize("values", [True, False])
@pytest.mark.parametrize("device", [open_device, plain_device])
def test_scratch_is_one_copy_and_at_most_a_tenth_more(sorter, device, values):
    buffers = RadixSorter(device(), 32, sorter.algorithm).create_buffers(10**6, values=values)
    data = 4 * 10**6 * (1 + values)
    assert data <= buffers.scratch_bytes <= 1.1 * data


def test_auto_names_the_algorithm_that_it_chose():
    assert RadixSorter(open_device()).create_buffers(10).algorithm in ALGORITHMS


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: [blank(16, wgpu.BufferUsage.COPY_DST)], ValueError, "keys needs the STORAGE usage"),
        (lambda: [blank(16), blank(16, wgpu.BufferUsage.VERTEX)], ValueError, "values needs the STORAGE"),
        (
            lambda: [blank(16), None, blank(4, wgpu.BufferUsage.UNIFORM)],
            ValueError,
            "count needs the STORAGE",
        ),
        (lambda: [blank(18)], ValueError, "whole u32; its size is 18"),
        (lambda: [blank(0)], ValueError, "one or more"),
        (lambda: [blank(16), blank(12)], ValueError, "values holds 12 bytes"),
        (lambda: [blank(16)] * 2, ValueError, "keys and values must be different"),
        (lambda: [blank(16, device=plain_device())], ValueError, "another device"),
        (lambda: [WORDS], TypeError, "keys must be a wgpu buffer; got ndarray"),
        (lambda: [None], TypeError, "keys must be a wgpu buffer; got NoneType"),
        (lambda: [blank(16), None, 4], TypeError, "count must be a wgpu buffer; got int"),
    ],
)
def test_wrong_buffers_are_refused_when_bound(make, error, message):
    with pytest.raises(error, match=message):
        RadixSorter(open_device()).bind(*make())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"key_bits": 0}, "between 1 and 32"),
        ({"key_bits": 33}, "between 1 and 32"),
        ({"algorithm": "quick"}, "algorithm must be one of"),
        ({"key_type": np.float64}, "key_type must be one of"),
        ({"key_type": np.float32, "key_bits": 16}, "need key_bits=32"),
    ],
)
def test_wrong_sorter_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        RadixSorter(open_device(), **settings)


def test_a_wrong_sort_call_raises_before_anything_is_recorded(sorter):
    buffers, encoder = sorter.create_buffers(10), sorter.device.create_command_encoder()
    foreign = plain_device().create_command_encoder()
    other_sorter = RadixSorter(sorter.device, 16)  # It may run a first-use check, which does record.
    with native_calls() as calls:
        for count in -1, 11:
            with pytest.raises(ValueError, match="between 0 and the capacity, 10"):
                sorter.sort(encoder, buffers, count)
        with pytest.raises(TypeError, match="integer"):
            sorter.sort(encoder, buffers, 2.5)
        with pytest.raises(ValueError, match="bound by another RadixSorter"):
            other_sorter.sort(encoder, buffers)
        with pytest.raises(TypeError, match="got GPUBuffer"):
            sorter.sort(encoder, buffers.keys)
        with pytest.raises(ValueError, match="encoder belongs to another device"):
            sorter.sort(foreign, buffers)
        with pytest.raises(TypeError, match="encoder must be a wgpu command encoder; got GPUQueue"):
            sorter.sort(sorter.device.queue, buffers)
    assert not [name for name in calls if "Release" not in name]


def test_an_unknown_attribute_is_refused(sorter):
    scan = PrefixSum(sorter.device)
    for thing in sorter, sorter.create_buffers(4), scan, scan.bind([blank(16)], [blank(16)]):
        with pytest.raises(AttributeError, match="length"):
            thing.length = 2


def test_a_sorter_needs_a_device():
    with pytest.raises(TypeError, match="device must be a wgpu device; got GPUAdapter"):
        RadixSorter(open_device().adapter)


def test_too_many_keys_raise_with_the_size_and_the_limit():
    device = limited_device(max_storage_buffer_binding_size=2**20)
    sorter = RadixSorter(device)
    for attempt in lambda: sorter.create_buffers(2**19), lambda: sorter.bind(blank(2**21, device=device)):
        with pytest.raises(sv.DeviceError, match=r"2\.0 MiB.*1\.0 MiB"):
            attempt()
    check_sort(sorter, random_words(2**18))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([np.arange(3)], "keys must be one row of uint32"),
        ([np.zeros((2, 2), np.uint32)], "keys must be one row"),
        ([WORDS, WORDS[1:]], "one row for each of the 10000 keys"),
    ],
)
def test_sort_arrays_refuses_wrong_arrays(arguments, message):
    with pytest.raises(ValueError, match=message):
        sort_arrays(*arguments)
