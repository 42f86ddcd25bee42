"""A reader study as coded arrays, a row per reading."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from bayes_mrmc.errors import InputError
from bayes_mrmc.spelling import option
from bayes_mrmc.study.labels import quoted
from bayes_mrmc.study.marks import Marks, how_to_list
from bayes_mrmc.study.table import Labelled


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """Who scored which case in which modality. Make one with `read_study`.

    Labels are text in natural order, and the integer arrays index them. Readings are sorted by
    modality, reader, case and replicate, so nothing depends on the order of the user's rows.
    """

    modalities: tuple[str, ...]
    readers: tuple[str, ...]
    cases: tuple[str, ...]
    modality: Int[np.ndarray, " reading"]
    reader: Int[np.ndarray, " reading"]
    case: Int[np.ndarray, " reading"]
    score: Float[np.ndarray, " reading"]
    truth: Bool[np.ndarray, " case"] | None = None
    """Whether each case is positive; None for quantitative scores."""
    clusters: tuple[str, ...] = ()
    cluster: Int[np.ndarray, " case"] | None = None
    """The patient or slide of each case; None where cases are independent."""
    replicate: Int[np.ndarray, " reading"] | None = None
    extras: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The table's other columns as text, a row per reading."""
    notes: tuple[str, ...] = ()
    """All that reading the table left out or recoded, to be shown with every result."""
    negated: bool = False
    """Low scores meant disease in the user's table, so `score` holds their negatives."""
    partly_negated: bool = False
    """That was so in some modalities only."""
    modality_order: tuple[str, ...] = ()
    """All the modalities in the order that an ordered Categorical declared; otherwise empty."""
    direction_settled: bool = True
    """False for a table that was just read, whose scores may yet prove to be reversed."""
    marks: Marks | None = None
    """A detection study has them. Its score is the highest rating, or one below all ratings."""

    def counts(self) -> dict[str, Any]:
        """The `study` block of every JSON result. Without truth, both classes count None."""
        positives = None if self.truth is None else int(self.truth.sum())
        return {
            "readers": len(self.readers),
            "cases": len(self.cases),
            "negatives": None if positives is None else len(self.cases) - positives,
            "positives": positives,
            "readings": len(self.score),
            "modalities": list(self.modalities),
        }

    def require_truth(self) -> Bool[np.ndarray, " case"]:
        """The truth of each case, for an analysis that cannot do without it."""
        if self.truth is None:
            unused = f" (unused columns: {quoted(self.extras)})" if self.extras.size else ""
            raise InputError(
                f"This analysis needs the truth of each case, and no truth column was recognised"
                f"{unused}. Give {option('truth_column')} or {option('truth_file')}; for "
                "quantitative scores, use `agreement`."
            )
        return self.truth

    def require_marks(self) -> Marks:
        if self.marks is None:
            raise InputError(f"This needs marks, and the study has only scores. {how_to_list()}")
        return self.marks

    def require_one_direction(self) -> None:
        """Refuse scores that run both ways, for an analysis that works on the user's scale."""
        if self.partly_negated:
            raise InputError(
                "Low scores mean disease in some modalities and high ones in others, so a "
                f"score has no one meaning. Pick modalities that agree with {option('where')}, or "
                "`convert` the file, after which high scores mean disease in all."
            )

    def about_reading(self, row: int | np.integer) -> str:
        """One reading, as a message names it."""
        reader, case = self.readers[self.reader[row]], self.cases[self.case[row]]
        where = f" in {self.modalities[self.modality[row]]!r}" if self.modalities[1:] else ""
        return f"for reader {reader!r} and case {case!r}{where}"

    def to_frame(self) -> pd.DataFrame:
        """The tidy table, in which a higher score means disease and replicates count from 1."""
        columns = {
            "reader": _spell(self.readers, self.reader),
            "case": _spell(self.cases, self.case),
            "modality": _spell(self.modalities, self.modality),
            "score": self.score,
        }
        if self.modality_order:
            columns["modality"] = pd.Categorical(columns["modality"], self.modality_order, True)
        if self.truth is not None:
            columns["truth"] = self.truth[self.case].astype(int)
        if self.cluster is not None:
            columns["cluster"] = _spell(self.clusters, self.cluster[self.case])
        if self.replicate is not None:
            columns["replicate"] = self.replicate + 1
        extras = {f"{n}_unused" if n in columns else n: self.extras[n] for n in self.extras}
        return pd.DataFrame(columns | extras)

    def subset(self, keep: Bool[np.ndarray, " reading"]) -> Self:
        """The readings where `keep` is true. Labels left without a reading are dropped."""
        keep = np.asarray(keep)
        if keep.dtype != bool or keep.shape != self.score.shape:
            raise InputError(f"A subset needs true or false for all {len(self.score)} readings.")
        if not keep.any():
            raise InputError("The subset holds no readings.")
        return self.take(np.flatnonzero(keep))

    def take(self, rows: Int[np.ndarray, " row"]) -> Self:
        """The readings at these positions, which must leave them sorted."""
        modalities, modality = _recode(self.modalities, self.modality[rows])
        readers, reader = _recode(self.readers, self.reader[rows])
        cases, case = _recode(self.cases, self.case[rows])
        kept_cases = np.flatnonzero(np.bincount(self.case[rows]))
        clusters, cluster, replicate = self.clusters, self.cluster, self.replicate
        if cluster is not None:
            clusters, cluster = _recode(clusters, cluster[kept_cases])
        if replicate is not None:
            replicate = np.unique(replicate[rows], return_inverse=True)[1]
        extras = self.extras.iloc[rows] if self.extras.size else self.extras
        return replace(
            self,
            modalities=modalities,
            modality_order=tuple(each for each in self.modality_order if each in modalities),
            readers=readers,
            cases=cases,
            modality=modality,
            reader=reader,
            case=case,
            score=self.score[rows],
            truth=None if self.truth is None else self.truth[kept_cases],
            clusters=clusters,
            cluster=cluster,
            replicate=replicate,
            extras=extras.reset_index(drop=True),
            marks=self.marks and self.marks.take(rows),
        )

    def noting(self, *notes: str, **changes: Any) -> Self:
        """The study with further notes, and with the changes of fields that they report."""
        return replace(self, notes=(*self.notes, *notes), **changes)

    def data_hash(self, *extra_columns: str) -> str:
        """SHA-256 of the readings, whatever the format and row order of their file.

        It covers labels, scores, truth, clusters, replicates, marks and the extra columns named.
        """
        arrays = self.modality, self.reader, self.case, self.score
        optional = self.truth, self.cluster, self.replicate
        labels = self.modalities, self.readers, self.cases, self.clusters
        extras = [self.extras[name].tolist() for name in extra_columns]
        present = [array is not None for array in optional]
        digest = hashlib.sha256(json.dumps([labels, present, extras]).encode())
        for each in self.marks or ():
            arrays += *np.nonzero(np.isfinite(each)), each[np.isfinite(each)]
        for array in (*arrays, *optional):
            if array is not None:
                digest.update((array + 0.0).astype("<f8").tobytes())  # adding 0 turns -0 into 0
        return digest.hexdigest()

    def __repr__(self) -> str:
        return f"Study({', '.join(f'{key}={value}' for key, value in self.counts().items())})"


def _spell(labels: tuple[str, ...], codes: Int[np.ndarray, " row"]) -> np.ndarray:
    return np.array(labels, dtype=object)[codes]


def _recode(labels: tuple[str, ...], codes: Int[np.ndarray, " row"]) -> Labelled:
    used, recoded = np.unique(codes, return_inverse=True)
    return tuple(_spell(labels, used)), recoded
