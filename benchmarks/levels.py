"""Levels of detail: batches, a walk through streamed cities, the use of the budget, fading, and building.

    python benchmarks/levels.py [batch] [walk] [budget] [build] [--shared DIR] [--scale S]

The scale multiplies every count of splats, views and pixels, for a machine without a GPU.
"""

import argparse
import functools
import json
import math
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import street
from harness import Loop, gpu_bytes, grid_offsets, load, print_table, repeated, wall_ms

import splatview as sv
from splatview.io.scenes import sog_writer
from splatview.io.scenes.writer import SaveRequest
from splatview.render.storage import allowance, live
from splatview.testing import psnr

BLOCK, BUDGET, CITIES = 1_000_000, 3_000_000, {"10M": (2, 5), "100M": (10, 10)}  # streets, and blocks in each
STREET, STREET_BLOCKS, STREET_BUDGET = 13_500_000, 8, 2_000_000
CORNER = np.array([1000.0, 0, 1000.0])  # so far out, SOG's logarithms are nearly linear across a block
SECONDS, SPEED, SWING = 5, 5, math.radians(60)  # of a walk; metres a second; the head's turn to each side
BATCH_VIEWS, BATCH_SIDE, BATCH_BUDGET = 256, 128, 60_000
MIN_PSNR = 30


def camera_of(eye, turn, scale):
    size = {"width": round(1920 * scale**0.5), "height": round(1080 * scale**0.5)}
    return sv.Camera.look_at(eye, np.add(eye, (math.sin(turn), 0, math.cos(turn))), fov=60, **size)


def batch(args):
    """Views from all around playbot, some of them close, so that they want different levels."""
    splats = load(args.shared / "scenes/playbot")
    front = sv.Camera.framing(splats, width=BATCH_SIDE, height=BATCH_SIDE)
    centre = np.median(splats.means, axis=0)
    distance = np.linalg.norm(np.linalg.inv(front.view)[:3, 3] - centre)
    random, cameras = np.random.default_rng(0), []
    for angle in np.linspace(0, 2 * np.pi, math.ceil(BATCH_VIEWS * args.scale), endpoint=False):
        offset = random.uniform(0.5, 1) * distance * np.array([math.sin(angle), -0.2, math.cos(angle)])
        cameras.append(sv.Camera.look_at(centre + offset, centre, width=BATCH_SIDE, height=BATCH_SIDE))
    views = np.array([camera.view for camera in cameras])

    levels = sv.Levels.build(splats)
    whole_level = levels.level(next(n for n, count in enumerate(levels.counts) if count <= BATCH_BUDGET))
    scenes = {"All splats": splats, "The finest whole level in the budget": whole_level, "Levels": levels}
    rows, scores, finest = {}, {}, None
    for name, scene in scenes.items():
        with sv.Renderer(scene, method="tiles") as renderer:
            renderer.budget = BATCH_BUDGET if scene is levels else None
            draw = functools.partial(renderer.capture_batch, cameras[0], views)
            rate = 1000 * len(views) / wall_ms(draw, lambda: None, frames=math.ceil(5 * args.scale))
            images = draw().rgb
            for camera, image in zip(cameras, images, strict=True):
                assert np.array_equal(image, renderer.capture(camera).rgb), "a view differs from its capture"
            finest = images if finest is None else finest
            scores[name] = np.median(list(map(psnr, images, finest)))
            rows[name] = [f"{renderer.budget or len(scene):,}", f"{rate:,.0f}", f"{scores[name]:.1f}"]
    print_table(["", "Splats in a view", "Views a second", "Median dB against all splats"], rows)
    assert scores["Levels"] > scores["The finest whole level in the budget"]


def write_city(folder, name, streets, blocks):
    """A tree in which one block's images serve every block, each moved by a meta.json of its own.

    The coarsest level is one chunk for the whole city, as a writer would make it.
    """
    block, filenames = json.loads((folder / "lod-meta.json").read_text()), [f"{name}/meta.json"]
    shifts = grid_offsets(streets, blocks, street.LENGTH).astype(float)
    shifts -= shifts[streets // 2 * blocks]
    coarsest = sv.load(folder, level=block["lodLevels"] - 1)
    sog_writer.write_folder(repeated(coarsest, shifts), folder / name, SaveRequest())
    finer = block["filenames"][:-1]
    for number, shift in enumerate(shifts):
        for chunk in finer:
            meta = json.loads((folder / chunk).read_text())
            for ends in meta["means"]["mins"], meta["means"]["maxs"]:
                ends[::2] = np.log1p(np.expm1(ends[::2]) + shift[::2]).tolist()
            filenames.append(chunk.replace("meta", f"{name}-{number}"))
            (folder / filenames[-1]).write_text(json.dumps(meta))

    def moved_range(entry, number):
        if entry["file"] < len(finer):
            return entry | {"file": 1 + number * len(finer) + entry["file"]}
        return entry | {"file": 0, "offset": number * len(coarsest) + entry["offset"]}

    def moved(node, number):
        bound = {end: (corner + shifts[number]).tolist() for end, corner in node["bound"].items()}
        if "children" in node:
            return {"bound": bound, "children": [moved(child, number) for child in node["children"]]}
        return {"bound": bound, "lods": {n: moved_range(own, number) for n, own in node["lods"].items()}}

    tree = {"children": [moved(block["tree"], number) for number in range(len(shifts))]}
    meta = {"lodLevels": block["lodLevels"], "filenames": filenames, "tree": tree}
    (folder / f"{name}.json").write_text(json.dumps(meta))
    return folder / f"{name}.json"


def walk(tree, scale):
    """In a process of its own. The camera goes by the clock."""

    def camera_at(seconds):
        return camera_of(CORNER + np.array([0, -1.7, 2 + SPEED * seconds]), SWING * math.sin(seconds), scale)

    start = time.perf_counter()
    renderer = sv.Renderer(levels := sv.load_levels(tree))
    renderer.budget = int(BUDGET * scale)
    loop = Loop(renderer, camera_at(0), storage=True)
    loop.frame_within(0)
    first, first_image = time.perf_counter() - start, loop.image()
    while renderer.loading:
        loop.frame_within(0)
    sharp, sharp_image = time.perf_counter() - start, loop.image()

    def walked(origin, interval, ahead):
        times, backlog, start = [], [], time.perf_counter()
        while (seconds := time.perf_counter() - start) < SECONDS:
            loop.camera = camera_at(origin + seconds)
            loop.frame_within(ahead)
            times.append(time.perf_counter() - start - seconds)
            backlog.append(renderer.loading)
            time.sleep(max(interval - times[-1], 0))
        return 1000 * np.array(times), np.mean(backlog), loop.camera, loop.image()

    paces = {"Back to back": walked(0, 0, 2), "At 60 Hz": walked(SECONDS, 1 / 60, 0)}
    frames = math.ceil(50 * scale**2)
    wall_ms(loop.frame, loop.wait, frames)  # the GPU was mostly idle at 60 Hz, and its clock may be low
    gpu_ms = sum(ms for stage, ms in renderer.stats(frames).stage_ms.items() if stage != "composite")
    gpu, host = gpu_bytes(), 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

    renderer.budget *= 2  # for the pictures to compare with

    def score(image, camera):
        return psnr(image, renderer.capture(camera).rgb)

    sharp_score = score(sharp_image, camera_at(0))
    assert sharp_score >= MIN_PSNR, sharp_score
    rows = {
        "Splats, leaves, levels": f"{len(levels):,}, {len(levels.bounds):,}, {len(levels.counts)}",
        "First picture, s (dB)": f"{first:.2f} ({score(first_image, camera_at(0)):.1f})",
        "Fully loaded, s (dB)": f"{sharp:.2f} ({sharp_score:.1f})",
    }
    for pace, (times, backlog, camera, image) in paces.items():
        median, *high = np.percentile(times, [50, 90, 99])
        rows[f"{pace}: median frame, ms"] = f"{median:.2f}"
        rows[f"{pace}: 90th, 99th percentile; slowest, ms"] = "{:.1f}, {:.1f}; {:.0f}".format(
            *high, times.max()
        )
        rows[f"{pace}: splats still to come, mean"] = f"{backlog:,.0f}"
        rows[f"{pace}: frames; the last one's dB"] = f"{len(times):,}; {score(image, camera):.1f}"
    rows["The GPU's time in the last view, ms"] = f"{gpu_ms:.2f}"
    return rows | {"GPU memory, MB": f"{gpu / 1e6:,.0f}", "Peak host memory, MB": f"{host / 1e6:,.0f}"}


def write_cities(folder, scale):
    start, count = time.perf_counter(), int(BLOCK * scale)
    # Leaves as large as Levels.build gives a scene of 100M.
    sv.Levels.build(street.block(count, 3, at=CORNER), leaf_size=math.ceil(count / 32)).save(folder)
    trees = [write_city(folder, name, *shape) for name, shape in CITIES.items()]
    print(f"The cities took {time.perf_counter() - start:.0f} s to make")
    sv.Renderer().close()  # so that no walk pays for the first check of the driver
    return trees


def apart(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def walks(args):
    scale = args.scale
    with tempfile.TemporaryDirectory() as folder:
        results = [apart(walk, tree, scale) for tree in apart(write_cities, Path(folder), scale)]
    print_table(["", *CITIES], {name: [result[name] for result in results] for name in results[0]})


def street_of(scale):
    count = int(STREET * scale / STREET_BLOCKS)
    with ThreadPoolExecutor() as pool:
        blocks = pool.map(
            lambda n: street.block(count, 0, n, (0, 0, n * street.LENGTH)), range(STREET_BLOCKS)
        )
    return sv.Splats.concatenate(blocks)


def build(args):
    block = street.block(int(STREET * args.scale / STREET_BLOCKS), 3)
    for name, splats in ("One block, degree 3", block), ("Street", street_of(args.scale)):
        start = time.perf_counter()
        sv.Levels.build(splats)
        rate = (time.perf_counter() - start) / len(splats) * 1e6
        print(f"{name}: {len(splats):,} splats, {rate:.2f} s a million")


def budget_use(args):
    """How much of the budget is in view, what picture it buys, and how much a change of levels shows."""
    levels, budget = sv.Levels.build(street_of(args.scale)), int(STREET_BUDGET * args.scale)
    views = {"From one end": (2, 0), "From the middle": (80, -0.5), "Across": (80, 1.3)}
    cameras = [camera_of((0, -1.7, z), turn, args.scale) for z, turn in views.values()]
    with sv.Renderer(levels.level(0)) as renderer:
        finest = [frame.rgb for frame in renderer.capture_many(cameras)]
    with sv.Renderer(levels.level(2)) as renderer:
        whole_level = [frame.rgb for frame in renderer.capture_many(cameras)]

    rows = {}
    with sv.Renderer(levels) as renderer:
        renderer.budget = budget
        for name, camera, best, other in zip(views, cameras, finest, whole_level, strict=True):
            score = psnr(renderer.capture(camera).rgb, best)
            assert score >= MIN_PSNR, score
            rows[name] = [
                f"{renderer.stats().visible / budget:.0%}",
                f"{score:.1f}",
                f"{psnr(other, best):.1f}",
            ]
        print_table(["", "Budget in view", "dB", f"dB of level 2, {levels.counts[2]:,}"], rows)

        ahead = camera_of((0, -1.7, 80.5), -0.4, args.scale)
        with_fades = largest_change(renderer, cameras[1], ahead)
        with mock.patch.object(allowance, "FADING_SHARE", 0):
            renderer.budget = None  # The room for fades is worked out again when the budget changes.
            renderer.budget = budget
            without = largest_change(renderer, cameras[1], ahead)
    print(f"\nAfter a step, consecutive frames agree to {with_fades:.1f} dB; without fades, {without:.1f} dB")


def largest_change(renderer, before, after):
    """Step to another camera. Return the least dB between frames at 60 Hz while the levels follow."""
    expected = renderer.capture(after).rgb
    renderer.capture(before)
    loop, images = Loop(renderer, before), []
    loop.frame_within(0)
    loop.camera = after
    clock = SimpleNamespace(monotonic=lambda: len(images) / 60)  # Fades take as many frames on any machine.
    with mock.patch.object(live, "time", clock):
        while not images or renderer.loading:
            loop.frame_within(0)
            images.append(loop.image())
            time.sleep(1 / 60)
    assert psnr(images[-1], expected) >= 45, "the last frame is not the capture"
    return min(map(psnr, images, images[1:]))


if __name__ == "__main__":
    parts = {"batch": batch, "walk": walks, "budget": budget_use, "build": build}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=" or ".join(parts))
    parser.add_argument(
        "--shared", type=Path, default=Path("../shared"), help="the folder with scenes/playbot"
    )
    parser.add_argument("--scale", type=float, default=1)
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments)
