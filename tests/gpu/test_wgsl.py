"""The WGSL loader: imports, switches, unrolling, bindings and structs."""

import numpy as np
import pytest
from devices import buffer_of, submit, words_in

from splatview.gpu import native, open_device, wgsl
from splatview.gpu.shaders import Kernel

MIXED = """
struct Mixed {
    first: u32,
    pair: vec2f,  // a comment
    triple: vec3f,
    tucked: u32,
    rows: mat3x4f,
    last: f32,
}
"""


@pytest.fixture
def files(monkeypatch):
    texts = {}
    monkeypatch.setattr(wgsl, "_text", texts.__getitem__)
    return texts


def words_of(name, **constants):
    """The source as words, less its constants."""
    return " ".join(wgsl.source(name, constants).splitlines()[len(constants) :]).split()


def run(code, files, data, **constants):
    """The 64 words that a shader writes, given data."""
    device = open_device()
    files["test"] = f"""{code}
        @group(0) @binding(1) var<storage, read_write> result: array<u32>;
        @compute @workgroup_size(1) fn main() {{ work(); }}"""
    resources = {"data": buffer_of(device, data), "result": buffer_of(device, np.zeros(64, np.uint32))}
    step = Kernel(device, "test", constants).dispatch(1, resources)
    submit(device, lambda encoder: native.record(encoder, [step]))
    return words_in(device, resources["result"])


def test_a_file_is_imported_once_even_in_a_cycle(files):
    files.update(a="#import b\n#import c\nA", b="#import c\n#import a\nB", c="C // not this")
    assert words_of("a") == ["C", "B", "A"]


@pytest.mark.parametrize(
    ("outer", "inner", "kept"), [(1, 1, "both B"), (1, 0, "outer B"), (0, 1, "other"), (0, 0, "other")]
)
def test_switches_nest(files, outer, inner, kept):
    files["a"] = "#if OUTER\n#if INNER\nboth\n#else\nouter\n#endif\n#import b\n#else\nother\n#endif\nend"
    files["b"] = "B"
    assert words_of("a", OUTER=outer, INNER=inner) == [*kept.split(), "end"]


def test_a_switch_without_its_constant_is_an_error(files):
    files["a"] = "#if MISSING\n#endif"
    with pytest.raises(KeyError, match="MISSING"):
        wgsl.source("a", {})


def test_constants_keep_their_types(files):
    files["a"] = ""
    header = wgsl.source("a", {"A": True, "B": 7, "C": 0.5, "D": 1e-7})
    assert header == "const A = true;\nconst B = 7u;\nconst C = 0.5;\nconst D = 1e-07;\n"


@pytest.mark.parametrize("unroll", [True, False])
def test_nested_loops_compute_the_same_unrolled_or_not(files, unroll):
    code = """
        @group(0) @binding(0) var<storage> data: u32;
        fn work() {
            @unroll for (var i = 0u; i < ROWS; i++) {
                let row = data * i;
                @unroll for (var j = 0u; j < 2u; j++) {
                    if j == 1u { result[i] += row; } else { result[i] += 1u; }
                }
            }
        }"""
    assert run(code, files, np.uint32([10]), ROWS=3, UNROLL=unroll)[:4].tolist() == [1, 11, 21, 0]
    assert ("for (" in wgsl.source("test", {"ROWS": 3, "UNROLL": unroll})) != unroll


def test_a_struct_has_one_layout_for_numpy_the_packer_and_the_gpu(files):
    files["mixed"] = MIXED
    dtype = wgsl.struct_dtype("mixed", "Mixed")
    fields = {"first": 1, "pair": (2, 3), "triple": (4, 5, 6), "tucked": 7, "rows": range(8, 20), "last": 20}
    rows = np.zeros(2, dtype)
    for name, value in fields.items():
        rows[name][1] = np.reshape(value, dtype[name].shape)
    assert wgsl.Packer(dtype).pack(**fields).ljust(dtype.itemsize, b"\0") == rows[1:].tobytes()
    code = """
        #import mixed
        @group(0) @binding(0) var<storage> data: array<Mixed>;
        fn work() {
            let m = data[1];
            result[0] = m.first; result[1] = u32(m.pair.y); result[2] = u32(m.triple.z);
            result[3] = m.tucked; result[4] = u32(m.rows[2].y); result[5] = u32(m.last);
        }"""
    assert run(code, files, rows.view(np.uint8))[:6].tolist() == [1, 3, 6, 7, 17, 20]


def test_bindings_are_read_from_their_declarations():
    found = wgsl.bindings("""
        @group(0) @binding(0) var<uniform> a: A;
        @group(0) @binding(2) var<storage> b: array<u32>;
        @group(0) @binding(10) var<storage, read_write> c: array<atomic<u32>, 2>;
        @group(1) @binding(0) var d: texture_2d<f32>;
        @group(1) @binding(1) var e: texture_storage_2d<r32float, write>;
        var<workgroup> f: u32;""")
    assert found == [
        (0, "a", {"binding": 0, "buffer": {"type": "uniform"}}),
        (0, "b", {"binding": 2, "buffer": {"type": "read-only-storage"}}),
        (0, "c", {"binding": 10, "buffer": {"type": "storage"}}),
        (1, "d", {"binding": 0, "texture": {"sample_type": "unfilterable-float"}}),
        (1, "e", {"binding": 1, "storage_texture": {"access": "write-only", "format": "r32float"}}),
    ]
