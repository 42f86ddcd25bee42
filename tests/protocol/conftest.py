from tests.simulation.conftest import _quick_compilation  # noqa: F401
