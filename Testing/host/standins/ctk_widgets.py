"""CTK's widgets, after their headers in CTK's Libs/Widgets."""

from PySide6 import QtCore, QtGui, QtWidgets
from PySide6.QtCore import Qt

from host.standins import exposed, forwarded, row, stored

HEADER_PX = 24


class Collapsible:
    def _fold(self):
        self.setMaximumHeight(HEADER_PX if self.collapsed else 1 << 20)
        self.update()

    def _paint(self, title, filled):
        painter = QtGui.QPainter(self)
        painter.setPen(QtGui.QColor("#bdbdbd"))
        painter.drawRect(self.rect().adjusted(0, 0, -1, -1))
        if filled:
            painter.setBrush(QtGui.QColor("#e0e0e0"))
            painter.drawRect(0, 0, self.width() - 1, HEADER_PX - 1)
        painter.setPen(self.palette().windowText().color())
        arrow = "▸" if self.collapsed else "▾"
        painter.drawText(QtCore.QRect(8, 0, self.width(), HEADER_PX), Qt.AlignVCenter, f"{arrow} {title}")

    def mousePressEvent(self, event):
        if event.position().y() < HEADER_PX:
            self.setProperty("collapsed", not self.collapsed)


@exposed("ctk")
class ctkCollapsibleButton(Collapsible, QtWidgets.QWidget):
    text = stored(str, "text", "", "update")
    collapsed = stored(bool, "collapsed", False, "_fold")

    def __init__(self, parent=None):
        QtWidgets.QWidget.__init__(self, parent)
        self.setContentsMargins(0, HEADER_PX, 0, 0)

    def paintEvent(self, event):
        self._paint(self.text, filled=True)


@exposed("ctk")
class ctkCollapsibleGroupBox(Collapsible, QtWidgets.QWidget):
    title = stored(str, "title", "", "update")
    collapsed = stored(bool, "collapsed", False, "_fold")

    def __init__(self, parent=None):
        QtWidgets.QWidget.__init__(self, parent)
        self.setContentsMargins(0, HEADER_PX - 4, 0, 0)

    def paintEvent(self, event):
        self._paint(self.title, filled=False)


@exposed("ctk")
class ctkSliderWidget(QtWidgets.QWidget):
    valueChanged = QtCore.Signal(float)
    decimals = forwarded(int, "_box", "decimals")
    singleStep = forwarded(float, "_box", "singleStep")
    minimum = forwarded(float, "_box", "minimum")
    maximum = forwarded(float, "_box", "maximum")
    value = forwarded(float, "_box", "value")
    suffix = forwarded(str, "_box", "suffix")
    pageStep = stored(float, "pageStep", 10.0)
    tracking = stored(bool, "tracking", True)

    def __init__(self, parent=None):
        super().__init__(parent)
        self._slider, self._box = QtWidgets.QSlider(Qt.Horizontal, maximum=1000), QtWidgets.QDoubleSpinBox()
        row(self, self._slider, self._box)
        self._slider.sliderMoved.connect(lambda at: self.setValue(self.minimum + at / 1000 * self._span()))
        self._box.valueChanged.connect(self.valueChanged)
        self._box.valueChanged.connect(self.update)

    def setValue(self, value):
        self._box.setValue(value)

    def _span(self):
        return self.maximum - self.minimum or 1

    def paintEvent(self, event):
        self._slider.setValue(round(1000 * (self.value - self.minimum) / self._span()))


@exposed("ctk")
class ctkPathLineEdit(QtWidgets.QWidget):
    """Its validator refuses empty text, and it reports only paths that are valid."""

    Dirs, Files = 0x001, 0x002

    currentPathChanged = QtCore.Signal(str)
    validInputChanged = QtCore.Signal(bool)
    currentPath = QtCore.Property(str, lambda self: self._edit.text(), lambda self, path: self._edit.setText(path))
    filters = stored(int, "filters", 0)
    showHistoryButton = stored(bool, "showHistoryButton", True)

    def __init__(self, parent=None):
        super().__init__(parent)
        self._edit, self._valid = QtWidgets.QLineEdit(), False
        self._edit.textChanged.connect(self._report)
        row(self, self._edit, QtWidgets.QToolButton(text="..."))

    def _report(self, path):
        was_valid, self._valid = self._valid, bool(path)
        if self._valid:
            self.currentPathChanged.emit(path)
        if self._valid != was_valid:
            self.validInputChanged.emit(self._valid)
