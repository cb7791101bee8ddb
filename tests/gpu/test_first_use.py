"""An adapter's first use: the check, the paths that it falls back to, the race, and what is remembered."""

import pickle

import pytest
import wgpu

import splatview as sv
from splatview.gpu import trust
from splatview.render import first_use
from splatview.sort import RadixSorter
from splatview.sort.check import trying_keys

from support.devices import DISCRETE, assert_no_fallback, disguised, edit_shader, new_device, run_python
from support.render.checks import check_scenes
from support.sort.checks import check_sort

NO_SORT = "sort/keys", "const BLOCK =", "const BLOCK :="


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """As in a new process of a new user."""
    monkeypatch.setenv("SPLATVIEW_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(trust, "_warned", set())
    return tmp_path / "cache"


def faults(device):
    return {question for question, answer in trust.findings(device).items() if answer != trust.RIGHT}


def test_a_sorter_on_a_host_s_device_does_without_ballots_that_fail_on_runs_of_one_digit(monkeypatch):
    spoilt = "select(subgroupBallot(vote), vec4u(0u), subgroupAll(vote) && at.lane == 0u)"
    edit_shader(monkeypatch, "sort/rank", "subgroupBallot(vote)", spoilt)
    for start in range(2):
        monkeypatch.setattr(trust, "_warned", set())
        device = new_device()
        with pytest.warns(
            RuntimeWarning, match=r"gets the sort wrong \([\d,]+ of .* without subgroups"
        ) as said:
            sorters = [RadixSorter(device, 16) for _ in range(2)]
        assert len(said) == 1 and sv.gpu.describe(device).name in str(said[0].message)
        assert faults(device) == {"the sort, fast"}
        if not start:
            check_sort(sorters[1], trying_keys(9000))
            monkeypatch.setattr(
                "splatview.sort.check.SortPasses", None
            )  # the next start remembers, and warns too


def test_a_shader_that_does_not_compile_leaves_the_plain_path(monkeypatch):
    edit_shader(monkeypatch, "render/project", "subgroupMax(", "noSuchFunction(")
    device = new_device()
    with pytest.warns(RuntimeWarning, match="gets the quads method wrong .*noSuchFunction") as said:
        check_scenes(["one splat"], "quads", "auto", device)
    assert len(said) == 1 and faults(device) == {"the quads method, fast"}


def test_a_method_with_a_wrong_picture_gives_way_to_the_other(monkeypatch):
    edit_shader(monkeypatch, "render/resolve", "1.0 - colour.a", "1.0 - colour.a) * vec4f(0.97")
    device = new_device()
    with pytest.warns(RuntimeWarning, match=r"quads method wrong \(a known picture .* with tiles") as said:
        assert [sv.Renderer(device=device, method=way).method for way in ("auto", "quads")] == ["tiles"] * 2
        check_scenes(["one splat"], "auto", "auto", device)
    assert len(said) == 1 and faults(device) == {"the quads method, fast", "the quads method, plain"}


@pytest.mark.parametrize("use", [RadixSorter, lambda device: sv.Renderer(device=device)])
def test_with_no_path_left_the_error_names_the_adapter(monkeypatch, use):
    edit_shader(monkeypatch, *NO_SORT)
    with pytest.raises(
        sv.DeviceError, match=r"^Some GPU \(\w+\) gets the sort wrong .* Update its"
    ) as caught:
        use(disguised(new_device(), **DISCRETE))
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)  # as from a pool's worker


def test_running_out_of_memory_is_not_held_against_the_adapter(cache):
    def check(_):
        raise wgpu.GPUOutOfMemoryError("none left")

    with pytest.raises(wgpu.GPUOutOfMemoryError):
        trust.working_compiler(new_device(), "the sort", check)
    assert not cache.exists()


@pytest.fixture
def times(monkeypatch):
    """Each method's time in the race. Every path passes its check unseen."""
    seconds, load = {}, first_use.realistic_load(10)
    monkeypatch.setattr(first_use, "_check", lambda *_, **__: trust.RIGHT)
    monkeypatch.setattr(first_use, "realistic_load", lambda: load)
    monkeypatch.setattr(first_use, "frame_seconds", lambda drawer, *_: seconds[drawer.method])
    return seconds


@pytest.mark.parametrize(("quads", "winner"), [(7, "tiles"), (1, "tiles"), (0.9, "tiles"), (0.5, "quads")])
def test_a_gpu_takes_quads_only_if_they_clearly_win_and_keeps_to_its_choice(times, quads, winner):
    for times["quads"], times["tiles"] in (quads, 1), (1, quads):
        assert sv.Renderer(device=disguised(new_device(), **DISCRETE)).method == winner


def test_a_cpu_keeps_quads_without_a_race(times):
    assert sv.Renderer(device=disguised(new_device(), adapter_type="CPU")).method == "quads"


def test_a_method_that_is_wrong_cannot_win(times, monkeypatch):
    times.update(quads=9, tiles=1)
    monkeypatch.setattr(first_use, "_check", lambda _, method: "black" if method == "tiles" else trust.RIGHT)
    with pytest.warns(RuntimeWarning, match="draws with quads"):
        assert sv.Renderer(device=disguised(new_device(), **DISCRETE)).method == "quads"


def test_the_real_race_times_both_methods_and_a_later_start_does_nothing(monkeypatch):
    splats, places, camera = first_use.realistic_load(50)
    monkeypatch.setattr(first_use, "realistic_load", lambda: (splats, places, camera.resized(48, 27)))
    first, later = (disguised(new_device(), adapter_type="IntegratedGPU") for _ in range(2))
    monkeypatch.setattr("splatview.gpu.shaders.is_cpu", lambda _: True)  # whose shaders compile sooner
    method = sv.Renderer(device=first).method
    assert trust.findings(first).pop("the faster method") == method
    assert_no_fallback(first)
    monkeypatch.setattr(later, "create_command_encoder", None)
    monkeypatch.setattr("splatview.gpu.shaders.Shader", None)
    assert sv.Renderer(device=later).method == method


def recalls(device=None):
    """Whether a new device's question is answered from the cache."""
    asked = []
    assert trust.remembered(device or new_device(), "which", lambda: asked.append(1) or "this") == "this"
    return not asked


def test_answers_are_kept_by_adapter_driver_device_wgpu_and_shader_text(monkeypatch):
    assert [recalls(), recalls()] == [False, True]
    assert not recalls(disguised(new_device(), device="Another GPU"))
    assert not recalls(disguised(new_device(), description="Mesa 99"))
    assert not recalls(new_device(features=False))
    assert not recalls(new_device(max_compute_workgroup_storage_size=2**14))
    for change in (
        lambda patch: patch.setattr("platform.mac_ver", lambda: ("99.1",)),
        lambda patch: patch.setattr(wgpu, "__version__", "0.99"),
        lambda patch: edit_shader(patch, "outputs/median", "splat.depth", "splat.peak"),
    ):
        with monkeypatch.context() as patch:
            change(patch)
            assert not recalls()
    assert recalls()


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-9],
        lambda data: data.replace(b'"this"', b'"that"'),
        lambda data: b"\xff\0\xfe" + data,
        lambda data: b'{"answer": 3, "check": null}',
        lambda data: b"[" * 100_000,
    ],
)
def test_a_damaged_file_is_replaced(cache, damage):
    recalls()
    (path,) = cache.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert [recalls(), recalls()] == [False, True]


def test_the_cache_is_in_the_user_s_folder_and_may_be_out_of_reach(monkeypatch, tmp_path):
    monkeypatch.delenv("SPLATVIEW_CACHE_DIR")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert [recalls(), recalls()] == [False, True]
    (path,) = tmp_path.glob("**/splatview/*.json")
    monkeypatch.setenv("HOME", str(path))  # not even root can make a folder in a file
    assert [recalls(), recalls()] == [False, False]

    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("HOME")
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)  # a container's user, with no name and no home
    assert [recalls(), recalls()] == [False, False]


def test_many_processes_may_start_at_once(cache):
    code = """
import os, types
from splatview.gpu import trust
def device():
    return types.SimpleNamespace(adapter=types.SimpleNamespace(info={}), features=(), limits=())
for _ in range(3):
    os.fork()
wrong = [n for n in range(30) if trust.remembered(device(), str(n), lambda: f"{n} " * 999) != f"{n} " * 999]
os.write(1, f"{len(wrong)}".encode())
"""
    assert run_python(code) == "0" * 8
    assert [path.suffix for path in cache.iterdir()] == [".json"] * 30
