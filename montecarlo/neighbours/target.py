"""The shapes that suit the processor which numba compiles for."""

from typing import NamedTuple

from llvmlite import binding
from numba.core.registry import cpu_target


class Target(NamedTuple):
    name: str
    register: int  # bytes
    lanes: int  # of a kernel's vector, which may span several registers
    tile: int  # vectors of points for the scan, whose sums for four queries stay in registers


# AVX-512 and NEON have 32 registers, and the others 16.
AVX512 = Target("AVX-512", 64, 16, 4)
AVX2 = Target("AVX2", 32, 8, 3)
NEON = Target("NEON", 16, 8, 2)
GENERIC = Target("generic", 16, 8, 1)

PROBE = """
define void @doubled(ptr %p) {
  %x = load <16 x i32>, ptr %p
  %y = add <16 x i32> %x, %x
  store <16 x i32> %y, ptr %p
  ret void
}"""


def _target() -> Target:
    """By the registers that LLVM picks, since a processor's name may stand for its features."""
    triple, name, features = cpu_target.target_context.codegen().magic_tuple()
    if triple.startswith(("aarch64", "arm64")):
        return NEON
    machine = binding.Target.from_triple(triple).create_target_machine(name, features)
    assembly = machine.emit_assembly(binding.parse_assembly(PROBE))
    return AVX512 if "zmm" in assembly else AVX2 if "vpaddd\t%ymm" in assembly else GENERIC


TARGET = _target()
