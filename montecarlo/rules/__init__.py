"""The rules. Each is one module, which is found here and needs no entry in any list."""

import inspect
import pkgutil
from importlib import import_module
from typing import TYPE_CHECKING

from montecarlo.rules.rule import Rule

if TYPE_CHECKING:  # which cannot see what is loaded below; naming a module shows its parameters
    from . import condense, edit_reject, fewest_errors, fisher, holdout, knn  # noqa: I001, F401
    from . import ho_kashyap, least_squares, multiedit, perceptron, reject, wilson  # noqa: F401

RULES: dict[str, type[Rule]] = {
    rule.name: rule
    for module in pkgutil.iter_modules(__path__)
    for _, rule in inspect.getmembers(import_module(f"{__name__}.{module.name}"), inspect.isclass)
    if issubclass(rule, Rule) and rule.name
}
