"""How to read a study. The command line has the same names, with dashes."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from bayes_mrmc.errors import InputError, require_choice
from bayes_mrmc.output import PathLike
from bayes_mrmc.study.table import cell_text

AUTO = "auto"
ROLES = ("score", "truth", "reader", "modality", "case", "cluster", "replicate")


@dataclass(frozen=True)
class ReadOptions:
    """A column is found by its header unless it is named. None or "none" says there is none."""

    reader_column: str | None = AUTO
    case_column: str | Sequence[str] | None = AUTO
    """Several columns, such as patient and lesion, together make one label."""
    modality_column: str | None = AUTO
    score_column: str | None = AUTO
    truth_column: str | None = AUTO
    cluster_column: str | None = AUTO
    replicate_column: str | None = AUTO
    wide: str | Sequence[str] = ()
    """The columns that each hold one reader's scores, as names or patterns like "observer*".

    With a pattern like "{reader}_{modality}", each holds one reader's scores in one modality.
    """
    wide_modalities: str | Sequence[str] = ()
    """The columns that each hold the scores in one modality."""
    where: Mapping[str, object] = field(default_factory=dict)
    """Keeps the rows that have, in each of these columns, the value or one of the values given."""
    truth_file: PathLike | None = None
    """A table with a row per case. Its truth and its other columns are joined to the readings."""
    positive_truth: object = None
    """The truth code of positive cases, or several. All other codes are negative."""
    low_is_positive: bool = False
    """Low scores mean disease."""
    reversed: object = ()
    """The readers, modalities or "reader:modality" pairs whose scores run the other way."""
    allow_below_chance: bool = False
    """Scores that are clearly worse than guessing are analysed as they are."""
    missing_code: object = None
    """The scores that mark a reading that was not made; "none" says that all others are real."""
    score_order: object = ()
    """The categories of the scores, from the least to the most suspicious."""
    sheet: str | None = None
    decimal: Literal["point", "comma"] | None = None

    def __post_init__(self) -> None:
        if self.decimal is not None:
            require_choice("decimal", self.decimal, ("point", "comma"))
        for name in ("wide", "wide_modalities"):  # an Index or array has no truth value
            object.__setattr__(self, name, tuple(_texts(getattr(self, name))))
        if self.wide and self.wide_modalities:
            raise InputError(
                "Give --wide or --wide-modalities. For a column per reader and modality, give "
                "--wide '{reader}_{modality}'."
            )

    @property
    def named(self) -> dict[str, str | None]:
        """The roles that the user has settled: a header, or None for a role that is absent."""
        given = {role: ",".join(_texts(getattr(self, f"{role}_column"))) for role in ROLES}
        return {
            role: None if name.casefold() in ("none", "") else name
            for role, name in given.items()
            if name != AUTO
        }

    @property
    def named_headers(self) -> list[str]:
        """Every header that was named for a role, with each part of a composite case label."""
        named = self.named
        return [*filter(None, named.values()), *listed(named.get("case"))]


def listed(given: object, whole: Collection[str] = ()) -> list[str]:
    """An option's values: one, a sequence, or text with commas that is not itself in `whole`."""
    known = {each.casefold() for each in whole}
    return [
        part.strip()
        for text in _texts(given)
        for part in ([text] if text.casefold() in known else text.split(","))
    ]


def _texts(given: object) -> list[str]:
    if isinstance(given, Iterable) and not isinstance(given, str):
        return [cell_text(each).strip() for each in given]
    return [] if given is None else [cell_text(given).strip()]
