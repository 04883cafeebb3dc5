"""From a user's SciPy objects to components. The object is what counts, and never its name."""

import copy
import hashlib
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import stats

from theory.basics import Array, InputError
from theory.distributions.atoms import on_integers, product_of
from theory.distributions.axes import DEPTHS, Axis
from theory.distributions.components import Component, Gaussian, Product
from theory.distributions.families import atoms_of, axes_of, multivariate_t, product, settings_of
from theory.distributions.tabulated import Tabulated

MULTIVARIATE_NORMAL = type(stats.multivariate_normal())
MULTIVARIATE_T = type(stats.multivariate_t())
NEWER_METHODS = ("pdf", "cdf", "ccdf", "icdf", "iccdf", "support")
LEVELS = np.r_[DEPTHS[::8], np.arange(1, 64) / 64, 1 - DEPTHS[::8]]
DERIVED_NOISE = 1e-10  # in a density that SciPy takes from a CDF, by differences over 1e-5
ROUNDED_MASS = 1e-5  # a density may be typed with a constant of five digits
TABULATED_MASS = 1e-10  # a table that lacks more than this has missed something


def parts_of(law: Any) -> list[tuple[float, Component]]:
    """A distribution's components, with their weights."""
    if isinstance(law, stats.Mixture):
        return list(zip(law.weights.tolist(), map(_component, law.components), strict=True))
    return [(1.0, _component(law))]


def _component(law: Any) -> Component:
    if isinstance(law, Component):
        return law
    if type(law) is MULTIVARIATE_NORMAL:
        return Gaussian(law.mean, law.cov)
    if type(law) is MULTIVARIATE_T:
        return multivariate_t(law.loc, law.shape, law.df)
    if isinstance(law, stats.rv_discrete) and not law.numargs:
        return atoms_of(law)
    if isinstance(getattr(law, "dist", None), stats.rv_discrete):
        return atoms_of(law.dist, *law.args, **law.kwds)
    if isinstance(law, stats.rv_continuous) and not law.numargs:
        return _classic(law)
    if isinstance(getattr(law, "dist", None), stats.rv_continuous):
        return _classic(law.dist, *law.args, **law.kwds)
    if not isinstance(law, type) and all(hasattr(law, method) for method in NEWER_METHODS):
        return _newer(law)
    raise InputError(f"{law!r} is not a distribution of scipy.stats with its parameters")


def _classic(family: Any, *positional: Any, **named: Any) -> Component:
    """A frozen `rv_continuous`."""
    family, scipys = copy.deepcopy(family), vars(stats).get(family.name)
    if type(family) is type(scipys) and (family.a, family.b) == (scipys.a, scipys.b):
        if settings := settings_of(family):
            family.name += str(settings)
            return Product(axes_of(family, *positional, **named))
        return product(family.name, *positional, **named)
    # SciPy's fallback finds one quantile at a time, and may never end if mass is missing.
    has_quantiles, noise = _defines(family, "_ppf"), 0.0
    if not _defines(family, "_pdf"):
        if _defines(family, "_logpdf"):
            family._pdf = partial(_exponential_of, family._logpdf)
        elif _defines(family, "_cdf"):
            noise = DERIVED_NOISE
        else:
            raise InputError(f"{type(family).__name__} must define _pdf, _logpdf or _cdf")
    forms: dict[tuple[float, ...], Form] = {}
    axes = []
    for axis in axes_of(family, *positional, **named):
        if (shapes := axis.shapes) not in forms:
            _vectorise(family, shapes)
            methods = family.pdf, family.cdf, family.sf, family.ppf, family.isf
            own = [partial(_with_shapes, method, shapes) for method in methods]
            forms[shapes] = Form(family.name, family.support(*shapes), own, has_quantiles, noise)
        axes.append(Given(forms[shapes], (), axis.loc, axis.scale))
    return Product(tuple(axes))


def _defines(family: Any, method: str) -> bool:
    return getattr(type(family), method) is not getattr(stats.rv_continuous, method)


def _exponential_of(log_density: Callable[..., Array], *point: Array) -> Array:
    return np.exp(log_density(*point))


def _vectorise(family: Any, shapes: tuple[float, ...]) -> None:
    """SciPy can draw from a density that takes one number at a time, as one with an `if` does."""
    low, high = np.clip(family.support(*shapes), -1e100, 1e100)
    try:
        with np.errstate(all="ignore"):
            family.pdf(np.linspace(low, high, 5), *shapes)
    except TypeError, ValueError, ArithmeticError:
        family._pdf = np.vectorize(partial(_at_one_point, family._pdf), [float])


def _at_one_point(density: Callable[..., float], *point: float) -> float:
    try:
        return density(*point)
    except ArithmeticError, ValueError:  # as `math` does far out in a tail, or at a pole
        return 0.0


def _newer(law: Any) -> Component:
    """One of the classes that SciPy has had since 1.15."""
    if type(law) in (stats.Normal, type(stats.Normal())):
        return product("norm", law.mu, law.sigma)
    if type(law) is stats.Uniform:
        return product("uniform", law.a, law.b - law.a)
    name, law, ends = " ".join(str(law).split()), copy.deepcopy(law), np.array(law.support())
    if ends.ndim > 2 or np.isnan(ends).any():
        raise InputError(f"the parameters of {name} must be valid numbers, or lists of them")
    if np.any(law.pdf(law.median()) == np.inf) and np.any(law.pmf(law.median()) > 0):
        medians = enumerate(np.ravel(law.median()))
        return product_of(
            [on_integers(partial(_coordinate, law.pmf, i), m, name) for i, m in medians]
        )
    axes = []
    for i, support in enumerate(ends.reshape(2, -1).T):
        own = [partial(_coordinate, getattr(law, method), i) for method in NEWER_METHODS[:5]]
        axes.append(Given(Form(name, support, own, has_quantiles=True), (), 0.0, 1.0))
    return Product(tuple(axes))


def _with_shapes(method: Callable[..., Array], shapes: tuple[float, ...], x: Array) -> Array:
    return method(x, *shapes)


def _coordinate(method: Callable[[Array], Array], i: int, x: Array) -> Array:
    return method(np.asarray(x)[..., None])[..., i]


class Form(stats.rv_continuous):
    """A user's distribution as a family with no shapes, named after a digest of its density.

    Its quantiles come from a table of the density where that is whole, since SciPy's general way
    to them takes milliseconds for each.
    """

    def __init__(
        self,
        name: str,
        support: Any,
        own: Sequence[Callable[[Array], Array]],
        has_quantiles: bool,
        noise: float = 0.0,
    ) -> None:
        low, high = map(float, support)
        super().__init__(a=low, b=high, name=name)
        self._density, *self._functions = own
        self._moments: tuple[float | None, ...] = None, None  # which SciPy then integrates
        try:
            with np.errstate(all="ignore"):
                hints = own[3](LEVELS) if has_quantiles else np.empty(0)
            self.table = table = Tabulated(self._density, low, high, hints, noise)
        except (TypeError, ValueError, ArithmeticError) as error:
            raise InputError(f"cannot use the distribution {name}: {error}") from None
        lack = abs(table.total - 1)
        # A pole or a tail may reach beyond what floats can tabulate. Then its own functions serve.
        if not (has_quantiles and lack > TABULATED_MASS and _agree(table, hints)):
            if lack > ROUNDED_MASS:
                raise InputError(
                    f"the density of {name} integrates to {table.total:.6g}, not 1; if it has a"
                    " narrow peak far from 0, give its support as a and b"
                )
            self._functions = [table.cdf, table.sf, table.ppf, table.isf]
            self._moments = table.moments
        self.name = "given-" + hashlib.sha256(self._ppf(LEVELS).tobytes()).hexdigest()[:15]

    def _pdf(self, x: Array) -> Array:
        return np.maximum(self._density(x), 0)

    def _cdf(self, x: Array) -> Array:
        return self._functions[0](x)

    def _sf(self, x: Array) -> Array:
        return self._functions[1](x)

    def _ppf(self, u: Array) -> Array:
        return self._functions[2](u)

    def _isf(self, u: Array) -> Array:
        return self._functions[3](u)

    def _stats(self) -> tuple[float | None, ...]:
        return *self._moments, None, None


def _agree(table: Tabulated, quantiles: Array) -> bool:
    """Whether the density's integral between two middling quantiles is what they say."""
    first, second = len(LEVELS) // 2 - 1, len(LEVELS) // 2 + 1
    between = table.total * (table.cdf(quantiles[second]) - table.cdf(quantiles[first]))
    return abs(between / (LEVELS[second] - LEVELS[first]) - 1) < ROUNDED_MASS


class Given(Axis):
    """A coordinate whose family is a `Form`."""

    @cached_property
    def corners(self) -> Array:
        ends = np.array([self.family.a, self.family.b])
        return self.loc + self.scale * np.union1d(ends[np.isfinite(ends)], self.family.table.jumps)

    @property
    def unresolved(self) -> float:
        """A table cannot see how much lies within a few floats of a pole."""
        poles = np.array(list(self.poles))
        reach = 64 * np.spacing(abs(poles))
        return float(self.mass(poles - reach, poles + reach).sum())
