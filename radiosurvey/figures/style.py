r"""How the user wants figures drawn and saved. Every command that draws goes through this.

    style = FigureStyle.of(output, formats, colour_range, colour_map, title)
    files = [Files(r"table\.csv", is_table), *figure_files("loss|fading", "propagation")]
    target = style.output(output, "propagation", "part of an analysis", files, force, inputs)
    ...
    with target.writing() as folder:
        names = style.save(main_figure, folder, "loss", "propagation")
        if not style.file:  # Not `-o fig.pdf`, which gets the main figure alone.
            ...

`figure_options`, in `cli/common.py`, gives a command the matching options.
"""

import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from matplotlib.figure import Figure

from radiosurvey.acquisition.core.errors import InputError, refuse_unused
from radiosurvey.acquisition.core.files import write_bytes
from radiosurvey.acquisition.outputs.output import Files, Output, Recogniser
from radiosurvey.estimation.maps.scale import checked_colour_map, checked_range
from radiosurvey.figures.pictures import FORMATS, is_drawn_by, rendered

_FOLDER_DPI, _FILE_DPI = 150, 300  # For a screen, and for print.
_LETTERS_AN_INCH = 10
# Whoever gives -o such a name expects a file, and must not get a folder.
_OTHER_FILES = r"\.(jpe?g|e?ps|tiff?|gif|bmp|webp|emf|pgf|svgz|html?|csv|json|km[lz])"


@dataclass(frozen=True)
class FigureStyle:
    """The user's choices for a command's figures. None leaves a choice to the figure."""

    formats: tuple[str, ...] = ("png",)
    colour_range: tuple[float, float] | None = None
    colour_map: str | None = None
    title: str | None = None  # Empty for no title.
    file: str | None = None  # The output's name, if it is one figure and no folder.
    panels: tuple[str, ...] = ()  # Where a figure offers several: the names of those to draw.

    @classmethod
    def of(
        cls,
        output: str | Path | None,
        formats: str | Sequence[str] = (),
        colour_range: Sequence[float] | None = None,
        colour_map: str | None = None,
        title: str | None = None,
    ) -> Self:
        """Check a public function's keywords. An `output` such as fig.pdf names one figure."""
        if output is None:
            given = {"colour_range": colour_range is not None, "title": title is not None}
            refuse_unused("without an output", format=formats, colour_map=colour_map, **given)
        listed = formats if isinstance(formats, str) else ",".join(formats)
        kinds = tuple(dict.fromkeys(re.findall(r"[^\s,.]+", listed.lower())))
        if unknown := [kind for kind in kinds if kind not in FORMATS]:
            raise InputError(f"A figure's format is png, pdf or svg; not {unknown[0]!r}.")
        path, file = Path(output or ""), None
        if (suffix := path.suffix.lower())[1:] in FORMATS:
            why = f"on {path.name}, whose name gives the format"
            refuse_unused(why, format=set(kinds) - {suffix[1:]})
            kinds, file = (suffix[1:],), path.name
        elif re.fullmatch(_OTHER_FILES, suffix) and not path.is_dir():
            raise InputError(
                f"The output is a folder, or one figure in .png, .pdf or .svg; not {path}."
            )
        colours = checked_range(colour_range), checked_colour_map(colour_map)
        return cls(kinds or ("png",), *colours, title, file)

    def output(
        self,
        path: str | Path | None,
        command: str,
        what: str,
        files: Sequence[Files],
        force: bool,
        inputs: Iterable[object] = (),
    ) -> Output | None:
        """Claim a command's output: its one figure, or else its `files` in a folder."""
        if path is None:
            refuse_unused("without an output", force=force)
            return None
        if self.file:
            what, is_ours = f"a figure of `{command}`", is_drawn_by(command)
            return Output.file(Path(path), what, is_ours, force=force, inputs=inputs)
        return Output(Path(path), what, files, force=force, inputs=inputs)

    def colours(self, **defaults: Any) -> dict[str, Any]:
        """Return matplotlib's `cmap`, `vmin` and `vmax`: the user's, or else these defaults."""
        if self.colour_range:
            defaults["vmin"], defaults["vmax"] = self.colour_range
        return defaults | ({"cmap": self.colour_map} if self.colour_map else {})

    def save(self, figure: Figure, folder: Path, stem: str, command: str) -> list[str]:
        """Write a figure as STEM.png and so on, or as the one `file`. Return the files' names.

        The user's title takes the place of the figure's `suptitle`.
        """
        if self.title is not None:
            set_title(figure, self.title)
        names = [self.file or f"{stem}.{kind}" for kind in self.formats]
        for name, kind in zip(names, self.formats, strict=True):
            dpi = _FOLDER_DPI if kind == "png" and not self.file else _FILE_DPI
            write_bytes(folder / name, rendered(figure, kind, command, dpi))
        return names


PLAIN = FigureStyle()


def figure_files(stem: str, command: str, is_png: Recogniser | None = None) -> list[Files]:
    """Describe the figures that `FigureStyle.save` writes. `stem` is a regular expression.

    A PDF or SVG of the user's own is refused only where it is in the way. `is_png` also knows the
    pictures of earlier releases.
    """
    is_ours = is_drawn_by(command)
    vector = [Files(rf"({stem})\.{kind}", is_ours, reserved=False) for kind in ("pdf", "svg")]
    return [Files(rf"({stem})\.png", is_png or is_ours), *vector]


def set_title(figure: Figure, title: str) -> None:
    """Put plain text above a figure, wrapped to its width."""
    width = int(_LETTERS_AN_INCH * figure.get_figwidth())
    lines = ("".join(filter(str.isprintable, line)) for line in title.expandtabs(1).splitlines())
    text = "\n".join(textwrap.fill(line, width) for line in lines)
    # A layout engine makes room for it. Without one it goes on top, and saving takes it in.
    place: dict[str, Any] = {} if figure.get_layout_engine() else {"y": 1, "va": "bottom"}
    figure.suptitle(text, parse_math=False, **place).set_visible(bool(text))
