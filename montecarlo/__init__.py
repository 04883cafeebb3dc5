"""What is observed: rules on arrays, sweeps, figures, and claims judged by simulation.

Each name is imported on first use, so that numba, pandas and matplotlib load only when needed.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "rules.reject": ["REJECT"],
    "estimators.nearest": ["KNN", "Reject"],
    "estimators.editing": ["Wilson", "Holdout", "Multiedit", "Condense", "EditReject"],
    "estimators.linear": ["Fisher", "LeastSquares", "Perceptron", "FewestErrors"],
    "engines.estimate": ["Estimate"],
    "sweeps": ["sweep", "read_results", "SweepFailed"],
    "sweeps.exact": ["theory_rows"],
    "sweeps.tradeoff": ["best_reject_rule"],
    "sweeps.true_limit": ["ErrorCurve"],
    "plotting.results": ["plot", "plot_curves", "plot_heat_map"],
    "claims": ["claim", "verify", "Reading", "Interrupted"],
    "report": ["write_report"],
}
__all__ = [name for names in _HOMES.values() for name in names]


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"montecarlo.{home}"), name)
    raise AttributeError(f"module 'montecarlo' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
