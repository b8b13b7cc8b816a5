"""Fit a network without one of its parts, and print its scores: `... FILE MODEL WINDOW STEPS PART SEED`.

It leaves out the blend, which would hide a weak network, and the export, which changes nothing.
"""

import sys
from pathlib import Path

import numpy as np
import torch

from forecasting.models.trained import trained_model
from forecasting.networks.weights import weights_of
from forecasting.readings import read_readings
from forecasting.runtimes import choose_device
from forecasting.runtimes.torch_runtime import TorchRuntime
from forecasting.scores import Scorer
from training.fit.fitting import Fitting
from training.fit.ranks import Ranks
from training.options import TrainOptions
from training.plan.planning import plan_new
from training.windows import Windows

HORIZON, SERIES_SCORED = 24, 200_000

if __name__ == "__main__":
    file, model, window, steps, part, seed = sys.argv[1:]
    settings = dict.fromkeys({"blend", part} - {"whole"}, False)
    shape = {"window": window, "horizon": HORIZON, "split": (0.6, 0.2, 0.2)}
    options = TrainOptions(model=model, name=model, max_steps=steps, seed=seed, set=settings, **shape)
    plan, device = plan_new(read_readings(Path(file)), options, None), choose_device("auto")
    fitted = Fitting(options, Ranks(0, 1, torch.device(device)), lambda _: None).first(plan)
    runtime = TorchRuntime(fitted.network, fitted.spec, device)
    network = trained_model(fitted.spec, runtime, weights_of(fitted.network))

    windows, scorer = Windows(fitted.spec, plan.readings), Scorer(HORIZON, np.array(fitted.spec.scaling.mean))
    for origins in windows.chunks(windows.origins(plan.split.test, SERIES_SCORED)):
        batch, truth = windows.cut(origins, plan.split.test)
        scorer.add(truth, network.predict(batch).points)
    print(scorer.scores().model_dump_json())
