"""Checks of the examples that open a window. Each needs a process of its own, with an offscreen canvas."""

import runpy
import sys

import numpy as np

import splatview as sv
from splatview.testing import psnr

from support import oracle
from support.embedding.hosting import assert_among_boxes, assert_close
from support.shared import ROOT

SIZE = 80, 50
TIMES = 0.3, 1.1


def start(name, *arguments, run_name="__main__"):
    sys.argv = [name, *arguments]
    example = runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name=run_name)
    example["canvas"].set_logical_size(*SIZE)
    return example


def with_and_without_splats(example, holder, seconds):
    example["canvas"].request_draw(lambda: example["draw"](seconds))
    images = []
    for visible in True, False:
        holder.visible = visible
        images.append(np.array(example["canvas"].draw()))
    return images


def wgpu_loop(scene):
    example = start("wgpu_loop", scene)
    camera = example["first_view"].refitted(*SIZE)
    assert np.array(example["canvas"].draw())[..., :3].std() > 5  # its own draw function
    for seconds in TIMES:
        images = with_and_without_splats(example, example["renderer"].instances[0], seconds)
        assert_among_boxes(*images, example["splats"], camera, [example["cube_to_world"](seconds)])


def pygfx_scene(scene):
    example = start("pygfx_scene", scene)
    node, lens, renderer = example["node"], example["camera"], example["renderer"]
    assert np.array(example["canvas"].draw())[..., :3].std() > 5
    device = renderer.effect_passes[0].renderer.device
    assert ("subgroup" in device.features) == ("subgroup" in device.adapter.features)
    up = node.world.matrix[:3, :3] @ node.splats.up
    assert np.allclose(up / np.linalg.norm(up), (0, 1, 0), atol=1e-5)
    renderer.ppaa, renderer.pixel_filter = "none", "nearest"
    # The oracle knows only solid boxes. test_pygfx.py checks how splats blend with glass.
    for bead in example["beads"].children:
        bead.material.opacity, bead.material.alpha_mode = 1, "solid"
    for seconds in TIMES:
        images = with_and_without_splats(example, node, seconds)
        camera = sv.Camera.from_matrices(lens.view_matrix, lens.projection_matrix, *SIZE)
        boxes = [bead.world.matrix @ np.diag([0.1, 0.1, 0.1, 1]) for bead in example["beads"].children]
        assert_among_boxes(*images, [(node.splats, node.world.matrix)], camera, boxes)


def numpy_animation(_):
    example = start("numpy_animation", run_name="example")  # its loop ends only when its window closes
    images = []
    for seconds in TIMES:
        example["show"](seconds)
        images.append(np.array(example["canvas"].draw())[..., :3])
        assert_close(images[-1], oracle.render(example["ripples"](seconds), example["viewer"].camera).colour)
    assert psnr(*images) < 25
