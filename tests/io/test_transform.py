"""A glTF node's matrix moves centres, covariances and view-dependent colour together."""

from dataclasses import replace
from math import factorial, pi

import numpy as np
import pytest
from numpy.polynomial import Legendre
from scene_checks import put, random_scene, strict
from scene_writers import Gltf

import splatview as sv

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
    """From the textbook definition of real spherical harmonics, with the Condon-Shortley sign."""
    x, y, z = direction / np.linalg.norm(direction)
    basis = []
    for degree in range(5):
        for order in range(-degree, degree + 1):
            m = abs(order)
            norm = (
                (2 * degree + 1) / (4 * pi) * factorial(degree - m) / factorial(degree + m) * (2 if m else 1)
            )
            value = norm**0.5 * Legendre.basis(degree).deriv(m)(z) * complex(-x, -y) ** m
            basis.append(value.imag if order < 0 else value.real)
    return np.array(basis) @ splats.sh


def placed(scene, linear, path):
    document = Gltf(scene)
    document.json["nodes"][0]["matrix"] = np.r_[np.c_[linear, [1, 2, 3]], [[0, 0, 0, 1]]].T.ravel().tolist()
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
