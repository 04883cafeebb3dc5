"""Exact nearest neighbours. These names load numba, and so wait until they are used."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
