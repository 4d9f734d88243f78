"""What the status says after a recording's end, a failed save or a restart."""

from types import SimpleNamespace

import pytest
from node_support import Manual, image, lensed_map

from jigsaw_node import Calibrator
from jigsaw_node.model.report import Report
from jigsaw_node.node.status import describe
from jigsaw_node.sources.split import Split
from jigsaw_node.sources.synchronizer import Synchronizer


@pytest.mark.parametrize(
    ("report", "phase", "warning", "advice"),
    [
        (Report("calibrated", "you can stop"), "running", None, "you can stop"),
        (Report("calibrated", "you can stop"), "running", "full", "it is not being saved"),
        (Report("mapped", "you can stop", final=True), "ended", "full", "it is not being saved"),
        (Report("calibrated", "go on"), "ended", None, "this result is final"),
        (Report("mapped", "go on", final=True), "ended", None, "this result is final"),
        (Report("mapped", "roll"), "ended", None, "it was not enough: roll"),
        (Report("mapped", "roll"), "running", "full", "roll"),
    ],
)
def test_nobody_is_told_to_stop_unsaved_or_to_go_on_after_the_end(report, phase, warning, advice):
    learner = SimpleNamespace(
        phase=phase, report=lambda: report, is_waiting_for_all=False, notice=None, refused=0
    )
    inputs = Synchronizer([Manual()])
    inputs.feeds[0].put(image(0), 1.0)
    status = describe(inputs, Split(), learner, warning)
    assert status["advice"].endswith(advice) and status["warning"] == warning


def test_a_resumed_calibration_has_its_field_of_view_before_and_after_a_frame():
    calibrator = Calibrator(resume=lensed_map())
    assert calibrator.report().fov_deg[0] == pytest.approx(70, abs=0.1)
    calibrator.update(image(0))
    assert calibrator.report().fov_deg[0] == pytest.approx(70, abs=0.1)
