"""The command that trains networks."""

import shlex
import sys
from pathlib import Path
from typing import Any

import click

from radiosurvey.cli.common import PATH, Number, force_option, output_option
from radiosurvey.cli.terminal import progress_bar


@click.command()
@click.argument("name", metavar="NETWORK", type=str.lower)
@click.argument("sources", metavar="DATA...", nargs=-1, required=True)
@output_option("The model. Its learning curves go beside it.", "FILE.safetensors")
@click.option(
    "--validate",
    "validation",
    multiple=True,
    metavar="SET",
    help="Repeat it.  [default: every fifth flight]",
)
@click.option("--data", type=PATH, default="dataset", show_default=True, help="From `dataset`.")
@click.option(
    "--minutes", type=Number(0.001), default=30, show_default=True, help="Stop after so long."
)
@click.option(
    "--steps", type=click.IntRange(1), help="Or after so many steps, which repeats exactly."
)
@click.option(
    "--check-every",
    type=click.IntRange(1),
    default=200,
    show_default=True,
    help="Steps between validations.",
)
@click.option("--seed", type=click.IntRange(0, 2**32), default=0, show_default=True)
@click.option("--batch", type=click.IntRange(1, 4096), default=32, show_default=True)
@click.option("--rate", type=Number(1e-9, 1), help="Of learning.  [default: by network]")
@click.option(
    "--side", type=int, help="Of a patch, in grid points.  [default: 16; computed maps 32]"
)
@click.option(
    "--observations", type=(int, int), metavar="LEAST MOST", help="Grid points seen in a patch."
)
@click.option("--start-from", type=PATH, metavar="FILE", help="Fine-tune this model.")
@click.option(
    "--filters",
    type=click.IntRange(1, 512),
    default=32,
    show_default=True,
    help="Of the autoencoder.",
)
@click.option("--buildings", is_flag=True, help="Train the autoencoder with a building mask.")
@click.option(
    "--spectrum",
    type=click.Choice(["shared", "gaussian", "raised-cosine"], case_sensitive=False),
    help="Map over frequency: one network for each, or an expansion in these bases.",
)
@click.option(
    "--channels",
    type=click.IntRange(1, 64),
    default=3,
    show_default=True,
    help="Bases across a set's sub-bands.",
)
@force_option
def train(name: str, sources: tuple[str, ...], output: Path, **options: Any) -> None:
    """Train cnn1, cnn2, cnn3, cnn4, frade, autoencoder or hybrid.

    DATA is measurement sets; usrp, los or 4g for the published training flights; simulated or
    simulated-3d; or the computed maps gudmundson or ray-traced. After an interrupt, the same
    command resumes.
    """
    from radiosurvey.api import training

    with progress_bar("Training") as update:
        update(0, 100, " (making examples)")
        card = training.train(
            name,
            sources,
            output,
            command=shlex.join(["radiosurvey", *sys.argv[1:]]),
            progress=lambda used, check: update(
                round(100 * used), 100, f" ({check.validation_db:.3f} dB at step {check.step:,})"
            ),
            **options,
        )
    first, best, last = card.curve[0], card.best, card.curve[-1]
    click.echo(
        f"Error on {', '.join(data.name for data in card.recipe.validated_on)}: "
        f"{first.validation_db:.3f} dB at first, "
        f"{best.validation_db:.3f} dB at step {best.step:,}.\n"
        f"Stopped by {card.stopped_by} after {last.step:,} steps and {last.seconds / 60:.1f} "
        f"minutes on {card.hardware}.\nWrote {output} and {output.with_suffix('.png')}"
    )
