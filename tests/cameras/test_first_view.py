"""First views of objects, rooms, skies, streets and long thin parts."""

from argparse import Namespace
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import splatview as sv
from splatview.camera.framing import sample_of, sees_scene
from splatview.cli.first_view import first_view
from splatview.paths import orbit

from support import places
from support.shared import ROOT, SHARED, needs_shared

# Where the first release, a01a134, stood.
RELEASED = {
    "statue": (-0.0038138, -0.3719003, -0.8253265),
    "floaters": (-0.0271644, -0.3773874, -0.8600843),
    "base": (0.0338711, -1.0970599, -3.5326415),
    "crate": (-0.0007191, -0.8065035, -3.5678854),
    "demo": (-0.0558307, -1.0299411, -3.0157253),
    "plant.splat": (-0.0030718, -0.346694, -1.199458),
    "skull.sog": (-0.0152136, -0.9431429, -1.7232293),
    "koala.ply": (0.0310191, -1.6428674, -3.9839733),
    "playbot": (0.0005615, -0.9435487, -2.5863527),
    "train-1000.ply": (-1.3066941, -0.9101434, -4.7676004),
}
TURN = Rotation.from_euler("xyz", (50, -35, 110), degrees=True).as_matrix()
Z_UP = {"up": (0, 0, 1)}


@pytest.fixture
def random():
    return np.random.default_rng(0)


def command_view(*scenes, turntable=False, **flags):
    args = Namespace(**dict.fromkeys(("up", "size", "fov", "eye", "target", "projection")) | flags)
    return first_view(args, scenes, turntable=turntable)


def in_any_frame(rows):
    """Return the eye, forward and up that are found for a turned, shrunken copy, in the rows' frame."""
    camera, _, up = command_view(places.as_splats(rows, 0.1 * TURN))
    return 10 * camera.position @ TURN, camera.view[2, :3] @ TURN, up @ TURN


def holds(camera, points):
    x, y, depth = camera.project(points).T
    return ((x > 0) & (x < camera.width) & (y > 0) & (y < camera.height) & (depth > 0)).all()


def assert_as_released(name, splats):
    for up in None, "auto":
        camera = sv.Camera.framing(splats, up=up)
        assert camera.position == pytest.approx(RELEASED[name], abs=1e-6)
        assert camera.view[2, :3] == pytest.approx([0, np.sin(np.pi / 12), np.cos(np.pi / 12)])
    assert command_view(splats).camera.position == pytest.approx(RELEASED[name], abs=1e-6)


def test_compact_objects_keep_the_released_view(random):
    assert_as_released("statue", places.as_splats(places.statue(random)))
    assert_as_released("floaters", places.as_splats(places.floaters(random, places.statue(random), 0.05)))
    assert_as_released(
        "base", places.as_splats(np.vstack([places.statue(random), places.lawn(random, 1.5, 1500)]))
    )
    assert_as_released(
        "crate", places.as_splats(places.box(random, (-1, -1, -1), (1, 1, 1), places.RED, 150))
    )
    assert_as_released("demo", sv.load(ROOT / "assets/demo.splat"))


@needs_shared
@pytest.mark.parametrize("name", ["plant.splat", "skull.sog", "koala.ply", "playbot", "train-1000.ply"])
def test_real_objects_keep_the_released_view(name):
    assert_as_released(name, sv.load(SHARED / "scenes" / name))


@pytest.mark.parametrize(
    ("size", "options"),
    [
        ((7, 5, 2.7), {}),
        ((3.5, 3, 2.5), {"furniture": 2}),
        ((15, 2.2, 2.8), {"furniture": 3}),
        ((7, 5, 2.7), {"without": ["+z"]}),
        ((7, 5, 2.7), {"without": ["+x"]}),
        ((7, 5, 2.7), {"statue": 12000}),
    ],
)
def test_a_room_starts_inside_and_upright(random, size, options):
    eye, forward, up = in_any_frame(places.floaters(random, places.room(random, size, **options)))
    assert (eye > 0.2).all() and (eye < np.subtract(size, 0.2)).all()
    assert up[2] > 0.999
    assert forward @ (np.divide(size, 2) - eye) > 0.8 * np.linalg.norm(np.divide(size, 2) - eye)


def test_an_l_shaped_room_starts_in_a_wing_and_a_bare_room_inside(random):
    eye, _, _ = in_any_frame(places.l_shaped_room(random))
    assert eye.min() > 0.2 and eye.max() < 8.8 and eye[:2].min() < 3.3
    camera, _, up = command_view(places.as_splats(places.room(random, furniture=0)))
    assert (camera.position > 0.2).all() and (camera.position < [6.8, 4.8, 2.5]).all()
    assert tuple(up) == (0, 0, 1)


@pytest.mark.parametrize("count", [200, 1200, 20_000])
def test_a_room_with_one_small_thing_starts_inside(random, count):
    size = 12, 4, 2.7
    rows = np.vstack([places.room(random, size, 0), places.shell(random, count, 0.2, centre=(4, 2, 0.5))])
    eye = command_view(places.as_splats(rows, TURN)).camera.position @ TURN
    assert (eye > 0.1).all() and (eye < size).all()


def test_a_turntable_in_a_room_stays_inside(random):
    eyes = np.array(
        [c.position for c in orbit(*command_view(places.as_splats(places.room(random)), turntable=True), 24)]
    )
    assert (eyes > 0.2).all() and (eyes < [6.8, 4.8, 2.5]).all()
    assert np.ptp(eyes[:, 0]) > 2


@pytest.mark.parametrize(
    "sky",
    [
        lambda random: places.shell(random, 3000, 40),
        lambda random: places.shell(random, 9000, 30, dome=True),
        lambda random: places.shell(random, 3000, 5),
        lambda random: places.shell(random, 3000, random.uniform(20, 35, (3000, 1)), centre=(5, 0, 2)),
        lambda random: places.box(random, (-20, -20, -20), (20, 20, 20), places.BLUE, 0.35),
        lambda random: np.vstack([places.lawn(random, 30, 3000), places.shell(random, 6000, 30, dome=True)]),
    ],
)
def test_a_subject_under_a_sky_fills_the_picture(random, sky):
    statue = places.statue(random)
    camera = sv.Camera.framing(places.as_splats(np.vstack([statue, sky(random)]), **Z_UP))
    assert holds(camera, statue[:, :3])
    assert np.ptp(camera.project(statue[:, :3])[:, 1]) > 0.7 * camera.height


def test_a_narrow_lens_stays_under_the_sky(random):
    splats = places.as_splats(np.vstack([places.statue(random), places.shell(random, 3000, 6)]))
    assert np.linalg.norm(sv.Camera.framing(splats, fov=5).position) < 5.5


@pytest.mark.parametrize("options", [{}, {"houses": False}, {"length": 300}, {"bend": 0.1}])
def test_a_street_starts_above_its_ground_looking_along_it(random, options):
    rows = places.street(random, **options)
    eye, forward, up = in_any_frame(
        places.floaters(random, np.vstack([rows, places.shell(random, 4000, 900, dome=True)]))
    )
    assert 1 < eye[2] < 5 and abs(forward[0]) > 0.9 and up[2] > 0.999
    assert 1 < np.linalg.norm(rows[:, :3] - eye, axis=1).min() < 5
    assert ((rows[:, :3] - eye) @ forward > 0).mean() > 0.8


@pytest.mark.parametrize("shape", [(400, 7), (40, 5), (200, 9, 0.6), (1500, 15), (150, 12, 0, (1, 0, 0))])
def test_a_long_thin_part_is_in_the_picture_and_floaters_are_not(random, shape):
    rows = np.vstack([places.statue(random, 8000), places.neck(random, *shape)])
    camera = sv.Camera.framing(places.as_splats(places.floaters(random, rows), **Z_UP))
    assert holds(camera, rows[:, :3])
    assert np.linalg.norm(camera.position) < 2.2 * shape[1]


@needs_shared
def test_a_closed_room_starts_inside_and_a_long_neck_keeps_its_tip():
    eye = command_view(sv.load(SHARED / "faults/room.ply")).camera.position
    assert (eye > [-2.8, -2.4, -2.3]).all() and (eye < [2.8, -0.2, 2.3]).all()
    neck = sv.load(SHARED / "faults/long-neck.ply")
    assert holds(command_view(neck).camera, neck.means[neck.means[:, 1] < -5])


@pytest.mark.filterwarnings("error")
def test_heaps_of_points_lines_and_sheets_all_have_a_view(random):
    for _ in range(40):
        shapes = random.choice([0, 0, 1, 30], (random.integers(1, 4), 3))
        means = [
            random.uniform(-1, 1, (int(10 ** random.uniform(0, 3)), 3)) * shape + random.integers(0, 2, 3)
            for shape in shapes
        ]
        splats = places.as_splats(places.painted(np.vstack(means), places.RED, 0.01))
        camera = sv.Camera.framing(splats, up="auto")
        assert (camera.project(splats.means)[:, 2] > 0).any()


def test_up_comes_from_the_option_then_the_file_then_the_shape(random):
    garden = places.as_splats(np.vstack([places.statue(random), places.lawn(random, 10, 4000)]))
    assert tuple(command_view(garden).up) == (0, 0, 1)
    assert tuple(command_view(replace(garden, up=(2, 0, 0))).up) == (1, 0, 0)
    assert command_view(garden, up=(1e300, 1e300, 0)).up == pytest.approx([0.5**0.5, 0.5**0.5, 0])
    for up, wanted in (None, (0, -1, 0)), ("auto", (0, 0, 1)), ((3, 0, 0), (1, 0, 0)), ("-z", (0, 0, -1)):
        assert -sv.Camera.framing(garden, up=up).view[1, :3] @ wanted > 0.95
    for up in "top", (0, 0, 0), (1, 2):
        with pytest.raises(ValueError, match="up must"):
            sv.Camera.framing(garden, up=up)


@pytest.mark.parametrize("make", [places.statue, places.room])
def test_a_scene_far_from_zero_is_framed_as_a_plain_one(random, make):
    origin = np.array([583_000.3, 5_000_000.7, 30])
    plain = places.as_splats(make(random))
    far, near_view = replace(plain, origin=origin), command_view(plain)
    view = command_view(far)
    assert view.camera.position - origin == pytest.approx(near_view.camera.position, abs=1e-6)
    assert view.target - origin == pytest.approx(near_view.target, abs=1e-6)
    assert sees_scene([view.camera], far) and not sees_scene([near_view.camera], far)
    both = sample_of([far, replace(plain, origin=origin + 3)])
    assert both.means[len(plain) :] == pytest.approx(plain.means + 3, abs=1e-5)


@pytest.mark.parametrize("turn", [np.eye(3), TURN, np.diag([1, -1, -1])], ids=["z", "turned", "-z"])
def test_a_trained_garden_starts_upright_on_its_path(random, turn):
    garden = places.walked_garden(random)
    rotations = Rotation.from_matrix(turn) * Rotation.from_quat(garden.quats[:, [1, 2, 3, 0]])
    garden = replace(garden, means=garden.means @ turn.T, quats=rotations.as_quat()[:, [3, 0, 1, 2]])
    camera, _, up = command_view(garden)
    x, y, z = camera.position @ turn
    assert abs(x) < 30 and abs(y) < 4 and 0.5 < z < 4
    assert (up @ turn)[2] > 0.99


def test_a_view_from_inside_a_wide_cloud_of_floaters_is_set_upright():
    camera, _, up = command_view(places.walked_garden(np.random.default_rng(2), floaters=18))
    assert up[2] > 0.99 and camera.position[2] > 0.5


def test_a_turntable_in_a_trained_garden_stays_clear_of_its_splats(random):
    garden = places.walked_garden(random)
    for camera in orbit(*command_view(garden, turntable=True, up=(0, 0, 1)), 8):
        assert abs(camera.position[1]) < 5
        assert np.linalg.norm(garden.means - camera.position, axis=1).min() > 0.3


def test_the_first_panorama_is_level_and_stands_where_the_first_view_does(random):
    statue = places.as_splats(places.statue(random), **Z_UP)
    camera = command_view(statue, projection="equirectangular").camera
    assert (camera.projection, camera.width, camera.height) == ("equirectangular", 2048, 1024)
    assert camera.position == pytest.approx(command_view(statue).camera.position)
    assert camera.view[1, :3] == pytest.approx([0, 0, -1])
    assert command_view(statue, projection="fisheye", fov=220).camera.fov == pytest.approx(220)
