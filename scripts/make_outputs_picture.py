"""Draw the README's picture of the outputs: a robot and two plants as colour, depth, normals and ids.

python scripts/make_outputs_picture.py SHARED_FOLDER assets/outputs.jpg
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

import splatview as sv

SIDE = 400
SHOWN = "colour", "median", "normals", "ids"


def main(shared: Path, output: str) -> None:
    renderer, plant = sv.Renderer(sv.load(shared / "scenes/playbot")), sv.load(shared / "scenes/plant.splat")
    low, high = np.quantile(plant.means, [0.001, 0.999], axis=0)
    foot, scale = (low + high) / 2 * (1, 0, 1) + (0, high[1], 0), 0.6 / (high - low)[1]
    for place in (-0.62, 0, -0.45), (0.62, 0, -0.45):
        matrix = np.diag([scale, scale, scale, 1])
        matrix[:3, 3] = place - scale * foot
        renderer.add(plant, matrix)
    camera = sv.Camera.look_at((0.3, -1.1, -2.3), (0, -0.35, 0), width=SIDE, height=SIDE)
    device, size = renderer.device, (len(SHOWN) * SIDE, SIDE)
    target = device.create_texture(size=(*size, 1), format="rgba8unorm", usage="RENDER_ATTACHMENT|COPY_SRC")
    encoder = device.create_command_encoder()
    for number, show in enumerate(SHOWN):
        box = number * SIDE, 0, SIDE, SIDE
        renderer.encode(encoder, camera, target, background=(1, 1, 1), viewport=box, show=show)
    device.queue.submit([encoder.finish()])
    pixels = device.queue.read_texture({"texture": target}, {"bytes_per_row": 4 * size[0]}, target.size)
    Image.frombuffer("RGBA", size, pixels).convert("RGB").save(output, quality=88)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
