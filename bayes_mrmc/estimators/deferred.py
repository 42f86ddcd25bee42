"""NumPy, loaded when it is first used.

The command line reads its options from the endpoints, and `--help` must not wait for NumPy. A file
that defines an endpoint therefore takes `np` from here, and imports anything else where it is used.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["np"]

if TYPE_CHECKING:
    import numpy as np
else:

    class _Numpy:
        def __getattr__(self, name: str) -> object:
            return getattr(import_module("numpy"), name)

    np = _Numpy()
