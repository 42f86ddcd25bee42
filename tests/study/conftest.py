"""The tests of reading see options in messages as a shell's user does."""

import pytest

from bayes_mrmc.cli.flags import as_flag
from bayes_mrmc.spelling import speller


@pytest.fixture(autouse=True)
def options_as_flags():
    spelling = speller.set(as_flag)
    yield
    speller.reset(spelling)
