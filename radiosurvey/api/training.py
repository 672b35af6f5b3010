"""Trains a network on named or own data, for Python and for the command line."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, get_args

from radiosurvey.acquisition.core.errors import InputError, refuse_unused
from radiosurvey.acquisition.outputs.output import Output
from radiosurvey.api.sets import Item, listed
from radiosurvey.api.training_data import PUBLISHED, computed_maps, flights_of, kinds_of
from radiosurvey.estimation.estimators.bases import Shape
from radiosurvey.estimation.estimators.networks.base import require_torch
from radiosurvey.estimation.estimators.networks.card import Card, Check
from radiosurvey.estimation.study import catalogue
from radiosurvey.figures.study_outputs import is_model, model_files, write_learning_curves


def train(
    name: str,
    sources: Item | Sequence[Item],
    output: str | Path,
    *,
    validation: Item | Sequence[Item] = (),
    data: str | Path = "dataset",
    minutes: float = 30.0,
    steps: int | None = None,
    check_every: int = 200,
    seed: int = 0,
    batch: int = 32,
    rate: float | None = None,
    side: int | None = None,
    observations: tuple[int, int] | None = None,
    start_from: str | Path | None = None,
    filters: int = 32,
    buildings: bool = False,
    spectrum: Literal["shared"] | Shape | None = None,
    channels: int = 3,
    force: bool = False,
    command: str = "",
    progress: Callable[[float, Check], None] = lambda *_: None,
) -> Card:
    """Train a network, and save it with its learning curves. An interrupted call resumes.

    Parameters
    ----------
    name : str
        "cnn1" to "cnn4", "frade", "autoencoder" or "hybrid".
    sources : list
        Measurement sets or their files; "usrp", "los" or "4g" for the published training
        flights; "simulated", or at several heights "simulated-3d"; or the computed maps
        "gudmundson" or "ray-traced", which only "hybrid" mixes with other data.
    output : str or Path
        The model, ending in .safetensors. Its learning curves go beside it as a PNG.
    validation : list
        Flights to validate on, named as `sources` are. By default, every fifth of those.
    data : str or Path
        The folder of the published flights, from `radiosurvey dataset`.
    minutes : float
        Stop after so long.
    steps : int, optional
        Or after so many steps, which repeats exactly.
    check_every : int
        Steps between validations.
    seed, batch : int
        The random seed, and the examples in a step.
    rate : float, optional
        The learning rate. Each network has its own default.
    side : int, optional
        Of a patch, in grid points. By default 16, or 32 for computed maps.
    observations : (int, int), optional
        The least and the most grid points observed in a patch.
    start_from : str or Path, optional
        A model to fine-tune. With another `spectrum`, its first and last layers start afresh.
    filters : int
        In each layer of the autoencoder.
    buildings : bool
        Train the autoencoder with a building mask, on "gudmundson".
    spectrum : "shared", "gaussian" or "raised-cosine", optional
        Let the autoencoder map over frequency: one network for each, or an expansion in these
        bases.
    channels : int
        The number of bases across a set's sub-bands.
    force : bool
        Replace an earlier model, and discard a checkpoint of other settings.
    command : str
        A command line to record in the card.
    progress : callable
        Gets the share of the budget used, and the latest validation.

    Returns
    -------
    Card
        What the model file says about itself, with the learning curves.
    """
    require_torch("Training")
    from radiosurvey.estimation.training import job, loop

    if not (minutes > 0 and min(check_every, batch, channels) >= 1 and 1 <= filters <= 512):
        raise InputError(
            "minutes, check_every, batch and channels must be above 0, and filters 1 to 512."
        )
    if spectrum not in (None, "shared", *get_args(Shape)):
        raise InputError(f"spectrum is shared, {' or '.join(get_args(Shape))}, not {spectrum!r}.")
    sources, validation = listed(sources), listed(validation)
    output, names = Path(output), [item for item in sources if isinstance(item, str)]
    if output.suffix != ".safetensors":
        raise InputError(f"{output} must end in .safetensors.")
    computed = computed_maps(Path(data), "gaussian" if spectrum == "shared" else spectrum)
    maps = [computed[item] for item in names if item in computed]
    if "ray-traced" in names:
        refuse_unused("on ray-traced maps, which have one frequency", spectrum=spectrum)
    elif not PUBLISHED.keys() & {item for item in (*sources, *validation) if isinstance(item, str)}:
        refuse_unused("unless usrp, los, 4g or ray-traced is named", data=str(data) != "dataset")
    if spectrum in (None, "shared") or maps:
        refuse_unused("unless sets are expanded in the bases of --spectrum", channels=channels != 3)
    inputs = [*sources, *validation, start_from]
    target = Output(
        output.parent, "part of a trained model", model_files(output), force=force, inputs=inputs
    )
    Output.file(loop.checkpoint_of(output), "a checkpoint", is_model, force=True, inputs=inputs)

    @contextmanager
    def deliver(card: Card) -> Iterator[Path]:
        with target.writing() as folder:
            write_learning_curves(folder / output.name, card)
            yield folder / output.name

    credits = [catalogue.CREDIT * bool(PUBLISHED.keys() & names), *(kind.credit for kind in maps)]
    settings = job.Settings(
        name,
        side=side,
        observations=observations,
        filters=filters,
        buildings=buildings,
        spectrum=spectrum,
        channels=channels,
        start_from=start_from,
        seed=seed,
        batch=batch,
        rate=rate,
        command=command,
        credit=" ".join(filter(None, credits)),
    )
    kinds = kinds_of(sources, Path(data), computed)
    budget = loop.Budget(minutes, steps, check_every, restart=force)
    held_out = flights_of(validation, Path(data))
    return job.train(settings, kinds, held_out, output, budget, progress, deliver)
