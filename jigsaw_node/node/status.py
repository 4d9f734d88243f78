"""The status message: the engine's report, and what the sources are doing."""

from dataclasses import asdict
from typing import Any

from ..sources.rig import Rig
from ..view.terminal import COMPILING, FINISHING
from .learner import Learner

_BUSY = {"starting": "starting", "compiling": COMPILING, "finishing": FINISHING}
_WORST_FIRST = ("absent", "stalled", "ended")


def describe(rig: Rig, learner: Learner) -> dict[str, Any]:
    """Everything but the rates and counts that the loop keeps."""
    phase = learner.phase  # Before the report, so that `ended` never goes with an earlier one.
    report = learner.report()
    working = "moving" if report.moving else "still"
    cameras, conditions, complaints = [], [], []
    for camera, feed in zip(rig.sources, rig.feeds, strict=True):
        condition, reason = feed.trouble or (working, None)
        if reason and (condition != "ended" or not rig.has_ended or phase == "ended"):
            complaints.append(f"{camera.name} {reason}")
        conditions.append(condition)
        cameras.append({"name": camera.name, "source": condition, "dropped": feed.dropped})

    is_learning = working in conditions and not learner.is_waiting_for_all
    source = next((c for c in _WORST_FIRST if c in conditions and not is_learning), working)
    if source == "ended" and phase != "ended":
        source = working
    if source in ("absent", "stalled"):
        advice = [*complaints, COMPILING if phase == "compiling" else None]
    else:
        advice = [*complaints, learner.notice, _BUSY.get(phase, report.advice)]
    return asdict(report) | {
        "source": source,
        "advice": "; ".join(filter(None, advice)),
        "dropped": rig.dropped + learner.refused,
        "cameras": cameras,
    }
