"""The `radiosurvey` command. Each subcommand imports its libraries only when it runs."""

import atexit
import gc
from typing import Any

import click

from radiosurvey.acquisition import __version__
from radiosurvey.acquisition.core.errors import InputError, RadioSurveyError
from radiosurvey.cli import (
    data,
    field,
    maps,
    patterns,
    planning,
    propagation,
    simulation,
    study,
    tables,
    training,
)

_LINUX_ONLY = ("fcntl", "mavsdk", "pty", "termios", "tty")


class _InputFailure(click.ClickException):
    exit_code = 2  # Trying again would not help, so the beacon's service does not.


class _Group(click.Group):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        # On its way out, Python would search the libraries for garbage for half a second.
        atexit.register(gc.freeze)
        return super().__call__(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except RadioSurveyError as error:
            failure = _InputFailure if isinstance(error, InputError) else click.ClickException
            raise failure(str(error)) from None
        except ModuleNotFoundError as error:
            if error.name not in _LINUX_ONLY:
                raise
            raise click.ClickException(
                f"This command needs Linux, for the module {error.name}. Planning, processing and "
                "maps work here."
            ) from None
        except BrokenPipeError:
            raise
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{where}{error.strerror or error}.") from None


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="radiosurvey")
def main() -> None:
    """Measure radio maps with a drone. Start with: radiosurvey demo -o demo"""


for _command in (
    planning.init,
    planning.plan,
    planning.firmware,
    field.beacon,
    field.params,
    field.scan,
    field.check,
    field.fly,
    field.record,
    simulation.sim,
    simulation.demo,
    data.process,
    tables.import_,
    tables.export,
    data.inspect,
    data.response,
    maps.map_,
    maps.spectrum,
    maps.compare,
    patterns.pattern,
    propagation.propagation,
    study.dataset,
    study.benchmark,
    training.train,
):
    main.add_command(_command)
