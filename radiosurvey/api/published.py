"""Fetches the published flights."""

from pathlib import Path

from radiosurvey.api.common import ProgressBar, no_progress
from radiosurvey.processing.importers.dataset import URL, fetch


def dataset(
    output: str | Path = "dataset",
    *,
    source: str | Path | None = None,
    force: bool = False,
    progress: ProgressBar = no_progress,
) -> int:
    """Fetch the 35 flights of Shrestha, Ha, Viet and Romero, as `radiosurvey dataset` does.

    Parameters
    ----------
    output : path
        The folder for the flights. Those that it holds already are only verified.
    source : path or URL, optional
        Where to take them from, instead of the authors' repository. This is `--from`.
    force : bool
        Replace files that lack the published checksum.
    progress : callable, optional
        How the command draws its progress bar.

    Returns
    -------
    int
        The number of files fetched.
    """
    with progress("Files") as update:
        return fetch(Path(output), str(source or URL), force, update)
