"""The variance components behind what a paper prints: two values and one standard error."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import special

from bayes_mrmc.decisions.sizing import split
from bayes_mrmc.decisions.sizing.sizes import (
    FEWEST_CASES_PER_READER,
    MOST_CASES,
    MOST_READERS,
    Sampling,
    Sizes,
)
from bayes_mrmc.decisions.sizing.variability import (
    DRAWS,
    IS_READER,
    KURTOSIS,
    READER,
    READER_CASE,
    Series,
    Variability,
    growth,
    own_variance,
    plain_sampling,
    uniforms,
)
from bayes_mrmc.errors import InputError, require_count, require_positive, require_probability
from bayes_mrmc.estimators.endpoints import Endpoint
from bayes_mrmc.estimators.inference import t_quantile
from bayes_mrmc.estimators.registry import make_endpoint, name_of
from bayes_mrmc.estimators.ustat import HAS_READER
from bayes_mrmc.simulation.checks import numbers

_CANDIDATES, _BANDS = 2**15, 32
_ROUNDING = 0.01
"""Two values that are printed to two decimals can put their difference out by this much."""
_LIMIT_SD, _SCATTER_SD = 0.15, 0.03
"""The limits on a case's variance are known to this much on the log scale, and a paper's readers
give their share of its variance to this much."""
_FEWEST_CANDIDATES, _FEW_READERS = 20, 6
_UNUSUALLY_LOW = 0.25
"""Separate readings of a case leave more than this share of their variance in their difference."""


@dataclass(frozen=True, kw_only=True)
class Paper:
    """What a paper prints of a study in which the same readers read each case in two modalities.

    It needs one of `interval`, `standard_error` and `p`, for random readers and random cases.
    """

    readers: int
    negatives: int
    positives: int
    reference: float
    test: float
    interval: tuple[float, float] | None = None
    """It is that of test - reference, or for an endpoint that is a ratio, of test / reference."""
    standard_error: float | None = None
    p: float | None = None
    """It is two-sided, and tests for no difference."""
    level: float = 0.95
    """It is the interval's."""
    groups: int = 1
    endpoint: str | None = None
    """It names what the two values are. By default that is the endpoint that is asked for."""
    aided: bool = False
    """Whether readers scored each case without an aid, and then at once with it."""
    reader_sd: float | None = None
    """It is the SD of the readers' own differences, where the paper lists them."""
    reader_share: float | None = None
    """This share of the variance is taken to be the readers', in place of the prior."""

    def __post_init__(self) -> None:
        require_count("`readers`", self.readers, 2, MOST_READERS)
        require_count("`groups`", self.groups, 1, self.readers // 2)
        for name in "negatives", "positives":
            require_count(f"`{name}`", getattr(self, name), 0, MOST_CASES)
        for name in "reference", "test", "level":
            numbers(f"`{name}`", getattr(self, name))
        checks = dict.fromkeys(("level", "p", "reader_share"), require_probability)
        checks |= dict.fromkeys(("standard_error", "reader_sd"), require_positive)
        for name, check in checks.items():
            if (value := getattr(self, name)) is not None:
                check(f"`{name}`", numbers(f"`{name}`", value).item())
        if sum(each is not None for each in (self.interval, self.standard_error, self.p)) != 1:
            raise InputError("Give exactly one of `interval`, `standard_error` and `p`.")
        if self.interval is not None:
            low, high = numbers("`interval`", self.interval, (2,)).tolist()
            if not low < high:
                raise InputError(f"`interval` must be [low, high]; got {self.interval}.")
            vars(self).update(interval=(low, high))
        if self.p is not None and self.test == self.reference:
            raise InputError("With equal values, `p` gives no standard error. Give the `interval`.")
        if None not in (self.reader_sd, self.reader_share):
            raise InputError("Give either `reader_sd` or `reader_share`, not both.")
        if not isinstance(self.aided, bool):
            raise InputError(f"`aided` must be true or false; got {self.aided!r}.")

    @property
    def sizes(self) -> Sizes:
        return Sizes(self.readers, self.negatives, self.positives, self.groups)

    def measured(self, asked: Endpoint | None) -> Endpoint:
        """The endpoint that the figures are of, which must be any that is `asked` for."""
        if asked is None:
            return make_endpoint(self.endpoint)
        if self.endpoint not in (None, name_of(asked)):
            raise InputError(f"The paper's endpoint is {self.endpoint!r}, not the {asked.name}.")
        return asked


class Candidates(NamedTuple):
    """Each of these draws would have given what the paper prints."""

    components: Float[np.ndarray, "draw 2 7"]
    weight: Series
    variance: Series
    """This is the variance that the paper's analysis found."""
    scatter_share: Series
    """The readers' scatter was this share of it."""


def from_paper(
    paper: Paper,
    endpoint: Endpoint,
    draws: int = DRAWS,
    seed: int = 0,
    effect: float | None = None,
    prior: split.SplitPrior | None = None,
) -> Variability:
    """The plug-in components have the median split, and the very standard error that is printed.

    The draws are those of a study with the planned `effect`, if that is another than the paper's.
    """
    paper = _logs(paper) if endpoint.on_log_scale else paper
    sampling, difference = _sampling(paper, endpoint), _difference(paper, endpoint)
    weights, source = sampling.variance_weights(paper.sizes)[0], uniforms(seed, draws)
    found = candidates(paper, endpoint, max(_CANDIDATES, 2 * draws), seed, prior)
    chosen = _resampled(
        found.components[:, 0] * weights, found.weight, source.components[0, READER]
    )
    drawn, printed = found.components[chosen], np.median(found.variance[chosen])
    middle = np.median(split.split_of(drawn[:, 0] * weights), axis=1)
    point = split.with_split(np.median(drawn, axis=0), weights, *middle)
    point[0] *= printed / (point[0] @ weights)
    return Variability(
        description="those that fit the paper's standard error, under a prior on its split",
        endpoint=endpoint,
        draws=drawn if effect is None else _at_effect(drawn, paper, endpoint, effect),
        point=point,
        sampling=sampling,
        reference_level=paper.reference,
        has_sum=own_variance(endpoint, paper.reference, paper.test) is not None,
        effect=difference,
        effect_draws=difference + special.ndtri(source.effect) * np.sqrt(drawn[:, 0] @ weights),
        paper_weights=weights,
        changes_calls=paper.aided and endpoint.counts_calls,
        has_one_sign=paper.reference * paper.test > 0,
        notes=tuple(_notes(paper, endpoint, point[0] @ ~IS_READER / len(sampling.places))),
    )


def candidates(
    paper: Paper, endpoint: Endpoint, count: int, seed: int, prior: split.SplitPrior | None
) -> Candidates:
    """Draw a split and the paper's sampling error, and scale both to give its standard error.

    That is the posterior under a flat prior on the log of the scale. The weights add what else is
    known.
    """
    sampling, random = _sampling(paper, endpoint), np.random.default_rng(seed)
    weights, difference = sampling.variance_weights(paper.sizes)[0], paper.test - paper.reference
    prior = prior or (split.OF_CALLS if endpoint.rests_on_calls else split.OF_CURVES)
    own, places = own_variance(endpoint, paper.reference, paper.test), len(sampling.places)
    # Readers' noise is alike in all studies with separate sessions. What two modalities show
    # differently is not, and so it is left to the paper's standard error.
    is_separate = own is not None and not paper.aided
    panel = paper.readers / paper.groups
    drawn = prior.draw(sampling.places, count, random, panel if is_separate else None)
    if paper.reader_share or not endpoint.known_range:
        common = split.split_of(drawn[:, 0] * weights)[1]
        drawn = split.with_split(drawn, weights, paper.reader_share or random.random(count), common)
    kurtosis = KURTOSIS
    if own is not None:
        rough = _squared_error(paper, difference, np.array([np.inf])) / (drawn[:, 0] @ weights)
        shared = drawn[:, 0, :READER].sum(axis=1) / places
        kurtosis = _kurtosis(own if is_separate else rough, shared, panel, endpoint)[:, None]
    scatter, unscaled = _as_printed(drawn[:, 0] * weights, paper.sizes, sampling, kurtosis, random)
    variance = _squared_error(paper, difference, (paper.readers - 1) * (unscaled / scatter) ** 2)
    drawn[:, 0] *= (variance / unscaled)[:, None]

    of_case, weight = drawn[:, 0] @ ~IS_READER / places, np.ones(count)
    if own is not None:
        # Two readings of a case are not opposed, and a difference d needs d of the calls to change.
        least = abs(difference) * (1 - abs(difference)) * endpoint.counts_calls
        ratios = 2 * own / of_case, drawn[:, 0].sum(axis=1) / (least or 1e-100)
        weight = special.ndtr(np.log(ratios) / _LIMIT_SD).prod(axis=0)
    if paper.reader_sd is not None:
        seen = np.minimum(paper.reader_sd**2 / paper.readers / variance, 1)
        weight *= np.exp(-(((scatter / unscaled - seen) / _SCATTER_SD) ** 2) / 2)
    if weight.sum() < _FEWEST_CANDIDATES:
        raise InputError(
            f"A standard error of {np.median(variance) ** 0.5:.2g} does not fit the paper's other "
            f"figures. It must be that of the difference in {endpoint.name}, in the same units, "
            "for random readers and random cases."
        )
    if own and is_separate:
        weight *= prior.plausibility(drawn[:, 0, READER_CASE:].sum(axis=1) / places / (2 * own))
    drawn[:, 1] *= np.maximum(4 * (own or of_case) - of_case, of_case)[:, None]
    drawn[:, 1, READER] = drawn[..., READER].max(axis=1)
    return Candidates(drawn, weight, variance, scatter / unscaled)


def _logs(paper: Paper) -> Paper:
    if min(paper.reference, paper.test, *paper.interval or ()) <= 0:
        raise InputError("For a ratio, the paper's values and its `interval` must be above 0.")
    interval = paper.interval and np.log(paper.interval)
    reference, test = np.log([paper.reference, paper.test]).tolist()
    return replace(paper, reference=reference, test=test, interval=interval)


def _sampling(paper: Paper, endpoint: Endpoint) -> Sampling:
    """Only for the AUC does the prior know what each of two classes adds to the variance."""
    sampling = plain_sampling(endpoint, paper.positives / max(paper.sizes.cases, 1))
    sampling = replace(sampling, mix_is_locked=len(sampling.counted) == 2 and not endpoint.is_auc)
    if min(sampling.strata(paper.sizes)) < 2:
        raise InputError(f"The paper needs at least 2 {' and 2 '.join(sampling.counted)} a reader.")
    return sampling


def _difference(paper: Paper, endpoint: Endpoint) -> float:
    """Check the two values, and that the interval is about their difference."""
    for name, value in ("reference", paper.reference), ("test", paper.test):
        if endpoint.known_range and not 0 < value < endpoint.largest:
            raise InputError(
                f"The paper's `{name}` must lie between 0 and {endpoint.largest:g}, and not be a "
                f"percentage; got {value}."
            )
    difference = paper.test - paper.reference
    if paper.interval is not None:
        low, high = paper.interval
        sign, back = ("/", np.exp) if endpoint.on_log_scale else ("-", float)
        if abs(difference - (low + high) / 2) > (high - low) / 4 + _ROUNDING:
            raise InputError(
                f"The paper's `interval` must be that of test {sign} reference, which is "
                f"{back(difference):.3g}; got [{back(low):g}, {back(high):g}]."
            )
    return difference


def _kurtosis(variance: Series | float, shared: Series, panel: float, endpoint: Endpoint) -> Series:
    """That of the cases' influence. The less a reading varies, the fewer cases carry that.

    A few cases can change, and each reader changes such a case with the chance `shared`. The mean
    fourth power of a change over its mean square is 1 for a call, and about 1/2 for the AUC.
    """
    moments = np.cumprod(np.outer(shared, (panel - np.arange(4)).clip(0)), axis=1)
    of_binomial = moments @ [1, 7, 6, 1] / moments[:, :2].sum(axis=1) ** 2
    return np.maximum(endpoint.misjudgement[0] * shared / variance * of_binomial, KURTOSIS)


def _as_printed(
    terms: Float[np.ndarray, "draw 7"],
    sizes: Sizes,
    sampling: Sampling,
    kurtosis: Float[np.ndarray, "draw 1"] | float,
    random: np.random.Generator,
) -> tuple[Series, Series]:
    """The readers' scatter, and Obuchowski-Rockette's variance, which adds their covariance."""
    readers, shared = sizes.readers, terms @ ~HAS_READER
    between = shared * (sizes.groups - 1) / (readers - 1)
    scatter = (terms @ HAS_READER + between) * random.chisquare(readers - 1, len(terms))
    scatter /= readers - 1
    # The cases' mean square holds the reader x case terms as well, and they are taken off again.
    cases = np.array(sampling.strata(sizes))[list(sampling.places)] * sizes.groups
    df = np.maximum(2 * (cases - 1) / (kurtosis - 1), 2)
    errors = random.chisquare(df, (len(terms), cases.size)) / df - 1
    squares = (terms[:, :READER] + terms[:, READER + 1 :])[:, list(sampling.places)]
    return scatter, scatter + np.maximum(shared - between + (squares * errors).sum(axis=1), 0)


def _squared_error(paper: Paper, difference: float, df: Series) -> Series:
    """An interval and a p rest on Hillis' degrees of freedom, which depend on the split."""
    if paper.standard_error is not None:
        return np.full(df.size, paper.standard_error**2)
    distance, tail = difference, paper.p or 1 - paper.level
    if paper.interval is not None:
        distance = (paper.interval[1] - paper.interval[0]) / 2
    return (distance / t_quantile(df, 1 - max(tail, 1e-15) / 2)) ** 2


def _at_effect(
    drawn: Float[np.ndarray, "draw 2 7"], paper: Paper, endpoint: Endpoint, effect: float
) -> Float[np.ndarray, "draw 2 7"]:
    """The components of a study in which the difference is this, and not the paper's."""
    values = paper.reference, paper.test
    if not paper.aided or own_variance(endpoint, *values) is None:
        return drawn * growth(endpoint, values, (paper.reference, paper.reference + effect))
    if endpoint.counts_calls:  # `make_problem` moves an aid's calls, whatever their source.
        return drawn
    # An aid gains more by changing more readings, each by no more than a misjudged case.
    shown = max(np.sign(effect) * (paper.test - paper.reference), 1e-9)
    rate = np.minimum(endpoint.misjudgement[0] / (drawn[:, 0] @ ~IS_READER), 1 / shown)
    added = max(abs(effect) - shown, 0) * rate
    return drawn * (1 + np.multiply.outer(added, [[1], [0]]))


def _resampled(
    terms: Float[np.ndarray, "draw 7"], weight: Series, uniform: Float[np.ndarray, " chosen"]
) -> Int[np.ndarray, " chosen"]:
    """Choose draws by their weights, evenly over the readers' share and over the variance."""
    band = split.shares_of(terms)[:, 0].argsort().argsort() * _BANDS // len(terms)
    order = np.lexsort((terms.sum(axis=1), band))
    cumulative = weight[order].cumsum()
    return order[cumulative.searchsorted(uniform * cumulative[-1])]


def _notes(paper: Paper, endpoint: Endpoint, of_case: float) -> Iterator[str]:
    if paper.p is not None:
        yield (
            "The standard error comes from p, which must be two-sided and test for no difference. "
            "Rounding makes that rough, and a bound such as p < 0.001 overstates it."
        )
    own = own_variance(endpoint, paper.reference, paper.test)
    if own and not paper.aided and of_case < 2 * _UNUSUALLY_LOW * own:
        yield (
            "The paper's standard error is smaller than two separate readings usually give. If its "
            "readers revised each score at once with an aid, add `aided = true`. Otherwise "
            "assurance takes it to be small by chance, and plug-in power asks for too few cases. "
            "Check that it does not hold for fixed readers only."
        )
    cases = min(_sampling(paper, endpoint).strata(paper.sizes)) * paper.groups
    if paper.readers < _FEW_READERS or cases < FEWEST_CASES_PER_READER:
        yield (
            "With so few readers or cases, the paper's standard error is itself rough. Such "
            "papers have often asked for fewer cases than their full data would."
        )
    if not endpoint.known_range and paper.reader_sd is None and paper.reader_share is None:
        yield (
            f"No real studies show how the variance of the {endpoint.name} splits, so every share "
            "of the readers is taken as equally likely. The paper's `reader_sd` would narrow that."
        )
