"""Train a small scene with gsplat, and compare its own PSNR and SSIM with those of `splatview eval`.

    python benchmarks/training.py SHARED_FOLDER

It needs CUDA, gsplat, torchmetrics, PyYAML and OpenCV. The exit status is 1 if a PSNR is over 0.05 dB off.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import gsplat
import numpy as np
import torch
import yaml
from torchmetrics.image import PeakSignalNoiseRatio, StructuralSimilarityIndexMeasure

import splatview as sv
from splatview.io.cameras.colmap import read_points
from splatview.io.runs.gsplat_world import normalisation

DEVICE = "cuda"
TEST_EVERY, SH_DEGREE, MAX_PSNR_DIFFERENCE = 8, 3, 0.05
# Some of these learning rates are above the trainer's, which has 30,000 steps to spend.
LEARNING_RATES = {"means": 5e-4, "scales": 1e-2, "quats": 5e-3, "opacities": 5e-2, "sh0": 2e-2, "shN": 1e-3}


def tensor(values):
    return torch.tensor(np.array(values), dtype=torch.float32, device=DEVICE)


def read_dataset(data):
    """Return the views in name order, and the points, in gsplat's normalised world."""
    points = read_points(data / "sparse/0/points3D.txt")
    no_splats = sv.Splats(*(np.zeros((0, *shape)) for shape in [(3,), (4,), (3,), (), (1, 3)]))
    world = normalisation(sv.load_cameras(data), points, no_splats)
    views = []
    for camera in sv.load_cameras(data, transform=world):
        photo = cv2.imread(str(data / "images" / camera.name))[..., ::-1] / 255
        views.append((camera.name, tensor([camera.view]), tensor([camera.K]), tensor([photo])))
    return views, tensor(points @ world[:3, :3].T + world[:3, 3])


def first_splats(points):
    """Start with faint grey spheres, each as wide as the distance to its neighbours."""
    count = len(points)
    spacing = torch.cdist(points, points).topk(4, largest=False).values[:, 1:].mean(1, keepdim=True)
    values = {
        "means": points,
        "scales": spacing.clamp(min=1e-4).log().repeat(1, 3),
        "quats": torch.rand(count, 4),
        "opacities": torch.full((count,), 0.1).logit(),
        "sh0": torch.zeros(count, 1, 3),
        "shN": torch.zeros(count, (SH_DEGREE + 1) ** 2 - 1, 3),
    }
    return torch.nn.ParameterDict(
        {name: torch.nn.Parameter(value.to(DEVICE)) for name, value in values.items()}
    )


def draw(splats, view, K, photo):
    return gsplat.rasterization(
        means=splats["means"],
        quats=splats["quats"],
        scales=splats["scales"].exp(),
        opacities=splats["opacities"].sigmoid(),
        colors=torch.cat([splats["sh0"], splats["shN"]], 1),
        viewmats=view,
        Ks=K,
        width=photo.shape[2],
        height=photo.shape[1],
        sh_degree=SH_DEGREE,
        packed=False,
    )[0]


def train(splats, views, steps):
    optimiser = torch.optim.Adam(
        [{"params": [splats[name]], "lr": rate} for name, rate in LEARNING_RATES.items()], eps=1e-15
    )
    for step in range(steps):
        _, view, K, photo = views[step % len(views)]
        optimiser.zero_grad()
        (draw(splats, view, K, photo) - photo).abs().mean().backward()
        optimiser.step()


def save(run, splats, data, steps):
    """Write the run's folder as gsplat's simple_trainer.py does."""
    config = {
        "data_dir": str(data),
        "data_factor": 1,
        "test_every": TEST_EVERY,
        "normalize_world_space": True,
        "sh_degree": SH_DEGREE,
        "near_plane": 0.01,
        "far_plane": 1e10,
        "antialiased": False,
        "bilateral_grid_shape": (16, 16, 8),
        "strategy": gsplat.DefaultStrategy(),
    }
    (run / "ckpts").mkdir(parents=True, exist_ok=True)
    (run / "cfg.yml").write_text(yaml.dump(config))
    torch.save({"step": steps - 1, "splats": splats.state_dict()}, run / f"ckpts/ckpt_{steps - 1}_rank0.pt")


@torch.no_grad()
def gsplat_scores(splats, views):
    """Score with torchmetrics on the CPU, where no convolution is done in TF32."""
    psnr, ssim = PeakSignalNoiseRatio(data_range=1.0), StructuralSimilarityIndexMeasure(data_range=1.0)
    scores = {}
    for name, view, K, photo in views:
        pair = [
            image.clamp(0, 1).permute(0, 3, 1, 2).cpu() for image in (draw(splats, view, K, photo), photo)
        ]
        scores[name] = psnr(*pair).item(), ssim(*pair).item()
    return scores | {"mean": tuple(np.mean(list(scores.values()), axis=0))}


def splatview_scores(run):
    command = [sys.executable, "-m", "splatview", "eval", str(run), "--json"]
    report = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return {row["name"]: (row["psnr"], row["ssim"]) for row in [*report["images"], report | {"name": "mean"}]}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("shared", type=Path, help="the folder that holds runs/gsplat-with-photos")
    parser.add_argument("--steps", type=int, default=500)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="save the run here")
    args = parser.parse_args()
    torch.manual_seed(0)
    data = (args.shared / "runs/gsplat-with-photos/data").resolve()
    views, points = read_dataset(data)
    splats = first_splats(points)
    train(splats, [view for index, view in enumerate(views) if index % TEST_EVERY], args.steps)
    with tempfile.TemporaryDirectory() as scratch:
        run = args.keep or Path(scratch)
        save(run, splats, data, args.steps)
        theirs, ours = gsplat_scores(splats, views[::TEST_EVERY]), splatview_scores(run)
    print(f"gsplat {gsplat.__version__}, {len(points):,} splats, {args.steps} steps")
    print("| View | PSNR, gsplat | PSNR, splatview | SSIM, gsplat | SSIM, splatview |\n|---|---|---|---|---|")
    for name, (psnr, ssim) in theirs.items():
        print(f"| {name} | {psnr:.4f} | {ours[name][0]:.4f} | {ssim:.5f} | {ours[name][1]:.5f} |")
    worst = max(abs(theirs[name][0] - ours[name][0]) for name in theirs)
    print(f"The largest difference is {worst:.4f} dB; the limit is {MAX_PSNR_DIFFERENCE}.")
    return 0 if worst <= MAX_PSNR_DIFFERENCE else 1


if __name__ == "__main__":
    sys.exit(main())
