"""The command that maps over frequency."""

from pathlib import Path

import click

from radiosurvey.cli.common import PATH, force_option, output_option
from radiosurvey.cli.maps import estimator_option, model_option


@click.command()
@click.argument("path", metavar="SET", type=PATH)
@output_option("Gets spectrum.csv and spectrum.png.")
@estimator_option
@model_option
@force_option
def spectrum(path: Path, output: Path, estimator: str, model: Path | None, force: bool) -> None:
    """Map the power spectral density, from a set made with `process --subbands N`."""
    from radiosurvey.acquisition.core.files import refuse_overwrite
    from radiosurvey.estimation.maps.fitting import MapOptions
    from radiosurvey.estimation.maps.spectrum import spectrum_maps
    from radiosurvey.figures.spectrum_outputs import write_spectrum
    from radiosurvey.processing.sets.measurement_set import load

    measurements, table, picture = load(path), output / "spectrum.csv", output / "spectrum.png"
    refuse_overwrite(table, picture, force=force)
    click.echo(f"Mapping each sub-band with {estimator} ...", err=True)
    write_spectrum(spectrum_maps(measurements, MapOptions(estimator, model=model)), table, picture)
    click.echo(f"Wrote {table} and {picture}")
