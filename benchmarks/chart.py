"""Draw the README's chart from the figures of rendering.py. It needs matplotlib.

python benchmarks/chart.py FIGURES.json assets/speed.png
"""

import argparse
import json
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", type=Path, help="written by rendering.py --json")
    parser.add_argument("output", type=Path)
    args = parser.parse_args()
    rows = json.loads(args.figures.read_bytes())
    rows.pop("street", None)  # it is generated, and no part of the mean
    figure = Figure(figsize=(8, 3.9), dpi=110, layout="constrained")
    axes = figure.subplots()
    places = np.arange(len(rows))
    theirs, ours = ([row[key] for row in rows.values()] for key in ("gsplat ms", "ms"))
    axes.bar_label(axes.barh(places - 0.2, theirs, 0.38, color="#b4b9c2", label="gsplat 1.5.3"), fmt=" %.2f")
    labels = [f" {row['ms']:.2f}  ({row['times']:.1f} times as fast)" for row in rows.values()]
    axes.bar_label(axes.barh(places + 0.2, ours, 0.38, color="#d6456b", label="splatview"), labels)
    axes.set_yticks(places, [f"{name}, {row['splats'] / 1e6:.1f}M" for name, row in rows.items()])
    axes.set_xlabel(f"Milliseconds a frame at 1920x1080, {next(iter(rows.values()))['adapter']}")
    axes.invert_yaxis()
    axes.margins(x=0.08)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(args.output)


if __name__ == "__main__":
    main()
