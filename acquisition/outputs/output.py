"""The rules for every file and folder that a user names as an output.

A command describes its files by name and by content, as `Files`. It makes an `Output` before its
long work, which refuses what may not be replaced, and writes inside `Output.writing`. An earlier
output is known by its content alone, so it may have been copied, or written by an earlier release.
"""

import errno
import os
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Self

from radiosurvey.acquisition.capture.folder import capture_around
from radiosurvey.acquisition.core.errors import OverwriteError, WriteError
from radiosurvey.acquisition.core.files import write_errors
from radiosurvey.acquisition.outputs.staging import Staging

# Whether we wrote a file as this part of this output. An exception counts as no.
Recogniser = Callable[[Path], bool]


class Files(NamedTuple):
    """Some files that an output may have."""

    # A regular expression for the path in the output's folder. Each "/" in it starts a subfolder.
    pattern: str
    is_ours: Recogniser
    # Another's file of such a name is refused at once. If False, only where it is in the way.
    reserved: bool = True


def begins_with(pattern: str, within: int = 65_536) -> Recogniser:
    """Recognise the files whose first `within` bytes begin with a regular expression."""

    def is_ours(path: Path) -> bool:
        with path.open("rb") as file:
            return bool(re.match(pattern.encode(), file.read(within)))

    return is_ours


def require_outside_captures(path: Path) -> None:
    """Refuse an output that is a flight folder or lies in one, also by way of a link."""
    if capture := capture_around(path):
        raise OverwriteError(
            f"{path} would change the capture {capture}, which is never overwritten or added to; "
            "choose another output."
        )


class Output:
    """The files of one result in a folder. Making it refuses whatever it may not replace.

    Parameters
    ----------
    folder : Path
        Other files in it are left alone.
    what : str
        The kind of result, for messages, such as "a map".
    files : list of Files
        All that any result of this kind may have. The first is taken away first and arrives last.
    force : bool
        Whether an earlier result of this kind may be replaced.
    inputs : list of paths
        What the command reads. Items that are no paths are passed over.
    own_capture : Path, optional
        A simulated flight that belongs to the earlier result.
    """

    def __init__(
        self,
        folder: Path,
        what: str,
        files: Sequence[Files],
        *,
        force: bool,
        inputs: Iterable[object] = (),
        own_capture: Path | None = None,
    ) -> None:
        self.folder, self._what, self._files, self._force = folder, what, files, force
        self._real = Path(os.path.realpath(folder))
        self._inputs = [Path(item) for item in inputs if isinstance(item, str | Path)]
        self._own_capture = own_capture and Path(os.path.realpath(own_capture))
        require_outside_captures(folder)
        if folder.suffix.lower() in (".png", ".pdf", ".svg") and not folder.exists():
            raise OverwriteError(f"{folder} names a figure, but a folder is needed here.")
        nearest = next(path for path in (self._real, *self._real.parents) if path.exists())
        if not nearest.is_dir():
            raise OverwriteError(f"{nearest} is a file; a folder is needed under that name.")
        self.earlier = self._find_earlier()  # The earlier result's files, relative to the folder.
        if not os.access(nearest, os.W_OK):
            raise WriteError(errno.EACCES, "the folder is read-only", str(folder))

    @classmethod
    def file(
        cls,
        path: Path,
        what: str,
        is_ours: Recogniser,
        *,
        force: bool,
        inputs: Iterable[object] = (),
    ) -> Self:
        """Make the output that is a single file."""
        if path.name in ("", ".."):
            raise OverwriteError(f"{path} is a folder; a file is to be written under that name.")
        files = [Files(re.escape(path.name), is_ours)]
        return cls(path.parent, what, files, force=force, inputs=inputs)

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yield an empty folder to write in. On success its files replace the earlier result.

        After an error or an interrupt, the output's folder is as it was.
        """
        key = zlib.crc32(ascii([files.pattern for files in self._files]).encode())
        staging = Staging(self._real, f"{key:08x}")
        try:
            with write_errors(self.folder):
                new = staging.open()
            try:
                yield new
            except WriteError as error:
                if (path := Path(error.filename)).is_relative_to(new):
                    error.filename = str(self.folder / path.relative_to(new))
                raise
            with write_errors(self.folder):
                self._replace(staging, new)
        finally:
            staging.close()

    def _replace(self, staging: Staging, new: Path) -> None:
        names = [path.relative_to(new).as_posix() for path in new.rglob("*") if path.is_file()]
        old = self._find_earlier()  # The work may have taken hours.
        for name in set(names).difference(old):
            for parent in Path(name).parents[:-1]:
                if (path := self._real / parent).is_symlink() or path.is_file():
                    raise self._foreign(str(parent))
            self._refuse_capture_or_input(name)
            # Where letter case does not count, it may be an earlier file of another spelling.
            if os.path.lexists(self._real / name) and name.lower() not in map(str.lower, old):
                raise self._foreign(name)
        staging.swap(old, sorted(names, key=self._place, reverse=True))

    def _place(self, name: str) -> int:
        """The first of `files` that describes a file."""
        for place, files in enumerate(self._files):
            if re.fullmatch(files.pattern, name):
                return place
        raise AssertionError(f"{name} is not among the Files of {self._what}")

    def _find_earlier(self) -> list[str]:
        earlier: dict[str, None] = {}
        for files in self._files:
            for name in _matching(self._real, files.pattern.split("/")):
                if name in earlier:
                    continue
                is_ours = _recognised(self._real / name, files)
                if is_ours or files.reserved:
                    self._refuse_capture_or_input(name)
                    if not is_ours:
                        raise self._foreign(name)
                    earlier[name] = None
        if earlier and not self._force:
            first = self.folder / next(iter(earlier))
            raise OverwriteError(f"{first} exists; choose another output or pass --force.")
        return list(earlier)

    def _refuse_capture_or_input(self, name: str) -> None:
        path, shown = self._real / name, self.folder / name
        if path.parent != self._own_capture:
            require_outside_captures(shown.parent)
            require_outside_captures(shown)
        if path.exists() and any(item.exists() and path.samefile(item) for item in self._inputs):
            raise OverwriteError(
                f"{shown} is also an input, which is never overwritten; choose another output."
            )

    def _foreign(self, name: str) -> OverwriteError:
        shown, path = self.folder / name, self._real / name
        if path.is_dir() and not path.is_symlink():
            return OverwriteError(f"{shown} is a folder; a file is to be written under that name.")
        return OverwriteError(
            f"{shown} exists, and is not {self._what} as radiosurvey writes it, so not even "
            "--force replaces it. Choose another output, or move it away."
        )


def _matching(folder: Path, levels: Sequence[str]) -> Iterator[str]:
    """The paths below a folder that match a pattern for each level. No link is entered."""
    for path in sorted(folder.iterdir()) if folder.is_dir() else ():
        if not re.fullmatch(levels[0], path.name):
            continue
        if len(levels) == 1:
            yield path.name
        elif not path.is_symlink():
            yield from (f"{path.name}/{rest}" for rest in _matching(path, levels[1:]))


def _recognised(path: Path, files: Files) -> bool:
    if not path.is_file():
        return False
    if not path.stat().st_size:  # As from mktemp. Nothing is lost with it.
        return files.reserved
    try:
        return files.is_ours(path)
    except Exception:  # Each library has its own errors for a file that it cannot read.
        return False
