"""The one step that LLVM has no good portable form of: storing only some lanes of a vector.

Its own `masked.compressstore` is a branch for each lane without AVX-512, and microcode on Zen 4.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from montecarlo.neighbours.target import AVX2, AVX512, GENERIC, TARGET

BYTE, WORD = ir.IntType(8), ir.IntType(32)


def store_selected(builder: Any, address: Any, vector: Any, mask: Any) -> None:
    """Emit code that writes the lanes of an integer mask in a row, and any rubbish after them."""
    element = vector.type.element
    size = 8 if element in (ir.DoubleType(), ir.IntType(64)) else 4
    lanes = 1 if TARGET is GENERIC else TARGET.register // size
    for start in range(0, vector.type.count, lanes):
        part = builder.shuffle_vector(vector, vector, _words(range(start, start + lanes)))
        bits = builder.and_(builder.lshr(mask, mask.type(start)), mask.type(2**lanes - 1))
        packed = _packed(builder, part, bits) if lanes > 1 else part
        builder.store(packed, builder.bitcast(address, packed.type.as_pointer()), align=1)
        address = builder.gep(address, [builder.ctpop(bits)], source_etype=element)


def _packed(builder: Any, part: Any, bits: Any) -> Any:
    """One register, with the chosen lanes moved to its front."""
    lanes = part.type.count
    if TARGET is AVX512:
        chosen = builder.bitcast(
            builder.trunc(bits, ir.IntType(lanes)), ir.VectorType(ir.IntType(1), lanes)
        )
        name = f"llvm.x86.avx512.mask.compress.v{lanes}{part.type.element.intrinsic_name}"
        return _call(builder, name, part, part, chosen)
    # AVX2 permutes words, and NEON bytes, in an order that is looked up by the mask.
    name, unit = (
        ("llvm.x86.avx2.permd", WORD) if TARGET is AVX2 else ("llvm.aarch64.neon.tbl1.v16i8", BYTE)
    )
    units = ir.VectorType(unit, 8 * TARGET.register // unit.width)
    rows = ir.ArrayType(units, 2**lanes)(
        [units(_order(mask, lanes, units.count)) for mask in range(2**lanes)]
    )
    label = f"orders_of_{lanes}"
    table = builder.module.globals.get(label) or cgutils.global_constant(builder, label, rows)
    order = builder.load(builder.gep(table, [bits.type(0), bits]))
    return _call(builder, name, builder.bitcast(part, units), order)


def _order(mask: int, lanes: int, units: int) -> list[int]:
    chosen_first = sorted(range(lanes), key=lambda lane: not mask >> lane & 1)
    return np.arange(units).reshape(lanes, -1)[chosen_first].ravel().tolist()


def _words(values: range) -> Any:
    return ir.VectorType(WORD, len(values))(list(values))


def _call(builder: Any, name: str, *args: Any) -> Any:
    signature = ir.FunctionType(args[0].type, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)
