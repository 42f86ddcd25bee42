"""iRoeMetz's .irm files: lines of `key: value`."""

from typing import Any

from bayes_mrmc.errors import InputError
from bayes_mrmc.simulation.checks import numbers, variances

_TERMS = {"reader": "R", "case": "C", "reader_case": "RC"}
_VARIANCES = [
    f"{m}{term}{truth}" for m in ("", "A", "B") for term in _TERMS.values() for truth in "01"
]
_SEPARATIONS = ["uA", "uB"]
_SIZES = {"nr": "readers", "n0": "negatives", "n1": "positives", "Split-Plot Groups": "groups"}
_PAIRINGS = {
    "Paired Readers": "paired_readers",
    "Paired Normal": "paired_negatives",
    "Paired Disease": "paired_positives",
}
_RUN = {"Number of Experiments": "studies", "Seed for RNG": "seed"}
_STREAM, _MLE = "Random Stream", "MLE analysis"
_KNOWN = (*_VARIANCES, *_SEPARATIONS, *_SIZES, *_PAIRINGS, *_RUN, _STREAM, _MLE)
_KEYS = {key.casefold(): key for key in _KNOWN}
# iRoeMetz itself writes these, the second when the answer is No.
_KEYS |= {"# of split-plot groups": "Split-Plot Groups", "paired diesase": "Paired Disease"}
_HEADINGS = ("", "study design", "simulation parameter")


def parse_irm(text: str) -> tuple[dict[str, Any], tuple[str, ...]]:
    """Return the tables that the configuration would have in TOML, and notes on the rest."""
    values: dict[str, Any] = {}
    for number, line in enumerate(text.splitlines(), 1):
        name, _, value = (" ".join(part.split()) for part in line.partition(":"))
        if name.casefold() in _HEADINGS and not value:
            continue
        if (key := _KEYS.get(name.casefold())) is None:
            raise InputError(f"line {number}: unknown key {name[:60]!r}.")
        if key in values:
            raise InputError(f"line {number}: {key} is given twice.")
        values[key] = _value(key, value, f"line {number}: {key}")
    if missing := [key for key in (*_VARIANCES, *_SEPARATIONS) if key not in values]:
        raise InputError(f"the file lacks {', '.join(missing)}.")

    model = {"separation": [values[key] for key in _SEPARATIONS]}
    for name, term in _TERMS.items():
        model[name] = [values[term + truth] for truth in "01"]
        model[f"modality_{name}"] = [[values[m + term + truth] for truth in "01"] for m in "AB"]
    design = {name: values[key] for key, name in (_SIZES | _PAIRINGS).items() if key in values}
    run = {name: values[key] for key, name in _RUN.items() if key in values}
    if "seed" in run:
        run["seed"] %= 2**32
    notes = []
    if values.get(_STREAM, 1) != 1:
        notes.append("The file's Random Stream has no effect; other draws need another seed.")
    if values.get(_MLE):
        notes.append("The file asks for MLE analysis, but the U-statistic variance is unbiased.")
    return {"roe_metz": model, "design": design, "run": run}, tuple(notes)


def _value(key: str, text: str, name: str) -> float | int | bool:
    if key in (*_PAIRINGS, _MLE):
        if text.casefold() not in ("yes", "no"):
            raise InputError(f"{name} must be Yes or No; got {text!r}.")
        return text.casefold() == "yes"
    real = key in (*_VARIANCES, *_SEPARATIONS)
    try:
        number = float(text) if real else int(text)
    except ValueError:
        wanted = "a number" if real else "a whole number"
        raise InputError(f"{name} must be {wanted}; got {text!r}.") from None
    return float((variances if key in _VARIANCES else numbers)(name, number)) if real else number
