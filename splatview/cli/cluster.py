"""`splatview render --cluster`: sharing the views out among Dask workers."""

import logging
import signal
import sys
import uuid
from argparse import Namespace
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from multiprocessing import resource_tracker
from pathlib import Path
from typing import Any

from distributed import Client, Future, KilledWorker, LocalCluster

import splatview as sv

from .. import batch
from ..common.files import whole_file
from ..errors import describe
from ..levels import Scene
from . import cluster_worker
from .messages import note
from .shots import Shot
from .stopping import postponing_signals

MAX_TASK_VIEWS = 64
MAX_TASK_PIXELS = 2**24
TASKS_PER_WORKER = 3  # A worker holds the results of this many tasks until their turn comes.
POLL_SECONDS = 2  # between looks at the number of workers
MAX_STARTUP_SECONDS = 5  # how long a stop waits for local workers that are starting


@contextmanager
def drawn(
    args: Namespace,
    scenes: Sequence[Scene],
    shots: Sequence[Shot],
    outputs: dict[str, Any],
    suffix: str | None = None,
) -> Iterator[Iterator[Any]]:
    """Draw the shots on the cluster. Each gives its Frame or, with an image's suffix, its files' contents."""
    job = cluster_worker.RenderPlugin(f"splatview-{uuid.uuid4().hex}", args, outputs, suffix)
    with ExitStack() as stack:
        with _explained(args.cluster):
            address = _start_local_cluster(args, stack) if args.cluster == "local" else args.cluster
            client = stack.enter_context(Client(address, set_as_default=False))
            stack.callback(_withdraw, client, job.name)
            # The scheduler keeps both for later workers. In the plugin, a scene could not pass 4 GiB.
            client.publish_dataset(scenes, name=job.name)
            client.register_plugin(job)
        yield stack.enter_context(closing(_results(client, job, shots)))


def write_files(
    views: Iterable[list[bytes]], paths: Iterable[Path], on_written: Callable[[], object], **outputs: Any
) -> None:
    """Write the files that the workers encoded, each whole or not at all."""
    for contents, image in zip(views, paths, strict=True):
        for path, data in zip(batch.view_files(image, **outputs), contents, strict=True):
            with whole_file(path) as file:
                file.write(data)
        on_written()


def _start_local_cluster(args: Namespace, stack: ExitStack) -> LocalCluster:
    """Start workers on this machine, which the stack will stop. Half-started ones could not be stopped."""
    with postponing_signals(MAX_STARTUP_SECONDS) as stop_if_asked:
        with _children_deaf_to_ctrl_c():
            cluster = stack.enter_context(_local_cluster(args))
        stop_if_asked()
    return cluster


@contextmanager
def _children_deaf_to_ctrl_c() -> Iterator[None]:
    """Block SIGINT in the threads and processes that start inside this block.

    A terminal sends Ctrl+C to every worker too, and one that is still importing would print a traceback.
    """
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # If it started later, it would unblock the signal.
    usual_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, usual_mask)


def _local_cluster(args: Namespace) -> LocalCluster:
    return LocalCluster(
        n_workers=max(1, len(cluster_worker.adapters_to_share(args))),
        threads_per_worker=1,
        memory_limit=None,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # Its HTTP server cannot be turned off.
        silence_logs=logging.CRITICAL,
        preload="import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)",  # Windows has no mask.
    )


@contextmanager
def _explained(address: str) -> Iterator[None]:
    """Report any error as one line. It may come from another machine, whose log has the traceback."""
    try:
        yield
    except KilledWorker as error:
        raise sv.SplatviewError(
            f"{error.allowed_failures + 1} workers died while drawing the same views; see their logs"
        ) from error
    except Exception as error:
        raise sv.SplatviewError(f"the cluster at {address}: {describe(error) or repr(error)}") from error


def _withdraw(client: Client, name: str) -> None:
    """Take a job's scenes and renderers off a cluster that outlives the command."""
    if client.status == "running":
        with suppress(OSError, ValueError):  # The scheduler is lost, or the plugin never reached it.
            client.unpublish_dataset(name)
            client.unregister_worker_plugin(name)


def _results(
    client: Client, job: cluster_worker.RenderPlugin, shots: Sequence[Shot]
) -> Generator[Any, None, None]:
    """Submit a few tasks ahead, and yield their views in order.

    If a worker is lost, Dask gives its tasks and its unfetched results to the others.
    """
    pending: deque[Future] = deque()
    max_pixels = max(shot.camera.width * shot.camera.height for shot in shots)
    max_views = min(MAX_TASK_VIEWS, MAX_TASK_PIXELS // max_pixels)
    sent = 0
    said: set[str] = set()

    def say_once(text: str) -> None:
        if text not in said:
            said.add(text)
            note(text)

    with _explained(job.args.cluster):
        while pending or sent < len(shots):
            ahead = TASKS_PER_WORKER * len(client.nthreads())
            if not ahead:
                say_once("waiting for a worker to join the cluster")
            while len(pending) < max(ahead, 1) and sent < len(shots):
                even_share = len(shots) // max(ahead, TASKS_PER_WORKER)
                share = shots[sent : sent + max(1, min(max_views, even_share))]
                pending.append(client.submit(cluster_worker.draw, job.name, share, pure=False))
                sent += len(share)
            try:
                pending[0].exception(POLL_SECONDS)  # result()'s limit would cut a slow download short too.
            except TimeoutError:
                continue
            who_drew, views = pending.popleft().result()
            say_once(who_drew)
            yield from views
