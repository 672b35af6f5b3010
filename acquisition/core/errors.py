"""The errors that users are meant to see. Each message names a cause and, if any, a remedy."""


class RadioSurveyError(Exception):
    """Base of every error that the command line shows without a traceback."""


class InputError(RadioSurveyError, ValueError):
    """A file, setting or argument cannot be used."""


class EmptyCaptureError(InputError):
    """A recording ended before it stored anything."""


class OverwriteError(RadioSurveyError):
    """An output exists already."""


class RadioError(RadioSurveyError):
    """The radio is absent, or does not do what was asked."""


class VehicleError(RadioSurveyError):
    """The vehicle is absent, is not ready, or refused an order."""
