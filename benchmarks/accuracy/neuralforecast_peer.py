"""Forecast every test window with a neuralforecast model. Runs in the peer's own environment.

Usage: neuralforecast_peer.py NHITS|TSMixer TASK.npz FORECASTS.npz
"""

import sys
import time

import numpy as np
import pandas as pd
from neuralforecast import NeuralForecast, models
from neuralforecast.losses.pytorch import MSE


def main(kind, task_path, out_path):
    task = np.load(task_path)
    window, horizon = int(task["window"]), int(task["horizon"])
    train_end, test_start = int(task["train_end"]), int(task["test_start"])
    table = pd.DataFrame(task["values"]).ffill().bfill()
    mean, deviation = table[:train_end].mean(), table[:train_end].std()
    scaled = (table - mean) / deviation

    def long(frame):
        return frame.rename_axis("ds").reset_index().melt("ds", var_name="unique_id", value_name="y")

    model = getattr(models, kind)(
        h=horizon,
        input_size=window,
        loss=MSE(),
        max_steps=1000,
        val_check_steps=50,
        early_stop_patience_steps=5,
        enable_progress_bar=False,
        enable_checkpointing=False,
        logger=False,
        **({"n_series": table.shape[1]} if kind == "TSMixer" else {}),
    )
    library = NeuralForecast([model], freq=1)
    started = time.monotonic()
    library.fit(long(scaled[:test_start]), val_size=test_start - train_end)
    seconds = time.monotonic() - started

    # Padding lets the last windows, whose far steps pass the end of the data, be forecast too.
    padded = scaled.reindex(range(len(scaled) + horizon - 1)).ffill()
    fitted = library.models[0]
    fitted.set_test_size(len(padded) - (test_start - horizon + 1))
    dataset = type(library.dataset).from_df(long(padded))[0]
    forecasts = fitted.predict(dataset, step_size=1).reshape(table.shape[1], -1, horizon).transpose(1, 2, 0)
    np.savez(out_path, forecasts=forecasts * deviation.to_numpy() + mean.to_numpy(), seconds=seconds)


if __name__ == "__main__":
    main(*sys.argv[1:])
