"""How time and memory grow with the scene and the image, up to 50M splats and 8K.

python benchmarks/scaling.py SHARED_FOLDER
"""

import argparse
from pathlib import Path

import wgpu
from harness import Loop, camera_of, gpu_bytes, grid_offsets, load, repeated, scene_of, views, wall_ms

import splatview as sv
from splatview.gpu import open_device
from splatview.testing import psnr

SMALL_BINDING = 128 * 2**20  # WebGPU's default limit on a storage buffer.


def report(name: str, splats: sv.Splats, camera: sv.Camera, device: wgpu.GPUDevice) -> None:
    """Print a row. The image is checked against quads in exact order, which shares no binning or blending."""
    before = gpu_bytes()
    with sv.Renderer(splats, device=device) as renderer:
        loop = Loop(renderer, camera)
        time, size = wall_ms(loop.frame, loop.wait, 20), gpu_bytes() - before
        renderer.method, renderer.depth_bits = "quads", 32
        score = psnr(loop.image(), renderer.capture(camera).rgb)
    count = len(splats)
    cells = (
        f"{count:,} | {splats.sh_degree} | {time:.2f} | {size / 1e6:,.0f} | {size / count:.0f} | {score:.1f}"
    )
    print(f"| {name} | {cells} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder with scenes/ and reference/")
    shared = parser.parse_args().shared
    known, device = views(shared), open_device()
    print(device.adapter.info["device"])
    print("\n| Case | Splats | Degree | ms | MB | Bytes a splat | dB |")
    print("|---" * 7 + "|")

    view = known["field-25-ground"]
    field, camera = scene_of(shared, view), camera_of(view)
    for step in 10, 4, 2, 1:
        report(f"1/{step} of field-25-ground", field[::step], camera, device)
    del field
    playbot = load(shared / "scenes" / view["scene"])
    report("100 playbots", repeated(playbot, grid_offsets(10, 10, 2)), camera, device)

    view = known["skulls-36"]
    skulls = repeated(load(shared / "scenes" / view["scene"]), grid_offsets(11, 6, view["spacing"]))
    limits = {"max-storage-buffer-binding-size": SMALL_BINDING}
    limited = device.adapter.request_device_sync(
        required_features=list(device.features), required_limits=limits
    )
    report("66 skulls", skulls, camera_of(view), device)
    report("66 skulls, 128 MiB bindings", skulls, camera_of(view), limited)

    camera = camera_of(known["playbot-front"])
    for name, scale in ("4K", 2), ("8K", 4):
        report(f"playbot-front at {name}", playbot, camera.resized(1920 * scale, 1080 * scale), device)


if __name__ == "__main__":
    main()
