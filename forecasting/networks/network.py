"""What fitting may rely on in either paper's network."""

from torch import nn

from forecasting.networks.output import Output
from forecasting.networks.preparation import Preparation


class Network(nn.Module):
    """Its `forward` goes from `preparation`, through the paper's own layers, to `output`."""

    preparation: Preparation
    output: Output

    def hidden_layers(self) -> list[nn.Module]:
        return [part for part in self.children() if part not in (self.preparation, self.output)]
