"""Writes the files of a map that was estimated in three dimensions."""

from collections.abc import Sequence
from pathlib import Path

from radiosurvey.acquisition.outputs.output import Files, begins_with
from radiosurvey.estimation.maps.radio_map import RadioMap
from radiosurvey.estimation.maps.sections import Sections
from radiosurvey.estimation.maps.summary import FORMAT
from radiosurvey.estimation.maps.volume import stacked
from radiosurvey.figures.pictures import png
from radiosurvey.figures.style import FigureStyle, figure_files
from radiosurvey.figures.volume_plots import profiles_figure, slices_figure
from radiosurvey.processing.sets.tables import write_columns
from radiosurvey.processing.stored.export import write_dataset


def _is_volume(path: Path) -> bool:
    import h5py

    with h5py.File(path, "r") as file:
        return bool(file.attrs["format"] == FORMAT)


# Most maps have no such files, so a user's own of these names are refused only where in the way.
VOLUME_FILES = tuple(
    files._replace(reserved=False)
    for files in (
        Files(r"volume\.nc", _is_volume),
        Files(r"profiles\.csv", begins_with(r"x_m,y_m,z_m,\w+,std_\w+,(.*,)?unit\r?\n")),
        *figure_files("slices|profiles", "map"),
    )
)


def is_profile_only(maps: Sequence[RadioMap]) -> bool:
    """Whether maps are of vertical profiles, and no height was asked for that needs its own map."""
    volume = maps[0].volume
    return bool(volume and volume.layering.shape == "column" and not volume.options.heights_m)


def write_volume(
    maps: Sequence[RadioMap], folder: Path, style: FigureStyle
) -> tuple[list[str], dict[str, bytes]]:
    """Write the volume of some maps, with its slices and profiles, if they come from one.

    Return the files' names, and each figure as a PNG for the report.
    """
    first, names, pictures = maps[0], [], {}
    if not first.is_from_volume:
        return [], {}
    whole = first.volume.to_xarray() if first.volume else stacked(maps)
    write_dataset(folder / "volume.nc", whole.assign_attrs(format=FORMAT))
    if not first.volume:  # Best-server maps are made only at their own heights.
        return ["volume.nc"], {}
    sections = Sections.of(first)
    figures = {"slices": slices_figure(maps, sections)} if sections.slices else {}
    for stem, figure in (figures | {"profiles": profiles_figure(maps, sections)}).items():
        names += style.save(figure, folder, stem, "map")
        pictures[stem] = (
            (folder / f"{stem}.png").read_bytes() if "png" in style.formats else png(figure)
        )
    write_columns(folder / "profiles.csv", sections.columns(first))
    return [*names, "profiles.csv", "volume.nc"], pictures
