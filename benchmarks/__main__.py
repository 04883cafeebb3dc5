"""`python -m benchmarks [NAME...]` prints each benchmark's table as Markdown."""

import platform
import sys
from importlib import import_module

from threadpoolctl import threadpool_info

NAMES = ("replicates", "estimators", "local", "editing", "rules", "sweeps", "startup", "scaling")

if __name__ == "__main__":
    for name in sys.argv[1:] or NAMES:
        print(f"\n## {name}\n", flush=True)
        import_module(f"benchmarks.{name}").main()
    kernels = {pool["architecture"] for pool in threadpool_info() if "architecture" in pool}
    print(f"\n{platform.machine()}, Python {platform.python_version()}, BLAS kernels {kernels}")
