"""A canvas that is shown in a browser. It is served on loopback, to whoever knows its token."""

from __future__ import annotations

import asyncio
import contextlib
import getpass
import json
import secrets
import signal
import socket
from collections.abc import Awaitable, Callable
from pathlib import Path

from rendercanvas.asyncio import AsyncioLoop
from rendercanvas.base import BaseCanvasGroup

from ..errors import SplatviewError
from .browser import BrowserCanvas, Message, Tab, page_script, web_file
from .hosts import WINDOW_SIZE, require_extra

# These are the two functions through which an ASGI server talks to its application.
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

LOOPBACK = "127.0.0.1"
DEFAULT_PORT = 8765
MAX_DOWNLOAD_BYTES = 100 << 20  # A download travels as one message.
MAX_MESSAGE_BYTES = 1 << 20  # From a page.
LOOP_TURNS_PER_POLL = 12  # This many turns of the event loop carry an event in, or a frame out.

_canvas_loop = AsyncioLoop()


class ServedCanvas(BrowserCanvas):
    """A canvas for a `Viewer` that is used from a browser, also through an SSH tunnel.

    It listens on 127.0.0.1 only, and refuses every request that lacks its token, which is new each time. It
    serves while the viewer is in `run` or `poll`. A process can have one at a time.

    Args:
        port: The port. By default it is 8765, or any free one if that is taken. 0 asks for any free one.
        size: The picture's width and height in pixels, until a page tells its own.

    Attributes:
        port: The port that it listens on.
        url: The page's address, with the token.

    Raises:
        SplatviewError: The `serve` extra is not installed, the port is taken, or another canvas is served.
    """

    _rc_canvas_group = BaseCanvasGroup(_canvas_loop)

    def __init__(self, port: int | None = None, *, size: tuple[int, int] | None = None) -> None:
        require_extra("serve", "serving to a browser", "uvicorn", "websockets", "simplejpeg")
        import uvicorn

        if _canvas_loop.get_canvases():
            raise SplatviewError("a process can serve only one canvas at a time")
        listening_socket = _listen(port)
        super().__init__(size or WINDOW_SIZE)
        self._token = secrets.token_urlsafe(24)
        self.port: int = listening_socket.getsockname()[1]
        # The token is in the path, so that the page's relative addresses carry it too.
        self.url = f"http://{LOOPBACK}:{self.port}/{self._token}/"
        self._files = {
            "": ("text/html", web_file("page.html")),
            "style.css": ("text/css", web_file("style.css")),
            "page.js": ("text/javascript", page_script("served.js")),
        }
        config = uvicorn.Config(
            self._application,
            interface="asgi3",
            lifespan="off",
            log_config=None,
            access_log=False,
            ws_per_message_deflate=False,
            ws_max_size=MAX_MESSAGE_BYTES,
            timeout_graceful_shutdown=2,
        )
        self._server = uvicorn.Server(config)
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._event_loop = self._runner.get_loop()
        self._drawing = self._event_loop.create_task(_canvas_loop._rc_run_async())
        self._serving = self._event_loop.create_task(self._server.serve([listening_socket]))
        self._start_without_signals()

    @property
    def directions(self) -> str:
        """Two lines that tell the user how to reach the page, from this machine and from another."""
        forward = f"{self.port}:{LOOPBACK}:{self.port}"
        return (
            f"Open {self.url}\n"
            f"From another machine, first run: ssh -L {forward} {getpass.getuser()}@{socket.gethostname()}"
        )

    def serve(self) -> None:
        """Serve until the canvas is closed, or Ctrl+C is pressed. `Viewer.run` calls this."""
        if not self.get_closed():
            with contextlib.suppress(KeyboardInterrupt):
                self._runner.run(asyncio.wait([self._serving]))
        self.close()

    def serve_briefly(self) -> None:
        """Do the work that is waiting, and return. `Viewer.poll` calls this."""
        if not self.get_closed():
            self._event_loop.run_until_complete(_take_turns())
        if self.get_closed():
            self.close()

    def close(self) -> None:
        """Close the canvas, and stop the server."""
        super().close()
        self._server.should_exit = True
        # If this is called from inside the event loop, the call that runs the loop finishes the job.
        if not self._event_loop.is_running() and not self._event_loop.is_closed():
            with self._runner:
                self._event_loop.run_until_complete(self._serving)

    def offer(self, path: Path) -> None:
        """Have the tab that has the controls download a file, unless it is over 100 MiB.

        Args:
            path: The file, on the server.
        """
        if self._tabs and path.stat().st_size <= MAX_DOWNLOAD_BYTES:
            self._tabs[0].send({"type": "download", "name": path.name}, path.read_bytes())

    def _start_without_signals(self) -> None:
        """uvicorn and rendercanvas both take over signals as they start, but Ctrl+C is the program's."""
        self._server.capture_signals = contextlib.nullcontext  # type: ignore[method-assign,assignment]
        handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
        self.serve_briefly()
        for number, handler in handlers.items():
            if signal.getsignal(number) != handler:
                signal.signal(number, handler)

    async def _application(self, scope: Message, receive: Receive, send: Send) -> None:
        """Answer one request. This is the only way in, and it checks the token first."""
        token, slash, name = scope["path"][1:].partition("/")
        is_allowed = secrets.compare_digest(token.encode(errors="replace"), self._token.encode())
        if scope["type"] == "websocket":
            await (self._talk_to_tab(receive, send) if is_allowed else send({"type": "websocket.close"}))
        elif not is_allowed:
            await _respond(send, 403, "text/plain", "Open the whole address that splatview printed.\n")
        elif not slash:
            await _respond(send, 307, "text/plain", "", location=f"/{token}/")
        elif name in self._files:
            await _respond(send, 200, *self._files[name])
        else:
            await _respond(send, 404, "text/plain", "There is no such file.\n")

    async def _talk_to_tab(self, receive: Receive, send: Send) -> None:
        """Carry messages both ways until the socket closes. A message's bytes go just before its JSON."""
        outbox: asyncio.Queue[Message] = asyncio.Queue()

        def queue(message: Message, data: bytes | None) -> None:
            if data is not None:
                outbox.put_nowait({"type": "websocket.send", "bytes": data})
            outbox.put_nowait({"type": "websocket.send", "text": json.dumps(message)})

        async def send_queued() -> None:
            with contextlib.suppress(OSError, RuntimeError):  # These mean that the socket has closed.
                while True:
                    await send(await outbox.get())

        await send({"type": "websocket.accept"})
        tab, sender = Tab(queue), asyncio.create_task(send_queued())
        self._add_tab(tab)
        try:
            while (event := await receive())["type"] != "websocket.disconnect":
                with contextlib.suppress(json.JSONDecodeError):
                    self._receive(tab, json.loads(event.get("text") or ""))
        finally:
            sender.cancel()
            self._remove_tab(tab)


def _listen(port: int | None) -> socket.socket:
    if port is None:
        with contextlib.suppress(SplatviewError):
            return _listen(DEFAULT_PORT)
    try:
        return socket.create_server((LOOPBACK, port or 0))
    except OSError as error:
        reason = (error.strerror or "").partition(" (")[0]
        raise SplatviewError(f"cannot serve on port {port}: {reason}") from error


async def _take_turns() -> None:
    for _ in range(LOOP_TURNS_PER_POLL):
        await asyncio.sleep(0)


async def _respond(send: Send, status: int, content_type: str, body: str, **more_headers: str) -> None:
    headers = {"content-type": f"{content_type}; charset=utf-8", "cache-control": "no-store", **more_headers}
    encoded = [(name.encode(), value.encode()) for name, value in headers.items()]
    await send({"type": "http.response.start", "status": status, "headers": encoded})
    await send({"type": "http.response.body", "body": body.encode()})
