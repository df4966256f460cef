"""Slice and 3D views on Slicer's displayable managers, and plot and table views that follow their nodes.

Each renders off screen, and only when Qt paints it.
"""

import numpy as np
import slicer
import vtk
from PySide6 import QtGui, QtWidgets
from vtk.util.numpy_support import vtk_to_numpy

SLICE_MANAGERS = """CrosshairDisplayableManager ModelSliceDisplayableManager SegmentationsDisplayableManager2D
    MarkupsDisplayableManager TransformsDisplayableManager2D ColorLegendDisplayableManager
    OrientationMarkerDisplayableManager RulerDisplayableManager"""
THREE_D_MANAGERS = """CameraDisplayableManager ViewDisplayableManager ModelDisplayableManager
    SegmentationsDisplayableManager3D MarkupsDisplayableManager TransformsDisplayableManager3D
    ColorLegendDisplayableManager OrientationMarkerDisplayableManager"""


class Canvas(QtWidgets.QWidget):
    def __init__(self):
        super().__init__()
        self.setSizePolicy(QtWidgets.QSizePolicy.Ignored, QtWidgets.QSizePolicy.Ignored)
        self.setMouseTracking(True)
        self._window = vtk.vtkRenderWindow()
        self._window.SetOffScreenRendering(True)
        self._window.SetMultiSamples(0)
        self._window.SetSize(400, 400)
        self._interactor = vtk.vtkGenericRenderWindowInteractor()
        self._interactor.SetRenderWindow(self._window)
        self._interactor.EnableRenderOff()
        self._renderer = vtk.vtkRenderer()
        self._window.AddRenderer(self._renderer)

    def _manage(self, factory, names, node):
        factory.SetMRMLApplicationLogic(slicer.app.applicationLogic())
        for name in names.split():
            if not factory.IsDisplayableManagerRegistered(f"vtkMRML{name}"):
                factory.RegisterDisplayableManager(f"vtkMRML{name}")
        self._managers = slicer.vtkMRMLDisplayableManagerGroup()
        self._managers.Initialize(factory, self._renderer)
        self._managers.SetMRMLDisplayableNode(node)
        self._managers.AddObserver("UpdateEvent", lambda *_: self.update())

    def _pixels(self):
        """[row, column, RGB], the top row first."""
        self._window.Render()
        width, height = self._window.GetSize()
        pixels = vtk.vtkUnsignedCharArray()
        self._window.GetPixelData(0, 0, width - 1, height - 1, 1, pixels, 0)
        return np.array(vtk_to_numpy(pixels).reshape(height, width, 3)[::-1], order="C")

    def paintEvent(self, event):
        pixels = self._pixels()
        height, width, _ = pixels.shape
        QtGui.QPainter(self).drawImage(0, 0, QtGui.QImage(pixels, width, height, 3 * width, QtGui.QImage.Format_RGB888))

    def resizeEvent(self, event):
        self._interactor.UpdateSize(max(self.width(), 1), max(self.height(), 1))

    def _mouse(self, event, name):
        self._interactor.SetEventInformationFlipY(int(event.position().x()), int(event.position().y()))
        self._interactor.InvokeEvent(name)

    def mousePressEvent(self, event):
        self._mouse(event, "LeftButtonPressEvent")

    def mouseReleaseEvent(self, event):
        self._mouse(event, "LeftButtonReleaseEvent")

    def mouseMoveEvent(self, event):
        self._mouse(event, "MouseMoveEvent")


class qMRMLSliceView(Canvas):
    def __init__(self, node, logic):
        super().__init__()
        self._logic = logic
        self._renderer.GetActiveCamera().ParallelProjectionOn()
        self._window.SetNumberOfLayers(2)
        self._manage(slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance(), SLICE_MANAGERS, node)
        self._mapper, self._actor = vtk.vtkImageMapper(), vtk.vtkActor2D()
        self._mapper.SetColorWindow(255)
        self._mapper.SetColorLevel(127.5)
        self._actor.SetMapper(self._mapper)
        self._actor.GetProperty().SetDisplayLocationToBackground()
        self._renderer.AddViewProp(self._actor)
        logic.AddObserver("ModifiedEvent", self._follow)
        self._follow()
        self._interactor.SetInteractorStyle(vtk.vtkInteractorStyleUser())
        self._style = slicer.vtkMRMLSliceViewInteractorStyle()
        self._style.SetSliceLogic(logic)
        self._style.SetDisplayableManagers(self._managers)
        self._style.SetInteractor(self._interactor)

    def _follow(self, *_):
        connection = self._logic.GetImageDataConnection()
        self._mapper.SetInputConnection(connection)
        self._actor.SetVisibility(connection is not None)
        self.update()

    def resizeEvent(self, event):
        super().resizeEvent(event)
        self._logic.ResizeSliceNode(*self._window.GetSize())


class qMRMLThreeDView(Canvas):
    def __init__(self, node):
        super().__init__()
        self._node = node
        self._manage(slicer.vtkMRMLThreeDViewDisplayableManagerFactory.GetInstance(), THREE_D_MANAGERS, node)
        self._interactor.SetInteractorStyle(vtk.vtkInteractorStyle3D())
        self._style = slicer.vtkMRMLThreeDViewInteractorStyle()
        self._style.SetDisplayableManagers(self._managers)
        self._style.SetInteractor(self._interactor)


class qMRMLPlotView(Canvas):
    """Draws with vtkChartXY, as the real one does, and skips a series that the real one would skip."""

    def __init__(self, node):
        super().__init__()
        self._node, self._chart, actor = node, vtk.vtkChartXY(), vtk.vtkContextActor()
        actor.GetScene().AddItem(self._chart)
        actor.GetScene().SetRenderer(self._renderer)
        self._renderer.AddActor(actor)
        self._renderer.SetBackground(1, 1, 1)
        node.AddObserver("ModifiedEvent", lambda *_: self.update())

    def paintEvent(self, event):
        self._chart.ClearPlots()
        if chart := self._node.GetPlotChartNode():
            for i in range(chart.GetNumberOfPlotSeriesNodes()):
                self._add(chart.GetNthPlotSeriesNode(i))
            self._label(chart)
        super().paintEvent(event)

    def _add(self, series):
        table, x, y = series.GetTableNode().GetTable(), series.GetXColumnName(), series.GetYColumnName()
        scattered = series.IsXColumnRequired()
        for name in (x, y) if scattered else (y,):
            assert table.GetColumnByName(name).IsNumeric(), f"Slicer cannot plot the column {name}"
        bars = series.GetPlotType() in (series.PlotTypeBar, series.PlotTypeScatterBar)
        plot = self._chart.AddPlot(vtk.vtkChart.BAR if bars else vtk.vtkChart.LINE)
        plot.SetUseIndexForXSeries(not scattered)
        plot.SetInputData(table, x if scattered else y, y)
        plot.SetLabel(series.GetName())
        plot.SetColorF(*series.GetColor())
        plot.SetWidth(series.GetLineWidth())
        plot.GetPen().SetLineType(series.GetLineStyle())
        if not bars:
            plot.SetMarkerStyle(series.GetMarkerStyle())
            plot.SetMarkerSize(series.GetMarkerSize())

    def _label(self, chart):
        self._chart.SetTitle(chart.GetTitle() or "")
        self._chart.GetTitleProperties().SetFontSize(chart.GetTitleFontSize())
        self._chart.SetShowLegend(chart.GetLegendVisibility())
        self._chart.GetLegend().GetLabelProperties().SetFontSize(chart.GetLegendFontSize())
        for letter, side in (("X", vtk.vtkAxis.BOTTOM), ("Y", vtk.vtkAxis.LEFT)):
            axis, automatic = self._chart.GetAxis(side), getattr(chart, f"Get{letter}AxisRangeAuto")()
            axis.SetTitle(getattr(chart, f"Get{letter}AxisTitle")() or "")
            axis.GetTitleProperties().SetFontSize(chart.GetAxisTitleFontSize())
            axis.GetLabelProperties().SetFontSize(chart.GetAxisLabelFontSize())
            axis.SetBehavior(axis.AUTO if automatic else axis.FIXED)
            axis.SetLogScale(getattr(chart, f"Get{letter}AxisLogScale")())
            if not automatic:
                axis.SetUnscaledRange(*getattr(chart, f"Get{letter}AxisRange")())
        self._chart.RecalculateBounds()


class qMRMLTableView(QtWidgets.QTableWidget):
    def __init__(self, node):
        super().__init__()
        self._node, self._shown = node, None
        self.setSizePolicy(QtWidgets.QSizePolicy.Ignored, QtWidgets.QSizePolicy.Ignored)
        self.horizontalHeader().setSectionResizeMode(QtWidgets.QHeaderView.ResizeToContents)
        node.AddObserver("ModifiedEvent", self._follow)
        self._follow()

    def _follow(self, *_):
        node = self._node.GetTableNode()
        if node and node is not self._shown:
            node.AddObserver("ModifiedEvent", self._follow)
        self._shown = node
        self.clear()
        self.setColumnCount(node.GetNumberOfColumns() if node else 0)
        self.setRowCount(node.GetNumberOfRows() if node else 0)
        for column in range(self.columnCount()):
            if node.GetUseColumnTitleAsColumnHeader():
                name = node.GetColumnName(column)
                self.setHorizontalHeaderItem(column, QtWidgets.QTableWidgetItem(node.GetColumnTitle(name) or name))
            for row in range(self.rowCount()):
                self.setItem(row, column, QtWidgets.QTableWidgetItem(node.GetCellText(row, column)))


class ViewWidget(QtWidgets.QWidget):
    """A view under its coloured title bar."""

    def __init__(self, node, view):
        super().__init__()
        self._node, self._view, self._bar = node, view, QtWidgets.QLabel(indent=6)
        self._bar.setFixedHeight(20)
        layout = QtWidgets.QVBoxLayout(self, spacing=0)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._bar)
        layout.addWidget(view, 1)
        node.AddObserver("ModifiedEvent", self._label)
        self._label()

    def _label(self, *_):
        style = f"background: {QtGui.QColor.fromRgbF(*self._node.GetLayoutColor()).name()}"
        if style != self._bar.styleSheet():
            self._bar.setStyleSheet(style)
        self._bar.setText(self._node.GetLayoutLabel())


class qMRMLSliceWidget(ViewWidget):
    def __init__(self, node):
        self._logic = logic = slicer.vtkMRMLSliceLogic()
        logic.SetMRMLApplicationLogic(slicer.app.applicationLogic())
        logic.SetMRMLScene(slicer.mrmlScene)
        logic.SetSliceNode(node)
        slicer.app.applicationLogic().GetSliceLogics().AddItem(logic)
        super().__init__(node, qMRMLSliceView(node, logic))

    def sliceLogic(self):
        return self._logic

    def sliceView(self):
        return self._view

    def mrmlSliceNode(self):
        return self._node

    def mrmlSliceCompositeNode(self):
        return self._logic.GetSliceCompositeNode()


class qMRMLThreeDWidget(ViewWidget):
    def __init__(self, node):
        self._logic = logic = slicer.vtkMRMLViewLogic()
        logic.SetMRMLApplicationLogic(slicer.app.applicationLogic())
        logic.SetMRMLScene(slicer.mrmlScene)
        logic.SetName(node.GetLayoutName())
        slicer.app.applicationLogic().GetViewLogics().AddItem(logic)
        super().__init__(node, qMRMLThreeDView(node))


class qMRMLPlotWidget(ViewWidget):
    def __init__(self, node):
        super().__init__(node, qMRMLPlotView(node))


class qMRMLTableWidget(ViewWidget):
    def __init__(self, node):
        super().__init__(node, qMRMLTableView(node))
