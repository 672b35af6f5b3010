"""The downlinks of the E-UTRA bands, and their channel numbers (3GPP TS 36.101, 5.7.3)."""

from dataclasses import dataclass

from radiosurvey.acquisition.core.errors import InputError

RASTER_HZ = 100_000


@dataclass(frozen=True)
class LteBand:
    """A band's downlink. Its channels are 100 kHz apart, from the band's lower edge."""

    number: int
    low_hz: int
    earfcns: range

    @property
    def high_hz(self) -> int:
        """The upper edge."""
        return self.low_hz + RASTER_HZ * len(self.earfcns)

    @property
    def duplex(self) -> str:
        """`tdd`, or `fdd`, which includes the bands that have only a downlink."""
        return "tdd" if 33 <= self.number <= 54 else "fdd"

    def earfcn(self, frequency_hz: float) -> int:
        """Return the number of the channel at a frequency, or raise InputError if there is none."""
        step = (frequency_hz - self.low_hz) / RASTER_HZ
        if not (-0.5 < step < len(self.earfcns) - 0.5 and abs(step - round(step)) < 0.01):
            raise InputError(
                f"{frequency_hz / 1e6:.9g} MHz is not a channel of LTE band {self.number}. They "
                f"are 0.1 MHz apart, from {self.low_hz / 1e6:g} MHz up to {self.high_hz / 1e6:g}."
            )
        return self.earfcns[round(step)]


# fmt: off
_TABLE = (  # Band, lower edge in MHz, first and last EARFCN
    (1, 2110, 0, 599), (2, 1930, 600, 1199), (3, 1805, 1200, 1949),
    (4, 2110, 1950, 2399), (5, 869, 2400, 2649), (6, 875, 2650, 2749),
    (7, 2620, 2750, 3449), (8, 925, 3450, 3799), (9, 1844.9, 3800, 4149),
    (10, 2110, 4150, 4749), (11, 1475.9, 4750, 4949), (12, 729, 5010, 5179),
    (13, 746, 5180, 5279), (14, 758, 5280, 5379), (17, 734, 5730, 5849),
    (18, 860, 5850, 5999), (19, 875, 6000, 6149), (20, 791, 6150, 6449),
    (21, 1495.9, 6450, 6599), (22, 3510, 6600, 7399), (23, 2180, 7500, 7699),
    (24, 1525, 7700, 8039), (25, 1930, 8040, 8689), (26, 859, 8690, 9039),
    (27, 852, 9040, 9209), (28, 758, 9210, 9659), (29, 717, 9660, 9769),
    (30, 2350, 9770, 9869), (31, 462.5, 9870, 9919), (32, 1452, 9920, 10359),
    (33, 1900, 36000, 36199), (34, 2010, 36200, 36349), (35, 1850, 36350, 36949),
    (36, 1930, 36950, 37549), (37, 1910, 37550, 37749), (38, 2570, 37750, 38249),
    (39, 1880, 38250, 38649), (40, 2300, 38650, 39649), (41, 2496, 39650, 41589),
    (42, 3400, 41590, 43589), (43, 3600, 43590, 45589), (44, 703, 45590, 46589),
    (45, 1447, 46590, 46789), (46, 5150, 46790, 54539), (47, 5855, 54540, 55239),
    (48, 3550, 55240, 56739), (49, 3550, 56740, 58239), (50, 1432, 58240, 59089),
    (51, 1427, 59090, 59139), (52, 3300, 59140, 60139), (53, 2483.5, 60140, 60254),
    (65, 2110, 65536, 66435), (66, 2110, 66436, 67335), (67, 738, 67336, 67535),
    (68, 753, 67536, 67835), (69, 2570, 67836, 68335), (70, 1995, 68336, 68585),
    (71, 617, 68586, 68935), (72, 461, 68936, 68985), (73, 460, 68986, 69035),
    (74, 1475, 69036, 69465), (75, 1432, 69466, 70315), (76, 1427, 70316, 70365),
    (85, 728, 70366, 70545), (87, 420, 70546, 70595), (88, 422, 70596, 70645),
)
# fmt: on
BANDS = {
    number: LteBand(number, round(low_mhz * 1e6), range(first, last + 1))
    for number, low_mhz, first, last in _TABLE
}


def lte_band(number: int) -> LteBand:
    """Return a band by its number, or raise InputError."""
    if number not in BANDS:
        raise InputError(f"LTE band {number} is not known; see 3GPP TS 36.101, table 5.7.3-1.")
    return BANDS[number]


def band_of_earfcn(earfcn: int) -> LteBand:
    """Return the band of a downlink channel number, or raise InputError."""
    for band in BANDS.values():
        if earfcn in band.earfcns:
            return band
    raise InputError(f"{earfcn} is not the EARFCN of a downlink channel in any known LTE band.")


def earfcn_frequency_hz(earfcn: int) -> float:
    """Return the centre of a downlink channel, or raise InputError."""
    band = band_of_earfcn(earfcn)
    return float(band.low_hz + RASTER_HZ * (earfcn - band.earfcns.start))


def bands_at(frequency_hz: float) -> list[LteBand]:
    """Return the bands whose downlink holds a frequency. Bands overlap, so there may be several."""
    return [band for band in BANDS.values() if band.low_hz <= frequency_hz < band.high_hz]
