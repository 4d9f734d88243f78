"""The evidence on one camera or rig, and the one rule by which it is believed.

A calibration is judged on footage that it was not fitted to: the evidence is split in two at each
point in time, and the older part's calibration is compared with the newer part's. If they disagree,
it is refuted. If they agree, and each could have told alone, it is confirmed. Otherwise nothing has
been learned about it.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..bundle.camera_model import READOUT, ROTATION
from ..bundle.evidence import Disagreement, total
from ..bundle.priors import Posterior, Prior
from ..bundle.solver import Gaussian, Rig
from ..bundle.uncertainty import Sensitivity, deviation_deg, rays_of
from ..numerics.statistics import SIGNIFICANT, SUSPECT

log = logging.getLogger(__name__)

# Rays count as true when their error is under this share of their mean angle from the centre.
# That is half a degree for an ordinary webcam, several times better than a guess at its lens.
TRUE_ENOUGH = 0.025
# Entries that are kept apart. Older ones are summed, so memory is bounded.
MAX_ENTRIES = 16
# Disagreements that are remembered, and one that is assumed: young fits have the longest tails.
MAX_SCORES, FIRST_SCORE = 32, (8.0, 4.0)
# Neighbouring blocks share their scene and its biases, so they agree better than most.
MIN_DISPERSION = 0.5
# A calibration that is refuted within this many blocks may have been one of a wandering lens.
SHORT_LIVED = 5
# A bias that all footage shares shows in no disagreement. It is taken to be this many times the
# angle by which observations miss, and more where tracks have fewer observations than this: their
# landmarks absorb the errors, and pass them on to the lens.
BIAS, LONG_TRACK = 2.0, 8


class Standing(Enum):
    CANDIDATE = "fitted, but not yet confirmed"
    CONFIRMED = "confirmed, and not refuted since"
    REFUTED = "refuted, and no new calibration is confirmed yet"


class Entry(NamedTuple):
    """What the footage up to `stamp` said. An earlier run's calibration has no stamp.

    Attributes:
        residual_deg, noise: By how much its observations usually missed: as an angle, and in the
            tracker's standard deviations.
        track_length: The mean observations of a landmark.
    """

    evidence: Gaussian
    stamp: float | None
    residual_deg: float = 0.0
    noise: float = 0.0
    track_length: float = LONG_TRACK


@dataclass(frozen=True)
class Ledger:
    """A value: each change returns a new one.

    Attributes:
        guess: The rig to set out from while there are no entries.
        probes: Some of each camera's points, on which errors are measured.
        entries: Oldest first.
        scores: The chi-square and the freedom of each entry's disagreement with those before it.
        refuted: The entries that were set aside, and last the one that spoke against them.
        verified_at: The stamp of the last entry that confirmed the calibration.
        restarts: How often entries were set aside, or taken up again.
        age: Entries added since the last refutation.
    """

    guess: Rig
    prior: Prior
    probes: Sequence[np.ndarray]
    standing: Standing = Standing.CANDIDATE
    entries: tuple[Entry, ...] = ()
    scores: tuple[tuple[float, float], ...] = ()
    refuted: tuple[Entry, ...] = ()
    verified_at: float | None = None
    restarts: int = 0
    age: int = 0

    @cached_property
    def dispersion(self) -> float:
        """How many times more the entries disagree than their own covariances say. Residuals that
        the picture's noise cannot explain are systematic, so they set a floor."""
        chi_square, freedom = np.sum([FIRST_SCORE, *self.scores], 0)
        noise = float(np.median([x.noise for x in self.entries] or 0))
        return max(float(chi_square / freedom), noise, MIN_DISPERSION)

    @cached_property
    def evidence(self) -> Gaussian:
        return self._sum(self.entries) if self.entries else self.prior.gaussian.scaled(0)

    @cached_property
    def posterior(self) -> Posterior:
        return self.prior.posterior(self.evidence)

    @cached_property
    def rig(self) -> Rig:
        return (
            replace(self.guess, parameters=self.posterior.parameters)
            if self.entries
            else self.guess
        )

    @cached_property
    def sensitivity(self) -> Sensitivity:
        return Sensitivity(self.rig, self.probes)

    @property
    def residual_deg(self) -> float:
        return float(np.median([x.residual_deg for x in self.entries if x.stamp is not None] or 0))

    @property
    def good_noise(self) -> float:
        """A fit that leaves no more is about as good as any has been, and in no false minimum."""
        return 1.1 * min((x.noise for x in self.entries if x.stamp is not None), default=0)

    @cached_property
    def bias_deg(self) -> float:
        """What the covariance leaves out: the tracker's bias; how much the rays depend on the
        lens's being as regular as the prior has it; a change that is not yet certain; and any
        further spread between the entries."""
        supple = self.prior.suppler.posterior(self.evidence).parameters
        irregular = self.sensitivity.effect_deg(supple - self.posterior.parameters)
        odds, moved_deg = self._changes
        doubt = np.sqrt(odds @ moved_deg**2 / (1 + odds.sum()))
        spread = np.sqrt(max(self._spread_deg**2 - self._fitted_deg**2, 0))
        length = np.median([x.track_length for x in self.entries] or LONG_TRACK)
        tracks = BIAS * self.residual_deg * max(LONG_TRACK / length, 1) ** 1.5
        return float(np.linalg.norm([tracks, irregular, max(doubt, spread)]))

    @cached_property
    def _fitted_deg(self) -> float:
        return self.sensitivity.error_deg(self.posterior)

    @property
    def _spread_deg(self) -> float:
        """The sandwich estimate of the error, from how hard each entry pulls at the rays. The
        dispersion pools all parameters, and so hides a disagreement about the one that matters."""
        pulls = [
            self.sensitivity.effect_deg(self.posterior.pull(x.evidence)) / self.dispersion
            for x in self.entries
        ]
        return float(np.linalg.norm(pulls) * np.sqrt(len(pulls) / max(len(pulls) - 1, 1)))

    @cached_property
    def _changes(self) -> tuple[np.ndarray, np.ndarray]:
        """The odds that the rig changed after each entry, and how far off its rays then are."""
        splits, now = self._splits(self.entries), self.rig.parameters
        odds = np.exp([min(split.excess - SUSPECT, 50) / 2 for split in splits])
        return odds, np.array(
            [self.sensitivity.effect_deg(x.newer.parameters - now) for x in splits]
        )

    @property
    def suspected_at(self) -> float | None:
        """The stamp after which the rig has changed, if that is as likely as not."""
        odds, _ = self._changes
        return self.entries[odds.argmax()].stamp if odds.sum() > 1 else None

    @property
    def is_telling(self) -> bool:
        """Whether it knows the rig well enough for new footage to be tried through it."""
        return self.error_deg < 2 * self.tolerable_deg

    @cached_property
    def error_deg(self) -> float:
        return float(np.hypot(self._fitted_deg, self.bias_deg))

    @property
    def is_saturated(self) -> bool:
        """Whether its error is mostly bias, so that it is not worth wringing more from footage."""
        return self.error_deg < 1.2 * BIAS * self.residual_deg

    @property
    def tolerable_deg(self) -> float:
        return TRUE_ENOUGH * self.sensitivity.spread_deg

    def add(self, entry: Entry) -> "Ledger":
        """Judge the calibration by a new entry, and then learn from it."""
        entries = (*self.entries, entry)
        if self.refuted and self._was_a_stray(entry):
            log.info("the footage agrees with the earlier calibration again")
            return replace(
                self,
                entries=self.refuted[:-1] + self.entries,
                refuted=(),
                restarts=self.restarts + 1,
            ).add(entry)
        splits = self._splits(entries)
        # A block or two may be strays, so they need twice the evidence. The claim widens meanwhile.
        against = [
            split.chi_square * self._refutes(split, SIGNIFICANT * (1 + (n >= len(splits) - 2)))
            for n, split in enumerate(splits)
        ]
        if any(against):
            # Later entries were fitted near a wrong rig, so none of them is kept.
            first = int(np.argmax(against)) + 1
            log.info("the footage up to %.1f s refutes the calibration", entries[first].stamp)
            log.debug("chi-square %.0f; change %s", max(against), splits[first - 1].change.round(4))

            scores = self._scored(splits[first - 1]) if self.age < SHORT_LIVED else self.scores
            kept = (), scores, entries[: first + 1]
            return Ledger(
                self.rig,
                self.prior,
                self.probes,
                Standing.REFUTED,
                *kept,
                restarts=self.restarts + 1,
            )
        # Against the footage just before it, so that a step raises only one score.
        scores = self._scored(self._compare(entries[-2:-1], [entry])) if splits else self.scores
        grown = replace(self, entries=entries, scores=scores, age=self.age + 1).widened()
        unseen = [
            self.verified_at is None or (e.stamp or 0) > self.verified_at for e in entries[1:]
        ]
        if any(new and grown._confirms(s) for s, new in zip(splits, unseen, strict=True)):
            grown = replace(grown, verified_at=entry.stamp)
        return grown._promoted()._folded()

    def is_doubted_by(self, entry: Entry) -> bool:
        return bool(self.entries) and self._compare(self.entries, [entry]).excess > SUSPECT

    def widened(self) -> "Ledger":
        prior = self.prior.widened(self.evidence)
        return self if prior is self.prior else replace(self, prior=prior)

    def without(self, start: float, end: float = np.inf) -> "Ledger":
        """Without the entries that were stamped after `start`, up to `end`."""
        kept = [x for x in self.entries if x.stamp is None or not start < x.stamp <= end]
        return replace(self, entries=tuple(kept))

    def revised(self, entry: Entry, start: float) -> "Ledger":
        """With `entry` in place of those on the same footage, which began at `start`."""
        entries = [*self.without(start, entry.stamp or np.inf).entries, entry]
        entries.sort(key=lambda x: -np.inf if x.stamp is None else x.stamp)
        return replace(self, entries=tuple(entries)).widened()._promoted()

    def _scored(self, found: Disagreement) -> tuple[tuple[float, float], ...]:
        score = min(found.chi_square, 3 * SIGNIFICANT) * self.dispersion, found.freedom
        return (*self.scores, score)[-MAX_SCORES:]

    def _promoted(self) -> "Ledger":
        if self.standing is Standing.CONFIRMED or self.verified_at is None:
            return self
        precise = self.error_deg < self.tolerable_deg
        return replace(self, standing=Standing.CONFIRMED, refuted=()) if precise else self

    def _sum(self, entries: Sequence[Entry]) -> Gaussian:
        return total([entry.evidence for entry in entries]).scaled(1 / self.dispersion)

    def _splits(self, entries: Sequence[Entry]) -> list[Disagreement]:
        return [self._compare(entries[:n], entries[n:]) for n in range(1, len(entries))]

    def _compare(self, older: Sequence[Entry], newer: Sequence[Entry]) -> Disagreement:
        return Disagreement.between(self._sum(older), self._sum(newer), self.centred, self.metric)

    @cached_property
    def centred(self) -> Prior:
        """The prior for footage that is to judge the rig. It knows the readouts: smooth motion
        cannot show them, and the noise in its velocities would pull them to zero."""
        sigmas, readouts = self.prior.sigmas.copy(), np.s_[:, READOUT:ROTATION]
        sigmas[readouts] = self.posterior.sigmas[readouts]
        return replace(self.prior, mean=self.rig.parameters, sigmas=sigmas)

    @cached_property
    def metric(self) -> np.ndarray:
        """As `Sensitivity.metric`, in units of the bias that differs between stretches of footage.
        That is taken to be half of it, in mean square."""
        return 2 * self.sensitivity.metric / (np.radians(BIAS * self.residual_deg) ** 2 + 1e-12)

    def _refutes(self, split: Disagreement, excess: float = SIGNIFICANT) -> bool:
        """A difference must be both significant, and more than the older rays claimed."""
        if not split.excess > excess:
            return False
        rigs = (replace(self.guess, parameters=x.parameters) for x in (split.older, split.newer))
        claimed = np.hypot(self.sensitivity.error_deg(split.older), BIAS * self.residual_deg)
        return deviation_deg(*(rays_of(rig, self.probes) for rig in rigs)) > 2 * claimed

    def _confirms(self, split: Disagreement) -> bool:
        errors = (self.sensitivity.error_deg(side) for side in (split.older, split.newer))
        return max(errors) < 2 * self.tolerable_deg

    def _was_a_stray(self, entry: Entry) -> bool:
        """Whether the footage since a refutation sides with what was refuted."""
        since = (*self.entries, entry)
        old = self._compare(self.refuted[:-1], since)
        dissent = self._compare(self.refuted[-1:], since)
        return not self._refutes(old) and dissent.chi_square > old.chi_square + SIGNIFICANT / 4

    def _folded(self) -> "Ledger":
        if len(self.entries) <= MAX_ENTRIES:
            return self
        one, other, *rest = self.entries
        return replace(
            self, entries=(other._replace(evidence=one.evidence + other.evidence), *rest)
        )
