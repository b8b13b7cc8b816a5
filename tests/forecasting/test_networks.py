"""The named parts of each network, and the solvers against closed forms."""

import pytest
import torch
import torchcde
from hypothesis import given
from hypothesis import strategies as st

from forecasting.networks import build_network, graph, solvers
from forecasting.networks.cgmf import CrossScaleFusion, Encoder
from forecasting.networks.cycles import TypicalCycle
from forecasting.networks.dsanet import GlobalConvolution, LocalConvolution, SeriesAttention
from forecasting.networks.recent import RecentChanges
from forecasting.networks.weights import load_weights, weights_of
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
    encoder, windows = Encoder(32, [4, 2, 1], 5), torch.randn(2, 3, 32)
    moved = windows.clone()
    moved[:, 1, 9] += 1
    changed = [(a != b).any(3)[0].nonzero().tolist() for a, b in zip(encoder(windows), encoder(moved), strict=True)]
    assert changed == [[[1, 1]], [[1, 0]], [[1, 0]]]


def test_the_dynamic_graph_keeps_the_top_k_of_all_pairs_across_blocks():
    count = graph.ROWS_PER_BLOCK + 30
    module, nodes = graph.DynamicGraph(6, count, 3).eval(), torch.randn(2, count, 6)
    queries, keys = (module.project(nodes) + module.identity).chunk(2, 2)
    found = module(nodes)
    assert torch.equal(found.neighbours, (queries @ keys.mT).topk(3).indices)
    assert not torch.equal(found.neighbours[0], found.neighbours[1])
    assert (dense(found) >= 0).all()


@given(seed=st.integers(0, 1000), columns=st.integers(5, 600), offset=st.sampled_from([-3, -0.5, 1]))
def test_the_quick_top_k_of_training_equals_the_plain_one(seed, columns, offset):
    """It spends the last bits of a score on its column, so it may differ only for scores within a thousandth."""
    generator = torch.Generator().manual_seed(seed)
    scores = torch.rand(2, 7, columns, generator=generator).argsort(2) / columns + offset
    assert torch.equal(graph.rough_top(scores.clone(), 5), graph.exact_top(scores, 5))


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
    windows, details = torch.randn(1, 2, 32), torch.randn(1, 2, 3)
    whole, local = GlobalConvolution(32, 6), LocalConvolution(32, 6, 3)
    assert not torch.allclose(whole(windows), whole(windows.roll(8, 2)))
    torch.testing.assert_close(local(windows, details), local(windows.roll(8, 2), details))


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
    windows = week.repeat(8)[None, None].clone()
    windows[..., 21] = -2
    torch.testing.assert_close(TypicalCycle(56, 9, 7)(windows)[1][0, 0], week.repeat(2)[:9], atol=0.03, rtol=0)


# Each switch, and how the names of the weights that it removes begin.
SHARED_PARTS = {
    "ar": "output.ar",
    "recent_changes": "preparation.recent.",
    "series_embedding": "preparation.embedding",
    "common_pattern": "head.common.",
}
PARTS = {
    "cgmf": SHARED_PARTS | {"graph_ode": "graphs.", "cde_fusion": "fusion."},
    "dsanet": SHARED_PARTS | {"global_branch": "global_branch.", "local_branch": "local_branch."},
}
every_switch = pytest.mark.parametrize(("architecture", "switch"), [(a, s) for a in PARTS for s in PARTS[a]])


def network_of(architecture, series, window, **settings):
    options = tiny_options(architecture, window=window, settings=settings)
    return build_network(plan_new(readings_of(waves(200)[:, :series], "abc"[:series]), options, None).spec)


def gradient_sizes(network, window):
    """By the name of each weight that is learned. The last layers start at zero, which would hide all the others."""
    learned = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
    for weight in learned.values():
        torch.nn.init.normal_(weight, std=0.2)
    network(window)[0].square().sum().backward()
    return {name: weight.grad.abs().max().item() for name, weight in learned.items()}


@every_switch
def test_a_switch_removes_its_part_alone_and_every_weight_left_moves_the_forecast(architecture, switch):
    window = torch.randn(8, 30, 3)
    whole = gradient_sizes(network_of(architecture, 3, 30), window)
    without = gradient_sizes(network_of(architecture, 3, 30, **{switch: "false"}), window)
    part = {name for name in whole if name.startswith(PARTS[architecture][switch])}
    assert part
    assert without.keys() == whole.keys() - part
    assert [name for sizes in (whole, without) for name, size in sizes.items() if not size > 0] == []


@every_switch
def test_any_part_can_be_off_for_the_smallest_window_and_its_weights_can_be_stored(architecture, switch):
    first, second = (network_of(architecture, 1, 2, **{switch: "false"}).eval() for _ in range(2))
    window = torch.randn(2, 2, 1)
    gradient_sizes(first, window)
    forecast = first(window)[0]
    assert forecast.shape == (2, 4, 1)
    torch.testing.assert_close(load_weights(second, weights_of(first))(window)[0], forecast)
