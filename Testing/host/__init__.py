"""A stand-in for the Slicer desktop application, on Slicer's real scene, logics and displayable managers.

    pythonqt.py      ``qt``, as strict as PythonQt
    checked.py       the members of Qt, CTK and Slicer that the modules may use
    standins/        CTK and qMRML widgets, dialogs and Slicer's Python helpers. Every file there is loaded
    views.py         slice, 3D, plot and table views
    layout.py        the layout manager
    application.py   ``slicer.app``, the main window, and loading a scripted module
    fixtures.py      the pytest fixture ``app``
    selftests.py     runs the self-tests of an installed extension
    cmake/           what ``find_package(Slicer)`` provides

A stand-in offers only what the real class's header exposes to Python: properties, slots and Q_INVOKABLE methods.
"""

from functools import cache


@cache
def start():
    """Start the application, once per process. Until then nothing of Qt or Slicer is imported."""
    from host.application import Host

    return Host()
