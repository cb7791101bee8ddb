"""`splatview info`: what a file holds, or which adapters there are and whether they work."""

import json
import platform
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

import splatview as sv

from ..gpu import describe, no_gpu_advice
from ..io import format_of, has_levels, resolve
from ..io.sequences import sequence_files
from ..levels import Scene
from ..render.method_choice import CPU_REMEDY, has_cpu_extra
from . import loading, options, selfcheck
from .messages import UsageError, counted, note

MAX_SPLATS_READ = 5_000_000  # A larger scene with levels is described from its tree alone.


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "file", nargs="?", metavar="FILE", help="a scene file, a training folder, or a folder of frames"
    )
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--check", action="store_true", help="test the sort and a small image on an adapter")
    options.add_adapter_option(parser)
    loading.add_loading_options(parser)


def run(args: Namespace) -> int:
    if args.file is None:
        return _report_system(args)
    if args.check:
        raise UsageError("--check tests an adapter, and takes no file")
    facts = _facts(args)
    print(json.dumps(facts, indent=2) if args.json else _scene_text(facts))
    return 0


def _facts(args: Namespace) -> dict[str, Any]:
    """Return what `info --json` prints. A folder of numbered files is described by its first."""
    frames = sequence_files(args.file)
    if not frames:
        return _scene_facts(args.file, args)
    sequence = {
        "frames": len(frames),
        "first": _printable(frames[0].name),
        "last": _printable(frames[-1].name),
    }
    return {"sequence": sequence} | _scene_facts(frames[0], args)


def _levels(path: str | Path) -> sv.Levels | None:
    with suppress(sv.FormatError):  # Loading the scene will say what is wrong.
        return sv.load_levels(path) if has_levels(path) else None
    return None


def _scene_facts(given: str | Path, args: Namespace) -> dict[str, Any]:
    path, levels = resolve(given), _levels(given)
    scene: Scene
    if levels and len(levels) > MAX_SPLATS_READ and "level" not in args:
        scene, points = levels, levels.bounds[~levels.in_environment].reshape(-1, 3)
        splats = levels[:0]
    else:
        scene = splats = loading.read_scene(given, args)
        points = _visible_means(splats)
    facts: dict[str, Any] = {"file": _printable(path), "format": format_of(path), "count": len(scene)}
    if levels:
        facts["levels"] = levels.counts
    bounds = None
    if len(points):
        low, high = np.array([points.min(axis=0), points.max(axis=0)]) + np.array(scene.origin)
        bounds = {"min": low.tolist(), "max": high.tolist()}
    facts |= {
        "sh_degree": scene.sh_degree,
        "bounds": bounds,
        "origin": list(scene.origin),
        "kernel": scene.kernel,
        "antialiased": scene.antialiased,
        "blur": scene.blur,
        "up": list(scene.up),
        "color_space": splats.color_space,
        "time": None if splats.motion is None else list(splats.motion.span),
        "attributes": {
            name: {"dtype": values.dtype.name, "shape": [len(scene), *values.shape[1:]]}
            for name, values in splats.attributes.items()
        },
        "elements": {element.name: element.count for element in splats.provenance.ply_elements},
        "comments": list(splats.comments),
    }
    return facts


def _visible_means(splats: sv.Splats) -> np.ndarray:
    """Return all the centres of a still scene, or those that show at the middle of a moving one's time."""
    if splats.motion is None:
        return splats.means
    moment = splats.at()
    return moment.means[moment.opacities >= 1 / 255]


def _printable(text: str | Path) -> str:
    """Return a file's name or text with a visible escape for each character that could steer a terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


def _scene_text(facts: dict[str, Any]) -> str:
    rows = []
    if "sequence" in facts:
        rows.append(("sequence", "{frames:,} frames, from {first} to {last}".format(**facts["sequence"])))
    rows += [("file", facts["file"]), ("format", facts["format"]), ("splats", f"{facts['count']:,}")]
    if "levels" in facts:
        rows.append(("levels", "; ".join(f"{count:,}" for count in facts["levels"])))
    rows += [
        ("SH degree", str(facts["sh_degree"])),
        ("bounds", " to ".join(map(_triple, facts["bounds"].values())) if facts["bounds"] else "none"),
        ("origin", _triple(facts["origin"])),
        ("kernel", facts["kernel"]),
        ("antialiased", "yes" if facts["antialiased"] else "no"),
        ("blur", f"{facts['blur']:g}"),
        ("up", _triple(facts["up"])),
        ("colour space", facts["color_space"]),
    ]
    if facts["time"]:
        rows.append(("time", "{:g} to {:g}".format(*facts["time"])))
    for name, attribute in facts["attributes"].items():
        width = "".join(f" x {size}" for size in attribute["shape"][1:])
        rows.append(("attribute", f"{name}: {attribute['dtype']}{width}"))
    rows += [("element", f"{name}: {counted(count, 'row')}") for name, count in facts["elements"].items()]
    rows += [("comment", comment) for comment in facts["comments"]]
    return "\n".join(f"{name:<14}{_printable(value)}" for name, value in rows)


def _triple(values: Iterable[float]) -> str:
    """Return coordinates as the flags take them, with enough digits for a place on the Earth."""
    return ",".join(
        f"{value + 0:.5g}" if abs(value) < 1000 else f"{round(value, 2):.12g}" for value in values
    )


def software() -> dict[str, Any]:
    """Return the versions that a bug report needs."""
    versions = {name: metadata.version(name) for name in ("splatview", "wgpu", "numpy")}
    return {"versions": versions | {"python": platform.python_version()}, "system": platform.platform()}


def software_text(report: dict[str, Any]) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in report["versions"].items())
    return f"{versions} on {report['system']}"


def _report_system(args: Namespace) -> int:
    adapters, device = sv.adapters(), selfcheck.device_if_any(args.adapter)
    report = software() | {
        "adapters": list(map(asdict, adapters)),
        "chosen": None if device is None else describe(device).index,
        "features": [] if device is None else sorted(device.features),
        "cpu_extra": has_cpu_extra(),
    }
    if not args.json:  # Print at once, in case a faulty driver ends the process.
        print(_system_text(report), flush=True)
    checks = []
    for check in selfcheck.run_checks(device) if args.check else ():
        checks.append(check)
        if not args.json:
            print(f"{check.verdict:<8}{check.name}: {check.detail}", flush=True)
    if args.json:
        print(json.dumps(report | {"checks": [check._asdict() for check in checks]}, indent=2))
    selfcheck.require(checks)
    if all(adapter.kind == "cpu" for adapter in adapters):
        note(f"no GPU found. {no_gpu_advice()}")
    return 0


def _system_text(report: dict[str, Any]) -> str:
    lines = [
        software_text(report),
        "adapters (* is the default):" if report["adapters"] else "adapters: none",
    ]
    for adapter in report["adapters"]:
        mark = "*" if adapter["index"] == report["chosen"] else " "
        lines.append("{} {index}  {name} ({backend}, {kind})".format(mark, **adapter))
    lines.append(f"features in use: {', '.join(report['features']) or 'none'}")
    extra = (
        "installed, and used where there is no GPU"
        if report["cpu_extra"]
        else f"not installed ({CPU_REMEDY})"
    )
    return "\n".join([*lines, f"the method cpu: {extra}"])
