"""Every kernel's workgroup memory fits its device. naga does not check this, and a GPU may hang on it."""

import itertools
import re

import numpy as np
import pytest

import splatview as sv
from splatview.gpu import wgsl
from splatview.gpu.shaders import ceil_div, compiler
from splatview.sort import RadixSorter, tuning
from splatview.sort.passes import SortMemory, SortPasses

from support.devices import NVIDIA, buffer_of, disguised, new_device
from support.render.checks import target_for
from support.render.scenes import CAMERA, cloud
from support.shared import ROOT

FUNCTIONS = {"select": lambda no, yes, which: yes if which else no, "ceil_div": ceil_div}


def rounded(size, alignment):
    return ceil_div(size, alignment) * alignment


class Module(dict):
    """WGSL source, as a mapping from the names of its scalar constants to their values."""

    def __init__(self, code):
        super().__init__(FUNCTIONS, true=True, false=False, max=max, min=min, u32=int)
        self.code = code

    def __missing__(self, name):
        return self.value_of(re.search(rf"^const {name} = ([^;]+);", self.code, re.MULTILINE)[1])

    def value_of(self, expression):
        return eval(re.sub(r"\b(\d+)u", r"\1", expression).replace("/", "//"), {}, self)

    def layout_of(self, kind):
        """Size and alignment, by WGSL's rules."""
        if re.fullmatch(r"(atomic<)?[fiu]32>?|bool", kind):
            return 4, 4
        if "Real" in kind:  # at most f32
            return self.layout_of(kind.replace("<Real>", "f").replace("Real", "f32"))
        if vector := re.fullmatch(r"vec(\d)[fiu]", kind):
            return 4 * int(vector[1]), 8 if vector[1] == "2" else 16
        if array := re.fullmatch(r"array<(\w+(?:<.+>)?), (.+)>", kind):
            size, alignment = self.layout_of(array[1])
            return rounded(size, alignment) * self.value_of(array[2]), alignment
        body = re.search(rf"struct {kind} {{(.*?)}}", self.code, re.DOTALL)[1]
        end, widest = 0, 4
        for size, alignment in map(self.layout_of, re.findall(r"\w+: (.+),", body)):
            end, widest = rounded(end, alignment) + size, max(widest, alignment)
        return rounded(end, widest), widest

    def workgroup_bytes(self):
        """As WebGPU counts them, but for every variable declared, used or not."""
        kinds = re.findall(r"var<workgroup> \w+: ([^;]+);", self.code)
        assert len(kinds) == self.code.count("<workgroup>")
        return sum(rounded(self.layout_of(kind)[0], 16) for kind in kinds)


def test_workgroup_bytes_are_counted_by_the_rules():
    code = """const A = 8u;\nconst B = select(1u, A / 2u, true);
        struct Pair {\n a: u32,\n b: vec2f,\n }
        var<workgroup> one: atomic<u32>;
        var<workgroup> triples: array<vec3f, A>;
        var<workgroup> nested: array<array<Pair, 2>, max(B, 3u)>;"""
    assert Module(code).workgroup_bytes() == 16 + 8 * 16 + 4 * 2 * 16


@pytest.fixture
def kernels(monkeypatch):
    """The source of each kernel that is asked for. None is compiled or run."""
    sources = []

    class Unbuilt:
        def __init__(self, device, name, code, *_):
            sources.append((name, code))

        def dispatch(self, *_):
            return None

    monkeypatch.setattr("splatview.gpu.shaders.Shader", Unbuilt)
    monkeypatch.setattr("splatview.sort.radix.sorting_compiler", lambda device, _: compiler(device))
    monkeypatch.setattr("splatview.sort.check.long_blocks_are_right", lambda *_: True)
    return sources


def assert_fit(sources, limit):
    for name, code in set(sources):
        used = Module(code).workgroup_bytes()
        assert used <= limit, f"{name} takes {used} of {limit} bytes, with {code[:400]}"


@pytest.mark.parametrize(
    "limit", [2**14, tuning.MIN_BYTES_FOR_USUAL_BLOCKS - 4, tuning.MIN_BYTES_FOR_USUAL_BLOCKS, 2**15]
)
@pytest.mark.parametrize("features", [True, False])
def test_every_shape_of_the_sort_fits(kernels, monkeypatch, limit, features):
    device = new_device(features, max_compute_workgroup_storage_size=limit)
    keys, usual = buffer_of(device, bytearray(4)), tuning.sort_constants
    shapes = {}
    for bits, capacity in itertools.product(range(1, 33), [1, 10**6, 10**9]):
        constants = usual(compiler(device), bits, capacity) | {"UNROLL": False}
        for ballots in {constants["BALLOTS"], False}:
            shapes[repr(constants | {"BALLOTS": ballots})] = bits, constants | {"BALLOTS": ballots}
    for (bits, constants), algorithm in itertools.product(shapes.values(), ["reduce_scan", "onesweep"]):
        monkeypatch.setattr(tuning, "sort_constants", lambda *_, constants=constants: constants)
        RadixSorter(device, bits, algorithm).bind(keys)
    assert max(Module(code).workgroup_bytes() for _, code in set(kernels)) > 8000
    assert_fit(kernels, limit)


@pytest.mark.parametrize(
    "limit", [tuning.MIN_BYTES_FOR_LONGEST_BLOCKS - 4, tuning.MIN_BYTES_FOR_LONGEST_BLOCKS]
)
def test_the_longest_blocks_fit_where_they_are_taken(kernels, limit):
    device = disguised(new_device(), **NVIDIA)
    device.limits["max-compute-workgroup-storage-size"] = limit  # more than a CPU adapter has
    sorter = SortPasses(compiler(device), 32, 10**8)
    assert (sorter.constants["THREADS"] == 512) == (limit == tuning.MIN_BYTES_FOR_LONGEST_BLOCKS)
    keys = buffer_of(device, bytearray(4))
    sorter.whole(SortMemory((keys, keys), (keys, keys), keys, keys), keys)
    assert max(Module(code).workgroup_bytes() for _, code in kernels) > 20000
    assert_fit(kernels, limit)


@pytest.mark.parametrize(
    ("features", "algorithm"), [(True, "onesweep"), (False, "onesweep"), (False, "reduce_scan")]
)
@pytest.mark.long
def test_every_kernel_of_the_renderer_fits_in_16_kib(monkeypatch, features, algorithm):
    names, load = set(), wgsl.source

    def checked_source(name, constants):
        names.add(name)
        code, bindings = load(name, constants)
        assert_fit([(name, code)], 2**14)
        return code, bindings

    monkeypatch.setattr(wgsl, "source", checked_source)
    monkeypatch.setattr(tuning, "fastest_algorithm", lambda *_: algorithm)
    device = new_device(features, max_compute_workgroup_storage_size=2**14)
    renderer = sv.Renderer(cloud(), device=device, method="tiles", depth_bits=24)
    encoder = device.create_command_encoder()  # never submitted
    renderer.encode(encoder, CAMERA, target_for(renderer, CAMERA), show="depth")
    if features:
        renderer.pick(CAMERA, 0, 0)
        weights = np.ones((CAMERA.height, CAMERA.width, 4))
        renderer.add(cloud(kernel="disc", attributes={"wide": np.ones((300, 32))}))
        renderer.capture(CAMERA, features="wide", normals=True, occluder=weights[..., 0])
        renderer.contributions([CAMERA], [weights])
        entries = (
            path for folder in ("render", "tiles") for path in (ROOT / "shaders" / folder).glob("*.wgsl")
        )
        sharing = [path for path in entries if re.search("(?s)<workgroup>.*fn run", path.read_text())]
        assert len(sharing) > 4 and {f"{path.parent.name}/{path.stem}" for path in sharing} <= names
