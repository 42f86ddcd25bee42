"""Marks as users bring them: tables, workbooks, and what they leave unsaid."""

import numpy as np
import pandas as pd
import pytest

from bayes_mrmc import InputError, analyze, convert, read_study
from tests.detection.tables import COLUMNS, LESIONS, MARKS, lesions_and_marks, one_table

HEADERS = {"reader": "ReaderID", "modality": "ModalityID", "case": "CaseID", "lesion": "LesionID"}
REAL = {"missing_code": "none"}
ALL_READ = {"unlisted": "unmarked"}


@pytest.fixture(scope="module")
def example():
    return pd.read_csv(LESIONS), pd.read_csv(MARKS)


def workbook(path, lesions, marks):
    marks = marks.rename(columns=HEADERS)
    sheets = {
        "TP": marks.query("LesionID > 0").rename(columns={"score": "TP_Rating"}),
        "Truth": lesions.rename(columns=HEADERS),
        "FP": marks.query("LesionID == 0")
        .drop(columns="LesionID")
        .rename(columns={"score": "FP_Rating"}),
    }
    with pd.ExcelWriter(path) as book:
        for name, sheet in sheets.items():
            sheet.to_excel(book, sheet_name=name, index=False)
    return path


def split_plot(table):
    return table[(table.reader <= 2) == (table.case % 2 == 0)]


def test_every_layout_gives_one_study(tmp_path):
    lesions, marks = lesions_and_marks()
    lesions["weight"] = 1 / lesions.groupby("case").case.transform("size")
    wanted = read_study(one_table(lesions, marks), **REAL)
    assert (len(wanted.score), wanted.truth.sum(), wanted.score.min()) == (120, 11, -3)
    assert "120" in wanted.notes[0]

    named = {0: "none", 1: "L1", 2: "L2", 3: "L10"}
    renamed = [each.assign(lesion=each.lesion.map(named)) for each in (lesions, marks)]
    renamed[0].drop(columns="weight").to_csv(tmp_path / "lesions.csv", index=False)
    newer = lesions.assign(weight=0, reader="1, 2,3", modality="A,B", Paradigm="FROC")
    convert(wanted, tmp_path / "tidy.csv")
    files = [tmp_path / f"{reader}.csv" for reader in (1, 2, 3)]
    for file, (_, own) in zip(files, marks.groupby("reader"), strict=True):
        own.drop(columns="reader").to_csv(file, index=False)
    lesions.to_csv(tmp_path / "numbered.csv", index=False)
    others = [
        read_study(renamed[1].sample(frac=1), truth_file=tmp_path / "lesions.csv", **REAL),
        read_study(workbook(tmp_path / "old.xlsx", lesions.assign(weight=0), marks), **REAL),
        read_study(workbook(tmp_path / "new.xlsx", newer, marks), **REAL),
        read_study(tmp_path / "tidy.csv", **REAL),
        read_study(files, truth_file=tmp_path / "numbered.csv", **REAL),
        read_study(
            one_table(lesions, marks).rename(columns={"lesion": "hit"}), lesion_column="hit", **REAL
        ),
    ]
    assert [each.data_hash() for each in others] == [wanted.data_hash()] * len(others)
    marks.loc[marks.query("lesion > 0").index[0], "lesion"] = 0
    assert read_study(one_table(lesions, marks), **REAL).data_hash() != wanted.data_hash()


def test_an_lroc_workbook_with_forced_marks_is_not_read_as_roc(tmp_path):
    lesions = pd.DataFrame({"case": [1, 2, 3, 4], "lesion": [0, 0, 1, 1], "Paradigm": "LROC"})
    marks = lesions[["case"]].assign(reader=1, modality=1, lesion=[0, 0, 0, 1], score=[1, 3, 4, 2])
    study = read_study(workbook(tmp_path / "a.xlsx", lesions, marks))
    assert analyze(study, endpoint="localised-auc").findings.per_reader[0].estimate == 0.25


@pytest.mark.parametrize("kept", ["case + reader > 2", "case % 2 == reader % 2"])
def test_a_workbook_that_could_be_roc_with_missing_reads_is_refused(tmp_path, kept):
    lesions = pd.DataFrame({"case": range(1, 21), "lesion": [0] * 10 + [1] * 10})
    marks = lesions.merge(pd.DataFrame({"reader": [1, 2]}), "cross").query(kept)
    marks = marks.assign(modality=1, score=marks.case)[COLUMNS]
    with pytest.raises(InputError, match=r"of 20 readings of negatives.*unmarked or missing"):
        read_study(workbook(tmp_path / "a.xlsx", lesions, marks))
    study = read_study(workbook(tmp_path / "a.xlsx", lesions.assign(Paradigm="ROC"), marks))
    assert (study.marks, len(study.score)) == (None, len(marks))
    free = workbook(tmp_path / "a.xlsx", lesions.assign(Paradigm="FROC"), marks)
    assert len(read_study(free, unlisted="unmarked").score) == 40


def test_a_reader_without_rows_in_a_modality_is_said_not_to_have_read(example):
    study = read_study(one_table(example[0], example[1].query("reader > 1 or modality == 'aided'")))
    assert (len(study.score), "not to have read" in study.notes[0]) == (720, True)


def test_lesion_numbers_with_a_decimal_point_leave_the_negatives_negative(example):
    table = one_table(*example)
    with_point = table.assign(lesion=table.lesion.map("{:.1f}".format))
    assert read_study(with_point).data_hash() == read_study(table).data_hash()


def test_a_mark_on_a_lesion_that_lost_its_rating_is_reported(example, tmp_path):
    lesions, marks = example
    lost = marks.assign(score=marks.score.mask(marks.index == marks.lesion.idxmax()))
    path = workbook(tmp_path / "a.xlsx", lesions, lost)
    assert "no score were taken as no mark: 1." in " ".join(read_study(path, **ALL_READ).notes)


def test_a_design_in_doubt_is_refused_until_it_is_stated(example, tmp_path):
    lesions, marks = example
    table = one_table(lesions, split_plot(marks))
    with pytest.raises(InputError, match="as in a split-plot"):
        read_study(table)
    assert len(read_study(table, unlisted="unmarked").score) == 800

    readers = np.where(lesions.case % 2, "3,4,5", "1,2")
    listed = workbook(tmp_path / "a.xlsx", lesions.assign(reader=readers), split_plot(marks))
    whole = read_study(MARKS, truth_file=LESIONS)
    wanted = whole.subset((whole.reader < 2) == (whole.case % 2 == 1))
    convert(wanted, tmp_path / "b.csv")
    assert read_study(listed).data_hash() == wanted.data_hash()
    assert read_study(tmp_path / "b.csv").data_hash() == wanted.data_hash()
    with pytest.raises(InputError, match="to other readers"):
        read_study(workbook(tmp_path / "a.xlsx", lesions.assign(reader=readers), marks))


@pytest.mark.parametrize(
    ("kept", "words"),
    [
        ("case % 2 == 0", "unfinished study"),
        ("reader > 1 or 41 <= case <= 43", "hardly any marks"),
        ("(case % 2 == 0) == (modality == 'aided')", "share few marked cases"),
        ("(case + reader) % 5 < 3", "share few marked cases"),
    ],
)
def test_other_designs_in_doubt(example, kept, words):
    with pytest.raises(InputError, match=words):
        read_study(one_table(example[0], example[1].query(kept)))


def test_rows_for_some_unmarked_readings_leave_the_others_in_doubt(example):
    blank = pd.DataFrame({"reader": [1], "case": 2, "modality": "aided"})
    with pytest.raises(InputError, match="only in one class"):
        read_study(pd.concat([one_table(*example), blank]))


@pytest.mark.parametrize(
    ("lesion", "mark", "words"),
    [
        (None, (1, 99, "A", 0, 1), "not in the list"),
        (None, (1, 1, "A", 1, 1), "no such lesion"),
        (None, (1, 12, "A", 2, 1), "no such lesion"),
        (None, (1, 12, "A", 1, 1), "one lesion twice"),
        ((1, 1, 1.0), None, "also has one"),
        ((12, 2, 1.0), None, "add up to 1"),
        ((12, 2, np.nan), None, "add up to 1"),
        ((12, 1, 0.5), None, "another weight"),
        ((12, 2, "half"), None, r"the weight 'half' is not a number\. Correct it\.$"),
    ],
)
def test_faults_name_their_rows(lesion, mark, words):
    lesions, marks = lesions_and_marks()
    if lesion:
        lesions = pd.concat([lesions, pd.DataFrame([lesion], columns=lesions.columns)])
    for _ in range(2 if mark else 0):
        marks.loc[len(marks)] = mark
    with pytest.raises(InputError, match=f"rows? .*{words}"):
        read_study(one_table(lesions, marks), **REAL)


def test_marks_without_their_list_say_what_is_needed(example):
    for options in {}, {"lesion_column": "lesion"}:
        with pytest.raises(InputError, match="list of every case"):
            read_study(example[1], **options)


def test_lesions_with_a_truth_of_their_own_stay_the_cases(tmp_path):
    table = pd.DataFrame({"lesion": [1, 2, 3, 4], "score": [1, 2, 3, 4], "truth": [0, 0, 1, 1]})
    table[["lesion", "truth"]].to_csv(tmp_path / "truth.csv", index=False)
    study = read_study(table[["lesion", "score"]], truth_file=tmp_path / "truth.csv")
    assert (study.marks, study.truth.sum()) == (None, 2)


def test_reversed_ratings_and_codes_are_refused(example):
    lesions, marks = example
    turned = one_table(lesions, marks.assign(score=6 - marks.score))
    with pytest.raises(InputError, match="rated lower than false marks"):
        analyze(turned)
    wanted = read_study(one_table(lesions, marks)).data_hash()
    assert read_study(turned, score_order=[5, 4, 3, 2, 1]).data_hash() == wanted
    with pytest.raises(InputError, match="999 looks like a code"):
        read_study(one_table(lesions, marks.assign(score=marks.score.mask(marks.case == 7, 999))))
