"""Timing commands: each kind of adapter gives true times, or none."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest

from splatview.gpu import open_device, recording, timers, wgpu_public
from splatview.gpu.commands import Write
from splatview.sort import RadixSorter

from support.devices import plain_device, words_in
from support.sort.checks import random_words

WORDS = random_words(1000) % 2**16


def timed_sort(device, repeats):
    """Time a write of keys and their sort, and assert that both ran."""
    buffers = RadixSorter(device, 16, "reduce_scan").create_buffers(len(WORDS))
    commands = [("write", Write(device, buffers.keys, WORDS.tobytes()))]
    commands += [("sort", dispatch) for dispatch in buffers.dispatches]
    times = timers.time_commands(device, commands, repeats)
    np.testing.assert_array_equal(words_in(device, buffers.keys), np.sort(WORDS))
    return times


@pytest.mark.mesa
def test_a_cpu_adapter_is_timed_by_the_clock_and_not_by_its_timestamps(monkeypatch):
    seconds = itertools.count()
    monkeypatch.setattr(timers, "time", SimpleNamespace(perf_counter=lambda: next(seconds)))
    assert "timestamp-query" in open_device().features and not timers.has_timestamps(open_device())
    assert timed_sort(open_device(), repeats=2) == {"sort": 6 * 1000}  # Each dispatch sees one tick.


def test_a_gpu_s_passes_may_outnumber_the_queries_of_a_set(monkeypatch):
    monkeypatch.setattr(timers, "is_cpu", lambda _: False)
    monkeypatch.setattr(timers, "MAX_QUERIES", 32)
    if not timers.has_timestamps(open_device()):
        pytest.skip("this adapter has no timestamps")
    assert timed_sort(open_device(), repeats=7).keys() == {"sort"}


def test_a_gpu_without_timestamps_runs_the_commands_and_gives_no_times(monkeypatch):
    monkeypatch.setattr(timers, "is_cpu", lambda _: False)
    assert timed_sort(plain_device(), repeats=1) == {}


def test_timestamps_of_an_unknown_period_give_no_times(monkeypatch):
    monkeypatch.setattr(timers, "is_cpu", lambda _: False)
    monkeypatch.setattr(recording, "interface", wgpu_public)
    assert timed_sort(open_device(), repeats=1) == {}
