"""Which modalities are compared, and which way round. A contrast is always test minus reference."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, Literal, Self

import numpy as np
from jaxtyping import Float

from bayes_mrmc.arrays import namespace
from bayes_mrmc.errors import InputError
from bayes_mrmc.spelling import option
from bayes_mrmc.study.design import stands_for_population
from bayes_mrmc.study.labels import quoted
from bayes_mrmc.study.study import Study

type Pair = tuple[int, int]
"""The test and the reference modality."""
type Target = tuple[int, int | None]
"""(test, reference) for their difference, or (modality, None) for one modality."""
type Basis = Literal["named", "declared order", "readers", "labels", "plain order", "arbitrary"]
"""What made the reference the reference. No one-sided decision may rest on an arbitrary one."""

_PLAIN = re.compile(r"[0-9]+(\.[0-9]+)?|[A-Za-z]")
# Only whole words of a label count, so that "normal dose" and "prediction" say nothing. A word that
# is missing here makes the user name the reference, whereas one too many could reverse a decision.
_TOOL = r"(?:ai|cad[etx]?|aid|algorithm|device|software|computer)"
_AID = rf"(?:(?:{_TOOL} ?)?(?:aided|assist(?:ed|ance)?|support(?:ed)?)|{_TOOL})"
_WITHOUT = r"(?:without|with out|w ?o|no|ohne|sans)"
_UNAIDED = re.compile(
    rf"\b(?:{_WITHOUT}|un|non|not|pre|before|off|minus) ?{_AID}\b"
    rf"|\b{_AID} ?(?:off|no|none|false|free|disabled|absent|minus)\b(?! \d)"
)
_AIDED = re.compile(rf"\b(?:with|w|post|plus)?{_AID}(?:on)?\d*\b")
_CONTROL = re.compile(
    rf"\b{_WITHOUT}\b(?! \d)|^(?:none|false|off|pre|before)$"
    r"|(?<!\bnon )(?<!\bnot )(?<!exposure )\b(?:baseline|standard|control|conventional|manual"
    r"|reference|comparator|predicate|routine|usual care)\b"
)
_OPPOSITES = {"pre": "post", "before": "after", "off": "on"}
_PLACE = re.compile(r"\boff ?(?:site|line|axis|label|peak|hours?)\b")
# Imaging without contrast is as often the test, set against full imaging, as the control.
_CONTRAST_AGENT = re.compile(r"contrast|gadolinium|\bgad?\b|\bgd\b")


@dataclass(frozen=True)
class Direction:
    """The reference is the modality that is named; else the earlier in a declared order; else the
    readers, against an algorithm; else the control by its label; else the earlier in natural order.
    """

    labels: Sequence[str]
    reference: str | None = None
    declared: Sequence[str] = ()
    standalone: Collection[int] = ()

    def __post_init__(self) -> None:
        if self.reference is not None and str(self.reference) not in self.labels:
            labels = quoted(self.labels)
            raise InputError(f"The reference {self.reference!r} is not a modality: {labels}.")

    @classmethod
    def of(cls, study: Study, reference: str | None = None) -> Self:
        readers = len(study.readers)
        modality, reader = np.divmod(np.unique(study.modality * readers + study.reader), readers)
        alone = modality[~stands_for_population(modality, reader)].tolist()
        return cls(study.modalities, reference, study.modality_order, alone)

    @cached_property
    def order(self) -> list[int]:
        """The modalities, each being the reference of those after it."""
        indices = range(len(self.labels))
        if self.reference is None:
            return sorted(indices, key=self._ranks.__getitem__)
        return sorted(indices, key=lambda index: self.labels[index] != str(self.reference))

    @cached_property
    def pairs(self) -> tuple[Pair, ...]:
        """One for each two modalities; with a named reference, each other one against it."""
        pairs = tuple((later, earlier) for earlier, later in combinations(self.order, 2))
        return pairs if self.reference is None else pairs[: len(self.labels) - 1]

    def basis(self, pair: Pair) -> Basis:
        if self.reference is not None:
            return "named"
        declared, alone, by_label = np.not_equal(*(self._ranks[each] for each in pair))
        labels = [self.labels[each] for each in pair]
        if declared or alone:
            return "declared order" if declared else "readers"
        if by_label and not any(_CONTRAST_AGENT.search(_words(label)) for label in labels):
            return "labels"
        return "plain order" if all(map(_PLAIN.fullmatch, labels)) else "arbitrary"

    def directed_pairs(self, decision: str) -> tuple[Pair, ...]:
        """The pairs of which a one-sided `decision` can be made. To have none is an error."""
        pairs = tuple(pair for pair in self.pairs if self.basis(pair) != "arbitrary")
        if self.pairs and not pairs:
            raise InputError(
                f"{decision} depends on which modality is the control, and the labels "
                f"{quoted(self.labels)} do not say. Name the control with {option('reference')}."
            )
        return pairs

    def one_pair(self, test: str | None, decision: str) -> Pair:
        """The only pair that is left for a one-sided `decision`."""
        if len(self.labels) < 2:
            raise InputError("This compares two modalities, and the source has one.")
        if test is None:
            pairs = self.directed_pairs(decision) if len(self.pairs) == 1 else self.pairs
        else:
            pairs = self._pairs_with(str(test))
        if len(pairs) != 1:
            raise InputError(
                f"Name the two modalities to be compared with {option('test')} and "
                f"{option('reference')}, out of {quoted(self.labels)}."
            )
        return pairs[0]

    def one_modality(self, test: str | None) -> int:
        """The modality that is set against a goal: the only one, or the test of the only pair."""
        if test is not None and str(test) in self.labels:
            return self.labels.index(str(test))
        if test is None and len(self.labels) == 1:
            return 0
        if test is None and len(self.pairs) == 1 and self.basis(self.pairs[0]) != "arbitrary":
            return self.pairs[0][0]
        raise InputError(
            f"Name the modality that is to beat the goal with {option('test')}, out of "
            f"{quoted(self.labels)}."
        )

    def _pairs_with(self, test: str) -> tuple[Pair, ...]:
        allowed = [label for label in self.labels if label != str(self.reference)]
        if test not in allowed:
            raise InputError(f"{option('test')} must be one of {quoted(allowed)}; got {test!r}.")
        index = self.labels.index(test)
        if len(self.labels) == 2:
            return ((index, 1 - index),)
        # Among several, the reference must be the control of them all.
        first = self.pairs[0]
        if self.basis(first) in ("plain order", "arbitrary") or first[1] == index:
            return ()
        return ((index, first[1]),)

    @cached_property
    def _ranks(self) -> list[tuple[int, bool, int]]:
        place = {label: index for index, label in enumerate(self.declared)}
        declared = [place.get(label, len(place)) for label in self.labels]
        alone = [index in self.standalone for index in range(len(self.labels))]
        return list(zip(declared, alone, device_ranks(self.labels), strict=True))


def of_targets(
    values: Float[Any, "*batch modality"], targets: Sequence[Target]
) -> Float[Any, "*batch target"]:
    each = [values[..., a] if b is None else values[..., a] - values[..., b] for a, b in targets]
    return namespace(values).stack(each, axis=-1)


def device_ranks(labels: Sequence[str]) -> list[int]:
    """Of two modalities, the one with the lower rank is the control. Equal ranks say nothing."""
    texts = [_words(label) for label in labels]
    signed = [_normalised(label) for label in labels]
    ranks = []
    for label, text in zip(signed, texts, strict=True):
        rest, unaided = _UNAIDED.subn("", text)
        has_plus = "-" in label and label.replace("-", "+") in signed
        control = has_plus or _CONTROL.search(rest) or _precedes_another(text, texts)
        ranks.append(2 * bool(_AIDED.search(rest)) - bool(unaided) - bool(control))
    return ranks


def _precedes_another(text: str, texts: Sequence[str]) -> bool:
    """As "pretest" does beside "posttest". Beside "raw", "preprocessed" is no control."""
    others = {each.replace(" ", "") for each in texts if each != text}
    return not _PLACE.search(text) and any(
        re.sub(rf"\b{first}", second, text).replace(" ", "") in others
        for first, second in _OPPOSITES.items()
    )


def _normalised(label: str) -> str:
    return re.sub("[\u2010-\u2015\u2212]", "-", unicodedata.normalize("NFKC", label))


def _words(label: str) -> str:
    """The label in lower case, with one space for each separator and each hump of camelCase."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\d)(?=[A-Za-z])", " ", _normalised(label))
    text = re.sub(r"^-|-\)?$", " minus ", text)
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))
