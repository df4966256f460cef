"""2. Tumour: an ROI or a segment on the reference fraction."""

import slicer
from slicer.i18n import tr as _

from MotionModelVariationLib import tumour
from MotionModelVariationLib.panel.section import CourseSection
from SlicerJobsLib.jobs import Job
from SlicerJobsLib.section import CHOSEN, CLICKED, offer, say


class TumourSection(CourseSection):
    def connect(self) -> None:
        ui = self.ui
        ui.tumourBox.setMRMLScene(slicer.mrmlScene)
        self.on(ui.previewButton, CLICKED, lambda: self.logic.runner.start(self._preview()))
        self.on(ui.placeButton, CLICKED, lambda: self.logic.runner.start(self._place()))
        # The selector also changes by itself, as scenes load and close. This signal is the user's alone.
        self.on(ui.tumourBox, "nodeActivated(vtkMRMLNode*)", self._choose_node)
        self.on(ui.segmentBox, CHOSEN, self._choose_segment)

    def draw(self) -> None:
        ui, state = self.ui, self.logic.state
        segments = tumour.segments(state.tumour)
        ui.previewButton.enabled = ui.placeButton.enabled = bool(state.fractions)
        ui.tumourBox.setCurrentNode(state.tumour)
        ui.segmentBox.visible = ui.segmentCaption.visible = bool(segments)
        offer(ui.segmentBox, segments, state.segment_id)
        hint = ""
        if state.tumour and state.tumour.IsA(tumour.ROI):
            placed = min(state.tumour.GetSize()) > 0
            hint = (
                _("Drag the box's handles until it just holds the tumour.")
                if placed
                else _("Scroll to the tumour, and click two opposite corners of a box around it.")
            )
        say(ui.tumourHintLabel, tumour.doubt(state) or hint)

    def _preview(self) -> Job:
        tumour.show_on((yield from self.logic.preview()), self.logic.state)
        self.logic.state.confirm_tumour()

    def _place(self) -> Job:
        yield from self._preview()
        state = self.logic.state
        if state.tumour and state.tumour.IsA(tumour.ROI):
            state.tumour.GetDisplayNode().SetVisibility(False)
        state.tumour = tumour.new_roi()
        tumour.start_placing(state.tumour)

    def _choose_node(self) -> None:
        node, state = self.ui.tumourBox.currentNode(), self.logic.state
        with slicer.util.NodeModify(state.node):
            state.tumour = node
            segments = list(tumour.segments(node))
            state.segment_id = segments[0] if len(segments) == 1 else ""

    def _choose_segment(self) -> None:
        self.logic.state.segment_id = self.ui.segmentBox.itemData(self.ui.segmentBox.currentIndex)
