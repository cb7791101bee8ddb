"""The served page, in Chromium on loopback."""

import io
import re
import shutil
import signal
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright
from viewer.driving import PATIENCE, alike, blobs, command, running
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

JPEG = 35  # dB
TRAINER = """
import time
import splatview as sv
from splatview.viewer.server import ServedCanvas

viewer = sv.Viewer(sv.Renderer(sv.load("scene.ply")), ServedCanvas(0))
print(viewer.canvas.directions, flush=True)
home = viewer.camera.position
try:
    while viewer.poll():
        time.sleep(0.01)
        if abs(viewer.camera.position - home).max() > 1:
            print("moved", flush=True)
            time.sleep(1000)
except KeyboardInterrupt:
    print("the trainer has its Ctrl+C")
    viewer.close()
"""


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
def served(tmp_path):
    blobs().save(tmp_path / "scene.ply")
    with command(tmp_path, "scene.ply", "--serve", "0") as server:
        yield server


def address(server):
    return server.wait_for(lambda: re.search(r"(http://\S+)\n.*\n", server.stdout))[1]


def visit(browser, url, width, height):
    page = browser.new_page(viewport={"width": width, "height": height})
    page.set_default_timeout(1000 * PATIENCE)
    page.goto(url)
    page.wait_for_function("document.title.includes('60 splats')")
    return page


def picture(page):
    return np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("RGB"))


def drag(page):
    page.mouse.move(60, 60)
    page.mouse.down()
    page.mouse.move(140, 90, steps=3)
    page.mouse.up()


def test_the_page_shows_the_scene_and_takes_the_controls(served, browser, first_picture):
    def shows(page, width, height):
        expected = first_picture(blobs(), width, height)
        return served.wait_for(lambda: alike(picture(page), expected, JPEG))

    page = visit(browser, address(served), 320, 240)
    page.keyboard.press("m")
    shows(page, 320, 240)
    home = picture(page)
    drag(page)
    served.wait_for(lambda: not alike(picture(page), home, least=25))
    page.keyboard.press("r")
    page.set_viewport_size({"width": 400, "height": 200})
    shows(page, 400, 200)

    second = visit(browser, address(served).rstrip("/"), 300, 180)
    shows(second, 300, 180)
    with second.expect_download() as download:
        second.keyboard.press("p")
    assert alike(
        np.asarray(Image.open(io.BytesIO(download.value.path().read_bytes()))),
        first_picture(blobs(), 300, 180),
    )
    second.close()
    shows(page, 400, 200)

    served.process.send_signal(signal.SIGINT)
    served.ends_cleanly()
    page.wait_for_selector("text=Disconnected")
    page.close()


def test_it_listens_on_loopback_and_admits_only_the_token(served):
    url = urlsplit(address(served))
    token = url.path.strip("/")
    assert len(token) >= 32
    assert f"ssh -L {url.port}:127.0.0.1:{url.port} " in served.stdout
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


def test_poll_serves_from_a_trainers_loop(tmp_path, browser, first_picture):
    blobs().save(tmp_path / "scene.ply")
    expected = first_picture(blobs(), 320, 240)
    with running(tmp_path, "-c", TRAINER) as trainer:
        page = visit(browser, address(trainer), 320, 240)
        trainer.wait_for(lambda: alike(picture(page), expected, JPEG))
        drag(page)
        trainer.wait_for(lambda: "moved" in trainer.stdout)
        trainer.process.send_signal(signal.SIGINT)
        trainer.ends_cleanly()
        assert "has its Ctrl+C" in trainer.stdout
        page.close()
