"""What is observed: rules on arrays, sweeps, figures, and claims judged by simulation.

These names load on first use, and so do numba, pandas and matplotlib.
"""

lazy from montecarlo.brackets import Bracket as Bracket
lazy from montecarlo.brackets import bracket as bracket
lazy from montecarlo.claims import Interrupted as Interrupted
lazy from montecarlo.claims import Reading as Reading
lazy from montecarlo.claims import claim as claim
lazy from montecarlo.claims import verify as verify
lazy from montecarlo.engines.estimate import Estimate as Estimate
lazy from montecarlo.estimators import KNN as KNN
lazy from montecarlo.estimators import Condense as Condense
lazy from montecarlo.estimators import EditReject as EditReject
lazy from montecarlo.estimators import FewestErrors as FewestErrors
lazy from montecarlo.estimators import Fisher as Fisher
lazy from montecarlo.estimators import HoKashyap as HoKashyap
lazy from montecarlo.estimators import Holdout as Holdout
lazy from montecarlo.estimators import LeastSquares as LeastSquares
lazy from montecarlo.estimators import Multiedit as Multiedit
lazy from montecarlo.estimators import Perceptron as Perceptron
lazy from montecarlo.estimators import Reject as Reject
lazy from montecarlo.estimators import Wilson as Wilson
lazy from montecarlo.figures.bounds import plot_cover_hart as plot_cover_hart
lazy from montecarlo.figures.bounds import plot_knn_bounds as plot_knn_bounds
lazy from montecarlo.figures.bracket import plot_bracket as plot_bracket
lazy from montecarlo.figures.decisions import plot_boundary as plot_boundary
lazy from montecarlo.figures.decisions import plot_editing as plot_editing
lazy from montecarlo.figures.problem import plot_problem as plot_problem
lazy from montecarlo.figures.rejects import plot_reject as plot_reject
lazy from montecarlo.plotting.results import plot as plot
lazy from montecarlo.plotting.results import plot_curves as plot_curves
lazy from montecarlo.plotting.results import plot_heat_map as plot_heat_map
lazy from montecarlo.report import write_report as write_report
lazy from montecarlo.rules.labels import REJECT as REJECT
lazy from montecarlo.rules.parameters import Parameter as Parameter
lazy from montecarlo.rules.rule import Model as Model
lazy from montecarlo.rules.rule import Rule as Rule
lazy from montecarlo.sweeps import SweepFailed as SweepFailed
lazy from montecarlo.sweeps import read_results as read_results
lazy from montecarlo.sweeps import sweep as sweep
lazy from montecarlo.sweeps.exact import theory_rows as theory_rows
lazy from montecarlo.sweeps.studies import best_k as best_k
lazy from montecarlo.sweeps.studies import slopes as slopes
lazy from montecarlo.sweeps.tradeoff import best_reject_rule as best_reject_rule
lazy from montecarlo.sweeps.true_limit import ErrorCurve as ErrorCurve
