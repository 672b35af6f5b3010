"""Fetches and finds the flights that Shrestha, Ha, Viet and Romero published."""

import errno
import logging
from collections.abc import Callable, Iterable
from pathlib import Path

import pooch

from radiosurvey.acquisition.core.errors import InputError, WriteError
from radiosurvey.acquisition.core.files import write_bytes, write_text
from radiosurvey.acquisition.outputs.output import Output, begins_with
from radiosurvey.processing.importers.published import import_published
from radiosurvey.processing.sets.measurement_set import MeasurementSet

COMMIT = "c65a337bac9b9400fb1c42560c31ab7e63bf7b26"
URL = f"https://raw.githubusercontent.com/uiano/storm_rme/{COMMIT}/data/rme_data/rme_datasets"
CREDIT = (
    "These flights were measured and published by Shrestha, Ha, Viet and Romero\n"
    f"(arXiv 2310.11036), in github.com/uiano/storm_rme at commit {COMMIT},\n"
    "under the MIT licence. Cite their paper if you use them.\n"
)
_CREDIT_FILE = "CREDIT.txt"
_THEIR_FOLDERS = {"usrp": "usrp_data/grid_spacing_120_cm-freq_918_MHz", "4g": "gradiant/combined"}


def checksums() -> dict[str, str]:
    """SHA-256, by each file's path in our layout."""
    lines = Path(__file__).with_suffix(".sha256").read_text(encoding="ascii").splitlines()
    return {name: digest for digest, name in map(str.split, lines)}


def fetch(folder: Path, source: str, force: bool, progress: Callable[[int, int], None]) -> int:
    """Fill `folder` from a URL or a local folder, and return how many files were missing."""
    pooch.get_logger().setLevel(logging.ERROR)
    wanted = checksums()
    missing = [name for name, digest in wanted.items() if not _intact(folder / name, digest)]
    # No other file has such a name, so one with another checksum is a damaged copy.
    outputs = {
        name: Output.file(folder / name, "a flight", lambda _: True, force=force)
        for name in missing
    }
    credit = Output.file(folder / _CREDIT_FILE, "the credit", begins_with(CREDIT[:70]), force=True)
    get = _download if source.startswith(("http://", "https://")) else _copy
    for done, (name, output) in enumerate(outputs.items()):
        progress(done, len(missing))
        with output.writing() as new:
            get(source, name, wanted[name], new / Path(name).name)
    progress(len(missing), len(missing))
    with credit.writing() as new:
        write_text(new / _CREDIT_FILE, CREDIT)
    return len(missing)


def load_flights(folder: Path, kind: str, numbers: Iterable[int]) -> list[MeasurementSet]:
    """Flights of a kind, such as "usrp" or "4g/rsrp", from a folder that `fetch` has filled."""
    flights = []
    for number in numbers:
        name, digest = next(
            item for item in checksums().items() if item[0].startswith(f"{kind}/{number:03d}-")
        )
        if not _intact(folder / name, digest):
            raise InputError(
                f"{folder / name} is missing or changed; run: radiosurvey dataset -o {folder}"
            )
        flights.append(import_published(folder / name))
    return flights


def _intact(path: Path, digest: str) -> bool:
    return path.is_file() and pooch.file_hash(str(path)) == digest


def _download(base: str, name: str, digest: str, target: Path) -> None:
    kind, _, rest = name.partition("/")
    url = f"{base.rstrip('/')}/{_THEIR_FOLDERS[kind]}/{rest}"
    try:
        pooch.retrieve(url, digest, target.name, target.parent)
    except ValueError:
        raise InputError(f"{url} does not have the published checksum.") from None
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise WriteError(error.errno, error.strerror, str(target)) from None
        raise InputError(
            f"Cannot download {url} ({type(error).__name__}); try again, or use --from FOLDER."
        ) from None


def _copy(source: str, name: str, digest: str, target: Path) -> None:
    """The folder may have any layout. The three 4G metrics share their file names."""
    found = (path for path in Path(source).rglob(target.name) if _intact(path, digest))
    if (path := next(found, None)) is None:
        raise InputError(f"{source} holds no {name} with the published checksum.")
    write_bytes(target, path.read_bytes())
