"""Run as a program on x86-64: the kernels in their NEON shapes, and then compiled for ARM.

SSSE3's byte shuffle stands in for NEON's `tbl`, which does the same. Prints the ARM assembly.
"""

import re

from llvmlite import binding
from numba.core.registry import cpu_target

SHUFFLE, TBL = "llvm.x86.ssse3.pshuf.b.128", "llvm.aarch64.neon.tbl1.v16i8"

if __name__ == "__main__":
    cpu_target.target_context.codegen().magic_tuple = lambda: ("aarch64", "", "")
    from montecarlo.neighbours import compress, lockstep, scan, walk
    from tests.test_neighbours import check_every_kernel

    call = compress._call
    compress._call = lambda builder, name, *args: call(builder, name.replace(TBL, SHUFFLE), *args)
    check_every_kernel()
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    machine = binding.Target.from_triple("aarch64-linux-gnu").create_target_machine("neoverse-n1")
    for kernel in (scan._sift.compiled, walk._walk.compiled, lockstep._search.compiled):
        code = kernel.inspect_llvm(kernel.signatures[0]).replace(SHUFFLE, TBL)
        code = re.sub(r"target (triple|datalayout).*", "", code)
        print(machine.emit_assembly(binding.parse_assembly(code)))
