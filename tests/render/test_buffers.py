"""Stages declare their buffers, and no stage reads one whose memory has been used for another."""

from dataclasses import replace

import numpy as np
import pytest

import splatview as sv
from splatview.render import outputs
from splatview.render.contributions import WEIGHT_SCALES, ContributionGroup
from splatview.render.features import FeatureGroup
from splatview.render.frames.memory import assign_allocations
from splatview.render.frames.plan import all_stages
from splatview.render.frames.projection import SORTED_SLOTS
from splatview.render.frames.spec import Composite
from splatview.render.frames.stage import FRAME, INSTANCES, Buffer, Stage, StageBuilder
from splatview.render.picking import ListHits
from splatview.render.rasterizers import RASTERIZERS

from support.render.insides import plans_of
from support.render.scenes import CAMERA, cloud

EVERY_OUTPUT = outputs.COLOUR, outputs.DEPTH, outputs.NORMALS, outputs.MEDIAN, outputs.INSTANCE, outputs.INDEX
OVER = Composite("rgba8unorm", linear=False, over=True)
FRAMES = {
    "quads": ("quads", {"composite": OVER}),
    "tiles": ("tiles", {"outputs": EVERY_OUTPUT, "composite": OVER}),
    "grown tiles": ("tiles", {"demand": 10**6}),
    "features": ("tiles", {"follow_up": FeatureGroup(2)}),
    "contributions": ("tiles", {"follow_up": ContributionGroup(4, is_weighted=True)}),
    "pick": (None, {"outputs": (), "follow_up": ListHits()}),
}


@pytest.fixture(scope="module")
def plain_spec():
    renderer = sv.Renderer(cloud(), method="quads")
    renderer.capture(CAMERA)
    return plans_of(renderer)[-1].spec


def stale_reads(stages, allocations):
    """Go through the stages, and list each use of a buffer whose contents are not its own."""
    holders = {
        allocations[buffer]: buffer for buffer in (FRAME, INSTANCES, WEIGHT_SCALES) if buffer in allocations
    }
    written, stale = set(), []
    for stage in stages:
        reads, writes = (
            [each for each in used if isinstance(each, Buffer)] for used in (stage.reads, stage.writes)
        )
        # A stage may read what it writes, so an earlier stage's result must still be there for that too.
        for buffer in [*reads, *written.intersection(writes)]:
            if holders.get(allocations[buffer]) is not buffer:
                stale.append((stage.name, buffer.name))
        assert len({allocations[buffer] for buffer in reads + writes}) == len({*reads, *writes}), stage.name
        holders |= {allocations[buffer]: buffer for buffer in writes}
        written.update(writes)
    return stale


@pytest.mark.parametrize("frame", FRAMES)
def test_no_stage_reads_a_buffer_that_is_unwritten_or_whose_memory_was_reused(plain_spec, frame):
    method, changes = FRAMES[frame]
    spec = plain_spec._replace(**changes)
    stages = all_stages(spec, RASTERIZERS.get(method))
    assert stale_reads(stages, assign_allocations(stages, spec)) == []


def test_a_new_late_stage_keeps_its_input_from_being_overwritten(plain_spec):
    stages = all_stages(plain_spec, RASTERIZERS["tiles"])
    longer = [*stages, Stage("late", list, reads=(SORTED_SLOTS,), writes=())]
    assert stale_reads(longer, assign_allocations(stages, plain_spec)) == [("late", "sorted_slots")]
    assert stale_reads(longer, assign_allocations(longer, plain_spec)) == []


def test_the_ten_arrays_of_a_frame_of_tiles_share_five_allocations(plain_spec):
    allocations = assign_allocations(all_stages(plain_spec, RASTERIZERS["tiles"]), plain_spec)
    shared = [name for buffer, name in allocations.items() if buffer.is_transient]
    assert (len(shared), len(set(shared))) == (10, 5)


def test_a_shader_cannot_use_a_buffer_that_its_stage_did_not_declare(plain_spec):
    builder = StageBuilder(Stage("pick", list, reads=(FRAME,), writes=()), plain_spec, lambda _: None)
    with pytest.raises(KeyError, match="has not declared"):
        builder.dispatch("render/pick", 1)


@pytest.mark.parametrize(
    "change",
    [{"near": 3.5}, {"far": 4}, {"distortion": (0.3, 0, 0, 0)}, {"projection": "fisheye"}],
    ids=lambda change: next(iter(change)),
)
def test_a_frame_that_differs_in_one_setting_does_not_replay_the_one_before(change):
    renderer, camera = sv.Renderer(cloud(), method="quads"), replace(CAMERA, **change)
    before, after = renderer.capture(CAMERA), renderer.capture(camera)
    assert not np.array_equal(before.rgba, after.rgba)
    np.testing.assert_array_equal(after.rgba, sv.Renderer(cloud(), method="quads").capture(camera).rgba)
