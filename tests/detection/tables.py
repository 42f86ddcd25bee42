"""A small study of marks with every awkward feature, and its endpoints by counting every pair."""

import numpy as np
import pandas as pd

from tests.support import ROOT

MARKS, LESIONS = ROOT / "examples" / "marks.csv", ROOT / "examples" / "lesions.csv"
COLUMNS = ["reader", "case", "modality", "lesion", "score"]
READERS, MODALITIES, NEGATIVES, CASES = (1, 2, 3), ("A", "B"), 9, 20


def lesions_and_marks():
    """Weights are unequal, ratings tie and go below zero, and much is unmarked."""
    random, lesions, marks = np.random.default_rng(0), [], []
    for case in range(1, CASES + 1):
        count = 0 if case <= NEGATIVES else 1 + case % 3
        weights = random.dirichlet(np.ones(count)).tolist() if count else []
        lesions += [(case, at + 1, each) for at, each in enumerate(weights)] or [(case, 0, 0.0)]
        for reader in READERS:
            for modality in MODALITIES:
                false = random.integers(-2, 2, random.poisson(0.8))
                marks += [(reader, case, modality, 0, each) for each in false]
                found = np.flatnonzero(random.random(count) < 0.7)
                marks += [(reader, case, modality, at + 1, random.integers(-1, 4)) for at in found]
    lesions = pd.DataFrame(lesions, columns=["case", "lesion", "weight"])
    return lesions, pd.DataFrame(marks, columns=COLUMNS)


def one_table(lesions, marks):
    return pd.concat([lesions.assign(reader="truth"), marks], ignore_index=True)


def counted(endpoint, lesions, marks, least=-99):
    """One reader's value in one modality, straight from the definitions."""
    rows = [each for each in marks.itertuples() if each.case in set(lesions.case)]
    listed = list(lesions.itertuples())
    negatives = [each.case for each in listed if not each.lesion]
    real = [each for each in listed if each.lesion]
    positives = sorted({each.case for each in real})

    def top(case, wanted):
        return max((x.score for x in rows if x.case == case and wanted(x.lesion)), default=-np.inf)

    def against_negatives(rating):
        return np.mean([(rating > each) + (rating == each) / 2 for each in of_negatives])

    of_negatives = [top(case, lambda _: True) for case in negatives]
    ratings = np.array([top(each.case, each.lesion.__eq__) for each in real])
    best, false = (np.array([top(c, on) for c in positives]) for on in (bool, lambda at: not at))
    if endpoint == "wafroc":
        credits = [
            each.weight * against_negatives(x) for each, x in zip(real, ratings, strict=True)
        ]
        return sum(credits) / len(positives)
    return {
        "auc": np.mean([*map(against_negatives, np.maximum(best, false))]),
        "localised-auc": np.mean((best > false) * [*map(against_negatives, best)]),
        "lesion-sensitivity": np.mean(ratings >= least),
        "location-corrected-sensitivity": np.mean(best >= least),
        "false-marks": sum(not x.lesion and x.score >= least for x in rows)
        / lesions.case.nunique(),
    }[endpoint]
