"""Every architecture that can be trained, by the name that users and manifests give it."""

from typing import NamedTuple

from forecasting.pretrained.settings import Chronos2Settings
from forecasting.settings import CGMFSettings, DSANetSettings, NetworkSettings, Settings, VARSettings


class Architecture(NamedTuple):
    settings: type[Settings]
    module: str
    """Its class in `forecasting.networks`. It is named and not imported, because a CPU server has no torch."""
    is_rule: bool = False
    """It repeats readings and learns nothing, so whoever asks for it gets just that."""


ARCHITECTURES = {
    "cgmf": Architecture(CGMFSettings, "CGMF"),
    "dsanet": Architecture(DSANetSettings, "DSANet"),
    "ridge": Architecture(Settings, "Ridge"),
    "var": Architecture(VARSettings, "VectorAutoregression"),
    "seasonal-naive": Architecture(Settings, "SeasonalNaive", is_rule=True),
    "naive": Architecture(Settings, "Naive", is_rule=True),
}
DEFAULT_ARCHITECTURE = "dsanet"
# Those that learn by gradient descent. The others are the baselines, whose weights are solved for.
NETWORKS = tuple(name for name, entry in ARCHITECTURES.items() if issubclass(entry.settings, NetworkSettings))

# It comes with its weights, from `pull`, and takes any readings.
CHRONOS_2 = "chronos-2"


def settings_of(architecture: str) -> type[Settings]:
    return Chronos2Settings if architecture == CHRONOS_2 else ARCHITECTURES[architecture].settings
