"""A Chronos-2 that is real in all but its size and its weights."""

import forecastd

LEVELS = [0.01, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.99]
CONTEXT, MOST_STEPS = 1024, 64


def pull_tiny(folder, store):
    import torch
    from chronos.chronos2 import Chronos2CoreConfig, Chronos2Model

    patching = {"input_patch_size": 16, "input_patch_stride": 16, "output_patch_size": 16}
    limits = {"context_length": CONTEXT, "max_output_patches": MOST_STEPS // 16}
    config = Chronos2CoreConfig(
        d_model=32,
        d_kv=8,
        d_ff=64,
        num_layers=1,
        num_heads=2,
        chronos_config={**patching, **limits, "quantiles": LEVELS, "use_reg_token": True, "use_arcsinh": True},
    )
    torch.manual_seed(0)
    model = Chronos2Model(config)
    # The library's own random weights are so small that the readings would hardly reach the forecast.
    for name, weights in model.named_parameters():
        if weights.ndim == 2:
            torch.nn.init.normal_(weights, std=0.7 * weights.shape[1] ** -0.5)
        else:
            torch.nn.init.normal_(weights, mean=float("layer_norm" in name), std=0.1)
    model.save_pretrained(folder)
    (folder / "README.md").write_text("---\nlicense: mit\n---\n")
    return forecastd.pull(from_=folder, store=store, progress=None)
