"""Muon for the hidden matrices and AdamW for the rest, stepped as one."""

import torch
from torch import nn

from forecasting.networks.network import Network
from forecasting.settings import NetworkSettings
from training.fit.muon import Muon

MUON_SPEED = 2.0
# The linear part's inputs are so alike that full-sized steps would make it shake.
AR_SPEED = 0.1
# Attention learns which series lead which from their embeddings, and would be slow to at the usual rate.
EMBEDDING_SPEED = 8.0
SMALLEST_MATRIX = 32


class Optimizers:
    def __init__(self, network: Network, settings: NetworkSettings, precision: torch.dtype) -> None:
        self._parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
        groups: dict[str, list[nn.Parameter]] = {"ar": [], "embedding": [], "matrices": [], "rest": []}
        hidden = set(network.hidden_matrices())
        for parameter in network.parameters():
            large = parameter in hidden and min(parameter.shape) >= SMALLEST_MATRIX
            if parameter is network.decoder.ar:
                groups["ar"].append(parameter)
            elif parameter is network.preparation.embedding:
                groups["embedding"].append(parameter)
            else:
                groups["matrices" if settings.muon and large else "rest"].append(parameter)
        rate, decay = settings.learning_rate, settings.weight_decay
        adam: list[dict[str, object]] = [
            {"params": groups["rest"]},
            {"params": groups["embedding"], "lr": rate * EMBEDDING_SPEED, "weight_decay": decay / EMBEDDING_SPEED},
            {"params": groups["ar"], "lr": rate * AR_SPEED, "weight_decay": 0.0},
        ]
        self._optimizers: list[torch.optim.Optimizer] = [
            torch.optim.AdamW(adam, rate, betas=(0.9, 0.98), weight_decay=decay, fused=True)
        ]
        if groups["matrices"]:
            self._optimizers.append(Muon(groups["matrices"], rate * MUON_SPEED, decay, precision))
        self._peaks = [(group, group["lr"]) for optimizer in self._optimizers for group in optimizer.param_groups]

    def step(self, share_of_peak: float) -> None:
        for group, peak in self._peaks:
            group["lr"] = peak * share_of_peak
        nn.utils.clip_grad_norm_(self._parameters, 1.0, foreach=True)
        for optimizer in self._optimizers:
            optimizer.step()
            optimizer.zero_grad()
