"""Recordings read side by side, and ahead of the engine."""

import itertools
import logging
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from .recording import Recording

log = logging.getLogger(__name__)

BATCH_FRAMES = 64  # As many as the engine folds in at once, so decoding fills that pause.
BATCH_BYTES = 24 << 20

Frames = list[np.ndarray | None]


def read_together(recordings: Sequence[Recording]) -> Generator[Frames, None, None]:
    """Frames paired by index, with None once a recording has ended. Close it when done."""
    moments = itertools.zip_longest(*recordings)
    ended: set[int] = set()
    with ThreadPoolExecutor(1, "decoder") as decoder:
        upcoming = decoder.submit(_batch, moments)
        while batch := upcoming.result():
            upcoming = decoder.submit(_batch, moments)
            for frames in batch:
                for index, frame in enumerate(frames):
                    if frame is None and index not in ended:
                        ended.add(index)
                        name = recordings[index].name
                        log.warning("%s ends before the others; all must start together", name)
                yield frames


def _batch(moments: Iterator[tuple[np.ndarray | None, ...]]) -> list[Frames]:
    batch: list[Frames] = []
    size = 0
    for frames in moments:
        batch.append(list(frames))
        size += sum(frame.nbytes for frame in frames if frame is not None)
        if len(batch) == BATCH_FRAMES or size >= BATCH_BYTES:
            break
    return batch
