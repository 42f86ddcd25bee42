"""The latent Roe-Metz model: normal reader and case effects behind each reader's cutpoints."""

import lazy_loader

# The names in __init__.pyi load on first use, so that the priors do not wait for JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
