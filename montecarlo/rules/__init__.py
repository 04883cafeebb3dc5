"""The rules. Each is one module, which is found here and needs no entry in any list."""

import inspect
import pkgutil
from importlib import import_module
from typing import TYPE_CHECKING, Any

from montecarlo.rules.rule import Rule

if TYPE_CHECKING:

    def __getattr__(module: str) -> Any:
        """Every module is loaded below, which a type checker cannot see."""


RULES: dict[str, type[Rule]] = {
    rule.name: rule
    for module in pkgutil.iter_modules(__path__)
    for _, rule in inspect.getmembers(import_module(f"{__name__}.{module.name}"), inspect.isclass)
    if issubclass(rule, Rule) and rule.name
}
