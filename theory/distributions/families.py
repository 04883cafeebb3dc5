"""SciPy's families, by name and with their parameters checked."""

import copy
import re
from difflib import get_close_matches
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from theory.basics import InputError
from theory.distributions.atoms import Atoms, on_integers, product_of
from theory.distributions.axes import Axis, Normal, Student, Trapezoid
from theory.distributions.components import Component, Gaussian, Product, check_size, independent
from theory.distributions.radial import Ball, MultivariateT

KINDS: dict[str, type[Axis]]
KINDS = {"norm": Normal, "uniform": Trapezoid, "triang": Trapezoid, "trapezoid": Trapezoid}
KINDS |= {"t": Student, "cauchy": Student}
SCIPYS = [
    name
    for name, f in vars(stats).items()
    if isinstance(f, stats.rv_continuous | stats.rv_discrete)
]
TEXTBOOK_NAMES = {
    "norm": ("normal", "gaussian", "gauss"),
    "multivariate_normal": ("multivariate gaussian", "mvn", "mvnorm"),
    "multivariate_t": ("multivariate student", "mvt"),
    "ball": ("disc", "disk", "uniform ball"),
    "binom": ("binomial",),
    "nbinom": ("negative binomial",),
    "geom": ("geometric",),
    "hypergeom": ("hypergeometric",),
    "randint": ("discrete uniform",),
    "expon": ("exponential", "exp"),
    "lognorm": ("lognormal",),
    "truncnorm": ("truncated normal",),
    "halfnorm": ("half normal",),
    "skewnorm": ("skew normal",),
    "t": ("student", "student t", "student's t"),
    "chi2": ("chi square", "chi squared", "chisq"),
    "uniform": ("unif", "rectangular"),
    "triang": ("triangular", "triangle"),
    "trapezoid": ("trapezoidal",),
    "laplace": ("laplacian", "double exponential"),
    "weibull_min": ("weibull",),
    "gumbel_r": ("gumbel",),
    "invgamma": ("inverse gamma",),
    "invgauss": ("inverse gaussian",),
}


def family_name(written: str) -> str:
    """SciPy's name for a family, from that or a textbook's, whatever its case and hyphens."""
    known = {_letters(name): name for name in (*SCIPYS, *TEXTBOOK_NAMES)}
    known |= {_letters(other): name for name, others in TEXTBOOK_NAMES.items() for other in others}
    if _letters(written) in known:
        return known[_letters(written)]
    close = get_close_matches(_letters(written)[:40], known, n=1)
    hint = f"; did you mean {known[close[0]]!r}?" if close else ""
    raise InputError(f"unknown family {written[:60]!r}: not a family of scipy.stats{hint}")


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def axis(name: str, /, *positional: float, **named: float) -> Axis:
    """The continuous family `scipy.stats.<name>`."""
    return axes_of(_family(name), *positional, **named, scipys=True)[0]


def product(name: str, /, *positional: ArrayLike, **named: ArrayLike) -> Component:
    """The same, where a list of values for a parameter makes independent coordinates."""
    if isinstance(family := _family(name), stats.rv_discrete):
        return atoms_of(family, *positional, **named)
    return independent(axes_of(family, *positional, **named, scipys=True))


def atoms_of(family: Any, /, *positional: Any, **named: Any) -> Atoms:
    """Of a discrete family."""
    coordinates = []
    for *shapes, loc in _rows(family, positional, named):
        if hasattr(family, "xk"):  # made from a list of values
            values, chances = family.xk, family.pk
        else:
            median = float(family.median(*shapes))
            values, chances = on_integers(family(*shapes).pmf, median, family.name)
        coordinates.append((values + loc, chances))
    return product_of(coordinates)


@cache
def _family(name: str) -> Any:
    """A copy as SciPy ships it, which no setting of the user's can reach."""
    # SciPy's vonmises repeats along the whole line; its one period is the density.
    family = copy.copy(getattr(stats, "vonmises_line" if name == "vonmises" else name))
    for key in settings_of(family):
        delattr(family, key)
    return family


def settings_of(family: Any) -> dict[str, Any]:
    """What was set on an object in place of its class's own, as levy_stable's parameterization."""
    usual = {key: getattr(type(family), key, own) for key, own in vars(family).items()}
    changed = {k: own for k, own in vars(family).items() if own is not usual[k] and own != usual[k]}
    return {key: own for key, own in changed.items() if not key.startswith("__")}


def parameters_of(family: Any) -> list[str]:
    moves = ["loc"] if isinstance(family, stats.rv_discrete) else ["loc", "scale"]
    return (family.shapes or "").replace(",", " ").split() + moves


def axes_of(
    family: Any, /, *positional: Any, scipys: bool = False, **named: Any
) -> tuple[Axis, ...]:
    """An axis for each value of the parameters. SciPy's own families may take a faster kind."""
    make, rows = _fastest if scipys else Axis, _rows(family, positional, named)
    return tuple(make(family, tuple(shapes), loc, scale) for *shapes, loc, scale in rows)


def _rows(family: Any, positional: tuple[Any, ...], named: dict[str, Any]) -> list[list[float]]:
    """Each coordinate's parameters, checked and in SciPy's order."""
    name, keys = family.name, parameters_of(family)
    spelt = {key.lower(): key for key in keys} | {key: key for key in keys}
    given: dict[str, Any] = {key: float(key == "scale") for key in ("loc", "scale") if key in keys}
    given |= dict(zip(keys, positional, strict=False))
    given |= {spelt.get(key, key): value for key, value in named.items()}
    if unknown := given.keys() - keys:
        raise InputError(f"unknown key {min(unknown)!r}: {name} takes {', '.join(keys)}")
    if missing := keys - given.keys():
        raise InputError(f"{name} needs the parameter {min(missing)!r}")
    values = [np.asarray(given[key], float) for key in keys]
    if any(value.ndim > 1 for value in values):
        raise InputError(f"a parameter of {name} must be a number or a list of numbers")
    if len(lengths := {len(value) for value in values if value.ndim} or {1}) > 1:
        raise InputError(f"the parameters of {name} have mixed dimensions: {sorted(lengths)}")
    check_size(lengths.pop(), 1)
    rows = np.column_stack(np.broadcast_arrays(*values)).tolist()
    for row in rows:
        _check(family, row)
    return rows


def _check(family: Any, values: list[float]) -> None:
    with np.errstate(all="ignore"):
        valid = np.isfinite(values[-2:]).all() and not np.isnan(family.support(*values)).any()
        if valid and not np.isfinite(values).all():  # a shape may be infinite, as an open end is
            valid = 0 < family.pdf(family.median(*values), *values) < np.inf
    if not valid:
        pairs = zip(parameters_of(family), values, strict=True)
        shown = ", ".join(f"{key} = {value:g}" for key, value in pairs)
        raise InputError(f"invalid parameters for {family.name}: {shown}")


def _fastest(family: Any, shapes: tuple[float, ...], loc: float, scale: float) -> Axis:
    if family.name == "t" and shapes == (np.inf,):
        return Normal(stats.norm, (), loc, scale)
    if family.name == "levy_stable" and shapes[0] == 1:  # in SciPy's S1 the scale moves it too
        loc += float(2 * shapes[1] * scale * np.log(scale) / np.pi)
    return KINDS.get(family.name, Axis)(family, shapes, loc, scale)


def ball(center: ArrayLike, radius: Any = 1.0) -> Component:
    """Uniform within a radius of a centre."""
    check_size(np.size(center), 1)
    found = Ball(center, radius)
    return found if found.dim > 1 else product("uniform", found.axes[0].loc, found.axes[0].scale)


def multivariate_t(loc: ArrayLike, shape: ArrayLike = 1.0, df: Any = 1.0) -> Component:
    check_size(np.size(loc), 1)
    if np.all(df == np.inf):
        return Gaussian(loc, shape)
    found = MultivariateT(loc, shape, df)
    return found if found.dim > 1 else Product(found.axes)
