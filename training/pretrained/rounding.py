"""Rewrite a graph's largest products to multiply small integers: a quarter of the size, and twice as fast.

ONNX Runtime's own quantizers either give all rows one scale, so that a series would depend on its batch, or use
blocks, which are slower than float32 on a CPU without VNNI.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

# Seven bits, because AVX2 adds two products in 16 bits, where those of eight could overflow.
LARGEST_WEIGHT = 63
RUNTIME_DOMAIN = "com.microsoft"
CONSTANTS: dict[str, Any] = {
    "last_axis": np.array([-1]),
    "tiny": np.float32(1e-12),
    "signed_step": np.float32(1 / 127),
    "signed_zero": np.uint8(128),
    "positive_step": np.float32(1 / 255),
    "positive_zero": np.uint8(0),
}


def in_integers(model: onnx.ModelProto, matrices: Iterable[NDArray[np.float32]]) -> bytes:
    """Products with one of `matrices` are rounded, with a scale for each of its columns and each row of the input."""
    graph, first_rows = model.graph, {matrix[0].tobytes() for matrix in matrices}
    stored = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    positive = {node.output[0] for node in graph.node if node.op_type == "Relu"}
    nodes, constants, rounded_inputs = [], dict(CONSTANTS), set()
    for node in graph.node:
        weights = stored.get(node.input[1]) if node.op_type == "MatMul" else None
        if weights is None or weights[0].tobytes() not in first_rows:
            nodes.append(node)
            continue
        rows, name = node.input
        kind = "positive" if rows in positive else "signed"
        if rows not in rounded_inputs:
            rounded_inputs.add(rows)
            nodes += _rounding(rows, kind)
        scales = np.abs(weights).max(0).clip(CONSTANTS["tiny"]) / LARGEST_WEIGHT
        constants |= {f"{name}.scales": scales, f"{name}.rounded": np.round(weights / scales).astype(np.int8)}
        nodes += _product(rows, kind, name, node.output[0])

    used = {name for node in nodes for name in node.input}
    kept = [
        numpy_helper.from_array(np.asarray(each), name) for name, each in (stored | constants).items() if name in used
    ]
    rewritten = helper.make_graph(nodes, graph.name, graph.input, graph.output, kept)
    opsets = [*model.opset_import, helper.make_opsetid(RUNTIME_DOMAIN, 1)]
    return helper.make_model(rewritten, opset_imports=opsets, ir_version=model.ir_version).SerializeToString()


def _rounding(rows: str, kind: str) -> list[onnx.NodeProto]:
    return [
        helper.make_node("Abs" if kind == "signed" else "Identity", [rows], [f"{rows}.sizes"]),
        helper.make_node("ReduceMax", [f"{rows}.sizes", "last_axis"], [f"{rows}.largest"]),
        helper.make_node("Add", [f"{rows}.largest", "tiny"], [f"{rows}.scales"]),
        helper.make_node("Div", [rows, f"{rows}.scales"], [f"{rows}.scaled"]),
        helper.make_node("QuantizeLinear", [f"{rows}.scaled", f"{kind}_step", f"{kind}_zero"], [f"{rows}.rounded"]),
    ]


def _product(rows: str, kind: str, weights: str, result: str) -> list[onnx.NodeProto]:
    inputs = [f"{rows}.rounded", f"{weights}.rounded", f"{kind}_step", f"{weights}.scales", f"{kind}_zero"]
    return [
        helper.make_node("MatMulIntegerToFloat", inputs, [f"{result}.scaled"], domain=RUNTIME_DOMAIN),
        helper.make_node("Mul", [f"{result}.scaled", f"{rows}.scales"], [result]),
    ]
