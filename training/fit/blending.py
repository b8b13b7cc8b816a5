"""Mix the network with the linear baselines, by what validation rows show for each step."""

from itertools import product
from statistics import fmean

import torch
from torch import Tensor

from forecasting.arrays import Scaled
from forecasting.networks.network import Network, linear_forecast
from forecasting.spec import Spec
from training.fit.ranks import Ranks
from training.fit.sampling import Drawn

# Shares are tried in tenths.
PARTS = 10
# Validation rows are judged in this many stretches of time, to see whether a gain is steady.
STRETCHES = 8

# By step, the share of "network" and of each baseline.
Blend = dict[str, list[float]]


@torch.no_grad()
def choose_blend(
    network: Network, baselines: dict[str, Scaled], held: list[Drawn], series_weights: Tensor, ranks: Ranks
) -> Blend:
    """`held` is in time order."""
    maps = [torch.from_numpy(weights).to(ranks.device) for weights in baselines.values()]
    products = (
        torch.zeros(STRETCHES, len(network.network_share), 1 + len(maps), 1 + len(maps)).double().to(ranks.device)
    )
    for place, (feeds, truth, columns) in enumerate(held):
        prepared = network.preparation(feeds)
        effects = 0 if prepared.effects is None else prepared.effects.sizes[..., network.window :]
        parts = [network(feeds)[0], *((linear_forecast(each, prepared) + effects).transpose(1, 2) for each in maps)]
        errors = torch.stack([(part - truth).nan_to_num() for part in parts], 3).double()
        errors *= series_weights[columns].sqrt()[:, None]
        products[place * STRETCHES // len(held)] += torch.einsum("bhni,bhnj->hij", errors, errors)
    return dict(zip(("network", *baselines), choose_shares(ranks.total(products).cpu()).T.tolist(), strict=True))


def set_blend(network: Network, blend: Blend | None, baselines: dict[str, Scaled]) -> None:
    """With None, the forecast is the network's alone."""
    network.network_share.copy_(torch.tensor(blend["network"] if blend else 1.0))
    network.baselines.zero_()
    for name, shares in (blend or {}).items():
        if name in baselines:
            network.baselines.add_((torch.from_numpy(baselines[name]) * torch.tensor(shares)).to(network.baselines))


def blend_in_words(blend: Blend, spec: Spec) -> str:
    means = {name.replace("network", spec.architecture): fmean(steps) for name, steps in blend.items()}
    parts = [f"{share:.0%} {name.replace('_', ' ')}" for name, share in means.items() if share >= 0.005]
    return ", ".join(parts) + (", each with known inputs" if spec.known or spec.inputs or spec.holidays else "")


def choose_shares(products: Tensor) -> Tensor:
    """`products` is `[stretches, steps, parts, parts]`: sums of the parts' errors times each other's.

    A mix is charged one standard error of its gain over the part that is best in a typical stretch,
    so that luck in a few stretches cannot move the forecast away from that part.
    """
    stretches, steps, count, _ = products.shape
    mixes = torch.tensor([mix for mix in product(range(PARTS + 1), repeat=count) if sum(mix) == PARTS]).double() / PARTS
    # Each step borrows from its neighbours, since one step alone has few independent errors.
    nearness = torch.exp(
        -(torch.arange(steps)[:, None] - torch.arange(steps)).abs() / (1 + torch.arange(steps)[:, None] / 4)
    )
    scale = products.sum(0).diagonal(dim1=1, dim2=2).amin(1).clamp(min=1e-12)
    products = torch.einsum("hg,sgij->shij", nearness.double() / scale, products)
    alone = products.diagonal(dim1=2, dim2=3)
    best = alone[:, torch.arange(steps), alone.quantile(0.5, 0).argmin(1)]
    excess = torch.einsum("mi,shij,mj->shm", mixes, products, mixes) - best[..., None]
    return mixes[(excess.mean(0) + excess.std(0) / stretches**0.5).argmin(1)]
