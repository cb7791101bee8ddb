"""Attributes, comments and a PLY's other elements survive loading, editing and saving."""

import pickle
from dataclasses import replace

import numpy as np
import plyfile
import pytest

import splatview as sv

from support.scene_checks import assert_same, put, random_scene, strict
from support.scene_writers import Gltf, ply, ply_columns

pytestmark = strict

SCENE = random_scene(40, 1)
COLUMNS = ply_columns(SCENE)
RANDOM = np.random.default_rng(3)
ATTRIBUTES = {
    "label": np.arange(40, dtype="u1"),
    "clip": RANDOM.normal(size=(40, 12)).astype("f4"),
    "stamp": 1.7e9 + RANDOM.random(40),
    "id": np.arange(40, dtype="u4") + (2**32 - 41),
}
COMMENTS = ("Licence:  CC BY 4.0, © Zoë", "", "see https://example.com/?a=b")
EXTRA_COLUMNS = {name: ATTRIBUTES[name] for name in ("label", "stamp", "id")}
EXTRA_COLUMNS |= {f"clip_{n}": ATTRIBUTES["clip"][:, n] for n in reversed(range(12))}
LABELLED = replace(SCENE, attributes=ATTRIBUTES, comments=COMMENTS)
CAMERA = {"camera": {"id": np.arange(3, dtype="u1"), "focal": np.array([1.5, 2.5, 3.5])}}
FACES = b"element face 2\nproperty list uchar int vertex_indices\nend_header\n"


def assert_attributes(splats, expected, rows=slice(None)):
    assert splats.attributes.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_array_equal(splats.attributes[name], values[rows], strict=True, err_msg=name)


@pytest.mark.parametrize("form", ["binary_little_endian", "binary_big_endian", "ascii"])
def test_saving_over_a_ply_keeps_its_columns_comments_and_elements(tmp_path, form):
    comments = ["Vertical axis: y", *COMMENTS]
    path = put(tmp_path / "a.ply", ply(COLUMNS | EXTRA_COLUMNS, form=form, comments=comments, before=CAMERA))
    sv.load(path, up="z").save(path)
    splats = sv.load(path)
    assert_same(splats, SCENE)
    assert_attributes(splats, ATTRIBUTES)
    assert (splats.comments, splats.up) == (COMMENTS, (0, 0, 1))
    replace(splats, comments=()).save(path)  # plyfile reads only ASCII headers
    saved = plyfile.PlyData.read(path)
    assert set(saved["vertex"].data.dtype.names) == {*COLUMNS, *EXTRA_COLUMNS}
    assert saved["camera"].data.tolist() == [(0, 1.5), (1, 2.5), (2, 3.5)]


AWKWARD = {
    "mask": np.arange(40) % 3 == 0,
    "class": np.arange(40) - 7,
    "large": np.arange(40) + 2**40,
    "hash": RANDOM.integers(2**63, 2**64 - 1, (40, 2), "u8"),
    "negative hash": np.arange(40) - 2**62,
    "half": RANDOM.random((40, 3)).astype("f2"),
    "one column": np.ones((40, 1), "f4"),
    "größe": np.full(40, np.nan, "f4"),
    **dict.fromkeys(
        ["opacity", "x", "nx", "t", "t_scale", "filter_3D", "packed_position"], np.zeros(40, "f4")
    ),
    **dict.fromkeys(["f_rest", "scale", "motion", "pair"], np.ones((40, 9), "f4")),
    **dict.fromkeys(["a_0", "a_1", "pair_0", "trbf_center", "scalar_opacity"], np.ones(40, "i2")),
}


@pytest.mark.parametrize("names", [[name] for name in AWKWARD] + [list(AWKWARD), ["a_0", "a_1"]], ids=str)
def test_any_attribute_reads_back_with_its_name_shape_and_type(tmp_path, names):
    attributes = {name: AWKWARD[name] for name in names}
    replace(SCENE, attributes=attributes).save(tmp_path / "a.ply")
    splats = sv.load(tmp_path / "a.ply")
    assert_same(splats, SCENE)
    assert_attributes(splats, attributes)
    assert (splats.comments, splats.motion) == ((), None)
    assert plyfile.PlyData.read(tmp_path / "a.ply")["vertex"].count == 40


def test_normals_are_attributes_unless_they_are_all_zero(tmp_path):
    assert sv.load(put(tmp_path / "a.ply", ply(COLUMNS))).attributes == {}
    normals = {"nx": np.zeros(40, "f4"), "ny": np.ones(40, "f4"), "nz": np.zeros(40, "f4")}
    sv.load(put(tmp_path / "a.ply", ply(COLUMNS | normals))).save(tmp_path / "b.ply")
    assert_attributes(sv.load(tmp_path / "b.ply"), normals)


def test_attributes_follow_their_rows_when_invalid_splats_are_dropped(tmp_path):
    spoilt = {"x": np.where(np.arange(40) < 5, np.nan, COLUMNS["x"])}
    with pytest.warns(UserWarning, match="dropped 5"):
        splats = sv.load(put(tmp_path / "a.ply", ply(COLUMNS | EXTRA_COLUMNS | spoilt)))
    assert_attributes(splats, ATTRIBUTES, slice(5, None))


def test_attributes_and_comments_survive_indexing_transforms_and_pickling():
    rows = [7, 3, 3]
    splats = pickle.loads(pickle.dumps(LABELLED[rows].transformed(np.diag([1, -2, 3, 1])).turned_up("z")))
    assert_attributes(splats, ATTRIBUTES, rows)
    assert splats.comments == COMMENTS


def test_concatenate_fills_missing_attributes_with_zeros():
    other = replace(SCENE[:2], attributes={"label": np.array([-1, 300], "i2")}, comments="another")
    whole = sv.Splats.concatenate([other, LABELLED, LABELLED[:0]])
    assert whole.attributes["label"].tolist() == [-1, 300, *range(40)]
    np.testing.assert_array_equal(whole.attributes["clip"], np.pad(ATTRIBUTES["clip"], ((2, 0), (0, 0))))
    assert whole.comments == ("another", *COMMENTS)
    with pytest.raises(ValueError, match=r"differ in the shape .*'clip'"):
        sv.Splats.concatenate([LABELLED, replace(SCENE, attributes={"clip": np.ones(40)})])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"attributes": {"a": np.ones(39)}}, r"attributes\['a'\] must have shape \(40,\)"),
        ({"attributes": {"a": np.ones((40, 2, 2))}}, "must have shape"),
        ({"attributes": {"a": ["text"] * 40}}, "numbers or booleans"),
        ({"attributes": {3: np.ones(40)}}, "name must be text"),
        ({"comments": [3]}, "lines of text"),
        ({"color_space": "p3"}, "color_space must be one of"),
    ],
)
def test_an_invalid_attribute_comment_or_colour_space_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        replace(SCENE, **change)


def test_a_comment_cannot_add_header_lines_or_overrule_a_setting(tmp_path):
    replace(SCENE, comments=["a\nend_header", "Vertical axis: x"]).save(tmp_path / "a.ply")
    splats = sv.load(tmp_path / "a.ply")
    assert (splats.comments, splats.up, len(splats)) == (("a", "end_header"), (0, -1, 0), 40)


@pytest.mark.parametrize("suffix", [".compressed.ply", ".spz", ".sog", ".glb"])
def test_a_format_names_the_attributes_that_it_leaves_out_and_keeps_comments(tmp_path, suffix):
    with pytest.warns(UserWarning, match="left out: 'label', 'clip', 'stamp', 'id'"):
        LABELLED.save(tmp_path / f"a{suffix}")
    assert sv.load(tmp_path / f"a{suffix}").comments == COMMENTS


def test_a_gltfs_copyright_is_a_comment_and_is_written_back(tmp_path):
    document = Gltf(SCENE)
    document.json["asset"]["copyright"] = "2026 A. Artist"
    sv.load(path := put(tmp_path / "a.glb", document.glb())).save(path)
    assert sv.load(path).comments == ("Copyright: 2026 A. Artist",)
    assert b'"copyright":"2026 A. Artist"' in path.read_bytes()


def test_faces_are_kept_until_their_vertices_change(tmp_path):
    faces = b"\3" + np.array([0, 1, 2], "<i4").tobytes() + b"\4" + np.array([3, 4, 5, 6], "<i4").tobytes()
    path = put(tmp_path / "a.ply", ply(COLUMNS).replace(b"end_header\n", FACES) + faces)
    sv.load(path)[:].save(path)
    assert path.read_bytes().endswith(faces)
    reordered = sv.load(path)[::-1]
    with pytest.raises(sv.FormatError, match=r"came from this file.*'face'.*--lossy"):
        reordered.save(path)
    with pytest.warns(UserWarning, match="left out: 'face'"):
        reordered.save(tmp_path / "b.ply")
    assert "face" not in plyfile.PlyData.read(tmp_path / "b.ply")


def test_sharps_camera_moves_with_the_scene(tmp_path):
    pose = {"extrinsic": {"extrinsic": np.eye(4, dtype="f4").ravel()}}
    matrix = np.array([[0, -2, 0, 1], [2, 0, 0, 2], [0, 0, 2, 3], [0, 0, 0, 1]])
    moved = sv.load(put(tmp_path / "a.ply", ply(COLUMNS, after=pose))).transformed(matrix)
    moved.save(tmp_path / "b.ply")
    view = plyfile.PlyData.read(tmp_path / "b.ply")["extrinsic"]["extrinsic"].reshape(4, 4)
    np.testing.assert_allclose(moved.means @ view[:3, :3].T + view[:3, 3], 2 * SCENE.means, atol=1e-5)


def glb_with_a_mesh_and_a_camera():
    document = Gltf(SCENE)
    document.json["meshes"].append({"primitives": [{"attributes": {"POSITION": 0}}]})
    document.json["cameras"] = [{"type": "perspective"}]
    return document.glb()


@pytest.mark.parametrize(
    ("name", "content", "lost"),
    [
        ("a.glb", glb_with_a_mesh_and_a_camera(), "cameras, other meshes"),
        ("a.glb", Gltf(random_scene(9, 4)).glb(), "degree 3, not 4"),
        ("a.ply", ply(COLUMNS | {"filter_3D": np.full(40, 0.01)}), "filter_3D"),
        ("a.compressed.ply", ply(COLUMNS | EXTRA_COLUMNS), "'label'"),
    ],
    ids=["meshes", "SH", "filter", "attributes"],
)
def test_an_input_is_not_replaced_by_a_file_that_holds_less(tmp_path, name, content, lost):
    splats = sv.load(path := put(tmp_path / name, content))
    (link := tmp_path / f"link-{name}").symlink_to(path)
    with pytest.raises(sv.FormatError, match=f"came from this file.*{lost}.*another file, or give --lossy"):
        splats[1:].save(link)
    assert path.read_bytes() == content
    with pytest.warns(UserWarning, match=lost):
        splats[1:].save(path, lossy=True)
    assert len(sv.load(path)) == len(splats) - 1
