"""The WGSL loader: imports, switches, unrolling, bindings and structs."""

from collections import namedtuple

import numpy as np
import pytest

from splatview.gpu import open_device, recording, wgsl
from splatview.gpu.shaders import Compiler, ShaderError

from support.devices import buffer_of, submit, words_in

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
    monkeypatch.setattr(wgsl, "text", texts.__getitem__)
    return texts


def words_of(name, **constants):
    """The source as words, less its constants."""
    return " ".join(wgsl.source(name, constants)[0].splitlines()).split()


def run(code, files, data, **constants):
    """The 64 words that a shader writes, given data."""
    device = open_device()
    files["test"] = f"""{code}
        @bind var<storage, read_write> result: array<u32>;
        @compute @workgroup_size(1) fn main() {{ work(); }}"""
    resources = {"data": buffer_of(device, data), "result": buffer_of(device, np.zeros(64, np.uint32))}
    step = Compiler(device, False).shader("test", **constants).dispatch(1, resources)
    submit(device, lambda encoder: recording.record(encoder, [step]))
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
    with pytest.raises(ValueError, match=r"shaders/a\.wgsl:1 needs the constant 'MISSING'"):
        wgsl.source("a", {})


def test_constants_keep_their_types(files):
    files["a"] = "A B C D $E"
    code, _ = wgsl.source("a", {"A": True, "B": 7, "C": 0.5, "D": 1e-7, "E": "text", "UNUSED": 1})
    assert code == "A B C D text\nconst A = true;\nconst B = 7u;\nconst C = 0.5;\nconst D = 1e-07;\n"


@pytest.mark.parametrize("unroll", [True, False])
def test_nested_loops_compute_the_same_unrolled_or_not(files, unroll):
    code = """
        @bind var<storage> data: u32;
        fn work() {
            @unroll for (var i = 0u; i < ROWS; i++) {
                let row = data * i;
                @unroll for (var j = 0u; j < 2u; j++) {
                    if j == 1u { result[i] += row; } else { result[i] += 1u; }
                }
            }
        }"""
    assert run(code, files, np.uint32([10]), ROWS=3, UNROLL=unroll)[:4].tolist() == [1, 11, 21, 0]
    assert ("for (" in wgsl.source("test", {"ROWS": 3, "UNROLL": unroll})[0]) != unroll


@pytest.mark.parametrize("unroll", [True, False])
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("result[i] = nowhere;", "nowhere"),
        ("result[i] := 1u;", "expected"),
        ("result[i] = data + true;", "invalid"),
    ],
)
def test_a_compile_error_names_the_file_and_line_as_we_wrote_them(files, unroll, line, cause):
    files["lib/faulty"] = f"""// A comment, a blank line and dropped lines all move the code.

        #if not UNROLL
        const UNUSED = 1u;
        #endif
        fn work() {{
            @unroll for (var i = 0u; i < 3u; i++) {{ result[i] = data; }}
            @unroll for (var i = 0u; i < 2u; i++) {{
                {line}
            }}
        }}"""
    with pytest.raises(ShaderError, match=r"^shaders/test\.wgsl does not compile") as caught:
        run("@bind var<storage> data: u32;\n#import lib/faulty", files, np.uint32([1]), UNROLL=unroll)
    assert f"shaders/lib/faulty.wgsl:9: {line}" in str(caught.value) and cause in str(caught.value)


def test_a_struct_has_one_layout_for_numpy_the_packer_and_the_gpu(files):
    files["mixed"] = MIXED
    dtype = wgsl.struct_dtype("mixed", "Mixed")
    fields = {"first": 1, "pair": (2, 3), "triple": (4, 5, 6), "tucked": 7, "rows": range(8, 20), "last": 20}
    rows = np.zeros(2, dtype)
    for name, value in fields.items():
        rows[name][1] = np.reshape(value, dtype[name].shape)
    assert wgsl.Packer(dtype).pack(**fields) == rows[1:].tobytes()
    code = """
        #import mixed
        @bind var<storage> data: array<Mixed>;
        fn work() {
            let m = data[1];
            result[0] = m.first; result[1] = u32(m.pair.y); result[2] = u32(m.triple.z);
            result[3] = m.tucked; result[4] = u32(m.rows[2].y); result[5] = u32(m.last);
        }"""
    assert run(code, files, rows.view(np.uint8))[:6].tolist() == [1, 3, 6, 7, 17, 20]


def test_lines_repeat_for_each_row_of_a_table(files):
    files["a"] = "#for ROWS\n$nth ${name}_x\n#if not hidden\nshown\n#endif\n#endfor\nend"
    row = namedtuple("row", "name hidden")
    assert words_of("a", ROWS=[row("p", True), row("q", False)]) == ["0", "p_x", "1", "q_x", "shown", "end"]


def test_bindings_are_numbered_and_read_from_their_declarations(files):
    files["a"] = """
        @bind var<uniform> a: A;
        @bind_late var d: texture_2d<f32>;
        @bind var<storage> b: array<u32>;
        @bind var<storage, read_write> c: array<atomic<u32>, 2>;
        @bind_late var e: texture_storage_2d<r32float, write>;
        var<workgroup> f: u32;"""
    code, found = wgsl.source("a", {})
    assert "@group(0) @binding(1) var<storage> b" in code
    assert found == [
        (0, "a", {"binding": 0, "buffer": {"type": "uniform"}}),
        (1, "d", {"binding": 0, "texture": {"sample_type": "unfilterable-float"}}),
        (0, "b", {"binding": 1, "buffer": {"type": "read-only-storage"}}),
        (0, "c", {"binding": 2, "buffer": {"type": "storage"}}),
        (2, "e", {"binding": 0, "storage_texture": {"access": "write-only", "format": "r32float"}}),
    ]


@pytest.mark.parametrize(
    "line",
    [
        "@group(0) @binding(0) var<storage> a: u32;",
        "@bind var<storage>\n a: u32;",
        "@bind var<storage,read_write> a: u32;",
        "@bind var a: texture_3d<f32>;",
        "@bind var a: sampler;",
        "@bind_soon var<uniform> a: u32;",
    ],
)
def test_a_resource_that_is_not_understood_is_an_error(files, line):
    files["a"] = line
    with pytest.raises(ValueError, match=r"not understood|cannot bind"):
        wgsl.source("a", {})


@pytest.mark.parametrize("field", ["b: i32,", "b: array<u32, 2>,", "b: u32", "@align(16) b: u32,", "#if B"])
def test_a_field_that_is_not_understood_is_an_error(files, field):
    files["a"] = f"struct S {{\n    a: u32,\n    {field}\n}}"
    with pytest.raises(ValueError, match="not understood"):
        wgsl.struct_dtype("a", "S")


def test_python_reads_only_plain_constants(files):
    files["a"] = "const A = 12u;\nconst B = A * 2u;"
    assert wgsl.constant("a", "A") == 12
    with pytest.raises(ValueError, match="B is not a constant"):
        wgsl.constant("a", "B")
