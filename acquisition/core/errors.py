"""The errors that users are meant to see. Each message names a cause and, if any, a remedy."""


class RadioSurveyError(Exception):
    """Base of every error that the command line shows without a traceback."""


class InputError(RadioSurveyError, ValueError):
    """A file, setting or argument cannot be used."""


class EmptyCaptureError(InputError):
    """A recording ended before it stored anything."""


class OverwriteError(RadioSurveyError):
    """An output would replace something that it may not."""


class WriteError(RadioSurveyError, OSError):
    """A file cannot be written, as on a full disk. It takes errno, the reason and the file."""

    def __str__(self) -> str:
        return f"Cannot write {self.filename}: {self.strerror}."


class RadioError(RadioSurveyError):
    """The radio is absent, or does not do what was asked."""


class VehicleError(RadioSurveyError):
    """The vehicle or GNSS receiver is absent, is not ready, or refused an order."""


def refuse_unused(why: str, **given: object) -> None:
    """Refuse the first option whose value here is true. `why` follows "has no effect"."""
    if name := next((name for name, value in given.items() if value), None):
        raise InputError(f"--{name.replace('_', '-')} has no effect {why}; leave it out.")
