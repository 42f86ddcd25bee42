"""How often each side of the summary posterior's interval misses, and its power.

    BAYES_MRMC_DATA=FOLDER python benchmarks summary_coverage [--studies N] [--only GROUP ...]

Without --only it rewrites the results in docs/summary-validation.md.
"""

import argparse
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from harness import hardware, markdown_table, write_results
from summary_settings import GROUPS, Family

from bayes_mrmc import simulation as sim
from bayes_mrmc.decisions.procedure import Procedure
from bayes_mrmc.decisions.trial import Scenario, Trial, Verdict

METHODS = ("posterior", "obuchowski_rockette")
SIDE_LIMIT, HARM_LIMIT, ALLOWANCE = 0.035, 0.04, 0.01
LEAST_GAIN, STEP = 0.008, 0.05
"""Power is that of excluding zero given such a gain, and else this much below the truth."""
MARGINS = 0.01, 0.02, 0.05


class Rates(NamedTuple):
    """Each has the posterior, and then Obuchowski-Rockette, along its first axis."""

    label: str
    name: str
    truth: float
    sides: np.ndarray
    """By method, target (the difference first) and side: wholly above the truth, and below it."""
    power: np.ndarray
    non_inferior: np.ndarray
    """By method and margin."""
    width: np.ndarray

    @property
    def limits(self) -> np.ndarray:
        limits = np.where(self.sides[1] > SIDE_LIMIT, self.sides[1] + ALLOWANCE, SIDE_LIMIT)
        limits[0, 0] = HARM_LIMIT if self.name == "rare harm" else limits[0, 0]
        return limits


def rates(family: Family, studies: int, seed: int) -> Iterator[Rates]:
    last, largest = family.design.modalities - 1, family.endpoint.largest
    procedure = Procedure(family.endpoint, ((last, 0), (0, None), (last, None)))
    trial = Trial(family.design, procedure, METHODS, intervals=True)
    for name, model in family.models.items():
        own_seed = zlib.crc32(f"{family.label}: {name}, {seed}".encode())
        scenario = Scenario(model, truth=np.zeros(3))
        run = sim.run_studies(trial, scenario, studies, seed=own_seed, keep=True)
        found = Verdict(*map(_stacked, *(run.per_study[method] for method in METHODS)))
        # The estimates are unbiased, and their mean errs by a hundredth of an interval's width.
        truth = found.estimate[0].mean(axis=0)
        low, null = found.low[..., 0], 0 if truth[0] >= LEAST_GAIN * largest else truth[0] - STEP
        yield Rates(
            family.label,
            name,
            truth[0],
            np.stack([found.low > truth, found.high < truth], axis=-1).mean(axis=1),
            (low > null).mean(axis=1),
            (low[..., None] > -np.array(MARGINS)).mean(axis=1),
            np.nanmean(found.width[..., 0], axis=1),
        )


def _stacked(*by_method: np.ndarray | None) -> np.ndarray | None:
    return None if any(each is None for each in by_method) else np.stack(by_method)


def percent_pair(values: Iterable[float], decimals: int = 1) -> str:
    return "{} ({})".format(*(f"{100 * each:.{decimals}f}" for each in values))


def by_label(found: Sequence[Rates]) -> str:
    rows = []
    for label in dict.fromkeys(each.label for each in found):
        own = [each for each in found if each.label == label]
        sides = np.array([each.sides for each in own])
        rows.append(
            [
                label,
                len(own),
                *map(percent_pair, sides[:, :, 0].max(axis=0).T),
                percent_pair(sides[:, :, 0].sum(axis=-1).max(axis=0)),
                percent_pair(np.mean([each.power for each in own], axis=0)),
                f"{np.mean([each.width[0] / each.width[1] for each in own]):.2f}",
                *map(percent_pair, sides[:, :, 1:].max(axis=(0, 2)).T),
            ]
        )
    columns = ["Above", "Below", "Either", "Power", "Width", "One: above", "One: below"]
    return markdown_table(["Study", "Settings", *columns], rows)


def aided(found: Sequence[Rates]) -> str:
    rows = [
        [
            f"{each.label.removeprefix('Aided, ')}: {each.name}",
            f"{each.truth:z.3f}",
            *map(percent_pair, each.sides[:, 0].T),
            percent_pair(each.power, 0) if each.truth >= LEAST_GAIN else "",
            *(percent_pair(rate, 0) for rate in each.non_inferior.T),
        ]
        for each in found
        if each.label.startswith("Aided")
    ]
    margins = [f"Margin {margin}" for margin in MARGINS]
    return markdown_table(["Setting", "Truth", "Above", "Below", "Superior", *margins], rows)


def mean_power(found: Sequence[Rates]) -> str:
    rows = []
    for readers in 3, 5, 12, 20:
        labels = [f"{kind}, {readers} readers" for kind in ("AUC", "Sensitivity")]
        labels += [f"Aided, {kind}, {readers} readers" for kind in ("AUC", "sensitivity")]
        gains = [each.power for each in found if each.label in labels and each.truth >= LEAST_GAIN]
        rows += [[readers, len(gains), percent_pair(np.mean(gains, axis=0))]] if gains else []
    return markdown_table(["Readers", "Settings with a gain", "Mean power"], rows)


def over_limit(found: Sequence[Rates]) -> str:
    rows = [
        [
            f"{each.label}: {each.name}",
            f"{'One modality' if target else 'Difference'}, {('above', 'below')[side]}",
            percent_pair(each.sides[:, target, side], 2),
        ]
        for each in found
        for target, side in np.argwhere(each.sides[0] > each.limits)
    ]
    count = f"Of {6 * len(found):,} sides in {len(found)} settings, "
    count += f"the number over their limit is {len(rows)}."
    return f"{count}\n\n{markdown_table(['Setting', 'Side', 'Missed'], rows)}" if rows else count


def results_text(found: Sequence[Rates]) -> str:
    sections = {
        "Sides over their limit": over_limit,
        "Mean power in crossed studies": mean_power,
        "By kind of study": by_label,
        "Aided reading": aided,
    }
    return "".join(f"### {title}\n\n{write(found)}\n\n" for title, write in sections.items())[:-1]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=6)
    parser.add_argument("--only", nargs="+", choices=GROUPS)
    options = parser.parse_args()
    families = [family for name in options.only or GROUPS for family in GROUPS[name]()]
    found = [each for family in families for each in rates(family, options.studies, options.seed)]
    text = f"With {options.studies:,} studies a setting ({hardware()}).\n\n{results_text(found)}"
    if options.only is None:
        write_results("summary-validation.md", text)
    else:
        print(text)
