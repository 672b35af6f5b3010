"""`process --track`: plain SigMF on a track that goes north at 2 m/s."""

import json
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

import radiosurvey
from radiosurvey.acquisition.beacon.settings import Waveform
from radiosurvey.acquisition.beacon.waveform import frame
from radiosurvey.processing.sets.flags import Flag
from tests.builders import write_sigmf

START = datetime(2025, 6, 30, 23, 59, 50, tzinfo=UTC)
M_PER_DEG = 110_574.3  # North, at the equator.
SAMPLES = 20_000  # 4 ms.


def stamp(seconds):
    return (START + timedelta(seconds=float(seconds))).strftime("%Y-%m-%dT%H:%M:%S.%f000Z")


def gpx(folder, seconds=(*range(20), *range(40, 60)), hdop="<hdop>1.5</hdop>"):
    heights_m = np.random.default_rng(0).normal(40, 5, len(seconds))
    points = "".join(
        f'<trkpt lat="{2 * s / M_PER_DEG:.9f}" lon="9"><ele>{z:.1f}</ele><time>{stamp(s)}</time>'
        f"{hdop}</trkpt>"
        for s, z in zip(seconds, heights_m, strict=True)
    )
    path = folder / "walk.gpx"
    path.write_text(f'<gpx version="1.1" creator="a"><trk><trkseg>{points}</trkseg></trk></gpx>')
    return path


def recording(folder, segments, name="a"):
    blocks = np.resize(frame(Waveform(), 0.1), (len(segments), SAMPLES)).astype(np.complex64)
    blocks += np.random.default_rng(0).normal(0, 1e-3, blocks.shape)
    return write_sigmf(folder / f"{name}.sigmf-meta", blocks, segment=segments.__getitem__)


def dated(*seconds):
    return [{"core:datetime": stamp(s)} for s in seconds]


def along_s(measurements):
    return measurements.rows["latitude_deg"] * M_PER_DEG / 2


def test_blocks_are_placed_by_their_time_and_flagged_in_gaps(tmp_path, cli):
    path, track = recording(tmp_path, dated(-3, 2.5, 12, 30, 45.25, 70)), gpx(tmp_path)
    shown = cli("process", path, "--track", track, "-o", tmp_path / "out")
    placed = radiosurvey.load(tmp_path / "out/a.h5")
    assert placed.flagged(Flag.NO_POSE).tolist() == [True, False, False, True, False, True]
    assert along_s(placed)[placed.kept] == pytest.approx([2.502, 12.002, 45.252], abs=1e-3)
    assert placed.xy[:, 1] == pytest.approx([0, 19, 85.5], abs=0.01)
    assert placed.rows["accuracy_m"][placed.kept] == pytest.approx(np.hypot(6, 1), abs=0.01)
    assert "3 of 6 blocks lie outside the track's time or in its gaps" in shown

    shifted = ["process", path, "--track", track, "--clock-offset", 1, "-o", tmp_path / "out"]
    cli(*shifted, error="--force")
    cli(*shifted, "--force")
    assert along_s(radiosurvey.load(tmp_path / "out/a.h5"))[1] == pytest.approx(3.502, abs=1e-3)


@pytest.mark.parametrize(
    ("segments", "options", "wanted_s"),
    [
        ([*dated(5), {}], {}, [5.002, 5.006]),
        (
            [{"core:global_index": 0}, {"core:global_index": 10**7, **dated(5)[0]}],
            {},
            [3.002, 5.002],
        ),
        ([{"core:datetime": "2025-07-01T01:59:55+02:00"}], {}, [5.002]),
        (dated(3605), {"clock_offset": -3600}, [5.002]),
        ([{}, {}], {"clock_offset": 7}, [7, 7.004]),
    ],
)
def test_a_blocks_time_follows_from_the_sample_count(tmp_path, segments, options, wanted_s):
    (placed,) = radiosurvey.process(recording(tmp_path, segments), track=gpx(tmp_path), **options)
    assert along_s(placed) == pytest.approx(wanted_s, abs=3e-3 if not segments[0] else 5e-4)


def test_one_long_segment_is_cut_and_each_block_gets_its_own_time(tmp_path):
    path = recording(tmp_path, dated(5, 9, 9, 9))
    meta = json.loads(path.read_text())
    path.write_text(json.dumps(meta | {"captures": meta["captures"][:1]}))
    (placed,) = radiosurvey.process(path, track=gpx(tmp_path), block_samples=2 * SAMPLES)
    assert along_s(placed) == pytest.approx([5.004, 5.012], abs=5e-4)


@pytest.mark.parametrize(
    ("segments", "error"),
    [
        ([{}], r"0\.0 s\) cannot be placed .*2025-06-30 23:59:50 to .* no core:datetime"),
        (dated(7205), r"01:59:55\) and .*00:00:49\) do not overlap.*-7,205 s"),
        ([{"core:datetime": "noon"}], "core:datetime is 'noon'"),
    ],
)
def test_a_recording_without_a_common_time_is_refused(tmp_path, segments, error):
    with pytest.raises(radiosurvey.InputError, match=error):
        radiosurvey.process(recording(tmp_path, segments), track=gpx(tmp_path))


def test_an_offset_needs_a_track(tmp_path):
    with pytest.raises(radiosurvey.InputError, match="without --track"):
        radiosurvey.process(recording(tmp_path, dated(1)), clock_offset=0)


def test_with_a_walks_survey_recordings_are_walks_that_join(tmp_path):
    survey, track = radiosurvey.init(tmp_path, walk=True), gpx(tmp_path, range(60), hdop="")
    paths = [recording(tmp_path, dated(*range(s, s + 20, 2)), f"from-{s}") for s in (1, 31)]
    (walk,) = radiosurvey.process(paths, track=track, survey=survey)
    assert set(walk.xyz[:, 2]) == {1.5} and walk.xy[-1, 1] == pytest.approx(96, abs=0.01)
    assert "position_error" in {item.name for item in radiosurvey.inspect(walk).findings}
    assert len(radiosurvey.make_maps(walk)) == 1


def test_recordings_on_one_track_join_unless_their_radios_differ(tmp_path, cli):
    track, out = gpx(tmp_path, range(60)), tmp_path / "out"
    paths = [recording(tmp_path, dated(*range(s, s + 20, 2)), f"from-{s}") for s in (1, 31)]
    assert "Joined 2 recordings" in cli("process", *paths, "--track", track, "-o", out, "-j1")
    whole = radiosurvey.load(out / "from-1+from-31.h5")
    assert whole.xy[:, 1] == pytest.approx([*range(0, 40, 4), *range(60, 100, 4)], abs=0.01)
    cli("map", out, "-o", tmp_path / "map", "--estimator", "knn")
    paths[1].write_text(paths[1].read_text().replace("918000000", "868000000"))
    assert len(radiosurvey.process(paths, track=track)) == 2


def test_an_offset_that_parts_recording_and_track_is_named(tmp_path):
    with pytest.raises(radiosurvey.InputError, match=r"once \+7,200 s is added.*-5 s apart"):
        radiosurvey.process(recording(tmp_path, dated(5)), track=gpx(tmp_path), clock_offset=7200)
