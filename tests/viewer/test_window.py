"""The real window, under Xvfb."""

import json
import re
import signal
import subprocess

import splatview as sv

from support.viewer.driving import PATIENCE, alike, blobs, command, running

SCRIPT = """
import time
import splatview as sv

viewer = sv.Viewer(sv.Renderer(sv.load("scene.ply")))
viewer.canvas.set_logical_size(200, 150)
viewer.canvas.add_event_handler(lambda _: print(viewer.frames_drawn, flush=True), "char")
"""
SHOW = """
print("closed", flush=True)
viewer = sv.show(sv.load("scene.ply"), background=(0, 0, 1))
print(viewer.camera.width)
"""


def wait_for_picture(program, desktop, expected, hide_panel=False):
    program.wait_for(lambda: "splats" in desktop.title)
    desktop.focus()
    desktop.do("key m" if hide_panel else "key Shift_L")  # Any key ends the hint.
    program.wait_for(lambda: alike(desktop.picture(), expected))


def test_the_window_orbits_resizes_and_closes_cleanly(tmp_path, desktop, first_picture):
    blobs().save(tmp_path / "scene.ply")
    home = first_picture(blobs(), 320, 240)
    with command(
        tmp_path, "scene.ply", "--size", "320x240", display=desktop.name, SSH_TTY="/dev/pts/0"
    ) as app:
        wait_for_picture(app, desktop, home, hide_panel=True)
        assert re.match(r"scene.ply \| 60 splats \| \d+\.\d ms", desktop.title)
        for gesture in lambda: desktop.drag((100, 100), (180, 130)), lambda: desktop.do("click --repeat 3 4"):
            gesture()
            app.wait_for(lambda: not alike(desktop.picture(), home, min_psnr=25))
            assert desktop.picture().any()
            desktop.do("key r")
            wait_for_picture(app, desktop, home)
        desktop.do(f"mousemove --window {desktop.window.id} 190 100 click --repeat 2 --delay 300 1")
        app.wait_for(lambda: not alike(desktop.picture(), home, min_psnr=25))  # too slow for rendercanvas
        desktop.do("key r key x")
        app.wait_for(lambda: "| 0 splats" in desktop.title)
        desktop.do("key Escape key ctrl+z")  # with an edit made, one Esc does not close it
        app.wait_for(lambda: "| 60 splats" in desktop.title)
        desktop.do("key ctrl+shift+z key ctrl+z")
        desktop.do(f"windowsize {desktop.window.id} 500 260")
        wait_for_picture(app, desktop, first_picture(blobs(), 500, 260))
        desktop.close_window()
        app.ends_cleanly()


def test_a_watched_run_then_dropped_files_on_a_dense_display(tmp_path, desktop, first_picture):
    def iteration(number, splats):
        (folder := tmp_path / f"run/point_cloud/iteration_{number}").mkdir(parents=True)
        splats.save(folder / "point_cloud.ply")

    def printed_eye():
        lines = app.stdout.count("\n")
        desktop.do("key c")
        app.wait_for(lambda: app.stdout.count("\n") > lines)
        return json.loads(f"[{re.findall('--eye=([^ ]*)', app.stdout)[-1]}]")

    views = [
        sv.Camera.look_at(eye, (0, 0, 0), up=(0, 0, 1), width=320, height=240)
        for eye in [(4, 0, 1), (0, 4, 2)]
    ]
    lens = {"width": 320, "height": 240, "fx": views[0].K[0, 0], "fy": views[0].K[1, 1]}
    poses = [{"position": v.position.tolist(), "rotation": v.view[:3, :3].T.tolist()} for v in views]
    iteration(7000, blobs())
    (tmp_path / "run/cameras.json").write_text(
        json.dumps([{"id": 0, "img_name": "a", **lens, **p} for p in poses])
    )
    blobs(25, seed=3, scale=9).save(tmp_path / "a café.ply")
    (tmp_path / "bad.ply").write_text("not a scene")
    desktop.set_dpi(192)

    with command(tmp_path, "run", "--watch", "--size", "160x120", display=desktop.name) as app:
        wait_for_picture(app, desktop, first_picture(blobs(), 320, 240, views[0]), hide_panel=True)
        desktop.do("key Right")
        assert printed_eye() == [0, 4, 2]
        iteration(30000, blobs(70))
        app.wait_for(lambda: "run | 70 splats" in desktop.title)
        desktop.drop(tmp_path / "bad.ply")
        app.wait_for(lambda: "bad.ply" in app.stderr)
        assert printed_eye() == [0, 4, 2] and "70 splats" in desktop.title
        desktop.drop(tmp_path / "a café.ply")
        app.wait_for(lambda: "a café.ply | 25 splats" in desktop.title)
        wait_for_picture(app, desktop, first_picture(blobs(25, seed=3, scale=9), 320, 240))
        desktop.do("key Escape")
        app.ends_cleanly()


def test_the_window_draws_nothing_at_rest_and_ends_on_ctrl_c(tmp_path, desktop, first_picture):
    blobs().save(tmp_path / "scene.ply")
    with running(tmp_path, "-c", SCRIPT + "viewer.run()", display=desktop.name) as app:
        wait_for_picture(app, desktop, first_picture(blobs(), 200, 150))

        def rests():
            desktop.do("mousemove_relative 1 1 key j sleep 0.2 key j sleep 0.2 key j sleep 0.2")
            counts = app.stdout.split()
            return len(counts) >= 3 and len(set(counts[-3:])) == 1

        app.wait_for(rests)
        desktop.do("key m keydown q sleep 0.3")  # so that the signal comes in the midst of drawing
        app.process.send_signal(signal.SIGINT)
        app.ends_cleanly()


def test_poll_keeps_a_window_alive_and_show_returns_when_its_own_is_closed(tmp_path, desktop, first_picture):
    blobs().save(tmp_path / "scene.ply")
    home = first_picture(blobs(), 200, 150)
    script = SCRIPT + "while viewer.poll(): time.sleep(0.01)\n" + SHOW
    with running(tmp_path, "-c", script, display=desktop.name) as app:
        wait_for_picture(app, desktop, home)
        desktop.do(f"windowunmap --sync {desktop.window.id} windowmap --sync {desktop.window.id}")
        wait_for_picture(app, desktop, home)
        desktop.drag((50, 50), (120, 70))
        app.wait_for(lambda: not alike(desktop.picture(), home, min_psnr=25))
        desktop.close_window()
        app.wait_for(lambda: "closed" in app.stdout)

        def is_blue_beside_the_panel():
            scene, sidebar = desktop.picture()[60, [60, -5]]
            return tuple(scene) == (0, 0, 255) and 0 < sidebar[2] < 100

        app.wait_for(lambda: "splats" in desktop.title and is_blue_beside_the_panel())
        assert "1280" not in app.stdout
        desktop.close_window()
        app.ends_cleanly()
        assert app.stdout.endswith("1280\n")


def test_on_dvorak_the_window_takes_commands_by_letter_and_a_typed_name(tmp_path, desktop, first_picture):
    blobs().save(tmp_path / "scene.ply")
    subprocess.run(["setxkbmap", "-display", desktop.name, "dvorak"], check=True)
    with command(tmp_path, "scene.ply", "--size", "400x300", display=desktop.name) as app:
        wait_for_picture(app, desktop, bare := first_picture(blobs(), 400, 300), hide_panel=True)
        desktop.do("key s")  # The key marked O flies, so saving has moved to the one marked S.
        app.wait_for(lambda: not alike(desktop.picture(), bare, min_psnr=25))
        desktop.do("sleep 0.5 type --delay 120 mix")
        desktop.do("key Return")
        app.wait_for(lambda: "Saved mix.ply" in app.stderr)
        assert len(sv.load(tmp_path / "mix.ply")) == 60


def test_an_adapter_that_cannot_reach_the_window_is_an_error_and_not_an_abort(tmp_path, desktop):
    blobs().save(tmp_path / "scene.ply")
    with command(tmp_path, "scene.ply", "--adapter", "opengl", display=desktop.name) as app:
        assert app.process.wait(PATIENCE) == 1
        assert re.search("cannot draw to this window.*--serve", app.stderr.splitlines()[-1])
