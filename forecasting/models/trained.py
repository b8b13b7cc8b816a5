"""Which class serves a trained version."""

from forecasting.arrays import Tensors
from forecasting.models.network_model import NetworkModel
from forecasting.models.point_model import PointModel
from forecasting.models.scaled import ScaledModel
from forecasting.runtimes import Runtime
from forecasting.spec import Spec


def trained_model(spec: Spec, runtime: Runtime, weights: Tensors, intervals: Tensors | None = None) -> ScaledModel:
    return (NetworkModel if spec.gives_quantiles else PointModel)(spec, runtime, weights, intervals)
