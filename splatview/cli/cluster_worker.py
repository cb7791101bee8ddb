"""A Dask worker's side of `splatview render --cluster`."""

import os
import threading
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

from distributed import Scheduler, Worker, WorkerPlugin, get_client, get_worker

import splatview as sv

from .. import batch
from .options import make_renderer
from .playback import timed_cameras
from .shots import Shot


def adapters_to_share(args: Namespace) -> list[int]:
    """Return the indices of this machine's GPUs of the fastest kind, or none if the user named one.

    A GPU is listed once for each back end, and identical ones differ in nothing but their index.
    """
    found = [] if args.adapter or os.environ.get("SPLATVIEW_ADAPTER") else sv.adapters()
    return [each.index for each in found if (each.kind, each.backend) == (found[0].kind, found[0].backend)]


def claim_adapter(address: str, adapters: list[int], dask_scheduler: Scheduler) -> int:
    """Give a worker the adapter that the fewest workers on its machine have.

    It runs on the scheduler, which takes one claim at a time, and forgets it with its worker.
    """
    worker, key = dask_scheduler.workers[address], f"splatview adapter of {adapters}"
    uses = Counter(
        each.extra.get(key) for each in dask_scheduler.workers.values() if each.host == worker.host
    )
    return worker.extra.setdefault(key, min(adapters, key=uses.__getitem__))


class RenderPlugin(WorkerPlugin):
    """One command's settings. On a worker it holds the renderer, so that the scenes come only once."""

    def __init__(self, name: str, args: Namespace, outputs: dict[str, Any], suffix: str | None) -> None:
        self.name, self.args, self._outputs, self._suffix = name, args, outputs, suffix
        self._renderer: sv.Renderer | None = None

    def setup(self, worker: Worker) -> None:
        """Dask calls this on each worker. A lock cannot be pickled, so it is made here."""
        self._lock = threading.Lock()  # A renderer serves one thread at a time.

    def _opened(self, worker: Worker) -> sv.Renderer:
        """Return the renderer. The first call claims an adapter and fetches the scenes."""
        if self._renderer is None:
            client = get_client()
            if adapters := adapters_to_share(self.args):
                self.args.adapter = str(client.run_on_scheduler(claim_adapter, worker.address, adapters))
            self._renderer = make_renderer(self.args, client.get_dataset(self.name))
        return self._renderer

    def draw(self, worker: Worker, shots: Sequence[Shot]) -> tuple[sv.AdapterInfo, list[Any]]:
        """Return the adapter, and for each shot its Frame or the contents of its files."""
        with self._lock, TemporaryDirectory(dir=worker.local_directory) as folder:
            renderer = self._opened(worker)
            cameras = timed_cameras(renderer, [(shot.camera, shot.moment) for shot in shots])
            frames = renderer.capture_many(cameras, **self._outputs)
            if self._suffix is None:
                return renderer.adapter, list(frames)
            images = [Path(folder, f"{index}{self._suffix}") for index in range(len(shots))]
            batch.write_frames(frames, images, cameras=[shot.camera for shot in shots])
            files = (batch.view_files(image, **self._outputs) for image in images)
            return renderer.adapter, [[file.read_bytes() for file in view] for view in files]


def draw(job: str, shots: Sequence[Shot]) -> tuple[str, list[Any]]:
    """Run one task. Return a line that says who drew, and the views."""
    worker = get_worker()
    adapter, views = cast(RenderPlugin, worker.plugins[job]).draw(worker, shots)
    device = f"adapter {adapter.index}, {adapter.name}" if adapter.index >= 0 else adapter.name
    return f"worker {worker.name} draws with {device}", views
