"""How to read a study. The command line makes its options from these fields."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Literal

from bayes_mrmc.errors import InputError, require_choice
from bayes_mrmc.output import PathLike
from bayes_mrmc.spelling import option
from bayes_mrmc.study.labels import cell_text, is_among

AUTO = "auto"
ROLES = ("score", "truth", "reader", "modality", "case", "cluster", "replicate")


@dataclass(frozen=True)
class ReadOptions:
    """A column is found by its header unless it is named. None or "none" says there is none.

    An option that takes several values also takes one, or text with commas; numbers count as text.

    Reading the study:
        reader_column: The column of readers; 'none' for a single reader.
        case_column: The column of cases, or several as patient,lesion; 'none' for a case per row.
        modality_column: The column of modalities; 'none' for a single modality.
        score_column: The column of scores.
        truth_column: The column of truth; 'none' for a quantitative study.
        cluster_column: The column of patients or slides; 'none' for independent cases.
        replicate_column: The column that tells repeated readings apart, or 'none'.
        lesion_column: In a table of marks, the column of the lesion that each is on, or 'none'.
        unlisted: In a table of marks, what a reading without a row is. Default: what the file
            shows, and a refusal if that is in doubt.
        wide: The columns that each hold one reader's scores: names, or a pattern such as
            'observer*' or '{reader}_{modality}'.
        wide_modalities: The columns that each hold the scores in one modality.
        where: For each of some columns, the values of the rows to keep.
        truth_file: A second table with the truth of each case, or with its lesions.
        positive_truth: The truth codes of positive cases; all others are negative.
        missing_code: Scores that mark a reading that was not made, as 999; 'none' if all are real.
        score_order: The categories of the scores, from the least to the most suspicious.
        low_is_positive: Low scores mean disease.
        reversed: A reader, modality or READER:MODALITY whose scores run the other way.
        allow_below_chance: Analyse scores that are worse than guessing as they are.
        sheet: The sheet of a workbook.
        decimal: The decimal mark of scores.
    """

    reader_column: str | None = AUTO
    case_column: Sequence[str] | None = AUTO
    modality_column: str | None = AUTO
    score_column: str | None = AUTO
    truth_column: str | None = AUTO
    cluster_column: str | None = AUTO
    replicate_column: str | None = AUTO
    wide: Sequence[str] = ()
    wide_modalities: Sequence[str] = ()
    where: Mapping[str, Sequence[str]] = field(default_factory=dict)
    truth_file: PathLike | None = None
    positive_truth: Sequence[str] = ()
    missing_code: Sequence[str] = ()
    score_order: Sequence[str] = ()
    low_is_positive: bool = False
    reversed: Sequence[str] = ()
    allow_below_chance: bool = False
    sheet: str | None = None
    decimal: Literal["point", "comma"] | None = None
    lesion_column: str | None = AUTO
    unlisted: Literal["unmarked", "unread"] | None = None

    def __post_init__(self) -> None:
        if self.decimal is not None:
            require_choice("decimal", self.decimal, ("point", "comma"))
        if self.unlisted is not None:
            require_choice("unlisted", self.unlisted, ("unmarked", "unread"))
        for name in (each.name for each in fields(self) if each.default == ()):
            object.__setattr__(self, name, _texts(getattr(self, name)))
        where = {cell_text(name): _texts(values) for name, values in self.where.items()}
        object.__setattr__(self, "where", where)
        if self.wide and self.wide_modalities:
            raise InputError(
                f"Give {option('wide')} or {option('wide_modalities')}. For a column per reader "
                f"and modality, give {option('wide', '{reader}_{modality}')}."
            )

    @cached_property
    def named(self) -> Mapping[str, str | None]:
        """The roles that the user has settled: a header, or None for a role that is absent."""
        given = {role: ",".join(_texts(getattr(self, f"{role}_column"))) for role in ROLES}
        return {
            role: None if is_among(name, ("none", "")) else name
            for role, name in given.items()
            if name != AUTO
        }

    @property
    def named_headers(self) -> list[str]:
        """Every header that was named for a role, with each part of a composite case label."""
        return [*filter(None, self.named.values()), *listed(self.named.get("case"))]


def listed(given: object, whole: Collection[str] = ()) -> list[str]:
    """An option's values, parted at commas unless the text is itself in `whole`."""
    parts = ([text] if is_among(text, whole) else text.split(",") for text in _texts(given))
    return [part.strip() for each in parts for part in each]


def _texts(given: object) -> tuple[str, ...]:
    if isinstance(given, Iterable) and not isinstance(given, str):
        return tuple(map(cell_text, given))
    return () if given is None else (cell_text(given),)
