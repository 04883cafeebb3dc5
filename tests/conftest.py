import pytest

from montecarlo.sweeps.stopping import Series


@pytest.fixture
def path(tmp_path):
    return tmp_path / "results.csv"


@pytest.fixture
def simulated(monkeypatch):
    """The n of every cell that is run."""
    sizes, original = [], Series.__init__

    def record(self, cells, *rest):
        sizes.extend(cell.n for cell in cells)
        original(self, cells, *rest)

    monkeypatch.setattr(Series, "__init__", record)
    return sizes
