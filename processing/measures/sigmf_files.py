"""Finds a SigMF recording's description and samples: side by side, or in an archive."""

import json
import tarfile
import zipfile
from collections.abc import Collection
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any, NamedTuple

import sigmf

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.core.files import require_file
from radiosurvey.processing.measures.packed import DAMAGE, Packed

META, DATA = ".sigmf-meta", ".sigmf-data"
ARCHIVES = (".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip")
_MAX_META_BYTES = 200_000_000


class Dataset(NamedTuple):
    """Where a recording's dataset lies."""

    path: Path
    size: int  # In bytes, unpacked.
    offset: int = 0  # Of its first byte, in the file or in the unpacked stream.
    packed: Packed | None = None


def archive_suffix(path: Path) -> str:
    """Return the end of a SigMF archive's name, such as ".sigmf.gz"; empty for any other file."""
    return next((end for end in ARCHIVES if path.name.lower().endswith(end)), "")


def open_recording(path: Path) -> tuple[Any, Dataset]:
    """Return the parsed JSON of a .sigmf-meta file or of an archive, and its dataset.

    The sigmf package unpacks a compressed archive into memory, so archives are opened here.
    """
    what = "a flight folder, a .sigmf-meta file or a .sigmf archive"
    suffix = archive_suffix(path)
    require_file(path, what, None if suffix else _MAX_META_BYTES)
    if suffix:
        try:
            return _in_zip(path) if suffix == ".sigmf.zip" else _in_tar(path, suffix)
        except (*DAMAGE, tarfile.TarError, NotImplementedError):
            raise InputError(f"{path} is cut short, or is no {suffix} archive.") from None
    if path.suffix != META:
        raise InputError(f"{path} is not a capture; give {what}.")
    meta = json.loads(path.read_bytes())
    data = path.with_name(_dataset_name(path, path.name, meta))
    require_file(data, f"the samples of {path.name}")
    return meta, Dataset(data, data.stat().st_size)


def _in_tar(path: Path, suffix: str) -> tuple[Any, Dataset]:
    compression = suffix.removeprefix(".sigmf").lstrip(".")
    opener = getattr(tarfile.TarFile, f"{compression or 'tar'}open")
    with opener(path) as archive:
        members = {m.name: m for m in archive.getmembers() if m.isfile()}
        name = _only_meta(path, {name: member.size for name, member in members.items()})
        meta = json.loads(archive.extractfile(members[name]).read())
    data = members[_member(path, name, meta, members)]
    if data.issparse():
        raise InputError(f"{path} holds its samples as a sparse file; unpack it first.")
    packed = Packed(path, compression) if compression else None
    return meta, Dataset(path, data.size, data.offset_data, packed)


def _in_zip(path: Path) -> tuple[Any, Dataset]:
    with zipfile.ZipFile(path) as archive:
        sizes = {entry.filename: entry.file_size for entry in archive.infolist()}
        name = _only_meta(path, sizes)
        meta = json.loads(archive.read(name))
    data = _member(path, name, meta, sizes)
    return meta, Dataset(path, sizes[data], 0, Packed(path, "zip", data))


def _only_meta(path: Path, sizes: dict[str, int]) -> str:
    # macOS adds a hidden ._NAME beside each file.
    names = [n for n in sizes if n.endswith(META) and not PurePosixPath(n).name.startswith("._")]
    if len(names) != 1:
        remedy = "; unpack it, and process the folder" if names else ""
        raise InputError(f"{path} holds {len(names)} recordings, not one{remedy}.")
    if sizes[names[0]] > _MAX_META_BYTES:
        raise InputError(f"{path}: the limit for a {META} file is {_MAX_META_BYTES / 1e6:g} MB.")
    return names[0]


def _member(path: Path, meta_name: str, meta: Any, names: Collection[str]) -> str:
    folder, slash, own = meta_name.rpartition("/")
    # An archiver may rename the dataset, and leave its old name in the description.
    for name in (_dataset_name(path, own, meta), own.removesuffix(META) + DATA):
        if folder + slash + name in names:
            return folder + slash + name
    raise InputError(f"{path} lacks the samples of {own}.")


def _dataset_name(path: Path, meta_name: str, meta: Any) -> str:
    """SigMF keeps a dataset beside its description, so a folder in `core:dataset` is dropped."""
    if meta["global"].get(sigmf.METADATA_ONLY_KEY):
        raise InputError(f"{path} describes a recording without its samples (core:metadata_only).")
    named = PureWindowsPath(meta["global"].get(sigmf.DATASET_KEY) or "").name
    return named or meta_name.removesuffix(META) + DATA
