"""Splats as nodes of a pygfx scene."""

import numpy as np
import pygfx as gfx
import pytest
from rendercanvas.offscreen import RenderCanvas

import splatview as sv
from splatview.pygfx import SplatObject, SplatPass

from support.embedding.hosting import HEIGHT, SCENE, SIZE, WIDTH, assert_among_boxes, balls, cloud, placement

BOX = placement((0.1, 0, 0.1), (0.9, 0.2, 0.3, 0), 0.55)


class Stage:
    """A scene with one box, drawn without the filters that would blur the comparison."""

    def __init__(self, camera=None, rect=None, **options):
        self.canvas = RenderCanvas(size=SIZE)
        self.renderer = gfx.WgpuRenderer(self.canvas, pixel_scale=1, ppaa="none", pixel_filter="nearest")
        self.viewport, self.camera = gfx.Viewport(self.renderer, rect), camera or gfx.PerspectiveCamera(50)
        self.camera.local.position = 0.3, 0.5, 3
        self.camera.look_at((0, 0, 0))
        self.box = gfx.Mesh(gfx.box_geometry(2, 2, 2), gfx.MeshBasicMaterial(color="#d08020"))
        self.box.local.matrix = BOX
        self.scene = gfx.Scene().add(gfx.Background.from_color("#203040"), self.box)
        self.splat_pass = SplatPass(self.scene, self.camera, self.viewport if rect else None, **options)
        self.renderer.effect_passes = [self.splat_pass]
        self.canvas.request_draw(lambda: self.viewport.render(self.scene, self.camera, flush=True))
        self.meshes = self.draw()

    def draw(self):
        return np.array(self.canvas.draw())

    def assert_shows(self, parts):
        image, (x, y, width, height) = self.draw(), map(int, self.viewport.rect)
        camera = sv.Camera.from_matrices(
            self.camera.view_matrix, self.camera.projection_matrix, width, height
        )
        inside = np.s_[y : y + height, x : x + width]
        assert_among_boxes(image[inside], self.meshes[inside], parts, camera, [BOX])
        image[inside] = self.meshes[inside]
        assert np.array_equal(image, self.meshes)


@pytest.mark.parametrize("method", ["quads", "tiles"])
@pytest.mark.parametrize("lens", [lambda: gfx.PerspectiveCamera(50), lambda: gfx.OrthographicCamera(3, 2.5)])
def test_meshes_and_splats_hide_each_other(method, lens):
    stage = Stage(lens(), method=method)
    stage.scene.add(SplatObject(SCENE))
    stage.assert_shows(SCENE)


def test_a_viewport_confines_the_splats():
    stage = Stage(rect=(16, 6, WIDTH - 20, HEIGHT - 8))
    stage.scene.add(SplatObject(SCENE))
    stage.assert_shows(SCENE)


def test_splats_follow_the_scene_graph():
    stage, node, other = Stage(), SplatObject(SCENE), SplatObject(cloud(seed=1))
    group = gfx.Group().add(node)
    stage.scene.add(group, other)
    group.local.matrix, node.local.position = placement(quat=(1, 0, 1, 0), scale=0.8), (0.3, 0, 0)
    stage.assert_shows([(SCENE, node.world.matrix), (other.splats, None)])
    group.visible = False
    other.splats.means[:] *= 0.8
    other.splats = other.splats
    stage.assert_shows(other.splats)
    stage.scene.remove(other)
    assert np.array_equal(stage.draw(), stage.meshes)
    assert [instance.splats for instance in stage.splat_pass.renderer.instances] == [SCENE]


def test_splats_alone_with_pygfxs_default_supersampling_and_a_resize():
    canvas, camera = RenderCanvas(size=SIZE), gfx.PerspectiveCamera(50)
    node = SplatObject(balls([[7, 0, 0]], 0.1, 1))
    scene, renderer = gfx.Scene().add(node), gfx.WgpuRenderer(canvas)
    renderer.effect_passes = [SplatPass(scene, camera), *renderer.effect_passes]
    camera.show_object(scene)
    canvas.request_draw(lambda: renderer.render(scene, camera))
    for width, height in SIZE, SIZE, (30, 60):
        canvas.set_logical_size(width, height)
        image = np.array(canvas.draw())
        assert image[height // 2, width // 2].min() > 240
        assert not image[0, 0].any()
    node.local.x = 99
    assert not canvas.draw().any(), "the last frame must not stay behind"


def test_bounds_leave_out_floaters_and_take_in_children():
    node = SplatObject(balls([*SCENE.means, [1e4, 0, 0]], 0.01, 1))
    assert node.get_bounding_box() == pytest.approx(np.array([[-1] * 3, [1] * 3]), abs=0.1)
    node.add(gfx.Mesh(gfx.box_geometry(1, 6, 1)))
    assert node.get_bounding_box()[:, 1].tolist() == [-3, 3]


def test_wrong_arguments_are_refused():
    scene, camera = gfx.Scene(), gfx.PerspectiveCamera()
    for words, make in {
        "expected Splats": lambda: SplatObject("scene.ply"),
        "scene must be": lambda: SplatPass(SCENE, camera),
        "camera must be": lambda: SplatPass(scene, sv.Camera.framing(SCENE)),
        "viewport must be": lambda: SplatPass(scene, camera, (0, 0, 8, 8)),
    }.items():
        with pytest.raises(TypeError, match=words):
            make()
