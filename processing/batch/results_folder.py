"""The folder that `process` writes, and which of its files belong to which captures."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.outputs.output import Files, Output, begins_with
from radiosurvey.processing.sets.measurement_set import MeasurementSet, labels_of, write_set
from radiosurvey.processing.stored.cell_folder import cell_files, cell_labels, write_cells
from radiosurvey.processing.stored.hdf5 import load_finished

SET, TABLE, CELLS = ".h5", ".blocks.csv", "-cells"
_WHAT = "a result of `process`"
is_block_table = begins_with(r"block,(.*,)?flags,capture\r?\n")


def is_processed(path: Path) -> bool:
    """Whether a file is a set that was made from a capture."""
    return "fingerprint" in labels_of(path)


class ResultsFolder:
    """Takes the results of some captures. Those of other captures are left alone.

    Without `force` nothing is replaced, so each file is written as soon as it is ready. With it,
    all wait for `close`, and then take the place of the earlier ones together.
    """

    def __init__(self, path: Path, force: bool) -> None:
        self.path, self.force = path, force
        self._writers: dict[str, Callable[[Path], None] | None] = {}  # None: it is in the folder.
        Output(path, _WHAT, (), force=force)

    def claim(self, name: str) -> Output:
        """Refuse a set's or a table's name if something is in its way."""
        return Output.file(self.path / name, _WHAT, _is_result, force=self.force)

    def claim_joined(self, captures: Iterable[str]) -> None:
        """Refuse any other's file whose name a set joined from these captures might get."""
        names = _any_of(captures)
        Output(self.path, _WHAT, [Files(rf"{names}\+{names}\.h5", is_processed)], force=True)

    def finished(self, name: str, fingerprint: str | None) -> MeasurementSet | None:
        """Return the set of that name if it is up to date, and is not to be made again."""
        return None if self.force else load_finished(self.path / name, fingerprint)

    def put(self, name: str, write: Callable[[Path], None] | None) -> None:
        """Take a file, given what writes it. None says that the folder's own is up to date."""
        if name in self._writers:
            raise InputError(f"Two results would be named {name}; rename one of their captures.")
        if write and not self.force:
            with self.claim(name).writing() as folder:
                write(folder / name)
        self._writers[name] = write if self.force else None

    def put_joined(self, name: str, whole: MeasurementSet) -> None:
        """Take a joined set, unless the folder has it."""
        is_stored = self.finished(name, whole.info.fingerprint)
        self.put(name, None if is_stored else partial(write_set, measurements=whole))

    def put_cells(self, name: str, flight: MeasurementSet) -> int:
        """Take a flight's set for each cell into the subfolder `name`, and return their number."""
        files = cell_files(flight)
        self._writers[name] = partial(write_cells, files=files) if self.force else None
        if not self.force:
            stored = {path.name: cell_labels(path) for path in (self.path / name).glob("*.h5")}
            made_from = {labels.get("fingerprint") for labels in stored.values() if labels}
            is_current = made_from == {flight.info.fingerprint}
            if not (is_current and stored.keys() >= files.keys()):
                cells = [Files(r".+\.h5", _is_cell, reserved=False)]
                with Output(self.path / name, _WHAT, cells, force=is_current).writing() as folder:
                    write_cells(folder, files)
        return len(files)

    def close(self, fingerprints: Mapping[str, str]) -> list[Path]:
        """Finish the results of the captures with these names and fingerprints.

        It returns their earlier results that are now superseded, and stay for want of `force`.
        """
        if not fingerprints:
            return []
        output = Output(self.path, _WHAT, self._files(fingerprints), force=True)
        if not self.force:
            earlier = {name.partition("/")[0] for name in output.earlier}
            return [self.path / name for name in sorted(earlier - self._writers.keys())]
        with output.writing() as folder:
            for name, write in self._writers.items():
                assert write
                write(folder / name)
        return []

    def _files(self, fingerprints: Mapping[str, str]) -> list[Files]:
        """Each capture's set or table, the sets joined from any of them, and the cells of both."""
        stored = (labels_of(self.path / f"{name}{SET}").get("fingerprint") for name in fingerprints)
        parts = {*fingerprints.values(), *stored}

        def is_theirs(stem: str, labels: Mapping[str, str]) -> bool:
            if stem in fingerprints or not labels.get("fingerprint"):
                return "fingerprint" in labels
            # FIRST+LAST, and no copy that the user has kept under a longer name.
            sources = labels["source"].split(" + ")
            for ends in ((stem[: m.start()], stem[m.end() :]) for m in re.finditer(r"\+", stem)):
                if ends[0].endswith(sources[0]) and ends[1].endswith(sources[-1]):
                    joined = labels["fingerprint"].split("+")
                    return bool(fingerprints.keys() & ends or parts.intersection(joined))
                if fingerprints.keys() >= set(ends):
                    return True
            return False

        def is_their_cell(path: Path) -> bool:
            return is_theirs(path.parent.name.removesuffix(CELLS), cell_labels(path))

        stems = rf"({_any_of(fingerprints)}|.+\+.+)"
        written = _any_of(name for name in self._writers if not name.endswith(CELLS))
        return [
            Files(written, _is_result),
            Files(rf"{stems}\.h5", lambda path: is_theirs(path.stem, labels_of(path)), False),
            Files(_any_of(fingerprints) + re.escape(TABLE), is_block_table, False),
            Files(rf"{stems}{CELLS}/.+\.h5", is_their_cell, False),
        ]


def _is_result(path: Path) -> bool:
    return is_block_table(path) if path.name.endswith(TABLE) else is_processed(path)


def _is_cell(path: Path) -> bool:
    return "fingerprint" in cell_labels(path)


def _any_of(names: Iterable[str]) -> str:
    return f"({'|'.join(map(re.escape, names))})"
