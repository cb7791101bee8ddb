"""The images of a chunk."""

import numpy as np
import pytest
from PIL import Image

from splatview import FormatError
from splatview.io.companions import Folder
from splatview.io.scenes.sog_images import SogImage, encode_image

PIXELS = np.random.default_rng(0).integers(0, 256, (35, 4), np.uint8)
PIXELS[::3, 3] = 0  # The colour under zero alpha is data too.


@pytest.mark.parametrize("channels", [3, 4])
def test_a_webp_gives_back_its_exact_pixels(tmp_path, channels):
    (tmp_path / "a.webp").write_bytes(encode_image(PIXELS[:, :channels], 7))
    image = SogImage(Folder(tmp_path), "a.webp", len(PIXELS))
    assert (image.width, image.height) == (7, 5)
    expected = np.pad(PIXELS[:, :channels], ((0, 0), (0, 4 - channels)), constant_values=255)
    np.testing.assert_array_equal(image.decode(), expected)


@pytest.mark.parametrize("length", [14, 40, -20])
def test_a_webp_that_is_cut_short_is_refused(tmp_path, length):
    (tmp_path / "a.webp").write_bytes(encode_image(PIXELS, 7)[:length])
    with pytest.raises(FormatError, match=r"'a\.webp' is damaged or cut short"):
        SogImage(Folder(tmp_path), "a.webp", len(PIXELS)).decode()


@pytest.mark.parametrize("name", ["a.webp", "a.png"])
def test_an_animation_is_refused_as_such(tmp_path, name):
    first, second = (Image.fromarray(pixels.reshape(5, 7, 4)) for pixels in (PIXELS, ~PIXELS))
    first.save(tmp_path / name, save_all=True, append_images=[second])
    with pytest.raises(FormatError, match=f"'{name}' is an animation"):
        SogImage(Folder(tmp_path), name, len(PIXELS))
