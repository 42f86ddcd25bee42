"""A small crossed study from which the tests of reading make their inputs."""

import numpy as np
import pandas as pd

from bayes_mrmc import read_study


def ratings(readers=4, cases=40, seed=0):
    """Ratings of 1 to 5 with an AUC near 0.85, from the continuous scores in `latent`."""
    axes = {
        "reader": [f"R{each + 1}" for each in range(readers)],
        "modality": ["unaided", "aided"],
        "case": range(1, cases + 1),
    }
    rows = pd.MultiIndex.from_product(axes.values(), names=list(axes)).to_frame(index=False)
    truth = (rows.case > cases // 2).astype(int)
    return rows.assign(truth=truth, score=np.clip(np.round(2 + latent(rows, truth, seed)), 1, 5))


def latent(rows, truth, seed=0):
    random = np.random.default_rng(seed)
    of_case = random.normal(size=rows.case.max() + 1)[rows.case]
    return 1.6 * truth + 0.7 * of_case + 0.7 * random.normal(size=len(rows))


def saved(table, folder, name="study.csv", **options):
    table.to_csv(folder / name, index=False, float_format="%g", **options)
    return folder / name


def assert_reads_as(source, expected, **options):
    study = read_study(source, **options)
    assert study.data_hash() == read_study(expected).data_hash()
    return study
