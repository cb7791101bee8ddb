"""Colours, directions and counts are read alike from text and from Python values."""

import math

import numpy as np
import pytest

from splatview.common.parsing import parse_background, parse_color, parse_count, parse_direction


@pytest.mark.parametrize(
    "value", ["red", " Red ", "#ff0000", "FF0000", "#f00", "rgb(255, 0, 0)", "1,0,0", [1, 0, 0], np.eye(3)[0]]
)
def test_every_spelling_of_red_gives_the_same_colour(value):
    assert parse_color(value) == (1, 0, 0)


@pytest.mark.parametrize(
    "value", ["blurple", "", "#ff000080", (1, 1), (0, 0, math.nan), (-1, 0, 0), 0.5, None, np.ones((3, 3))]
)
def test_what_is_no_colour_is_refused_under_the_arguments_name(value):
    with pytest.raises(ValueError, match=r"^fill must be a name such as white"):
        parse_color(value, "fill")


def test_a_colour_in_bytes_is_told_how_to_write_them():
    with pytest.raises(ValueError, match=r"rgb\(255, 128, 0\)"):
        parse_color((255, 128, 0))


def test_a_tint_may_be_brighter_than_white():
    assert parse_color((2, 1, 1), max_value=math.inf) == (2, 1, 1)


@pytest.mark.parametrize("value", [None, "transparent", "None"])
def test_a_background_may_be_transparent(value):
    assert parse_background(value) is None


@pytest.mark.parametrize("value", ["-y", "-Y", "\N{MINUS SIGN}y", "0,-1,0", (0, -1, 0), [0, -1e300, 0]])
def test_every_spelling_of_minus_y_gives_the_same_direction(value):
    assert parse_direction(value) == (0, -1, 0)


@pytest.mark.parametrize("value", ["w", "xy", (0, 0, 0), (0, math.inf, 0), (1, 0), None])
def test_what_is_no_direction_is_refused(value):
    with pytest.raises(ValueError, match=r"^up must be an axis"):
        parse_direction(value)


@pytest.mark.parametrize("value", ["2M", "2 m", "2000k", "2,000,000", "2e6", 2e6, np.int64(2_000_000)])
def test_every_spelling_of_two_million_gives_the_same_int(value):
    assert (parse_count(value), type(parse_count(value))) == (2_000_000, int)


@pytest.mark.parametrize("value", ["many", "1,5M", 0, -1, 1.5, math.inf, math.nan, True, None, 10**400])
def test_what_is_no_count_is_refused(value):
    with pytest.raises(ValueError, match=r"^budget must be a whole number"):
        parse_count(value, "budget")
