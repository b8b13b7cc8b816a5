"""What must be known of a Chronos-2 checkpoint, apart from its weights."""

from forecasting.settings import Settings


class Chronos2Settings(Settings):
    patch: int
    """The network reads and writes this many rows at a time."""
    levels: tuple[float, ...]
    """The quantiles that it gives."""
    time_scale: int
    """A row's distance from the present is divided by this."""
