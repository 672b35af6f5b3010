"""The command that measures the receiving antenna's pattern."""

from pathlib import Path
from typing import Any

import click

from radiosurvey.cli.common import PATH, figure_options, force_option, output_option
from radiosurvey.cli.terminal import notes_on_terminal


@click.command()
@click.argument("path", metavar="SET", type=PATH)
@output_option("Gets antenna.csv and pattern.png. Or one figure, such as pattern.pdf.")
@click.option(
    "--free-space",
    is_flag=True,
    help="The path had no reflection or obstacle, so measure the gain against elevation too.",
)
@figure_options()
@force_option
def pattern(path: Path, **options: Any) -> None:
    """Find the antenna's pattern on its airframe, from turns on the spot.

    SET is that of a survey with flight.turns. A survey takes antenna.csv as link.receive_antenna.
    """
    from radiosurvey.api import patterns

    with notes_on_terminal():
        patterns.pattern(path, **options)
