"""The tables that people keep read as their tidy twins, or are refused with advice that works."""

import re
import sys

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest

from bayes_mrmc import InputError, Sensitivity, read_study
from bayes_mrmc.study.algorithms import set_apart
from tests.study.tables import assert_reads_as, ratings, saved

TABLE = ratings()
CALLS = TABLE.assign(score=(TABLE.score >= 3).astype(int))


def wide(template, table=TABLE):
    names = [template.format(**row) for row in table.to_dict("records")]
    sheet = table.assign(name=names).pivot_table("score", ["case", "truth"], "name", sort=False)
    return sheet.reset_index()


@pytest.mark.parametrize(
    "template", ["{reader}_{modality}", "{modality}.{reader}", "{reader} {modality}"]
)
def test_a_column_per_reader_and_modality(tmp_path, template):
    path = saved(wide(template), tmp_path)
    for options in {}, {"wide": "*R*"}:
        with pytest.raises(
            InputError, match=re.escape(f"--wide '{template}' for the readers 'R1'")
        ):
            read_study(path, **options)
    with pytest.raises(InputError, match="seem to tell readers apart"):
        read_study(path, wide_modalities="*R*")
    assert_reads_as(path, TABLE, wide=template)
    assert len(read_study(path, wide="*R*", modality_column="none").readers) == 8


@pytest.mark.parametrize(
    ("template", "labels"),
    [
        ("{reader}{modality}", {}),
        ("{reader}[{modality}]", {}),
        ("score_{reader}_{modality}", {}),
        ("{reader}_{modality}", {"aided": "with_AI", "unaided": "without_AI"}),
        ("{reader}_{modality}", {f"R{each}": f"reader_{each}" for each in range(5)}),
    ],
)
def test_labels_that_hold_the_separator_or_lack_one(template, labels):
    table = TABLE.replace(labels)
    assert_reads_as(wide(template, table), table, wide=template)


def test_columns_that_fit_a_pattern_by_accident():
    sheet = wide("{reader}_{modality}").rename(columns={"case": "case_id"}).assign(tumour_size=3)
    assert "'tumour_size'" in assert_reads_as(sheet, TABLE, wide="{reader}_{modality}").notes[-1]
    aided = TABLE.query("modality == 'aided'").drop(columns="modality")
    assert_reads_as(wide("{reader}", aided).assign(age=range(40, 80)), aided, wide="*")
    with pytest.raises(InputError, match="'Fall' counts upwards"):
        read_study(wide("{reader}", aided).rename(columns={"case": "Fall"}), wide="*")


def test_a_column_per_modality(tmp_path):
    sheet = TABLE.pivot_table("score", ["reader", "case", "truth"], "modality").reset_index()
    one_reader = sheet.query("reader == 'R1'").drop(columns="reader")
    for table in sheet, one_reader, sheet.rename(columns={"reader": "radiologist"}):
        with pytest.raises(InputError, match="--wide-modalities aided,unaided"):
            read_study(table, wide="unaided,aided")
    assert_reads_as(saved(sheet, tmp_path), TABLE, wide_modalities="unaided,aided")
    assert_reads_as(sheet, TABLE, wide_modalities=sheet.columns[3:])


def test_files_named_for_modalities_are_not_readers(tmp_path):
    groups = TABLE.groupby(["reader", "modality"])[["case", "score", "truth"]]
    paths = [saved(rows, tmp_path, f"{'_'.join(key)}.csv") for key, rows in groups]
    with pytest.raises(InputError, match="seem to tell modalities apart"):
        read_study([saved(pd.read_csv(p)[["case", "score"]], tmp_path, p.name) for p in paths])


@pytest.mark.parametrize(
    "text", ["3.5,2.1\n4,5\n", "c1,3,3\nc2,4,5\n", "yes,no\nno,no\nyes,yes\n", "NA,2\n1,3\n"]
)
def test_a_missing_header(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    for source in tmp_path / "a.csv", pd.read_csv(tmp_path / "a.csv"):
        with pytest.raises(InputError, match="header is missing"):
            read_study(source, wide="*")


def test_an_unnamed_index_column_and_numbered_readers(tmp_path):
    sheet = pd.DataFrame({"Site": "north", "First": [7.5, 2, 3], "Second": [7, 2.5, 4]})
    sheet.to_csv(tmp_path / "a.csv")
    for columns in "First,Second", "*":
        study = read_study(tmp_path / "a.csv", wide=columns, case_column="none")
        assert study.score.reshape(2, 3).sum(axis=1).tolist() == [12.5, 13.5]
    assert read_study(pd.DataFrame([[7.5, 7], [2, 3]]), wide="*").readers == ("0", "1")


@pytest.mark.parametrize(
    "words",
    [("no", "Yes"), ("FALSE", "TRUE"), ("Normal", "Abnormal"), ("no recall", "recall"), "-+"],
)
@pytest.mark.parametrize("header", ["score", "decision"])
def test_calls_as_words(tmp_path, words, header):
    table = CALLS.drop(columns="score").assign(**{header: np.array([*words])[CALLS.score]})
    study = assert_reads_as(saved(table, tmp_path), CALLS)
    beside_scores = read_study(TABLE.assign(decision=table[header]))
    for each in study, beside_scores:
        assert Sensitivity().decisions(each).sum() == CALLS.score.sum()


def with_categories(names):
    return TABLE.assign(score=np.array(names.split(","))[TABLE.score.astype(int) - 1])


@pytest.mark.parametrize(
    "names", ["1,2,4a,4B,5", ",".join(f"BI-RADS {each}" for each in ("1", "2", "4A", "4 b", "5"))]
)
def test_bi_rads(names):
    expected = TABLE.assign(score=TABLE.score.replace({3: 4.1, 4: 4.2}))
    assert_reads_as(with_categories(names), expected)
    assert_reads_as(with_categories(names), expected, score_order=names)


@pytest.mark.parametrize("names", ["none,low,mid,high,sure", "1,2,0,4a,5", "1,2,4,4b,5"])
def test_other_categories_need_their_order(names):
    table = with_categories(names)
    with pytest.raises(InputError, match="--score-order"):
        read_study(table)
    assert_reads_as(table, TABLE, score_order=names.upper().split(","))
    declared = pd.Categorical(table.score, names.split(","), ordered=True)
    assert_reads_as(table.assign(score=declared), TABLE)
    with pytest.raises(InputError, match=f"lacks '{names.split(',')[0]}'"):
        read_study(table, score_order=names.split(",")[1:])


@pytest.mark.parametrize("names", ["normal,normal,benign,malignant,malignant", "0,0,-,1,1"])
def test_words_that_are_not_plainly_calls(names):
    with pytest.raises(InputError, match="is not a number"):
        read_study(with_categories(names))


def test_more_than_two_truth_codes():
    def coded(*codes):
        return TABLE.assign(truth=np.array(codes)[2 * TABLE.truth + TABLE.case % 2])

    table = coded("normal", "benign", "malignant", "malignant")
    with pytest.raises(InputError, match="--positive-truth"):
        read_study(table)
    note = assert_reads_as(table, TABLE, positive_truth="malignant").notes[0]
    assert "'benign' as negative" in note
    assert "'normal' as negative" in note
    assert_reads_as(coded("normal", "benign", "DCIS", "IDC"), TABLE, positive_truth="DCIS,IDC")
    for doubtful in "unknown", "999", "cancer", "malignnat":
        with pytest.raises(InputError, match=f"'{doubtful}' would count as negative"):
            read_study(coded("normal", "normal", doubtful, "malignant"), positive_truth="malignant")


@pytest.mark.parametrize(
    ("table", "columns", "clusters"),
    [
        (TABLE.assign(case=(TABLE.case - 1) % 20), "truth,case", 0),
        (
            TABLE.assign(patient=(TABLE.case - 1) // 2, lesion=TABLE.case % 2).drop(columns="case"),
            "patient,lesion",
            20,
        ),
        (TABLE.assign(site=TABLE.case % 4, case=(TABLE.case - 1) // 4), "site,case", 0),
    ],
)
def test_case_labels_that_restart(tmp_path, table, columns, clusters):
    with pytest.raises(InputError, match=f"give --case-column {columns}\\.") as refusal:
        read_study(table)
    assert "emove" not in str(refusal.value)
    study = read_study(saved(table, tmp_path), case_column=columns)
    assert (len(study.cases), study.truth.sum(), len(study.clusters)) == (40, 20, clusters)
    assert read_study(table, case_column=columns.split(",")).data_hash() == study.data_hash()


def test_only_exact_copies_are_to_be_removed():
    with pytest.raises(InputError, match="remove the copies"):
        read_study(pd.concat([TABLE, TABLE[:3]]))
    with pytest.raises(InputError, match="Only their scores differ"):
        read_study(TABLE.drop(columns="modality"))


def test_unused_columns_do_not_matter(tmp_path):
    table = pd.concat([TABLE.assign(note="x", subject="aorta"), TABLE.case.rename("note")], axis=1)
    assert_reads_as(table, TABLE)
    assert_reads_as(saved(table, tmp_path), TABLE)
    files = {name: rows.drop(columns="reader") for name, rows in TABLE.groupby("reader")}

    def paths(**changed):
        return [saved(rows, tmp_path, f"{name}.csv") for name, rows in (files | changed).items()]

    assert_reads_as(paths(R2=files["R2"].assign(comment="blurred")), TABLE)
    with pytest.raises(InputError, match=r"R2\.csv has no column 'score'"):
        read_study(paths(R2=files["R2"].rename(columns={"score": "POM"})))


def test_spaces_around_labels():
    assert_reads_as(
        TABLE.assign(reader=TABLE.reader.mask(TABLE.case == 1, TABLE.reader + " ")), TABLE
    )


def test_merged_cells(tmp_path):
    book = openpyxl.Workbook()
    for row in ["A title"], list(TABLE), *TABLE.to_numpy().tolist():
        book.active.append(row)
    for cells in "A1:E1", *(f"A{top}:A{top + 79}" for top in range(3, 323, 80)):
        book.active.merge_cells(cells)
    book.save(tmp_path / "a.xlsx")
    assert_reads_as(tmp_path / "a.xlsx", TABLE)


def test_a_standalone_reader_with_the_label_of_the_only_modality():
    table = TABLE.query("modality == 'aided'").drop(columns="modality").replace("R1", "1")
    twin = table.assign(modality=np.where(table.reader == "1", "standalone 1", "1"))
    study = set_apart(read_study(table), "1")
    assert study.data_hash() == set_apart(study, "1").data_hash() == read_study(twin).data_hash()


WRITERS = {
    "parquet": pd.DataFrame.to_parquet,
    "dta": pyreadstat.write_dta,
    "sav": pyreadstat.write_sav,
    "xpt": pyreadstat.write_xport,
}


@pytest.mark.parametrize("kind", WRITERS)
def test_files_of_other_programs(tmp_path, kind):
    path = tmp_path / f"a.{kind}"
    WRITERS[kind](TABLE.rename(columns={"case": "case_id"}), path)
    assert_reads_as(path, TABLE)
    path.write_bytes(b"cut short")
    with pytest.raises(InputError, match=f"cannot be opened as a .{kind} file"):
        read_study(path)


@pytest.mark.parametrize("kind", ["dta", "sav"])
def test_value_labels_name_modalities_but_do_not_replace_scores(tmp_path, kind):
    coded = TABLE.assign(modality=1 + (TABLE.modality == "unaided")).rename(
        columns={"case": "cases"}
    )
    path, labels = tmp_path / f"a.{kind}", {"modality": {1: "aided", 2: "unaided"}}
    ends = {"score": {1: "surely normal", 5: "surely abnormal"}}
    WRITERS[kind](coded, path, variable_value_labels=labels | ends)
    assert assert_reads_as(path, TABLE).modality_order == ()
    encoded = {"score": dict(enumerate(["high", "low", "mid", "none", "sure"], start=1))}
    WRITERS[kind](coded, path, variable_value_labels=encoded)
    with pytest.raises(InputError, match="--score-order"):
        read_study(path)


def test_single_precision_keeps_the_numbers_that_were_typed(tmp_path):
    table = TABLE.assign(score=TABLE.score * 14 / 100).rename(columns={"case": "cases"})
    single = table.astype({"score": "float32"})
    single.to_stata(tmp_path / "a.dta", write_index=False)
    assert_reads_as(tmp_path / "a.dta", table)
    single.loc[0, "score"] = 99.9
    with pytest.raises(InputError, match=r"--missing-code 99\.9\."):
        read_study(single)
    assert len(read_study(single, missing_code=99.9).score) == len(table) - 1


def test_polars_and_parquet_declare_an_order(tmp_path):
    frame = pl.from_pandas(TABLE).cast({"modality": pl.Enum(["unaided", "aided"])})
    frame.to_pandas().to_parquet(tmp_path / "a.parquet")
    for source in frame, tmp_path / "a.parquet":
        assert assert_reads_as(source, TABLE).modality_order == ("unaided", "aided")


@pytest.mark.parametrize("kind", ["sav", "xpt"])
def test_a_missing_library_is_named_with_its_extra(tmp_path, monkeypatch, kind):
    (tmp_path / f"a.{kind}").touch()
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(InputError, match=r"needs pyreadstat.*bayes-mrmc\[spss\]"):
        read_study(tmp_path / f"a.{kind}")
