"""The threads that read and build levels: how many there are, and when they may run."""

import os
import threading
import weakref

import pytest

import splatview as sv
from splatview.common.threads import ThreadPool

from support.devices import run_python
from support.levels.roads import road


def test_many_levels_share_a_few_threads(renderer):
    before = threading.active_count()
    for seed in range(12):
        renderer.add(sv.Levels.build(road(20, seed=seed)))
    assert threading.active_count() <= before + 4


def test_a_thread_that_outlives_the_main_one_loads_edits_saves_and_draws(saved, tmp_path):
    program = """
import os, threading
import splatview as sv

os.dup2(1, 2)  # Any complaint at exit is part of the output.
source, target = os.environ["SOURCE"], os.environ["TARGET"]

def work():
    threading.main_thread().join()
    splats = sv.load(source, level=3)
    sv.edit.decimate(splats, 100).save(target)
    with sv.Renderer(sv.load_levels(source)) as renderer:
        frame = renderer.capture(sv.Camera.framing(splats, width=16, height=16))
    print(len(sv.load(target)), frame.alpha.any())

threading.Thread(target=work).start()
"""
    assert run_python(program, SOURCE=str(saved), TARGET=str(tmp_path / "lod-meta.json")) == "100 True\n"


def test_a_stalled_job_does_not_keep_the_process_alive():
    program = """
import os, threading
from splatview.common.threads import ThreadPool
os.dup2(1, 2)
ThreadPool().submit(threading.Event().wait)
print("ended")
"""
    assert run_python(program) == "ended\n"


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_pool_that_has_threads_works_in_a_forked_child():
    pool = ThreadPool(1)
    assert pool.submit(int, "1").result() == 1
    child = os.fork()
    if child == 0:
        status = 1
        try:
            status = pool.submit(int, "7").result(timeout=30)
        finally:
            os._exit(status)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7


def test_an_interrupt_cancels_the_jobs_that_have_not_started():
    release = threading.Event()
    with pytest.raises(KeyboardInterrupt), ThreadPool(1) as pool:
        pool.submit(release.wait, 30)
        waiting = pool.submit(int)
        waiting.add_done_callback(lambda _: release.set())
        raise KeyboardInterrupt
    assert waiting.cancelled()


def test_cancelled_jobs_do_not_pile_up_behind_a_thread_that_is_held_up():
    started, release, held = threading.Event(), threading.Event(), weakref.WeakSet()
    with ThreadPool(1) as pool:
        pool.submit(lambda: (started.set(), release.wait(30)))
        started.wait(30)
        for _ in range(5):
            argument = threading.Event()
            held.add(argument)
            assert pool.submit(id, argument).cancel()
        count = len(held)
        release.set()
    assert count == 1


def test_a_job_runs_on_the_calling_thread_when_no_thread_can_start(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    with ThreadPool() as pool:
        assert pool.submit(threading.current_thread).result() is threading.current_thread()
