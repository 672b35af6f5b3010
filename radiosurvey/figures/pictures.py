"""Renders figures as PNG, PDF and SVG. They are made without pyplot, so need no display."""

import base64
import html
import io
import re
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from radiosurvey.acquisition.outputs.output import Recogniser

FORMATS = ("png", "pdf", "svg")
_DPI, _PAD_INCHES = 110, 0.1
_COMPRESSION = 4  # A third quicker than zlib's default, for files 4 % larger.
# Text stays text. Publishers refuse the Type 3 fonts that matplotlib would put in a PDF.
_VECTOR: Any = {"pdf.fonttype": 42, "svg.fonttype": "none", "svg.hashsalt": "radiosurvey"}


def png(figure: Figure, command: str = "") -> bytes:
    """Render a figure as PNG, for a page."""
    return rendered(figure, "png", command, _DPI)


def rendered(figure: Figure, kind: str, command: str, dpi: float) -> bytes:
    """Render a figure in one of `FORMATS`. Its metadata names the command, and holds no date."""
    buffer, maker = io.BytesIO(), f"radiosurvey {command}".strip()
    about: dict[str, dict[str, Any]] = {
        "png": {"Software": maker},
        "pdf": {"Creator": maker, "CreationDate": None},
        "svg": {"Creator": maker, "Date": None},
    }
    options: dict[str, Any] = {"bbox_inches": "tight", "metadata": about[kind]}
    if kind == "png":
        options["pil_kwargs"] = {"compress_level": _COMPRESSION}
        if not figure.get_layout_engine():  # Then "tight" would draw it twice, for nothing.
            figure.set_dpi(dpi)
            renderer = FigureCanvasAgg(figure).get_renderer()  # type: ignore[no-untyped-call]
            options["bbox_inches"] = figure.get_tightbbox(renderer).padded(_PAD_INCHES)
    with matplotlib.rc_context(_VECTOR):
        figure.savefig(buffer, format=kind, dpi=dpi, **options)
    return _with_font(buffer.getvalue().decode()).encode() if kind == "svg" else buffer.getvalue()


def _with_font(svg: str) -> str:
    """Embed the letters that an SVG uses, so that it looks the same where the font is missing."""
    from fontTools import subset
    from matplotlib import font_manager

    face = font_manager.FontProperties()
    options = subset.Options(flavor="woff", hinting=False, layout_features=["kern"])
    options.drop_tables += ["FFTM", "MATH"]
    font, cutter = subset.load_font(font_manager.findfont(face), options), subset.Subsetter(options)
    cutter.populate(text=html.unescape("".join(re.findall(r">([^<]+)</t(?:ext|span)>", svg))))
    cutter.subset(font)
    subset.save_font(font, letters := io.BytesIO(), options)
    source = f"url(data:font/woff;base64,{base64.b64encode(letters.getvalue()).decode()})"
    rule = f"@font-face{{font-family:'{face.get_name()}';src:{source}}}"
    return svg.replace("</style>", f"{rule}</style>", 1)


def is_drawn_by(command: str) -> Recogniser:
    """Recognise a command's figures, in any format. One that an editor has saved is the user's."""
    maker = f"radiosurvey {command}"

    def is_ours(path: Path) -> bool:
        if (suffix := path.suffix.lower()) == ".png":
            with Image.open(path) as picture:
                return bool(picture.info["Software"] == maker)
        content = path.read_bytes()
        if suffix == ".pdf":  # Notes are appended, with a further end mark.
            marks = f"/Creator ({maker})".encode(), b"/Producer (Matplotlib", b"%%EOF"
            return all(content.count(mark) == 1 for mark in marks)
        is_untouched = re.match(rb"<\?xml [^>]*>\s*<!DOCTYPE svg[^>]*>\s*<svg xmlns:xlink", content)
        return bool(is_untouched) and f"<dc:title>{maker}</dc:title>".encode() in content[:2000]

    return is_ours


def drawn_by(command: str, companion: str, is_companion: Recogniser) -> Recogniser:
    """Recognise a command's PNG files, also those of releases that did not name it.

    Those are known by their resolution, and by a file of ours beside them, whose name is
    `companion` with the picture's stem in place of any "{}".
    """

    def is_ours(path: Path) -> bool:
        with Image.open(path) as picture:
            software, dpi = picture.info["Software"], round(picture.info["dpi"][0])
        if software.startswith("Matplotlib") and dpi == _DPI:
            return is_companion(path.with_name(companion.format(path.stem)))
        return is_drawn_by(command)(path)

    return is_ours
