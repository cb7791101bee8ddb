"""A private X server, and what a window manager and a file manager would do on it."""

import os
import subprocess
from contextlib import contextmanager

import numpy as np
from PIL import ImageGrab
from Xlib import X, Xatom, display
from Xlib.protocol import event

from support.viewer.driving import until


@contextmanager
def virtual_desktop():
    readable, writable = os.pipe()
    options = ["-displayfd", str(writable), "-screen", "0", "1400x900x24", "-noreset", "-nolisten", "tcp"]
    with subprocess.Popen(["Xvfb", *options], pass_fds=[writable], stderr=subprocess.DEVNULL) as server:
        try:
            os.close(writable)
            with open(readable) as pipe:
                desktop = Desktop(f":{int(pipe.readline())}")
            yield desktop
            desktop.x.close()
        finally:
            server.terminate()


class Desktop:
    """It has at most one window on show."""

    def __init__(self, name):
        self.name = name
        self.x = display.Display(name)
        self.root = self.x.screen().root

    @property
    def window(self):
        shown = (w for w in self.root.query_tree().children if w.get_attributes().map_state == X.IsViewable)
        return next(shown, None)

    @property
    def title(self):
        found = (window := self.window) and window.get_full_text_property(self.x.get_atom("_NET_WM_NAME"))
        return found or ""

    def set_dpi(self, dpi):
        self.root.change_property(Xatom.RESOURCE_MANAGER, Xatom.STRING, 8, f"Xft.dpi:\t{dpi}\n".encode())
        self.x.sync()

    def do(self, words):
        subprocess.run(["xdotool", *words.split()], env={**os.environ, "DISPLAY": self.name}, check=True)

    def focus(self):
        self.do(f"windowfocus {self.window.id} mousemove --window {self.window.id} 5 5")

    def drag(self, start, end):
        move = f"mousemove --window {self.window.id}"
        self.do(f"{move} {start[0]} {start[1]} mousedown 1 {move} {end[0]} {end[1]} mouseup 1")

    def picture(self):
        box = self.window.get_geometry()
        corners = box.x, box.y, box.x + box.width, box.y + box.height
        return np.asarray(ImageGrab.grab(corners, xdisplay=self.name))

    def close_window(self):
        self._tell("WM_PROTOCOLS", self.x.get_atom("WM_DELETE_WINDOW"))

    def drop(self, *paths):
        """Drop files on the window, by the XDND protocol."""
        source = self.root.create_window(0, 0, 1, 1, 0, X.CopyFromParent)
        source.set_selection_owner(self.x.get_atom("XdndSelection"), X.CurrentTime)
        self._tell("XdndEnter", source.id, 5 << 24, self.x.get_atom("text/uri-list"))
        self._tell("XdndDrop", source.id)
        asked = until(
            lambda: self.x.pending_events() and (e := self.x.next_event()).type == X.SelectionRequest and e
        )
        uris = "".join(f"{path.as_uri()}\r\n" for path in paths)
        asked.requestor.change_property(asked.property, asked.target, 8, uris.encode())
        fields = {
            name: getattr(asked, name) for name in ("time", "requestor", "selection", "target", "property")
        }
        asked.requestor.send_event(event.SelectionNotify(**fields))
        self.x.sync()

    def _tell(self, kind, *words):
        window, data = self.window, (32, [*words, 0, 0, 0, 0][:5])
        window.send_event(event.ClientMessage(window=window, client_type=self.x.get_atom(kind), data=data))
        self.x.sync()
