"""`splatview render --cluster`, on real Dask clusters that listen on loopback alone."""

import contextlib
import logging
import os
import signal
import socket
import sys
import time
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import dask
import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster

import splatview as sv
from splatview.cli import cluster, cluster_worker
from splatview.splats import Motion

RENDER = "render scene.ply --orbit 24 --size 32x24"
# Two names of the one adapter that every machine has stand in for two GPUs.
TWO_GPUS = (
    "from splatview.cli import cluster_worker\n"
    "cluster_worker.adapters_to_share = lambda args: [] if args.adapter else ['cpu', 'llvmpipe']"
)


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    """Two workers of two threads, in a folder where the command's paths lead nowhere."""
    with contextlib.chdir(tmp_path_factory.mktemp("elsewhere")):
        started = LocalCluster(
            n_workers=2,
            threads_per_worker=2,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
            preload=TWO_GPUS,
        )
    with started:
        yield started


def contents(folder):
    return {file.name: file.read_bytes() for file in Path(folder).iterdir()}


def wait_until(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.02)
    pytest.fail("it never happened")


def before_the_first_write(monkeypatch, action):
    whole_file = cluster.whole_file

    def first(path):
        monkeypatch.setattr(cluster, "whole_file", whole_file)
        action()
        return whole_file(path)

    monkeypatch.setattr(cluster, "whole_file", first)


def test_a_killed_worker_loses_no_frame_and_the_files_are_a_single_process(command, running, monkeypatch):
    scheduler, fetches = running.scheduler, []
    fetch = scheduler.handlers["publish_get"]
    monkeypatch.setitem(scheduler.handlers, "publish_get", lambda **k: (fetches.append(1), fetch(**k))[1])
    monkeypatch.setattr(cluster, "MAX_TASK_VIEWS", 2)

    def adapters(dask_worker):
        jobs = [
            each for each in dask_worker.plugins.values() if isinstance(each, cluster_worker.RenderPlugin)
        ]
        return [job.args.adapter for job in jobs]

    def kill_the_busier():
        wait_until(lambda: len(fetches) == 2)
        assert sorted(client.run(adapters).values()) == [["cpu"], ["llvmpipe"]]
        victim = max(scheduler.workers.values(), key=lambda each: len(each.processing) + len(each.has_what))
        assert victim.processing or victim.has_what
        os.kill(victim.pid, signal.SIGKILL)

    with Client(running, set_as_default=False) as client:
        before_the_first_write(monkeypatch, kill_the_busier)
        messages = command(f"{RENDER} --depth --normals -o shared/ --cluster", scheduler.address).err
        command(f"{RENDER} --depth --normals -o alone/")
        assert contents("shared") == contents("alone") and len(contents("alone")) == 72 + 1
        assert "24/24" in messages and "draws with adapter" in messages
        assert len(fetches) <= 3  # the scene went to each worker once, and perhaps to the one that came anew

        client.wait_for_workers(2, 120)
        claims = [
            client.run_on_scheduler(cluster_worker.claim_adapter, address, ["cpu", "llvmpipe"])
            for address in reversed(scheduler.workers)
        ]
        assert sorted(claims) == ["cpu", "llvmpipe"]
        assert not client.list_datasets() and list(client.run(adapters).values()) == [[], []]


def test_a_worker_s_error_is_one_line_and_leaves_the_cluster_clean(command, running):
    messages = command(
        f"{RENDER} -o out/ --adapter no-such-gpu --cluster", running.scheduler.address, status=1
    )
    assert "No adapter matches 'no-such-gpu'" in messages.err.splitlines()[-1]
    assert not os.listdir("out") and not running.scheduler.extensions["publish"].datasets


@pytest.mark.long
def test_a_local_cluster_is_private_makes_the_same_video_and_ends_with_the_command(command, monkeypatch):
    def listening():
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        return {each.laddr for one in processes for each in one.net_connections() if each.status == "LISTEN"}

    before, during, results = listening(), set(), cluster._results
    monkeypatch.setattr(cluster, "_results", lambda *a: (during.update(listening() - before), results(*a))[1])
    command(f"{RENDER} -o shared.mp4 --cluster local")
    command(f"{RENDER} -o alone.mp4")
    assert Path("shared.mp4").read_bytes() == Path("alone.mp4").read_bytes()
    assert {address.ip for address in during} == {"127.0.0.1"} and not during & listening()


def test_each_gpu_of_the_fastest_kind_counts_once(monkeypatch):
    kinds = [("Vulkan", "discrete"), ("D3D12", "discrete")] * 2 + [
        ("Vulkan", "integrated"),
        ("Vulkan", "cpu"),
    ]
    found = [sv.AdapterInfo(index, "A GPU", *kind) for index, kind in enumerate(kinds)]
    monkeypatch.setattr(sv, "adapters", lambda: found)
    assert cluster_worker.adapters_to_share(Namespace(adapter=None)) == []  # SPLATVIEW_ADAPTER names one
    monkeypatch.delenv("SPLATVIEW_ADAPTER")
    assert cluster_worker.adapters_to_share(Namespace(adapter=None)) == [0, 2]
    assert cluster_worker.adapters_to_share(Namespace(adapter="1")) == []


def test_a_scheduler_that_is_not_there_is_one_line(command):
    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "0.1s"}):
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        (message,) = command(f"{RENDER} -o out/ --cluster {address}", status=1).err.splitlines()
    assert message.startswith(f"splatview: error: the cluster at {address}: Timed out")


@pytest.mark.parametrize("address", ["4", "localhost", "tcp://127.0.0.1", "127.0.0.1:87860"])
def test_an_address_needs_a_port(command, address):
    assert "tcp://HOST:8786" in command(f"{RENDER} -o out/ --cluster {address}", status=2).err


def test_without_dask_it_says_what_to_install(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "dask[distributed]" in command(f"{RENDER} -o out/ --cluster local", status=1).err
    assert os.listdir() == ["scene.ply"]


def test_workers_stream_levels_from_the_command_s_own_path(command, running, splats):
    sv.Levels.build(splats, leaf_size=16).save("levels")
    words = "render levels --budget 40 --orbit 3 --size 32x24 -o"
    command(f"{words} shared/ --cluster", running.scheduler.address)
    command(f"{words} alone/")
    assert contents("shared") == contents("alone") and len(contents("alone")) == 3 + 1


@pytest.mark.long
def test_workers_play_a_moving_scene_as_one_process_does(command, running, splats):
    count = len(splats)
    replace(splats, motion=Motion(np.zeros(count), np.ones(count), np.ones((count, 1, 3)))).save("moving.ply")
    words = "render moving.ply --frames 7 --size 32x24 --median-depth -o"
    command(f"{words} shared/ --cluster", running.scheduler.address)
    command(f"{words} alone/")
    assert contents("shared") == contents("alone") and len(set(contents("alone").values())) == 2 * 7 + 1
