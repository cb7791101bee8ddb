"""Lift masks from a few views on to the splats, cut the object out, and draw its features as colours.

python examples/lift_masks.py scene.ply out/

`segment` and `describe` stand for your own networks, such as SAM and DINO. Here they only look at the
colours.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

import splatview as sv
from splatview.paths import orbit

VIEWS = 8
SIZE = 400


def segment(image: np.ndarray) -> np.ndarray:
    """Return an (H, W) mask of the object. This one takes whatever is green."""
    red, green, blue = np.moveaxis(image.astype(int), 2, 0)
    return (green > red + 4) & (green > blue + 4)


def describe(image: np.ndarray) -> np.ndarray:
    """Return an (H, W, D) feature map. This one is the colour at four scales."""
    picture = Image.fromarray(image)
    return np.dstack([picture.filter(ImageFilter.GaussianBlur(radius)) for radius in (1, 3, 9, 27)]) / 255


def as_colours(frame: sv.Frame) -> Image.Image:
    """Show the first three principal components of a frame's features, over white."""
    alpha = frame.alpha[..., None]
    features = frame.features / np.maximum(alpha, 1e-6)
    solid = features[frame.alpha > 0.5]
    ascending = np.linalg.eigh(np.cov(solid.T)).eigenvectors
    components = ascending[:, ::-1][:, :3]
    low, high = np.percentile(solid @ components, [2, 98], axis=0)
    colours = ((features @ components - low) / (high - low)).clip(0, 1)
    return Image.fromarray(np.rint(255 * (colours * alpha + 1 - alpha)).astype(np.uint8))


def main(scene: str, folder: Path) -> None:
    splats = sv.load(scene)
    renderer = sv.Renderer(splats)
    first = sv.Camera.framing(splats, width=SIZE, height=SIZE, turntable=True)
    cameras = orbit(first, np.median(splats.means, axis=0), splats.up, VIEWS)
    images = renderer.capture_batch(cameras, background="white").rgb

    # A splat belongs to the object if most of its blend weight falls inside the masks.
    (seen,) = renderer.contributions(cameras)
    (inside,) = renderer.contributions(cameras, (segment(image) for image in images))
    is_object = inside.total > 0.5 * seen.total

    # A splat's feature is the mean of the feature maps, by its blend weights.
    (summed,) = renderer.contributions(cameras, (describe(image) for image in images))
    features = summed.total[is_object] / seen.total[is_object, None]
    cut_out = splats[is_object]
    cut_out = replace(cut_out, attributes={**cut_out.attributes, "feature": features})

    folder.mkdir(parents=True, exist_ok=True)
    cut_out.save(folder / "object.ply")
    Image.fromarray(images[0]).save(folder / "scene.png")
    Image.fromarray(segment(images[0])).save(folder / "mask.png")
    renderer.instances[0].update(cut_out)
    frame = renderer.capture(cameras[0], background="white", features="feature", dtype=np.float32)
    frame.save(folder / "object.png")
    as_colours(frame).save(folder / "features.png")
    print(f"{len(cut_out):,} of {len(splats):,} splats are the object")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
