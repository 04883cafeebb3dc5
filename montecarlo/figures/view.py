"""A problem as it is seen on paper: a line as a strip, and many dimensions by their best plane."""

import numpy as np

from montecarlo.language import tr
from montecarlo.plotting import marks
from montecarlo.plotting.marks import Axes
from theory import Array, Problem
from theory.distributions import Mixture

SURVEY = 4000  # points, which show where the problem lies
SIDE = 220  # of the grid on which regions are found


class View:
    """`window` is (left, right, bottom, top), and `grid` the problem's points that cover it."""

    def __init__(self, problem: Problem) -> None:
        self.problem, (x, y) = problem, problem.sample(SURVEY, 0)
        self._origin, self._onto = np.zeros(problem.dim), np.eye(problem.dim, 2)
        self._back = self._onto.T
        if problem.dim > 2:
            self._origin, self._onto, self._back = _best_plane(np.clip(x, *_ends(x)), y)
        low, high = _ends((x - self._origin) @ self._onto)
        margin = np.where(high > low, 0.08 * (high - low), 1)
        self.window = np.c_[low - margin, high + margin].ravel()
        left, right, bottom, top = self.window
        across, up = (SIDE, SIDE) if problem.dim > 1 else (SIDE**2 // 16, 2)
        self.xs, self.ys = np.linspace(left, right, across), np.linspace(bottom, top, up)
        plane = np.stack(np.meshgrid(self.xs, self.ys), axis=2).reshape(-1, 2)
        self.grid = self._origin + plane @ self._back

    def placed(self, x: Array, y: Array) -> Array:
        """On the line, each class gets a band, in which its points are spread evenly."""
        if self.problem.dim > 1:
            return (x - self._origin) @ self._onto
        spread = np.arange(len(y)) * (5**0.5 - 1) / 2 % 1
        return np.c_[x[:, 0], 1 - 2 * (y + 0.25 + spread / 2) / self.problem.classes]

    def frame(self, ax: Axes) -> None:
        width, height = np.diff(self.window)[::2]
        alike = self.problem.dim > 1 and 1 / 3 < width / height < 3
        marks.frame(ax, self.window, equal=alike)
        if self.problem.dim == 1:
            ax.set(yticks=[], xlabel="x")
        if self.problem.dim > 2:
            name = tr("a projection of {d} dimensions", d=self.problem.dim)
            ax.set(xticks=[], yticks=[], xlabel=name)

    def on_grid(self, values: Array) -> tuple[Array, Array, Array]:
        return self.xs, self.ys, values.reshape(len(self.ys), len(self.xs))

    def posterior(self) -> Array:
        """On the grid; NaN where there is no density."""
        law = self.problem.law
        if not isinstance(law, Mixture):
            return self.problem.posterior(self.grid)
        inside = np.isfinite(law.log_densities(self.grid)).any(axis=1, keepdims=True)
        return np.where(inside, law.posterior(self.grid), np.nan)

    def merits(self, eta: Array) -> Array:
        """Of each decision. The Bayes rule takes the greatest."""
        return -eta @ np.array(self.problem.loss) if self.problem.loss else eta

    def bayes_boundary(self, ax: Axes) -> None:
        """Above two dimensions, where it cuts the plane."""
        merits, drawn = self.merits(self.posterior()), False
        for label in np.unique(np.nan_to_num(merits).argmax(axis=1))[:-1]:
            lead = merits[:, label] - np.delete(merits, label, axis=1).max(axis=1)
            # Where classes tie over a whole region, rounding would draw a maze.
            drawn |= marks.level_line(ax, *self.on_grid(lead + 1e-9))
        if drawn:
            cut = tr("Bayes boundary, in this plane")
            marks.bayes(ax, [], [], cut if self.problem.dim > 2 else tr("Bayes boundary"))


def _ends(x: Array) -> tuple[Array, Array]:
    """Of each coordinate, short of a heavy tail."""
    least, low, high, most = np.quantile(x, [0.002, 0.05, 0.95, 0.998], axis=0)
    reach = np.where(high > low, (high - low) / 2, np.inf)
    return np.maximum(least, low - reach), np.minimum(most, high + reach)


def _best_plane(x: Array, y: Array) -> tuple[Array, Array, Array]:
    """That in which the classes' means and spreads differ most: a point, a projection, and back."""
    spreads, axes = np.linalg.eigh(np.cov(x.T))
    spreads = np.sqrt(np.maximum(spreads, 1e-12 * spreads.max() + 1e-300))
    z, differences = (x - x.mean(axis=0)) @ axes / spreads, np.zeros((x.shape[1],) * 2)
    for label in np.unique(y):
        mean, own = z[y == label].mean(axis=0), z[y == label]
        moment = own.T @ own / len(own) - np.eye(len(mean))
        differences += len(own) * (2 * np.outer(mean, mean) + moment @ moment)
    plane = np.linalg.eigh(differences)[1][:, :-3:-1]
    onto, back = axes / spreads @ plane, plane.T * spreads @ axes.T
    signs = np.sign(onto[abs(onto).argmax(axis=0), [0, 1]])  # so that no processor mirrors it
    return x.mean(axis=0), onto * signs, back * signs[:, None]
