"""What would change the answer if it were guessed wrongly stops, and honest extremes do not."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest

from bayes_mrmc import InputError, agreement, analyze, interim, read_study, size, threshold
from bayes_mrmc.study.direction import refuse_reversed_scores
from tests.study.tables import assert_reads_as, latent, ratings, saved

TABLE = ratings()
LATENT = latent(TABLE, TABLE.truth)
SOME = TABLE.index % 23 == 5
SCALES = {
    "ratings": TABLE.score,
    "calls": (LATENT > 0.8).astype(float),
    "percent": np.clip(np.round(40 + 22 * LATENT), 0, 100),
    "probability": 1 / (1 + np.exp(-LATENT)),
    "measurement": np.round(50 + 6 * LATENT, 1),
    "normal": LATENT,
}


@pytest.mark.parametrize("role", ["reader", "case", "modality"])
@pytest.mark.parametrize(
    "labels", ["1 01", "1 1.0", "7.0 7.00", "0 000", "R1 R01", "a_1 a1", "obs.1 obs.01", "1a 01a"]
)
def test_a_label_spelled_in_two_ways(role, labels):
    one, other = labels.split()
    table = pd.DataFrame({"case": ["x", "y"], "score": [1, 2], role: [one, other]})
    with pytest.raises(InputError, match=re.escape(f"{role} labels {one!r} and {other!r}")):
        read_study(table)


def test_labels_that_only_look_alike():
    labels = ["1.1", "1.10", "1.01", "1", "10", "-1", "1-1", "11", "1.1.0", "AI-", "AI", "0a1b"]
    labels += ["a01bc"]
    assert len(read_study(pd.DataFrame({"case": labels, "score": 1})).cases) == len(labels)


@pytest.mark.parametrize(
    ("scale", "code"),
    [
        *((scale, code) for scale in SCALES for code in (999, -999, 9999, -99, -9, 888)),
        *((scale, -1) for scale in SCALES if scale != "normal"),
        *((scale, 99) for scale in SCALES if scale != "percent"),
        *((scale, 9) for scale in ("ratings", "calls", "probability")),
        ("ratings", 255),
    ],
)
def test_a_missing_value_code(scale, code):
    table = TABLE.assign(score=SCALES[scale].mask(SOME, code))
    with pytest.raises(InputError, match=f"give --missing-code {code}\\."):
        read_study(table)
    assert_reads_as(table, table[~SOME], missing_code=code)
    assert len(read_study(table, missing_code="none").score) == len(table)


def test_several_codes_and_codes_in_words(tmp_path):
    score = TABLE.score.mask(SOME, 999).mask(TABLE.index == 0, 998).mask(TABLE.index == 1, -1)
    table, rest = TABLE.assign(score=score), TABLE[score.between(1, 5)]
    with pytest.raises(InputError, match="--missing-code -1,998,999"):
        read_study(table)
    with pytest.raises(InputError, match="--missing-code -1,998"):
        read_study(table, missing_code=999)
    assert_reads_as(saved(table, tmp_path), rest, missing_code="-1,998,999.0")
    words = TABLE.assign(score=TABLE.score.astype(object).mask(SOME, "n.d."))
    assert_reads_as(saved(words, tmp_path), TABLE[~SOME], missing_code="N.D.")


def test_a_code_in_a_study_of_agreement():
    with pytest.raises(InputError, match="--missing-code 999"):
        agreement(TABLE.drop(columns="truth").assign(score=SCALES["measurement"].mask(SOME, 999)))


def test_a_code_that_is_a_real_score_of_another_modality():
    score = TABLE.score.mask(SOME, 99).mask(TABLE.modality == "aided", TABLE.index % 101)
    with pytest.raises(InputError, match="empty those cells"):
        read_study(TABLE.assign(score=score))


@pytest.mark.parametrize(
    "score",
    [
        np.round(np.exp(LATENT - LATENT.max()) * 999),
        np.clip(np.round(400 + 200 * LATENT), 0, 999),
        np.clip(np.round(8 + 4 * LATENT) * 5, 0, 99),
        np.clip(np.round(4 + 2 * LATENT), 1, 9),
        np.clip(np.round(LATENT - 0.8), -1, 1),
        np.clip(np.round(LATENT), -1, 3),
        np.sign(LATENT - 0.8),
        np.clip(np.round(3 * LATENT - 2), -9, 9),
    ],
)
def test_honest_extremes(score):
    assert len(read_study(TABLE.assign(score=score)).score) == len(TABLE)


def turned(rows):
    return TABLE.assign(score=TABLE.score.mask(TABLE.eval(rows), 6 - TABLE.score))


@pytest.mark.parametrize(
    ("rows", "name"),
    [
        ("reader == 'R2'", "R2:*"),
        ("modality == 'aided'", "*:aided"),
        ("reader == 'R2' and modality == 'aided'", "R2:aided"),
    ],
)
def test_reversed_scores_are_named_with_the_option_that_turns_them(rows, name):
    with pytest.raises(InputError, match=re.escape(f"give --reversed {shlex.quote(name)}.")):
        refuse_reversed_scores(read_study(turned(rows)))
    for spelling in name, name.strip("*:"):
        refuse_reversed_scores(assert_reads_as(turned(rows), TABLE, reversed=spelling))
    kept = assert_reads_as(turned(rows), turned(rows), allow_below_chance=True)
    refuse_reversed_scores(kept)
    assert "rank negatives above positives" in kept.notes[0]


@pytest.mark.parametrize(
    "task",
    [
        analyze,
        lambda table: size(table, readers=10, effect=0.05),
        lambda table: threshold(table, 2),
        lambda table: interim(table, negatives=40, positives=40),
    ],
)
def test_a_reversed_scale_stops_every_analysis_of_accuracy(task):
    with pytest.raises(InputError, match=r"whole scale.*give --low-is-positive"):
        task(turned("case > 0"))


def test_a_scale_that_was_turned_by_mistake():
    refuse_reversed_scores(read_study(turned("case > 0"), low_is_positive=True))
    with pytest.raises(InputError, match="leave out --low-is-positive"):
        refuse_reversed_scores(read_study(TABLE, low_is_positive=True))
    with pytest.raises(InputError, match=r"write '1:\*'"):
        read_study(TABLE.replace({"R1": "1", "aided": "1"}), reversed=1)


def test_readers_who_guess_are_seldom_stopped():
    random, stopped = np.random.default_rng(0), 0
    for _ in range(100):
        try:
            refuse_reversed_scores(read_study(TABLE.assign(score=random.normal(size=len(TABLE)))))
        except InputError:
            stopped += 1
    assert stopped <= 6  # at the rate of 2%, more has a chance of 0.004
    poor = np.where(TABLE.reader == "R1", TABLE.case % 20 - 2.5 * TABLE.truth, TABLE.score)
    refuse_reversed_scores(read_study(TABLE.assign(score=poor)))  # an AUC of 0.38


@pytest.mark.parametrize("header", ["AI score", "probability", "risk_score"])
def test_a_guessed_score_that_is_no_readers(header):
    table = TABLE.rename(columns={"score": "POM"}).assign(**{header: TABLE.case / 40})
    with pytest.raises(InputError, match=f"'{header}'.*'POM'.*--score-column"):
        read_study(table)
    assert_reads_as(table, TABLE, score_column="POM")
    assert_reads_as(TABLE.rename(columns={"score": "probability"}), TABLE)


def test_calls_and_confidence_do_not_pass_for_scores():
    table = TABLE.drop(columns="score").assign(decision=SCALES["calls"])
    with pytest.raises(InputError, match=r"'decision'.*'LOS'"):
        read_study(table.assign(LOS=LATENT))
    with pytest.raises(InputError, match="does not rise with 'decision'"):
        read_study(table.assign(confidence=(LATENT - 0.8).abs()))
    assert_reads_as(table.assign(confidence=LATENT), TABLE.assign(score=LATENT))


@pytest.mark.parametrize("kinds", [["inpatient", "outpatient"], [0, 1], list("abcdefgh")])
def test_a_guessed_cluster_that_is_a_type(kinds):
    table = TABLE.assign(patient=np.array(kinds)[TABLE.case % len(kinds)])
    with pytest.raises(InputError, match=r"'patient'.*--cluster-column none"):
        read_study(table)
    assert_reads_as(table, TABLE, cluster_column="none")
    assert len(read_study(table, cluster_column="patient").clusters) == len(kinds)
    assert len(read_study(TABLE.assign(patient=(TABLE.case - 1) // 4)).clusters) == 10


def test_a_guessed_modality_that_only_sorts_the_cases():
    table = TABLE.query("modality == 'aided'").drop(columns="modality")
    with pytest.raises(InputError, match=r"'arm'.*--modality-column none"):
        read_study(table.assign(arm=np.where(table.case % 2, "left", "right")))


def test_an_error_names_the_guesses_behind_it():
    with pytest.raises(InputError, match="'status' was taken as the truth: if not"):
        read_study(TABLE.drop(columns="truth").assign(status="complete"))
