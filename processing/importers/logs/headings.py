"""Chooses among a table's columns, by their headings or as the user names them."""

from collections.abc import Iterator, Sequence

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.processing.importers.logs.names import (
    IDENTITIES,
    METRIC_OF,
    ROLES,
    Heading,
    heading,
)

_WITH_OPTION = ("value", "latitude", "longitude", "x", "y", "height", "time")


def column_number(name: str) -> int | None:
    """Return the number, from 1, if a column's name is only that."""
    return int(name) if name.strip().isdecimal() and len(name) < 7 else None


class Headings:
    """A table's header. Columns are referred to by their index."""

    def __init__(self, source: str, texts: Sequence[str]) -> None:
        self.source, self.all = source, [heading(text) for text in texts]

    def __getitem__(self, index: int) -> Heading:
        return self.all[index]

    def with_keys(self, keys: str) -> list[int]:
        """Return the columns that have any of some keys, which are separated by spaces."""
        return [n for n, column in enumerate(self.all) if column.key in keys.split()]

    def with_cores(self, keys: str) -> list[int]:
        """Return the columns that have any of some keys, also among other words."""
        return [n for n, column in enumerate(self.all) if column.core in keys.split()]

    def has(self, name: str) -> bool:
        """Whether any column has this heading."""
        return any(column.is_named(name) for column in self.all)

    def named(self, name: str) -> int:
        """Return the one column that the user means by a heading, or by a number from 1."""
        found = [n for n, column in enumerate(self.all) if column.text == name.strip()]
        found = found or [n for n, column in enumerate(self.all) if column.is_named(name)]
        if len(found) > 1:
            raise InputError(f"{self.source}: {name!r} could be {self.listed(found)}.")
        if not found and (number := column_number(name)) is not None:
            if not 1 <= number <= len(self.all):
                raise InputError(f"{self.source} has columns 1 to {len(self.all)}, not {number}.")
            return number - 1
        if not found:
            raise InputError(f"{self.source} has no column {name!r}, only {self.listed()}.")
        return found[0]

    def find(self, role: str, name: str | None = None) -> int | None:
        """The column that the user named, else the one that is recognised, if any."""
        if name is not None:
            return self.named(name)
        found: list[int] = next(filter(None, self._candidates(role)), [])
        in_two_units = (
            role == "height"
            and len({self.all[n].key for n in found}) == 1
            and len({self.all[n].unit for n in found}) > 1
        )
        if len(found) > 1 and role in _WITH_OPTION and not in_two_units:
            raise InputError(
                f"{self.source}: the {role} could be {self.listed(found)}; name it with --{role}."
            )
        return found[0] if found else None

    def reading(self, name: str | None) -> int:
        """Return the column of readings: the one named, an app's main one, or the best level."""
        found = None if name else self._main_reading()
        if found is None and (found := self.find("value", name)) is None:
            raise InputError(
                f"{self.source}: name the column of readings with --value; it has {self.listed()}."
            )
        return found

    def position_pairs(self) -> list[tuple[int, int]]:
        """Return the latitudes and longitudes that share an affix, as "rx lat" and "rx long" do."""
        latitudes, longitudes = (self.with_cores(ROLES[r][0]) for r in ("latitude", "longitude"))
        return [(a, b) for a in latitudes for b in longitudes if self[a].owner == self[b].owner]

    def cell(self, reading: Heading) -> list[int]:
        """The columns that name the cell which the reading is of."""
        for pool in self._cell_pools(reading):
            for parts in IDENTITIES:
                found = [[n for n in self.with_cores(keys) if n in pool] for keys in parts]
                if all(some or "?" in keys for some, keys in zip(found, parts, strict=True)):
                    if many := next((some for some in found if len(some) > 1), None):
                        raise InputError(
                            f"{self.source}: the cell could be {self.listed(many)}; pass --cell."
                        )
                    return [some[0] for some in found if some]
        return []

    def listed(self, indices: Sequence[int] | None = None) -> str:
        """Quote the headings of some columns, or of all, for a message."""
        columns = self.all if indices is None else [self.all[n] for n in indices]
        ordered = sorted((c for c in columns if c.text), key=lambda c: c.qualifier[-1:].isdigit())
        names = ", ".join(repr(column.text[:40]) for column in ordered[:15])
        return f"{names} and {len(ordered) - 15} more" if len(ordered) > 15 else names

    def _candidates(self, role: str) -> Iterator[list[int]]:
        for keys in ROLES[role]:
            if role != "value":
                yield self.with_keys(keys)
                continue
            own = [n for n in self.with_cores(keys) if not self[n].of_neighbour]
            plain = [n for n in own if not self[n].affix]
            # An RSRP of LTE is no surer than one of NR for having the shorter heading.
            yield plain if len({self[n].technology for n in own}) == 1 and plain else own

    def _cell_pools(self, reading: Heading) -> Iterator[set[int]]:
        """The columns that may name the reading's cell, the likeliest first."""
        columns = dict(enumerate(self.all))
        if reading.owner:
            yield {n for n, column in columns.items() if column.owner == reading.owner}
        if reading.of_neighbour:
            return
        serving = {n: column for n, column in columns.items() if not column.of_neighbour}
        technology, metric = reading.technology or "lte", METRIC_OF.get(reading.core)
        own = {n for n, column in serving.items() if column.technology == technology}
        if reading.technology:
            yield own
        also_lte = technology == "nr" and any(
            METRIC_OF.get(column.core) == metric and column.technology != "nr"
            for column in serving.values()
        )
        if not also_lte:  # Otherwise a plain "PCI" is that of the LTE anchor.
            yield {n for n, column in serving.items() if not column.affix}
            yield own | {n for n, column in serving.items() if not column.technology}

    def _main_reading(self) -> int | None:
        keys = {column.key for column in self.all}
        nemo = [n for n in self.with_keys("rsrp ssrsrp") if self.all[n].qualifier.endswith("pcell")]
        if len(nemo) == 1:
            return nemo[0]
        if {"value", "flags", "unit"} <= keys:  # Ours
            return self.with_keys("value")[0]
        gnettrack = {"operatorname", "networkmode"} <= keys or {"networktech", "level"} <= keys
        if gnettrack or {"devicetime", "missionid"} <= keys:  # The second is Network Survey.
            for key in ("rsrp", "ssrsrp", "level", "rscp", "signalstrength"):
                if found := self.with_keys(key):
                    return found[0]
        return None
