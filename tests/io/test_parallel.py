"""Sharing blocks out among threads."""

import itertools
import threading

import numpy as np
import pytest

from splatview.io.scenes import parallel


@pytest.fixture(autouse=True)
def two_extra_threads(monkeypatch):
    monkeypatch.setattr(parallel, "EXTRA_THREADS", 2)
    monkeypatch.setattr("os.cpu_count", lambda: 3)


def test_every_job_is_done_once_and_reported_in_order_by_the_caller():
    all_three, done, reports = threading.Barrier(3, timeout=30), [], []

    def work(job):
        all_three.wait()
        done.append((job, np.geterr()["over"]))

    with np.errstate(over="ignore"):
        parallel.share_out(range(30), work, lambda number: reports.append((number, threading.get_ident())))
    assert sorted(done) == [(job, "ignore") for job in range(30)]
    assert reports == [(number, threading.get_ident()) for number in range(1, 31)]


@pytest.mark.parametrize("in_caller", [True, False])
def test_an_error_on_any_thread_stops_them_all(in_caller):
    caller = threading.get_ident()

    def work(_):
        if (threading.get_ident() == caller) == in_caller:
            raise OSError("unreadable")

    with pytest.raises(OSError, match="unreadable"):
        parallel.share_out(itertools.count(), work, lambda _: None)
