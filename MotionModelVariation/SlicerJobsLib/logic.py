"""What each module's logic starts from: a job runner, its state in the scene, and the results that it refers to."""

import json
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from SlicerJobsLib.jobs import Job, JobRunner


class SceneState:
    """A typed window on the parameter node."""

    format_version: int

    def __init__(self, find_node: Callable[[], Any]) -> None:
        self._find_node = find_node

    @property
    def node(self) -> Any:
        """Looked up each time, since clearing the scene may replace it."""
        return self._find_node()

    @property
    def is_newer(self) -> bool:
        """Whether a later version of the module saved it."""
        return int(self.node.GetParameter("format_version") or self.format_version) > self.format_version

    def reference(self, role: str) -> Any:
        return self.node.GetNodeReference(role)

    def refer(self, role: str, node: Any) -> None:
        """Unlike a stored id, a reference survives the renumbering of nodes when a scene is loaded."""
        self.node.SetNodeReferenceID(role, node.GetID() if node else None)

    def _read(self, name: str, default: Any) -> Any:
        text = self.node.GetParameter(name)
        return json.loads(text) if text else default

    def _write(self, name: str, value: Any) -> None:
        with slicer.util.NodeModify(self.node) as node:
            node.SetParameter("format_version", str(self.format_version))
            node.SetParameter(name, json.dumps(value))


S = TypeVar("S", bound=SceneState)
R = TypeVar("R")


class JobLogic(ScriptedLoadableModuleLogic, Generic[S, R]):
    """``results_of`` wraps a node, and keeps it as ``node``."""

    def __init__(self, state_of: Callable[[Callable[[], Any]], S], results_of: Callable[[Any], R]) -> None:
        super().__init__()
        self.runner = JobRunner()
        self.state = state_of(self.getParameterNode)
        self._results_of = results_of
        self._results: Any = None

    @property
    def results(self) -> R | None:
        node = self.state.reference("results")
        if not self._results or self._results.node is not node:
            self._results = self._results_of(node) if node else None
        return self._results

    def wait(self, job: Job) -> Any:
        """Block until the job ends, and return what it returns."""
        return self.runner.run(job)
