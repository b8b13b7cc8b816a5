"""The named parts of each network, and the solvers against closed forms."""

import pytest
import torch
import torchcde
from hypothesis import given
from hypothesis import strategies as st

from forecasting.models.feeds import default_feeds, with_quantiles
from forecasting.networks import build_network, graph, solvers
from forecasting.networks.cgmf import CrossScaleFusion
from forecasting.networks.dsanet import SeriesAttention
from forecasting.networks.patches import PatchConvolution
from forecasting.networks.preparation import IDENTITY_SIZE
from forecasting.networks.summaries import outline, simple_forecasts
from forecasting.networks.weights import load_weights, weights_of
from forecasting.runtimes.tensors import on_device
from tests.models import readings_of, tiny_options, waves
from training.plan.planning import plan_new


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def random_graph(series, kept):
    module = graph.DynamicGraph(4, 2, kept).eval()
    embeddings = torch.randn(2, series, 2, 4)
    return module(embeddings, 5 * torch.randn(2, series, IDENTITY_SIZE)), embeddings.flatten(1, 2)


def test_a_convolution_gives_each_of_the_newest_patches_its_own_embedding():
    convolution, windows = PatchConvolution(4, 3, 5), torch.randn(2, 3, 32)
    moved = windows.clone()
    moved[:, 1, [5, 25]] += 1
    assert (convolution(windows) != convolution(moved)).any(3)[0].nonzero().tolist() == [[1, 1]]


@pytest.mark.parametrize(("series", "kept"), [(20, 3), (1, 2)])
def test_each_node_of_the_dynamic_graph_keeps_its_top_k_for_this_window(series, kept):
    weights, _ = random_graph(series, 3)
    assert ((weights > 0).sum(2) == kept).all()
    assert (weights >= 0).all() and (weights.sum(2) < 1).all()
    assert not torch.equal(weights[0], weights[1])


@given(seed=st.integers(0, 1000), columns=st.integers(1, 600), kept=st.integers(1, 16))
def test_the_quick_top_k_of_training_equals_the_plain_one(seed, columns, kept):
    weights = torch.rand(2, 7, columns, generator=torch.Generator().manual_seed(seed))
    assert torch.equal(graph.first_left_out_on_cpu(weights, kept), graph.first_left_out(weights, kept))


def test_the_graph_ode_converges_on_the_matrix_exponential_at_first_order():
    weights, nodes = random_graph(6, 3)
    exact = torch.linalg.matrix_exp(weights + torch.diag_embed(1 - weights.sum(2))) @ nodes
    coarse, fine = ((graph.graph_ode(weights, nodes, steps) - exact).abs().max().item() for steps in (100, 200))
    assert fine < 0.03
    assert coarse / fine == pytest.approx(2, rel=0.03)


def test_the_cde_converges_on_its_closed_form():
    """For de = e dZ, the state is e(0) exp(Z(t) - Z(0))."""
    path = torch.linspace(0, 2, 200).sin()[:, None, None]
    slopes = list(torch.einsum("tk,kbc->tbc", solvers.spline_slopes(200), path))
    states = torch.stack(solvers.solve_cde(lambda _, state, slope: state * slope, slopes, torch.ones(1, 1)))
    torch.testing.assert_close(states, path.exp(), rtol=0.01, atol=0)


def test_the_slope_matrix_is_the_natural_spline_of_torchcde():
    knots = torch.randn(6, 3)
    spline = torchcde.CubicSpline(torchcde.natural_cubic_coeffs(knots))
    torch.testing.assert_close(solvers.spline_slopes(6) @ knots, spline.derivative(torch.arange(6.0)))


def test_the_unrolled_steps_equal_the_libraries(monkeypatch):
    (weights, nodes), scales = random_graph(6, 3), [torch.randn(2, 5, patches, 4) for patches in (2, 1, 1)]
    fusion = CrossScaleFusion([2, 1, 1], 4)
    solved = graph.graph_ode(weights, nodes), fusion(scales)
    monkeypatch.setattr(torch.onnx, "is_in_onnx_export", lambda: True)
    torch.testing.assert_close((graph.graph_ode(weights, nodes), fusion(scales)), solved)


def test_the_field_of_the_cde_reads_every_scale_and_the_newest_patch():
    scales, fusion, read = [torch.randn(1, 1, patches, 4) for patches in (2, 1, 1)], CrossScaleFusion([2, 1, 1], 4), []
    fusion.field.register_forward_pre_hook(lambda _, inputs: read.append(inputs[0][0, 4:]))
    fusion(scales)
    torch.testing.assert_close(read[-1], torch.cat([scale[0, 0, -1] for scale in scales]))


def test_attention_runs_across_series_and_not_across_the_batch():
    attend, vectors = SeriesAttention(8, 8, 2), torch.randn(2, 5, 8, requires_grad=True)
    taken, attention = attend(vectors, vectors)
    [gradient] = torch.autograd.grad(taken[0, 0].sum(), vectors)
    torch.testing.assert_close(attention.sum(3), torch.ones(2, 2, 5))
    assert (gradient.abs().sum(2) > 0).tolist() == [[True] * 5, [False] * 5]
    assert not attend(vectors[:, :1], vectors[:, :1])[0].any()


@given(window=st.integers(2, 900), spans=st.integers(2, 200))
def test_the_outline_holds_every_row_once(window, spans):
    weights = outline(window, spans)
    assert ((weights > 0).sum(1) == 1).all()
    assert weights.shape[1] <= spans
    torch.testing.assert_close(weights.sum(0), torch.ones(weights.shape[1]))


def test_the_simple_forecasts_continue_a_cycle():
    week = torch.tensor([1.0, 1, 1, 1, 2, -3, -3])
    last_cycle, mean, fading, level, last_row = (
        week.repeat(8) @ simple_forecasts(56, 9, (7,)).permute(2, 0, 1)
    ).unbind()
    for forecast in (last_cycle, mean, fading):
        torch.testing.assert_close(forecast, week.repeat(2)[:9])
    torch.testing.assert_close((level, last_row), (torch.zeros(9), torch.full((9,), -3.0)))


# Each switch, and how the names of the weights that it removes begin.
PARTS = {
    "cgmf": {
        "ar": "decoder.ar",
        "coarse_scales": ("encoder.middle", "encoder.coarsest", "graphs.1", "graphs.2"),
        "graph_ode": "graphs.",
        "cde_fusion": "fusion.",
    },
    "dsanet": {"global_branch": "global_", "local_branch": "local_", "attention": ("global_att", "local_att")},
}
every_switch = pytest.mark.parametrize(("architecture", "switch"), [(a, s) for a in PARTS for s in PARTS[a]])


def network_and_feeds(architecture, series, window, **settings):
    options = tiny_options(architecture, window=window, settings=settings)
    plan = plan_new(readings_of(waves(400)[:, :series], "abc"[:series]), options, None)
    windows = plan.windows()
    feeds = windows.scaled(windows.cut(torch.arange(100, 108).numpy(), range(400))).feeds
    return build_network(plan.spec), on_device(default_feeds(plan.spec) | with_quantiles(plan.spec, feeds), "cpu")


def gradient_sizes(network, feeds):
    """By the name of each weight that is learned. The last layers start at zero, which would hide all the others."""
    learned = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
    for weight in learned.values():
        torch.nn.init.normal_(weight, std=0.2)
    forecast, quantiles, *_ = network(feeds)
    (forecast.square().sum() + quantiles.square().sum()).backward()
    return {name: weight.grad.abs().max().item() for name, weight in learned.items()}


@every_switch
def test_a_switch_removes_its_part_alone_and_every_weight_left_moves_the_forecast(architecture, switch):
    whole = gradient_sizes(*network_and_feeds(architecture, 3, 30))
    without = gradient_sizes(*network_and_feeds(architecture, 3, 30, **{switch: "false"}))
    part = {name for name in whole if name.startswith(PARTS[architecture][switch])}
    assert part
    assert without.keys() == whole.keys() - part
    assert [name for sizes in (whole, without) for name, size in sizes.items() if not size > 0] == []


@every_switch
def test_any_part_can_be_off_for_the_smallest_window_and_its_weights_can_be_stored(architecture, switch):
    (first, feeds), (second, _) = (network_and_feeds(architecture, 1, 2, **{switch: "false"}) for _ in range(2))
    gradient_sizes(first, feeds)
    forecast = first.eval()(feeds)[0]
    assert forecast.shape == (8, 4, 1)
    torch.testing.assert_close(load_weights(second.eval(), weights_of(first))(feeds)[0], forecast)


@pytest.mark.parametrize("architecture", PARTS)
def test_a_network_treats_series_alike_in_any_order_and_follows_their_level(architecture):
    network, feeds = network_and_feeds(architecture, 3, 30, level="false")
    gradient_sizes(network, feeds)
    forecast, quantiles, *_ = network.eval()(feeds)
    order = [2, 0, 1]
    moved = feeds | {"window": feeds["window"][..., order] + 40, "series": feeds["series"][order]}
    torch.testing.assert_close(network(moved)[0] - 40, forecast[..., order], atol=0.01, rtol=0.001)
    assert (quantiles.diff() >= 0).all()
