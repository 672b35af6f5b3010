"""Finds the table in a CSV or xlsx file, under any title, and reads columns of it as text."""

import csv
import json
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

from python_calamine import CalamineError, CalamineWorkbook

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.core.files import require_file
from radiosurvey.processing.importers.logs.headings import Headings, column_number
from radiosurvey.processing.importers.logs.names import heading

MAX_BYTES, MAX_XLSX_BYTES, MAX_ROWS = 500_000_000, 60_000_000, 5_000_000
_MAX_XLSX_UNPACKED, _MAX_XLSX_CELLS, _MAX_COLUMNS = 500_000_000, 20_000_000, 20_000
_TITLE_ROWS, _TITLE_CHARACTERS = 200, 500_000
_SEPARATORS = ",;\t| "
_CHUNK_ROWS = 500
_MESHTASTIC_END = ["payload", "rx rssi"]

Rows = Iterator[list[str]]


class Texts:
    """Columns of text by their index. They are kept packed, since a string for each cell is big."""

    def __init__(self, indices: Iterable[int]) -> None:
        self._chunks: dict[int, list[str]] = {index: [] for index in indices}
        self.length = 0

    def __getitem__(self, index: int) -> list[str]:
        return "\0".join(self._chunks[index]).split("\0") if self.length else []

    def extend(self, rows: list[list[str]]) -> None:
        """Append rows, each as wide as the header."""
        self.length += len(rows)
        for index, chunks in self._chunks.items():
            chunks.append("\0".join([row[index] for row in rows]))
            if chunks[-1].count("\0") >= len(rows):
                chunks[-1] = "\0".join([row[index].replace("\0", "") for row in rows])

    def count_filled(self, rows: Iterable[int]) -> int:
        """How many of these rows have text in any column."""
        empty = asked = set(rows)
        for index in self._chunks if asked else ():
            column = self[index]
            empty = {row for row in empty if not column[row].strip()}
        return len(asked) - len(empty)


@dataclass
class Table:
    """A log's header, and a way to read its rows."""

    path: Path
    headings: Headings
    rows: Callable[[], Rows]  # Those below the header.
    first_line: int  # The number of the first of them, from 1.
    overlong: int = 0  # How many rows `columns` found to have more fields than the header.

    def columns(self, indices: Iterable[int]) -> Texts:
        """Read some columns as text. A row with more fields than the header is left blank."""
        texts, width, rows, example = Texts(indices), len(self.headings.all), self.rows(), ""
        self.overlong = 0
        while chunk := list(islice(rows, _CHUNK_ROWS)):
            if texts.length + len(chunk) > MAX_ROWS:
                raise InputError(f"{self.path} has over {MAX_ROWS:,} rows, the limit; split it.")
            for n, row in enumerate(chunk):
                if len(row) < width:
                    chunk[n] = row + [""] * (width - len(row))
                elif len(row) > width and "".join(row[width:]).strip():
                    chunk[n], example = [""] * width, example or " ".join(row)[:60]
                    self.overlong += 1
            texts.extend(chunk)
        if self.overlong > max(texts.length / 2, 2):
            raise InputError(
                f"{self.path}: the rows have more fields than the header, as in {example!r}. "
                "Decimal commas need semicolons between the fields, or quotes."
            )
        return texts


def open_table(path: Path, named: Collection[str] = (), sheet: str | None = None) -> Table:
    """Open a CSV or xlsx file, and find its header.

    The header is the row with the most headings that we know, or that the user has `named`.
    A table whose columns are all named by their numbers needs none.
    """
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        return _open_xlsx(path, named, sheet)
    if sheet:
        raise InputError(f"--sheet is for .xlsx files, and {path} is none.")
    require_file(path, "a CSV log", MAX_BYTES)
    with _text(path) as file:
        head = file.read(_TITLE_CHARACTERS)
    if head[:100].count("\0") > 20:
        raise InputError(f"{path} is not text; save it as CSV or as .xlsx.")
    lines = [line[:100_000] for line in head.split("\n")[:_TITLE_ROWS]]
    found, splits = [], {}
    for separator in _SEPARATORS:
        split = [next(csv.reader([n], delimiter=separator, skipinitialspace=True)) for n in lines]
        score, at = _header(split, named)
        splits[separator] = split
        # A title has words too, and a header with spaces has fields of several words.
        found.append((score > 1 and separator != " ", score, at, separator, split[at]))
    _, score, at, separator, header = max(found, key=lambda item: item[:2])
    if score < 2:
        # Commas and spaces also stand inside fields, so they are tried last.
        bare = ((mark, _numbered(splits[mark], named)) for mark in "\t;|, ")
        at, (separator, header) = -1, next((pair for pair in bare if pair[1]), ("", []))
        if not header:
            raise _no_header(path, next(filter(str.strip, lines), ""), named)

    def rows() -> Rows:
        with _text(path) as file:
            body = _whole_lines(islice(file, at + 1, None), separator, len(header))
            reader = csv.reader(body, delimiter=separator, skipinitialspace=True, strict=True)
            try:
                yield from _rejoined(reader) if header[-2:] == _MESHTASTIC_END else reader
            except csv.Error as error:
                line = at + 1 + reader.line_num
                raise InputError(f"{path}, by line {line}: {error}; check its quotes.") from None

    return _table(path, header, rows, at)


def _text(path: Path) -> TextIO:
    with path.open("rb") as file:
        return path.open(encoding=json.detect_encoding(file.read(4)), errors="replace")


def _rejoined(rows: Rows) -> Rows:
    """Meshtastic's firmware writes a packet's RSSI after the line's end, so it begins the next."""
    held = None
    for row in rows:
        if held and row and re.fullmatch(r"-?\d+", row[0]):
            held, row = [*held, row[0]], row[1:]
        if held is not None:
            yield held
        held = row
    yield held or []


def _whole_lines(lines: Iterable[str], separator: str, width: int) -> Iterator[str]:
    """A logger that lost power leaves a last line whose last number may lack digits."""
    for line in lines:
        is_cut = line[-1] != "\n" and line.count(separator) < width - 1 and line[-1].isdigit()
        yield line.rpartition(separator)[0] if is_cut else line


def _header(rows: list[list[str]], named: Collection[str]) -> tuple[int, int]:
    """The best row's score and index. Of equals, a wider one is rather the header than a title."""
    words = [name for name in named if column_number(name) is None]

    def score(row: list[str]) -> int:
        if len(row) > 2 and all(text == str(n) for n, text in enumerate(row)):
            return sum(name in row for name in named)  # As pandas heads unnamed columns.
        headings = {heading(text) for text in row[:_MAX_COLUMNS] if text}
        return sum(h.known or any(map(h.is_named, words)) for h in headings)

    scores = [(score(row), sum(map(bool, row))) for row in rows] or [(0, 0)]
    return max(scores)[0], scores.index(max(scores))


def _numbered(rows: list[list[str]], named: Collection[str]) -> list[str]:
    """A header for rows without one, if the user has named columns by numbers that they have."""
    numbers = [column_number(name) or 0 for name in named]
    widths = Counter(len(row) for row in rows if any(row))
    if not (numbers and all(numbers) and widths and widths.most_common(1)[0][0] > 1):
        return []
    width = max(width for width, count in widths.items() if count >= max(widths.values()) / 10)
    return [f"column {n}" for n in range(1, width + 1)]


def _table(path: Path, header: list[str], rows: Callable[[], Rows], header_at: int) -> Table:
    if len(header) > _MAX_COLUMNS:
        raise InputError(f"{path} has {len(header):,} columns; the limit is {_MAX_COLUMNS:,}.")
    return Table(path, Headings(str(path), header), rows, header_at + 2)


def _no_header(path: Path, first: str, named: Collection[str]) -> InputError:
    if named:
        return InputError(
            f"{path} has no header with {', '.join(map(repr, named))}; it begins {first[:160]!r}. "
            "Without a header, give every column by its number, from 1."
        )
    return InputError(
        f"{path} has no header with known columns; it begins {first[:160]!r}. Name them with "
        "--latitude, --longitude (or --x, --y) and --value: by heading, or by number from 1."
    )


def _open_xlsx(path: Path, named: Collection[str], sheet: str | None) -> Table:
    require_file(path, "an .xlsx log (save a larger one as CSV)", MAX_XLSX_BYTES)
    try:
        _require_small(path)
        book = CalamineWorkbook.from_path(path)
        names = [n for n in book.sheet_names if sheet is None or n.lower() == sheet.lower()]
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    except (zipfile.BadZipFile, CalamineError, EOFError, NotImplementedError, zlib.error):
        raise InputError(f"{path} is cut short, or is no .xlsx workbook.") from None
    if not sheets:
        raise InputError(f"{path} has no sheet {sheet!r}, only {book.sheet_names}.")

    def rows(name: str, start: int) -> Rows:
        cells = sheets[name].iter_rows() if sheets[name].height else ()
        return (list(map(str, row)) for row in islice(cells, start, None))

    heads = {name: list(islice(rows(name, 0), _TITLE_ROWS)) for name in sheets}
    headers = {name: _header(head, named) for name, head in heads.items()}
    best = max(score for score, _ in headers.values())
    if best < 2:
        name, *others = [name for name, head in heads.items() if head] or list(heads)
        if not others and (header := _numbered(heads[name], named)):
            return _table(path, header, lambda: rows(name, 0), -1)
        raise _no_header(path, " ".join(c for row in heads[name][:1] for c in row), named)
    name, *others = (name for name, (score, _) in headers.items() if score >= min(best, 3))
    if others:
        raise InputError(f"{path} has logs in the sheets {[name, *others]}; name one with --sheet.")
    at = headers[name][1]
    return _table(path, heads[name][at], lambda: rows(name, at + 1), at)


def _require_small(path: Path) -> None:
    """A sheet is held in memory as a full rectangle, and a small file can unpack to a huge one."""
    with zipfile.ZipFile(path) as archive:
        cells = 0
        for name in (n for n in archive.namelist() if n.startswith("xl/worksheets/sheet")):
            with archive.open(name) as file:
                if end := re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', file.read(4096)):
                    columns = sum((letter - 64) * 26**n for n, letter in enumerate(end[1][::-1]))
                    cells += columns * int(end[2])
        unpacked = sum(entry.file_size for entry in archive.infolist())
    if unpacked > _MAX_XLSX_UNPACKED or cells > _MAX_XLSX_CELLS:
        raise InputError(
            f"{path} is over the limit of {_MAX_XLSX_CELLS:,} cells or "
            f"{_MAX_XLSX_UNPACKED / 1e6:.0f} MB unpacked; save it as CSV."
        )
