"""The renderer's first use of an adapter: its checks, what it falls back to, and the race of the methods."""

import pytest

import splatview as sv
from splatview.gpu import trust
from splatview.render.first_use import choice

from support.devices import DISCRETE, assert_no_fallback, disguised, edit_shader, faulty_paths, new_device
from support.render.checks import check_scenes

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
    monkeypatch.setattr(choice, "realistic_load", lambda: load)
    monkeypatch.setattr(choice, "frame_seconds", lambda engine, _: seconds[engine.options.method])
    return seconds


@pytest.mark.parametrize(("quads", "winner"), [(7, "tiles"), (1, "tiles"), (0.9, "tiles"), (0.5, "quads")])
def test_a_gpu_takes_quads_only_if_they_clearly_win_and_keeps_to_its_choice(times, quads, winner):
    for times["quads"], times["tiles"] in (quads, 1), (1, quads):
        assert sv.Renderer(device=disguised(new_device(), **DISCRETE)).method == winner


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
    monkeypatch.setattr(choice, "realistic_load", lambda: (splats, places, camera.resized(48, 27)))
    first, later = (disguised(new_device(), adapter_type="IntegratedGPU") for _ in range(2))
    monkeypatch.setattr("splatview.gpu.shaders.is_cpu", lambda _: True)  # whose shaders compile sooner
    method = sv.Renderer(device=first).method
    assert trust.findings(first).pop("the faster method") == method
    assert_no_fallback(first)
    monkeypatch.setattr(later, "create_command_encoder", None)
    monkeypatch.setattr("splatview.gpu.shaders.Shader", None)
    assert sv.Renderer(device=later).method == method
