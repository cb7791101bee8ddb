"""Time and memory to load PLY, SPZ and SOG, and the time to the first frame.

    python benchmarks/loading.py ../shared

The scenes are copies of scenes/skull.sog (degree 3). Loading is the median and range of several fresh
processes, with the file in the system's cache. Peak memory is the whole process's, the interpreter
included. The first frame is one run: loading, making the device and renderer, and a 1280x720 capture.
"""

import argparse
import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from plyfile import PlyData

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT), str(ROOT / "tests")]  # the tests' encoders also write the older versions

import splatview as sv  # noqa: E402

from support import scene_writers  # noqa: E402

BASELINE = "plyfile and stack"
WARM_BYTES = 2**30


def grid_of(source: sv.Splats, count: int) -> sv.Splats:
    """Return exactly `count` splats: copies of the source, side by side on a grid."""
    copy, index = np.divmod(np.arange(count), len(source))
    side = int(np.sqrt(copy[-1])) + 1
    offsets = np.column_stack([copy % side, np.zeros(count), copy // side]) * np.ptp(source.means, axis=0)
    scene = source[index]
    return replace(scene, means=scene.means + offsets)


def write_files(scene: sv.Splats, folder: Path) -> dict[str, Path]:
    files = {"PLY": folder / "scene.ply"}
    scene.save(files["PLY"])
    for label, name, data in [
        ("SPZ v3", "v3.spz", scene_writers.spz(scene, 3)),
        ("SPZ v4", "v4.spz", scene_writers.spz(scene, 4)),
        ("SOG v2", "v2.sog", scene_writers.zipped(scene_writers.sog(scene))),
    ]:
        files[label] = folder / name
        files[label].write_bytes(data)
    return files


def peak_bytes() -> int:
    """Return Linux's high-water mark of memory. getrusage would include the parent process's."""
    return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


def measure(path: str, task: str) -> dict[str, float | str]:
    """Load a file in this process. `task` is a reader's label, or "frame" to draw the first frame too."""
    # A virtual machine gives idle memory back to its host. Fetching it again would drown any reader's time.
    np.ones(WARM_BYTES, np.uint8)
    Path("/proc/self/clear_refs").write_text("5")  # This resets the high-water mark of memory.
    load = sv.load  # Looking it up imports the readers, which must not be timed.
    start = time.perf_counter()
    if task == BASELINE:
        vertex = PlyData.read(path)["vertex"]
        np.stack([vertex[column.name] for column in vertex.properties], axis=1)
    else:
        splats = load(path)
    result: dict[str, float | str] = {"load": time.perf_counter() - start, "peak": peak_bytes()}
    if task == "frame":
        renderer = sv.Renderer(splats)
        renderer.capture(sv.Camera.framing(splats))
        result |= {"frame": time.perf_counter() - start, "adapter": renderer.device.adapter.summary}
    return result


def measure_in_new_process(path: Path, task: str) -> dict:
    return json.loads(subprocess.check_output([sys.executable, __file__, "--measure", str(path), task]))


def report(files: dict[str, Path], count: int, repeats: int, frames: bool) -> str | None:
    """Print a row for each reader, and return the adapter that drew."""
    readers, adapter = {BASELINE: files["PLY"], **files}, None
    # The readers take turns, so that a busy moment does not fall on one alone.
    rounds = [
        {label: measure_in_new_process(path, label) for label, path in readers.items()}
        for _ in range(repeats)
    ]
    for label, path in readers.items():
        times = [found[label]["load"] for found in rounds]
        peak, size, frame = max(found[label]["peak"] for found in rounds), path.stat().st_size, ""
        if frames and label != BASELINE:
            drawn = measure_in_new_process(path, "frame")
            frame, adapter = f"{drawn['frame']:.1f}", drawn["adapter"]
        load = f"{statistics.median(times):.3f} ({min(times):.3f} to {max(times):.3f})"
        print(f"| {label} | {count:,} | {size / 1e6:.1f} | {load} | {peak / 1e6:.0f} | {frame} |", flush=True)
    return adapter


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shared", type=Path, help="the shared data folder")
    parser.add_argument("--counts", type=int, nargs="+", default=[100_000, 1_000_000], help="scene sizes")
    parser.add_argument("--repeats", type=int, default=15, help="processes for each loading figure")
    parser.add_argument("--no-frame", action="store_true", help="measure loading only")
    options = parser.parse_args()

    source, adapter = sv.load(options.shared / "scenes/skull.sog"), None
    print("| Reader | Splats | File, MB | Load, s | Peak, MB | First frame, s |")
    print("|---|--:|--:|--:|--:|--:|")
    for count in options.counts:
        with tempfile.TemporaryDirectory() as folder:
            files = write_files(grid_of(source, count), Path(folder))
            adapter = report(files, count, options.repeats, not options.no_frame)
    print(f"\n{os.cpu_count()} {platform.machine()} cores, NumPy {np.__version__}, adapter: {adapter}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        print(json.dumps(measure(*sys.argv[2:])))
    else:
        main()
