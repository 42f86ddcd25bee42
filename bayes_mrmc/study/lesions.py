"""The list of a detection study's cases and lesions: where it is, and what it says."""

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from bayes_mrmc.spelling import option
from bayes_mrmc.study.columns import find_column, plain, roles_of
from bayes_mrmc.study.labels import MISSING, folded_label, is_among, natural_key
from bayes_mrmc.study.marks import LISTED
from bayes_mrmc.study.options import AUTO, ReadOptions, listed
from bayes_mrmc.study.scores import parse_scores
from bayes_mrmc.study.table import RawTable, distinct_texts, refuse_rows, row_texts

LESION = "lesion marked"
"""Under this header the lesions cannot be taken for the cases."""
_NO_LESION = MISSING | {"0", "none", "no", "fp", "-"}
_ROUNDING = 0.0101
"""Weights such as 0.33, 0.33 and 0.33 may fall this far from a sum of 1."""


def take_listing(
    table: RawTable, truth: pd.DataFrame | None, options: ReadOptions
) -> pd.DataFrame | None:
    """The list, from the `truth` file, a workbook or the table, which is left with its marks."""
    if LESION not in (cells := _with_lesion_header(table.cells, options)):
        return None
    if (listing := table.truth if truth is None else truth) is None:
        named = {name: [role] for role, name in options.named.items()}
        readers, modalities, scores = (
            [each for each in cells if role in (named.get(each) or roles_of(each))]
            for role in ("reader", "modality", "score")
        )
        rows = sum((_is_in(cells[each], {LISTED}) for each in readers), np.zeros(len(cells), bool))
        # An iMRMC table has such rows too, with the truth as their score.
        if not rows.any() or not all(_is_in(cells[each][rows], MISSING).all() for each in scores):
            return None
        listing, cells = cells[rows].drop(columns=readers + modalities + scores), cells[~rows]
    elif options.lesion_column == AUTO and (
        options.named.get("truth") or any("truth" in roles_of(each) for each in listing)
    ):
        return None  # Lesions that have a truth of their own are the cases of an ROC study.
    if LESION not in (listing := _with_lesion_header(listing, options)):
        return None
    table.cells, table.truth = cells, None
    return listing


def match_lesions(
    listing: pd.DataFrame, marks: pd.DataFrame, case: Int[np.ndarray, " row"], decimal: str | None
) -> tuple[Float[np.ndarray, "lesion case"], Int[np.ndarray, " mark"]]:
    """Take the weights out of the list, and find each mark's lesion in its case, or -1 for none.

    `case` codes the rows of the list and then those of the marks.
    """
    texts, codes = distinct_texts(pd.concat([listing[LESION], marks[LESION]]))
    names = ["" if name in _NO_LESION else name for name in map(folded_label, texts)]
    order = pd.Index(sorted({"", *names}, key=natural_key))
    lesion, size = order.get_indexer(names)[codes], len(listing)
    known, first = np.unique((key := case * len(order) + lesion)[:size], return_index=True)
    refuse_rows(marks, ~np.isin(case[size:], case[:size]), "the case is not in the list of cases.")
    fault = "the case has no such lesion. For a false mark, write 0 or none."
    refuse_rows(marks, (~np.isin(key, known) & (lesion > 0))[size:], fault)
    slot = np.where(lesion, known.searchsorted(key) - known.searchsorted(key - lesion), -1)

    own, is_lesion, count = case[:size], lesion[:size] > 0, np.bincount(case[first])
    refuse_rows(listing, ~is_lesion & (count[own] > 1), "a case without lesions also has one.")
    given = np.zeros(size)
    for header in [each for each in listing if plain(each) in ("weight", "lesionweight")][:1]:
        given = np.where(is_lesion, parse_scores(listing.pop(header), decimal, noun="weight"), 0)
    given = np.where(np.bincount(own, np.nan_to_num(given) != 0)[own], given, 1 / count[own])
    total = np.bincount(case[first], given[first])[own]
    fault = "the weights of a case's lesions must add up to 1, or all be 0 for equal weights."
    refuse_rows(listing, ~(abs(total - 1) < _ROUNDING) | (given < 0), fault)
    repeated = given[first[known.searchsorted(key[:size])]]
    refuse_rows(listing, given != repeated, "the lesion is listed before, with another weight.")
    weight = np.full((count.max(), count.size), np.nan)
    given = np.where(abs(total - 1) < 1e-9, given, given / total)
    weight[slot[:size][is_lesion], own[is_lesion]] = given[is_lesion]
    return weight, slot[size:]


def _with_lesion_header(cells: pd.DataFrame, options: ReadOptions) -> pd.DataFrame:
    if options.lesion_column == AUTO or LESION in cells:
        free = [each for each in cells if not is_among(each, options.named_headers)]
        found = [each for each in free if plain(each) == "lesion"]
    else:
        names = [each for each in listed(options.lesion_column) if each.casefold() != "none"]
        found = [find_column(each, [*cells], option("lesion_column")) for each in names]
    return cells.rename(columns=dict.fromkeys(found[:1], LESION))


def _is_in(column: pd.Series, words: frozenset[str] | set[str]) -> np.ndarray:
    return pd.Series(row_texts(column)).str.casefold().isin(words).to_numpy()
