"""Each stage against a NumPy twin that is given what the stages before it wrote."""

import itertools

import numpy as np
import pytest

import splatview as sv
from splatview.gpu import memory, native, wgsl
from splatview.render.buffers import PAIRS, VISIBLE
from splatview.render.frame_inputs import Composite
from splatview.render.frame_stages import frame_stages
from splatview.render.outputs.table import COLOUR, OUTPUTS
from splatview.render.scene.pages import CHUNK

from support import oracle
from support.devices import edit_shader, new_device, submit
from support.render.checks import assert_close
from support.render.scenes import BACKGROUND, CAMERA, cloud, crowd, flat_camera, scattered, with_lens

TILE_PLAN = wgsl.struct_dtype("frame/plans", "TilePlan")
CULLED = 2**32 - 1
CELL = 8  # pixels, in images this small
SPLATS = cloud(700, degree=2, spread=4)  # some are behind the camera, and some beside the image


class Halted:
    """A frame of tiles that stops after the last stage of this name."""

    def __init__(self, name, splats=SPLATS, camera=CAMERA, depth_bits=32, device=None):
        drawer = sv.Renderer(splats, device=device, method="tiles", depth_bits=depth_bits)._drawer
        frame = drawer.workspace.prepare(
            drawer.setup(camera, (COLOUR,)), drawer.inputs(camera, BACKGROUND, {})
        )
        end = len(frame.stages) - frame.stages[::-1].index(name)
        commands = frame.plan.writer.write(frame.parameters + drawer.rows(camera)) + frame.commands[:end]
        submit(drawer.device, lambda encoder: native.record(encoder, commands))
        self.device, self.buffers, self.count = drawer.device, frame.plan.buffers, len(splats)

    def read(self, name, count=None, dtype=np.uint32):
        return memory.read(self.device, self.buffers.get(name).buffer, dtype, count or self.count)

    def order(self):
        return self.read("order", int(self.read("visible", 1, VISIBLE)["count"][0]))

    def cells(self):
        return self.read("footprints").view(np.uint8).reshape(-1, 4).astype(int)

    def ellipses(self, slots):
        """Their records, as the oracle has them."""
        words = self.read("records", 8 * self.count).reshape(-1, 8)[slots]
        x, y, across, shear, down, depth = words.view(np.float32)[:, :6].astype(float).T
        factors = np.moveaxis([[across, shear], [0 * down, down]], 2, 0)
        covariance = np.linalg.inv(factors.transpose(0, 2, 1) @ factors) * np.log2(np.e) / 2
        opacity = 2 ** (words.view(np.uint16)[:, 15] / 65535 * 8) / 255
        colour, unused = words.view(np.float16)[:, 12:15].astype(float), np.zeros((len(words), 3))
        kernel = np.full(len(words), "ellipse")
        return oracle.Footprints(
            np.c_[x, y], covariance, opacity, colour, depth, kernel, unused, unused, unused, unused[:, :2]
        )


def test_projection_culls_and_flattens_as_the_oracle_does():
    frame, wanted = Halted("project"), oracle.project(SPLATS, CAMERA)
    radii = np.sqrt(2 * np.log(255 * wanted.opacity[:, None]) * np.diagonal(wanted.covariance, 0, 1, 2))
    low = np.maximum(np.ceil(wanted.centre - radii - 0.5), 0)
    high = np.minimum(np.floor(wanted.centre + radii - 0.5), [CAMERA.width - 1, CAMERA.height - 1])
    shows = (low <= high).all(axis=1)
    assert 100 < shows.sum() < len(shows) < len(SPLATS)

    slots = np.flatnonzero(frame.read("depths") != CULLED)
    assert slots.tolist() == wanted.ids[shows, 1].tolist()
    found = frame.ellipses(slots)
    for field in "centre", "depth", "opacity", "colour":
        np.testing.assert_allclose(getattr(found, field), getattr(wanted, field)[shows], 2e-3, 2e-3)
    assert np.abs(np.linalg.solve(wanted.covariance[shows], found.covariance) - np.eye(2)).max() < 0.01
    # The GPU's box is a hundredth of a pixel larger.
    assert np.mean(frame.cells()[slots] == np.hstack([low, high])[shows] // CELL) > 0.99


@pytest.mark.parametrize("projection", ["perspective", "orthographic"])
def test_culling_whole_chunks_loses_no_splat(projection, monkeypatch):
    """Tight clusters of one chunk each, all around the sides, near and far, where the box decides."""
    random, reach = np.random.default_rng(0), 30 if projection == "perspective" else 6
    camera = with_lens(reach, 0.7 * reach, 20, 50, projection=projection, near=1, far=7)
    splats = cloud(150 * CHUNK, spread=0.02, scales=(0.001, 0.02))
    places, sizes = random.uniform(-9, 9, (150, 3)), np.exp(random.uniform(0, 4, (150, 1)))
    splats.means[:] += np.repeat(places, CHUNK, axis=0)
    splats.scales[:] *= np.repeat(sizes, CHUNK, axis=0)

    def shown(old, new):
        with monkeypatch.context() as patch:
            edit_shader(patch, "render/project", old, new)
            return Halted("project", splats, camera, device=new_device()).read("depths") != CULLED

    test = "|| is_out_of_view(chunk, instance)"
    found = Halted("project", splats, camera).read("depths") != CULLED
    assert found.sum() > 10 * CHUNK and np.array_equal(found, shown(test, ""))
    assert shown("+ MOST_SIGMAS * chunk.most.w", "").sum() < found.sum()  # so the scene has such splats


def test_compaction_drops_the_culled_and_orders_the_rest_by_their_lowest_digit():
    depths, frame = Halted("project").read("depths"), Halted("compact")
    kept = np.flatnonzero(depths != CULLED)
    wanted = kept[np.argsort(depths[kept] % 256, kind="stable")]
    assert frame.read("visible", 1, VISIBLE)["count"] == len(kept)
    assert frame.read("spare_values", len(kept)).tolist() == wanted.tolist()
    assert frame.read("spare_keys", len(kept)).tolist() == depths[wanted].tolist()


@pytest.mark.parametrize("depth_bits", ["auto", 32])
def test_the_sort_leaves_the_visible_slots_in_depth_order(depth_bits):
    depths = Halted("project").read("depths")
    wanted = np.argsort(depths, kind="stable")[: np.count_nonzero(depths != CULLED)]
    assert Halted("sort", depth_bits=depth_bits).order().tolist() == wanted.tolist()


def test_binning_lists_each_bin_s_splats_in_depth_order_with_the_cells_they_touch():
    before, frame, columns = Halted("sort"), Halted("bin sort"), -(-CAMERA.width // (4 * CELL))
    masks, cells = {}, before.cells()
    for place, slot in enumerate(before.order()):
        left, top, right, bottom = cells[slot]
        for x, y in itertools.product(range(left, right + 1), range(top, bottom + 1)):
            pair = y // 4 * columns + x // 4, place, slot
            masks[pair] = masks.get(pair, 0) | 1 << (y % 4 * 4 + x % 4)
    bins, _, slots, masks = np.array(sorted((*pair, mask) for pair, mask in masks.items())).T

    assert frame.read("pairs", 1, PAIRS)["count"] == len(bins) > len(before.order())
    assert frame.read("pair_slots", len(bins)).tolist() == slots.tolist()
    assert frame.read("pair_keys", len(bins)).tolist() == (masks << 16 | bins).tolist()
    plans = Halted("blend").read("tile_plans", frame.buffers.tiles, TILE_PLAN)  # here a bin is a tile
    assert plans["start"].tolist() == bins.searchsorted(np.arange(len(plans))).tolist()
    assert plans["length"].tolist() == np.bincount(bins, minlength=len(plans)).tolist()


@pytest.mark.long
def test_a_count_of_pairs_that_wraps_around_to_zero_does_not_pass_for_one_that_fits():
    camera = flat_camera(2048, 2048)  # 2¹² bins
    splats = scattered(camera, 2**20, scales=(1e4, 2e4))
    pairs = Halted("bin", splats, camera).read("pairs", 1, PAIRS)[0]
    assert (pairs["count"], pairs["coarsening"]) == (2**20, wgsl.constant("frame/footprint", "WHOLE"))


@pytest.mark.parametrize("scene", [lambda: (SPLATS, CAMERA), crowd], ids=["whole lists", "cut lists"])
def test_blending_lays_the_records_over_each_other(scene):
    splats, camera = scene()
    slots, frame = Halted("sort", splats, camera).order(), Halted("blend", splats, camera)
    classes = frame.read("tile_plans", frame.buffers.tiles, TILE_PLAN)["kind"]
    assert (classes.max() >= wgsl.constant("frame/plans", "UNCUT_CLASSES")) == (scene is crowd)
    texture, layout = frame.buffers.get("colour_image").texture, {"bytes_per_row": 4 * camera.width}
    pixels = frame.device.queue.read_texture({"texture": texture}, layout, texture.size)
    image = np.frombuffer(pixels, np.uint8).reshape(camera.height, camera.width, 4)
    assert_close("colour", image[..., :3], oracle.blend(frame.ellipses(slots), camera, BACKGROUND).colour, 55)


@pytest.mark.parametrize("method", ["tiles", "quads", "pick"])
def test_a_stage_reads_only_what_the_host_or_an_earlier_stage_wrote(method):
    composite = None if method == "pick" else Composite("rgba8unorm", linear=False, over=True)
    setup = sv.Renderer(SPLATS)._drawer.setup(CAMERA, OUTPUTS, (), composite)._replace(method=method)
    written = {"frame", "instances"}
    for stage in frame_stages(setup):
        assert set(stage.reads.split()) <= written, stage.name
        written.update(stage.writes.split())
