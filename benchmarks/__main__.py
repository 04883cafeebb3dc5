"""`python -m benchmarks [--native] [NAME...]` prints each benchmark's table as Markdown.

On x86-64, everyone is held to AVX2, which is what most users have, unless `--native` is given.
"""

import os
import platform
import sys
import warnings
from importlib import import_module

NAMES = (
    "replicates", "unseen", "estimators", "variations", "local", "editing", "rules", "integrals",
    "sweeps", "brackets", "startup", "scaling",
)  # fmt: skip
AVX2_ALONE = {
    "NUMBA_CPU_NAME": "x86-64-v3",
    "NUMBA_CPU_FEATURES": "",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
    "FAISS_OPT_LEVEL": "avx2",
    "FAISS_SIMD_LEVEL": "AVX2",
}

if __name__ == "__main__":
    names = [word for word in sys.argv[1:] if word != "--native"]
    if "--native" not in sys.argv and platform.machine() in ("x86_64", "AMD64"):
        os.environ |= AVX2_ALONE  # before any library is loaded
    warnings.filterwarnings("ignore", "KD Tree structure")
    for name in names or NAMES:
        print(f"\n## {name}\n", flush=True)
        import_module(f"benchmarks.{name}").main()

    from threadpoolctl import threadpool_info

    from montecarlo.neighbours.target import TARGET

    kernels = {pool["architecture"] for pool in threadpool_info() if "architecture" in pool}
    print(f"\nPython {platform.python_version()}, our kernels {TARGET.name}, BLAS's {kernels}")
