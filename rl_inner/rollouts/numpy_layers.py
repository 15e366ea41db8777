"""A policy's layers in plain NumPy.

Exported teams carry a copy of this source, so it imports only NumPy and the standard library, and
takes each layer as plain data: `dataclasses.asdict` of one of `Architecture.layers`.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

LayerData = Mapping[str, Any]
NamedArrays = Mapping[str, NDArray[np.floating]]


def _dense(layer: LayerData, weights: NamedArrays, x: NDArray[np.floating]) -> NDArray[np.floating]:
    y = x @ weights[f"{layer['name']}.weight"] + weights[f"{layer['name']}.bias"]
    return np.tanh(y) if layer["activation"] == "tanh" else y


def _convolution(
    layer: LayerData, weights: NamedArrays, x: NDArray[np.floating]
) -> NDArray[np.floating]:
    images, stride = x.reshape(len(x), *layer["image"]), layer["stride"]
    windows = np.lib.stride_tricks.sliding_window_view(images, layer["patch"], axis=(1, 2))
    patches = np.moveaxis(windows[:, ::stride, ::stride], 3, 5)  # channels last again
    weight, bias = weights[f"{layer['name']}.weight"], weights[f"{layer['name']}.bias"]
    return np.maximum(patches.reshape(-1, len(weight)) @ weight + bias, 0).reshape(len(x), -1)


def _gru(
    layer: LayerData, weights: NamedArrays, x: NDArray[np.floating], state: NDArray[np.floating]
) -> NDArray[np.floating]:
    name, width = layer["name"], layer["outputs"]
    given = x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]
    recalled = state @ weights[f"{name}.state_weight"] + weights[f"{name}.state_bias"]
    reset, keep = np.hsplit((1 + np.tanh((given + recalled)[:, : 2 * width] / 2)) / 2, 2)
    new = np.tanh(given[:, 2 * width :] + reset * recalled[:, 2 * width :])
    return new + keep * (state - new)


def run_layers(
    layers: Iterable[LayerData], weights: NamedArrays, inputs: NamedArrays
) -> NamedArrays:
    """-> the `inputs` and every layer's output, by name. Each is [batch, width].

    A GRU's state is the input that has its name.
    """
    values = dict(inputs)
    for layer in layers:
        x = np.hstack([values[name] for name in layer["reads"]])
        if layer["kind"] == "gru":
            values[layer["name"]] = _gru(layer, weights, x, values[layer["name"]])
        else:
            run = _dense if layer["kind"] == "dense" else _convolution
            values[layer["name"]] = run(layer, weights, x)
    return values


def perceive(
    perception: Mapping[str, Any], weights: Mapping[str, NDArray[Any]], seen: NDArray[Any],
    state: NDArray[Any],
) -> tuple[NDArray[Any], NDArray[Any]]:  # fmt: skip
    """Flat observations, and the memory's state -> the features, and its next state"""
    (mean, scale), order = weights["perception.normaliser"], weights["perception.order"]
    clip, widths = perception["clip"], perception["inputs"]
    normalised = ((seen - mean) * scale).clip(-clip, clip)[:, order]
    inputs = dict(zip(widths, np.hsplit(normalised, np.cumsum([*widths.values()])), strict=False))
    values = run_layers(perception["layers"], weights, inputs | {"memory": state})
    plain = seen[:, order[len(order) - widths.get("values", 0) :]]
    return np.hstack([plain, *(values[name] for name in perception["outputs"])]), values["memory"]
