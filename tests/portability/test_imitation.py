"""Subgroups of 32 and 64 lanes, which no software driver has, with the shaders that such GPUs get."""

import re
from pathlib import Path

import pytest

import splatview as sv
from splatview.gpu import shaders, trust, wgsl
from splatview.sort import RadixSorter, radix
from splatview.testing import psnr

from support.devices import APPLE, DISCRETE, NVIDIA, assert_no_fallback, disguised, edit_shader, new_device
from support.portability.jobs import demo_from_close_by, depth_keys, sort_depths
from support.shared import ROOT
from support.sort.checks import block_size, check_sort, random_words

pytestmark = pytest.mark.mesa
IMITATION = Path(__file__).with_name("imitation.wgsl").read_text()
GPUS = {"apple": (32, APPLE), "nvidia": (32, NVIDIA), "amd": (64, DISCRETE)}


def imitated(monkeypatch, gpu):
    """A device whose shaders' entry point is called by the imitation's."""
    width, info = GPUS[gpu]
    text = wgsl.text("common/invocation")
    entry = re.sub(r"@\w+\(\w+\)|@compute", "", text).replace("fn main(", "fn entry(")
    both = f"#if SUBGROUPS\n{entry}\nconst WIDTH = {width}u;\n{IMITATION}\n#else\n{text}\n#endif"
    edit_shader(monkeypatch, "common/invocation", text, both)
    device = disguised(new_device(), **info)
    # Unrolled, it would have hundreds of barriers for lavapipe to compile.
    shaders.compiler(device).traits["UNROLL"] = False
    return device


def test_every_subgroup_function_in_use_is_imitated():
    used = {
        name
        for path in ROOT.glob("shaders/**/*.wgsl")
        for name in re.findall(r"\b(subgroup[A-Z]\w+)\(", path.read_text())
    }
    assert "subgroupBallot" in used and used <= set(re.findall(r"fn (\w+)", IMITATION))


@pytest.mark.parametrize("gpu", GPUS)
def test_the_sort_and_tiles_are_right_with_a_gpu_s_wide_subgroups(monkeypatch, gpu):
    splats, camera = demo_from_close_by()
    with sv.Renderer(splats, method="tiles") as renderer:
        expected = renderer.capture(camera, ids=True)
        assert 0.2 < renderer.stats().visible / len(splats) < 0.9
    device = imitated(monkeypatch, gpu)
    sort_depths(device, ["auto"])
    with sv.Renderer(splats, device=device, method="tiles") as renderer:
        assert psnr(renderer.capture(camera), expected) >= 55
    assert_no_fallback(device)


def test_the_first_use_catches_metal_s_faulty_first_leading_bit(monkeypatch):
    faulty = "select(firstLeadingBit(word), 0xffffffffu, word == 0xffffffffu)"
    edit_shader(monkeypatch, "common/invocation", "31u - countLeadingZeros(word)", faulty)
    device = imitated(monkeypatch, "apple")
    monkeypatch.setattr(trust, "_warned", set())
    with pytest.warns(RuntimeWarning, match="Apple M1 .* gets the sort wrong"):
        RadixSorter(device)

    monkeypatch.setattr(radix, "sorting_compiler", lambda *_: shaders.compiler(device))
    unchecked = RadixSorter(device)
    whole_blocks = 8 * block_size(unchecked)  # since the last one is filled up with equal keys
    check_sort(unchecked, random_words(whole_blocks))
    with pytest.raises(AssertionError):
        check_sort(unchecked, depth_keys(32)[:whole_blocks])
