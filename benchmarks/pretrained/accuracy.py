"""Chronos-2 and the blend on fev-bench: `FORECASTD_DATA=folder python -m benchmarks.pretrained.accuracy`.

The blends are those of `benchmarks.fev`, and are trained here if it has not been run.
"""

from functools import cache
from statistics import geometric_mean

import numpy as np
import pandas as pd
import torch

import forecastd
from benchmarks.common import publish, remembered
from benchmarks.fev import DECILES, FOLDER, fev_task, table_of, task_scores, tasks, windows_of
from benchmarks.pretrained.common import PAGE, pipeline, pulled
from forecasting.forecaster import Forecaster
from forecasting.pretrained.model import PretrainedModel

# The library is slow, so the export is set beside it on the first windows of each task only.
COMPARED_WINDOWS = 2


class Library:
    """chronos-forecasting's float32 network in the place of our export, so that both get the same inputs."""

    def __init__(self, settings):
        self.settings, self._model = settings, pipeline().model

    @torch.no_grad()
    def quantiles(self, channels):
        past, coming = (torch.tensor(values, dtype=torch.float32) for values in (channels.past, channels.coming))
        steps = coming.shape[1]
        found = self._model(
            context=past,
            group_ids=torch.tensor(channels.groups),
            future_covariates=coming,
            num_output_patches=-(-steps // self.settings.patch),
        )
        return found.quantile_preds[..., :steps].permute(1, 2, 0).double().numpy()


@cache
def models():
    ours = pulled()
    theirs = forecastd.Model(ours.stored)
    theirs.forecaster = Forecaster(PretrainedModel(ours.spec, Library(ours.spec.settings)))
    return ours, theirs


def forecasts_of(model, table, task):
    for times in windows_of(table, task):
        given = table[table["ds"] <= times[-1] if task["known"] else table["ds"] < times[0]].copy()
        given.loc[given["ds"] >= times[0], given.columns.difference(["unique_id", "ds", *task["known"]])] = np.nan
        yield model.predict(given, horizon=task["horizon"], quantiles=DECILES, known=task["known"])


def agreement(name):
    def measure():
        table, task = table_of(f"fev/{name}.parquet"), tasks()[name] | {"windows": COMPARED_WINDOWS}
        return [task_scores(pd.concat(forecasts_of(model, table, task)), table, task)["loss"] for model in models()]

    ours, theirs = remembered(FOLDER / f"{name}-export.json", measure)
    return ours / theirs


def main():
    rows, shares = [], []
    for name, task in tasks().items():
        alone, published = fev_task(name, "dsanet"), task["published"]["chronos_2"]
        blend = alone["blend"]
        shares.append([agreement(name), alone["loss"] / published, blend["loss"] / published])
        rows.append(
            [name, *(f"{each:.3f}" for each in shares[-1]), f"{blend['share']:.0%}", f"{blend['coverage']:.0%}"]
        )
    rows.append(["geometric mean", *(f"**{geometric_mean(each):.3f}**" for each in np.transpose(shares)), "", ""])
    header = ["task", "our export over the library", "DSANet over published", "the blend over published"]
    publish(PAGE, "accuracy", [*header, "Chronos-2's share", "the blend's coverage"], rows)


if __name__ == "__main__":
    main()
