"""Row ranges on their way to the GPU and out again."""

import shutil
import threading
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import splatview as sv
from splatview.common.threads import ThreadPool
from splatview.gpu import memory
from splatview.render.storage import (
    allowance,
    fading,
    live,
    loader,
    pages,
    pieces,
    pool,
    selection,
    streamed_levels,
)
from splatview.testing import psnr

from support.embedding.hosting import pixels, texture
from support.levels.roads import camera_at, drawn, drawn_clusters, encoded, from_above, road, until_loaded
from support.render.insides import latest_layout, pool_of


class Gate:
    """Chunks that come only while it is open."""

    def __init__(self, chunks):
        self.chunks, self.open, self.threads = chunks, threading.Event(), set()
        self.open.set()

    def __getitem__(self, number):
        self.threads.add(threading.current_thread())
        assert self.open.wait(90)
        return self.chunks[number]


@pytest.fixture
def clock(monkeypatch):
    """The clock that fades go by. It stands still until a test adds to `seconds`."""
    clock = SimpleNamespace(seconds=0.0)
    monkeypatch.setattr(live, "time", SimpleNamespace(monotonic=lambda: clock.seconds))
    return clock


def after_a_step(renderer, camera):
    """A frame that draws what the streaming thread has worked out since this call."""
    for _ in range(2):
        selection.STREAMING_THREAD.submit(lambda: None).result()
        frame = encoded(renderer, camera)
    selection.STREAMING_THREAD.submit(lambda: None).result()
    return frame


def holes(renderer, camera):
    """The leaves in view of which nothing was drawn."""
    levels = renderer.instances[0].splats
    ranges = levels.first_rows.searchsorted(drawn(renderer)[0], side="right") - 1
    pixels = camera.project(levels.bounds.mean(axis=1))[:, :2]
    in_view = np.flatnonzero(((pixels > 0) & (pixels < (camera.width, camera.height))).all(axis=1))
    assert len(in_view) > 5
    return set(in_view) - set(ranges % len(levels.bounds))


def alone(levels, camera, budget):
    with sv.Renderer(levels) as renderer:
        renderer.budget = budget
        return renderer.capture(camera)


def test_encode_draws_the_coarsest_level_while_it_has_no_other(renderer, levels):
    gate, camera = Gate(levels.chunks), camera_at(0)
    renderer.add(replace(levels, chunks=gate))
    gate.open.clear()
    first = encoded(renderer, camera)
    assert renderer.loading == len(levels)
    gate.open.set()
    *_, last = until_loaded(renderer, camera)
    assert threading.current_thread() not in gate.threads
    assert psnr(first[..., :3], alone(levels.level(-1), camera, None).rgb) > 45
    assert psnr(last[..., :3], alone(levels.level(0), camera, None).rgb) > 45


@pytest.mark.parametrize("kept", [streamed_levels.MAX_PERMANENT_SPLATS, 0])
def test_frames_on_the_way_have_no_holes_and_keep_the_budget(renderer, saved, monkeypatch, kept):
    monkeypatch.setattr(allowance, "FADING_SHARE", 0)
    monkeypatch.setattr(live, "MAX_UPLOAD_BYTES", 1)
    monkeypatch.setattr(pieces, "SPLATS_PER_PIECE", 100)
    monkeypatch.setattr(pieces, "MAX_GROUPED_SPLATS", 200)
    monkeypatch.setattr(streamed_levels, "MAX_PERMANENT_SPLATS", kept)
    renderer.add(levels := sv.load_levels(saved))
    renderer.budget, started = 1200, bool(kept)
    for camera in from_above(), from_above(10, 15), from_above(30, 15):
        frames = 0
        for frame in until_loaded(renderer, camera):
            started, frames = started or frame.any(), frames + 1
            assert not started or not holes(renderer, camera)
            assert len(drawn(renderer).get(0, ())) <= 1200
        assert frames > 2
        assert psnr(frame[..., :3], alone(levels, camera, 1200).rgb) > 45


def test_zeroing_a_new_page_leaves_only_what_was_written(renderer):
    row_pool = pool.RowPool(renderer.device, (1, 2))
    row_pool.grow(10, 10)
    page = row_pool.regions[0].page
    memory.write(renderer.device, page, 0, np.full(page.size, 255, np.uint8))
    for row in 7, 2, 4:
        row_pool.write(row, (np.full((2, 4), 1, np.uint32), np.full((2, 8), 2, np.uint32)))
    row_pool.zero_new_pages()
    is_written = np.isin(np.arange(10), [2, 3, 4, 5, 7, 8])
    expected = np.concatenate([1 * is_written.repeat(4), 2 * is_written.repeat(8)])
    np.testing.assert_array_equal(memory.read(renderer.device, page, np.uint32, 120), expected)


def test_the_streaming_thread_never_writes_to_a_page_that_a_frame_may_still_zero(
    renderer, saved, monkeypatch
):
    """wgpu zeroes a buffer's unwritten bytes in the first submit that reads it, and may wipe such a write."""
    monkeypatch.setattr(live, "MAX_UPLOAD_BYTES", 1)
    monkeypatch.setattr(pieces, "MAX_GROUPED_SPLATS", 200)
    renderer.add(sv.load_levels(saved))
    renderer.budget, write, is_at_risk = 1200, pool.stage_write, []

    def noting_write(device, page, *rest):
        if any(page is each.page for each in latest_layout(renderer).pages):
            is_at_risk.append(page in pool_of(renderer)._writes_to_new_pages)
        write(device, page, *rest)

    monkeypatch.setattr(pool, "stage_write", noting_write)
    for camera in from_above(), from_above(10, 15):
        list(until_loaded(renderer, camera))
    assert is_at_risk and not any(is_at_risk)


def test_a_leaf_keeps_its_finer_range_until_the_coarser_has_come(renderer, levels, monkeypatch):
    monkeypatch.setattr(loader, "MAX_CACHED_SPLATS", 0)
    renderer.add(replace(levels, chunks=(gate := Gate(levels.chunks))))
    renderer.capture(from_above())
    gate.open.clear()
    renderer.budget = 3000
    encoded(renderer, from_above())
    gate.open.set()
    assert (
        renderer.loading
        and 2500 < (drawn(renderer)[0] < len(levels)).sum() <= len(drawn(renderer)[0]) <= 3000
    )


def test_a_moving_view_renews_its_choice_now_and_then_and_a_still_one_exactly(renderer, levels, monkeypatch):
    monkeypatch.setattr(allowance, "FADING_SHARE", 0)
    renderer.add(levels)
    renderer.capture(from_above())  # so that little is left to load
    renderer.budget, layouts = 1500, set()
    list(until_loaded(renderer, camera_at(0)))
    for z in np.linspace(0, 3, 60):
        encoded(renderer, camera_at(z))
        layouts.add(latest_layout(renderer))
    assert 2 < len(layouts) < 30
    list(until_loaded(renderer, camera_at(3)))
    rows = drawn(renderer)[0]
    renderer.capture(camera_at(3))
    np.testing.assert_array_equal(drawn(renderer)[0], rows)


def test_frames_of_a_walk_neither_choose_nor_upload_nor_wait(renderer, levels, monkeypatch):
    renderer.add(levels)
    renderer.budget = 1500
    list(until_loaded(renderer, camera_at(0)))
    first_layout, threads = latest_layout(renderer), set()

    def noting_thread(function):
        def noted(*arguments, **options):
            threads.add(threading.current_thread())
            return function(*arguments, **options)

        return noted

    for owner, name in (live, "choose_levels"), (live, "Layout"), (type(pool_of(renderer)), "write"):
        monkeypatch.setattr(owner, name, noting_thread(getattr(owner, name)))
    may_go_on = threading.Event()
    selection.STREAMING_THREAD.submit(may_go_on.wait, 90)
    try:
        for z in 0.1, 0.2, 0.2:
            encoded(renderer, camera_at(z))
        assert latest_layout(renderer) is first_layout and renderer.loading
    finally:
        may_go_on.set()
    for z in np.arange(0.2, 3, 0.1):
        after_a_step(renderer, camera_at(z))
    assert latest_layout(renderer) is not first_layout
    assert threads and threading.current_thread() not in threads


def test_a_frame_finds_the_clusters_of_a_step_already_bound(renderer, levels, monkeypatch):
    renderer.add(levels)
    renderer.budget = 1500
    list(until_loaded(renderer, camera_at(0)))
    create_bind_group, threads = renderer.device.create_bind_group, set()

    def noting_thread(*, layout, entries):
        if any(getattr(entry["resource"], "label", "") == "clusters" for entry in entries):
            threads.add(threading.current_thread())
        return create_bind_group(layout=layout, entries=entries)

    monkeypatch.setattr(renderer.device, "create_bind_group", noting_thread)
    for z in np.arange(0.1, 3, 0.1):
        after_a_step(renderer, camera_at(z))
    assert threads and threading.current_thread() not in threads


def test_a_step_waits_for_its_frame_to_end_unless_a_capture_needs_the_levels(renderer, levels, monkeypatch):
    monkeypatch.setattr(selection, "STEP_DELAY_SHARE", 1e9)
    monkeypatch.setattr(selection, "MAX_STEP_DELAY_SECONDS", 90)
    renderer.add(levels)
    encoded(renderer, camera_at(0))
    after_the_step = selection.STREAMING_THREAD.submit(lambda: None)
    with pytest.raises(TimeoutError):
        after_the_step.result(0.1)
    ThreadPool(1).submit(renderer.capture, camera_at(0)).result(60)
    after_the_step.result(10)


def test_the_frame_after_a_jump_has_no_holes(renderer, levels):
    renderer.add(levels)
    renderer.budget = levels.counts[-1] * 3 // 4
    list(until_loaded(renderer, from_above(5, 15)))
    encoded(renderer, from_above(35, 15))
    assert not holes(renderer, from_above(35, 15))


def test_a_level_fades_in_on_screen_and_never_in_a_capture(renderer, levels, clock, monkeypatch):
    monkeypatch.setattr(allowance, "FADING_SHARE", 1)
    renderer.add(levels)
    camera = camera_at(0)
    frames = [encoded(renderer, camera)]
    while len(drawn(renderer)[0]) < len(levels) + levels.counts[-1] // 2:
        frames[1:] = [after_a_step(renderer, camera)]
    for _ in range(4):
        assert renderer.loading and drawn_clusters(renderer)["faded"].any()
        clock.seconds += 1.001 * fading.FADE_SECONDS / 4
        frames.append(after_a_step(renderer, camera))
    assert not renderer.loading and len(drawn(renderer)[0]) == len(levels)

    coarse, start, *_, fine = frames
    assert psnr(start, coarse) > 45
    assert min(map(psnr, frames[1:], frames[2:])) > psnr(coarse, fine) + 5
    least_alpha = np.minimum(coarse[..., 3], fine[..., 3])
    assert least_alpha.max() > 0.8
    assert all((frame[..., 3] >= least_alpha - 0.03).all() for frame in frames)  # Nothing shows through.

    with sv.Renderer(levels) as other:
        encoded(other, camera)
        while not drawn_clusters(other)["faded"].any():
            after_a_step(other, camera)
        np.testing.assert_array_equal(other.capture(camera).rgba, alone(levels, camera, None).rgba)


def test_fades_take_little_room_beyond_the_budget(renderer, levels, clock):
    renderer.add(levels)
    renderer.capture(from_above())  # so that little is left to load
    renderer.budget, fading_clusters = 1500, []
    for z in np.arange(0, 4, 0.2):
        after_a_step(renderer, camera_at(z))
        fading_clusters.append((drawn_clusters(renderer)["faded"] == 1).sum())
    room = 1500 // 256 + len(levels.bounds)
    assert 0 < max(fading_clusters) <= room // 4


def test_fades_add_at_most_a_quarter_of_the_budget_when_leaves_are_many(renderer, clock):
    renderer.add(sv.Levels.build(road(16000), leaf_size=128))
    renderer.capture(from_above())  # so that little is left to load
    renderer.budget, counts = 1500, []
    for z in np.arange(0, 3, 0.2):
        after_a_step(renderer, camera_at(z))
        counts.append(len(drawn(renderer)[0]))
    assert 1500 < max(counts) <= 1.25 * 1500


def test_leaves_behind_the_camera_fade_too(renderer, levels, clock, monkeypatch):
    monkeypatch.setattr(allowance, "FADING_SHARE", 1)
    renderer.add(levels)
    renderer.capture(from_above())  # so that little is left to load
    renderer.budget, fading_behind = 1500, 0
    for z in np.arange(10, 13, 0.2):
        after_a_step(renderer, camera_at(z))
        clusters = drawn_clusters(renderer)
        fading_behind += ((clusters["faded"] == 1) & (clusters["high"][:, 2] < z - 1)).sum()
    assert fading_behind


def test_a_range_of_several_pieces_is_drawn_whole(renderer, monkeypatch):
    monkeypatch.setattr(pieces, "SPLATS_PER_PIECE", 600)
    instance = renderer.add(levels := sv.Levels.build(road(), leaf_size=2000))
    found = renderer.capture(from_above(), ids=True)
    instance.update(levels.level(0))
    expected = renderer.capture(from_above(), ids=True)
    np.testing.assert_array_equal(found.rgba, expected.rgba)
    np.testing.assert_array_equal(found.index, expected.index)


def test_a_long_walk_stays_in_a_small_pool_and_captures_repeat(renderer, monkeypatch):
    monkeypatch.setattr(pieces, "MAX_GROUPED_SPLATS", 64)
    renderer.add(levels := sv.Levels.build(road(16000), leaf_size=128))
    renderer.budget = 1500
    for z in [*range(0, 40, 2), 3, 31, 17]:
        frame = renderer.capture(camera_at(z))
    assert pool_of(renderer).capacity < 4 * 1500
    np.testing.assert_array_equal(frame.rgba, alone(levels, camera_at(17), 1500).rgba)
    monkeypatch.setattr(streamed_levels, "MIN_ROWS_TO_RELEASE", 0)
    renderer.budget = None
    renderer.capture(camera_at(17))
    renderer.budget = 1500
    np.testing.assert_array_equal(renderer.capture(camera_at(17)).rgba, frame.rgba)
    assert pool_of(renderer).capacity < 4 * 1500


def test_a_pool_spreads_over_pages(renderer, levels, monkeypatch):
    expected = alone(levels, camera_at(0), None)
    monkeypatch.setattr(pages, "MAX_PAGE_BYTES", 2**16)
    monkeypatch.setattr(pieces, "MAX_GROUPED_SPLATS", 512)
    renderer.add(levels)
    np.testing.assert_array_equal(renderer.capture(camera_at(0)).rgba, expected.rgba)
    assert len(pool_of(renderer).regions) > 3


@pytest.mark.parametrize("finished", [False, True])
def test_a_recorded_frame_keeps_its_ranges(renderer, levels, monkeypatch, finished):
    monkeypatch.setattr(pieces, "MAX_GROUPED_SPLATS", 64)
    renderer.add(levels)
    renderer.budget, device = 600, renderer.device
    *_, expected = until_loaded(renderer, camera_at(0))
    recorded, target = device.create_command_encoder(), texture(device)
    renderer.encode(recorded, camera_at(0), target)
    recorded = recorded.finish() if finished else recorded
    for z in range(8, 40, 2):
        renderer.capture(camera_at(z))
        if not finished:
            encoded(renderer, camera_at(z))
    device.queue.submit([recorded if finished else recorded.finish()])
    np.testing.assert_array_equal(pixels(device, target), expected)


DAMAGE = {
    "missing": lambda chunk: shutil.rmtree(chunk),
    "cut short": lambda chunk: (chunk / "quats.webp").write_bytes((chunk / "quats.webp").read_bytes()[:99]),
    "too few": lambda chunk: shutil.copytree(chunk.parent / "4_0", chunk, dirs_exist_ok=True),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_bad_chunk_is_one_warning_on_screen_and_an_error_in_a_capture(renderer, saved, folder, damage):
    DAMAGE[damage](folder / "0_0")
    renderer.add(levels := sv.load_levels(folder))
    with pytest.warns(UserWarning, match="chunk '0_0/meta.json'") as caught:
        for z in 0, 1:
            list(until_loaded(renderer, camera_at(z)))
            with pytest.raises(sv.FormatError, match=r"lod-meta\.json: chunk '0_0/meta\.json'"):
                renderer.capture(camera_at(z))
        hit = renderer.pick(camera_at(0), 28, 30)
    assert len(renderer.load_errors) == 1 and "0_0/meta.json" in renderer.load_errors[0]
    assert len(caught) == 1 and len(levels) <= hit.index < sum(levels.counts[:2])
    shutil.copytree(saved / "0_0", folder / "0_0", dirs_exist_ok=True)
    assert renderer.pick(camera_at(0), 28, 30).index < len(levels)
    assert renderer.load_errors == []


def test_without_the_coarsest_level_the_next_takes_its_place(renderer, folder):
    shutil.rmtree(folder / "4_0")
    renderer.add(sv.load_levels(folder))
    renderer.budget = 600
    with pytest.warns(UserWarning, match="4_0"):
        list(until_loaded(renderer, from_above()))
    assert not holes(renderer, from_above())
