"""A validated study, its design, and the files that it comes from."""

import lazy_loader

# The names in __init__.pyi load on first use, so that a simulation imports no reader of files.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
