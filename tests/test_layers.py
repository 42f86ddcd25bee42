"""Imports point one way: down the layers, and never in a circle."""

import ast
import re
from collections import Counter
from graphlib import TopologicalSorter

from tests.support import ROOT

LAYERS = """
    spelling declarations origin errors arrays output installation runtime study estimators
    simulation models decisions quantitative report.document tasks report cli
""".split()  # noqa: SIM905
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in sorted((ROOT / "bayes_mrmc").rglob("*.py"))
}


def imports(module):
    """The package's modules that a module imports anywhere, if only for its annotations."""
    for node in ast.walk(ast.parse(FILES[module].read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names if each.name in FILES)
        elif isinstance(node, ast.ImportFrom) and node.module in FILES:
            for each in node.names:
                submodule = f"{node.module}.{each.name}"
                yield submodule if submodule in FILES else node.module


GRAPH = {module: set(imports(module)) for module in FILES if "." in module and "__" not in module}


def layer(module):
    name = module.partition(".")[2]
    return LAYERS.index(name if name in LAYERS else name.split(".")[0]) if name else -1


def test_no_module_imports_from_a_later_layer():
    pairs = [(module, other) for module, others in GRAPH.items() for other in others]
    assert len(pairs) > 500
    assert [(module, other) for module, other in pairs if layer(other) > layer(module)] == []


def test_imports_have_no_cycle():
    assert set(GRAPH) <= set(TopologicalSorter(GRAPH).static_order())


def test_no_two_types_share_a_name():
    names = Counter(
        node.name if isinstance(node, ast.ClassDef) else node.name.id
        for path in FILES.values()
        for node in ast.parse(path.read_text("utf-8")).body
        if isinstance(node, ast.ClassDef | ast.TypeAlias)
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_only_the_command_line_spells_a_flag():
    below = {name: path for name, path in FILES.items() if not name.startswith("bayes_mrmc.cli")}
    flag = re.compile(r"(?<![\w-])--[a-z][\w-]*")
    assert len(below) > 150
    found = {name: flag.findall(path.read_text("utf-8")) for name, path in below.items()}
    of_nvidia_smi = {"bayes_mrmc.installation": ["--query-gpu", "--format"]}
    assert {name: flags for name, flags in found.items() if flags} == of_nvidia_smi
