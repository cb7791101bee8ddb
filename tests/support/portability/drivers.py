"""Other drivers and subgroup widths. A driver reads its settings once, so each takes a new process."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from splatview.gpu import describe, open_device, recording
from splatview.gpu.commands import Dispatch

from support.devices import NO_VULKAN, assert_no_fallback, buffer_of, run_python, submit, words_in
from support.shared import ROOT

MESA_26 = list(ROOT.glob(".venv/mesa-26/share/vulkan/icd.d/*.json"))  # scripts/set_up.sh installs it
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
    dispatch = Dispatch("", SimpleNamespace(pipeline=pipeline), [group], 1, 1)
    submit(device, lambda encoder: recording.record(encoder, [dispatch]))
    return words_in(device, found)[0]


def variables_for(driver):
    match driver:
        case "gl":
            return NO_VULKAN
        case "swiftshader":
            folder = Path(shutil.which("chromium")).parent.parent / "lib/chromium"
            return dict.fromkeys(NO_VULKAN, str(folder / "vk_swiftshader_icd.json"))
        case "mesa 26":
            # As in most containers, XDG_RUNTIME_DIR is unset.
            return {**dict.fromkeys(NO_VULKAN, str(MESA_26[0])), "XDG_RUNTIME_DIR": None}
        case "bounds checks":
            return {"SPLATVIEW_BOUNDS_CHECKS": "1"}
    # No cache, so that code compiled for another width cannot be reused.
    return {"LP_NATIVE_VECTOR_WIDTH": str(32 * driver), "MESA_SHADER_CACHE_DISABLE": "true"}


@contextmanager
def confirmed(driver):
    """Assert that this process really runs on the driver, and afterwards that no path fell back."""
    device = open_device()
    match driver:
        case "gl":
            assert describe(device).backend == "OpenGL" and "subgroup" not in device.features
        case "swiftshader":
            assert "SwiftShader" in describe(device).name and "subgroup" in device.features
        case "mesa 26":
            assert device.adapter.info["description"].startswith("Mesa 26")
            assert "XDG_RUNTIME_DIR" not in os.environ
        case "bounds checks":
            assert recording.has_bounds_checks()
        case width:
            assert subgroup_width(device) == width
    yield
    assert_no_fallback(device)


def call_on(driver, function, *arguments):
    """Call a function of tests/support in a new process.

    driver is "gl", "swiftshader", "mesa 26", "bounds checks", or the subgroup width to give lavapipe.
    """
    code = (
        f"from support.portability import drivers\nimport {function.__module__} as module\n"
        f"with drivers.confirmed({driver!r}): module.{function.__name__}(*{arguments!r})"
    )
    run_python(code, SPLATVIEW_ADAPTER="cpu", **variables_for(driver))
