"""A frame from first stage to last. encode, capture, pick and stats all record this list."""

from .frame_inputs import FrameSetup
from .outputs.table import OUTPUTS
from .stages import bins, blend, composite, depth_sort, pick, project, quads
from .stages.stage import Stage

RECORDS = "records odd_records"
IMAGES, LAYERS = (" ".join(f"{output.name}_{kind}" for output in OUTPUTS) for kind in ("image", "layer"))
DEPTH_SORT = "spare_keys spare_values depth_keys order depth_table depth_headers"
SPLATS = f"frame instances {RECORDS}"
RUNS = "sorted_footprints counters helpers"
PAIRS = "pairs pair_keys pair_slots bin_headers"
LISTS = "pair_keys pair_slots segments"
HITS = "hit_slots hit_depths hit_alphas"


def frame_stages(setup: FrameSetup) -> list[Stage]:
    """Each has its name in Stats, its commands, what it reads, and what it writes. buffers.py has those.

    The host writes frame and instances first.
    """
    stages = [
        Stage("project", project.project, "frame instances", f"{RECORDS} depths footprints surveys"),
        Stage("compact", depth_sort.fit_keys, "frame surveys", "bands visible counters classes"),
        Stage("compact", depth_sort.compact, "frame depths bands", DEPTH_SORT),
        Stage("sort", depth_sort.sort, "visible", DEPTH_SORT),
    ]
    if setup.method == "tiles":
        stages += [
            Stage("bin", bins.count_pairs, "frame visible order footprints", RUNS),
            Stage("bin", bins.emit_pairs, f"frame visible order {RUNS}", PAIRS),
            Stage("bin sort", bins.sort, "frame", f"{PAIRS} depth_keys order bin_table"),
            Stage("blend", blend.plan, "frame pairs pair_keys", "classes tile_plans segments"),
            Stage("blend", blend.blend, f"{SPLATS} {LISTS}", f"sheets saturation {IMAGES}"),
            Stage("blend", blend.merge, "frame segments tile_plans sheets", f"saturation {IMAGES}"),
        ]
        if setup.blended != setup.outputs:
            stages += [Stage("surface", blend.surface, f"{SPLATS} {LISTS} sheets", IMAGES)]
    elif setup.method == "quads":
        stages += [
            Stage("blend", quads.draw, f"{SPLATS} visible order", LAYERS),
            Stage("composite", quads.resolve, f"frame {LAYERS}", IMAGES),
        ]
    else:
        stages += [Stage("pick", pick.find_hits, f"{SPLATS} visible order", f"counters {HITS}")]
    if setup.composite:
        tiles = "tile_plans" * (setup.method == "tiles")
        stages += [Stage("composite", composite.draw, f"frame {IMAGES} visible bands {tiles}", "")]
    return stages
