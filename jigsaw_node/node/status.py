"""The status message: the engine's report, and what the sources are doing."""

from dataclasses import asdict
from itertools import zip_longest
from typing import Any

from ..model.report import CameraReport, Report, without_none
from ..sources.split import Split
from ..sources.synchronizer import Synchronizer
from ..view.terminal import COMPILING, FINISHING, TROUBLES
from .learner import Learner

_BUSY = {"starting": "starting", "compiling": COMPILING, "finishing": FINISHING}


def describe(
    inputs: Synchronizer, split: Split, learner: Learner, warning: str | None
) -> dict[str, Any]:
    """Everything but the loop's rates and counts. `warning` is why no checkpoint is saved."""
    phase = learner.phase  # Before the report, so that `ended` never goes with an earlier one.
    report = learner.report()
    working = "moving" if report.moving else "still"
    conditions, complaints = [], []
    for source, feed in zip(inputs.sources, inputs.feeds, strict=True):
        condition, reason = feed.trouble or (working, None)
        if reason and (condition != "ended" or not inputs.has_ended or phase == "ended"):
            complaints.append(f"{source.name} {reason}")
        conditions.append(condition)

    is_learning = working in conditions and not learner.is_waiting_for_all
    worst_first = (*TROUBLES, "ended") if phase == "ended" else TROUBLES
    overall = next((c for c in worst_first if c in conditions and not is_learning), working)
    if overall in TROUBLES:
        advice = [*complaints, COMPILING if phase == "compiling" else None]
    else:
        outlook = _BUSY.get(phase) or _outlook(report, phase == "ended", warning is None)
        advice = [*complaints, inputs.imu_problem, learner.notice, outlook]

    # Until the engine reports on each camera, the whole's state is the best that is known.
    unreported = CameraReport(report.state, report.error_deg)
    cameras = [
        {"name": name, "source": condition, "dropped": feed.dropped}
        | without_none(asdict(own or unreported))
        for name, condition, feed, own in zip_longest(
            split.names([source.name for source in inputs.sources]),
            split.repeat(conditions),
            split.repeat(inputs.feeds),
            report.cameras,
        )
    ]
    return asdict(report) | {
        "source": overall,
        "advice": "; ".join(filter(None, advice)),
        "dropped": inputs.dropped + learner.refused,
        "cameras": cameras,
        "warning": warning,
    }


def _outlook(report: Report, has_ended: bool, is_saved: bool) -> str:
    """The engine's advice assumes that frames will go on coming, and that its map is kept."""
    if report.state != "calibrated" and not report.final:
        return f"it was not enough: {report.advice}" if has_ended else report.advice
    if not is_saved:
        return "download or `jigsaw get` the map before you stop, since it is not being saved"
    return "this result is final" if has_ended else report.advice
