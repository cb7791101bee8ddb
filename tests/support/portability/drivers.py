"""Other drivers and subgroup widths. A driver reads its settings once, so each takes a new process."""

import shutil
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from splatview.gpu import describe, native, open_device

from support.devices import NO_VULKAN, assert_no_fallback, buffer_of, run_python, submit, words_in

WIDTH_PROBE = """
@group(0) @binding(0) var<storage, read_write> found: u32;
@compute @workgroup_size(256) fn main(@builtin(subgroup_size) width: u32) { found = width; }
"""


def subgroup_width(device):
    found = buffer_of(device, np.zeros(1, np.uint32))
    module = device.create_shader_module(code=WIDTH_PROBE)
    pipeline = device.create_compute_pipeline(layout="auto", compute={"module": module})
    entries = [{"binding": 0, "resource": found}]
    group = device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)
    dispatch = native.Dispatch("", SimpleNamespace(handle=pipeline._internal), [group], 1, 1)
    submit(device, lambda encoder: native.record(encoder, [dispatch]))
    return words_in(device, found)[0]


def variables_for(driver):
    match driver:
        case "gl":
            return NO_VULKAN
        case "swiftshader":
            folder = Path(shutil.which("chromium")).parent.parent / "lib/chromium"
            return dict.fromkeys(NO_VULKAN, str(folder / "vk_swiftshader_icd.json"))
        case "bounds checks":
            return {"SPLATVIEW_BOUNDS_CHECKS": "1"}
    # No cache, so that code compiled for another width cannot be reused.
    return {"LP_NATIVE_VECTOR_WIDTH": str(32 * driver), "MESA_SHADER_CACHE_DISABLE": "true"}


@contextmanager
def confirmed(driver):
    device = open_device()
    match driver:
        case "gl":
            assert describe(device).backend == "OpenGL" and "subgroup" not in device.features
        case "swiftshader":
            assert "SwiftShader" in describe(device).name and "subgroup" in device.features
        case "bounds checks":
            del native.trusted_module
        case width:
            assert subgroup_width(device) == width
    yield
    assert_no_fallback(device)


def call_on(driver, function, *arguments):
    """Call a helper module's function on "gl", on "swiftshader", with "bounds checks", or at a width."""
    code = (
        f"import portability.drivers, {function.__module__} as module\n"
        f"with portability.drivers.confirmed({driver!r}): module.{function.__name__}(*{arguments!r})"
    )
    run_python(code, SPLATVIEW_ADAPTER="cpu", **variables_for(driver))
