"""A document as one self-contained HTML page, or as a fragment for a notebook."""

import base64
import io
import warnings
from typing import Any

from jinja2 import Environment, PackageLoader

from bayes_mrmc.report.document import Document, Figure, Table

_TEMPLATES = Environment(
    loader=PackageLoader("bayes_mrmc.report"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_TEMPLATES.tests["table"] = lambda block: isinstance(block, Table)  # ty: ignore[invalid-assignment]
_SVG: Any = {"svg.fonttype": "none", "svg.hashsalt": "bayes-mrmc"}


def as_page(document: Document) -> str:
    return _TEMPLATES.get_template("page.html").render(
        document=document, image_source=_image_source
    )


def as_fragment(document: Document) -> str:
    """What a terminal shows, with the other sections folded away."""
    return _TEMPLATES.get_template("body.html").render(document=document)


def _image_source(figure: Figure) -> str:
    """A PNG; or where matplotlib's font lacks a letter, an SVG whose text the browser sets."""
    import matplotlib.figure  # It is slow to load, and only pages need it.
    from matplotlib.font_manager import FontProperties, findfont, get_font
    from matplotlib.text import Text

    canvas = matplotlib.figure.Figure(figsize=figure.inches, layout="constrained")
    figure.draw(canvas.add_subplot())
    letters = {ord(letter) for text in canvas.findobj(Text) for letter in text.get_text()}
    image, kind = io.BytesIO(), "png"
    if letters - {ord("\n")} <= get_font(findfont(FontProperties())).get_charmap().keys():
        canvas.savefig(image, format="png", dpi=160, metadata={"Software": None})
    else:
        kind = "svg+xml"
        with matplotlib.rc_context(_SVG), warnings.catch_warnings():
            # The missing glyphs are only measured, to leave room for them.
            warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
            canvas.savefig(image, format="svg", dpi=160, metadata={"Date": None, "Creator": None})
    return f"data:image/{kind};base64,{base64.b64encode(image.getvalue()).decode()}"
