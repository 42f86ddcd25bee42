"""What every report under a protocol has: its hash, its claims in words, and its text."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence

from bayes_mrmc.origin import without_folders
from bayes_mrmc.report.document import Block, Document, Section, Table
from bayes_mrmc.tasks.protocol.reading import PlannedEndpoint, StudyProtocol

_ALIKE = "Study", "Methods", "Provenance"
"""Sections with these titles say much the same for every endpoint."""


def identity(protocol: StudyProtocol) -> str:
    return f"Protocol SHA-256: {protocol.sha256}"


def statement(planned: PlannedEndpoint, test: str, reference: str | None = None) -> str:
    claim = planned.claim
    if claim.goal is not None:
        side = "below" if claim.lower_is_better else "above"
        return f"{planned.name}: {test} is {side} the goal of {claim.goal:g}"
    if claim.margin is None:
        side = "lower" if claim.lower_is_better else "better"
        return f"{planned.name}: {test} is {side} than {reference}"
    relation = "equivalent" if claim.equivalence else "non-inferior"
    margin = f"{claim.margin:g}"
    if planned.endpoint.on_log_scale:
        margin = f"ratio {math.exp(-claim.sign * claim.margin):.4g}"
    return f"{planned.name}: {test} is {relation} to {reference} (margin {margin})"


def together(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def rule_sentence(protocol: StudyProtocol) -> str:
    cutoffs = {each.name: each.cutoff for each in protocol.endpoints}
    limits = together([f"{value:g} for {name}" for name, value in cutoffs.items()])
    if len(set(cutoffs.values())) == 1:
        limits = f"{protocol.endpoints[0].cutoff:g}"
    text, steps = f"A claim is met if its probability exceeds {limits}.", protocol.steps
    if len(set(steps)) < len(steps):
        text += " The claims of one step stand or fall together."
    if len(set(steps)) > 1:
        text += " A step is tested only if all before it were met."
    return text


def protocol_section(protocol: StudyProtocol) -> Section:
    """Every key as it was written, so that the report alone shows what the hash stands for."""
    shared = {key: value for key, value in protocol.table.items() if key != "endpoints"}
    tables = {f"Endpoint {n}": each for n, each in enumerate(protocol.table["endpoints"], 1)}
    rows = [
        ["" if index else part, key, json.dumps(without_folders(value, key), ensure_ascii=False)]
        for part, table in ({"Study": shared} | tables).items()
        for index, (key, value) in enumerate(table.items())
    ]
    note = "The hash covers these keys and values, and neither comments nor layout."
    table = Table(["Part", "Key", "Value"], rows, label_columns=3)
    return Section("Protocol", [rule_sentence(protocol), table, f"{identity(protocol)}. {note}"])


def chapters(documents: Mapping[str, Document]) -> Iterator[Section]:
    """Each endpoint's own report under its name, with all their methods and details at the end."""
    seen, appendix = list[Block](), list[Section]()
    for name, document in documents.items():
        yield Section(name, document.conclusion)
        for section in document.sections:
            blocks = section.blocks
            if section.title in _ALIKE:
                blocks = [each for each in blocks if each not in seen]
                seen += blocks
            if section.title == "Study" and not any(isinstance(each, Table) for each in blocks):
                continue
            own = Section(f"{name}: {section.title}", blocks, nested=True)
            if section.detail or section.title == "Methods":
                appendix.append(own)
            else:
                yield own
    yield Section(
        "Methods and details", ["What is said for one endpoint is not said again for the next."]
    )
    yield from appendix
