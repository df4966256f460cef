"""What this panel's sections share."""

import slicer
from slicer.i18n import tr as _

from MotionModelVariationLib.logic import MotionModelVariationLogic
from SlicerJobsLib.section import Section


class CourseSection(Section):
    logic: MotionModelVariationLogic

    def may_replace_course(self) -> bool:
        question = _("Replace the fractions, tumour, settings and results in the panel? No file is deleted.")
        return not (self.logic.state.fractions or self.logic.results) or slicer.util.confirmOkCancelDisplay(question)
