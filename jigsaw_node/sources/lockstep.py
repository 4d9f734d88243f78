"""Recordings read side by side, and ahead of the engine."""

import logging
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from .moments import Moment, earliest
from .recording import Recording

log = logging.getLogger(__name__)

BATCH_MOMENTS = 64
BATCH_BYTES = 6 << 20  # More falls out of the cache before the engine gets to it.


def read_moments(
    recordings: Sequence[Recording], commands: Iterable[int | None] = ()
) -> Generator[Moment, None, None]:
    """Every frame once, paired by stamps, or by index unless all have times. Close it when done.

    `commands` go with the first recording's frames.
    """
    moments = _merge(recordings, iter(commands))
    with ThreadPoolExecutor(1, "decoder") as decoder:
        upcoming = decoder.submit(_batch, moments)
        while batch := upcoming.result():
            upcoming = decoder.submit(_batch, moments)
            yield from batch


def _merge(recordings: Sequence[Recording], commands: Iterator[int | None]) -> Iterator[Moment]:
    readers = [recording.read() for recording in recordings]
    periods_s = [1 / recording.fps for recording in recordings]
    heads = {camera: head for camera, each in enumerate(readers) if (head := next(each, None))}
    alone = dict.fromkeys(range(len(readers)), 0)  # Moments since each recording ended.
    while heads:
        stamps = {camera: stamp for camera, (_, stamp) in heads.items() if stamp is not None}
        chosen = earliest(stamps, periods_s) if len(stamps) == len(heads) else list(heads)
        taken = [heads[camera] if camera in chosen else (None, None) for camera in alone]
        command = next(commands, None) if 0 in chosen else None
        yield Moment([frame for frame, _ in taken], [stamp for _, stamp in taken], command)
        for camera in alone.keys() - heads.keys():
            alone[camera] += 1
        for camera in chosen:
            del heads[camera]
            if head := next(readers[camera], None):
                heads[camera] = head
    for camera, count in alone.items():
        if count * min(periods_s) > 1:
            log.warning("%s ends before the others, by %d frames", recordings[camera].name, count)


def _batch(moments: Iterator[Moment]) -> list[Moment]:
    batch: list[Moment] = []
    size = 0
    for moment in moments:
        batch.append(moment)
        size += sum(frame.nbytes for frame in moment.frames if frame is not None)
        if len(batch) == BATCH_MOMENTS or size >= BATCH_BYTES:
            break
    return batch
