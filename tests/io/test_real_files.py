"""Files that other projects wrote, against splat-transform's reading of them."""

from dataclasses import replace

import numpy as np
import pytest

import splatview as sv

from support.scene_checks import allocating_at_most, assert_refused, assert_same, strict
from support.shared import SHARED, needs_shared

pytestmark = [needs_shared, strict]

FORMATS = SHARED / "formats"
TRAIN = ["l0.ksplat", "l1.ksplat", "l2.ksplat", "train.compressed.ply", "train.splat"]
TRAIN += ["v2.sog", "v3.sog", "v3.spz", "v4.spz"]
OTHERS = ["minimal.ksplat", "minimal.splat", *(f"minimal-{kind}.spz" for kind in ("raw", "v2", "v3", "v4"))]


@pytest.mark.parametrize("name", [f"train/{name}" for name in TRAIN] + [f"others/{name}" for name in OTHERS])
def test_a_file_matches_an_independent_decoder(name):
    path = FORMATS / name
    # splat-transform reads a .splat's rotation bytes up to 0.9 degrees from their author's meaning.
    rotation = {"quats": 0.008} if path.suffix == ".splat" else {}
    assert_same(sv.load(path), sv.load(path.parent / "decoded" / f"{path.name}.ply"), **rotation)


def test_a_glb_matches_but_for_the_decoders_half_turn_about_z():
    decoded = sv.load(FORMATS / "train/decoded/train.glb.ply")
    w, x, y, z = decoded.quats.T
    signs = np.c_[[1, -1, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1]]
    turned = replace(
        decoded, means=decoded.means * [-1, -1, 1], quats=np.c_[-z, -y, x, w], sh=decoded.sh * signs
    )
    assert_same(sv.load(FORMATS / "train/train.glb"), turned)


@pytest.mark.parametrize(
    ("name", "count", "degree"),
    [
        ("scenes/playbot", 500_000, 2),
        ("scenes/plant.splat", 113_648, 0),
        ("scenes/skull.sog", 94_936, 3),
        ("scenes/koala.ply", 54_804, 0),
        ("formats/others/trailing-bytes.ply", 100, 3),
        ("formats/others/unitCube-ascii.ply", 20, 0),
        ("formats/others/UnitSH_legacy.glb", 9, 3),
    ],
)
def test_a_real_scene_loads_whole_with_no_warning(name, count, degree):
    splats = sv.load(SHARED / name)
    assert (len(splats), splats.sh_degree) == (count, degree)


def test_cesiums_embedded_spz_is_placed_by_its_node():
    np.testing.assert_allclose(sv.load(FORMATS / "others/cesium-spz.glb").means, [[1, 3, -2]])


def test_every_component_type_in_gltf_and_glb():
    text, binary = (sv.load(FORMATS / f"others/khr_conformance_matrix.{end}") for end in ("gltf", "glb"))
    assert (len(text), text.sh_degree) == (15, 3)
    assert_same(text, binary, 0)


def test_an_unknown_kernel_falls_back_with_a_warning():
    with pytest.warns(UserWarning, match="is unknown"):
        splats = sv.load(FORMATS / "others/khr_extensible_fallback.gltf")
    assert (splats.means.tolist(), splats.opacities.tolist()) == ([[1, 2, 3]], [0.5])


FAULTS = SHARED / "faults"


@pytest.mark.parametrize(
    ("name", "options", "right"),
    [
        ("cloudcompare.ply", {}, "koala.right.ply"),
        ("linear-opacity.ply", {"linear_opacity": True}, "koala.right.ply"),
        ("mip-filter.ply", {}, "mip-filter.right.ply"),
    ],
)
def test_an_unusual_file_gives_its_right_result(name, options, right):
    splats, expected = sv.load(FAULTS / name, **options), sv.load(FAULTS / right)
    assert_same(splats, expected)
    assert (splats.antialiased, splats.blur) == (expected.antialiased, expected.blur)


def test_logits_in_gltf_are_read_with_a_warning():
    with pytest.warns(UserWarning, match="read as logits"):
        assert_same(sv.load(FAULTS / "logit-opacity.glb"), sv.load(FAULTS / "logit-opacity.right.glb"))


@pytest.mark.parametrize(("name", "unit"), [("linear-scales-cm.ply", 100), ("linear-opacity.ply", 1)])
def test_activated_values_give_the_right_scene_with_no_option(name, unit):
    with pytest.warns(UserWarning, match="are already activated"):
        splats = sv.load(FAULTS / name)
    assert_same(splats.transformed(np.diag([1 / unit] * 3 + [1])), sv.load(FAULTS / "koala.right.ply"))


def test_spacetime_gaussians_at_the_middle_of_their_time():
    moment = sv.load(FAULTS / "spacetime.ply").at(0.5)
    assert_same(moment[moment.opacities > 1 / 255], sv.load(FAULTS / "spacetime.right.ply"))


def test_a_linear_light_glb_keeps_its_tag_and_colours(tmp_path):
    scene = sv.load(FAULTS / "linear-light.glb")
    for name in "copy.glb", "copy.ply":
        scene.save(tmp_path / name)
        assert sv.load(tmp_path / name).color_space == "linear"
        assert_same(sv.load(tmp_path / name), scene)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("scaffold.ply", "Scaffold-GS.*network"),
        ("tileset.json", "3D Tiles"),
        ("scene.usdz", "USD"),
        ("no-codebook.sog", "no 'codebook'"),
    ],
)
def test_a_file_that_cannot_be_drawn_is_refused_at_once(name, cause):
    with allocating_at_most(8 << 20):
        assert_refused(FAULTS / name, cause, max_splats=10**9)
