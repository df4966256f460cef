"""Dialogs that the test answers, and Qt's classes that reach the desktop."""

from dataclasses import dataclass, field

from PySide6 import QtUiTools, QtWidgets

from host.pythonqt import raw, wrap
from host.standins import WIDGETS, exposed

Button = QtWidgets.QMessageBox.StandardButton


@dataclass
class User:
    """What the user will answer, and what they have been shown."""

    agrees: bool = True
    paths: list = field(default_factory=list)
    """One entry for each file dialog to come: a path, a list of them, or "" to cancel."""
    messages: list = field(default_factory=list)
    opened: list = field(default_factory=list)
    data_folder: str = ""


USER = User()


@exposed("ctk")
class ctkMessageBox(QtWidgets.QMessageBox):
    def exec_(self):
        USER.messages.append(self.text())
        wanted = (Button.Ok, Button.Yes) if USER.agrees else (Button.Cancel, Button.No, Button.Ok)
        return next(button for button in wanted if self.standardButtons() & button)


@exposed("qt")
class QFileDialog:
    """PythonQt returns the path alone, where PySide6 adds the filter."""

    @staticmethod
    def getExistingDirectory(parent=None, caption="", folder="", /):
        return str(USER.paths.pop(0))

    @staticmethod
    def getOpenFileName(parent=None, caption="", folder="", filters="", /):
        return str(USER.paths.pop(0))

    getSaveFileName = getOpenFileName

    @staticmethod
    def getOpenFileNames(parent=None, caption="", folder="", filters="", /):
        return tuple(map(str, USER.paths.pop(0)))


@exposed("qt")
class QDesktopServices:
    @staticmethod
    def openUrl(url, /):
        USER.opened.append(url.toLocalFile())
        return True


@exposed("qt")
class QStandardPaths:
    GenericDataLocation = 11

    @staticmethod
    def writableLocation(kind, /):
        return USER.data_folder


@exposed("qt")
class QUiLoader:
    def load(self, file, /):
        loader = QtUiTools.QUiLoader()
        for widget in WIDGETS:
            loader.registerCustomWidget(widget)
        root = loader.load(raw(file))
        for child in root.findChildren(QtWidgets.QWidget):
            # Qt keeps a misspelt property of a .ui file without a word.
            unknown = [name for name in child.dynamicPropertyNames() if not name.startsWith(b"_")]
            assert not unknown, f"{child.objectName()} has no property {unknown}"
        return wrap(root)
