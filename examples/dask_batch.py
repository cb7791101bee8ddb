"""Render a list of cameras on several GPUs or machines with Dask: one renderer and adapter a worker.

    pip install "dask[distributed]"
    python examples/dask_batch.py scene.ply cameras.json out/                      # the GPUs of this machine
    python examples/dask_batch.py scene.ply cameras.json out/ --scheduler ADDRESS  # a running cluster

On a cluster, start one worker for each GPU (`dask worker ADDRESS --nworkers GPUS --nthreads 1`). Every
machine needs splatview, and the scene and the folder at the same paths. A second run does what is left.
"""

import argparse
import threading
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from distributed import Client, LocalCluster, WorkerPlugin, as_completed, get_worker
from tqdm import tqdm

import splatview as sv
from splatview.batch import file_stems, is_written, write_frames


def fastest_adapters() -> list[sv.AdapterInfo]:
    """This machine's GPUs, or else its CPU. Each GPU is listed once for each backend, so keep to one."""
    found = sv.adapters()
    return [a for a in found if (a.kind, a.backend) == (found[0].kind, found[0].backend)]


class Painter(WorkerPlugin):
    """Lives on each worker and holds its renderer, so that the scene is loaded once there."""

    name = "splatview"

    def __init__(self, scene: Path, places: dict[object, int]) -> None:
        self.scene, self.places = scene, places

    def setup(self, worker) -> None:
        self.place = self.places.get(worker.name, 0)
        self.lock, self.renderer = threading.Lock(), None

    def teardown(self, worker) -> None:
        if self.renderer:
            self.renderer.close()

    def paint(self, cameras: list[sv.Camera], paths: list[Path]) -> None:
        with self.lock:  # a renderer serves one thread at a time
            if self.renderer is None:
                choices = fastest_adapters()
                adapter = choices[self.place % len(choices)].index if choices else None
                self.renderer = sv.Renderer(sv.load(self.scene), adapter=adapter, depth_bits=32)
            write_frames(self.renderer.capture_many(cameras), paths)


def render_chunk(shots: list[tuple[sv.Camera, Path]]) -> tuple[str, int]:
    worker = get_worker()
    painter = worker.plugins[Painter.name]
    painter.paint([camera for camera, _ in shots], [path for _, path in shots])
    return f"worker {worker.name} on {painter.renderer.adapter.name}", len(shots)


def render(client: Client, scene: Path, cameras: list[sv.Camera], folder: Path, chunk: int) -> Counter[str]:
    """Write the images that the folder lacks, and count them by worker."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder.resolve() / f"{stem}.png" for stem in file_stems(cameras)]
    shots = [shot for shot in zip(cameras, paths, strict=True) if not is_written(*shot)]

    # A worker's place among those of its machine chooses its GPU.
    client.wait_for_workers(1)
    places, on_host = {}, Counter()
    for worker in client.scheduler_info(n_workers=-1)["workers"].values():
        places[worker["name"]] = on_host[worker["host"]]
        on_host[worker["host"]] += 1
    client.register_plugin(Painter(scene.resolve(), places))

    chunks = [shots[start : start + chunk] for start in range(0, len(shots), chunk)]
    written = Counter()
    with tqdm(total=len(shots)) as bar:
        for future in as_completed(client.map(render_chunk, chunks, pure=False)):
            worker, count = future.result()
            written[worker] += count
            bar.update(count)
    return written


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in "scene", "cameras", "folder":
        parser.add_argument(name, type=Path)
    parser.add_argument("--scheduler", metavar="ADDRESS", help="of a running cluster")
    parser.add_argument("--workers", type=int, help="of a local cluster (default: one for each GPU)")
    parser.add_argument("--chunk", type=int, default=16, help="cameras a task (default: 16)")
    args = parser.parse_args()
    cameras = sv.load_cameras(args.cameras)
    with ExitStack() as stack:
        cluster = args.scheduler or stack.enter_context(
            LocalCluster(
                n_workers=args.workers or len(fastest_adapters()) or 1,
                threads_per_worker=1,
                memory_limit=None,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
            )
        )
        client = stack.enter_context(Client(cluster))
        for worker, count in sorted(render(client, args.scene, cameras, args.folder, args.chunk).items()):
            print(f"{count} images by {worker}")


if __name__ == "__main__":
    main()
