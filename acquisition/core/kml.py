"""Opens KML and KMZ files, as Google Earth and many GNSS loggers write them."""

import re
import zipfile
import zlib
from pathlib import Path
from xml.etree import ElementTree

from radiosurvey.acquisition.core.errors import InputError

SUFFIXES = (".kml", ".kmz")


def read_kml(path: Path, max_bytes: int) -> ElementTree.Element:
    """Parse a .kml file, or the main document of a .kmz. No link in it is followed."""
    try:
        content = _unpacked(path, max_bytes) if path.suffix.lower() == ".kmz" else path.read_bytes()
        return ElementTree.fromstring(content.lstrip())
    except InputError:
        raise
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{path} is not valid KML: {error}.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise InputError(f"{path} is cut short, or is no KMZ file.") from None


def coordinates(text: str | None) -> list[list[float]]:
    """Parse the text of <coordinates> as rows of longitude, latitude and perhaps height.

    Raises ValueError for anything but numbers.
    """
    points = re.sub(r" ?, ?", ",", " ".join((text or "").split())).split()
    return [[float(part) for part in point.split(",")] for point in points]


def _unpacked(path: Path, max_bytes: int) -> bytes:
    with zipfile.ZipFile(path) as archive:
        documents = [e for e in archive.infolist() if e.filename.lower().endswith(".kml")]
        if not documents:
            raise InputError(f"{path} holds no KML document.")
        main = min(documents, key=lambda entry: entry.filename.count("/"))
        if main.file_size > max_bytes:
            raise InputError(f"{path} unpacks to over {max_bytes / 1e6:g} MB, the limit.")
        return archive.read(main)
