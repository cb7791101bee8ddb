"""A 3DGS PLY as any producer writes it gives the same splats."""

from dataclasses import replace

import numpy as np
import pytest

import splatview as sv

from support.scene_checks import allocating_at_most, assert_refused, assert_same, put, random_scene, strict
from support.scene_writers import C0, ply, ply_columns

pytestmark = strict

SCENE = random_scene(40, 3)
COLUMNS = ply_columns(SCENE)
CLEAN, TEXT = ply(COLUMNS), ply(COLUMNS, form="ascii")
OTHER = {"camera": {"id": np.arange(3, dtype="u1"), "focal": np.ones(3)}}
FACES = b"element face 2\nproperty list uchar int vertex_indices\n"


def without(*prefixes):
    return {name: values for name, values in COLUMNS.items() if not name.startswith(prefixes)}


def with_faces_first(data, faces):
    return data.replace(b"element vertex", FACES + b"element vertex").replace(
        b"end_header\n", b"end_header\n" + faces
    )


def with_list_column(data, ending):
    header, rows = data.split(b"end_header\n")
    lines = rows.splitlines() if data is TEXT else [rows[n : n + 248] for n in range(0, len(rows), 248)]
    return header + b"property list uchar uchar views\nend_header\n" + b"".join(row + ending for row in lines)


VARIANTS = {
    "clean": CLEAN,
    "reversed columns": ply(dict(reversed(COLUMNS.items()))),
    "columns sorted as text": ply(dict(sorted(COLUMNS.items()))),
    "no normals": ply(without("n")),
    "unknown columns": ply({"label": np.arange(40, dtype="u1"), **COLUMNS, "time": np.ones(40)}),
    "a column named in another script": ply({**COLUMNS, "größe": np.ones(40)}),
    "colours beside the SH": ply(COLUMNS | dict.fromkeys(["red", "green", "blue"], np.ones(40, "u1"))),
    "CloudCompare": ply({name if name in "xyz" else f"scalar_{name}": v for name, v in COLUMNS.items()}),
    "double precision": ply({name: values.astype("f8") for name, values in COLUMNS.items()}),
    "big-endian": ply(COLUMNS, form="binary_big_endian"),
    "CRLF header": ply(COLUMNS, newline="\r\n"),
    "CR header": ply(COLUMNS, newline="\r"),
    "ASCII with CR": ply(COLUMNS, form="ascii", newline="\r"),
    "mixed line ends": CLEAN.replace(b"float x\n", b"float x\r\n"),
    "comments in any script": ply(COLUMNS, comments=["场景 café \u2028 end_header", "", "element vertex 7"]),
    "a Latin-1 comment": CLEAN.replace(b"element", b"comment caf\xe9\nelement", 1),
    "obj_info among the columns": CLEAN.replace(b"float y\n", "float y\nobj_info сцена\n".encode()),
    "elements before": ply(COLUMNS, before=OTHER),
    "elements after": ply(COLUMNS, after=OTHER),
    "an element with no columns": CLEAN.replace(
        b"element vertex", b"element none 99999999999\nelement vertex"
    ),
    "lists before": with_faces_first(CLEAN, b"\3" + bytes(12) + b"\4" + bytes(16)),
    "a list column": with_list_column(CLEAN, b"\2ab"),
    "trailing bytes": CLEAN + b"\0junk",
    "ASCII": TEXT,
    "ASCII from Notepad": b"\xef\xbb\xbf" + ply(COLUMNS, form="ascii", newline="\r\n").rstrip(),
    "ASCII with tabs and blank lines": TEXT.replace(b" ", b"\t").replace(b"\n", b" \n\n"),
    "ASCII with other elements": ply(COLUMNS, form="ascii", before=OTHER, after={"end": OTHER["camera"]}),
    "ASCII with lists before": with_faces_first(TEXT, b"3 0 1 2\n4 0 1 2 3\n"),
    "ASCII with a list column": with_list_column(TEXT, b" 2 7 8\n"),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "scene.ply"


@pytest.mark.parametrize("variant", VARIANTS)
def test_an_ordinary_file_gives_the_same_splats_as_a_clean_one(path, variant):
    assert_same(sv.load(put(path, VARIANTS[variant])), SCENE)


@pytest.mark.parametrize("degree", range(5))
def test_every_degree_over_several_blocks(path, degree):
    scene = random_scene(9000, degree)
    assert_same(sv.load(put(path, ply(ply_columns(scene)))), scene)


def test_quaternions_are_normalised(path):
    longer = {f"rot_{n}": COLUMNS[f"rot_{n}"] * 1e25 for n in range(4)}
    assert_same(sv.load(put(path, ply(COLUMNS | longer))), SCENE)


@pytest.mark.parametrize("form", ["ascii", "binary_little_endian"])
def test_infinite_logits_and_zero_sizes_are_valid(path, form):
    extremes = {"opacity": np.resize([np.inf, -np.inf], 40), "scale_1": np.full(40, -np.inf)}
    splats = sv.load(put(path, ply(COLUMNS | extremes, form=form)))
    assert splats.opacities.tolist() == [1, 0] * 20
    assert not splats.scales[:, 1].any()


@pytest.mark.parametrize(("kind", "white"), [("u1", 255), ("u2", 65535), ("f4", 1), ("f4", 255)])
def test_red_green_blue_stand_in_for_sh(path, kind, white):
    rgb = {"red": 1, "green": 0.2, "blue": 0}
    colors = {name: np.full(40, value * white).astype(kind) for name, value in rgb.items()}
    splats = sv.load(put(path, ply(without("f_") | colors)))
    np.testing.assert_allclose(0.5 + C0 * splats.sh, np.tile([1, 0.2, 0], (40, 1, 1)), atol=1e-6)


@pytest.mark.parametrize("data", [ply(without("scale_2")), ply(COLUMNS, comments=["SplatRenderMode: 2dgs"])])
def test_2dgs_loads_as_flat_discs(path, data):
    splats = sv.load(put(path, data))
    assert splats.kernel == "disc"
    assert_same(splats, replace(SCENE, scales=SCENE.scales * [1, 1, 0]))


def test_mip_splattings_filter_widens_and_thins(path):
    columns = COLUMNS | {f"scale_{n}": np.full(40, np.log(size)) for n, size in enumerate([0.05, 0.09, 0.16])}
    splats = sv.load(put(path, ply(columns | {"filter_3D": np.full(40, 0.12)})))
    thinned = SCENE.opacities * 5 / 13 * 9 / 15 * 16 / 20
    assert_same(splats, replace(SCENE, scales=np.tile([0.13, 0.15, 0.2], (40, 1)), opacities=thinned))
    assert (splats.antialiased, splats.blur) == (True, 0.1)


@pytest.mark.parametrize(
    ("column", "light"),
    [
        ({"opacity_linear": np.linspace(0, 1.5, 40)}, np.linspace(0, 1.5, 40)),
        ({"opacity_excess": np.full(40, 0.25)}, SCENE.opacities + 0.25),
    ],
)
def test_opacity_above_one_is_traded_for_area(path, column, light):
    widened = SCENE.scales * np.sqrt(np.maximum(light, 1))[:, None]
    expected = replace(SCENE, opacities=np.minimum(light, 1), scales=widened)
    assert_same(sv.load(put(path, ply(COLUMNS | column))), expected)


@pytest.mark.parametrize(
    ("comments", "expected"),
    [
        ([], (False, 0.3, (0, -1, 0))),
        (["Generated by Nerstudio 1.1.5", "Vertical Axis: z"], (False, 0.3, (0, 0, 1))),
        (["Exported from Brush", "Vertical axis: y", "SplatRenderMode: mip"], (True, 0.1, (0, -1, 0))),
        (["Exported from Brush", "Vertical axis: z", "SplatRenderMode: default"], (False, 0.3, (0, 0, -1))),
        (["Vertical axis: 0.6 -0.8 0"], (False, 0.3, (0.6, -0.8, 0))),
        (["Postshot v1.0", "postshot.anti_aliasing=1"], (True, 0.1, (0, -1, 0))),
        (
            ["postshot.anti_aliasing=0", "Vertical axis: 0 0 0", "splatview blur: nan"],
            (False, 0.3, (0, -1, 0)),
        ),
    ],
)
def test_declared_settings_are_kept(path, comments, expected):
    splats = sv.load(put(path, ply(COLUMNS, comments=comments)))
    assert (splats.antialiased, splats.blur, splats.up) == expected


def test_invalid_splats_are_dropped_with_one_warning(path):
    columns = {name: values.copy() for name, values in COLUMNS.items()}
    for row, name in enumerate(["x", "f_rest_44", "opacity", "scale_0", "rot_2"]):
        columns[name][row] = np.nan
    columns["y"][5] = columns["scale_1"][6] = np.inf
    columns["nx"][8] = np.nan  # an unused column spoils nothing
    for n in range(4):
        columns[f"rot_{n}"][7] = 0
    with pytest.warns(UserWarning, match="scene.ply: dropped 8 of 40 splats") as caught:
        splats = sv.load(put(path, ply(columns)))
    assert [warning.filename for warning in caught] == [__file__]
    assert_same(splats, SCENE[8:])


def scale_columns(scales):
    return {f"scale_{n}": np.broadcast_to(scales, (40, 3))[:, n] for n in range(3)}


@pytest.mark.parametrize("unit", [1, 100, 1000])
def test_values_that_are_plainly_activated_are_read_as_they_are(path, unit):
    scene = SCENE.transformed(np.diag([unit, unit, unit, 1]))
    put(path, ply(ply_columns(scene) | {"opacity": scene.opacities} | scale_columns(scene.scales)))
    with pytest.warns(UserWarning, match="are already activated") as caught:
        assert_same(sv.load(path), scene)
    assert len(caught) == 2


def test_options_force_the_standard_reading(path):
    put(path, ply(COLUMNS | {"opacity": SCENE.opacities} | scale_columns(SCENE.scales)))
    standard = replace(SCENE, scales=np.exp(SCENE.scales), opacities=1 / (1 + np.exp(-SCENE.opacities)))
    assert_same(sv.load(path, linear_opacity=False, linear_scales=False), standard)
    standard.save(path)  # splatview's own files are never doubted
    assert_same(sv.load(path), standard)


@pytest.mark.parametrize(
    ("changes", "field"),
    [({"opacity": SCENE.opacities / 3}, "opacities"), (scale_columns(0.02), "scales")],
)
def test_doubtful_values_get_the_standard_reading_and_a_warning(path, changes, field):
    with pytest.warns(UserWarning, match=f"{field} may be already activated"):
        splats = sv.load(put(path, ply(COLUMNS | changes)))
    assert getattr(splats, field).min() > 0.5


def test_options_read_values_that_are_already_activated(path):
    linear = {"opacity": SCENE.opacities} | {f"scale_{n}": SCENE.scales[:, n] for n in range(3)}
    assert_same(sv.load(put(path, ply(COLUMNS | linear)), linear_opacity=True, linear_scales=True), SCENE)
    for option in "linear_opacity", "linear_scales":
        assert_refused(put(path, CLEAN), "many are negative", **{option: True})


def test_a_sound_scene_in_small_units_gets_no_warning(path):
    scene = SCENE.transformed(np.diag([1000, 1000, 1000, 1]))
    assert scene.scales.min() > 1
    assert len(sv.load(put(path, ply(ply_columns(scene))))) == 40


CLOUD = ply(without("f_", "opacity", "scale", "rot"))
REFUSED = {
    "cut short": (CLEAN[: -248 * 10 - 5], "cut short: it holds 29 of 40 splats"),
    "ASCII cut within a row": (TEXT[:-200], "cut short: it holds 39 of 40 splats"),
    "ASCII cut by half": (TEXT[: TEXT.index(TEXT.splitlines()[-20]) + 9], "it holds 20 of 40 splats"),
    "cut in the header": (CLEAN[:300], "no end_header"),
    "a huge count": (CLEAN.replace(b"vertex 40", b"vertex 199000000"), "holds 40 of 199,000,000 splats"),
    "a huge ASCII count": (TEXT.replace(b"vertex 40", b"vertex 199000000"), "holds 40 of 199,000,000 splats"),
    "a huge list count": (with_faces_first(CLEAN, b"").replace(b"face 2", b"face 4000000000"), "'face' rows"),
    "a negative count": (CLEAN.replace(b"vertex 40", b"vertex -40"), "gives no count"),
    "an unknown version": (CLEAN.replace(b"endian 1.0", b"endian 2.0"), "endian 2.0': expected version"),
    "decimal commas": (TEXT.replace(b" 0.0 ", b" 0,0 "), "could not convert string '0,0'"),
    "a point cloud": (CLOUD, "point cloud.*point_cloud/iteration_N/point_cloud.ply"),
    "a mesh": (CLOUD.replace(b"end_header", FACES + b"end_header"), "a mesh"),
    "missing columns": (ply(without("rot_3", "opacity")), "lacks.*rot_3, opacity"),
    "part of a degree": (ply(without("f_rest_44")), "44 f_rest columns"),
    "nothing valid": (ply(COLUMNS | {"x": np.full(40, np.nan)}), "every one of its 40 splats"),
}


@pytest.mark.parametrize("fault", REFUSED)
def test_a_wrong_file_is_refused_without_the_memory_that_it_claims(path, fault):
    data, cause = REFUSED[fault]
    with allocating_at_most(8 << 20):
        assert_refused(put(path, data), cause)


def test_loading_allocates_little_beyond_the_result(path):
    size = put(path, ply(ply_columns(random_scene(60_000, 3)))).stat().st_size
    with allocating_at_most(1.5 * size):
        assert len(sv.load(path)) == 60_000
