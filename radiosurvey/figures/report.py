"""The reports of `map`: how far its maps can be trusted, one interactive map, and the evidence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.findings import Finding
from radiosurvey.acquisition.routes.line_numbers import format_lines
from radiosurvey.acquisition.survey_file import survey_text
from radiosurvey.estimation.maps.best_server import BestServer
from radiosurvey.estimation.maps.fitting import MapOptions
from radiosurvey.estimation.maps.notes import pixel_note
from radiosurvey.estimation.maps.radio_map import RadioMap
from radiosurvey.estimation.maps.trust import Score, as_they_affect, map_findings, typical_error
from radiosurvey.figures import map_views, plots
from radiosurvey.figures.backdrop import Backdrop
from radiosurvey.figures.pages import render
from radiosurvey.figures.pictures import png
from radiosurvey.figures.volume_outputs import is_profile_only
from radiosurvey.figures.web_map import View, interactive_map
from radiosurvey.processing.kinds import judge, origin_of
from radiosurvey.processing.quality.verdict import Verdict
from radiosurvey.processing.sets.measurement_set import MeasurementSet

Figures = list[tuple[str, str]]
_ONLY_CELLS = Finding(
    "recording",
    "untested",
    None,
    "these sets hold single cells, so only the one heard most was checked",
    "To check the whole recording, map its own set or run `radiosurvey inspect` on it.",
)


@dataclass(frozen=True)
class Comparison:
    """A simulated survey held against the simulator's truth."""

    truth_db: Array  # On the first map's raster
    figures: Figures


class Part(NamedTuple):
    """One of several cells or channels."""

    name: str
    folder: str  # Of its own files, from the report's.
    measurements: MeasurementSet
    maps: Sequence[RadioMap]
    is_drawn: bool = True  # Whether its folder has a figure and a page.


@dataclass(frozen=True)
class Report:
    """Renders the pages of one run of `map`."""

    options: MapOptions
    source: MeasurementSet | None = None  # The set that holds all cells or channels, if one does.
    backdrop: Backdrop | None = None
    title: str | None = None
    verdict: Verdict | None = None  # On the one set that is mapped, if it has been judged.

    def judged(self, measurements: MeasurementSet) -> "Report":
        """Check a set's data ahead of `of_set`, while no fitted map takes up memory."""
        whole = self.source if self.source and measurements.info.column else measurements
        return replace(self, verdict=judge(whole))

    def of_set(
        self,
        measurements: MeasurementSet,
        maps: Sequence[RadioMap],
        truth: Comparison | None,
        sections: Mapping[str, bytes] | None = None,
    ) -> str:
        """Render the report on a set and its maps. `sections` are the pictures of their volume."""
        return self._page(
            "report.html",
            measurements,
            maps,
            () if is_profile_only(maps) else map_views.height_views(maps),
            sections=sections,
            verdict=self.verdict or self.judged(measurements).verdict,
            truth=truth and truth.figures,
            truth_picture=truth and png(plots.truth_figure(maps[0], truth.truth_db)),
            readings_picture=png(plots.readings_figure(measurements, measurements.kept)),
        )

    def of_part(
        self, part: Part, kind: str, pictures: Sequence[bytes], sections: Mapping[str, bytes]
    ) -> str:
        """Render the short page of one "Cell" or "Channel", which links to the interactive map."""
        own: dict[str, Any] = {
            "link": {kind: part.name},
            "pictures": pictures,
            "sections": sections,
        }
        return self._page("part.html", part.measurements, part.maps, **own)

    def of_channels(self, parts: Sequence[Part]) -> str:
        """Render the report on several channels."""
        assert self.source
        maps = [each for part in parts for each in part.maps]
        views = map_views.channel_views({part.name: part.maps for part in parts})
        rows = [_row(part, None) for part in parts]
        return self._page("parts.html", self.source, maps, views, kind="Channel", parts=rows)

    def of_cells(self, parts: Sequence[Part], best: Sequence[BestServer], truth: Figures) -> str:
        """Render the report on several cells and their best server."""
        rows = [_row(part, best[0].share(part.measurements.info.cell)) for part in parts]
        rows.sort(key=lambda row: (-row["share"], -row["readings"]))
        views = map_views.cell_views(best, {row["name"]: row["maps"] for row in rows})
        most = max(parts, key=lambda part: part.measurements.kept.sum()).measurements
        return self._page(
            "parts.html",
            self.source,
            best,
            views,
            verdict=None if self.source else Verdict([*judge(most).findings, _ONLY_CELLS]),
            info=best[0].measurements.info,
            kind="Cell",
            parts=rows,
            truth=truth,
        )

    def _page(
        self,
        template: str,
        measurements: MeasurementSet | None,
        maps: Sequence[RadioMap],
        views: Sequence[View] = (),
        verdict: Verdict | None = None,
        **values: Any,
    ) -> str:
        whole = measurements or maps[0].measurements
        info, verdict = whole.info, verdict or judge(whole)
        findings, receiver = map_findings(maps, measurements), origin_of(whole).receiver(info)
        faults = as_they_affect(maps, verdict.findings)
        common = {
            "info": info,
            "own_title": self.title,
            "options": self.options,
            "receiver": receiver,
            "simulated": "SIMULATED" in receiver,
            "verdict": verdict,
            "findings": findings,
            "faults": faults,
            "word": Verdict([*faults, *findings]).word,
            "error": typical_error(maps),
            "clean_error": typical_error(maps, clean=True),
            "spread_unit": maps[0].spread_unit,
            "refly": format_lines(verdict.lines_to_refly),
            "map": views and interactive_map(views, maps[0].measurements.info.frame, self.backdrop),
            "maps": maps,
            "heights": [_height(each) for each in maps],
            "settings": info.survey and survey_text(info.survey),
            "pixels": pixel_note(maps[0], self.options),
            "is_profile": is_profile_only(maps),
            "hidden": "heights" if (score := Score.of(maps[0])) and score.of_heights else "passes",
            "sections": None,
            "truth": None,
            "truth_picture": None,
            "readings_picture": None,
        }
        return render(template, **common | values)


def _height(radio_map: RadioMap) -> dict[str, Any]:
    return {
        "name": map_views.height_name(radio_map),
        "range": (np.nanmin(radio_map.value_db), np.nanmax(radio_map.value_db)),
        "median_std": None if radio_map.std_db is None else np.nanmedian(radio_map.std_db),
        "score": Score.of(radio_map),
        "is_beyond": radio_map.is_extrapolated,
    }


def _row(part: Part, share: float | None) -> dict[str, Any]:
    return part._asdict() | {
        "readings": int(part.measurements.kept.sum()),
        "median": float(np.median(part.measurements.value_db)),
        "share": share,
        "error": typical_error(part.maps) if part.maps else "",
    }
