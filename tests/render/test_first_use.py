"""The renderer's first use of an adapter: its checks, what it falls back to, and the race of the methods."""

from dataclasses import replace

import numpy as np
import pytest

import splatview as sv
from splatview.gpu import trust
from splatview.render.first_use import choice

from support import oracle
from support.devices import (
    DISCRETE,
    assert_no_fallback,
    disguised,
    edit_shader,
    faulty_paths,
    new_device,
    submit,
)
from support.embedding.hosting import pixels
from support.render.checks import assert_close, check_scenes, target_for
from support.render.scenes import CAMERA, cloud

pytestmark = pytest.mark.usefixtures("empty_cache")


def test_a_shader_that_does_not_compile_leaves_the_plain_path(monkeypatch):
    edit_shader(monkeypatch, "render/project", "subgroupMax(", "noSuchFunction(")
    device = new_device()
    with pytest.warns(RuntimeWarning, match="gets the quads method wrong .*noSuchFunction") as said:
        check_scenes(["one splat"], "quads", "auto", device)
    assert len(said) == 1 and faulty_paths(device) == {"the quads method, fast"}


def test_a_method_with_a_wrong_picture_gives_way_to_the_other(monkeypatch):
    edit_shader(monkeypatch, "quads/resolve", "= colour.rgb", "= 0.97 * colour.rgb")
    device = new_device()
    with pytest.warns(RuntimeWarning, match=r"quads method wrong \(a known picture .* with tiles") as said:
        assert [sv.Renderer(device=device, method=way).method for way in ("auto", "quads")] == ["tiles"] * 2
        check_scenes(["one splat"], "auto", "auto", device)
    assert len(said) == 1 and faulty_paths(device) == {"the quads method, fast", "the quads method, plain"}


def test_with_no_path_left_the_error_names_the_adapter(monkeypatch):
    edit_shader(monkeypatch, "sort/keys", "const BLOCK =", "const BLOCK :=")
    with pytest.raises(sv.DeviceError, match=r"^Some GPU \(\w+\) gets the sort wrong .* Update its"):
        sv.Renderer(device=disguised(new_device(), **DISCRETE))


@pytest.fixture
def times(monkeypatch):
    """Each method's time in the race. Every path passes its check unseen."""
    seconds, load = {}, choice.realistic_load(10)
    monkeypatch.setattr(choice, "try_method", lambda *_, **__: trust.RIGHT)
    monkeypatch.setattr(choice, "realistic_load", lambda _: load)
    monkeypatch.setattr(choice, "frame_seconds", lambda engine, _: seconds[engine.options.method])
    return seconds


@pytest.mark.parametrize(("quads", "winner"), [(7, "tiles"), (1, "tiles"), (0.9, "tiles"), (0.5, "quads")])
def test_a_gpu_takes_quads_only_if_they_clearly_win_and_keeps_to_its_choice(times, quads, winner):
    # The second device finds the first one's choice in the cache, whatever the times would say.
    for quads_time, tiles_time in (quads, 1), (1, quads):
        times.update(quads=quads_time, tiles=tiles_time)
        assert sv.Renderer(device=disguised(new_device(), **DISCRETE)).method == winner


def test_the_race_s_scene_fits_a_gpu_with_low_limits(monkeypatch):
    monkeypatch.setattr(choice, "try_method", lambda *_, **__: trust.RIGHT)
    monkeypatch.setattr(choice, "frame_seconds", lambda engine, _: engine.table.plain_slots)
    assert (
        sv.Renderer(device=disguised(new_device(max_storage_buffer_binding_size=2**20), **DISCRETE)).method
        == "tiles"
    )


def test_a_cpu_keeps_quads_without_a_race(times):
    assert sv.Renderer(device=disguised(new_device(), adapter_type="CPU")).method == "quads"


def test_a_method_that_is_wrong_cannot_win(times, monkeypatch):
    times.update(quads=9, tiles=1)
    monkeypatch.setattr(
        choice, "try_method", lambda _, rasterizer: {"tiles": "black"}.get(rasterizer.name, trust.RIGHT)
    )
    with pytest.warns(RuntimeWarning, match="draws with quads"):
        assert sv.Renderer(device=disguised(new_device(), **DISCRETE)).method == "quads"


def test_the_real_race_times_both_methods_and_a_later_start_does_nothing(monkeypatch):
    splats, places, camera = choice.realistic_load(50)
    monkeypatch.setattr(choice, "realistic_load", lambda _: (splats, places, camera.resized(48, 27)))
    first, later = (disguised(new_device(), adapter_type="IntegratedGPU") for _ in range(2))
    monkeypatch.setattr("splatview.gpu.shaders.is_cpu", lambda _: True)  # Its shaders compile sooner.
    method = sv.Renderer(device=first).method
    assert trust.findings(first).pop("the faster method") == method
    assert_no_fallback(first)
    monkeypatch.setattr(later, "create_command_encoder", None)
    monkeypatch.setattr("splatview.gpu.shaders.Shader", None)
    assert sv.Renderer(device=later).method == method


def capture(**options):
    return lambda renderer: renderer.capture(CAMERA, **options)


def add_levels(renderer):
    renderer.add(sv.Levels.build(cloud(600), leaf_size=100))
    renderer.budget = 400
    return renderer


def hide_and_capture(renderer):
    renderer.instances[0].hidden = np.arange(20) < 9
    renderer.capture(CAMERA)


MOTION = sv.Motion(np.zeros(20), np.ones(20), np.ones((20, 1, 3)))
# A line of a shader and its spoilt form; the scene and the use that need it; and words that name the path.
SPOILT_PATHS = {
    "rotation": (
        "frame/gaussian",
        "in_object + gaussian.quat.x",
        "in_object - gaussian.quat.x",
        {},
        capture(),
        "method",
    ),
    "harmonics": (
        "streams/harmonics",
        "-1.09254843 * d.y",
        "1.09254843 * d.y",
        {"degree": 2},
        capture(),
        "degree 2",
    ),
    "discs": (
        "kernels/disc",
        "- min(traced_falloff",
        "- 2.0 * min(traced_falloff",
        {"kernel": "disc"},
        capture(),
        "discs",
    ),
    "fisheye": (
        "lenses/fisheye",
        "point.xy * angle_per_radius",
        "point.xy / point.z",
        {},
        lambda renderer: renderer.capture(replace(CAMERA, projection="fisheye")),
        "fisheye",
    ),
    "normals": (
        "outputs/normals",
        "return splat.normal",
        "return splat.normal.yxz",
        {},
        capture(normals=True),
        "normals",
    ),
    "ids": ("outputs/index", "owner_of(slot).y", "owner_of(slot).y + 1", {}, capture(ids=True), "index"),
    "batch": (
        "frame/instances",
        "view * frame.instances_per_view + number",
        "number",
        {},
        lambda renderer: renderer.capture_batch([CAMERA] * 2),
        "a batch",
    ),
    "levels in a batch": (
        "render/assignments",
        "view_of(first_slot)",
        "0u",
        {},
        lambda renderer: add_levels(renderer).capture_batch([CAMERA] * 2),
        "a batch, levels",
    ),
    "levels beside features": (
        "render/assignments",
        "clusters[index]",
        "Cluster()",
        {"attributes": {"value": np.ones(20)}},
        lambda renderer: add_levels(renderer).capture(CAMERA, features="value"),
        "levels within a budget, [0-9]+ features",
    ),
    "masks": ("streams/masks", "% 2u == 1u", "% 2u == 0u", {}, hide_and_capture, "masks"),
    "motion": ("streams/motion", "dt * spin", "-dt * spin", {"motion": MOTION}, capture(), "motion"),
    "features": (
        "tiles/blend_features",
        "vec4f(weights.y)",
        "vec4f(weights.x)",
        {"attributes": {"value": np.ones(20)}},
        capture(features="value"),
        "features",
    ),
    "contributions": (
        "tiles/sum_contributions",
        "weights.x + weights.y",
        "2.0 * weights.x",
        {},
        lambda renderer: renderer.contributions([CAMERA]),
        "contributions",
    ),
}
QUICK_PATHS = "rotation", "harmonics", "discs"


@pytest.mark.parametrize(
    "path", [p if p in QUICK_PATHS else pytest.param(p, marks=pytest.mark.long) for p in SPOILT_PATHS]
)
def test_a_path_that_every_method_gets_wrong_is_refused_at_its_first_use(monkeypatch, path):
    shader, line, spoilt, settings, use, words = SPOILT_PATHS[path]
    edit_shader(monkeypatch, shader, line, spoilt)
    monkeypatch.setenv("SPLATVIEW_PLAIN", "1")  # This halves the shaders to compile.
    with pytest.raises(sv.DeviceError, match=f"gets [^(]*{words}[^(]* wrong"):
        use(sv.Renderer(cloud(20, **settings), device=new_device(), method="quads"))


@pytest.mark.long
def test_a_fault_in_only_the_second_splat_of_a_thread_is_found(monkeypatch):
    spoilt = "project(view, Source(cluster, instance, offset - k * u32(SH_TERMS > 1u)),"
    edit_shader(monkeypatch, "render/project", "project(view, Source(cluster, instance, offset),", spoilt)
    monkeypatch.setenv("SPLATVIEW_PLAIN", "1")
    renderer = sv.Renderer(cloud(20, degree=1), device=disguised(new_device(), **DISCRETE), method="quads")
    with pytest.raises(sv.DeviceError, match=r"gets [^(]*degree 1[^(]* wrong"):
        renderer.capture(CAMERA)


def test_a_variant_that_only_one_method_gets_wrong_is_drawn_by_the_other(monkeypatch):
    edit_shader(
        monkeypatch, "quads/draw", "splat.tilt = corner.centre_and_tilt.zw", "splat.tilt = vec2f(0.3)"
    )
    discs = cloud(40, kernel="disc")
    renderer = sv.Renderer(discs, device=new_device(), method="quads")
    with pytest.warns(RuntimeWarning, match="gets quads with discs .* wrong .* so it draws with tiles"):
        assert_close("discs", renderer.capture(CAMERA).rgb, oracle.render(discs, CAMERA).colour, 55)


def test_a_shader_that_no_trial_uses_and_that_does_not_compile_leaves_another_path(monkeypatch):
    edit_shader(monkeypatch, "tiles/cover_used_tiles", "tile_at(", "no_such_function(")
    renderer = sv.Renderer(cloud(40), device=new_device(), method="tiles")
    target = target_for(renderer, CAMERA)
    with pytest.warns(RuntimeWarning, match="no_such_function"):
        submit(renderer.device, lambda encoder: renderer.encode(encoder, CAMERA, target))
    assert_close(
        "colour", pixels(renderer.device, target)[..., :3], oracle.render(cloud(40), CAMERA).colour, 48
    )
