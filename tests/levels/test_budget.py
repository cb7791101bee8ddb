"""The levels that a budget gives a view, and what they work with."""

from dataclasses import replace

import numpy as np
import pytest

import splatview as sv
from splatview.errors import NoRoomError
from splatview.render import readback
from splatview.render.storage import allowance, pages, pieces
from splatview.testing import psnr

from support import oracle
from support.embedding.hosting import assert_close, cloud, placement
from support.levels.roads import camera_at, drawn, from_above, road
from support.render.insides import note_views_of_frames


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
    for budget in [100, 101, *random.integers(102, 9000, 20)]:
        renderer.budget = budget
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
    hit, frame = renderer.pick(camera, 28, 30), renderer.capture(camera, ids=True)
    assert hit.instance is instance and instance.splats is levels
    seen = frame.instance == 1
    assert frame.index[seen].min() < len(levels) < frame.index[seen].max()

    rows = drawn(renderer)[1]
    instance.update(levels[rows])
    renderer.budget = None
    assert hit.index == rows[renderer.pick(camera, 28, 30).index]
    np.testing.assert_array_equal(frame.index[seen], rows[renderer.capture(camera, ids=True).index[seen]])


def assert_batch_is_single_captures(renderer, cameras, **options):
    batch = renderer.capture_batch(cameras, **options)
    for view, camera in enumerate(cameras):
        for name, expected in renderer.capture(camera, **options).arrays().items():
            np.testing.assert_array_equal(batch.arrays()[name][view], expected)
    return batch


@pytest.mark.parametrize("budget", [None, 700])
def test_each_view_of_a_batch_is_its_own_capture_in_one_frame(levels, budget, monkeypatch):
    cameras = [camera_at(0), camera_at(30, -1), camera_at(15, fov=30), camera_at(45)]
    with sv.Renderer(levels, method="tiles") as renderer:
        renderer.budget = budget
        views_of_frames = note_views_of_frames(monkeypatch, renderer)
        batch = assert_batch_is_single_captures(renderer, cameras)
        assert views_of_frames[0] == len(cameras)
        for view, frame in enumerate(renderer.capture_many(cameras)):
            np.testing.assert_array_equal(batch.rgba[view], frame.rgba)


def test_a_batch_of_several_levels_and_plain_splats_has_each_views_own_ids(levels, monkeypatch):
    monkeypatch.setattr(pages, "MAX_PAGE_BYTES", 2**17)
    monkeypatch.setattr(pieces, "MAX_GROUPED_SPLATS", 512)
    with sv.Renderer(levels, method="tiles") as renderer:
        renderer.add(cloud(), placement((0, 0, 20)))
        renderer.add(sv.Levels.build(road(3000, seed=1), leaf_size=1000), placement((1, -0.3, 0)))
        renderer.add(levels, placement((-1, -0.2, 0)))
        renderer.budget = 3000
        cameras = [camera_at(0), camera_at(30, -1), camera_at(15)]
        batch = assert_batch_is_single_captures(renderer, cameras, ids=True)
    assert set(np.unique(batch.instance)) == {-1, 0, 1, 2, 3}


@pytest.mark.parametrize("budget", [20, 65, 130, 700])
def test_a_view_shows_only_its_own_ranges_however_many_of_its_slots_are_unused(budget):
    levels, cameras = sv.Levels.build(road(3000), leaf_size=32), [camera_at(30, -1), camera_at(0)]
    with sv.Renderer(levels, method="tiles") as renderer:
        renderer.budget = budget
        batch = renderer.capture_batch(cameras, ids=True)
        for camera, index in zip(cameras, batch.index, strict=True):
            renderer.capture(camera)
            rows = drawn(renderer)[0]
            with sv.Renderer(levels[rows], method="tiles") as plain:
                expected = plain.capture(camera, ids=True).index
            assert (expected >= 0).any()
            np.testing.assert_array_equal(index, np.where(expected < 0, -1, rows[expected]))


def test_with_more_leaves_than_are_reserved_for_a_batch_is_drawn_view_by_view(levels, monkeypatch):
    monkeypatch.setattr(allowance, "MAX_SPARE_CLUSTERS", 1)
    with sv.Renderer(levels, method="tiles") as renderer:
        renderer.budget = 700
        views_of_frames = note_views_of_frames(monkeypatch, renderer)
        assert_batch_is_single_captures(renderer, [camera_at(0), camera_at(30, -1)])
    assert set(views_of_frames) == {1}


def test_views_that_can_no_longer_share_a_frame_are_drawn_again_apart(levels, monkeypatch):
    monkeypatch.setattr(allowance, "MAX_SPARE_CLUSTERS", 1)
    cameras = [camera_at(0), camera_at(30, -1)]
    with sv.Renderer(levels, method="tiles") as renderer:
        renderer.budget = 700
        expected = [renderer.capture(camera).rgba for camera in cameras]
        renderer.budget = None
        renderer.capture_batch(cameras)

        def lower_the_budget_and_fail(*_, **__):
            patch.undo()
            renderer.budget = 700
            raise NoRoomError("no room")

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(readback.Readback, "start_copy", lower_the_budget_and_fail)
            np.testing.assert_array_equal(renderer.capture_batch(cameras).rgba, expected)


def test_a_leaf_that_is_mostly_out_of_view_gets_fewer_splats_than_a_farther_twin_in_view(renderer):
    patch = road(1024)
    patch = sv.Levels.build(replace(patch, means=patch.means * (1, 1, 0.05) - (0, 0, 1)), leaf_size=1024)
    camera = sv.Camera.look_at((0, 0, 0), (0, 0, 1), fov=60, width=40, height=40)
    for degrees, distance in (0, 10), (37, 9):  # The edge of the view is at 30°.
        angle = np.radians(degrees)
        renderer.add(patch, placement((distance * np.sin(angle), 0, distance * np.cos(angle))))
    renderer.budget = 800
    frame = renderer.capture(camera, ids=True)
    assert (frame.instance == 1).any() and len(drawn(renderer)[0]) >= 2 * len(drawn(renderer)[1])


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
