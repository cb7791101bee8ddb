"""The viewer as one widget among others in a Qt window.

pip install PySide6-Essentials
python examples/qt_widget.py [FILE]
"""

import sys

from PySide6 import QtCore, QtGui, QtWidgets
from rendercanvas.pyside6 import QRenderWidget

import splatview as sv
from splatview.demo import load_demo
from splatview.viewer.scene_files import Source


class Window(QtWidgets.QMainWindow):
    def __init__(self, renderer: sv.Renderer) -> None:
        super().__init__()
        self.setWindowTitle("splatview in Qt")
        self.setAcceptDrops(True)
        self.resize(960, 600)

        self.canvas = QRenderWidget(self)
        self.setCentralWidget(self.canvas)
        self.canvas.setFocus()
        self.viewer = sv.Viewer(renderer, self.canvas)

        self.tools = self.addToolBar("View")
        self.tools.addAction("Open", self.choose_files)
        self.tools.addAction("Reset view", self.viewer.reset_view)
        depth = self.tools.addAction("Depth")
        depth.setCheckable(True)
        depth.toggled.connect(self.show_depth)

        timer = QtCore.QTimer(self)
        timer.timeout.connect(lambda: self.statusBar().showMessage(self.viewer.title))
        timer.start(250)

    def choose_files(self) -> None:
        paths, _ = QtWidgets.QFileDialog.getOpenFileNames(self, "Open scenes")
        if paths:
            self.viewer.files.drop(paths)

    def show_depth(self, shown: bool) -> None:
        self.viewer.show = "depth" if shown else "colour"
        self.viewer.request_draw()

    def dragEnterEvent(self, event: QtGui.QDragEnterEvent) -> None:
        event.setAccepted(event.mimeData().hasUrls())

    def dropEvent(self, event: QtGui.QDropEvent) -> None:
        self.viewer.files.drop([url.toLocalFile() for url in event.mimeData().urls()])

    def closeEvent(self, event: QtGui.QCloseEvent) -> None:
        self.viewer.close()


def main() -> int:
    app = QtWidgets.QApplication(sys.argv)
    with sv.Renderer() as renderer:
        window = Window(renderer)
        if paths := sys.argv[1:]:
            window.viewer.files.open(*paths)
        else:
            window.viewer.files.show([Source("demo", splats=load_demo())])
        window.show()
        return app.exec()


if __name__ == "__main__":
    sys.exit(main())
