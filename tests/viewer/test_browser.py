"""The served page and the notebook's widget, in Chromium on loopback."""

import json
import shutil
import signal
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import splatview as sv

from support.viewer.browsing import PICTURE, Tab, address, jupyterlab, trainer
from support.viewer.driving import PATIENCE, alike, blobs, command, until

JPEG = 33  # dB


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


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with trainer(tmp_path_factory.mktemp("served")) as program:
        yield program
        program.process.send_signal(signal.SIGINT)
        program.ends_cleanly()
        assert "has its Ctrl+C" in program.stdout


def controls_work(tab):
    """All that must hold in any browser, on a picture of 320x240."""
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

    hint = page.get_by_text("Drag to orbit")
    assert hint.is_visible()
    tab.focus()
    assert not hint.is_visible()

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

    # Keys go by position, and are let go with the focus.
    view = home()
    tab.focus()
    tab.key("keyDown", "ц", "KeyW")
    moved_from(view)
    page.wait_for_timeout(250)  # rendercanvas takes the focus back for this long after a press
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


def test_the_controls_on_the_page(browser, server):
    with Tab(browser, server.url, ask=server.ask, has_touch=True) as tab:
        controls_work(tab.wait_for_frame())


def test_a_notebooks_widget_has_the_controls_and_outlives_a_reload(browser, tmp_path, first_picture):
    with jupyterlab(tmp_path, browser) as tab:
        controls_work(tab)
        tab.page.evaluate("jupyterapp.commands.execute('docmanager:save').then(() => 0)")
        tab.page.keyboard.down("e")  # so that frames are on their way as the page goes
        tab.page.reload()
        tab.wait_for_frame().focus()
        tab.page.keyboard.press("r")
        until(lambda: alike(tab.picture(), first_picture(blobs(), 320, 240), JPEG))
        view = tab.camera_view()
        tab.drag((60, 60), (140, 90))
        until(lambda: not np.allclose(tab.camera_view(), view))


def test_the_picture_fits_the_tab_that_has_the_controls(browser, server, first_picture):
    def shows(tab, *size):
        tab.wait_for_frame().page.keyboard.press("r")
        until(lambda: alike(tab.picture(), first_picture(blobs(), *size), JPEG))

    assert server.ask("size_before_any_tab") == (1280, 720)
    with Tab(browser, server.url) as first:
        shows(first, 320, 240)
        with Tab(browser, server.url.rstrip("/"), (320, 180)) as second:
            shows(second, 320, 180)
            until(lambda: first.page.locator(PICTURE).evaluate("picture => picture.naturalHeight") == 180)
            until(
                lambda: alike(first.picture()[30:190], first_picture(blobs(), 320, 180)[:160], JPEG)
            )  # between bars
            first.focus()
            first.wait_for_frame()
            first.page.evaluate("websocket.close()")
            second.wait_for_frame()
            first.page.set_viewport_size({"width": 400, "height": 200})
            shows(first, 400, 200)


def test_work_is_saved_beside_the_server_under_new_names_and_downloaded(browser, server):
    def download(keys):
        with tab.page.expect_download() as event:
            tab.page.keyboard.press(keys)
        assert (
            event.value.path().read_bytes() == (server.folder / event.value.suggested_filename).read_bytes()
        )
        return server.folder / event.value.suggested_filename

    with Tab(browser, server.url) as tab:
        for key in "rk1":
            tab.wait_for_frame().page.keyboard.press(key)
        tab.drag((190, 100), (230, 100))
        tab.page.keyboard.press("1")
        tab.drag((20, 20), (90, 20))
        tab.page.keyboard.press("k")
        assert len(sv.load_cameras(download("Shift+L"))) == 61
        assert (sv.load(download("o")).means - blobs().means)[:, 0].min() > 0.2
        assert Image.open(download("p")).size == (320, 240)
        for key in "Control+z", "Delete", "Delete":
            tab.page.keyboard.press(key)
        until(lambda: server.ask("len(viewer.edits), len(viewer.camera_path.keyframes)") == (0, 0))


@pytest.mark.parametrize(
    ("sent", "size"),
    [((10**6, 10**6, 1), (4096, 4096)), ((10**400, 1, 1e9), (8192, 1)), ((-5, None, float("nan")), (1, 1))],
)
def test_a_size_from_a_browser_is_clamped(server, sent, size):
    server.ask("viewer.canvas._set_visible(False)")  # or the largest would be drawn, slowly
    with connect(server.url.replace("http", "ws", 1), proxy=None, open_timeout=PATIENCE) as socket:
        for event, wanted in (sent, size), ((64, 48, 1), (64, 48)):
            socket.send(
                json.dumps(
                    {"type": "resize", **dict(zip(("pwidth", "pheight", "ratio"), event, strict=True))}
                )
            )
            until(lambda wanted=wanted: server.ask("viewer.size") == wanted)
    server.ask("viewer.canvas._set_visible(True)")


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
        Tab(browser, address(served), is_mobile=True, has_touch=True) as tab,
    ):
        says(f"Waiting for a scene in {run}")
        assert tab.page.get_by_text("Two fingers").is_visible()
        with slow.open("wb", buffering=0) as file:
            file.write(whole[: 32 * 100])
            blobs(5).save(run / "point_cloud.ply")
            says("| 15 splats")
            file.write(whole[32 * 100 :])
        says("| 205 splats")
        assert ": 100 splats" not in served.stderr

        here.rmdir()  # root may write in any folder that exists
        before = tab.picture()
        tab.page.keyboard.press("p")
        served.wait_for(lambda: "splatview-001.png: No such file" in served.stderr)
        until(lambda: not alike(tab.picture()[-50:], before[-50:], least=25))
        served.process.send_signal(signal.SIGINT)
        served.ends_cleanly()
        tab.page.wait_for_selector("text=Disconnected")


def test_it_listens_on_loopback_and_admits_only_the_token(server):
    url = urlsplit(server.url)
    token = url.path.strip("/")
    assert len(token) >= 32
    assert f"ssh -L {url.port}:127.0.0.1:{url.port} " in server.stdout
    sockets = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    assert {row[1] for row in sockets if row[1].endswith(f":{url.port:04X}")} == {f"0100007F:{url.port:04X}"}

    def status(path):
        connection = HTTPConnection(url.netloc, timeout=PATIENCE)
        connection.request("GET", path)
        with connection.getresponse() as response:
            connection.close()
            return response.status

    for path in (
        "/",
        "/index.html",
        "/renderview.js",
        f"/{token[:-1]}/",
        f"/{token}x/",
        "/%C3%A9/",
        f"/x/{token}/",
    ):
        assert status(path) == 403
        with pytest.raises(InvalidStatus, match="403"):
            connect(f"ws://{url.netloc}{path}", proxy=None, open_timeout=PATIENCE)
    assert status(url.path) == status(url.path + "renderview.js") == 200
    with connect(f"ws://{url.netloc}{url.path}", proxy=None, open_timeout=PATIENCE) as socket:
        assert "active" in socket.recv(PATIENCE)
