"""A canvas that is shown in a browser, served on loopback to whoever knows its token."""

from __future__ import annotations

import asyncio
import contextlib
import getpass
import secrets
import signal
import socket
from pathlib import Path
from typing import Any

from rendercanvas import http

from ..common.attributes import NoTypos
from ..errors import SplatviewError
from .browser import clamped, read_text, resize_event
from .hosts import WINDOW_SIZE, require_extra

LOOPBACK = "127.0.0.1"
USUAL_PORT = 8765
LARGEST_DOWNLOAD = 100 << 20  # bytes; it travels as one message
TURNS_A_POLL = 12  # of the event loop: enough to carry an event in, or a frame out


def _listen(port: int | None) -> socket.socket:
    if port is None:
        with contextlib.suppress(SplatviewError):
            return _listen(USUAL_PORT)
    try:
        return socket.create_server((LOOPBACK, port or 0))
    except OSError as error:
        reason = (error.strerror or "").partition(" (")[0]
        raise SplatviewError(f"cannot serve on port {port}: {reason}") from error


class ServedCanvas(NoTypos, http.HttpRenderCanvas):
    """One to a process. The port is 8765 unless that is taken; 0 asks for any free one.

    size stands until a tab tells its own.
    """

    port: int
    url: str

    def __init__(self, port: int | None = None, *, size: tuple[int, int] | None = None) -> None:
        require_extra("serve", "serving to a browser", "uvicorn", "websockets", "simplejpeg")
        import uvicorn

        if http.loop.get_canvases():
            raise SplatviewError("a process can serve only one canvas at a time")
        listener = _listen(port)
        self._token = secrets.token_urlsafe(24)
        self.port = listener.getsockname()[1]
        # The token is in the path, because the page finds its scripts and its socket relative to that.
        self.url = f"http://{LOOPBACK}:{self.port}/{self._token}/"
        self._sizes: dict[int, dict[str, Any]] = {}
        self._tabs: list[int] = []  # the one with the controls first
        self._title = ""
        super().__init__(size=None, title=None)
        self._encoding_params.update(quality=90, subsampling="444")
        super()._on_event(resize_event(*size or WINDOW_SIZE), self._active_client)
        own = {
            "index.html": ("text/html; charset=utf-8", read_text("page.html")),
            "browser.js": ("text/javascript", read_text("browser.js")),
        }
        self._app = http.Asgi(http.resources | own)
        self._server = uvicorn.Server(
            uvicorn.Config(
                self._guard,
                interface="asgi3",
                lifespan="off",
                log_config=None,
                access_log=False,
                ws_per_message_deflate=False,
                timeout_graceful_shutdown=2,
            )
        )
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._io = self._runner.get_loop()
        self._io.call_soon(http.loop.kickstart)
        self._serving = self._io.create_task(self._server.serve([listener]))
        # uvicorn and rendercanvas both take over signals as they start, but Ctrl+C is a trainer's to handle.
        self._server.capture_signals = contextlib.nullcontext  # type: ignore[method-assign,assignment]
        handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
        self.serve_briefly()
        for number, handler in handlers.items():
            if signal.getsignal(number) != handler:
                signal.signal(number, handler)

    @property
    def directions(self) -> str:
        """How to reach the page, here and from another machine."""
        forward = f"{self.port}:{LOOPBACK}:{self.port}"
        return (
            f"Open {self.url}\n"
            f"From another machine, first run: ssh -L {forward} {getpass.getuser()}@{socket.gethostname()}"
        )

    def serve(self) -> None:
        """Serve until the canvas closes, or Ctrl+C is pressed."""
        if not self.get_closed():
            with contextlib.suppress(KeyboardInterrupt):
                self._runner.run(asyncio.wait([self._serving]))
        self.close()

    def serve_briefly(self) -> None:
        """Do the work that is waiting, and return."""
        if not self.get_closed():
            self._io.run_until_complete(self._turn())
        if self.get_closed():
            self.close()

    def close(self) -> None:
        super().close()
        self._server.should_exit = True
        # Closed from inside the loop, the rest falls to whichever call is running it.
        if not self._io.is_running() and not self._io.is_closed():
            with self._runner:
                self._io.run_until_complete(self._serving)

    def offer(self, path: Path) -> None:
        """Have the browser download a file."""
        if path.stat().st_size <= LARGEST_DOWNLOAD:
            self._io.call_soon(self.download, path.name, path.read_bytes())

    async def _turn(self) -> None:
        for _ in range(TURNS_A_POLL):
            await asyncio.sleep(0)

    async def _guard(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        token, slash, _ = scope["path"][1:].partition("/")
        allowed = secrets.compare_digest(token.encode(errors="replace"), self._token.encode())
        if scope["type"] == "websocket":
            await (http.asgi(scope, receive, send) if allowed else send({"type": "websocket.close"}))
        elif allowed and slash:
            await self._app(scope, receive, send)
        else:
            headers = (
                [(b"location", f"/{token}/".encode())] if allowed else [(b"content-type", b"text/plain")]
            )
            await send({"type": "http.response.start", "status": 307 if allowed else 403, "headers": headers})
            await send(
                {"type": "http.response.body", "body": b"Open the whole address that splatview printed.\n"}
            )

    def _on_event(self, event: dict[str, Any], id: int) -> None:
        kind = event.get("type")
        if kind == "_clients_change":
            # The newest tab takes the controls. A hidden or cut-off older one would hold up every frame.
            new = [tab for tab in event["ids"] if tab not in self._tabs]
            self._hand_controls([*new, *(tab for tab in self._tabs if tab in event["ids"])])
            return
        if kind == "resize":
            event = self._sizes[id] = clamped(event)
        elif kind in ("pointer_down", "key_down", "wheel", "focus_in") and id != self._active_client:
            self._hand_controls(sorted(self._tabs, key=lambda tab: tab != id))
        super()._on_event(event, id)

    def _hand_controls(self, tabs: list[int]) -> None:
        self._tabs, self._sizes = tabs, {tab: size for tab, size in self._sizes.items() if tab in tabs}
        super()._on_event({"type": "_clients_change", "ids": tabs}, 0)
        if size := self._sizes.get(self._active_client):
            super()._on_event(size, self._active_client)
        self._rc_set_title(self._title)
        self.submit_event(
            {"event_type": "pointer_leave", "disconnected": True}
        )  # lets go of the old tab's keys
        self.request_draw()

    def _rc_set_title(self, title: str) -> None:
        self._title = title
        self._io.call_soon(super()._rc_set_title, title)  # sending works only inside the loop

    def _rc_close(self) -> None:
        """Nothing: stopping the server closes the sockets."""
