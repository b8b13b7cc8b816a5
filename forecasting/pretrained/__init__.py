"""Chronos-2, a model that was trained elsewhere and takes any readings. It runs in ONNX Runtime, without torch."""
