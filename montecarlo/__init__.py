"""What is observed: rules on arrays, sweeps, figures, and claims judged by simulation.

The names in `__init__.pyi` load on first use, and so do numba, pandas and matplotlib.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
