"""How an image is cut up.

A tile is 32 x 32 pixels, and is blended by one thread. It has 8 x 8 blocks, so a set of its blocks is a mask
of 64 bits. A block is 4 x 4 pixels, one in each lane. Blocks and lanes are both numbered row by row.
"""

from typing import Any

from .compiling import inlined
from .lanes import lane_numbers, to_floats

BLOCK_SIZE = 4
BLOCKS_ACROSS = 8
BLOCKS = BLOCKS_ACROSS**2
TILE_SIZE = BLOCK_SIZE * BLOCKS_ACROSS
TILE_SHIFT = TILE_SIZE.bit_length() - 1
MAX_IMAGE_SIDE = 2**15


def tiles_along(pixels: int) -> int:
    return -(-pixels // TILE_SIZE)


@inlined
def pixel_centres(column: int, row: int, block: int) -> tuple[Any, Any]:
    """Return the x and y of the pixels in one block of the tile in a column and a row."""
    left = TILE_SIZE * column + BLOCK_SIZE * (block & 7)
    top = TILE_SIZE * row + BLOCK_SIZE * (block >> 3)
    return to_floats(left + (lane_numbers() & 3)) + 0.5, to_floats(top + (lane_numbers() >> 2)) + 0.5


@inlined
def place_of(x: int, y: int) -> tuple[int, int]:
    """Return the block and the lane of a pixel, whose x and y are counted from its tile's corner."""
    return BLOCKS_ACROSS * (y >> 2) + (x >> 2), BLOCK_SIZE * (y & 3) + (x & 3)
