"""Exact nearest neighbours, by whichever kernel is fastest for the shape of the data."""

from collections.abc import Callable
from functools import cache, cached_property, partial

import numpy as np

from montecarlo.limits import check_k
from montecarlo.neighbours import line, lockstep, scan, ties, walk
from montecarlo.neighbours.blocks import Blocks
from montecarlo.neighbours.cover import Cover, Plan, balls_for, covered
from montecarlo.neighbours.jit import bare_kernel
from montecarlo.neighbours.norms import NORMS
from montecarlo.neighbours.rounding import Frame, frame_of
from montecarlo.neighbours.simd import LANES
from montecarlo.neighbours.ties import Shell
from montecarlo.neighbours.tree import Tree, build, home_leaves, route, usual_leaf
from theory import machine
from theory.basics import Array, InputError

# For a run of the reordered queries: their neighbours, and whether the next is as near as the last.
Finder = Callable[[int, int], tuple[Array, Array]]
ENTRIES = 2**17  # of neighbours found at a time, so that they are used while still in the cache
THREADS_PAY = 1e6  # nanoseconds of search, below which handing it to a thread costs more
PLAN_PAYS = 2e6  # and at which trying for a cover wastes a few hundredths at most
LARGEST = 1e150  # a coordinate's; the square of a larger one overflows


class Index:
    """Finite points, or several samples of equal size one after another, ready to be searched.

    Of two points at one distance the earlier row is the nearer, unless the queries come with keys,
    by which each then draws its own.
    """

    def __init__(
        self, points: Array, samples: int = 1, kernel: str | None = None, metric: str = "euclidean"
    ) -> None:
        self.samples, self.kernel = samples, kernel
        self.norm = NORMS[metric if points.shape[1] > 1 else "euclidean"]
        self._searches = 0  # an index that is searched again is worth building well
        self.size, self.dim = len(points) // samples, points.shape[1]
        # A power of two changes no ranking, and keeps squared distances within range.
        if not np.isfinite(reach := _reach(points)):
            raise InputError("a point is NaN or infinite; tails this heavy overflow a float")
        self._scale = (
            1.0 if 1e-20 < reach < 1e100 else np.ldexp(1.0, -max(np.frexp(reach)[1], -999))
        )
        self.given = points
        self.points = points if self._scale == 1 else points * self._scale

    def nearest(self, queries: Array, k: int, keys: Array | None = None) -> Array:
        """Each query's k nearest rows, nearest first."""
        found = np.empty((len(queries), k), np.int32)
        self.search(queries, k, found.__setitem__, keys, ordered=True)
        return found

    def query(self, queries: Array, k: int, keys: Array | None = None) -> tuple[Array, Array]:
        """The same rows, and their distances."""
        rows = self.nearest(queries, k, keys)
        return rows, self.distances(queries, rows)

    def distances(self, queries: Array, rows: Array) -> Array:
        """From each query to each of its rows."""
        apart = self.apart(queries, rows)
        return (np.sqrt(apart, out=apart) if self.norm.power == 2 else apart) / self._scale

    def apart(self, queries: Array, rows: Array) -> Array:
        """Numbers that rank as those distances do, and are equal only where the search finds so."""
        return ties.measure(self.norm, self._by_rows, queries * self._scale, rows)

    def counter(self, labels: Array, classes: int) -> Callable[[Array, Array, Array], Array]:
        """Of queries, a row of each one's sample, and how far `apart`: the classes there."""

        @cache
        def running() -> Array:
            marks = labels[self.tree.rows[: len(labels)], None] % classes == np.arange(classes)
            return np.vstack([np.zeros((1, classes), np.int32), marks.cumsum(0, np.int32)])

        def count(queries: Array, rows: Array, radii: Array) -> Array:
            asked, roots = queries * self._scale, rows // self.size
            return ties.count_at(self.tree, asked, roots, radii, running(), Shell.of(self.tree))

        return count

    @cached_property
    def _by_rows(self) -> Array:
        return np.require(self.points, requirements=["C", "W"])

    def search(
        self,
        queries: Array | None,
        k: int,
        visit: Callable[[Array, Array], object],
        keys: Array | None = None,
        ordered: bool = False,
        width: int = 0,
    ) -> None:
        """Call `visit(query rows, their neighbours)` on batches that cover the queries.

        The queries are shared equally among the samples, in order. With none, the points
        themselves are the queries. Neighbours come in any order unless `ordered`, which is slower.
        A batch is smaller if `visit` makes `width` numbers for each query.
        """
        check_k(k, self.size)
        if not (total := len(self.points if queries is None else queries)):
            return
        if queries is not None:
            if not _reach(queries) * float(self._scale) <= LARGEST:
                raise InputError("a query is too far from the points to compare its distances")
            queries = queries if self._scale == 1 else queries * self._scale
        self._searches += 1
        plans = {
            "line": self._by_line,
            "tree": self._by_tree,
            "lockstep": self._by_lockstep,
            "scan": self._by_scan,
            "cover": self._by_cover,
        }
        kernel = self.kernel or self._best_kernel(self.points if queries is None else queries, k)
        order, find = plans[kernel](queries, k, ordered)
        work = total * (50 + 30 * k + min(self._brute_force, 20 * 2.0 ** min(self.dim, 30)))
        work /= 4 if kernel == "line" else 1
        jobs = machine.threads() if work > THREADS_PAY else 1
        # A long search is cut finer, so that no thread is left waiting for another.
        shares = jobs * (4 if jobs > 1 and work > 16 * THREADS_PAY else 1)
        step = max(64, min(ENTRIES // max(k, width), -(-total // shares)))

        def batch(start: int) -> None:
            stop = min(start + step, total)
            rows, (found, tied) = order[start:stop], find(start, stop)
            if keys is not None and tied.any():
                own, asked = found[tied], (self.points if queries is None else queries)[rows[tied]]
                ties.redraw(self.tree, self.points, asked, keys[rows[tied]], own)
                found[tied] = own
            visit(rows, found)

        machine.share_out(batch, range(0, total, step), jobs)

    def _best_kernel(self, queries: Array, k: int) -> str:
        """The thresholds are where the kernels' measured times cross."""
        n, d, each = self.size, self.dim, len(queries) // self.samples
        if d == 1:  # few queries do not repay a sort, and copies would waste it
            few = each * (30 + k) < n and self._searches == 1
            return "tree" if few or walk.is_discrete(self.points[:, 0], 0.01) else "line"
        close = 4 * each >= n and k * d <= 64 and (d < 5 or n * d**2 < 40_000)
        if close and not walk.is_discrete(self.points[:, 0]):
            return "lockstep"
        if k == 1 and n < 200:
            return "tree" if n * d < 1300 else "scan"
        if d < 5 and n >= 20_000 and each <= 25 * d and self._searches == 1:
            blends = self.points[:32] @ np.pi ** np.arange(d)  # which repeat where points do
            return "tree" if walk.is_discrete(blends, 0.4) else "scan"
        if d < 5:
            return "scan" if n < 12 * k * d and not walk.is_discrete(queries[:, 0]) else "tree"
        scanner, cost = self._best_scanner(each, k)
        if n < 12 * k * d:
            return scanner
        if each > max(60 * LANES, 8 * d**2):
            # How well a tree prunes depends on the data, and this many queries pay for a trial.
            share = walk.share_looked_at(self.tree, queries[:24], k)
            return scanner if share > cost * (0.12 + 1 / d) else "tree"
        few = each < 25 * LANES and self._searches == 1
        return scanner if few or n < (3 if k == 1 and d < 7 else 30) * 2**d else "tree"

    def _best_scanner(self, each: int, k: int) -> tuple[str, float]:
        """The scan of all points or of a cover's balls, and its time as a share of the first's."""
        n, d = self.size, self.dim
        overhead = (60 + 4 * k + 1000 / d) / n + 6 * balls_for(n) / each
        if overhead > 0.8 or self.samples * each * self._brute_force < PLAN_PAYS:
            return "scan", 1
        cost = 2 * self._plan.share + overhead
        return ("cover", cost) if cost < 1 else ("scan", 1)

    @property
    def _brute_force(self) -> float:
        """About the nanoseconds of a query's scan."""
        return self.size * (self.dim + 3) / 60

    @cached_property
    def _line(self) -> line.Line:
        return line.Line.of(self.points, self.samples)

    @cached_property
    def tree(self) -> Tree:
        return build(self.points, self.samples, self.norm)

    def _tree_for(self, queries: int) -> Tree:
        """Few queries do not repay a deep tree: a level costs as much as several looks."""
        leaf_size = 6 * self.size * self.samples // queries
        if leaf_size < 2 * usual_leaf(self.dim) or self._searches > 1 or "tree" in vars(self):
            return self.tree
        return build(self.points, self.samples, self.norm, leaf_size)

    @cached_property
    def _rough(self) -> lockstep.Rough:
        tree = build(self.points, self.samples, self.norm, lockstep.LEAF)
        return lockstep.Rough.of(tree, self._frame)

    @cached_property
    def _frame(self) -> Frame:
        return frame_of(self.points)

    @cached_property
    def _blocks(self) -> Blocks:
        return Blocks.of(self.points, self.samples, self.norm, self._frame)

    @cached_property
    def _plan(self) -> Plan:
        return Plan.of(self.points, self.size, self.norm, self._frame)

    @cached_property
    def _covered(self) -> tuple[Blocks, Cover]:
        blocks = Blocks.of(self.points, self.samples, self.norm, self._frame)
        return covered(blocks, self._plan.centres)

    @cached_property
    def _trees(self) -> list[Tree]:
        return [build(sample, 1, self.norm) for sample in np.split(self.points, self.samples)]

    def _by_line(self, queries: Array | None, k: int, ordered: bool) -> tuple[Array, Finder]:
        if not self._line.distinct:  # the sort does not keep equal points in the order of rows
            return self._by_tree(queries, k, ordered)
        asked = self._line if queries is None else line.Line.of(queries, self.samples)
        find = partial(line.along, self._line, asked, k=k, ordered=ordered)
        return asked.rows[:, 1:-1].ravel(), find

    def _by_tree(self, queries: Array | None, k: int, ordered: bool) -> tuple[Array, Finder]:
        tree = self._tree_for(len(self.points if queries is None else queries))
        columns, rows, homes = self._routed(tree, queries)
        return rows, partial(walk.walk, tree, columns, homes, k=k, ordered=ordered)

    def _by_lockstep(self, queries: Array | None, k: int, ordered: bool) -> tuple[Array, Finder]:
        columns, rows, homes = self._routed(self._rough.exact, queries)
        return rows, partial(lockstep.search, self._rough, columns, homes, k=k, ordered=ordered)

    def _routed(self, tree: Tree, queries: Array | None) -> tuple[Array, Array, Array]:
        return home_leaves(tree) if queries is None else route(tree, queries, self.samples)

    def _by_scan(self, queries: Array | None, k: int, ordered: bool) -> tuple[Array, Finder]:
        each = self.size if queries is None else len(queries) // self.samples
        if each <= scan.GROUP and self._searches == 1:
            blocks = Blocks.of(self.points, self.samples, self.norm, self._frame, ahead=False)
        else:
            blocks = self._blocks
        return self._scanned(blocks, Cover.whole(blocks), queries, k, ordered)

    def _by_cover(self, queries: Array | None, k: int, ordered: bool) -> tuple[Array, Finder]:
        return self._scanned(*self._covered, queries, k, ordered)

    def _scanned(
        self, blocks: Blocks, cover: Cover, queries: Array | None, k: int, ordered: bool
    ) -> tuple[Array, Finder]:
        queries = np.require(self.points if queries is None else queries, requirements=["F", "W"])
        each, alone = len(queries) // self.samples, cache(partial(self._tree_for, len(queries)))
        if len(blocks.packed) and ordered and k > 1:
            blocks = blocks._replace(points=self._by_rows)

        def find(start: int, stop: int) -> tuple[Array, Array]:
            found, tied = scan.scan(blocks, cover, queries, start, stop, k, ordered)
            left = start + np.flatnonzero(found[:, 0] == scan.UNANSWERED)
            for sample in np.unique(left // each):
                own = left[left // each == sample]
                tree = alone() if self.samples == 1 else self._trees[sample]
                columns, order, homes = route(tree, queries[own], 1)
                at = own[order[: len(own)]] - start
                found[at], tied[at] = walk.walk(tree, columns, homes, 0, len(own), k, ordered)
                found[at] += sample * self.size
            return found, tied

        return np.arange(len(queries), dtype=np.int32), find


def _reach(points: Array) -> float:
    """The size of the largest coordinate, or NaN."""
    flat = np.require(points.ravel("K"), float, "W")
    return float(np.int64(_most_bits(flat.view(np.int64))).view(float))


@bare_kernel
def _most_bits(values: Array) -> int:
    """Without their signs, floats are in the order of their bits, and NaN is last."""
    most = 0
    for i in range(len(values)):
        most = max(most, values[i] & (2**63 - 1))
    return most
