"""Stand-ins for what ``slicer-core`` lacks. To add one, put a file here and decorate its class with ``exposed``."""

import importlib
import pkgutil
import sys
import types

from PySide6 import QtCore, QtWidgets

from host.pythonqt import proxy_class

WIDGETS = []
"""The classes that a .ui file may name."""


def exposed(module):
    """Publish a class or function as ``module.<its name>``. Members that start with ``_`` stay hidden."""

    def publish(member):
        is_qt = isinstance(member, type) and issubclass(member, QtCore.QObject)
        target = sys.modules.setdefault(module, types.ModuleType(module))
        setattr(target, member.__name__, proxy_class(member) if is_qt else member)
        parent, _, child = module.rpartition(".")
        if parent:
            setattr(sys.modules[parent], child, target)
        if is_qt and issubclass(member, QtWidgets.QWidget):
            WIDGETS.append(member)
        return member

    return publish


def stored(kind, name, default, changed=None):
    """A Qt property that keeps its value, and calls the method named ``changed`` after each write."""

    def write(self, value):
        setattr(self, f"_{name}", value)
        if changed:
            getattr(self, changed)()

    return QtCore.Property(kind, lambda self: getattr(self, f"_{name}", default), write)


def forwarded(kind, child, name):
    """A Qt property that is the property of the same name on the attribute ``child``."""
    return QtCore.Property(
        kind,
        lambda self: getattr(self, child).property(name),
        lambda self, value: getattr(self, child).setProperty(name, value),
    )


def row(parent, *widgets):
    layout = QtWidgets.QHBoxLayout(parent)
    layout.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        layout.addWidget(widget)


def load_all():
    for found in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{found.name}")
