"""Forecast every test window with the slides' other baselines. Runs in the peers' own environment.

Usage: classic_peer.py LSVR|GRU TASK.npz FORECASTS.npz
"""

import copy
import sys
import time

import numpy as np
import torch
from sklearn.svm import LinearSVR

STEPS = (3, 6, 12, 24)


def linear_svr(train, validation, test):
    """One model for each reported step, on each series' own window; C is chosen on validation rows."""

    def by_series(windows):
        return windows.transpose(0, 2, 1).reshape(-1, windows.shape[1])

    forecasts = np.full((len(test), train[1].shape[1], test.shape[2]), np.nan)
    x, held_x = by_series(train[0]), by_series(validation[0])
    for step in STEPS:
        y, held_y = train[1][:, step - 1].ravel(), validation[1][:, step - 1].ravel()
        fits = [LinearSVR(C=c, tol=0.01, max_iter=200, random_state=0).fit(x, y) for c in (0.001, 0.01)]
        best = max(fits, key=lambda fit: fit.score(held_x, held_y))
        forecasts[:, step - 1] = best.predict(by_series(test)).reshape(len(test), -1)
    return forecasts


def gru(train, validation, test):
    """64 units over all series, then a dense layer; the best of 30 epochs on validation rows."""
    torch.manual_seed(0)
    (x, y), (held_x, held_y) = ([torch.tensor(part).float() for part in pair] for pair in (train, validation))
    layers = torch.nn.ModuleList([torch.nn.GRU(x.shape[2], 64, batch_first=True), torch.nn.Linear(64, y[0].numel())])

    def forecast(network, windows):
        return network[1](network[0](windows)[1][0]).view(-1, *y.shape[1:])

    optimizer, kept = torch.optim.Adam(layers.parameters(), 3e-3), []
    for _ in range(30):
        for rows in torch.randperm(len(x)).split(64):
            optimizer.zero_grad()
            (forecast(layers, x[rows]) - y[rows]).square().mean().backward()
            optimizer.step()
        kept.append(((forecast(layers, held_x) - held_y).square().mean().item(), copy.deepcopy(layers)))
    return forecast(min(kept, key=lambda entry: entry[0])[1], torch.tensor(test).float()).detach().numpy()


def main(kind, task_path, out_path):
    task = np.load(task_path)
    window, horizon, train_end, test_start = (int(task[k]) for k in ("window", "horizon", "train_end", "test_start"))
    mean, deviation = task["values"][:train_end].mean(0), task["values"][:train_end].std(0)
    scaled = (task["values"] - mean) / deviation

    def rows(first, last, offsets):
        return scaled[np.arange(first, last)[:, None] + offsets]

    past, ahead = np.arange(-window, 0), np.arange(horizon)
    train, validation = (
        (rows(first, end - horizon + 1, past), rows(first, end - horizon + 1, ahead))
        for first, end in ((window, train_end), (train_end, test_start))
    )
    started = time.monotonic()
    test = rows(test_start - horizon + 1, len(scaled), past)
    forecasts = {"LSVR": linear_svr, "GRU": gru}[kind](train, validation, test)
    np.savez(out_path, forecasts=forecasts * deviation + mean, seconds=time.monotonic() - started)


if __name__ == "__main__":
    main(*sys.argv[1:])
