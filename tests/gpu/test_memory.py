"""Buffers, uploads and downloads."""

import numpy as np
import pytest

import splatview as sv
from splatview.gpu import memory, native, open_device

from support.devices import limited_device, submit, words_in


def test_writes_in_one_encoder_land_in_their_order():
    device = open_device()
    slot, seen = memory.create_buffer(device, "slot", 4), memory.create_buffer(device, "seen", 12)

    def record(encoder):
        for index in range(3):
            native.record(encoder, [native.Write(slot, np.uint32(index + 5).tobytes())])
            encoder.copy_buffer_to_buffer(slot, 0, seen, 4 * index, 4)

    submit(device, record)
    assert words_in(device, seen).tolist() == [5, 6, 7]


def test_a_download_s_buffer_serves_again():
    device = open_device()
    staging = memory.create_buffer(device, "staging", 8, memory.Usage.MAP_READ | memory.Usage.COPY_DST)
    for words in [1, 2], [3, 4]:
        encoder = device.create_command_encoder()
        encoder.copy_buffer_to_buffer(memory.upload(device, "words", np.uint32(words)), 0, staging, 0, 8)
        download = native.Download(device, encoder, [staging])
        assert download.wait()[0].cast("I").tolist() == words and download.arrived
        download.close()


def test_only_storage_is_held_to_the_binding_limit():
    device = limited_device(max_storage_buffer_binding_size=2**20)
    assert memory.create_buffer(device, "things", 2**21, memory.Usage.COPY_DST).size == 2**21
    with pytest.raises(sv.DeviceError, match=r"2\.0 MiB of things exceed the device's limit of 1\.0 MiB"):
        memory.create_buffer(device, "things", 2**21)


def test_an_allocation_that_wgpu_refuses_is_a_device_error():
    device = open_device()
    size = 2 * device.limits["max-texture-dimension-2d"], 1
    with pytest.raises(sv.DeviceError, match=r"no room for .* MiB of image: .*limit"):
        memory.create_texture(device, "image", size, "rgba16float", 4)
