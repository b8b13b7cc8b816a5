"""Failures that a user can act on. The message of each is shown as it is, without a traceback.

Messages and notes name an option as Python and HTTP spell it: `time_column`, or `decimal=comma` with a value.
The command line turns those into its flags.
"""


class ForecastdError(Exception):
    """The root of the tree."""


class InputError(ForecastdError):
    """Readings, a request or a setting that cannot be used as given."""


class TooLargeError(InputError):
    """Input past a stated limit."""


class NotFoundError(ForecastdError):
    """No such model, version or alias."""


class StoreError(ForecastdError):
    """The store cannot be reached or written."""


class DamagedVersionError(StoreError):
    """A stored version that is incomplete, altered, or of a newer format."""


class TrainingError(ForecastdError):
    """Training ran but gave no model that is fit to publish."""
