"""What this panel's sections share."""

import slicer
from slicer.i18n import tr as _

from MotionModelVariationLib import layouts
from MotionModelVariationLib.logic import MotionModelVariationLogic
from SlicerJobsLib.jobs import Job
from SlicerJobsLib.section import Section


class CourseSection(Section):
    logic: MotionModelVariationLogic

    def start_and_show(self, job: Job) -> None:
        """Start a job that ends with new results, and make room for them when it does."""

        def then_show() -> Job:
            results = yield from job
            self.ui.loadSection.collapsed = self.ui.tumourSection.collapsed = self.ui.advancedGroup.collapsed = True
            self.ui.resultsSection.collapsed = False
            layouts.show_results(len(results.days))

        self.logic.runner.start(then_show())

    def may_replace_course(self) -> bool:
        question = _("Replace the fractions, tumour, settings and results in the panel? No file is deleted.")
        return not (self.logic.state.fractions or self.logic.results) or slicer.util.confirmOkCancelDisplay(question)
