"""What the panel holds. A button runs the command of a key, so the two always agree."""

import contextlib
from collections.abc import Sequence

import numpy as np
from imgui_bundle import imgui

from ..camera.rotations import angles_of, rotation_of
from ..io.scenes.formats import WRITTEN
from ..render import Instance, Stats
from .commands import Commands
from .edits import about_centre, crop_box, extent, to_world
from .messages import FAULTS, printable
from .tools import ADVICE
from .workspace import SHOWS, Workspace

LABEL_WIDTH = 92  # logical pixels
MOST_OBJECTS = 100
BUDGETS = 10_000, 50_000_000
CLAMP = imgui.SliderFlags_.always_clamp


def _combo(label: str, present: str, options: Sequence[str]) -> str:
    return options[imgui.combo(label, options.index(present), list(options))[1]]


class Sections:
    def __init__(self, viewer: Workspace, commands: Commands) -> None:
        self.gesture = object()  # new with each press, so that one drag of a number is one edit
        self.shows_times = False
        self._viewer, self._commands = viewer, commands
        self._angles = np.zeros(3)

    def draw(self) -> None:
        self._buttons(Reset="r", Frame="v", Up="u", Screenshot="p", Help="h")
        for number, name in enumerate(ADVICE, 1):
            if imgui.radio_button(name.capitalize(), self._viewer.tools.name == name):
                self._commands.run(str(number))
            if number not in (3, len(ADVICE)):
                imgui.same_line()
        if self._viewer.files.player.count:
            self._sequence()
        for title, section in {
            "Objects": self._objects,
            "Camera path": self._path,
            "Drawing": self._drawing,
        }.items():
            if imgui.collapsing_header(title, imgui.TreeNodeFlags_.default_open):
                section()
        self.shows_times = imgui.collapsing_header("Timing")
        if self.shows_times:
            self._times()

    def _sequence(self) -> None:
        player = self._viewer.files.player
        imgui.separator_text("Sequence")
        self._buttons(**{"Pause###play" if player.playing else "Play###play": " ", "Back": ",", "On": "."})
        self._label("Frame")
        moved, number = imgui.slider_int("##frame", player.index + 1, 1, player.count, flags=CLAMP)
        if moved:
            player.step(number - 1 - player.index)
        self._label("Rate")
        player.fps = imgui.drag_float("##fps", player.fps, 0.2, 0.1, 240, "%.3g a second", CLAMP)[1]

    def _objects(self) -> None:
        viewer, edits = self._viewer, self._viewer.edits
        names = {id(source.instance): source.name for source in viewer.files.sources}
        instances, selected = viewer.renderer.instances, edits.selected
        for number, instance in enumerate(instances[:MOST_OBJECTS]):
            imgui.push_id(number)
            name = printable(names.get(id(instance)) or f"Object {number + 1}").replace("#", "# ")
            toggled, visible = imgui.checkbox("##visible", instance.visible)
            if toggled:
                self._change(instance, visible=visible)
            imgui.same_line()
            if imgui.selectable(f"{name}, {len(instance.splats):,} splats###name", instance is selected)[0]:
                edits.selected = instance
            imgui.pop_id()
        if len(instances) > MOST_OBJECTS:
            imgui.text_disabled(f"and {len(instances) - MOST_OBJECTS:,} more")
        if selected:
            self._placing(selected)
            self._crop(selected)
        self._buttons(Undo="control+z", Redo="control+shift+z", **{"Save as": "o"})
        imgui.same_line()
        imgui.set_next_item_width(-1)
        viewer.save_format = _combo("##format", viewer.save_format, WRITTEN)

    def _change(self, instance: Instance, **settings: object) -> None:
        self._viewer.painter.measure_soon()
        self._viewer.edits.change(instance, gesture=self.gesture, **settings)

    def _placing(self, instance: Instance) -> None:
        """How the object is moved, turned and scaled, about its own centre."""
        box, transform = extent(instance), instance.transform
        left, stretches, right = np.linalg.svd(transform[:3, :3])
        scale, rotation = float(stretches.mean()), left @ right * np.sign(np.linalg.det(left @ right))
        offset = to_world(instance, box.mean(axis=0)) - box.mean(axis=0) - instance.splats.origin
        if not np.allclose(rotation_of(self._angles), rotation):  # other angles may give the same turn
            self._angles = angles_of(rotation)
        speed, degrees = (
            float(np.ptp(box, axis=0).max()) * scale / 300,
            np.degrees(self._angles).round(6) + 0.0,
        )
        shown = np.where(np.abs(offset) < 1e-6 * speed, 0, offset).astype(np.float32).astype(np.float64)
        self._label("Position")
        moved, new_offset = imgui.drag_float3("##position", shown.tolist(), speed, format="%.4g")
        self._label("Rotation")
        turned, new_degrees = imgui.drag_float3("##rotation", degrees.tolist(), 0.5, format="%.1f")
        self._label("Size")
        scaled, new_scale = imgui.drag_float("##size", scale, scale / 200, 1e-6, 1e6, "%.4g", CLAMP)
        if (
            (moved or turned or scaled)
            and scale
            and np.isfinite([*new_offset, *new_degrees, new_scale]).all()
        ):
            self._angles = np.radians(new_degrees) if turned else self._angles
            linear = rotation_of(self._angles) @ rotation.T * (new_scale / scale if scaled else 1)
            self._change(instance, transform=about_centre(instance, transform, linear, new_offset - shown))

    def _crop(self, instance: Instance) -> None:
        toggled, cropped = imgui.checkbox("Crop box", instance.crop is not None)
        if toggled:
            self._change(instance, crop=extent(instance) if cropped else None)
        if instance.crop is not None:
            box, speed = crop_box(instance), float(np.ptp(extent(instance), axis=0).max()) / 300
            for axis, name in enumerate("xyz"):
                self._label(name)
                low, high = box[:, axis]
                moved, low, high = imgui.drag_float_range2(f"##{name}", low, high, speed, format="%.4g")
                if moved and np.isfinite([low, high]).all():
                    box[:, axis] = sorted((low, high))
                    self._change(instance, crop=box)

    def _path(self) -> None:
        path = self._viewer.camera_path
        if not path.keyframes:
            self._buttons(**{"Add keyframe": "k"})
            return
        self._buttons(**{"Add keyframe": "k"}, Replace="shift+k", Delete="delete")
        self._label("Keyframe")
        moved, number = imgui.slider_int("##keyframe", path.index + 1, 1, len(path.keyframes), flags=CLAMP)
        if moved and path.keyframes:
            path.step(number - 1 - path.index)
        self._label("Apart")
        path.seconds = imgui.drag_float("##seconds", path.seconds, 0.02, 0.1, 60, "%.1f seconds", CLAMP)[1]
        self._buttons(**{"Stop###fly" if path.previewing else "Preview###fly": "l", "Save path": "shift+l"})

    def _drawing(self) -> None:
        viewer, renderer = self._viewer, self._viewer.renderer
        self._label("Show")
        viewer.show = _combo("##show", viewer.show, SHOWS)
        self._label("Background")
        edited, colour = imgui.color_edit3("##background", list(viewer.background))
        if edited:
            viewer.background = tuple(np.clip(colour[:3], 0, 1).tolist())
        self._choice("Degree", "max_sh_degree", range(5), renderer.max_sh_degree)
        self._choice("Method", "method", ("quads", "tiles"), renderer.method)
        bits = "auto" if renderer.refines_order else renderer.depth_bits
        self._choice("Key width", "depth_bits", ("auto", 16, 24, 32), bits)
        if renderer.budget is not None:
            self._label("Budget")
            flags = CLAMP | imgui.SliderFlags_.logarithmic
            moved, budget = imgui.slider_int(
                "##budget", min(renderer.budget, 2**30), *BUDGETS, "%d splats", flags
            )
            if moved:
                renderer.budget = budget

    def _times(self) -> None:
        stats = Stats()
        with contextlib.suppress(*FAULTS):  # the frame itself has reported it
            stats = self._viewer.painter.stats()
        rows = {"Visible": f"{stats.visible:,} splats"}
        for stage, ms in stats.stage_ms.items():
            rows[stage.capitalize()] = f"{ms:.2f} ms"
        for label, value in rows.items():
            self._label(label, framed=False)
            imgui.text(value)
        if stats.visible and not stats.stage_ms:
            imgui.text_disabled("This device does not time stages")

    def _buttons(self, **keys: str) -> None:
        for number, (label, key) in enumerate(keys.items()):
            if number:
                imgui.same_line()
            if imgui.button(label):
                self._commands.run(key)

    def _choice(self, label: str, setting: str, options: Sequence[object], present: object) -> None:
        self._label(label)
        for option in options:
            if imgui.radio_button(f"{option}##{setting}", present == option):
                with self._viewer.reporting_errors():
                    setattr(self._viewer.renderer, setting, option)
            imgui.same_line()
        imgui.new_line()

    @staticmethod
    def _label(text: str, *, framed: bool = True) -> None:
        if framed:
            imgui.align_text_to_frame_padding()
        imgui.text(text)
        imgui.same_line(LABEL_WIDTH)
        imgui.set_next_item_width(-1)
