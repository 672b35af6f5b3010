"""Writes files into a hidden folder, and then swaps them for those of an earlier output."""

import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

_SUFFIX = ".part"
_OLD = "old"  # It exists only while files are being swapped.


class Staging:
    """A hidden folder inside `folder`, and so on the same disk, for new files.

    It takes the place of any with the same `key`, which a killed run has left.
    """

    def __init__(self, folder: Path, key: str) -> None:
        self._folder, self._key = folder, key
        self._made = [path for path in (folder, *folder.parents) if not path.exists()]
        self._root: Path | None = None

    def open(self) -> Path:
        """Make the hidden folder, and return where the new files go."""
        self._folder.mkdir(parents=True, exist_ok=True)
        for left in self._others():
            if not (left / _OLD).exists():
                shutil.rmtree(left, ignore_errors=True)
        self._root = Path(tempfile.mkdtemp(_SUFFIX, f".{self._key}.", self._folder))
        (self._root / "new").mkdir()
        return self._root / "new"

    def swap(self, old: Sequence[str], new: Sequence[str]) -> None:
        """Take the files `old` out of the folder, and then move the files `new` in, in order.

        So old and new files are never seen together. A failure is undone, and Ctrl-C waits.
        """
        assert self._root
        root, folder = self._root, self._folder
        if len(new) == 1 and list(old) == list(new):
            old = ()  # One rename does both.
        moves = [(folder / name, root / _OLD / name) for name in old]
        moves += [(root / "new" / name, folder / name) for name in new]
        with _signals_held():
            (root / _OLD).mkdir()
            done = []
            try:
                for source, target in moves:
                    target.parent.mkdir(parents=True, exist_ok=True)
                    source.replace(target)
                    done.append((source, target))
            except BaseException:
                for source, target in reversed(done):
                    target.replace(source)
                self._end_swap(new)
                raise
            self._end_swap(old)
            for left in self._others():
                shutil.rmtree(left, ignore_errors=True)

    def close(self) -> None:
        """Remove the hidden folder, and any folders that were made for it and are still empty."""
        if self._root and not (self._root / _OLD).exists():
            shutil.rmtree(self._root, ignore_errors=True)
        _remove_empty(self._made)

    def _end_swap(self, gone: Sequence[str]) -> None:
        assert self._root
        (self._root / _OLD).rename(self._root / "spent")
        for name in gone:
            _remove_empty([self._folder / parent for parent in Path(name).parents[:-1]])

    def _others(self) -> list[Path]:
        return [p for p in self._folder.glob(f".{self._key}.*{_SUFFIX}") if p != self._root]


def is_torn(folder: Path) -> bool:
    """Whether a kill or a power cut struck while the files of a folder were being swapped."""
    return any(folder.glob(f".*{_SUFFIX}/{_OLD}"))


def _remove_empty(folders: Sequence[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


@contextmanager
def _signals_held() -> Iterator[None]:
    """Deliver Ctrl-C, SIGTERM and SIGHUP only after a `with` block. Only the main thread can."""
    is_main = threading.current_thread() is threading.main_thread()
    names = ("SIGINT", "SIGTERM", "SIGHUP") if is_main else ()
    caught: list[int] = []
    previous = {
        number: signal.signal(number, lambda number, _: caught.append(number))
        for number in signal.Signals
        if number.name in names and signal.getsignal(number) is not None
    }
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
        for pending in caught:
            signal.raise_signal(pending)
