"""A viewer in another process, and a user's hands on its page in Chromium."""

import ast
import base64
import io
import json
import re
import secrets
from contextlib import contextmanager

import numpy as np
from jupyter_client import BlockingKernelClient
from PIL import Image

from support.viewer.driving import PATIENCE, blobs, running, until

PICTURE = ".sv-picture"
HAS_FRAME_OF_ITS_SIZE = """(selector) => {
    const picture = document.querySelector(selector), box = picture?.getBoundingClientRect()
    const dense = (length) => Math.round(length * devicePixelRatio)
    return picture?.width > 1 && picture.width == dense(box.width) && picture.height == dense(box.height)
}"""
# A trainer's loop, which also runs the code that a test leaves for it.
TRAINER = """
import time
from pathlib import Path
import splatview as sv
from splatview.viewer.server import ServedCanvas

viewer = sv.Viewer(sv.Renderer(sv.load("scene.ply")), ServedCanvas(0))
size_before_any_tab = viewer.camera.width, viewer.camera.height
print(viewer.canvas.directions, flush=True)
try:
    while viewer.poll():
        time.sleep(0.01)
        if (question := Path("question")).exists():
            print(repr(eval(question.read_text())), flush=True)
            question.unlink()
except KeyboardInterrupt:
    print("the trainer has its Ctrl+C")
    viewer.close()
"""
CELL = (
    "import splatview as sv\nviewer = sv.show(sv.load('scene.ply'))\nviewer.canvas.set_logical_size(320, 240)"
)


def address(server):
    return server.wait_for(lambda: re.search(r"(http://\S+)\n.*\n", server.stdout))[1]


class BrowserTab:
    """A page in a browser context of its own. `script` runs before the page's scripts."""

    def __init__(self, browser, url, size=(320, 240), ask=None, script="", **device):
        self.page = browser.new_page(viewport={"width": size[0], "height": size[1]}, **device)
        self.page.set_default_timeout(1000 * PATIENCE)
        self.page.add_init_script(script)
        self.page.goto(url)
        self.ask = ask  # It evaluates an expression in the viewer's process.
        self.devtools = self.page.context.new_cdp_session(self.page)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.page.context.close()

    def wait_for_frame(self):
        """Wait until the picture on the page has the size of its place there."""
        self.page.wait_for_function(HAS_FRAME_OF_ITS_SIZE, arg=PICTURE)
        return self

    def at(self, x, y):
        box = self.page.locator(PICTURE).bounding_box()
        return box["x"] + x, box["y"] + y

    def picture(self):
        url = self.page.locator(PICTURE).evaluate("picture => picture.toDataURL()")
        return np.asarray(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).convert("RGB"))

    def widget(self, id):
        return self.page.locator(f'[data-id="{id}"]')

    def camera_view(self):
        return np.array(self.ask("viewer.camera.view.tolist()"))

    def focus(self):
        self.page.mouse.click(*self.at(3, 3))
        self.page.wait_for_selector(f"{PICTURE}:focus")

    def drag(self, start, end):
        self.page.mouse.move(*self.at(*start))
        self.page.mouse.down()
        self.page.mouse.move(*self.at(*end), steps=2)
        self.page.mouse.up()

    def touch(self, *steps):
        """Put fingers at the first step's places, move them through the others, and lift them."""
        for number, places in enumerate([*steps, ()]):
            kind = "touchEnd" if not places else "touchMove" if number else "touchStart"
            points = [
                dict(zip(("id", "x", "y"), (n, *self.at(*xy)), strict=True)) for n, xy in enumerate(places)
            ]
            self.devtools.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    def key(self, kind, key, code):
        """Send a key as a keyboard of any layout does: what it types, and where it is."""
        self.devtools.send("Input.dispatchKeyEvent", {"type": kind, "key": key, "code": code})


@contextmanager
def trainer(folder):
    """Run a served viewer. Its `ask` evaluates an expression in that process."""
    blobs().save(folder / "scene.ply")
    with running(folder, "-c", TRAINER) as program:

        def ask(expression):
            (folder / "draft").write_text(expression)
            question = (folder / "draft").rename(folder / "question")
            program.wait_for(lambda: not question.exists())
            return ast.literal_eval(program.stdout.splitlines()[-1])

        program.ask, program.url = ask, address(program)
        yield program


@contextmanager
def jupyterlab(folder, browser):
    """A tab with a notebook in JupyterLab, whose one cell has shown a viewer."""
    blobs().save(folder / "scene.ply")
    cell = {
        "cell_type": "code",
        "id": "a",
        "metadata": {},
        "source": CELL,
        "outputs": [],
        "execution_count": None,
    }
    metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    notebook = {"cells": [cell], "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}
    (folder / "view.ipynb").write_text(json.dumps(notebook))
    homes = "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"
    token = secrets.token_hex()
    flags = "--allow-root --no-browser --ip=127.0.0.1 --port=0 --expose-app-in-browser"
    # These three would look things up on the internet.
    offline = (
        "--LabApp.news_url=None --LabApp.extension_manager=readonly "
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"
    )
    settings = dict.fromkeys(homes, str(folder / "home")) | {"JUPYTER_TOKEN": token}
    with running(folder, "-m", "jupyterlab", *flags.split(), *offline.split(), **settings) as lab:
        site = lab.wait_for(lambda: re.search(r"http://127\.0\.0\.1:[1-9]\d*", lab.stderr))[0]
        kernel = BlockingKernelClient()

        def ask(expression):
            reply = kernel.execute(
                "",
                silent=True,
                user_expressions={"it": f"repr(({expression}))"},
                reply=True,
                timeout=PATIENCE,
            )
            text = reply["content"]["user_expressions"]["it"]["data"]["text/plain"]
            return ast.literal_eval(ast.literal_eval(text))

        with BrowserTab(
            browser, f"{site}/lab/tree/view.ipynb?token={token}", (1100, 700), ask, has_touch=True
        ) as tab:
            context = "window.jupyterapp?.shell.currentWidget?.sessionContext"
            tab.page.wait_for_function(f"{context}?.kernelDisplayStatus == 'idle'")
            tab.page.click(".jp-CodeCell .cm-content")
            tab.page.keyboard.press("Control+Enter")
            kernel.load_connection_file(until(lambda: next((folder / "home").glob("kernel-*.json"), None)))
            kernel.start_channels()
            try:
                yield tab.wait_for_frame()
            finally:
                kernel.stop_channels()  # the kernel ends by itself once its server is gone
