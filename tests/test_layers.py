"""Imports point one way."""

import re

from tests.support import ROOT

LAYERS = (
    "errors arrays output runtime study estimators simulation models decisions "
    "quantitative report tasks cli"
)


def test_no_module_imports_from_a_later_layer():
    order, wrong = LAYERS.split(), []
    for path in (ROOT / "bayes_mrmc").rglob("[!_]*.py"):
        own = order.index(path.relative_to(ROOT / "bayes_mrmc").parts[0].removesuffix(".py"))
        imported = re.findall(
            r"^\s*(?:from|import) bayes_mrmc\.(\w+)", path.read_text("utf-8"), re.M
        )
        wrong += [(path.name, name) for name in imported if order.index(name) > own]
    assert wrong == []
