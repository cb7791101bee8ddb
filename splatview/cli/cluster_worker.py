"""A Dask worker's side of `splatview render --cluster`."""

import os
import threading
from argparse import Namespace
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

from distributed import Scheduler, Worker, WorkerPlugin, get_client, get_worker

import splatview as sv

from .. import batch
from .options import make_renderer


def adapters_to_share(args: Namespace) -> list[int]:
    """This machine's GPUs of the fastest kind, or none if one was named.

    A GPU is listed once for each back end, and identical ones differ in nothing but their index.
    """
    found = [] if args.adapter or os.environ.get("SPLATVIEW_ADAPTER") else sv.adapters()
    return [each.index for each in found if (each.kind, each.backend) == (found[0].kind, found[0].backend)]


def claim_adapter(address: str, adapters: list[int], dask_scheduler: Scheduler) -> int:
    """The adapter that the fewest workers on this one's machine have.

    It runs on the scheduler, which takes one claim at a time, and forgets it with its worker.
    """
    worker, key = dask_scheduler.workers[address], f"splatview adapter of {adapters}"
    uses = Counter(
        each.extra.get(key) for each in dask_scheduler.workers.values() if each.host == worker.host
    )
    return worker.extra.setdefault(key, min(adapters, key=uses.__getitem__))


class Job(WorkerPlugin):
    """One command's settings. On a worker it holds the renderer, so that the scenes come only once."""

    def __init__(self, name: str, args: Namespace, outputs: dict[str, Any], suffix: str | None) -> None:
        self.name, self.args, self._outputs, self._suffix = name, args, outputs, suffix
        self._renderer: sv.Renderer | None = None

    def setup(self, worker: Worker) -> None:
        self._lock = threading.Lock()  # a renderer serves one thread at a time

    def _opened(self, worker: Worker) -> sv.Renderer:
        if self._renderer is None:
            client = get_client()
            if adapters := adapters_to_share(self.args):
                self.args.adapter = str(client.run_on_scheduler(claim_adapter, worker.address, adapters))
            self._renderer = make_renderer(self.args, client.get_dataset(self.name))
        return self._renderer

    def draw(self, worker: Worker, cameras: list[sv.Camera]) -> tuple[sv.AdapterInfo, list[Any]]:
        with self._lock, TemporaryDirectory(dir=worker.local_directory) as folder:
            renderer = self._opened(worker)
            frames = renderer.capture_many(cameras, **self._outputs)
            if self._suffix is None:
                return renderer.adapter, list(frames)
            images = [Path(folder, f"{index}{self._suffix}") for index in range(len(cameras))]
            batch.write_frames(frames, images, **self._outputs)
            files = (batch.view_files(image, **self._outputs) for image in images)
            return renderer.adapter, [[file.read_bytes() for file in view] for view in files]


def draw(job: str, cameras: list[sv.Camera]) -> tuple[str, list[Any]]:
    """A task: a line on who drew, and the views."""
    worker = get_worker()
    adapter, views = cast(Job, worker.plugins[job]).draw(worker, cameras)
    return f"worker {worker.name} draws with adapter {adapter.index}, {adapter.name}", views
