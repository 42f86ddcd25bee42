"""Thresholds in words and digits. Rounding one must not change a call."""

from decimal import ROUND_FLOOR, Context, Decimal

import numpy as np

from bayes_mrmc.decisions.thresholds.risk import RiskCurve


def spell(curve: RiskCurve, threshold: float) -> str:
    """Write "everyone", "no one", or the fewest digits, from four, that call the same cases."""
    scores, cut = curve.rates.scores, float(curve.flip(np.asarray(threshold)))
    below = int(np.searchsorted(scores, cut))
    if below in (0, len(scores)):
        return "no one" if below else "everyone"
    for digits in range(4, 18):
        rounded = float(Context(digits, ROUND_FLOOR).create_decimal(Decimal(repr(cut))))
        if rounded > scores[below - 1] and (rounded == cut or abs(cut) < 10 ** (digits - 1)):
            cut = rounded
            break
    return repr(float(curve.flip(np.asarray(cut)))).removesuffix(".0")


def comparison_sign(negated: bool) -> str:
    return "<=" if negated else ">="


def rule(curve: RiskCurve, threshold: float) -> str:
    spelled = spell(curve, threshold)
    if spelled in ("everyone", "no one"):
        return f"call {spelled} positive"
    return f"call a case positive when score {comparison_sign(curve.negated)} {spelled}"
