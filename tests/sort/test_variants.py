"""Every path through the sort's shaders, whichever one this adapter would take."""

from functools import partial

import numpy as np
import pytest

import splatview as sv
from splatview.gpu import open_device, wgsl
from splatview.gpu.adapters import is_cpu
from splatview.gpu.shaders import compiler
from splatview.sort import RadixSorter, dispatches, tuning

from support.devices import limited_device, new_device, plain_device, submit, words_in
from support.sort.checks import (
    ALGORITHMS,
    block_size,
    check_device,
    check_patterns_and_boundaries,
    check_scan,
    check_sort,
    fill,
    random_words,
    stable_order,
)


def force(monkeypatch, **constants):
    """Override some of the constants that tuning.py would choose."""
    usual = tuning.sort_constants
    assert constants.keys() <= {"UNROLL", *usual(compiler(open_device()), 32, 1)}
    monkeypatch.setattr(tuning, "sort_constants", lambda *arguments: usual(*arguments) | constants)


@pytest.mark.parametrize(
    ("ballots", "barriers", "unroll", "algorithm"),
    [
        (True, False, True, "onesweep"),
        (False, True, True, "onesweep"),
        (False, False, False, "onesweep"),
        (True, False, True, "reduce_scan"),
    ],
)
def test_each_way_of_ranking_sorts(monkeypatch, ballots, barriers, unroll, algorithm):
    force(monkeypatch, BALLOTS=ballots, SUBGROUP_BARRIERS=barriers, UNROLL=unroll)
    check_patterns_and_boundaries(RadixSorter(open_device(), 16, algorithm))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_the_widest_workgroups_sort(monkeypatch, algorithm):
    """With fewer keys each than large arrays get, since a CPU adapter has only 32 KiB for a workgroup."""
    force(monkeypatch, THREADS=512, ROWS=16, KEYS_PER_THREAD=6, BALLOTS=False)
    check_patterns_and_boundaries(RadixSorter(open_device(), 16, algorithm))


@pytest.mark.parametrize("cpu", [True, False])
@pytest.mark.parametrize("device", [open_device, plain_device])
def test_each_way_of_scanning_the_blocks_sorts(monkeypatch, device, cpu):
    monkeypatch.setattr(dispatches, "is_cpu", lambda _: cpu)
    sorter = RadixSorter(device(), 14, "reduce_scan")
    for count in 0, 1, 50_000:
        check_sort(sorter, random_words(50_001), count)


def test_the_larger_histogram_workgroups_that_discrete_gpus_get_sort(monkeypatch):
    """With only two workgroups, each must also go through several blocks."""
    monkeypatch.setattr(dispatches, "is_discrete", lambda _: True)
    monkeypatch.setattr(dispatches, "MAX_HISTOGRAM_GROUPS", 2)
    check_patterns_and_boundaries(RadixSorter(open_device(), 32, "onesweep"))


def test_onesweep_sorts_when_it_never_polls_a_late_block(monkeypatch):
    force(monkeypatch, PATIENCE=0)
    sorter = RadixSorter(open_device(), 32, "onesweep")
    buffers = sorter.create_buffers(200_000)
    for seed in range(3):
        check_sort(sorter, random_words(200_000, seed), 200_000 - 9_999 * seed, buffers)


def test_onesweep_counts_for_itself_the_blocks_that_never_report(monkeypatch):
    """No driver stalls a workgroup on demand, so two blocks in three are made silent."""
    sorter, text = RadixSorter(new_device(), 7, "onesweep"), wgsl.text
    assert text("sort/look_back").count("fn publish(") == 1
    silent = """
        fn publish(block: u32, digit_value: u32, state: u32, counted: u32) {
            if block % 3u == 2u { really_publish(block, digit_value, state, counted); }
        }
        fn really_publish("""
    monkeypatch.setattr(wgsl, "text", lambda name: text(name).replace("fn publish(", silent))
    # One pass, since the next would take the silence for an answer.
    check_sort(sorter, random_words(100_000))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_repeated_sorts_give_the_same_order(algorithm):
    """Races show only now and then, and a GPU has the time for many tries."""
    device = open_device()
    repeats, count = (20, 30_000) if is_cpu(device) else (1000, 1_000_003)
    sorter, words = RadixSorter(device, 32, algorithm), random_words(count)
    buffers, order = sorter.create_buffers(count), stable_order(sorter, words)
    for repeat in range(repeats):
        fill(device, buffers, words)
        submit(device, partial(sorter.sort, buffers=buffers))
        assert np.array_equal(words_in(device, buffers.values), order), f"repeat {repeat}"


def test_a_device_with_no_features_and_default_limits_sorts_and_scans():
    check_device(plain_device())


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_more_workgroups_sort_than_one_dimension_allows(algorithm, monkeypatch):
    monkeypatch.setattr(dispatches, "is_cpu", lambda _: False)
    device = limited_device(max_compute_workgroups_per_dimension=19)
    sorter = RadixSorter(device, 8, algorithm)
    block = block_size(sorter, 10**5)
    words = random_words(41 * block - 3)
    buffers = sorter.create_buffers(len(words))
    assert any(step.y > 1 for step in buffers.dispatches)
    for count in len(words), 20 * block + 1:
        check_sort(sorter, words, count, buffers)
    with pytest.raises(sv.DeviceError, match="workgroups; the device's limit is 361"):
        sorter.create_buffers(2000 * block)


def test_more_workgroups_scan_than_one_dimension_allows():
    check_scan(limited_device(max_compute_workgroups_per_dimension=19), 83_000, [83_000, 45_000])
