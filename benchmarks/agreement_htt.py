"""The limits of agreement on the HTT pilot study, cross-validated by slide.

    BAYES_MRMC_DATA=FOLDER python benchmarks agreement_htt

The data are those of Dudgeon et al. (J Pathol Inform 12:45) and Elfer et al. (J Med Imaging
9:047501). The limits are fitted afresh without each fold's slides.
Every pair of readers on one platform is then judged by the posterior median limits at its mean.
"""

import numpy as np
import pandas as pd
from agreement_coverage import PAGE
from harness import hardware, print_table, public_file, write_table

from bayes_mrmc.quantitative.classical import classical_limits
from bayes_mrmc.quantitative.limits import fit_limits
from bayes_mrmc.quantitative.pairs import Comparison, PairKind, Pairs, make_panel
from bayes_mrmc.study import Study, read_study

FOLDS = 4
COLUMNS = ["Pairs", "Number", "Posterior limits", "Classical limits", "Own quantiles"]


def cross_validate(study: Study) -> pd.DataFrame:
    """A row per pair of readers. `own` judges it by the 95% point of all pairs at its level."""
    slide, whole, judged = study.cluster[study.case], make_panel(study), []
    fold_of_slide = np.random.default_rng(0).permutation(len(study.clusters)) % FOLDS
    for fold in range(FOLDS):
        training = make_panel(study.subset(fold_of_slide[slide] != fold))
        for modality, label in enumerate(study.modalities):
            rows = Pairs(whole, Comparison(PairKind.BETWEEN_READERS, modality, modality)).listed()
            rows = rows[:, (fold_of_slide[slide[rows[0]]] == fold) & (rows[0] < rows[1])]
            if not rows.size:
                continue
            place = training.study.modalities.index(label)
            pairs = Pairs(training, Comparison(PairKind.BETWEEN_READERS, place, place))
            scores, classical = study.score[rows], classical_limits(pairs).limits[1]
            columns = {
                "platform": label,
                "slide": slide[rows[0]],
                "level": scores.mean(axis=0),
                "gap": np.abs(scores[0] - scores[1]),
                "posterior": fit_limits(pairs).holds(scores),
                "classical": np.abs(scores[0] - scores[1]) <= classical,
            }
            judged.append(pd.DataFrame(columns))
    found = pd.concat(judged, ignore_index=True)
    own = found.groupby("level")["gap"].transform(np.quantile, 0.95, method="inverted_cdf")
    return found.assign(own=found["gap"] <= own)


def row(name: str, pairs: pd.DataFrame) -> list[str]:
    def share(held: pd.Series) -> str:
        by_slide = (held - held.mean()).groupby(pairs["slide"].to_numpy()).sum()
        return f"{100 * held.mean():.1f} ± {100 * np.sqrt((by_slide**2).sum()) / len(held):.1f}"

    return [name, f"{len(pairs):,}", *(share(pairs[x]) for x in ("posterior", "classical", "own"))]


def by_level(pairs: pd.DataFrame) -> list[list[str]]:
    """The rows of the manual's table: all pairs, and each third of their levels."""
    thirds, (_, low, high, _) = pd.qcut(pairs["level"].to_numpy(), 3, labels=False, retbins=True)
    names = f"Mean score up to {low:g}", f"Above {low:g}, up to {high:g}", f"Above {high:g}"
    return [row("All", pairs), *(row(name, pairs[thirds == x]) for x, name in enumerate(names))]


if __name__ == "__main__":
    found = cross_validate(read_study(public_file("htt_pilot.csv")))
    print(f"{hardware()}; {FOLDS} folds; % of pairs held, with the standard error over slides")
    print_table(COLUMNS, [row(str(name), each) for name, each in found.groupby("platform")])
    write_table(PAGE, COLUMNS, by_level(found))
