"""Each stage of a frame is compared with NumPy, which starts from what the stages before it wrote."""

import itertools

import numpy as np
import pytest

import splatview as sv
from splatview.gpu import recording, wgsl
from splatview.render.frames import projection
from splatview.render.frames.spec import Job
from splatview.render.frames.stage import image_of
from splatview.render.instance_table import CLUSTER_SIZE
from splatview.render.outputs import COLOUR
from splatview.render.rasterizers import tiles

from support import oracle
from support.devices import edit_shader, new_device, submit
from support.render.checks import assert_close
from support.render.insides import engine_of
from support.render.scenes import BACKGROUND, CAMERA, cloud, crowd, flat_camera, scattered, with_lens

CULLED = 2**32 - 1
CELL = 8  # pixels, in images this small
SPLATS = cloud(700, degree=2, spread=4)  # some are behind the camera, and some beside the image


class HaltedFrame:
    """A frame of tiles that stops after the last stage of this name."""

    def __init__(self, name, splats=SPLATS, camera=CAMERA, depth_bits=32, device=None):
        engine = engine_of(sv.Renderer(splats, device=device, method="tiles", depth_bits=depth_bits))
        rows = engine.rows_for(camera)
        frame = engine.cache.frame(engine.settings_for(camera, rows, Job(background=BACKGROUND), wait=True))
        last = max(position for position, (stage, _) in enumerate(frame.named_commands) if stage == name)
        commands = frame.parameter_commands(rows) + frame.commands[: last + 1]
        submit(engine.device, lambda encoder: recording.record(encoder, commands))
        self.device, self.memory, self.count = engine.device, frame.plan.memory, len(splats)
        self.tiles = tiles.TILE_LISTS.count(frame.plan.spec)

    def read(self, buffer, count=None):
        return self.memory.read(buffer, count or self.count)

    def order(self):
        return self.read(projection.SORTED_SLOTS, int(self.read(projection.VISIBLE, 1)["count"][0]))

    def cells(self):
        return self.read(tiles.CELL_BOXES).view(np.uint8).reshape(-1, 4).astype(int)

    def ellipses(self, slots):
        """The projected splats of these slots, as the oracle has them."""
        words = self.read(projection.PROJECTED, 2 * self.count).reshape(-1, 8)[slots]
        x, y, u_per_x, u_per_y, v_per_y, depth = words.view(np.float32)[:, :6].astype(float).T
        factors = np.moveaxis([[u_per_x, u_per_y], [0 * v_per_y, v_per_y]], 2, 0)
        covariance = np.linalg.inv(factors.transpose(0, 2, 1) @ factors) * np.log2(np.e) / 2
        opacity = 2 ** (words.view(np.uint16)[:, 15] / 65535 * 8) / 255
        colour, unused = words.view(np.float16)[:, 12:15].astype(float), np.zeros((len(words), 3))
        kernel = np.full(len(words), "ellipse")
        return oracle.Footprints(
            np.c_[x, y], covariance, opacity, colour, depth, kernel, unused, unused, unused, unused[:, :2]
        )


def test_projection_culls_and_flattens_as_the_oracle_does():
    frame, wanted = HaltedFrame("project"), oracle.project(SPLATS, CAMERA)
    radii = np.sqrt(2 * np.log(255 * wanted.opacity[:, None]) * np.diagonal(wanted.covariance, 0, 1, 2))
    low = np.maximum(np.ceil(wanted.centre - radii - 0.5), 0)
    high = np.minimum(np.floor(wanted.centre + radii - 0.5), [CAMERA.width - 1, CAMERA.height - 1])
    shows = (low <= high).all(axis=1)
    assert 100 < shows.sum() < len(shows) < len(SPLATS)

    slots = np.flatnonzero(frame.read(projection.DEPTHS) != CULLED)
    assert slots.tolist() == wanted.ids[shows, 1].tolist()
    found = frame.ellipses(slots)
    for field in "centre", "depth", "opacity", "colour":
        np.testing.assert_allclose(getattr(found, field), getattr(wanted, field)[shows], 2e-3, 2e-3)
    assert np.abs(np.linalg.solve(wanted.covariance[shows], found.covariance) - np.eye(2)).max() < 0.01
    # The GPU's box is a hundredth of a pixel larger.
    assert np.mean(frame.cells()[slots] == np.hstack([low, high])[shows] // CELL) > 0.99


@pytest.mark.parametrize("lens", ["perspective", "orthographic"])
def test_culling_whole_clusters_loses_no_splat(lens, monkeypatch):
    """Tight groups of one cluster each, all around the sides, near and far, where the box decides."""
    random, reach = np.random.default_rng(0), 30 if lens == "perspective" else 6
    camera = with_lens(reach, 0.7 * reach, 20, 50, projection=lens, near=1, far=7)
    splats = cloud(150 * CLUSTER_SIZE, spread=0.02, scales=(0.001, 0.02))
    places, sizes = random.uniform(-9, 9, (150, 3)), np.exp(random.uniform(0, 4, (150, 1)))
    splats.means[:] += np.repeat(places, CLUSTER_SIZE, axis=0)
    splats.scales[:] *= np.repeat(sizes, CLUSTER_SIZE, axis=0)

    def shown(old, new):
        with monkeypatch.context() as patch:
            edit_shader(patch, "render/project", old, new)
            return (
                HaltedFrame("project", splats, camera, device=new_device()).read(projection.DEPTHS) != CULLED
            )

    test = "&& !is_cluster_out_of_view(cluster, instance)"
    found = HaltedFrame("project", splats, camera).read(projection.DEPTHS) != CULLED
    assert found.sum() > 10 * CLUSTER_SIZE and np.array_equal(found, shown(test, ""))
    assert shown("+ MAX_SIGMAS * cluster.high.w", "").sum() < found.sum()  # so the scene has such splats


def test_compaction_drops_the_culled_and_orders_the_rest_by_their_lowest_digit():
    depths, frame = HaltedFrame("project").read(projection.DEPTHS), HaltedFrame("compact")
    kept = np.flatnonzero(depths != CULLED)
    wanted = kept[np.argsort(depths[kept] % 256, kind="stable")]
    assert frame.read(projection.VISIBLE, 1)["count"] == len(kept)
    assert frame.read(projection.SPARE_SLOTS, len(kept)).tolist() == wanted.tolist()
    assert frame.read(projection.SPARE_KEYS, len(kept)).tolist() == depths[wanted].tolist()


@pytest.mark.parametrize("depth_bits", ["auto", 32])
def test_the_sort_leaves_the_visible_slots_in_depth_order(depth_bits):
    depths = HaltedFrame("project").read(projection.DEPTHS)
    wanted = np.argsort(depths, kind="stable")[: np.count_nonzero(depths != CULLED)]
    assert HaltedFrame("sort", depth_bits=depth_bits).order().tolist() == wanted.tolist()


def test_binning_lists_each_bin_s_splats_in_depth_order_with_the_cells_they_touch():
    before, frame, columns = HaltedFrame("sort"), HaltedFrame("bin sort"), -(-CAMERA.width // (4 * CELL))
    masks, cells = {}, before.cells()
    for place, slot in enumerate(before.order()):
        left, top, right, bottom = cells[slot]
        for x, y in itertools.product(range(left, right + 1), range(top, bottom + 1)):
            intersection = y // 4 * columns + x // 4, place, slot
            masks[intersection] = masks.get(intersection, 0) | 1 << (y % 4 * 4 + x % 4)
    bins, _, slots, masks = np.array(sorted((*intersection, mask) for intersection, mask in masks.items())).T

    assert frame.read(tiles.INTERSECTIONS, 1)["count"] == len(bins) > len(before.order())
    assert frame.read(tiles.INTERSECTION_SLOTS, len(bins)).tolist() == slots.tolist()
    assert frame.read(tiles.INTERSECTION_KEYS, len(bins)).tolist() == (masks << 16 | bins).tolist()
    lists = HaltedFrame("blend").read(tiles.TILE_LISTS, frame.tiles)  # here a bin is a tile
    assert lists["start"].tolist() == bins.searchsorted(np.arange(len(lists))).tolist()
    assert lists["length"].tolist() == np.bincount(bins, minlength=len(lists)).tolist()


@pytest.mark.long
def test_a_count_of_intersections_that_wraps_around_to_zero_does_not_pass_for_one_that_fits():
    camera = flat_camera(2048, 2048)  # 2¹² bins
    splats = scattered(camera, 2**20, scales=(1e4, 2e4))
    intersections = HaltedFrame("bin", splats, camera).read(tiles.INTERSECTIONS, 1)[0]
    assert (intersections["count"], intersections["coarsening"]) == (
        2**20,
        wgsl.constant("tiles/grid", "ONE_BIN"),
    )


@pytest.mark.parametrize("scene", [lambda: (SPLATS, CAMERA), crowd], ids=["whole lists", "cut lists"])
def test_blending_lays_the_projected_splats_over_each_other(scene):
    splats, camera = scene()
    slots, frame = HaltedFrame("sort", splats, camera).order(), HaltedFrame("blend", splats, camera)
    classes = frame.read(tiles.TILE_LISTS, frame.tiles)["size_class"]
    assert (classes.max() >= wgsl.constant("tiles/tile_lists", "UNCUT_CLASSES")) == (scene is crowd)
    texture, layout = frame.memory.get(image_of(COLOUR)).texture, {"bytes_per_row": 4 * camera.width}
    pixels = frame.device.queue.read_texture({"texture": texture}, layout, texture.size)
    image = np.frombuffer(pixels, np.uint8).reshape(camera.height, camera.width, 4)
    assert_close("colour", image[..., :3], oracle.blend(frame.ellipses(slots), camera, BACKGROUND).colour, 55)
