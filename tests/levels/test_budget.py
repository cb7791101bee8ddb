"""The levels that a budget gives a view, and what they work with."""

from dataclasses import replace

import numpy as np
import pytest

import splatview as sv
from splatview.testing import psnr

from support import oracle
from support.embedding.hosting import assert_close, cloud, placement
from support.levels.roads import camera_at, drawn, from_above, road


def centres(renderer):
    return {n: renderer.instances[n].splats[rows].means for n, rows in drawn(renderer).items()}


@pytest.mark.parametrize("budget", [None, 4000])
def test_with_room_for_it_the_picture_is_the_finest_levels(renderer, levels, budget):
    instance, renderer.budget = renderer.add(levels), budget
    options = {"depth": True, "ids": True, "normals": True}
    found = renderer.capture(camera_at(0), **options)
    instance.update(levels.level(0))
    for name, expected in renderer.capture(camera_at(0), **options).arrays().items():
        np.testing.assert_array_equal(found.arrays()[name], expected)


def test_no_frame_has_more_than_the_budget_and_it_is_well_used(renderer, levels):
    random = np.random.default_rng(0)
    renderer.add(cloud(100))
    for x, scene in enumerate([levels, levels, sv.Levels.build(road(900, seed=1))]):
        renderer.add(scene, placement((2 * x, 0, 0), scale=x + 1))
    for renderer.budget in [100, 101, *random.integers(102, 9000, 20)]:
        renderer.capture(camera_at(random.uniform(-9, 49), random.choice([-1, 1])))
        assert renderer.budget - 100 <= 100 + sum(map(len, drawn(renderer).values())) <= renderer.budget


@pytest.mark.parametrize("lens", [{}, {"projection": "fisheye"}, {"distortion": (0.1, 0, 0, 0)}], ids=str)
def test_splats_go_to_what_is_near_and_in_view(renderer, levels, lens):
    renderer.add(levels)
    renderer.budget = 1000
    for ahead in 1, -1:
        renderer.capture(camera_at(20, ahead, **lens))
        behind, _, near, far = np.histogram((centres(renderer)[0][:, 2] - 20) * ahead, [-20, -4, 0, 4, 20])[0]
        assert near > 350 and far < 4 * near / 2 and behind < far / 2


def test_an_orthographic_view_takes_what_it_frames(renderer, levels):
    renderer.add(levels)
    renderer.budget = 1000
    renderer.capture(sv.Camera.look_at((0, -4, 30), (0, 0, 30), width=8, height=8, projection="orthographic"))
    assert (abs(centres(renderer)[0][:, 2] - 30) < 2).sum() > 350


def test_a_choice_beats_a_whole_level_of_its_size(renderer, levels):
    instance, camera = renderer.add(levels), camera_at(10)
    finest, renderer.budget = renderer.capture(camera).rgb, 1000
    chosen = psnr(renderer.capture(camera).rgb, finest)
    instance.update(levels.level(2))
    assert chosen > 30.5 and chosen > 6 + psnr(renderer.capture(camera).rgb, finest)


def test_below_the_coarsest_level_the_nearest_leaves_in_view_stay(renderer, levels):
    renderer.add(levels)
    renderer.budget = levels.counts[-1] // 4
    renderer.capture(camera_at(10))
    assert 8 < centres(renderer)[0][:, 2].min() < 12 and centres(renderer)[0][:, 2].max() < 28


def test_plain_splats_over_the_budget_are_drawn_whole_with_a_warning(renderer, levels):
    renderer.add(levels)
    renderer.add(cloud())
    renderer.budget = 100
    with pytest.warns(UserWarning, match="150 exceed the budget of 100"):
        frame = renderer.capture(camera_at(-3))
    assert_close(frame, oracle.render(cloud(), camera_at(-3)).colour)


def test_hidden_and_cropped_parts_take_none_of_it(renderer, levels):
    hidden, cropped = renderer.add(levels), renderer.add(levels)
    hidden.visible, cropped.crop, renderer.budget = False, [[-9, -9, 30], [9, 9, 35]], 900
    finest = levels.level(0)
    inside = finest[(finest.means[:, 2] >= 30) & (finest.means[:, 2] <= 35)]
    assert_close(renderer.capture(from_above()), oracle.render(inside, from_above()).colour)
    cropped.visible = False
    assert not renderer.capture(from_above()).alpha.any()


@pytest.mark.parametrize("method", ["quads", "tiles"])
def test_levels_share_one_order_with_plain_splats_and_keep_their_origin(method):
    levels, place = sv.Levels.build(road(600, origin=(1e8, 0, 0))), placement((-1e8, 0, -1))
    with sv.Renderer(method=method) as renderer:
        renderer.add(levels, place)
        renderer.add(cloud())
        renderer.budget = 400
        frame = renderer.capture(camera_at(-3))
        chosen = replace(levels[drawn(renderer)[0]], origin=(0, 0, 0))
    assert_close(
        frame, oracle.render([(chosen, placement((0, 0, -1))), (cloud(), np.eye(4))], camera_at(-3)).colour
    )


def test_ids_and_hits_are_rows_of_the_levels(renderer, levels):
    renderer.add(cloud(5), placement((50, 0, 0)))
    instance, renderer.budget, camera = renderer.add(levels), 600, camera_at(5)
    hit, frame = renderer.pick(camera, 28, 30), renderer.capture(camera, ids=True, depth="median")
    assert hit.instance is instance and instance.splats is levels
    assert camera.project(levels[hit.index].means)[0, 2] == pytest.approx(
        camera.project(hit.position)[2], 1e-4
    )
    seen = frame.instance == 1
    assert frame.index[seen].min() < len(levels) < frame.index[seen].max()
    np.testing.assert_allclose(camera.project(levels[frame.index[seen]].means)[:, 2], frame.depth[seen], 1e-4)


@pytest.mark.parametrize("budget", [None, 700])
def test_each_view_of_a_batch_is_its_own_capture(levels, budget):
    cameras = [camera_at(0), camera_at(30, -1), camera_at(15)]
    with sv.Renderer(levels, method="tiles") as renderer:
        renderer.budget = budget
        batch = renderer.capture_batch(cameras[0], [camera.view for camera in cameras])
        for view, frame in enumerate(list(renderer.capture_many(cameras))):
            np.testing.assert_array_equal(batch.rgba[view], renderer.capture(cameras[view]).rgba)
            np.testing.assert_array_equal(batch.rgba[view], frame.rgba)


@pytest.mark.parametrize("budget", [0, -1, 1.5, np.nan, np.inf, "many", True])
def test_a_budget_is_a_count(renderer, budget):
    with pytest.raises(ValueError, match="budget must be"):
        renderer.budget = budget
    renderer.budget = 2e6
    assert repr(renderer.budget) == "2000000"


def test_a_scene_too_large_for_the_device_asks_for_a_budget(renderer, levels):
    renderer.add(replace(levels, range_counts=levels.range_counts * 200_000))
    with pytest.raises(sv.DeviceError, match=r"renderer\.budget"):
        renderer.capture(camera_at(0))
