"""Memory is used again only when nothing can see it."""

import pickle
import weakref

import numpy as np
import pytest

import splatview as sv
from splatview.common import recycling

from support.render.scenes import CAMERA, cloud

BYTE = np.dtype(np.uint8)
HOLDERS = {
    "itself": lambda array: array,
    "a slice of a slice": lambda array: array[2:][::2].T,
    "another type": lambda array: array.view(np.int8),
    "a memoryview": memoryview,
    "a broadcast": lambda array: np.broadcast_to(array, (2, *array.shape)),
}


@pytest.fixture(autouse=True)
def small_arrays_too(monkeypatch):
    monkeypatch.setattr(recycling, "RECYCLED_BYTES", range(64, 2**20))


@pytest.mark.parametrize("holder", HOLDERS)
def test_memory_waits_for_its_last_holder(holder):
    recycler = recycling.Recycler()
    array = recycler.empty("a", (8, 8), BYTE)
    array[:], address = 7, array.ctypes.data
    held = HOLDERS[holder](array)
    del array
    other = recycler.empty("a", (8, 8), BYTE)
    other[:] = 0
    assert (np.asarray(held) == 7).all()
    del held
    again = recycler.empty("a", (4, 4), np.dtype(np.float32))
    assert again.ctypes.data == address and (again.view(BYTE) == 7).all()


def test_spare_memory_goes_with_its_owner_or_with_another_size():
    for end in "owner", "size":
        recycler = recycling.Recycler()
        recycler.empty("a", (64,), BYTE)
        spare = weakref.ref(recycler._spare["a"])
        kept = recycler.empty("b" if end == "owner" else "a", (128,), BYTE)
        if end == "owner":
            del recycler
        assert spare() is None and kept.shape == (128,)


def test_a_kept_frame_outlives_later_captures_and_the_renderer():
    with sv.Renderer(cloud()) as renderer:
        wanted = pickle.loads(pickle.dumps(renderer.capture(CAMERA)))
        kept = renderer.capture(CAMERA).rgb
        for _ in range(2):
            assert not np.array_equal(renderer.capture(CAMERA, background=(1, 1, 1)).rgb, kept)
    assert np.array_equal(kept, wanted.rgb) and kept.flags.writeable and wanted.rgba.flags.writeable
