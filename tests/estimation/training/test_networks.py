"""The convolutional networks: their sizes, tiny trainings, and use as estimators."""

import numpy as np
import pytest
from scipy.linalg import polar

import radiosurvey
from radiosurvey import InputError
from radiosurvey.estimation.estimators.bases import Bases
from radiosurvey.estimation.estimators.networks.card import Design
from radiosurvey.estimation.estimators.raster import grid_points
from radiosurvey.estimation.estimators.table import NETWORKS
from radiosurvey.estimation.study import gudmundson
from tests.builders import make_set
from tests.estimation.needs_torch import import_or_skip

torch, safetensors = import_or_skip("torch"), import_or_skip("safetensors.torch")
POINTS = grid_points(np.zeros(2), 24, 1.2)


def waves(seed, xy):
    rng = np.random.default_rng(seed)
    return -60 + 4 * np.cos(xy @ rng.normal(0, 0.2, (2, 4)) + rng.uniform(0, 6, 4)).sum(axis=1)


def flight(seed):
    return make_set(POINTS, waves(seed, POINTS), grid_spacing_m=1.2, source=f"waves {seed}")


FLIGHTS = [flight(seed) for seed in range(8)]
TINY = {"side": 8, "observations": (12, 32), "batch": 8, "check_every": 1000}


def train(name, path, sources=FLIGHTS, **options):
    return radiosurvey.train(name, sources, path, **TINY | options)


def rms(errors):
    return np.sqrt(np.mean(errors**2))


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    torch.set_num_threads(1)


@pytest.fixture(scope="module")
def cnn4(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "cnn4.safetensors"
    train("cnn4", path, steps=400)
    return path


@pytest.mark.parametrize(
    ("name", "count", "has_uncertainty"),
    [
        ("cnn1", 60_601_601, True),
        ("cnn2", 9_216_418, False),
        ("cnn3", 4_607_921, True),
        ("cnn4", 142_105, False),
        ("frade", 4_609_649, False),
    ],
)
def test_the_networks_have_the_published_sizes_and_take_any_grid(name, count, has_uncertainty):
    helpers = {"knn": {}, "kriging": {}, "krr": {}} if name == "frade" else {}
    with torch.device("meta"):
        network = NETWORKS[name].build(Design(name=name, spacing_m=1, helpers=helpers))
        picture = torch.zeros(2, 1, 13, 21)
        mean, std = network(picture, picture, picture.repeat(1, len(helpers), 1, 1), 2)
    assert sum(weights.numel() for weights in network.mean.parameters()) == count
    assert (mean.shape, len(std)) == (picture.shape, 2 * has_uncertainty)


@pytest.mark.parametrize("name", ["cnn2", "cnn3", "frade"])
def test_the_error_on_an_unseen_flight_falls(name, tmp_path):
    card = train(name, tmp_path / "m.safetensors", steps=45, batch=4)
    seen, truth_db = np.random.default_rng(0).random(len(POINTS)) < 0.3, waves(99, POINTS)
    model = radiosurvey.estimator(name, model=tmp_path / "m.safetensors")
    model.fit(POINTS[seen], truth_db[seen])
    assert card.best.validation_db < 0.85 * card.curve[0].validation_db
    assert rms(model.predict(POINTS) - truth_db) < 0.55 * truth_db.std()
    if name == "cnn3":
        assert 0.5 < np.median(model.predict(POINTS, return_std=True)[1]) < 5


def test_a_large_full_map_has_no_seams_and_no_db_reference(cnn4):
    points = grid_points(np.array([-20, 5]), 48, 1.2)
    truth_db, model = waves(99, points), radiosurvey.estimator("cnn4", model=cnn4)
    found_db = model.fit(points, truth_db).predict(points)
    error_db = (found_db - truth_db).reshape(48, 48)
    assert rms(error_db) < 0.25 * truth_db.std()
    for across in (error_db, error_db.T):
        jumps = np.sqrt(np.mean(np.diff(across, axis=0)[3:-3] ** 2, axis=1))
        assert jumps.max() < 2.5 * np.median(jumps)
    assert model.fit(points, truth_db + 100).predict(points) == pytest.approx(
        found_db + 100, abs=1e-3
    )


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path):
    whole, broken = tmp_path / "whole.safetensors", tmp_path / "broken.safetensors"
    options, shares = {"steps": 20, "check_every": 5}, []
    train("cnn4", whole, **options)

    def interrupt(used, check):
        if used > 0.6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train("cnn4", broken, progress=interrupt, **options)
    with pytest.raises(InputError, match="differs in seed"):
        train("cnn4", broken, seed=1, **options)
    train("cnn4", broken, progress=lambda used, check: shares.append(used), **options)
    assert shares[0] == 0.5
    assert all(
        torch.equal(safetensors.load_file(whole)[key], value)
        for key, value in safetensors.load_file(broken).items()
    )
    assert not list(tmp_path.glob("*.checkpoint"))


def test_training_stops_when_nothing_is_learned_or_time_is_up(tmp_path):
    noise = np.random.default_rng(0).normal(0, 3, len(POINTS))
    level = [make_set(POINTS, np.zeros(len(POINTS)), grid_spacing_m=1.2)]
    options = {"validation": level, "check_every": 1, "batch": 2, "steps": 400}
    card = train(
        "cnn4", tmp_path / "a.safetensors", [make_set(POINTS, noise, grid_spacing_m=1.2)], **options
    )
    assert (card.stopped_by, card.curve[-1].step - card.best.step) == ("early stopping", 10)
    assert train("cnn4", tmp_path / "b.safetensors", minutes=1e-9).curve[-1].step == 1


def test_pretraining_on_synthetic_maps_carries_over_and_knows_buildings(tmp_path):
    first, second = tmp_path / "first.safetensors", tmp_path / "second.safetensors"
    train("autoencoder", first, ["gudmundson"], steps=300, filters=16, buildings=True)
    cold = train("autoencoder", tmp_path / "cold.safetensors", steps=1, filters=16)
    warm = train("autoencoder", second, steps=1, filters=16, start_from=str(first))
    assert warm.curve[0].validation_db < 0.85 * cold.curve[0].validation_db
    assert warm.recipe.pretrained_on[0].name == "Gudmundson maps"

    truth_db = gudmundson.Gudmundson().draw(np.random.default_rng(5)).ravel()
    inside = (np.abs(gudmundson.POINTS - 50) < 10).all(axis=1)
    model = radiosurvey.estimator(
        "autoencoder", model=first, buildings_xy=gudmundson.POINTS[inside]
    )
    found_db = model.fit(gudmundson.POINTS[::3], truth_db[::3]).predict(gudmundson.POINTS)
    assert np.array_equal(np.isnan(found_db), inside)
    assert rms((found_db - truth_db)[~inside]) < 0.5 * truth_db.std()
    west = gudmundson.POINTS[gudmundson.POINTS[:, 0] < 10]  # The others lie beyond their tile.
    walls = gudmundson.POINTS[:, 0] % 25 > 10
    model.set_params(buildings_xy=gudmundson.POINTS[walls]).fit(west, truth_db[: len(west)])
    assert np.array_equal(np.isnan(model.predict(gudmundson.POINTS)), walls)
    assert np.isfinite(model.predict([[500, 50]])).all()
    with pytest.raises(InputError, match="no buildings"):
        model.set_params(model=second).fit(POINTS, waves(0, POINTS))


def test_the_basis_layer_mixes_in_natural_units():
    bases = Bases(shape="raised-cosine", frequencies_hz=(0, 5, 9), centres_hz=(0,), bandwidth_hz=10)
    network = NETWORKS["autoencoder"].build(Design(name="autoencoder", spacing_m=1, bases=bases))
    found_db = network._expanded(torch.tensor([20.0, 0]).reshape(1, 2, 1, 1)).ravel().numpy()
    assert found_db - found_db[2] == pytest.approx(10 * np.log10([201, 101, 1]), abs=1e-4)


@pytest.mark.parametrize("spectrum", ["shared", "gaussian"])
def test_spectra_are_learned_from_sub_bands(spectrum, tmp_path):
    def levels(seed):
        return waves(seed, POINTS)[:, None] + [0, 2, 3, 3, 2, 0]

    sets = [
        make_set(
            POINTS,
            waves(n, POINTS),
            {"subband_db": levels(n)},
            grid_spacing_m=1.2,
            subband_hz=range(6),
        )
        for n in range(8)
    ]
    train("autoencoder", tmp_path / "m.safetensors", sets, steps=300, spectrum=spectrum)
    model = radiosurvey.estimator("autoencoder", model=tmp_path / "m.safetensors")
    found_db = radiosurvey.estimate_spectra(model, POINTS[::5], levels(99)[::5], POINTS)
    assert rms(found_db - levels(99)) < 0.5 * levels(99).std()
    if spectrum != "shared":
        with pytest.raises(InputError, match="6 frequencies at once"):
            model.fit(POINTS, waves(0, POINTS))


def test_a_model_that_does_not_fit_is_refused(cnn4, tmp_path):
    (tmp_path / "cut").write_bytes(cnn4.read_bytes()[:-99])
    safetensors.save_file({"a": torch.zeros(1)}, tmp_path / "foreign")
    for name, settings, message in [
        ("cnn4", {}, "radiosurvey train cnn4"),
        ("cnn3", {"model": cnn4}, "model of cnn4, not of cnn3"),
        ("cnn4", {"model": cnn4, "spacing_m": 4}, "grid of 1.2 m, and this one has 4 m"),
        ("cnn4", {"model": tmp_path / "cut"}, "cut short"),
        ("cnn4", {"model": tmp_path / "foreign"}, "someone else's"),
        ("cnn4", {"model": tmp_path / "none"}, "does not exist"),
    ]:
        with pytest.raises(InputError, match=message):
            radiosurvey.estimator(name, **settings).fit(POINTS, waves(0, POINTS))


def test_compact_weights_take_a_third_and_give_the_same_map(cnn4, tmp_path):
    from radiosurvey.estimation.estimators.networks import storage
    from radiosurvey.estimation.estimators.networks.compact import packed

    compact = tmp_path / "compact.safetensors"
    storage.write(compact, storage.read_card(cnn4), packed(storage.read_tensors(cnn4)))
    assert compact.stat().st_size < cnn4.stat().st_size / 3
    whole_db, found_db = (
        radiosurvey.estimator("cnn4", model=path).fit(POINTS, waves(99, POINTS)).predict(POINTS)
        for path in (cnn4, compact)
    )
    assert 0 < rms(found_db - whole_db) < 0.1


@pytest.mark.parametrize(("shape", "bits", "noise"), [((32, 32), 8, 0.009), ((128, 128), 4, 0.11)])
def test_a_compact_kernel_has_its_bits_and_no_more_than_their_noise(shape, bits, noise, tmp_path):
    """Max (1960) gives 16 even levels a mean squared error of 0.01154 on a Gaussian."""
    from radiosurvey.estimation.estimators.networks import compact, storage

    scales = np.geomspace(0.01, 10, shape[0])[:, None, None, None]
    kernel = torch.tensor(scales * np.random.default_rng(0).normal(size=(*shape, 3, 3))).float()
    tensors, path = {"kernel": kernel, "bias": kernel[:, 0, 0, 0].clone()}, tmp_path / "m"
    safetensors.save_file(compact.packed(tensors), path)
    assert path.stat().st_size * 8 / kernel.numel() == pytest.approx(bits, rel=0.06)
    found = storage.read_tensors(path)
    assert found.keys() == tensors.keys() and torch.equal(found["bias"], tensors["bias"])
    assert 0.7 * noise < rms((found["kernel"] - kernel).numpy() / scales) < noise


@pytest.mark.parametrize("shape", [(16, 48), (48, 16)])
def test_muon_steps_along_the_polar_factor_of_each_gradient(shape):
    from radiosurvey.estimation.training.optimiser import Optimiser

    layers = torch.nn.ModuleList(torch.nn.Linear(*shape[::-1], bias=False) for _ in range(2))
    gradients = np.random.default_rng(0).normal(size=(2, *shape)) * [[[1]], [[100]]]
    for layer, gradient in zip(layers, gradients, strict=True):
        layer.weight.data.zero_()
        layer.weight.grad = torch.tensor(gradient).float()
    Optimiser(layers).step()
    for layer, gradient in zip(layers, gradients, strict=True):
        step = layer.weight.detach().numpy()
        assert np.corrcoef(-step.ravel(), polar(gradient)[0].ravel())[0, 1] > 0.97
        assert rms(step) == pytest.approx(0.2 * 1e-3, rel=0.2)  # As Adam's at its default rate.


def test_a_model_of_power_starts_one_of_spectra(tmp_path):
    power, options = tmp_path / "power.safetensors", {"steps": 1, "filters": 16}
    train("autoencoder", power, ["gudmundson"], **options)
    options |= {"spectrum": "gaussian", "start_from": power, "rate": 1e-9}
    train("autoencoder", tmp_path / "bases.safetensors", ["gudmundson"], **options)
    before, after = map(safetensors.load_file, (power, tmp_path / "bases.safetensors"))
    other = [name for name in before if before[name].shape != after[name].shape]
    assert len(other) == 3  # The first kernel, and the last with its bias.
    assert all(torch.allclose(before[n], after[n], atol=1e-6) for n in before.keys() - other)


def test_a_study_takes_a_network_but_not_on_flights_that_it_has_seen(cnn4):
    options = {"metrics": ["rmse"], "patches": 10, "side_m": 9.6, "observations": [20]}
    names = {"trained": f"cnn4={cnn4}", "barely": "cnn4"}
    rows = radiosurvey.benchmark(
        "own", estimators=names, train=FLIGHTS, test=[flight(99)], minutes=1e-9, **options
    )
    assert rows[-1]["estimator"] == "barely" and rows[-1]["difference_low_db"] > 0
    with pytest.raises(InputError, match="has seen waves 2"):
        radiosurvey.benchmark("own", estimators=names, test=[flight(2)], **options)


def test_the_command_trains_and_names_what_is_wrong(cli, tmp_path):
    paths, model = [tmp_path / f"{n}.h5" for n in range(3)], tmp_path / "m.safetensors"
    for path, measurements in zip(paths, FLIGHTS, strict=False):
        measurements.save(path)
    make_set(POINTS, waves(0, POINTS), grid_spacing_m=4).save(tmp_path / "wide.h5")
    for arguments, error in [
        (["cnn4", paths[0]], "at least two flights"),
        (["cnn4", paths[0], "--validate", paths[0]], "both train and validate"),
        (["cnn4", paths[1], tmp_path / "wide.h5"], "one grid spacing"),
        (["cnn4", *paths, "--side", 64], "no patch of 64"),
        (["cnn4", *paths, "--filters", 8], "cnn4 takes no --filters"),
        (["hybrid", *paths, "--side", 8], "takes no --side"),
        (["cnn4", *paths, "--data", tmp_path], "--data has no effect"),
        (["autoencoder", *paths, "--channels", 2], "--channels has no effect"),
        (["cnn4", *paths, "gudmundson"], "computed maps alone"),
        (["cnn9", *paths], "no network 'cnn9'"),
        (["autoencoder", *paths, "--spectrum", "shared"], "no sub-bands"),
    ]:
        cli("train", *arguments, "-o", model, error=error)
    assert "Error on waves 2" in cli(
        "train", "cnn4", *paths, "-o", model, "--steps", 2, "--batch", 2
    )
    assert model.with_suffix(".png").exists()
    cli("train", "cnn4", *paths, "-o", model, error="--force")
    again = "train", "cnn4", *paths, "-o", model, "--steps", 1, "--batch", 2, "--force"
    cli(*again, "--start-from", model, error="also an input")
    cli(*again)
    model.with_suffix(".png").write_text("mine")
    cli(*again, error="not even --force")


def test_map_takes_a_network_on_its_own_grid_alone(cli, cnn4, tmp_path):
    flight(99).save(tmp_path / "set.h5")
    command = "map", tmp_path / "set.h5", "-o", tmp_path, "--estimator"
    cli(*command, "cnn4", "--model", cnn4, "--spacing", 2, error="grid of 1.2 m")
    cli(*command, "kriging", "--model", cnn4, error="kriging takes no model")
    cli(*command, "CNN4", "--model", cnn4)
    table = np.loadtxt(tmp_path / "map.csv", delimiter=",", skiprows=1, usecols=(0, 1, 3))
    truth_db = waves(99, table[:, :2])
    assert rms(table[:, 2] - truth_db) < 0.3 * truth_db.std()


def test_the_released_model_gives_the_estimates_of_its_release(released):
    truth_db = gudmundson.Gudmundson().draw(np.random.default_rng(5)).ravel()
    model = radiosurvey.estimator("cnn4", model=str(released / "cnn4.safetensors"))
    found_db = model.fit(gudmundson.POINTS[::5], truth_db[::5]).predict(gudmundson.POINTS)
    assert found_db[[0, 500, 1000]] == pytest.approx([-70.1773, -63.3899, -71.8506], abs=1e-3)


def test_a_network_checks_heights_like_any_estimator(cnn4):
    model, xyz = radiosurvey.estimator("cnn4", model=cnn4), np.insert(POINTS, 2, 7, axis=1)
    flat_db = model.fit(POINTS, waves(0, POINTS)).predict(POINTS)
    assert np.array_equal(model.fit(xyz, waves(0, POINTS)).predict(xyz), flat_db)
    with pytest.raises(InputError, match="make_maps"):
        model.predict([[0, 0, 20]])
