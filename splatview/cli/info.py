"""`splatview info`: what a file holds, or which adapters there are and whether they work."""

import json
import os
import platform
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from importlib import metadata
from typing import Any

import numpy as np

import splatview as sv

from ..gpu import describe, no_gpu_advice, open_device
from ..io import format_of, has_levels, resolve
from ..levels import Scene
from . import loading, options, selfcheck
from .messages import UsageError, note

MOST_READ = 5_000_000  # splats of a streamed scene; a larger one is told by its tree alone


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", metavar="FILE", help="a scene file or a training folder")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--check", action="store_true", help="test the sort and a small image on an adapter")
    options.add_adapter_option(parser)
    loading.add_loading_options(parser)


def run(args: Namespace) -> int:
    if args.file is None:
        return _report_system(args)
    if args.check:
        raise UsageError("--check tests an adapter, and takes no file")
    facts = _scene_facts(args)
    print(json.dumps(facts, indent=2) if args.json else _scene_text(facts))
    return 0


def _tree(path: str) -> sv.Levels | None:
    with suppress(sv.FormatError):  # loading says what is wrong
        return sv.load_levels(path) if has_levels(path) else None
    return None


def _scene_facts(args: Namespace) -> dict[str, Any]:
    path = resolve(args.file)
    splats: Scene
    if (tree := _tree(args.file)) and len(tree) > MOST_READ and "level" not in args:
        splats, corners = tree, tree.bounds[~tree.in_environment].reshape(-1, 3)
    else:
        splats = loading.read_scene(args.file, args)
        corners = splats.means
    ends = {"min": corners.min(0), "max": corners.max(0)} if len(corners) else {}
    return {
        "file": os.fsencode(path).decode(errors="replace"),
        "format": format_of(path),
        "count": len(splats),
        **({"levels": tree.counts} if tree else {}),
        "sh_degree": splats.sh_degree,
        "bounds": {name: (end + np.array(splats.origin)).tolist() for name, end in ends.items()} or None,
        "origin": list(splats.origin),
        "kernel": splats.kernel,
        "antialiased": splats.antialiased,
        "blur": splats.blur,
        "up": list(splats.up),
    }


def _scene_text(facts: dict[str, Any]) -> str:
    rows = {
        "file": facts["file"],
        "format": facts["format"],
        "splats": f"{facts['count']:,}",
        **({"levels": "; ".join(f"{n:,}" for n in facts["levels"])} if "levels" in facts else {}),
        "SH degree": facts["sh_degree"],
        "bounds": " to ".join(map(_triple, facts["bounds"].values())) if facts["bounds"] else "none",
        "origin": _triple(facts["origin"]),
        "kernel": facts["kernel"],
        "antialiased": "yes" if facts["antialiased"] else "no",
        "blur": f"{facts['blur']:g}",
        "up": _triple(facts["up"]),
    }
    return "\n".join(f"{name:<13}{value}" for name, value in rows.items())


def _triple(values: Iterable[float]) -> str:
    return ",".join(
        f"{value + 0:.5g}" if abs(value) < 1000 else f"{round(value, 2):.12g}" for value in values
    )


def software() -> dict[str, Any]:
    versions = {name: metadata.version(name) for name in ("splatview", "wgpu", "numpy")}
    return {"versions": versions | {"python": platform.python_version()}, "system": platform.platform()}


def software_text(report: dict[str, Any]) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in report["versions"].items())
    return f"{versions} on {report['system']}"


def _report_system(args: Namespace) -> int:
    adapters, device = sv.adapters(), open_device(args.adapter)
    report = software() | {
        "adapters": list(map(asdict, adapters)),
        "chosen": describe(device).index,
        "features": sorted(device.features),
    }
    if not args.json:  # now, in case a faulty driver ends the process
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
    lines = [software_text(report), "adapters (* is used):"]
    for adapter in report["adapters"]:
        mark = "*" if adapter["index"] == report["chosen"] else " "
        lines.append("{} {index}  {name} ({backend}, {kind})".format(mark, **adapter))
    return "\n".join([*lines, f"features in use: {', '.join(report['features']) or 'none'}"])
