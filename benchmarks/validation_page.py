"""The results of `validation.py` as Markdown."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import stats
from validation_intervals import KINDS, METHOD_NAMES, Outcomes

LIMIT = 0.065
FALSE_ALARM = 0.01
"""The chance that one figure is marked although its true miss rate is at the limit."""
METHODS = (*METHOD_NAMES.values(), "Latent", "Latent, smooth")
CLASSICAL = METHODS[:2]
TITLES = {"difference": "Differences", "modality": "Single modalities"}

type Key = tuple[str, str]


class Tried(NamedTuple):
    group: str
    name: str
    outcomes: Outcomes
    """With a `Tally` in place of each number."""


class Figure(NamedTuple):
    miss: float
    error: float
    power: float
    width: float
    studies: int

    @property
    def too_high(self) -> bool:
        return self.miss - stats.norm.isf(FALSE_ALARM) * self.error > LIMIT

    def rate(self) -> str:
        if not self.miss:
            return f"0 of {self.studies:,}"
        text = f"{100 * self.miss:.1f} ± {100 * self.error:.1f}"
        return f"**{text}**" if self.too_high else text

    def __str__(self) -> str:
        width = f"{self.width:{'.3f' if self.width >= 0.01 else '#.2g'}}"
        return f"{self.rate()} / {self.power:.0%} ({width})"


def pooled(tried: Iterable[Tried], key: Key) -> Figure | None:
    """Each setting that has this interval counts equally."""
    found = [each.outcomes[key] for each in tried if key in each.outcomes]
    found = [each for each in found if each.miss.count]
    if not found:
        return None
    miss, error = np.transpose([each.miss.mean for each in found])
    power, width = np.mean([[x.power.mean.value, x.width.mean.value] for x in found], axis=0)
    studies = sum(int(each.miss.count) for each in found)
    return Figure(miss.mean(), np.linalg.norm(error) / len(found), power, width, studies)


def by_group(tried: Sequence[Tried]) -> dict[str, list[Tried]]:
    return {each.group: [t for t in tried if t.group == each.group] for each in tried}


def by_setting(tried: Sequence[Tried]) -> dict[str, list[Tried]]:
    return {f"{each.group}: {each.name}": [each] for each in tried}


def faults(tried: Sequence[Tried]) -> list[str]:
    """The posterior intervals that miss too often, in a group or in one setting."""
    return [
        f"{label}: {', '.join(key)}, {figure.rate()}"
        for label, part in (by_group(tried) | by_setting(tried)).items()
        for key in _keys(part)
        if key[0] not in CLASSICAL and (figure := pooled(part, key)) and figure.too_high
    ]


def results_text(tried: Sequence[Tried]) -> str:
    groups, found = by_group(tried), faults(tried)
    beyond = f"more than {LIMIT:.1%} of the time beyond Monte Carlo error"
    parts = [
        f"These posterior intervals miss {beyond}:\n\n" + "\n".join(f"- {x}" for x in found)
        if found
        else f"No posterior interval misses {beyond}."
    ]
    for kind, title in TITLES.items():
        parts += [f"### {title}", _methods_table(_rows(groups, kind))]
    parts += ["### Readers and variance components", _parameters_table(groups)]
    if ("Latent", "difference") in _keys(tried):
        parts += ["### The latent model's bias and gate", _latent_table(tried)]
    parts += ["### Differences, by setting", _methods_table(_rows(by_setting(tried), "difference"))]
    plain, others = _plain_and_others(tried)
    sides = zip(*(_rows(by_setting(others), side, f", {side}") for side in "AB"), strict=True)
    rows = [*_rows(by_setting(plain), "modality"), *chain(*sides)]
    parts += ["### Single modalities, by setting", _methods_table(rows)]
    return "\n\n".join(parts) + "\n"


def _keys(tried: Iterable[Tried]) -> list[Key]:
    return list(dict.fromkeys(key for each in tried for key in each.outcomes))


def _plain_and_others(tried: Sequence[Tried]) -> tuple[list[Tried], list[Tried]]:
    """In Roe and Metz's structures the two modalities are the same."""
    plain = [each for each in tried if each.group.startswith("Roe-Metz")]
    return plain, [each for each in tried if not each.group.startswith("Roe-Metz")]


def _rows(parts: dict[str, list[Tried]], kind: str, suffix: str = "") -> list[list[object]]:
    return [
        [label + suffix, *(pooled(part, (method, kind)) for method in METHODS)]
        for label, part in parts.items()
    ]


def _methods_table(rows: Sequence[Sequence[object]]) -> str:
    return _table(["", *METHODS], rows)


def _parameters_table(groups: dict[str, list[Tried]]) -> str:
    keys = [key for key in _keys(chain(*groups.values())) if key[1] not in KINDS]
    keys.sort(key=lambda key: (key[0], " of a " in key[1], key[1].split()[-1]))
    rows = [[": ".join(key), *(pooled(part, key) for part in groups.values())] for key in keys]
    return _table(["", *groups], rows)


def _latent_table(tried: Sequence[Tried]) -> str:
    plain, others = _plain_and_others(tried)
    rows = []
    for label, part in (by_group(plain) | by_setting(others)).items():
        if figure := pooled(part, ("Latent", "difference")):
            row = [label, f"{figure.studies:,}"]
            for kind in TITLES:
                outcomes = [each.outcomes["Latent", kind] for each in part]
                bias, error = np.transpose([each.gap.mean for each in outcomes])
                scatter = np.sqrt(np.mean([each.gap.variance.value for each in outcomes]))
                failed = np.mean([each.unconverged.mean.value for each in outcomes])
                mean = f"{bias.mean():+.4f} ± {np.linalg.norm(error) / len(part):.4f}"
                row += [f"{mean} ({scatter:.3f})", f"{failed:.1%}"]
            rows.append(row)
    columns = [name for title in TITLES.values() for name in (f"{title}: bias (SD)", "Failed")]
    return _table(["", "Fits", *columns], rows)


def _table(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Less the columns that are empty."""
    filled = [column for column in zip(columns, *rows, strict=True) if any(column[1:])]
    lines = [" | ".join(str(x or "") for x in row) for row in zip(*filled, strict=True)]
    lines.insert(1, " | ".join(["---"] * len(filled)))
    return "\n".join(f"| {line} |" for line in lines) if rows else "None was tried."
