"""One small study in every format, and the faults that each format can have."""

import zipfile

import openpyxl
import pandas as pd
import pytest

from bayes_mrmc import InputError, Sensitivity, read_study
from bayes_mrmc.study import limits

ROWS = [
    [reader, case, modality, 10 * reader + case + modality / 2, int(case > 2)]
    for reader in (1, 2)
    for case in (1, 2, 3)
    for modality in (0, 1)
]
TIDY = pd.DataFrame(ROWS, columns=["reader", "case", "modality", "score", "truth"])
TRUTH = [[1, 0], [2, 0], [3, 1]]
IOWA = """A title
1
 "0" "1"
 L L
11 11.5 first case
12 12.5
*
13 13.5
*
2
21 21.5
22 22.5
*
23 23.5 last case
*
#
"""


def assert_is_tidy(study):
    assert study.data_hash() == read_study(TIDY).data_hash()


def write(path, rows):
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows), encoding="utf-8")
    return path


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def jafroc(path, truth=None, false_positives=()):
    truth = truth or [["CaseID", "LesionID", "Weight"], *([case, t, t] for case, t in TRUTH)]
    header = ["ReaderID", "ModalityID", "CaseID"]
    return workbook(
        path,
        LL=[
            [*header, "LesionID", "LL_Rating"],
            *([str(r), m, c, 1, s] for r, c, m, s, t in ROWS if t),
        ],
        Truth=truth,
        NL=[
            [*header, "NL_Rating"],
            *([r, m, c, s] for r, c, m, s, t in ROWS if not t),
            *false_positives,
        ],
    )


@pytest.mark.parametrize(("reader", "modality"), [("truth", "truth"), (-1, "truth"), (-1, 0)])
@pytest.mark.parametrize(
    "top",
    [
        [["Notes, with a comma"], ["N0: 2", "", ""], ["NR:2"], ["BEGIN DATA:", "", "", ""]],
        [["readerID", "caseID", "modalityID", "score"]],
    ],
)
def test_imrmc_truth_conventions(tmp_path, top, reader, modality):
    truth = [[reader, case, modality, value, "", ""] for case, value in TRUTH]
    study = read_study(write(tmp_path / "a.csv", [*top, *(row[:4] for row in ROWS), *truth]))
    assert_is_tidy(study)
    assert study.notes == ()


def test_imrmc_faults(tmp_path):
    truth = [["truth", case, "truth", value] for case, value in TRUTH]
    readings = [row[:4] for row in ROWS]

    def read(*rows):
        return read_study(write(tmp_path / "a.imrmc", [["NR: 3"], ["BEGIN DATA:"], *rows]))

    assert read(*truth, *readings).notes == ("The file states NR: 3, but its rows give 2.",)
    with pytest.raises(InputError, match="rows 3 and 6: case '1' has two truths"):
        read(*truth, ["truth", 1, "truth", 1], *readings)
    with pytest.raises(InputError, match="no truth is given for the cases '3'"):
        read(*truth[:2], *readings)
    with pytest.raises(InputError, match="row 6: more cells"):
        read(*truth, [1, 1, 0, 1, 5])


def test_imrmc_ignores_what_follows_begin_data_and_the_score(tmp_path):
    truth = [["truth", case, "truth", value] for case, value in TRUTH]
    rows = [["BEGIN DATA: reader", "case"], *truth, *([*row[:4], "note", 12] for row in ROWS)]
    study = read_study(write(tmp_path / "a.imrmc", rows))
    assert_is_tidy(study)
    assert "ignored" in study.notes[0]


def test_a_reader_called_truth_beside_a_truth_column_is_a_reader():
    assert read_study(TIDY.replace({"reader": {1: "truth"}})).readers == ("2", "truth")


def test_iowa(tmp_path):
    path = tmp_path / "a.LRC"
    path.write_text(IOWA)
    assert_is_tidy(read_study(path))
    path.write_text(IOWA.replace("L L", "S S"))
    assert read_study(path).negated
    assert read_study(path).data_hash() == read_study(TIDY, low_is_positive=True).data_hash()
    path.write_text(IOWA.replace("L L", "L S"))
    study = read_study(path)
    assert (study.score > 0).tolist() == (study.modality == 0).tolist()
    assert "in '1'" in study.notes[0]
    with pytest.raises(InputError, match="no one meaning"):
        Sensitivity(3).decisions(study)
    assert read_study(path, where={"modality": "1"}).negated


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("22 22.5\n", "", "matched by position"),
        ("22 22.5", "22", "row 12: expected 2 scores"),
        ("11 11.5", "11", "row 5: the score 'first' is not a number"),
        ("#\n", "", "ends early"),
        (" L L\n", "", "not an Iowa file"),
    ],
)
def test_iowa_faults(tmp_path, old, new, message):
    (tmp_path / "a.lrc").write_text(IOWA.replace(old, new))
    with pytest.raises(InputError, match=message):
        read_study(tmp_path / "a.lrc")


def test_jafroc(tmp_path):
    assert_is_tidy(read_study(jafroc(tmp_path / "a.xlsx")))
    on_a_positive = [[1, 0, 3, 2.0]]
    assert read_study(jafroc(tmp_path / "a.xlsx", false_positives=on_a_positive)).marks
    truth = [["CaseID", "LesionID", "Paradigm"], [1, 0, "ROC"], [2, 0], [3, 1]]
    with pytest.raises(InputError, match=r"sheet NL, row 10: .*other class"):
        read_study(jafroc(tmp_path / "a.xlsx", truth, on_a_positive))


def test_a_workbook_that_omits_unmarked_cases_is_free_response(tmp_path):
    truth = [["CaseID", "LesionID", "Paradigm"], [1, 0], [2, 0], [3, 1], [4, 0]]
    study = read_study(jafroc(tmp_path / "a.xlsx", truth))
    assert (study.score[study.case == 3] < study.score[study.case < 3].min()).all()
    assert "read as free-response" in study.notes[0]
    truth[1].append("ROC")
    assert_is_tidy(read_study(jafroc(tmp_path / "a.xlsx", truth)))


def test_the_paradigm_of_regions_is_refused_by_name(tmp_path):
    truth = [["CaseID", "LesionID", "Paradigm"], [1, 0, "ROI"], [2, 0], [3, 1]]
    with pytest.raises(InputError, match="the ROI paradigm"):
        read_study(jafroc(tmp_path / "a.xlsx", truth))


def test_a_sheet_with_a_title_and_an_offset(tmp_path):
    table = [["Trial"], [], *([None, *row] for row in [list(TIDY), *ROWS])]
    assert_is_tidy(read_study(workbook(tmp_path / "a.xlsx", About=[["Read me"]], Data=table)))
    path = workbook(tmp_path / "a.xlsx", Data=table, Faulty=[*table, [None, 3, 1, 0, "#DIV/0!", 0]])
    with pytest.raises(InputError, match="--sheet"):
        read_study(path)
    assert_is_tidy(read_study(path, sheet="data"))
    with pytest.raises(InputError, match="sheet Faulty, row 16: the score '#DIV/0!'"):
        read_study(path, sheet="Faulty")


def test_workbooks_that_would_not_fit_in_memory(tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["ZZ100000"] = 1
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(InputError, match="furthest filled cell"):
        read_study(tmp_path / "far.xlsx")
    path = workbook(tmp_path / "a.xlsx", Data=[list(TIDY), *ROWS])
    monkeypatch.setitem(limits.LIMITS, "bytes", path.stat().st_size)
    with pytest.raises(InputError, match="unpacked"):
        read_study(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"reader,case,score\n", "no readings"),
        (b"PK\x03\x04 cut short", "cannot be opened as a workbook"),
        (b"\xd0\xcf\x11\xe0 cut short", "cannot be opened as a workbook"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\x81", "is not text"),
        (b"\x89HDF\r\n\x1a\n\0\0", "such as a saved fit"),
    ],
)
def test_files_that_hold_no_study(tmp_path, content, message):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_study(tmp_path / "a.csv")


def test_missing_files_folders_and_other_archives(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("content.xml", "")
    for path, message in ("b.csv", "Cannot read"), (".", "Cannot read"), ("a.ods", "Save it as"):
        with pytest.raises(InputError, match=message):
            read_study(tmp_path / path)


def test_a_file_per_reader(tmp_path):
    paths = [tmp_path / f"{reader}.csv" for reader in (1, 2)]
    TIDY.query("reader == 1").drop(columns="reader").to_csv(paths[0], index=False)
    second = TIDY.query("reader == 2").iloc[:, :0:-1].rename(columns=str.upper)
    second.to_csv(paths[1], index=False, sep=";")
    assert_is_tidy(read_study(paths))
    second.assign(TRUTH=1).to_csv(paths[1], index=False)
    with pytest.raises(InputError, match=r"1.csv, row 2 and .*2.csv, row 2: case '1' has two"):
        read_study(paths)


def test_files_per_modality_are_not_pooled_in_silence(tmp_path):
    paths = [tmp_path / f"{modality}.csv" for modality in (0, 1)]
    for path, (_, rows) in zip(paths, TIDY.groupby("modality"), strict=True):
        rows.drop(columns="modality").to_csv(path, index=False)
    with pytest.raises(InputError, match="could be among 'file'"):
        read_study(paths)
    assert_is_tidy(read_study(paths, modality_column="file"))


def test_a_wide_sheet(tmp_path):
    wide = TIDY.pivot_table("score", ["case", "modality", "truth"], "reader").reset_index()
    wide.to_csv(tmp_path / "a.csv", index=False)
    assert_is_tidy(read_study(wide, wide=[1, 2]))
    assert_is_tidy(read_study(tmp_path / "a.csv", wide="1,2"))
    unlabelled = wide.query("modality == 0")[["truth", 1, 2]]
    expected = read_study(TIDY.query("modality == 0").drop(columns="modality"))
    assert read_study(unlabelled[::-1], wide="?").data_hash() == expected.data_hash()


def test_a_truth_file_brings_its_clusters_and_subgroups(tmp_path):
    rows = [["Case no.", "Outcome", "cluster", "sex"], [3, "sick", "q", "F"], [9, "", "q", "F"]]
    path = write(tmp_path / "truth.csv", [*rows, [1, "well", "p", "M"], [2, "well", "p", "M"]])
    readings = TIDY.drop(columns="truth")
    with pytest.raises(InputError, match="--truth-column"):
        read_study(readings, truth_file=path)
    study = read_study(readings, truth_file=path, truth_column="Outcome", positive_truth="sick")
    twin = TIDY.assign(
        cluster=TIDY["truth"].map({0: "p", 1: "q"}), sex=TIDY["truth"].map({0: "M", 1: "F"})
    )
    assert study.to_frame().equals(read_study(twin).to_frame())
    assert "Cases with a truth but no reading were left out: 1." in study.notes


def test_a_truth_files_header_can_reverse_its_codes(tmp_path):
    path = write(tmp_path / "truth.csv", [["case", "truth (0=positive)"], [1, 1], [2, 1], [3, 0]])
    with pytest.raises(InputError, match="--positive-truth"):
        read_study(TIDY.drop(columns="truth"), truth_file=path)
    assert_is_tidy(read_study(TIDY.drop(columns="truth"), truth_file=path, positive_truth=0))
