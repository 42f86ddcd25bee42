"""The summary model in equations, with the study's own inputs, so that a reviewer can redo it."""

from bayes_mrmc.models.summary.model import (
    FEW_UNITS,
    OPPOSITE,
    SKEW_NOISE,
    TRUST_VARIANCE,
    UNSEEN,
    UNSEEN_IN_ONE,
)
from bayes_mrmc.report.document import MISSING, Block, Table, significant
from bayes_mrmc.tasks.analyze.findings import Findings

_MODEL = (
    "The primary analysis fitted each difference, and each modality, from its own readers' values. "
    "The estimate y is their mean. S is the variance of y that the readers' scatter implies (s²/J "
    "for J readers), on df degrees of freedom. Each case has a share u of the error of y, from its "
    "influence values, and V = Σu² is the variance of y over cases. N is the part of S that the "
    "cases explain, and C = max(V - N, 0) is what all readers share. The unknown τ is the SD that "
    "the sample of readers adds to y.",
    "Likelihood of τ: S ~ (τ² + N) χ²(df) / df. Prior: p(τ) ∝ 1 / √((1 + τ²/a²) (1 + τ²/b²)), "
    "which is half-Cauchy (Gelman 2006) where a = b. The true value θ has a flat prior. Given τ, "
    "the error of y has the variance W = τ² + N + f C + U. The factor f allows for estimating C: "
    "it is (t/z)² at 97.5% on the degrees of freedom of the cases or clusters, and below "
    f"{FEW_UNITS} of them a scaled inverse χ² that is integrated over.",
    "Given τ, a difference follows Wilson's (1927) form: (θ - c) / √(W' + (m + r) (θ - c)) is "
    "standard normal, and c = y - (m + r)/2 makes y its mean. The cases give the slope "
    f"m = (Σu³ / V) g² / (g² + {SKEW_NOISE:g}²), with g = Σu³ / V^1.5. The bound gives r = k W, "
    "held within ±√W / 2, and W' = (√W + |r|/2)². With z and φ the probit of a modality's estimate "
    "and its normal density, k is the reference's z φ³ less the test's, over the square of the sum "
    "of their φ². Where changes run one way, zero is a bound too, and 2 h² M (2 - M / W) / y takes "
    f"the place of k W if it is larger in size. M = min(τ², {TRUST_VARIANCE:g} y² / J) "
    f"for J readers, and h is y Σu³ / V², held between 0 and 1, times 1 - exp(-d / {OPPOSITE:g}). "
    f"U stands for cases that were not drawn: U = {UNSEEN:g} e² exp(-d) + "
    f"{OPPOSITE:g} (C / d) exp(-d / {OPPOSITE:g}), where a misjudged case moves y by e, and "
    "d = V² / Σu⁴ is the effective number of cases that differ.",
    "One modality on a scale from 0 to 1 has instead the variance W θ(1 - θ) / (y(1 - y)), with "
    f"W at least e² / 2, c again set so that y is the mean, and U = {UNSEEN_IN_ONE:g} e². On a "
    "scale with no known bound it has the form of a difference, with k = h = 0. A plain mean whose "
    "readers' values share one sign has k = 2 y q (2 - min(y² q, 1)), where q is the squared "
    "relative standard error of its modalities' mean over max(S, N) + C. τ was integrated "
    "out by quadrature. The joint posterior of the modalities, from which draws and probabilities "
    "of being best come, has these distributions as its marginals. None of this depends on a "
    "margin or on the level.",
)


def summary_methods(findings: Findings) -> list[Block]:
    rows = [
        [
            label,
            f"{each.df:.4g}",
            f"{each.case_df:,}",
            *map(significant, (each.readers_scatter, each.noise, each.case_variance)),
            *map(significant, (each.misjudged, each.unseen)),
            *(
                MISSING if x is None else significant(x)
                for x in (each.slope, each.bound_slope, each.one_way)
                + (each.prior_scales or (None, None))
            ),
        ]
        for label, each in findings.summary_inputs.items()
    ]
    columns = ["", "df", "Cases' df", "S", "N", "V", "e", "U", "m", "k", "h", "a", "b"]
    return [*_MODEL, Table(columns, rows, "The inputs of each posterior.")]
