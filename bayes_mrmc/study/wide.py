"""Sheets with a column of scores per reader, per modality, or per reader and modality."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from bayes_mrmc.errors import InputError
from bayes_mrmc.spelling import option
from bayes_mrmc.study.columns import REPEATED, could_hold_scores, counts_upwards, fits, roles_of
from bayes_mrmc.study.labels import is_among, quoted
from bayes_mrmc.study.limits import require_within_limit
from bayes_mrmc.study.options import ReadOptions, listed
from bayes_mrmc.study.table import Wide, distinct_texts

_FIELD = re.compile(r"\{(reader|modality|replicate)\}")
_SEPARATORS = ("_", " - ", "-", ".", " ", ":", "/", "")
_READER = re.compile(r"\b(r|rad\w*|read\w*|obs\w*|rater|dr)[\W_]*(\d|\b)", re.IGNORECASE)


def wide_columns(cells: pd.DataFrame, options: ReadOptions, notes: list[str]) -> Wide:
    """The columns of scores that the options pick; none for a long table."""
    headers, role = list(cells), "reader" if options.wide else "modality"
    asker = option("wide" if options.wide else "wide_modalities")
    given = listed(options.wide or options.wide_modalities, headers)
    templates = [each for each in given if "{" in each and each not in headers]
    if len(templates) > 1:
        raise InputError(f"{asker} takes one pattern with braces; got {quoted(templates)}.")
    chosen: set[str] = set()
    for pattern in [each for each in given if each not in templates] or templates:
        matches = [header for header in headers if fits(header, pattern)]
        if not is_among(pattern, matches):
            matches = _scores_among(cells[matches], options, asker, notes)
        if not matches:
            raise InputError(f"{asker}: no column fits {pattern!r}. There are {quoted(headers)}.")
        chosen.update(matches)
    picked = [header for header in headers if header in chosen]
    if repeated := [header for header in picked if REPEATED.search(header)]:
        raise InputError(
            f"{asker}: the columns {quoted(repeated)} share a name. Give each a name of its own, "
            f"such as R1_aided for {option('wide', '{reader}_{modality}')}."
        )
    if not templates:
        return {header: {role: header} for header in picked}
    wide = _parse(picked, templates[0])
    if len(given) == 1 and (strays := _strays(wide)):
        notes.append(
            f"Columns {quoted(strays)} fit {templates[0]!r} but share no label with the readings, "
            f"and were not read as scores. To read them, also list every column with {asker}."
        )
        wide = {header: labels for header, labels in wide.items() if header not in strays}
    return wide


def lengthen(
    cells: pd.DataFrame, wide: Wide, columns: Mapping[str, pd.Series], extras: pd.DataFrame
) -> tuple[dict[str, pd.Series], pd.DataFrame]:
    """A wide sheet as a long table."""
    require_within_limit("readings", len(cells) * len(wide))
    rows = np.repeat(np.arange(len(cells)), len(wide))
    long = {role: column.iloc[rows] for role, column in columns.items()}
    index = cells.index[rows]
    for role, labels in pd.DataFrame(list(wide.values())).items():
        long[role] = pd.Series(np.tile(labels.to_numpy(object), len(cells)), index)
    scores = cells[list(wide)]
    long["score"] = pd.Series(scores.to_numpy().ravel(), index)
    if scores.dtypes.nunique() == 1 and getattr(scores.dtypes.iloc[0], "ordered", False):
        long["score"] = long["score"].astype(scores.dtypes.iloc[0])
    return long, extras.iloc[rows]


def proposed_template(names: Sequence[str]) -> str | None:
    """Where names cross two sets of labels, the option that parts them, in words."""
    for separator in _SEPARATORS:
        if splits := [each for each in _splits(names, separator) if _is_grid(each)]:
            sides = [list(dict.fromkeys(side)) for side in zip(*splits[0], strict=True)]
            first, second = ((all(map(_READER.search, side)), len(side)) for side in sides)
            step = 1 if first >= second else -1
            readers, modalities = sides[::step]
            template = separator.join(["{reader}", "{modality}"][::step])
            labels = f"the readers {quoted(readers, 5)} in the modalities {quoted(modalities, 5)}"
            return f"{option('wide', template)} for {labels}"
    return None


def _scores_among(
    cells: pd.DataFrame, options: ReadOptions, asker: str, notes: list[str]
) -> list[str]:
    """A wildcard must not turn case numbers or ages into one more reader's scores."""
    free = [header for header in cells if not is_among(header, options.named_headers)]
    kept = [header for header in free if could_hold_scores(header)]
    if others := [header for header in free if header not in kept and not roles_of(header)]:
        notes.append(f"Columns {quoted(others)} fit {asker}, but were not read as scores.")
    for header in kept:
        top, _ = distinct_texts(cells[header].iloc[:1000])
        if len(top) > 7 and counts_upwards(top):
            raise InputError(
                f"{asker}: column {header!r} counts upwards, as case numbers do. Name it with "
                f"{option('case_column')} or, if it holds scores, list the columns by name."
            )
    return kept


def _parse(headers: Sequence[str], template: str) -> Wide:
    prefix, *parts, suffix = _FIELD.split(template) if _FIELD.search(template) else ("", "")
    roles = parts[::2]
    if len(roles) not in (1, 2) or len(set(roles)) < len(roles):
        fields = "{reader}, {modality} and {replicate}"
        raise InputError(f"A pattern takes one or two of {fields}; got {template!r}.")
    if unfit := [header for header in headers if not fits(header, template)]:
        raise InputError(f"The columns {quoted(unfit)} do not fit {template!r}.")
    names = [header[len(prefix) : len(header) - len(suffix)] for header in headers]
    if len(roles) == 1:
        return {header: {roles[0]: name} for header, name in zip(headers, names, strict=True)}

    # In `reader_1_with_AI`, the separator that counts is the one at which labels recur the most.
    splits = sorted(_splits(names, parts[1]), key=_label_count)
    best = [each for each in splits if _label_count(each) == _label_count(splits[0])]
    if len({tuple(pd.factorize(np.array(each)[:, 0])[0]) for each in best}) != 1:
        raise InputError(
            f"{template!r} does not part the columns {quoted(headers, 5)} in just one way. Put a "
            f"character between the {' and the '.join(roles)} that is in neither."
        )
    labels = [dict(zip(roles, each, strict=True)) for each in best[0]]
    return dict(zip(headers, labels, strict=True))


def _splits(names: Sequence[str], separator: str) -> list[list[tuple[str, str]]]:
    """Each way to cut every name at its first, second, last or other such separator."""
    # Without a separator, names are cut where digits and letters meet.
    pattern = re.escape(separator) or r"(?<=\d)(?=\D)|(?<=\D)(?=\d)"
    pieces = [re.split(pattern, name, flags=re.IGNORECASE) for name in names]
    fewest = min(map(len, pieces), default=0)
    return [
        [(separator.join(each[:cut]), separator.join(each[cut:])) for each in pieces]
        for cut in (*range(1, fewest), *range(-1, -fewest, -1))
    ]


def _label_count(split: Sequence[tuple[str, str]]) -> int:
    return sum(len(set(side)) for side in zip(*split, strict=True))


def _is_grid(split: Sequence[tuple[str, str]]) -> bool:
    """Both labels vary, and most names share each of the two with another name."""
    first, second = (Counter(side) for side in zip(*split, strict=True))
    crossed = sum(first[one] > 1 and second[other] > 1 for one, other in split)
    return min(len(first), len(second)) > 1 and 2 * crossed > len(split)


def _strays(wide: Wide) -> list[str]:
    """Columns such as `patient_weight`, which fit a template by accident."""
    counts = Counter(labels.get("modality") for labels in wide.values())
    readers = {each.get("reader") for each in wide.values() if counts[each.get("modality")] > 1}
    return [name for name, each in wide.items() if readers and each.get("reader") not in readers]
