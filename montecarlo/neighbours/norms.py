"""The distances. Each is a type, so that kernels are compiled for it with no branch.

Kernels compare a distance to its `power`, which grows by one step for each axis.
"""

from typing import Any, NamedTuple

from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from montecarlo.neighbours.simd import call, spread


class Euclidean(NamedTuple):
    power: int = 2


class Manhattan(NamedTuple):
    power: int = 1


class Chebyshev(NamedTuple):
    power: int = 1


Norm = Euclidean | Manhattan | Chebyshev
NORMS: dict[str, Norm] = {
    "euclidean": Euclidean(),
    "manhattan": Manhattan(),
    "chebyshev": Chebyshev(),
}


def _emit(builder: Any, norm: Any, total: Any, step: Any) -> Any:
    is_vector = isinstance(step.type, ir.VectorType)
    if norm.instance_class is Euclidean and is_vector:
        return call(builder, "fmuladd", step.type, step, step, step, total)
    if norm.instance_class is Euclidean:
        return builder.fadd(total, builder.fmul(step, step))
    if is_vector:
        size = call(builder, "fabs", step.type, step, step)
    else:
        size = builder.call(builder.module.declare_intrinsic("llvm.fabs", [step.type]), [step])
    if norm.instance_class is Manhattan:
        return builder.fadd(total, size)
    return builder.select(builder.fcmp_ordered(">", total, size), total, size)


@intrinsic
def grown(_: Any, norm: Any, total: Any, step: Any) -> Any:
    """A total, with the difference along one more axis: both numbers, or both vectors."""
    signature = step(norm, step, step)
    return signature, lambda context, builder, signature, args: _emit(builder, norm, *args[1:])


@intrinsic
def grown_tile(_: Any, norm: Any, totals: Any, points: Any, query: Any) -> Any:
    """The same for tuples of vectors, against one coordinate of a query. For Euclid's it adds the
    product, since there the scan ranks by |p|² − 2p·q."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        q = spread(context, builder, args[3], query, points.dtype)
        pairs = zip(*(cgutils.unpack_tuple(builder, tile) for tile in args[1:3]), strict=True)
        if norm.instance_class is Euclidean:
            sums = [call(builder, "fmuladd", p.type, p, p, q, total) for total, p in pairs]
        else:
            sums = [_emit(builder, norm, total, builder.fsub(p, q)) for total, p in pairs]
        return cgutils.pack_array(builder, sums)

    return totals(norm, totals, points, query), generate
