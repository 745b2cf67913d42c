import pytest


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # threads that wait for each other crawl on a busy machine


@pytest.fixture(autouse=True)
def no_backoff(monkeypatch):
    monkeypatch.setattr("experts.models.endpoint._FIRST_WAIT", 0)
