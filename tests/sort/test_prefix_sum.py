"""PrefixSum gives NumPy's sums."""

import numpy as np
import pytest

from splatview.gpu import open_device
from splatview.sort import PrefixSum
from splatview.sort.prefix_sum import BLOCK, MAX_SPANS

from support.devices import buffer_of, submit, words_in
from support.sort.checks import around, assert_scanned, check_scan, random_words


def buffers_of(*lengths):
    return [buffer_of(open_device(), random_words(length)) for length in lengths]


@pytest.mark.parametrize("width", [1, 2])
def test_sums_and_totals_are_right_at_every_length(width):
    for length in 1, 2, *around(BLOCK, 2 * BLOCK, 3 * BLOCK):
        check_scan(open_device(), length, [length, 0, length // 2], width)


def test_a_gpu_count_is_followed_and_clamped():
    length = 300 * BLOCK + 5
    check_scan(open_device(), length, [length + 1, 1, 0xFFFFFFFF, *around(BLOCK, 257 * BLOCK), 0])


def test_spans_of_several_blocks_scan():
    length = MAX_SPANS * BLOCK + 1
    check_scan(open_device(), length, [length, 3 * BLOCK + 1])


def test_scans_in_one_encoder_each_keep_their_count():
    device, words = open_device(), random_words(10_000)
    source, output = buffers_of(10_000, 10_000)
    scan, first_total = PrefixSum(device), buffer_of(device, np.uint32([0]))
    bound = scan.bind([source], [output], buffer_of(device, np.uint32([7_000])))

    def record(encoder):
        scan.encode(encoder, bound, 100)
        encoder.copy_buffer_to_buffer(bound.totals, 0, first_total, 0, 4)
        scan.encode(encoder, bound, 5)
        scan.encode(encoder, bound)

    submit(device, record)
    assert words_in(device, first_total)[0] == words[:100].sum(dtype=np.uint32)
    assert_scanned(device, bound, [words], [output], words, 7_000)


@pytest.mark.parametrize(
    ("inputs", "outputs", "message"),
    [
        ([], [], "one or two inputs"),
        ([4] * 3, [4] * 3, "one or two inputs"),
        ([4, 4], [4], "as many outputs"),
        ([4, 5], [5, 5], "of one size"),
        ([4], [3], "outputs no smaller"),
    ],
)
def test_a_scan_refuses_mismatched_inputs_and_outputs(inputs, outputs, message):
    with pytest.raises(ValueError, match=message):
        PrefixSum(open_device()).bind(buffers_of(*inputs), buffers_of(*outputs))


def test_a_scan_refuses_wrong_buffers():
    scan, (source, output) = PrefixSum(open_device()), buffers_of(4, 4)
    with pytest.raises(ValueError, match=r"inputs\[0\] and outputs\[0\] must be different"):
        scan.bind([source], [source])
    with pytest.raises(TypeError, match=r"outputs\[0\] must be a wgpu buffer"):
        scan.bind([source], [None])
    with pytest.raises(TypeError, match="lists of buffers"):
        scan.bind(source, output)
    with pytest.raises(TypeError, match="got GPUBuffer"):
        scan.encode(scan.device.create_command_encoder(), source)
    with pytest.raises(TypeError, match="device must be a wgpu device"):
        PrefixSum(None)
