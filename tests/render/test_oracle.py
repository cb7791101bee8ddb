"""The oracle is itself right."""

import numpy as np
import pytest

import splatview as sv

from support import oracle
from support.render.checks import assert_matches_reference, splats_of
from support.render.scenes import SCENES, cloud, scene, with_lens
from support.shared import camera_of, needs_shared, reference_views


@needs_shared
@pytest.mark.parametrize("name", ["train-sh3", pytest.param("koala", marks=pytest.mark.long)])
def test_the_oracle_draws_the_reference_image(name):
    view = reference_views()[name]
    assert_matches_reference(view, *oracle.render(splats_of(view), camera_of(view))[:3], least=60)


def test_a_round_splat_has_the_alpha_of_the_formula():
    splat = sv.Splats.from_colors([[0, 0, 2]], [[1, 0, 0, 0]], [[0.2] * 3], [0.8], [[1, 0.5, 0]])
    camera = sv.Camera(np.eye(4), [[20, 0, 0.5], [0, 20, 0.5], [0, 0, 1]], 9, 1)
    alpha = 0.8 * np.exp(-0.5 * np.arange(9) ** 2 / (2**2 + 0.3))
    alpha[7:] = 0
    picture = oracle.render(splat, camera)
    np.testing.assert_allclose(picture.colour[0], alpha[:, None] * [1, 0.5, 0], atol=1e-6)
    np.testing.assert_allclose(picture.depth[0], [2] * 7 + [0] * 2)


def test_the_harmonics_are_orthonormal():
    z, weights = np.polynomial.legendre.leggauss(8)
    around = np.sqrt(1 - z[:, None] ** 2) * np.exp(2j * np.pi * np.arange(16) / 16)
    basis = oracle.harmonics(np.stack([around.real.ravel(), around.imag.ravel(), z.repeat(16)], 1), 4)
    products = basis.T @ (basis * weights.repeat(16)[:, None]) * 2 * np.pi / 16
    np.testing.assert_allclose(products, np.eye(25), atol=1e-12)


@pytest.mark.parametrize("projection", ["perspective", "orthographic", "fisheye"])
def test_each_jacobian_is_its_lens_s_derivative(projection):
    camera, points = with_lens(30, 30, projection=projection), cloud(20).means + np.array([0, 0, 4.0])
    place, jacobian = oracle.lens(points, camera)
    slopes = [(oracle.lens(points + step, camera)[0] - place) / 1e-7 for step in 1e-7 * np.eye(3)]
    np.testing.assert_allclose(jacobian, np.stack(slopes, axis=2), atol=1e-6)


@pytest.mark.parametrize("name", SCENES)
def test_no_generated_scene_is_so_faint_that_a_blank_image_would_pass(name):
    assert np.mean(scene(name)[2].alpha ** 2) > 0.01
