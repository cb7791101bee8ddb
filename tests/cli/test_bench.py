"""`splatview bench`."""

import json

import pytest

import splatview as sv
from splatview.cli import bench, selfcheck

from support.devices import edit_shader, new_device

pytestmark = pytest.mark.mesa


@pytest.fixture(autouse=True)
def small_loads(monkeypatch):
    monkeypatch.setattr(bench, "CPU_LOAD", bench.BenchLoad((48, 27), 30, 1000))
    monkeypatch.setattr(bench, "ROUND_SECONDS", 0.02)
    monkeypatch.setattr(selfcheck, "SORT_SIZES", (1000,))


def failed(report):
    return [check["name"] for check in report["checks"] if not check["passed"]]


@pytest.mark.long
def test_bench_json_has_the_times_and_what_the_first_use_found(command):
    report = json.loads(command("bench --json").out)
    assert "llvmpipe" in report["adapter"] and report["auto"] == "quads"
    assert list(report["ms"]) == ["quads", "tiles", "cpu", "sort"] and min(report["ms"].values()) > 0
    assert (report["splats"], report["size"]) == (270, [48, 27])
    assert len(report["checks"]) == 5 and not failed(report)
    for path in "the sort", "quads", "tiles":
        assert {answer for question, answer in report["first_use"].items() if path in question} == {"right"}


def test_bench_prints_a_markdown_table_for_the_files_together(command, monkeypatch):
    monkeypatch.setattr(bench, "_milliseconds", lambda *_: 0.667)
    lines = command("bench scene.ply scene.ply --size 40x30").out.splitlines()
    rows = dict([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    assert list(rows)[1] == "---" and rows["scene"] == "120 splats at 40x30"
    assert (rows["a frame by tiles"], rows["auto takes"]) == ("0.667 ms", "quads")


def test_bench_fails_when_the_methods_pictures_differ(command, monkeypatch):
    capture = sv.Renderer.capture

    def torn(renderer, camera):
        frame = capture(renderer, camera)
        if renderer.method == "tiles" and camera.width == 48:
            frame.rgba[14:, :, :3] = 0
        return frame

    monkeypatch.setattr(sv.Renderer, "capture", torn)
    result = command("bench --json", status=1)
    assert failed(json.loads(result.out)) == ["quads against tiles"] and "bug report" in result.err


def test_bench_fails_a_wrong_sort_and_does_not_time_it(command, monkeypatch):
    monkeypatch.setattr(selfcheck, "sort_arrays", lambda keys, values, device: (keys, values))
    report = json.loads(command("bench --json", status=1).out)
    assert failed(report) == ["sort of 1,000 pairs"] and report["ms"]["sort"] is None


def test_an_adapter_on_which_nothing_works_still_gets_its_report(command, monkeypatch):
    edit_shader(monkeypatch, "sort/keys", "const BLOCK =", "const BLOCK :=")
    monkeypatch.setattr(selfcheck, "open_device", lambda _: new_device())
    report = json.loads(command("bench --json", status=1).out)
    assert len(failed(report)) == 3 and report["auto"] is None
    assert [name for name, time in report["ms"].items() if time] == ["cpu"]
    assert "expected" in report["first_use"]["the sort, plain"]


def test_bench_refuses_bad_input_before_any_work(command):
    for line in "bench missing.ply", "bench --size 99999x2":
        assert command(line, status=1).out == ""
