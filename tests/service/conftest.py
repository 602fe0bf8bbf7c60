import pytest
from services import Served

from streamrnn.service import metrics
from streamrnn.service.access import TOKEN


@pytest.fixture
def served(tmp_path, monkeypatch):
    """Starts a command with --listen, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv(TOKEN, raising=False)
    monkeypatch.setattr(metrics, "LARGEST_SHARE", 1e9)
    started = []

    def start(line):
        started.append(Served(line, monkeypatch))
        return started[-1]

    yield start
    assert [each.close() for each in started] == [0] * len(started)
