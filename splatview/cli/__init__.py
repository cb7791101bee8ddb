"""The `splatview` command. Each subcommand is a module with `add_arguments(parser)` and `run(args)`."""

import argparse
import gc
import re
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module, metadata
from io import TextIOWrapper

from ..errors import SplatviewError, describe
from .messages import UsageError, note, warn
from .stopping import INTERRUPTED, interrupting_on_signals

COMMANDS = {
    "view": "Open Gaussian-splat scenes in a viewer; with no file, the demo scene.",
    "render": "Render scenes to an image, a folder of images or a video.",
    "eval": "Measure a training run's PSNR and SSIM on its test views, as its trainer does.",
    "info": "Describe a scene file; with no file, list the adapters.",
    "convert": "Write one or more scenes as one file, in the format that its name stands for.",
    "bench": "Check and time both methods and the sort on an adapter, for a report.",
}
OVERVIEW = """\
other commands (each has its own --help):
  splatview render FILE... -o OUT   one image, a folder of images, or a video
  splatview eval RUN                PSNR and SSIM of a training run's test views
  splatview info [FILE]             a file's contents; with no file, the adapters
  splatview convert IN... OUT       scenes into one .ply, .spz, .sog, .splat or .glb
  splatview bench [FILE...]         an adapter's speed and faults, as a table
"""
NEGATIVE_VALUE = re.compile(r"-(\.?\d|[xyzXYZ]$)")


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command.

    Args:
        argv: The words after `splatview`. By default they are the process's own.

    Returns:
        The exit status: 0, 1 for a bad file or device, 2 for bad usage, or 130 after a signal.
    """
    words = list(sys.argv[1:] if argv is None else argv)
    name = words.pop(0) if words and words[0] in COMMANDS else "view"
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, TextIOWrapper):  # A pipe on Windows has no letters for most file names.
            stream.reconfigure(errors="backslashreplace")
    # The viewer may need a long time to finish saving the user's edits.
    may_end_process = argv is None and name != "view"
    with warnings.catch_warnings(), interrupting_on_signals(may_end_process=may_end_process):
        warnings.showwarning = lambda message, *_, **__: warn(message)
        try:
            return _run(name, words)
        except SystemExit as stop:  # argparse leaves this way.
            return int(stop.code or 0)
        except KeyboardInterrupt:
            note("interrupted")
            return INTERRUPTED
        finally:
            if may_end_process:
                gc.freeze()  # Collecting garbage at exit would take a seventh of a short command's time.


def _run(name: str, words: list[str]) -> int:
    """Parse one command's flags and run it. Report an error that is not a bug as one line."""
    # These imports are slow, and here Ctrl+C during them is handled.
    import wgpu

    from .runs import fill_in_background

    command = import_module(f"{__name__}.{name}")
    parser = argparse.ArgumentParser(
        prog="splatview" if name == "view" else f"splatview {name}",
        description=COMMANDS[name],
        epilog=OVERVIEW if name == "view" else None,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"splatview {metadata.version('splatview')}")
    command.add_arguments(parser)
    args = parser.parse_intermixed_args(_attach_negative_values(words))
    try:
        fill_in_background(args)
        return command.run(args)
    except UsageError as error:
        parser.error(str(error))
    except (SplatviewError, OSError, MemoryError, wgpu.GPUError) as error:
        note(f"error: {describe(error)}")
        return 1


def _attach_negative_values(words: list[str]) -> list[str]:
    """Turn `--eye -1,2,3` into `--eye=-1,2,3`, since argparse would take the value for a flag."""
    joined: list[str] = []
    for word in words:
        if joined and re.fullmatch(r"--[a-z-]+", joined[-1]) and NEGATIVE_VALUE.match(word):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined
