"""`splatview render --cluster`: sharing the views out among Dask workers."""

import logging
import uuid
from argparse import Namespace
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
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

MOST_VIEWS, MOST_PIXELS = 64, 2**24  # in a task
TASKS_AHEAD = 3  # for each worker, whose results it holds until their turn
PATIENCE = 2  # seconds between looks at the workers


@contextmanager
def drawn(
    args: Namespace,
    scenes: Sequence[Scene],
    cameras: list[sv.Camera],
    outputs: dict[str, Any],
    suffix: str | None = None,
) -> Iterator[Iterator[Any]]:
    """For each camera in turn its Frame or, given an image's suffix, the contents of its files."""
    job = cluster_worker.Job(f"splatview-{uuid.uuid4().hex}", args, outputs, suffix)
    with ExitStack() as stack:
        with _explained(args.cluster):
            address = stack.enter_context(_local(args)) if args.cluster == "local" else args.cluster
            client = stack.enter_context(Client(address, set_as_default=False))
            stack.callback(_withdraw, client, job.name)
            # The scheduler keeps both for later workers. In the plugin, a scene could not pass 4 GiB.
            client.publish_dataset(scenes, name=job.name)
            client.register_plugin(job)
        yield stack.enter_context(closing(_results(client, job, cameras)))


def write_files(
    views: Iterable[list[bytes]], paths: Iterable[Path], on_written: Callable[[], object], **outputs: Any
) -> None:
    for contents, image in zip(views, paths, strict=True):
        for path, data in zip(batch.view_files(image, **outputs), contents, strict=True):
            with whole_file(path) as file:
                file.write(data)
        on_written()


def _local(args: Namespace) -> LocalCluster:
    return LocalCluster(
        n_workers=max(1, len(cluster_worker.adapters_to_share(args))),
        threads_per_worker=1,
        memory_limit=None,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # its plain HTTP server cannot be turned off
        silence_logs=logging.CRITICAL,
        preload="import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)",  # Ctrl-C is the command's
    )


@contextmanager
def _explained(address: str) -> Iterator[None]:
    """Any error can come from another machine, whose log has the traceback."""
    try:
        yield
    except KilledWorker as error:
        raise sv.SplatviewError(
            f"{error.allowed_failures + 1} workers died while drawing the same views; see their logs"
        ) from error
    except Exception as error:
        raise sv.SplatviewError(f"the cluster at {address}: {describe(error) or repr(error)}") from error


def _withdraw(client: Client, name: str) -> None:
    if client.status == "running":
        with suppress(OSError, ValueError):  # the scheduler is lost, or the plugin never reached it
            client.unpublish_dataset(name)
            client.unregister_worker_plugin(name)


def _results(client: Client, job: cluster_worker.Job, cameras: list[sv.Camera]) -> Generator[Any, None, None]:
    """Dask gives a lost worker's tasks, and its results that were not yet fetched, to the others."""
    pending: deque[Future] = deque()
    most = min(MOST_VIEWS, MOST_PIXELS // max(camera.width * camera.height for camera in cameras))
    sent, said = 0, set()

    def say_once(text: str) -> None:
        if text not in said:
            said.add(text)
            note(text)

    with _explained(job.args.cluster):
        while pending or sent < len(cameras):
            ahead = TASKS_AHEAD * len(client.nthreads())
            if not ahead:
                say_once("waiting for a worker to join the cluster")
            while len(pending) < max(ahead, 1) and sent < len(cameras):
                share = cameras[sent : sent + max(1, min(most, len(cameras) // max(ahead, TASKS_AHEAD)))]
                pending.append(client.submit(cluster_worker.draw, job.name, share, pure=False))
                sent += len(share)
            try:
                pending[0].exception(PATIENCE)  # result's limit would cut a slow download short too
            except TimeoutError:
                continue
            drawer, views = pending.popleft().result()
            say_once(drawer)
            yield from views
