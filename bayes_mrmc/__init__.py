"""Bayesian analysis, simulation and sizing of multi-reader multi-case (MRMC) studies."""

import lazy_loader

# The names in __init__.pyi load on first use, so that the command's help does not wait for JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
