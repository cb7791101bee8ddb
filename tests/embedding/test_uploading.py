"""The harmonics of a large scene are packed by a shader, which must give the bytes that NumPy gives."""

from dataclasses import replace

import numpy as np
import pytest

import splatview as sv
from splatview.gpu import memory, open_device
from splatview.gpu.shaders import compiler
from splatview.render.storage import harmonics, pages, streams

from support.devices import edit_shader, faulty_paths, limited_device, new_device, verdicts, words_in
from support.embedding.hosting import CAMERA
from support.render.scenes import cloud


@pytest.fixture(autouse=True)
def small_scenes_take_the_shader(monkeypatch):
    """The shader serves any scene on any adapter, with several writes and several dispatches."""
    monkeypatch.setattr(harmonics, "is_cpu", lambda _: False)
    monkeypatch.setattr(harmonics, "MAX_SCRATCH_BYTES", 2**15)
    monkeypatch.setattr(harmonics, "BYTES_PER_WRITE", 2**13)
    monkeypatch.setattr(pages, "MIN_SPLATS_FOR_SHADER", 1)
    monkeypatch.setattr(pages, "SPLATS_PER_PIECE", 1024)


def uploaded_words(device, splats):
    regions = pages.ResidentSplats(device, splats).regions
    return np.concatenate([words_in(device, region.page) for region in regions])


def words_packed_by_numpy(device, splats):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(harmonics, "packing_compiler", lambda _: None)
        return uploaded_words(device, splats)


@pytest.mark.parametrize("adapter", [None, pytest.param("opengl", marks=pytest.mark.mesa)])
def test_the_packing_shader_rounds_every_half_and_every_tie_as_numpy_does(adapter):
    device = open_device(adapter)
    halves = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float32)
    ties = (halves[1:] + halves[:-1]) / 2
    extremes = np.array([1e-45, 1e-38, 1e-10, 65520, 3e38, np.inf, np.nan], np.float32)
    values = np.concatenate([halves, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), extremes])
    sh = np.resize(np.concatenate([values, -values]), (len(values), 1, 3))
    expected = streams.pack_harmonics(sh)
    page = memory.create_buffer(device, "page", expected.nbytes)
    harmonics.upload(compiler(device), sh, page, 0)
    np.testing.assert_array_equal(words_in(device, page).view(np.float16), expected.ravel())


@pytest.mark.parametrize("degree", range(5))
def test_a_scene_of_several_pages_has_the_same_bytes_by_the_shader_as_by_numpy(degree):
    device, count = limited_device(max_storage_buffer_binding_size=2**18), 3001
    motion = sv.Motion(np.zeros(count), np.ones(count), np.ones((count, 1, 3)))
    splats = replace(cloud(count, degree=degree), motion=motion)
    splats.sh.flags.writeable = False
    np.testing.assert_array_equal(uploaded_words(device, splats), words_packed_by_numpy(device, splats))
    assert verdicts(device)["the packing of harmonics, fast"] == "right"


def test_numpy_packs_the_harmonics_where_a_driver_gets_the_shader_wrong(monkeypatch, empty_cache):
    edit_shader(monkeypatch, harmonics.SHADER, "& 0x8000u", "& 0u")
    device, splats = new_device(), cloud(degree=1)
    with pytest.warns(RuntimeWarning, match="packs them on the CPU"):
        words = uploaded_words(device, splats)
    np.testing.assert_array_equal(words, words_packed_by_numpy(device, splats))
    assert len(faulty_paths(device)) == 2


def test_an_update_that_fails_between_two_dispatches_keeps_the_old_scene(one_renderer, monkeypatch):
    def run_out_of_memory(_):
        raise sv.DeviceError("no room")

    old = cloud()
    instance = one_renderer.add(old)
    wanted = one_renderer.capture(CAMERA)
    with monkeypatch.context() as patch, pytest.raises(sv.DeviceError, match="no room"):
        patch.setattr(memory, "flush", run_out_of_memory)
        instance.update(cloud(1000, seed=1, degree=2))
    assert instance.splats is old
    np.testing.assert_array_equal(one_renderer.capture(CAMERA).rgba, wanted.rgba)
