"""The shaders as Metal and HLSL text. No Metal compiler runs on Linux, so known faults are sought in it."""

import json
import re
from pathlib import Path

import pytest

from support.portability.commands import run
from support.portability.variants import DEVICES, variants
from support.shared import ROOT

pytestmark = pytest.mark.mesa
NAGA = ROOT / ".venv/naga/node_modules/naga-wasm"
FILES = sorted(ROOT.glob("shaders/**/*.wgsl"))
FAULTS = {
    "firstLeadingBit is wrong on Metal": ("wgsl", r"firstLeadingBit"),
    "Metal's compiler takes it that all numbers are finite": ("msl", r"\bNAN\b|\bINFINITY\b"),
    "DX12 misreads builtins in a struct": ("wgsl", r"struct \w+ {[^}]*@builtin\((?!position)"),
    "DX12 lays out immediate arrays by its own rules": ("wgsl", r"(?s)\A(?=.*<immediate>).*\barray<"),
    "FXC gives up on a switch whose cases return": ("hlsl", r"case \w+: {\s*return"),
}


@pytest.fixture(scope="module")
def shaders():
    """Each variant's name, and its text in the three languages."""
    names = {path.read_text(): f"viewer/{path.stem}" for path in FILES if path.parent.name == "viewer"}
    for seed, device in enumerate(DEVICES.values()):
        names |= variants(device(), 12, seed)
    done = run("node", Path(__file__).with_name("translate.mjs"), NAGA, input=json.dumps(list(names)))
    texts = json.loads(done.stdout)
    return [{"name": names[code], "wgsl": code, **text} for code, text in zip(names, texts, strict=True)]


def test_the_variants_hold_every_line_of_every_shader(shaders):
    held = {line.partition("//")[0].strip() for shader in shaders for line in shader["wgsl"].splitlines()}
    missing = []
    for path in FILES:
        for line in path.read_text().splitlines():
            line = line.partition("//")[0].strip()
            pattern = re.sub(r"\$\{?\w+\}?|@bind\w*", "\0", line)
            if not line.startswith(("#", "@unroll")) and line not in held:
                pattern = re.compile(re.escape(pattern).replace("\0", ".+"))
                if not any(map(pattern.fullmatch, held)):
                    missing.append(f"{path.name}: {line}")
    assert not missing, "No variant has:\n" + "\n".join(missing)


def test_every_shader_variant_translates_to_metal_and_hlsl(shaders):
    assert {(shader["name"], shader["error"]) for shader in shaders if "error" in shader} == set()
    # Among them is the blend as Apple's GPUs get it, with half precision and subgroups.
    assert any(
        re.search(r"half2 \w+ = ", shader["msl"]) and "simd_ballot" in shader["msl"] for shader in shaders
    )


@pytest.mark.parametrize("fault", FAULTS)
def test_no_shader_variant_has_a_known_fault(shaders, fault):
    language, pattern = FAULTS[fault]
    assert {shader["name"] for shader in shaders if re.search(pattern, shader[language])} == set()
