"""Runs the Qt example named on the command line, with a user in place of its event loop."""

import runpy
import sys

from PySide6 import QtCore, QtTest, QtWidgets


def wait_for(condition):
    while not condition():
        QtTest.QTest.qWait(30)


def use(app):
    window = app.activeWindow() or next(w for w in app.topLevelWidgets() if w.isVisible())
    window.resize(300, 260)
    canvas, viewer = window.canvas, window.viewer

    def shows_the_view():
        image, camera = canvas.grab().toImage(), viewer.camera
        wanted = viewer.renderer.capture(camera).rgb.astype(int)
        spots = [(x, y) for x in range(0, camera.width, 9) for y in range(0, camera.height, 9)]
        errors = [abs(wanted[y, x] - image.pixelColor(x, y).getRgb()[:3]).max() for x, y in spots]
        return camera.width == 300 and wanted.any() and max(errors) <= 2

    wait_for(shows_the_view)
    home, left = viewer.camera, QtCore.Qt.MouseButton.LeftButton
    QtTest.QTest.mousePress(canvas, left, pos=QtCore.QPoint(50, 50))
    QtTest.QTest.mouseRelease(canvas, left, pos=QtCore.QPoint(120, 70))
    wait_for(lambda: viewer.camera != home and shows_the_view())
    next(action for action in window.tools.actions() if action.text() == "Reset view").trigger()
    wait_for(lambda: viewer.camera == home and shows_the_view())
    window.close()
    print("closed:", not viewer.poll())
    return 0


if __name__ == "__main__":
    QtWidgets.QApplication.exec = use
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")
