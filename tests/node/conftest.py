"""Here the node runs the real engine."""

import pytest

from jigsaw_node import calibrator


@pytest.fixture(autouse=True, scope="session")
def compiled():
    calibrator.warm_up()  # Here, so that no node has to compile while a test waits for it.


@pytest.fixture
def engines(monkeypatch):
    """Lists the calibrators that are made. Each keeps the frames and commands that it took."""
    instances = []

    class Observed(calibrator.Calibrator):
        def __init__(self, **options):
            super().__init__(**options)
            self.updates, self.is_finished = [], False
            instances.append(self)

        def update(self, frames, command=None, stamp=None):
            super().update(frames, command, stamp)
            self.updates.append((frames, command))

        def finish(self):
            super().finish()
            self.is_finished = True

    monkeypatch.setattr(calibrator, "Calibrator", Observed)
    return instances
