"""The metadata by which viewers and players know a 360° picture.

Images follow Google's Photo Sphere XMP schema (GPano), and videos its Spherical Video V2 boxes.
"""

import math
import os
import struct
from typing import Any, BinaryIO, NamedTuple, Self

BOX_HEADER = struct.Struct(">I4s")  # the size of an MP4 box, this header included, and its type
# The way from the top of an MP4 file down to its video's sample description, with the bytes of fields that
# each box holds before its children.
SAMPLE_DESCRIPTION_PATH = {b"moov": 0, b"trak": 0, b"mdia": 0, b"minf": 0, b"stbl": 0, b"stsd": 8}
VERSION_AND_FLAGS = bytes(4)


class SphereCrop(NamedTuple):
    """Where an equirectangular image lies in the image of the whole sphere. All are in pixels."""

    width: int
    height: int
    full_width: int
    full_height: int
    left: int
    top: int

    @classmethod
    def of(cls, camera: Any) -> Self | None:
        """Return the crop that a `Camera` sees, or None if it is None or not equirectangular."""
        if camera is None or camera.projection != "equirectangular":
            return None
        (fx, _, cx), (_, fy, cy), _ = camera.K.tolist()
        full_width = max(round(math.tau * fx), camera.width)
        full_height = max(round(math.pi * fy), camera.height)
        left = min(max(round(full_width / 2 - cx), 0), full_width - camera.width)
        top = min(max(round(full_height / 2 - cy), 0), full_height - camera.height)
        return cls(camera.width, camera.height, full_width, full_height, left, top)


def photo_sphere_xmp(crop: SphereCrop) -> bytes:
    """Return the XMP packet of a 360° image."""
    properties = {
        "ProjectionType": "equirectangular",
        "UsePanoramaViewer": "True",
        "CroppedAreaImageWidthPixels": crop.width,
        "CroppedAreaImageHeightPixels": crop.height,
        "FullPanoWidthPixels": crop.full_width,
        "FullPanoHeightPixels": crop.full_height,
        "CroppedAreaLeftPixels": crop.left,
        "CroppedAreaTopPixels": crop.top,
    }
    attributes = " ".join(f'GPano:{name}="{value}"' for name, value in properties.items())
    return (
        '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>'
        '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f'<rdf:Description rdf:about="" xmlns:GPano="http://ns.google.com/photos/1.0/panorama/" '
        f"{attributes}/>"
        '</rdf:RDF></x:xmpmeta><?xpacket end="w"?>'
    ).encode()


def mark_mp4_as_spherical(file: BinaryIO, crop: SphereCrop) -> None:
    """Add an `sv3d` box to an MP4 file of one video track, which is open for reading and writing.

    The file's index, its `moov` box, must come last, so that no video data moves.
    """
    file.seek(0)
    enclosing = []
    for kind, field_bytes in SAMPLE_DESCRIPTION_PATH.items():
        enclosing.append(_find_box(file, kind))
        file.seek(field_bytes, os.SEEK_CUR)
    enclosing.append(_find_box(file, None))  # the description itself, whose type names the codec

    added = _spherical_box(crop)
    description_start, description_size = enclosing[-1]
    file.seek(description_start + description_size)
    rest = file.read()
    file.seek(description_start + description_size)
    file.write(added + rest)
    for start, size in enclosing:
        file.seek(start)
        file.write(struct.pack(">I", size + len(added)))


def _find_box(file: BinaryIO, wanted: bytes | None) -> tuple[int, int]:
    """Skip to the next box of a type, or of any type, and enter it. Return its start and its size."""
    while True:
        start = file.tell()
        size, kind = BOX_HEADER.unpack(file.read(BOX_HEADER.size))
        if size == 1:  # Video data of over 4 GiB has a size of 64 bits.
            (size,) = struct.unpack(">Q", file.read(8))
        if wanted in (kind, None):
            return start, size
        file.seek(start + size)


def _spherical_box(crop: SphereCrop) -> bytes:
    cut_off = (
        crop.top / crop.full_height,
        (crop.full_height - crop.top - crop.height) / crop.full_height,
        crop.left / crop.full_width,
        (crop.full_width - crop.left - crop.width) / crop.full_width,
    )
    bounds = struct.pack(">4I", *(int(share * 2**32) for share in cut_off))
    yaw_pitch_roll = bytes(12)
    projection = _box(b"prhd", VERSION_AND_FLAGS + yaw_pitch_roll) + _box(b"equi", VERSION_AND_FLAGS + bounds)
    return _box(b"sv3d", _box(b"svhd", VERSION_AND_FLAGS + b"splatview\0") + _box(b"proj", projection))


def _box(kind: bytes, contents: bytes) -> bytes:
    return BOX_HEADER.pack(BOX_HEADER.size + len(contents), kind) + contents
