"""What is installed, and why JAX may find no GPU."""

import os
import subprocess
import sys
from importlib.metadata import PackageNotFoundError, version

_NEEDS = {"cuda13": (580, 7.5), "cuda12": (525, 5.2)}
"""Each build of JAX needs this NVIDIA driver, and a card of this compute capability."""
_EXTRAS = {"cuda13": "`cuda` extra", "cuda12": "`cuda12` extra"}
_QUERY = "nvidia-smi", "--query-gpu=name,driver_version,compute_cap", "--format=csv,noheader"


def version_of(package: str) -> str | None:
    """Return None for a package that is not installed, such as this one when run from a clone."""
    try:
        return version(package)
    except PackageNotFoundError:
        return None


def why_no_cuda(said_by_jax: str) -> str:
    """Name the first cause that applies, and its remedy."""
    platforms = os.environ.get("JAX_PLATFORMS")
    if platforms and not {"cuda", "gpu"} & set(platforms.split(",")):
        return f"JAX_PLATFORMS is set to {platforms!r}. Unset it."
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) in ("", "-1"):
        return f"CUDA_VISIBLE_DEVICES is set to {visible!r}, which hides every card. Unset it."
    if sys.platform != "linux":
        return "JAX runs on NVIDIA cards under Linux only, which on Windows means WSL 2."
    if (card := _first_card()) is None:
        return "nvidia-smi shows no NVIDIA card, so there is none, or its driver is not working."
    name, driver, capability = card
    fitting = [build for build, (a, b) in _NEEDS.items() if driver >= a and capability >= b]
    found = f"The {name} has driver {driver} and compute capability {capability}"
    if not fitting:
        return "{}, and JAX needs at least {} and {}.".format(found, *_NEEDS["cuda12"])
    plugins = {build: own for build in _NEEDS if (own := version_of(f"jax-{build}-plugin"))}
    if not plugins:
        return f"JAX's CUDA plugin is not installed. Install this package's {_EXTRAS[fitting[0]]}."
    if not plugins.keys() & fitting:
        return (
            f"{found}, which is too old for CUDA 13. Install this package's {_EXTRAS['cuda12']} "
            "in a new environment."
        )
    if (jaxlib := version_of("jaxlib")) not in plugins.values():
        build, own = next(iter(plugins.items()))
        return f"jax-{build}-plugin is version {own}, and jaxlib {jaxlib}. Install equal versions."
    return f"The card, its driver and JAX's plugin suit each other. JAX says: {said_by_jax}"


def _first_card() -> tuple[str, int, float] | None:
    try:
        listed = subprocess.run(_QUERY, capture_output=True, text=True, timeout=10, check=True)
        name, driver, capability = listed.stdout.partition("\n")[0].rsplit(", ", 2)
        return name, int(driver.partition(".")[0]), float(capability)
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
