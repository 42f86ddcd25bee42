"""What a modality's label says of its role: the control, or the device under test.

Only whole words count, so that "normal dose" and "prediction" say nothing. A word that is missing
here costs the user a `--reference`, whereas one too many could reverse a decision.
"""

import re
import unicodedata
from collections.abc import Sequence

_TOOL = r"(?:ai|cad[etx]?|aid|algorithm|device|software|computer)"
_AID = rf"(?:(?:{_TOOL} ?)?(?:aided|assist(?:ed|ance)?|support(?:ed)?)|{_TOOL})"
_WITHOUT = r"(?:without|with out|w ?o|no|ohne|sans)"
_UNAIDED = re.compile(
    rf"\b(?:{_WITHOUT}|un|non|not|pre|before|off|minus) ?{_AID}\b"
    rf"|\b{_AID} ?(?:off|no|none|false|free|disabled|absent|minus)\b(?! \d)"
)
_AIDED = re.compile(rf"\b(?:with|w|post|plus)?{_AID}(?:on)?\d*\b")
_CONTROL = re.compile(
    rf"\b{_WITHOUT}\b(?! \d)|^(?:none|false|off|pre|before)$"
    r"|(?<!\bnon )(?<!\bnot )(?<!exposure )\b(?:baseline|standard|control|conventional|manual"
    r"|reference|comparator|predicate|routine|usual care)\b"
)
_OPPOSITES = {"pre": "post", "before": "after", "off": "on"}
_PLACE = re.compile(r"\boff ?(?:site|line|axis|label|peak|hours?)\b")
_CONTRAST_AGENT = re.compile(r"contrast|gadolinium|\bgad?\b|\bgd\b")


def device_ranks(labels: Sequence[str]) -> list[int]:
    """Of two modalities, the one with the lower rank is the control. Equal ranks say nothing."""
    texts = [_words(label) for label in labels]
    signed = [_normalised(label) for label in labels]
    ranks = []
    for label, text in zip(signed, texts, strict=True):
        rest, unaided = _UNAIDED.subn("", text)
        has_plus = "-" in label and label.replace("-", "+") in signed
        control = has_plus or _CONTROL.search(rest) or _precedes_another(text, texts)
        ranks.append(2 * bool(_AIDED.search(rest)) - bool(unaided) - bool(control))
    return ranks


def names_contrast_agent(label: str) -> bool:
    """Imaging without contrast is as often the test, set against full imaging, as the control."""
    return bool(_CONTRAST_AGENT.search(_words(label)))


def _precedes_another(text: str, texts: Sequence[str]) -> bool:
    """As "pretest" does beside "posttest". Beside "raw", "preprocessed" is no control."""
    others = {each.replace(" ", "") for each in texts if each != text}
    return not _PLACE.search(text) and any(
        re.sub(rf"\b{first}", second, text).replace(" ", "") in others
        for first, second in _OPPOSITES.items()
    )


def _normalised(label: str) -> str:
    return re.sub("[\u2010-\u2015\u2212]", "-", unicodedata.normalize("NFKC", label))


def _words(label: str) -> str:
    """In lower case, with one space for each separator and at each hump of camelCase."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\d)(?=[A-Za-z])", " ", _normalised(label))
    text = re.sub(r"^-|-\)?$", " minus ", text)
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))
