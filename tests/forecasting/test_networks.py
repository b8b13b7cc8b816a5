"""The named parts of each network, and the solvers against closed forms."""

import numpy as np
import pytest
import torch
import torchcde

from forecasting.networks import build_network, graph, solvers
from forecasting.networks.cgmf import CrossScaleFusion, Encoder
from forecasting.networks.cycles import TypicalCycle
from forecasting.networks.dsanet import GlobalConvolution, LocalConvolution, SeriesAttention
from forecasting.networks.recent import RecentChanges
from tests.models import readings_of, tiny_options, waves
from training.plan.planning import plan_new


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def dense(sparse):
    nodes = sparse.weights.shape[1]
    matrix = torch.zeros(len(sparse.weights), nodes, nodes).scatter_add(2, sparse.neighbours, sparse.weights)
    return matrix + torch.diag_embed(1 - sparse.weights.sum(2))


def test_the_encoder_gives_each_patch_of_each_scale_its_own_embedding():
    encoder, shapes = Encoder(32, [4, 2, 1], 5), torch.randn(2, 3, 32)
    moved = shapes.clone()
    moved[:, 1, 9] += 1
    changed = [(a != b).any(3)[0].nonzero().tolist() for a, b in zip(encoder(shapes), encoder(moved), strict=True)]
    assert changed == [[[1, 1]], [[1, 0]], [[1, 0]]]


def test_the_dynamic_graph_keeps_the_top_k_of_all_pairs_across_blocks():
    count = graph.ROWS_PER_BLOCK + 30
    module, nodes = graph.DynamicGraph(6, count, 3).eval(), torch.randn(2, count, 6)
    queries, keys = (module.project(nodes) + module.identity).chunk(2, 2)
    found = module(nodes)
    assert torch.equal(found.neighbours, (queries @ keys.mT).topk(3).indices)
    assert not torch.equal(found.neighbours[0], found.neighbours[1])
    assert (dense(found) >= 0).all()


@pytest.mark.parametrize("columns", [5, 64, 137])
def test_the_quick_top_k_of_training_finds_the_same_scores(columns):
    scores = torch.randn(2, 50, columns) - 1
    found = scores.gather(2, graph.rough_top(scores.clone(), 5))
    torch.testing.assert_close(found, scores.topk(5).values, rtol=1e-4, atol=1e-6)


def test_the_graph_ode_converges_on_the_matrix_exponential_at_first_order():
    nodes = torch.randn(2, 12, 4)
    sparse = graph.DynamicGraph(4, 12, 3).eval()(nodes)
    exact = torch.linalg.matrix_exp(dense(sparse)) @ nodes
    coarse, fine = ((graph.graph_ode(sparse, nodes, steps) - exact).abs().max().item() for steps in (100, 200))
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
    nodes, scales = torch.randn(2, 12, 4), [torch.randn(5, patches, 4) for patches in (4, 2, 1)]
    sparse, fusion = graph.DynamicGraph(4, 12, 3)(nodes), CrossScaleFusion([4, 2, 1], 4)
    solved = graph.graph_ode(sparse, nodes), fusion(scales)
    monkeypatch.setattr(torch.compiler, "is_exporting", lambda: True)
    torch.testing.assert_close((graph.graph_ode(sparse, nodes), fusion(scales)), solved)


def test_the_fusion_reads_every_scale_and_starts_from_a_backward_pass():
    scales = [torch.randn(1, patches, 4, requires_grad=True) for patches in (4, 2, 1)]
    states = CrossScaleFusion([4, 2, 1], 4)(scales)
    [start] = torch.autograd.grad(states[:, :4].sum(), scales[0], retain_graph=True)
    assert start[0, -1].abs().sum() > 0
    assert all(gradient.abs().sum(2).min() > 0 for gradient in torch.autograd.grad(states.sum(), scales))


def test_the_global_convolution_sees_where_a_shape_is_and_the_local_one_does_not():
    shapes, details = torch.randn(1, 2, 32), torch.randn(1, 2, 3)
    whole, local = GlobalConvolution(32, 6), LocalConvolution(32, 6, 3)
    assert not torch.allclose(whole(shapes, details), whole(shapes.roll(8, 2), details))
    torch.testing.assert_close(local(shapes, details), local(shapes.roll(8, 2), details))


def test_attention_runs_across_series_and_not_across_the_batch():
    vectors = torch.randn(2, 5, 8, requires_grad=True)
    output, attention = SeriesAttention(8)(vectors)
    [gradient] = torch.autograd.grad(output[0, 0].sum(), vectors)
    torch.testing.assert_close(attention.sum(2), torch.ones(2, 5))
    assert (gradient.abs().sum(2) > 0).tolist() == [[True] * 5, [False] * 5]


def test_mixes_grow_with_the_series_and_not_with_their_square():
    sizes = [sum(p.numel() for p in RecentChanges(32, series).parameters()) for series in (1000, 2000)]
    assert sizes[1] == 2 * sizes[0]


def test_the_typical_cycle_all_but_ignores_one_holiday():
    week = torch.tensor([1.0, 1, 1, 1, 1, -2, -2])
    shapes = week.repeat(8)[None, None].clone()
    shapes[..., 21] = -2
    torch.testing.assert_close(TypicalCycle(56, 9, 7)(shapes)[1][0, 0], week.repeat(2)[:9], atol=0.03, rtol=0)


SWITCHES = ["ar", "recent_changes", "series_embedding", "common_pattern"]


@pytest.mark.parametrize(
    ("architecture", "switch"),
    [("cgmf", name) for name in (*SWITCHES, "graph_ode", "cde_fusion")]
    + [("dsanet", name) for name in (*SWITCHES, "global_branch", "local_branch")],
)
@pytest.mark.parametrize(("series", "window"), [(3, 30), (1, 2)])
def test_any_part_can_be_switched_off_and_leaves_no_idle_weights(architecture, switch, series, window):
    options = tiny_options(architecture, window=window, settings={switch: "false"})
    readings = readings_of(waves(200)[:, :series], "abc"[:series])
    network = build_network(plan_new(readings, options, None).spec)
    forecast = network(torch.randn(2, window, series))[0]
    forecast.sum().backward()
    assert forecast.shape == (2, 4, series)
    assert np.isfinite(forecast.detach().numpy()).all()
    assert [name for name, p in network.named_parameters() if p.requires_grad and p.grad is None] == []
