"""Scores that are words: calls, BI-RADS categories, and categories in an order that is given."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from jaxtyping import Float

from bayes_mrmc.errors import InputError
from bayes_mrmc.study.labels import call_meaning, folded_label
from bayes_mrmc.study.table import distinct_texts, quoted

BI_RADS = re.compile(r"(?:bi-?rads|category|cat)?[:_]?([0-6]|4[abc])")
_PLAIN_CALLS = frozenset({"1", "yes", "y", "true", "0", "no", "n", "false"})


def category_scores(texts: Collection[str], order: Sequence[str]) -> dict[str, float] | None:
    """The number that stands for each category; None where nothing says how they are ordered."""
    keys = {text: folded_label(text) for text in texts}
    scale = _ordered(order) if order else _calls(set(keys.values())) or _bi_rads(keys.values())
    if unknown := [text for text, key in keys.items() if order and key not in (scale or ())]:
        raise InputError(
            f"The order of scores lacks {quoted(unknown)}. List every category with --score-order, "
            "and give --missing-code for one that marks a reading that was not made."
        )
    return scale and {text: scale[key] for text, key in keys.items()}


def read_calls(column: pd.Series) -> Float[np.ndarray, " row"]:
    """1 for a positive call, 0 for a negative one, and NaN for anything else."""
    codes, texts = distinct_texts(column)
    keys = [folded_label(text) for text in texts]
    meanings = [None if key == "-" and "+" not in keys else call_meaning(key) for key in keys]
    return np.array(meanings, float)[codes]


def _ordered(order: Sequence[str]) -> dict[str, float]:
    keys = [folded_label(each) for each in order]
    if len(set(keys)) < max(len(keys), 2):
        raise InputError(f"--score-order needs two or more categories, each once: {quoted(order)}.")
    # BI-RADS keeps its own numbers, so that --positive-from 5 means category 5.
    if (own := _bi_rads(keys)) and list(own.values()) == sorted(own.values()) and len(keys) > 2:
        return own
    return {key: float(rank) for rank, key in enumerate(keys, start=int(len(keys) > 2))}


def _calls(keys: set[str]) -> dict[str, float] | None:
    meanings = {key: call_meaning(key) for key in keys}
    # Normal, benign and malignant are three steps, and a lone dash is more often a blank than a no.
    synonyms = len(set(meanings.values())) < len(keys) and not keys <= _PLAIN_CALLS
    if None in meanings.values() or synonyms or ("-" in keys and "+" not in keys):
        return None
    return {key: float(bool(meaning)) for key, meaning in meanings.items()}


def _bi_rads(keys: Collection[str]) -> dict[str, float] | None:
    found = {key: match[1] for key in keys if (match := BI_RADS.fullmatch(key))}
    steps = set(found.values())
    # Category 0 means incomplete, and a bare 4 has no place among 4a, 4b and 4c.
    if len(found) < len(set(keys)) or "0" in steps or ("4" in steps and steps & {"4a", "4b", "4c"}):
        return None
    return {key: int(step[0]) + " abc".index(step[1:] or " ") / 10 for key, step in found.items()}
