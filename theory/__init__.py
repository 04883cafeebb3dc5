"""What is true: problems, formulas, bounds and quadrature."""

from theory.basics import Array, InputError, Integral
from theory.distributions import Atoms, ball, density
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
from theory.losses import bayes_risk, nn_risk
from theory.nearest import (
    bayes_error,
    cover_hart,
    cover_hart_inverse,
    knn_bound,
    knn_error,
    nn_error,
    noisy_nn_error,
    root_k_bound,
)
from theory.problems import Problem, load_problem
from theory.rejecting import ChowCurve, chow_point, chow_risk, edit_reject_rates, reject_rates, risk
from theory.weights import weighted_error

__all__ = [
    "Array", "Atoms", "ChowCurve", "InputError", "Integral", "Problem", "ball", "bayes_error",
    "bayes_risk", "best_linear", "chow_point", "chow_risk", "cover_hart", "cover_hart_inverse",
    "density", "edit_reject_rates", "edited_error", "edited_posterior", "finite_knn_error",
    "finite_reject_rates", "fisher_excess", "knn_bound", "knn_error", "linear_error",
    "load_problem", "nn_error", "nn_risk",
    "noisy_nn_error", "perceptron_bound", "population_fisher",
    "population_mse", "reject_rates", "risk", "root_k_bound", "weighted_error",
    "worst_edited_ratio",
]  # fmt: skip
