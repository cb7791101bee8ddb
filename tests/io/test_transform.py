"""A matrix, baked in or on a glTF node, moves centres, covariances and view-dependent colour together."""

from dataclasses import replace

import numpy as np
import pytest

import splatview as sv
from splatview.splats.rotations import rotations_of
from splatview.testing import psnr

from support import oracle
from support.scene_checks import assert_same, joined, put, random_scene, strict
from support.scene_writers import Gltf

pytestmark = strict

SCENE = random_scene(200, 4)
TURN = np.array([[2, -1, 2], [2, 2, -1], [-1, 2, 2]]) / 3
SAME = np.eye(3)
# Each matrix is a rotation or reflection after a symmetric stretch.
MATRICES = {
    "rotation": (TURN, SAME),
    "half turn": (2 * np.full((3, 3), 1 / 3) - SAME, SAME),
    "uniform scale": (TURN, 2.5 * SAME),
    "mirror": (TURN * [1, -1, 1], SAME),
    "stretch": (TURN, np.diag([1, 2, 0.5])),
    "mirrored shear": (-TURN, np.array([[1, 0.4, 0], [0.4, 2, 0.3], [0, 0.3, 1]])),
}


def covariances(splats):
    w, vector = splats.quats[:, None, :1], splats.quats[:, None, 1:]
    twice = 2 * np.cross(vector, SAME)
    axes = (SAME + w * twice + np.cross(vector, twice)) * splats.scales[:, :, None]
    return axes.mT @ axes


def colours(splats, direction):
    return oracle.harmonics(direction[None] / np.linalg.norm(direction), 4)[0] @ splats.sh


def matrix_of(linear, shift=(1, 2, 3)):
    return np.r_[np.c_[linear, shift], [[0, 0, 0, 1]]]


def placed(scene, linear, path):
    document = Gltf(scene)
    document.json["nodes"][0]["matrix"] = matrix_of(linear).T.ravel().tolist()
    return sv.load(put(path, document.glb()))


@pytest.mark.parametrize("name", MATRICES)
def test_a_node_matrix(tmp_path, name):
    turn, stretch = MATRICES[name]
    linear = turn @ stretch
    moved = placed(SCENE, linear, tmp_path / "a.glb")
    np.testing.assert_allclose(moved.means - [1, 2, 3], SCENE.means @ linear.T, atol=2e-6)
    np.testing.assert_allclose(covariances(moved), linear @ covariances(SCENE) @ linear.T, atol=1e-6)
    for direction in np.random.default_rng(1).normal(size=(30, 3)):
        np.testing.assert_allclose(colours(moved, turn @ direction), colours(SCENE, direction), atol=2e-6)


def test_a_stretch_keeps_flat_splats_and_still_drops_invalid_ones(tmp_path):
    scene = replace(SCENE, scales=SCENE.scales * [1, 1, 0], quats=SCENE.quats.copy())
    scene.quats[0], scene.scales[1, 0], scene.scales[2, 0] = 0, np.nan, -1
    linear = np.diag([1.0, 2, 3])
    with pytest.warns(UserWarning, match="dropped 3 of 200"):
        moved = placed(scene, linear, tmp_path / "a.glb")
    np.testing.assert_allclose(covariances(moved), linear @ covariances(scene[3:]) @ linear, atol=1e-6)


def picture(scene):
    return oracle.render(scene, sv.Camera.look_at((4, -3, -14), (1, 2, 3), width=48, height=36)).colour


@pytest.mark.parametrize("name", MATRICES)
def test_transformed_gives_the_picture_of_an_instance(name):
    turn, stretch = MATRICES[name]
    # No SH can follow a stretch exactly, so there the colours vary with direction as gently as real ones.
    scene = SCENE if np.allclose(stretch, stretch[0, 0] * SAME) else replace(SCENE, sh=SCENE.sh[:, :4] / 4)
    matrix = matrix_of(turn @ stretch)
    assert psnr(picture(scene.transformed(matrix)), picture([(scene, matrix)])) >= 50


def test_stretched_sh_fit_an_instance_better_than_turned_ones(tmp_path):
    linear = TURN @ np.diag([1, 2, 0.5])
    instance, baked = picture([(SCENE, matrix_of(linear))]), SCENE.transformed(matrix_of(linear))
    assert psnr(picture(baked), instance) > psnr(picture(placed(SCENE, linear, tmp_path / "a")), instance) + 1


def test_a_stretched_disc_ignores_its_third_scale():
    linear = np.diag([1.0, 2, -3]) @ TURN
    moved = replace(SCENE, kernel="disc").transformed(matrix_of(linear))
    flat = replace(SCENE, scales=SCENE.scales * [1, 1, 0])
    assert moved.kernel == "disc" and moved.scales[:, 2].max() < 1e-12
    np.testing.assert_allclose(covariances(moved), linear @ covariances(flat) @ linear.T, atol=1e-6)


@pytest.mark.parametrize("linear", [np.diag([1, 1, 0]), 0 * SAME])
def test_a_matrix_may_flatten(linear):
    np.testing.assert_allclose(
        covariances(SCENE.transformed(matrix_of(linear))), linear @ covariances(SCENE) @ linear, atol=1e-6
    )


FAR = np.array([583000.25, 4507000.5, 30])


def test_a_scene_keeps_its_shape_on_the_way_to_the_earth_and_back():
    there = SCENE.transformed(matrix_of(TURN, FAR))
    np.testing.assert_allclose(there.means + (there.origin - FAR), SCENE.means @ TURN.T, atol=1e-6)
    back = there.transformed(np.linalg.inv(matrix_of(TURN, FAR)))
    assert back.origin == (0, 0, 0)
    assert_same(back, SCENE)


def test_concatenate_pads_sh_and_keeps_each_place():
    plain = random_scene(9, 0)
    assert_same(sv.Splats.concatenate(iter([plain, SCENE[:0], SCENE])), joined(plain, SCENE), 0)
    tiles = [replace(SCENE, origin=FAR), replace(plain, origin=FAR + 10)]
    whole = sv.Splats.concatenate(tiles)
    np.testing.assert_allclose(
        whole.means + (whole.origin - FAR), np.r_[SCENE.means, plain.means + 10], atol=2e-6
    )
    assert sv.Splats.concatenate(tiles[:1] * 2).origin == tuple(FAR)
    with pytest.warns(UserWarning, match="too far apart"):
        sv.Splats.concatenate([tiles[0], plain])


@pytest.mark.parametrize(
    "change", [{"antialiased": True}, {"blur": 0.1}, {"up": (0, 0, 1)}, {"kernel": "ray"}]
)
def test_concatenate_refuses_settings_that_differ(change):
    with pytest.raises(ValueError, match=f"differ in {next(iter(change))}"):
        sv.Splats.concatenate([SCENE, replace(SCENE, **change)])


def test_wrong_arguments():
    with pytest.raises(ValueError, match="one or more"):
        sv.Splats.concatenate([])
    with pytest.raises(ValueError, match="transposed"):
        SCENE.transformed(matrix_of(TURN).T)


def test_a_stretch_keeps_even_the_thin_axes_of_splats_of_any_size():
    random = np.random.default_rng(2)
    sizes = 10 ** (random.uniform(-3, 0, (3000, 3)) + random.uniform(-25, 25, (3000, 1)))
    sizes[:500] = sizes[:500, :1]  # spheres
    scene, linear = replace(random_scene(3000, 0), scales=sizes), TURN @ np.diag([1, 1.001, 3])
    axes = linear @ (rotations_of(scene.quats) * sizes[:, None])
    expected = np.linalg.svd(axes, compute_uv=False)
    np.testing.assert_allclose(scene.transformed(matrix_of(linear)).scales, expected, rtol=1e-3)
