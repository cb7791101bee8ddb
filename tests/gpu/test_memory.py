"""The limits of buffers and textures."""

import pytest

import splatview as sv
from splatview.gpu import memory, open_device

from support.devices import limited_device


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
