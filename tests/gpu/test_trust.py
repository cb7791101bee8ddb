"""Checks at first use: what is tried, what it falls back to, and what is remembered."""

import pickle

import pytest
import wgpu

import splatview as sv
from splatview.gpu import trust
from splatview.gpu.shaders import ShaderError
from splatview.sort import RadixSorter
from splatview.sort.check import trying_keys

from support.devices import DISCRETE, disguised, edit_shader, faulty_paths, new_device, run_python, verdicts
from support.sort.checks import block_size, check_sort

pytestmark = pytest.mark.usefixtures("empty_cache")


class FakeCheck:
    """A check that gives set verdicts, and notes which compilers it was run with."""

    def __init__(self, fast=trust.RIGHT, plain=trust.RIGHT):
        self.verdicts = {"fast": fast, "plain": plain}
        self.runs = []

    def __call__(self, compiler):
        self.runs.append("plain" if compiler.plain else "fast")
        return self.verdicts[self.runs[-1]]


def test_a_path_is_checked_when_first_used_and_never_again():
    ellipses, discs = FakeCheck(), FakeCheck()
    for device in new_device(), new_device():
        assert not trust.compiler_for_paths(device, {"ellipses": ellipses}).plain
        assert not trust.compiler_for_paths(device, {"ellipses": ellipses, "discs": discs}).plain
    assert ellipses.runs == discs.runs == ["fast"]


def test_one_wrong_path_makes_all_that_are_used_with_it_plain():
    device, ellipses, discs = new_device(), FakeCheck(), FakeCheck(fast="12 dB")
    with pytest.warns(RuntimeWarning, match=r"gets discs wrong \(12 dB\), so it runs without subgroups"):
        assert trust.compiler_for_paths(device, {"ellipses": ellipses, "discs": discs}).plain
    assert ellipses.runs == discs.runs == ["fast", "plain"]
    assert not trust.compiler_for_paths(device, {"ellipses": ellipses}).plain


def test_a_path_that_is_wrong_when_plain_too_is_an_error_that_names_the_adapter():
    device = disguised(new_device(), **DISCRETE)
    with pytest.raises(
        sv.DeviceError, match=r"^Some GPU \(\w+\) gets discs wrong \(9 dB\). Update"
    ) as caught:
        trust.working_compiler(device, "discs", FakeCheck("12 dB", "9 dB"))
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)  # as from a pool's worker


def test_a_compile_error_after_the_check_falls_back_in_later_starts_too():
    device = new_device()
    fast = trust.working_compiler(device, "discs", FakeCheck())
    trust.report_fault(fast, "discs", ShaderError("shaders/disc.wgsl does not compile"))
    with pytest.warns(RuntimeWarning, match=r"disc\.wgsl does not compile"):
        assert trust.working_compiler(device, "discs", FakeCheck()).plain
    assert trust.working_compiler(new_device(), "discs", FakeCheck()).plain


def test_splatview_plain_never_runs_the_fast_shaders(monkeypatch):
    monkeypatch.setenv("SPLATVIEW_PLAIN", "1")
    device = new_device()
    check_sort(RadixSorter(device, 16), trying_keys(9000))
    assert verdicts(device) == {"the sort, plain": trust.RIGHT}


@pytest.mark.parametrize(
    "error",
    [
        wgpu.GPUOutOfMemoryError("none left"),
        wgpu.GPUValidationError("In wgpuDeviceCreateBuffer\n  Not enough memory left."),
        wgpu.GPUValidationError("In wgpuDeviceCreateComputePipeline\n  Out of memory"),
    ],
    ids=["its own class", "a validation error", "from the driver"],
)
@pytest.mark.parametrize("call", ["create_buffer", "create_bind_group", "create_compute_pipeline"])
def test_a_passing_lack_of_memory_is_not_held_against_the_adapter(empty_cache, monkeypatch, call, error):
    def refuse(**_):
        raise error

    device = new_device()
    with monkeypatch.context() as patch:
        patch.setattr(device, call, refuse)
        with pytest.raises(sv.DeviceError, match=r"no room|could not run its check"):
            RadixSorter(device)
    assert not empty_cache.exists() and not verdicts(device)
    RadixSorter(device)
    assert verdicts(device) == {"the sort, fast": trust.RIGHT}


def test_a_sorter_does_without_ballots_that_fail_on_equal_digits_and_remembers_that(monkeypatch):
    spoilt = "select(subgroupBallot(vote), vec4u(0u), subgroupAll(vote) && at.lane == 0u)"
    edit_shader(monkeypatch, "sort/rank", "subgroupBallot(vote)", spoilt)

    def start():
        monkeypatch.setattr(trust, "_warned", set())
        device = disguised(new_device(), vendor_id=0)  # NVIDIA's sort uses no ballots.
        if "subgroup" not in device.features:
            pytest.skip("this adapter has no ballots")
        with pytest.warns(RuntimeWarning, match=r"the sort wrong \([\d,]+ of .* without subgroups") as said:
            sorters = [RadixSorter(device, 16) for _ in range(2)]
        assert len(said) == 1 and sv.gpu.describe(device).name in str(said[0].message)
        assert faulty_paths(device) == {"the sort, fast"}
        return sorters[1]

    check_sort(start(), trying_keys(9000))
    monkeypatch.setattr("splatview.sort.check._try_sort", None)
    start()


def test_long_blocks_that_sort_wrongly_give_way_to_short_ones(monkeypatch):
    spoilt = "select(digit.place, 0u, KEYS_PER_THREAD > 8u) * DIGIT_BITS"
    edit_shader(monkeypatch, "sort/keys", "digit.place * DIGIT_BITS", spoilt)
    sorter, count = RadixSorter(new_device(), 16, "reduce_scan"), 700_000
    assert block_size(sorter, count) > block_size(sorter) and not faulty_paths(sorter.device)
    with pytest.warns(RuntimeWarning, match=r"sort in blocks of [\d,]+ keys wrong .* shorter blocks"):
        buffers = sorter.create_buffers(count)
    check_sort(sorter, trying_keys(count), 30_000, buffers)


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
        lambda patch: edit_shader(patch, "sort/radix", "1u <<", "2u <<"),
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
        lambda data: b"\xff\0\xfe" + data,
        lambda data: b'{"answer": 3}',
        lambda data: b"[" * 100_000,
    ],
)
def test_a_damaged_cache_file_is_replaced(empty_cache, damage):
    recalls()
    (path,) = empty_cache.iterdir()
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


def test_many_processes_may_fill_the_cache_at_once(empty_cache):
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
    assert [path.suffix for path in empty_cache.iterdir()] == [".json"] * 30
