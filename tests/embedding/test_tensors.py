"""PyTorch tensors as the arguments and results of batches. They use CUDA where there is one."""

from dataclasses import replace

import numpy as np
import pytest

import splatview as sv
from splatview.render import readback
from splatview.render.tensors import PIN_PADDING

from support.devices import run_python
from support.embedding.hosting import CAMERA, SCENE, SIDE_CAMERA, placement

CAMERAS = [CAMERA, replace(CAMERA, view=SIDE_CAMERA.view), CAMERA]


@pytest.fixture
def torch():
    import torch

    return torch


@pytest.fixture
def device(torch):
    return "cuda" if torch.cuda.is_available() else "cpu"


def assert_same(tensors, arrays, device):
    assert tensors.arrays().keys() == arrays.arrays().keys()
    for name, tensor in tensors.arrays().items():
        assert tensor.device.type == device
        np.testing.assert_array_equal(tensor.cpu().numpy(), getattr(arrays, name), name, strict=True)


@pytest.mark.long
@pytest.mark.parametrize("width", [64, 37], ids=["rows without padding", "padded rows"])
@pytest.mark.parametrize(
    "options", [{"depth": True, "normals": True, "ids": True}, {"features": "height"}], ids=str
)
def test_a_batch_of_tensors_has_the_bytes_of_a_batch_of_arrays(device, width, options, monkeypatch):
    monkeypatch.setattr(readback, "MAX_STAGING_BYTES", PIN_PADDING + 2**15)  # It takes several buffers.
    renderer = sv.Renderer(replace(SCENE, attributes={"height": SCENE.means[:, 1]}))
    cameras = [camera.resized(width, 21) for camera in CAMERAS]
    tensors = renderer.capture_batch(cameras, torch_device=device, **options)
    assert_same(tensors, renderer.capture_batch(cameras, **options), device)
    assert (
        renderer.capture_batch(cameras[1:] + cameras[:1], torch_device=device, out=tensors, **options)
        is tensors
    )
    assert_same(tensors, renderer.capture_batch(cameras[1:] + cameras[:1], **options), device)


@pytest.mark.long
def test_every_array_argument_may_be_a_tensor_that_needs_gradients(torch, device):
    renderer, size = sv.Renderer(SCENE), (CAMERA.height, CAMERA.width)
    arrays = {
        "views": np.array([camera.view for camera in CAMERAS]),
        "Ks": np.array([CAMERA.K] * 3),
        "transforms": placement((0.2, 0, 0))[None],
        "tints": np.full((3, 1, 4), 0.8),
        "background": np.eye(3),
        "occluder": np.full(size, 4.0),
    }
    tensors = {name: torch.tensor(array, device=device, requires_grad=True) for name, array in arrays.items()}
    found = renderer.capture_batch(CAMERA, **tensors)
    np.testing.assert_array_equal(found.rgba, renderer.capture_batch(CAMERA, **arrays).rgba)
    totals = [renderer.contributions([CAMERA], [each["occluder"]])[0].total for each in (tensors, arrays)]
    np.testing.assert_array_equal(*totals)


@pytest.mark.long
def test_a_wrong_device_and_an_out_of_the_other_kind_are_refused(device):
    renderer = sv.Renderer(SCENE)
    with pytest.raises(ValueError, match="torch_device='gpu'"):
        renderer.capture_batch(CAMERAS, torch_device="gpu")
    with pytest.raises(ValueError, match="out must be like"):
        renderer.capture_batch(CAMERAS, torch_device=device, out=renderer.capture_batch(CAMERAS))


def test_a_batch_of_arrays_does_not_import_pytorch():
    code = """
import sys, splatview as sv
from support.embedding.hosting import CAMERA, SCENE
sv.Renderer(SCENE).capture_batch([CAMERA])
print("torch" in sys.modules)
"""
    assert run_python(code) == "False\n"
