"""Running PlayCanvas's splat-transform, the peer that levels and decimation are checked against."""

from support.other_viewers import run_splat_transform


def splat_transform(*arguments):
    run_splat_transform("--gpu", "cpu", *arguments)
