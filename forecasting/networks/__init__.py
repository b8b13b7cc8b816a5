"""The torch modules. Start with `network.py`, then `cgmf.py` or `dsanet.py`.

Each takes the feeds that forecasting/models/feeds.py describes and returns a tuple, which starts with the forecast
`[batch, horizon, series]`. Shapes in comments use B for batch, N for series, W for window, H for horizon and C for
channels.
"""

from torch import nn

from forecasting.architectures import ARCHITECTURES
from forecasting.networks.cgmf import CGMF
from forecasting.networks.dsanet import DSANet
from forecasting.networks.linear import Naive, Ridge, SeasonalNaive, VectorAutoregression
from forecasting.spec import Spec

__all__ = ["CGMF", "DSANet", "Naive", "Ridge", "SeasonalNaive", "VectorAutoregression", "build_network"]


def build_network(spec: Spec) -> nn.Module:
    return globals()[ARCHITECTURES[spec.architecture].module](spec)
