"""The served page and the notebook's widget, in Chromium on loopback."""

import json
import shlex
import shutil
import signal
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

import splatview as sv
from splatview.cli import main

from support.viewer.browsing import BrowserTab, address, jupyterlab
from support.viewer.driving import PATIENCE, alike, blobs, command, until

JPEG = 33  # The PSNR in dB that a picture keeps on its way to the page.
TYPING_DELAY = 120  # Milliseconds between a person's keys.
COUNT_CONNECTIONS = """window.sockets = []
    window.WebSocket = class extends WebSocket { constructor (url) { super(url); sockets.push(this) } }"""


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert path, "these tests need Chromium on the PATH"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=path, args=["--disable-gpu"], timeout=1000 * PATIENCE
        )
        yield browser
        browser.close()


@pytest.fixture
def bare_server(server):
    """The server, with no panel, so that the picture fills the page."""
    server.ask("setattr(viewer, 'show_panel', False)")
    yield server
    server.ask("setattr(viewer, 'show_panel', True)")


def check_the_controls(tab):
    """Check all that must hold in any page, on a picture of 320x240."""
    page, ask = tab.page, tab.ask

    def home():
        ask("viewer.reset_view()")
        return tab.camera_view()

    def moved_from(view):
        return until(lambda: not np.allclose(tab.camera_view(), view))

    def handled():
        """Events are taken in order, so this key's effect shows that all before it were."""
        ask("viewer.say('')")
        page.keyboard.press("ArrowRight")
        until(lambda: "no dataset" in ask("viewer.message"))

    tab.focus()
    page.get_by_text("Drag to orbit").wait_for(state="hidden")

    # Fingers that spread to twice their distance halve the camera's; together, they carry the scene.
    view, target = home(), ask("viewer.navigation.rig.target.tolist()")
    tab.touch([(130, 120), (190, 120)], [(115, 120), (205, 120)], [(100, 120), (220, 120)])
    until(
        lambda: (
            abs(ask(f"viewer.camera.project({target}).tolist()")[2] / (view @ [*target, 1])[2] - 0.5) < 0.02
        )
    )
    assert tab.camera_view()[:3, :3] == pytest.approx(view[:3, :3])
    home()
    tab.touch([(100, 120), (200, 120)], [(120, 110), (220, 110)], [(140, 100), (240, 100)])
    until(lambda: np.allclose(ask(f"viewer.camera.project({target}).tolist()")[:2], (200, 100), atol=3))

    # A trackpad's pinch arrives as a wheel with Ctrl, and zooms as far as fingers on the screen do.
    view = home()
    page.mouse.move(*tab.at(160, 120))
    page.keyboard.down("Control")
    for _ in range(5):
        page.mouse.wheel(0, -100 * np.log(2) / 5)
    page.keyboard.up("Control")
    handled()
    assert (tab.camera_view() @ [*target, 1])[2] / (view @ [*target, 1])[2] == pytest.approx(0.5, abs=0.01)

    # The flight keys go by position, and are let go with the focus.
    view = home()
    tab.focus()
    tab.key("keyDown", "ц", "KeyW")
    moved_from(view)
    page.evaluate("window.keyboard = document.activeElement; keyboard.blur(); keyboard.focus()")
    handled()
    view = tab.camera_view()
    handled()
    assert tab.camera_view() == pytest.approx(view)
    tab.key("keyUp", "ц", "KeyW")

    view = home()
    for _ in range(6):
        page.keyboard.press("u")
    handled()
    assert tab.camera_view() == pytest.approx(view)

    # The system calls two presses a double-click, however slow, and a quick one counts only once.
    x, y = 190, 100
    for pause in 600, 0:
        home()
        point = ask(f"viewer.renderer.pick(viewer.camera, {x}, {y}).position.tolist()")
        page.mouse.move(*tab.at(x + 0.5, y + 0.5))
        for count in 1, 2:
            page.mouse.down(click_count=count)
            page.mouse.up(click_count=count)
            page.wait_for_timeout(pause * (2 - count))
        handled()
        assert ask("viewer.navigation.rig.target.tolist()") == pytest.approx(point, abs=0.05)

    # The browser's and the host's own keys reach them, and the viewer's do not.
    page.evaluate(
        """() => { window.free = []; document.addEventListener('keydown', window.note = (event) => {
            if (!event.defaultPrevented) free.push(event.key); event.preventDefault() }) }"""
    )
    for key in "F5", "F12", "Control+r", "Control+z", "ArrowLeft", "r":
        page.keyboard.press(key)
    page.evaluate("document.removeEventListener('keydown', note)")
    assert [key for key in page.evaluate("free") if key != "Control"] == ["F5", "F12", "r"]


def test_the_pointer_the_fingers_and_the_keys_work_on_the_page(browser, bare_server):
    with BrowserTab(browser, bare_server.url, ask=bare_server.ask, has_touch=True) as tab:
        check_the_controls(tab.wait_for_frame())


@pytest.mark.long
def test_a_notebooks_widget_has_the_controls_and_outlives_a_reload(browser, tmp_path, first_picture):
    with jupyterlab(tmp_path, browser) as tab:
        check_the_controls(tab)
        tab.page.keyboard.press("c")
        assert tab.page.locator(".sv-code code").inner_text().startswith("--eye=")
        tab.page.keyboard.press("Escape")
        tab.widget("position").locator("input").first.dblclick()
        tab.page.keyboard.type("0.25\n")
        until(lambda: tab.ask("float(viewer.renderer.transforms[0, 0, 3])") == 0.25)
        tab.page.keyboard.press("Control+z")
        tab.widget("key.g").click()
        until(lambda: not tab.ask("viewer.show_grid"))
        tab.page.evaluate("jupyterapp.commands.execute('docmanager:save').then(() => 0)")
        tab.page.keyboard.down("e")  # so that frames are on their way as the page goes
        tab.page.reload()
        tab.wait_for_frame().focus()
        tab.page.keyboard.press("r")
        until(lambda: alike(tab.picture(), first_picture(blobs(), 320, 240), JPEG))
        view = tab.camera_view()
        tab.drag((60, 60), (140, 90))
        until(lambda: not np.allclose(tab.camera_view(), view))


def test_the_picture_fits_the_tab_that_has_the_controls(browser, bare_server, first_picture):
    def shows(tab, *size):
        tab.wait_for_frame().page.keyboard.press("r")
        expected = first_picture(blobs(), *size)
        until(lambda: alike(tab.picture(), expected, JPEG))

    assert bare_server.ask("size_before_any_tab") == (1280, 720)
    with BrowserTab(browser, bare_server.url, script=COUNT_CONNECTIONS) as first:
        shows(first, 320, 240)
        with BrowserTab(browser, bare_server.url.rstrip("/"), (320, 180)) as second:
            shows(second, 320, 180)
            until(lambda: first.picture().shape == (180, 320, 3))
            first.focus()
            first.wait_for_frame()
            first.page.evaluate("sockets[0].close()")
            second.wait_for_frame()
            first.page.set_viewport_size({"width": 400, "height": 200})
            shows(first, 400, 200)


def test_a_tab_that_opens_in_the_background_does_not_freeze_the_visible_one(browser, bare_server):
    in_background = "Object.defineProperty(document, 'hidden', { value: true })"
    with BrowserTab(browser, bare_server.url) as visible:
        visible.wait_for_frame()
        with BrowserTab(browser, bare_server.url, (200, 100), script=in_background):
            until(lambda: bare_server.ask("[bool(tab.size) for tab in viewer.canvas._tabs]") == [True, True])
            for level in 1, 0.75, 0.5, 0.25, 0:
                bare_server.ask(f"setattr(viewer, 'background', [{level}] * 3), viewer.request_draw()")
                until(lambda level=level: abs(visible.picture()[0, 0, 0] - 255.0 * level) < 3)
            assert visible.picture().shape == (240, 320, 3)


def test_work_is_saved_beside_the_server_and_the_pages_commands_render_what_it_shows(
    browser, server, tmp_path, monkeypatch
):
    def download(keys, name=None):
        with tab.page.expect_download() as event:
            tab.page.keyboard.press(keys)
            if name:
                tab.page.wait_for_selector("[role=dialog] input:focus")
                tab.page.keyboard.type(f"{name}\n", delay=TYPING_DELAY)
        file = server.folder / event.value.suggested_filename
        assert event.value.path().read_bytes() == file.read_bytes()
        tab.page.wait_for_selector(".sv-picture:focus")
        return file

    def renders_the_view(words):
        """Run `splatview render`, and compare its last picture with the viewer's."""
        output = tmp_path / f"{len(words)} words"
        assert main([*words, "-o", f"{output}/"]) == 0
        return alike(np.asarray(Image.open(max(output.iterdir()))), np.asarray(Image.open(download("p"))))

    def take_command():
        words = shlex.split(tab.page.locator(".sv-code code").inner_text())
        tab.page.get_by_label("Dismiss").click()
        tab.page.locator(".sv-code").wait_for(state="detached")
        return words

    monkeypatch.chdir(server.folder)
    server.ask("setattr(viewer.camera_path, 'seconds', 0.1)")
    with BrowserTab(browser, server.url, (640, 360)) as tab:
        for key in "rk":
            tab.wait_for_frame().page.keyboard.press(key)
        tab.drag((20, 20), (90, 20))
        for key in "k", "Backspace", "Control+z":
            tab.page.keyboard.press(key)
        tab.page.get_by_label("Crop box").click()
        tab.page.get_by_label("X from, to 1").fill("0")
        tab.page.keyboard.press("Enter")
        assert sv.load(download("o", "half 1")).means[:, 0].min() >= 0
        assert len(sv.load_cameras(download("Shift+L", "walk"))) == 4
        film_command = take_command()
        tab.page.get_by_label("Play the camera path").click()
        until(lambda: server.ask("viewer.camera.name.endswith('keyframe') and viewer.camera_path.time > 0"))
        assert renders_the_view(film_command[1:-2])
        tab.page.mouse.move(*tab.at(150, 150))
        near = server.ask("viewer.camera.near")
        tab.page.mouse.wheel(0, -3000)
        until(lambda: server.ask("viewer.camera.near") < near)
        tab.page.keyboard.press("c")
        assert renders_the_view(["render", "walk.ply", *take_command()])

        box = server.ask("[corner.tolist() for corner in viewer.renderer.instances[0].crop]")
        for is_ticked in False, True:
            tab.page.get_by_label("Crop box").click()
            tab.widget("crop.X").wait_for(state="attached" if is_ticked else "detached")
        assert server.ask("[corner.tolist() for corner in viewer.renderer.instances[0].crop]") == box


def test_splats_are_selected_in_the_picture_and_from_the_histogram_and_deleted(browser, server):
    with BrowserTab(browser, server.url, (640, 400)) as tab:
        page = tab.wait_for_frame().page
        page.get_by_label("Select with a rectangle").click()
        tab.drag((5, 5), (150, 340))
        left = server.ask("int((viewer.camera.project(sv.load('scene.ply').means)[:, 0] < 150).sum())")
        page.get_by_text(f"{left} selected").wait_for()
        page.get_by_label("Delete").click()
        page.locator(".sv-top").get_by_text(f"{60 - left} splats").wait_for()

        page.get_by_text("By attribute").click()
        histogram = page.locator(".sv-histogram")
        histogram.drag_to(histogram, source_position={"x": 20, "y": 9}, target_position={"x": 262, "y": 9})
        page.get_by_text(f"{60 - left} selected").wait_for()
        page.get_by_label("Colour the splats by it").click()
        page.locator(".sv-legend").wait_for()
        page.get_by_label("Colour the splats by it").click()
        page.locator(".sv-legend").wait_for(state="detached")


def test_a_number_takes_typing_every_time_and_the_keyboard_alone_works_the_panel(browser, server):
    def position():
        return server.ask("viewer.renderer.transforms[0, :3, 3].round(6).tolist()")

    with BrowserTab(browser, server.url, (640, 360)) as tab:
        keyboard = tab.wait_for_frame().page.keyboard
        for digits in "12", "3":
            tab.page.get_by_label("Position X").dblclick()
            keyboard.type(f"{digits}\n", delay=TYPING_DELAY)
            until(lambda digits=digits: position() == [float(digits), 0, 0])
            tab.page.wait_for_timeout(600)  # The next double-click must not continue this one.
        tab.page.get_by_label("Position X").click()
        keyboard.type("44", delay=TYPING_DELAY)
        keyboard.press("Control+a")
        for key in "1", "Tab", "2", ",", "5", "Tab":
            keyboard.press(key, delay=TYPING_DELAY)
        until(lambda: position() == [1, 2.5, 0])
        assert server.ask("viewer.tools.name") is None

        while not tab.page.get_by_label("Undo").evaluate("button => button === document.activeElement"):
            keyboard.press("Shift+Tab")
        for key in "Enter", "Space", "Enter", "Space":
            keyboard.press(key)
        until(lambda: position() == [0, 0, 0])


def test_on_a_phone_every_target_has_44_pixels_and_the_help_closes(browser, server):
    small_targets = """[...document.querySelectorAll('button, select, label, input:not([type=checkbox])')]
        .filter((target) => target.offsetWidth && Math.min(target.offsetWidth, target.offsetHeight) < 44)
        .map((target) => target.outerHTML)"""
    with BrowserTab(browser, server.url, (390, 720), server.ask, is_mobile=True, has_touch=True) as tab:
        page, help_box = tab.wait_for_frame().page, tab.page.get_by_role("dialog")
        page.get_by_text("Two fingers zoom").wait_for()
        page.get_by_label("Panel").tap()
        assert page.get_by_text("Position").is_visible() and page.evaluate(small_targets) == []
        assert page.evaluate("document.documentElement.scrollWidth") == 390

        tool = tab.widget("key.1").bounding_box()
        for close in page.get_by_label("Close").tap, page.reload:
            page.get_by_label("Help").tap()
            help_box.wait_for()
            page.touchscreen.tap(tool["x"] + 20, tool["y"] + 10)
            close()
            help_box.wait_for(state="detached")
            until(lambda: not server.ask("viewer.show_help"))
        assert server.ask("viewer.tools.name") is None


def test_on_dvorak_h_opens_a_help_that_names_the_users_own_keys(browser, server):
    layout = {"KeyJ": "h", "KeyW": ",", "KeyS": "o", "KeyD": "e", "Semicolon": "s"}
    dvorak = f"navigator.keyboard.getLayoutMap = async () => new Map(Object.entries({json.dumps(layout)}))"
    with BrowserTab(browser, server.url, script=dvorak) as tab:
        tab.page.get_by_text("press H for help").wait_for()
        tab.key("keyDown", "h", "KeyJ")
        assert ", A O E" in tab.page.get_by_role("dialog").inner_text()


def test_names_and_a_programs_text_stay_text_and_a_bad_frame_is_named(browser, server):
    markup = "<img src=x onerror=document.title=1>"
    (folder := server.folder / markup).mkdir()
    blobs().save(folder / "1.ply")
    (folder / "2.ply").write_text("not a scene")
    server.ask(f"viewer.files.open({markup!r})")
    server.ask(f"viewer.gui.add_dropdown({markup!r}, [{markup!r}]).label")
    with BrowserTab(browser, server.url, (640, 360)) as tab:
        tab.wait_for_frame().page.keyboard.press(".")
        tab.page.get_by_text("Frame 2 cannot be read, so this is frame 1").wait_for()
        assert tab.page.get_by_text("Frame 1 of 2").is_visible()
        assert tab.page.get_by_text(markup).count() >= 4 and tab.page.locator("img").count() == 0


def test_the_page_says_when_another_level_stands_in_for_a_damaged_chunk(browser, server):
    sv.Levels.build(blobs(300)).save(server.folder / "levels")
    shutil.rmtree(server.folder / "levels/0_0")
    server.ask("__import__('warnings').filterwarnings('ignore', '.*0_0'), viewer.files.open('levels')")
    with BrowserTab(browser, server.url) as tab:
        assert "0_0" in tab.page.get_by_text("drawn from another level").inner_text()


def test_the_page_waits_out_a_stalled_tunnel_with_one_connection_and_tells_of_a_new_address(browser, server):
    with BrowserTab(browser, server.url, script=COUNT_CONNECTIONS) as tab:
        page, stalled = tab.wait_for_frame().page, []
        page.clock.install()
        page.route(server.url, lambda route: stalled.append(route))
        page.evaluate("sockets[0].close()")
        page.get_by_text("connection to splatview is lost").wait_for()
        for _ in range(6):
            page.clock.run_for(5000)
        until(lambda: page.evaluate("sockets.length") and stalled)
        assert (len(stalled), page.evaluate("sockets.length")) == (1, 1)
        stalled[0].continue_()
        page.get_by_text("connection to splatview is lost").wait_for(state="hidden")
        assert page.evaluate("sockets.length") == 2

        page.unroute(server.url)
        server.ask("setattr(viewer.canvas, '_token', 'as after a restart')")
        page.evaluate("sockets[1].close()")
        page.get_by_text("its address has changed").wait_for()
        server.ask(f"setattr(viewer.canvas, '_token', {urlsplit(server.url).path.strip('/')!r})")


def test_the_command_waits_for_a_scene_and_for_whole_files_and_outlives_a_failed_save(browser, tmp_path):
    def says(words):
        tab.page.wait_for_function(f"document.title.includes('{words}')")

    run, slow, here = tmp_path / "run", tmp_path / "slow.splat", tmp_path / "here"
    run.mkdir()
    here.mkdir()
    blobs(200).save(slow)
    whole = slow.read_bytes()
    slow.write_bytes(whole[: 32 * 10])
    with (
        command(tmp_path, run, slow, "--watch", "--serve", "0", cwd=here) as served,
        BrowserTab(browser, address(served)) as tab,
    ):
        says(f"Waiting for a scene in {run}")
        with slow.open("wb", buffering=0) as file:
            file.write(whole[: 32 * 100])
            blobs(5).save(run / "point_cloud.ply")
            says("| 15 splats")
            file.write(whole[32 * 100 :])
        says("| 205 splats")
        assert ": 100 splats" not in served.stderr

        here.rmdir()  # root may write in any folder that exists
        tab.page.keyboard.press("p")
        tab.page.get_by_text("splatview-001.png: No such file").wait_for()
        served.process.send_signal(signal.SIGINT)
        served.ends_cleanly()
        tab.page.get_by_text("connection to splatview is lost").wait_for()
