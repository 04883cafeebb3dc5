import pytest

from montecarlo.sweeps.tally import Tally


@pytest.fixture
def path(tmp_path):
    return tmp_path / "results.csv"


@pytest.fixture
def simulated(monkeypatch):
    """The n of every cell that is run."""
    sizes, original = [], Tally.__init__

    def record(self, cells, *rest):
        sizes.extend(cell.n for cell in cells)
        original(self, cells, *rest)

    monkeypatch.setattr(Tally, "__init__", record)
    return sizes
