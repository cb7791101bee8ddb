"""What the viewer's server admits and how it takes bad messages, seen from a plain socket on loopback."""

import json
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from support.viewer.driving import PATIENCE, until


def test_a_message_that_makes_no_sense_changes_nothing_and_keeps_the_socket_open(server):
    press = {"type": "pointer_down", "x": 1, "y": 1, "button": 1, "buttons": [1], "modifiers": [], "time": 0}
    messages = [
        [],
        {"type": "close"},
        {"type": "widget"},
        press,
        press | {"type": "pointer_move", "x": 1e999},
    ]
    messages += [{"type": "widget", "id": "size", "value": [0, "big"]}, {"type": "widget", "id": "key.h"}]
    state = "viewer.camera.position.tolist(), viewer.renderer.transforms.tolist()"
    before = server.ask(state)
    with connect(server.url.replace("http", "ws", 1), proxy=None, open_timeout=PATIENCE) as socket:
        for text in "{", *map(json.dumps, messages):
            socket.send(text)
        until(lambda: server.ask("viewer.show_help"))
    assert server.ask(state) == before


@pytest.mark.parametrize(
    ("sent", "size"),
    [((10**6, 10**6, 1), (4096, 4096)), ((10**400, 1, 1e9), (8192, 1)), ((-5, None, float("nan")), (1, 1))],
)
def test_a_size_from_a_browser_is_clamped(server, sent, size):
    with connect(server.url.replace("http", "ws", 1), proxy=None, open_timeout=PATIENCE) as socket:
        for event, wanted in (sent, size), ((64, 48, 1), (64, 48)):
            socket.send(
                json.dumps({"type": "size", **dict(zip(("width", "height", "ratio"), event, strict=True))})
            )
            until(lambda wanted=wanted: server.ask("viewer.size") == wanted)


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
        "/page.js",
        f"/{token[:-1]}/",
        f"/{token}x/",
        "/%C3%A9/",
        f"/x/{token}/",
    ):
        assert status(path) == 403
        with pytest.raises(InvalidStatus, match="403"):
            connect(f"ws://{url.netloc}{path}", proxy=None, open_timeout=PATIENCE)
    assert status(url.path) == status(url.path + "page.js") == 200
    with connect(f"ws://{url.netloc}{url.path}", proxy=None, open_timeout=PATIENCE) as socket:
        socket.send(json.dumps({"type": "size", "width": 32, "height": 24}))
        socket.send(json.dumps({"type": "hello", "visible": True}))
        assert socket.recv(PATIENCE)
