"""What is true: problems, formulas, bounds and quadrature."""

from theory.basics import Array, InputError, Integral
from theory.editing import edited_error, edited_posterior, worst_edited_ratio
from theory.finite import finite_knn_error, finite_reject_rates
from theory.linear import (
    best_linear,
    fisher_excess,
    linear_error,
    perceptron_bound,
    population_fisher,
    population_mse,
)
from theory.nearest import (
    bayes_error,
    cover_hart,
    cover_hart_inverse,
    knn_bound,
    knn_error,
    nn_error,
    root_k_bound,
)
from theory.problems import Problem, load_problem
from theory.rejecting import ChowCurve, chow_point, chow_risk, edit_reject_rates, reject_rates, risk

__all__ = [
    "Array", "ChowCurve", "InputError", "Integral", "Problem", "bayes_error", "best_linear",
    "chow_point", "chow_risk", "cover_hart", "cover_hart_inverse", "edit_reject_rates",
    "edited_error", "edited_posterior", "finite_knn_error", "finite_reject_rates", "fisher_excess",
    "knn_bound", "knn_error", "linear_error", "load_problem", "nn_error", "perceptron_bound",
    "population_fisher", "population_mse", "reject_rates", "risk", "root_k_bound",
    "worst_edited_ratio",
]  # fmt: skip
