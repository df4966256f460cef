"""PySide6 behind proxies that refuse what PythonQt refuses, and whatever ``checked.py`` does not list."""

import enum
import inspect
import re
import sys
import types
import weakref
from pathlib import Path

from PySide6 import QtCore, QtGui, QtWidgets

from host.checked import CHECKED

VALUE_CLASSES = (
    QtCore.QByteArray,
    QtCore.QProcessEnvironment,
    QtCore.QSize,
    QtCore.QUrl,
    QtGui.QPixmap,
    QtWidgets.QListWidgetItem,
    QtWidgets.QTableWidgetItem,
)
WRAPPED = (QtCore.QObject, *VALUE_CLASSES)
NOT_IN_PYTHONQT = {"exec", "emit"}
PRODUCT = re.compile(r"((Jobs|Variation|Orientation)Lib/.*|Variation|Orientation)\.py$")

_classes = {}
_proxies = weakref.WeakValueDictionary()


def raw(value):
    """The PySide6 object behind a proxy."""
    if isinstance(value, Proxy):
        return value._object
    if isinstance(value, ProxyClass):
        return value._class
    if isinstance(value, list | tuple):
        return list(map(raw, value))
    if isinstance(value, Path) or type(value).__module__ == "numpy":
        raise ValueError(f"PythonQt cannot be relied on to convert a {type(value).__name__}")
    return value


def require_checked(owner, member):
    """Tests and Slicer's own helpers may use more than the modules do."""
    caller = sys._getframe(1)
    while caller.f_code.co_filename == __file__:
        caller = caller.f_back
    if PRODUCT.search(caller.f_code.co_filename) and member not in CHECKED.get(owner, "").split():
        raise NotImplementedError(f"{owner}.{member}: check it against the real source, then list it in checked.py")


def wrap(value):
    if isinstance(value, WRAPPED):
        proxy = _proxies.get(id(value))
        if proxy is None:
            proxy = object.__new__(proxy_class(type(value)))
            proxy._adopt(value)
        return proxy
    return tuple(map(wrap, value)) if isinstance(value, list) else value


def proxy_class(qt_class):
    if qt_class not in _classes:
        base = next((proxy_class(b) for b in qt_class.__bases__ if issubclass(b, QtCore.QObject)), Proxy)
        _classes[qt_class] = ProxyClass(qt_class.__name__, (base,), {"_class": qt_class})
    return _classes[qt_class]


def _positional_only(function):
    return lambda *arguments: wrap(function(*map(raw, arguments)))


def _class_member(owner, name):
    require_checked(owner.__name__, name)
    member = None if name.startswith("_") else getattr(owner, name)
    if member is None or isinstance(member, enum.EnumType):
        raise AttributeError(f"{owner.__name__}.{name}: enums are flat in PythonQt, and private names hidden")
    return _positional_only(member) if callable(member) else member


def _argument_count(slot):
    """PythonQt drops surplus signal arguments for functions and methods, and for no other callable."""
    if not (inspect.isfunction(slot) or inspect.ismethod(slot)):
        return None
    parameters = inspect.signature(slot).parameters.values()
    if any(parameter.kind == parameter.VAR_POSITIONAL for parameter in parameters):
        return None
    return sum(parameter.kind == parameter.POSITIONAL_OR_KEYWORD for parameter in parameters)


class ProxyClass(type):
    def __getattr__(cls, name):
        return _class_member(cls._class, name)


class Proxy(metaclass=ProxyClass):
    _class = QtCore.QObject

    def __init__(self, *arguments):
        require_checked(type(self).__name__, "new")
        self._adopt(self._class(*map(raw, arguments)))

    def _adopt(self, qt_object):
        object.__setattr__(self, "_object", qt_object)
        _proxies[id(qt_object)] = self

    def _property(self, name):
        require_checked(type(self).__name__, name)
        if not isinstance(self._object, QtCore.QObject):
            return None
        meta = self._object.metaObject()
        index = meta.indexOfProperty("objectName" if name == "name" else name)
        return meta.property(index) if index >= 0 else None

    def __getattr__(self, name):
        if name.startswith("_") or name in NOT_IN_PYTHONQT:
            raise AttributeError(f"{type(self).__name__} has no attribute named '{name}'")
        if found := self._property(name):
            return wrap(found.read(self._object))
        member = getattr(self._object, name)
        if isinstance(member, QtCore.SignalInstance):
            return Signal(self, name)
        return _positional_only(member) if callable(member) else member

    def __setattr__(self, name, value):
        if found := self._property(name):
            if not found.isWritable() or not self._object.setProperty(found.name(), raw(value)):
                raise AttributeError(f"Property '{name}' of {type(self).__name__} cannot be set to {value!r}")
        elif type(self) in _classes.values():
            raise AttributeError(f"'{name}' does not exist on {type(self).__name__}, and cannot be created")
        else:
            object.__setattr__(self, name, value)

    def className(self):
        return self._object.metaObject().className()

    def connect(self, signature, slot):
        """PythonQt only prints a wrong signature. Here it raises, so that a test notices."""
        signature = self._signature(signature)
        count = _argument_count(slot)
        connection = QtCore.QObject.connect(
            self._object, QtCore.SIGNAL(signature), lambda *arguments: slot(*map(wrap, arguments[:count]))
        )
        vars(self._object).setdefault("_connections", {})[signature, slot] = connection
        return True

    def disconnect(self, signature, slot):
        connection = vars(self._object).get("_connections", {}).pop((self._signature(signature), slot), None)
        return connection is not None and QtCore.QObject.disconnect(connection)

    def _signature(self, signature):
        """A stand-in declares a VTK pointer as ``object``."""
        require_checked(type(self).__name__, signature)
        signature = re.sub(r"vtk\w+\s*\*", "PyObject", signature)
        signature = QtCore.QMetaObject.normalizedSignature(signature).toStdString()
        if self._object.metaObject().indexOfSignal(signature) < 0:
            raise AttributeError(f"{type(self).__name__} has no signal {signature}")
        return signature


class Signal:
    """``widget.signal``: it connects the overload that is declared first, and cannot be emitted."""

    def __init__(self, proxy, name):
        meta = raw(proxy).metaObject()
        signatures = (meta.method(i).methodSignature().toStdString() for i in range(meta.methodCount()))
        signature = next(signature for signature in signatures if signature.startswith(f"{name}("))
        self.connect = lambda slot: proxy.connect(signature, slot)
        self.disconnect = lambda slot: proxy.disconnect(signature, slot)


class Namespace:
    """``qt.Qt``."""

    def __getattr__(self, name):
        return _class_member(QtCore.Qt, name)


def _qt_member(name):
    found = next((getattr(m, name) for m in (QtCore, QtGui, QtWidgets) if hasattr(m, name)), None)
    if isinstance(found, type) and issubclass(found, WRAPPED):
        return proxy_class(found)
    raise AttributeError(f"qt.{name} is not in the host. Check that PythonQt wraps it, then add it.")


def install():
    """Make ``qt`` and ``ctk`` importable."""
    qt, ctk = types.ModuleType("qt"), types.ModuleType("ctk")
    qt.__getattr__, qt.Qt = _qt_member, Namespace()
    sys.modules.update(qt=qt, ctk=ctk)
