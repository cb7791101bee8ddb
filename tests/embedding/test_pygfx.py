"""Splats as nodes of a pygfx scene."""

from dataclasses import replace

import numpy as np
import pygfx as gfx
import pytest
from rendercanvas.offscreen import RenderCanvas

import splatview as sv
from splatview.pygfx import SplatObject, SplatPass

from support.embedding.hosting import HEIGHT, SCENE, SIZE, WIDTH, assert_among_boxes, balls, cloud, placement

BOX = placement((0.1, 0, 0.1), (0.9, 0.2, 0.3, 0), 0.55)


class BoxScene:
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
    host = BoxScene(lens(), method=method)
    host.scene.add(SplatObject(SCENE))
    host.assert_shows(SCENE)


def test_a_viewport_confines_the_splats():
    host = BoxScene(rect=(16, 6, WIDTH - 20, HEIGHT - 8))
    host.scene.add(SplatObject(SCENE))
    host.assert_shows(SCENE)


def test_splats_follow_the_scene_graph():
    host, node, other = BoxScene(), SplatObject(SCENE), SplatObject(cloud(seed=1))
    group = gfx.Group().add(node)
    host.scene.add(group, other)
    group.local.matrix, node.local.position = placement(quat=(1, 0, 1, 0), scale=0.8), (0.3, 0, 0)
    host.assert_shows([(SCENE, node.world.matrix), (other.splats, None)])
    group.visible = False
    other.splats.means[:] *= 0.8
    other.splats = other.splats
    host.assert_shows(other.splats)
    host.scene.remove(other)
    assert np.array_equal(host.draw(), host.meshes)
    assert [instance.splats for instance in host.splat_pass.renderer.instances] == [SCENE]


def test_a_scene_of_only_splats_survives_supersampling_and_a_resize():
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


def test_wrong_arguments_to_the_pygfx_classes_are_refused():
    scene, camera = gfx.Scene(), gfx.PerspectiveCamera()
    for words, make in {
        "expected Splats": lambda: SplatObject("scene.ply"),
        "scene must be": lambda: SplatPass(SCENE, camera),
        "camera must be": lambda: SplatPass(scene, sv.Camera.framing(SCENE)),
        "viewport must be": lambda: SplatPass(scene, camera, (0, 0, 8, 8)),
    }.items():
        with pytest.raises(TypeError, match=words):
            make()


def test_unknown_attributes_and_malformed_settings_are_refused():
    node = SplatObject(SCENE)
    for owner in node, SplatPass(gfx.Scene(), gfx.PerspectiveCamera()):
        with pytest.raises(AttributeError, match="opacity"):
            owner.opacity = 0
    with pytest.raises(ValueError, match="crop"):
        node.crop = (1, 1, 1), (0, 0, 0)
    with pytest.raises(ValueError, match="tint"):
        node.tint = 1, 1, 1, -1


def test_a_splat_object_is_cropped_and_tinted():
    host, node = BoxScene(), SplatObject(SCENE, crop=[(-2, -2, -2), (0.4, 2, 2)])
    host.scene.add(node)
    node.tint = 1, 0.5, 0.2, 0.8
    host.assert_shows([(SCENE[SCENE.means[:, 0] <= 0.4], None, node.tint)])
    assert node.get_bounding_box()[1, 0] < 0.9
    node.crop, node.tint = None, "white"
    host.assert_shows(SCENE)


def test_the_crop_box_of_splats_with_an_origin_is_in_the_nodes_own_space():
    moved = replace(SCENE, means=SCENE.means - (100, 0, 0), origin=(100, 0, 0))
    host = BoxScene()
    host.scene.add(SplatObject(moved, crop=[(-2, -2, -2), (0.4, 2, 2)]))
    host.assert_shows(SCENE[SCENE.means[:, 0] <= 0.4])


def test_a_splat_object_draws_levels_within_the_budget():
    splats = cloud(3000)
    host = BoxScene(budget="1k")
    node = SplatObject(sv.Levels.build(splats))
    host.scene.add(node)
    assert node.get_bounding_box() == pytest.approx(np.array([[-1] * 3, [1] * 3]), abs=0.5)
    assert not np.array_equal(host.draw(), host.meshes)
    assert 0 < host.splat_pass.renderer.stats().visible <= 1000


def pane(z, colour, **options):
    mesh = gfx.Mesh(gfx.plane_geometry(9, 9), gfx.MeshBasicMaterial(color=colour, **options))
    mesh.local.z = z
    return mesh


def sheet(z, colour, opacity):
    """Return a splat so large and flat that it is a pane, and the mesh that looks the same."""
    splats = sv.Splats.from_colors([[0, 0, z]], [[1, 0, 0, 0]], [[99, 99, 0.001]], [opacity], [colour])
    return SplatObject(splats), pane(z, colour, opacity=opacity, alpha_mode="blend")


def picture_of(*nodes, rect=None):
    host = BoxScene(rect=rect)
    host.box.visible = False
    host.scene.add(*nodes)
    host.draw()  # The second frame shows whether the first one left the materials as they were.
    return host.draw().astype(int)


MIDDLE = HEIGHT // 2, WIDTH // 2


@pytest.mark.parametrize(
    "options",
    [
        {"colour": "#f00", "opacity": 0.3},
        {"colour": (1, 0, 0, 0.3)},
        {"colour": "#f00", "opacity": 0.3, "alpha_mode": "blend"},
        {"colour": "#f00", "opacity": 0.3, "alpha_mode": "weighted_blend"},
        {"colour": "#fff", "map": gfx.Texture(np.full((2, 2, 4), (1, 0, 0, 0.3), np.float32), dim=2)},
    ],
    ids=["opacity", "colour", "blend", "weighted", "texture"],
)
def test_blue_splats_show_through_a_red_pane(options):
    splats, _ = sheet(-1, (0, 0, 1), 1)
    assert picture_of(splats, pane(0, **options))[MIDDLE] == pytest.approx([149, 0, 218, 255], abs=1)


@pytest.mark.parametrize(
    ("mode", "rect"), [("auto", None), ("blend", (16, 6, 30, 30)), ("add", None), ("multiply", None)]
)
def test_splats_before_between_and_behind_two_panes_blend_as_meshes_do(mode, rect):
    def others():
        wall = pane(-1.2, "#888")
        wall.local.x = 4.5  # It hides the farthest sheet in half of the picture.
        options = {"opacity": 0.4, "alpha_mode": mode}
        return wall, pane(0.5, "#f84", **options), pane(-0.5, "#4f8", **options)

    sheets = sheet(1, (0.2, 0.2, 0.6), 0.3), sheet(0, (0.6, 0.1, 0.6), 0.4), sheet(-1.5, (0, 0.5, 0.5), 0.8)
    splats, meshes = zip(*sheets, strict=True)
    reference = [*meshes, *others()]
    for node in reference:  # One queue makes pygfx sort them all by depth.
        node.material.render_queue = 3000
    inner = np.s_[12:28, 22:40]
    difference = picture_of(*splats, *others(), rect=rect) - picture_of(*reference, rect=rect)
    assert np.abs(difference[inner]).max() <= 2


def test_a_transparent_line_tints_the_splats_behind_it():
    geometry = gfx.Geometry(positions=np.array([[-2, 0, 0], [2, 0, 0]], np.float32))
    line = gfx.Line(geometry, gfx.LineMaterial(color="#f00", opacity=0.3, thickness=8))
    picture = picture_of(sheet(-1, (0, 0, 1), 1)[0], line)
    assert picture[MIDDLE] == pytest.approx([149, 0, 218, 255], abs=1)
    assert picture[10, WIDTH // 2] == pytest.approx([0, 0, 255, 255], abs=1)
