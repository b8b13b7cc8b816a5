"""Every architecture that can be trained, by the name that users and manifests give it."""

from typing import NamedTuple

from forecasting.settings import CGMFSettings, DSANetSettings, NetworkSettings, Settings, VARSettings


class Architecture(NamedTuple):
    settings: type[Settings]
    module: str
    """Its class in `forecasting.networks`. It is named and not imported, because a CPU server has no torch."""


ARCHITECTURES = {
    "cgmf": Architecture(CGMFSettings, "CGMF"),
    "dsanet": Architecture(DSANetSettings, "DSANet"),
    "ridge": Architecture(Settings, "Ridge"),
    "var": Architecture(VARSettings, "VectorAutoregression"),
    "seasonal-naive": Architecture(Settings, "SeasonalNaive"),
    "naive": Architecture(Settings, "Naive"),
}
DEFAULT_ARCHITECTURE = "dsanet"
# Those that learn by gradient descent. The others are the baselines, whose weights are solved for.
NETWORKS = tuple(name for name, entry in ARCHITECTURES.items() if issubclass(entry.settings, NetworkSettings))
