"""Figures are made without pyplot, so no display is ever needed."""

import io
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

from radiosurvey.acquisition.outputs.output import Recogniser

_DPI = 110


def png(figure: Figure, command: str = "") -> bytes:
    """Render a figure as PNG. A file's metadata names the command that drew it."""
    buffer, about = io.BytesIO(), {"Software": f"radiosurvey {command}".strip()}
    figure.savefig(buffer, format="png", dpi=_DPI, bbox_inches="tight", metadata=about)
    return buffer.getvalue()


def drawn_by(command: str, companion: str, is_companion: Recogniser) -> Recogniser:
    """Recognise a command's pictures.

    Those of earlier releases do not name it. They are known by their resolution, and by a file of
    ours beside them, whose name is `companion` with the picture's stem in place of any "{}".
    """

    def is_ours(path: Path) -> bool:
        with Image.open(path) as picture:
            software, dpi = picture.info["Software"], round(picture.info["dpi"][0])
        if software.startswith("Matplotlib") and dpi == _DPI:
            return is_companion(path.with_name(companion.format(path.stem)))
        return bool(software == f"radiosurvey {command}")

    return is_ours
