"""Pictures saved under names that are not yet taken."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import wgpu
from PIL import Image

from ..common.files import whole_file
from .painter import Encode


@contextmanager
def new_picture() -> Iterator[Path]:
    """The first free splatview-NNN.png in the working folder, held from others while the block writes it."""
    for number in itertools.count(1):
        path = Path(f"splatview-{number:03}.png")
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            continue
        break
    try:
        yield path
    except BaseException:
        path.unlink(missing_ok=True)
        raise


def save_view(device: wgpu.GPUDevice, size: tuple[int, int], encode: Encode) -> Path:
    """Write what the viewer shows, without its text and panel, to a new file."""
    extent = (*size, 1)
    texture = device.create_texture(size=extent, format="rgba8unorm", usage="RENDER_ATTACHMENT|COPY_SRC")
    encoder = device.create_command_encoder()
    encode(encoder, texture)
    device.queue.submit([encoder.finish()])
    pixels = device.queue.read_texture({"texture": texture}, {"bytes_per_row": 4 * extent[0]}, extent)
    with new_picture() as path, whole_file(path) as file:
        Image.frombytes("RGBA", size, bytes(pixels)).convert("RGB").save(file, "png")
    return path
