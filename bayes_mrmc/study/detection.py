"""From a table with a row per mark, and the list of cases and lesions, to a Study."""

from dataclasses import replace

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from bayes_mrmc.errors import InputError
from bayes_mrmc.spelling import option
from bayes_mrmc.study.build import build_study
from bayes_mrmc.study.columns import assign_roles
from bayes_mrmc.study.labels import is_among
from bayes_mrmc.study.lesions import LESION, match_lesions
from bayes_mrmc.study.limits import require_within_limit
from bayes_mrmc.study.marks import UNMARKED, Marks
from bayes_mrmc.study.options import ReadOptions
from bayes_mrmc.study.roles import find_roles, with_composite_case
from bayes_mrmc.study.scores import read_scores
from bayes_mrmc.study.study import Study
from bayes_mrmc.study.table import RawTable, code_labels, located, refuse_rows, row_texts

type Cube = Bool[np.ndarray, "modality reader case"]
type RowCodes = Int[np.ndarray, " row"]

_AXES = "modality", "reader", "case"
_TAKEN_AS = {"unmarked": "read, with nothing marked", "unread": "not made"}


def read_marks(table: RawTable, listing: pd.DataFrame, options: ReadOptions) -> Study:
    for name in "low_is_positive", "reversed", "positive_truth", "wide", "wide_modalities":
        if getattr(options, name):
            raise InputError(f"{option(name)} does not apply to a table of marks.")
    apart = dict.fromkeys(("truth_file", "truth_column", "cluster_column", "replicate_column"))
    find_roles(table, replace(options, **apart))
    cells, roles, listing = table.cells, table.roles, with_composite_case(listing, options)
    shared = {role: name for role, name in roles.items() if is_among(name, listing)}
    own, _ = assign_roles([*listing], shared, _AXES)
    if "case" not in roles or "case" not in own:
        raise InputError(f"Marks and lesions need a column of cases: give {option('case_column')}.")
    score = read_scores(cells[roles["score"]], options, table.semicolons, table.notes)
    cases, case = code_labels(pd.concat([listing[own["case"]], cells[roles["case"]]]), "case")
    weight, lesion = match_lesions(listing, cells, case, options.decimal)
    if unrated := (np.isnan(score) & (lesion >= 0)).sum():
        table.notes.append(f"Rows with a lesion but no score were taken as no mark: {unrated:,}.")
    listed_case, case = np.split(case, [len(listing)])
    one = pd.Series(1, cells.index)
    columns = [cells[roles[role]] if role in roles else one for role in _AXES[:2]]
    labels, codes = zip(*map(code_labels, columns, _AXES), (cases, case), strict=True)

    positive, shape = weight[0] >= 0, tuple(map(len, labels))
    require_within_limit("cells", int(np.prod(shape)), "With every reader on every case, the study")
    has_row, marked = np.zeros((2, *shape), bool)
    has_row[codes] = True
    marked[tuple(each[~np.isnan(score)] for each in codes)] = True
    read = np.broadcast_to(has_row.any(axis=2, keepdims=True), shape)
    if not read.all():
        table.notes.append("A reader with no row in a modality was taken not to have read in it.")
    if options.unlisted is None and own.keys() - {"case"}:
        read = read & _assigned(listing, own, labels, listed_case)
        refuse_rows(cells, ~read[codes], "the list of cases gives this one to other readers.")
    elif (read != has_row).any():
        unlisted = options.unlisted or _unlisted(has_row, marked, positive)
        count = f"{(read != has_row).sum():,} of {read.sum():,}"
        table.notes.append(f"Readings with no row were taken as {_TAKEN_AS[unlisted]}: {count}.")
        read = has_row if unlisted == "unread" else read
    made, numbers = np.nonzero(read), np.arange(read.sum())
    reading = read.cumsum().reshape(shape)[codes] - 1
    marks = _by_reading(cells, score, reading, lesion, weight[:, made[2]])

    # The readings go through the usual checks, with their numbers in place of scores.
    others = cells.drop(columns=[LESION, *roles.values()])
    frame = _carried(others, (case, made[2]), (codes[1], made[1]), (reading, numbers))
    frame |= _carried(listing.drop(columns=[LESION, *own.values()]), (listed_case, made[2]))
    cluster, likely = assign_roles([*frame], options.named, ["cluster"])
    for role, column, code, at in zip(_AXES, columns, codes, made, strict=False):
        if role in roles:
            frame[roles[role]] = column.groupby(code).first().array.take(at)
    frame |= {roles["case"]: np.array(cases, object)[made[2]], roles["score"]: numbers}
    frame["truth"] = positive[made[2]].astype(int)
    table.cells = located(pd.DataFrame(frame), "The readings", numbers + 1)
    table.roles, table.guessed = roles | cluster | {"truth": "truth"}, table.guessed | likely
    study = build_study(table, replace(options, missing_code=(), score_order=()))

    marks = marks.take(study.score.astype(int))
    ratings = np.concatenate(marks[:2])
    lowest = ratings[ratings > UNMARKED].min(initial=1)
    unmarked = 0.0 if lowest > 0 else np.floor(lowest) - 1
    return replace(study, score=marks.highest(unmarked), marks=marks)


def _by_reading(
    cells: pd.DataFrame,
    score: Float[np.ndarray, " row"],
    reading: RowCodes,
    lesion: RowCodes,
    weight: Float[np.ndarray, "lesion reading"],
) -> Marks:
    hit, is_false = ~np.isnan(score) & (lesion >= 0), ~np.isnan(score) & (lesion < 0)
    twice = pd.Index(np.where(hit, reading * len(weight) + lesion, -1)).duplicated(keep=False)
    refuse_rows(cells, hit & twice, "a reading marks one lesion twice. Keep its highest mark.")
    place = pd.Series(-score[is_false]).groupby(reading[is_false]).rank("first").to_numpy(int) - 1
    shape = place.max(initial=0) + 1, weight.shape[1]
    require_within_limit("cells", shape[0] * shape[1], "At its most marks a reading, the study")
    marks = Marks(np.full(shape, UNMARKED), np.full(weight.shape, UNMARKED), weight)
    marks.false[place, reading[is_false]] = score[is_false]
    marks.lesion[lesion[hit], reading[hit]] = score[hit]
    return marks


def _assigned(
    listing: pd.DataFrame, own: dict[str, str], labels: tuple[tuple[str, ...], ...], case: RowCodes
) -> Cube:
    """Who read what, where the list gives each case's readers or modalities, as in "1,2,3"."""
    anyone = np.full(len(case), "")
    texts = [row_texts(listing[own[role]]) if role in own else anyone for role in _AXES[:2]]
    assigned = np.zeros([*map(len, labels)], bool)
    for pair, cases in pd.Series(case).groupby(texts):
        parts = ([each.strip("() ") for each in text.split(",")] for text in pair)
        pairs = zip(labels[:2], parts, strict=True)
        among = (np.isin(known, listed) | (listed == [""]) for known, listed in pairs)
        assigned[np.ix_(*among, cases)] = True
    return assigned


def _unlisted(has_row: Cube, marked: Cube, positive: Bool[np.ndarray, " case"]) -> str:
    """What a reading without a row is, if the file leaves no doubt."""
    rows, marks = (each[has_row.any(axis=2)] for each in (has_row, marked))
    blank, hits = (rows & ~marks).any(axis=0), marks[:, positive].astype(np.float32)
    share = hits.sum(axis=1) / (cases := max(positive.sum(), 1))
    # Readers of the same cases find the same lesions more often than chance, and never far less.
    errors = max(3, 2 * np.sqrt(np.log(len(hits))))
    spread = np.sqrt(cases * np.outer(*[share * (1 - share)] * 2))
    too_few = hits @ hits.T + 0.5 < cases * np.outer(share, share) - errors * spread
    if {*positive[~rows.all(axis=0)]} <= {*positive[blank]}:
        return "unread"
    if blank.any():
        doubt = "some readings without marks have a row, but only in one class of case"
    elif (~hits.any(axis=0)).sum() > cases / 3:
        doubt = "over a third of the positives have no mark at all, as in an unfinished study"
    elif (count := marks.sum(axis=1)).min() < np.median(count) / 10:
        doubt = "a reader has hardly any marks in a modality, as when a label is mistyped"
    elif too_few.any() or not (np.float32(1) * marks @ marks.T).all():
        doubt = "some readers or modalities share few marked cases, as in a split-plot study"
    else:
        return "unmarked"
    raise InputError(
        f"The marks do not show who read which case: {doubt}. If every reader read every case, "
        f"give {option('unlisted', 'unmarked')}. If not, give each reading without marks a row "
        f"with an empty score, and give {option('unlisted', 'unread')}."
    )


def _carried(
    columns: pd.DataFrame, *units: tuple[RowCodes, Int[np.ndarray, " reading"]]
) -> dict[str, object]:
    """The columns that give one value to every unit of a kind, which is a case, reader or reading.

    Each pair codes the unit of each row and of each reading.
    """
    found = {}
    for name in columns:
        texts = pd.Series(row_texts(columns[name]))
        for of_row, of_reading in units:
            values = texts[texts != ""].groupby(of_row[texts != ""])
            if values.nunique().reindex(np.unique(of_reading)).eq(1).all():
                found[name] = values.first()[of_reading].to_numpy()
                break
    return found
