"""Simulated studies, their exact moments, and the engine that runs many."""

import lazy_loader

# The names in __init__.pyi load on first use, so that a design does not wait for JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
