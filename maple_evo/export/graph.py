"""One agent as an ONNX graph, from a flat observation to the environment's own action."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from onnx import NodeProto, ValueInfoProto, checker, helper, numpy_helper

from maple_evo.archive.layers import Convolution, Dense, Gru, Layer
from maple_evo.archive.perception import CLIP, MEMORY, NORMALISER, Perception
from maple_evo.archive.policy import OBSERVATION, PREFERENCE, Architecture
from maple_evo.envs.coder import SATURATED, Choices, Coder, Leaf, Values
from maple_evo.envs.spec import Role
from maple_evo.rl_inner.rollouts.packing import member_layers

OPSET, IR_VERSION = 17, 8  # ONNX 1.12's, so that older runtimes load it


class _Graph:
    """Each method adds nodes, and returns the name of the value that they compute."""

    def __init__(self, arrays: Mapping[str, NDArray[np.float32]]) -> None:
        self.arrays = arrays
        self.nodes: list[NodeProto] = []
        self.constants: dict[str, NDArray[np.generic]] = {}

    def op(self, kind: str, *inputs: ArrayLike, name: str = "", **attributes: Any) -> str:
        """An input is the name of a value or of one of the agent's arrays, or a constant."""
        names = []
        for position, given in enumerate(inputs):
            if isinstance(given, str):
                names.append(given)
                if given in self.arrays:
                    self.constants[given] = self.arrays[given]
            else:
                names.append(f"c{len(self.nodes)}_{position}")
                self.constants[names[-1]] = np.asarray(given)
        name = name or f"{kind.lower()}{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [name], **attributes))
        return name

    def dense(self, layer: Dense, x: str) -> str:
        y = self.op("Gemm", x, layer.weight, layer.bias)
        return self.op("Tanh", y) if layer.activation == "tanh" else y

    def convolution(self, layer: Convolution, x: str) -> str:
        """ONNX puts the channels first."""
        images = self.op("Reshape", x, [-1, *layer.image])
        filters = self.arrays[layer.weight].reshape(*layer.patch, -1, layer.filters)
        y = self.op(
            "Conv",
            self.op("Transpose", images, perm=[0, 3, 1, 2]),
            filters.transpose(3, 2, 0, 1),
            self.arrays[layer.bias][0],
            strides=[layer.stride] * 2,
        )
        return self.op("Flatten", self.op("Transpose", self.op("Relu", y), perm=[0, 2, 3, 1]))

    def gru(self, layer: Gru, x: str, state: str) -> str:
        weight, bias, state_weight, state_bias = layer.shapes
        given = self.op("Gemm", x, weight, bias)
        recalled = self.op("Gemm", state, state_weight, state_bias)

        def third(value: str, number: int) -> str:
            first = number * layer.outputs
            return self.op("Slice", value, [first], [first + layer.outputs], [1])

        gates = self.op("Sigmoid", self.op("Add", given, recalled))
        passed = self.op("Mul", third(gates, 0), third(recalled, 2))
        new = self.op("Tanh", self.op("Add", third(given, 2), passed))
        kept = self.op("Mul", third(gates, 1), self.op("Sub", state, new))
        return self.op("Add", new, kept, name="next_state")

    def outputs(self, layers: Sequence[Layer], inputs: Mapping[str, str]) -> dict[str, str]:
        """`inputs` gives the graph's name for each thing that the layers read from outside."""
        values = dict(inputs)
        for layer in layers:
            x = self.side_by_side([values[name] for name in layer.reads])
            if isinstance(layer, Dense):
                values[layer.name] = self.dense(layer, x)
            elif isinstance(layer, Convolution):
                values[layer.name] = self.convolution(layer, x)
            else:
                values[layer.name] = self.gru(layer, x, values[layer.name])
        return values

    def network(self, layers: Sequence[Layer], inputs: Mapping[str, str]) -> str:
        return self.outputs(layers, inputs)[layers[-1].name]

    def side_by_side(self, values: Sequence[str]) -> str:
        return values[0] if len(values) == 1 else self.op("Concat", *values, axis=1)

    def features(self, perception: Perception) -> str:
        mean, scale = self.arrays[NORMALISER]
        normalised = self.op("Mul", self.op("Sub", "observation", mean), scale)
        clipped = self.op("Clip", normalised, np.float32(-CLIP), np.float32(CLIP))
        inputs, first = {MEMORY: "state"}, 0
        for name, width in perception.inputs.items():
            places = perception.order[first : first + width]
            inputs[name], first = self.op("Gather", clipped, places, axis=1), first + width
        values = self.outputs(perception.layers, inputs)
        features = [values[name] for name in perception.outputs]
        if perception.values:
            features.insert(0, self.op("Gather", "observation", perception.value_places, axis=1))
        return self.side_by_side(features)

    def preference(self, layers: Sequence[Layer], observation: str, objectives: int) -> str:
        """The mean of the planner's Dirichlet."""
        if layers:
            logits = self.network(layers, {OBSERVATION: observation})
        else:  # a `random` planner: equal logits, for a batch of any size
            zeros = np.zeros((len(self.arrays["mean"]), objectives), np.float32)
            logits = self.op("MatMul", observation, zeros)
        alpha = self.op("Add", self.op("Softplus", logits), np.float32(1))
        return self.op("Div", alpha, self.op("ReduceSum", alpha, [1]), name="preference")

    def action(self, coder: Coder, logits: str) -> None:
        """Add an output for each of the action's arrays, as `Coder.actions` computes it."""
        unit = logits if coder.discrete else self.op("Tanh", logits)
        scores = unit
        if coder.takes_masks:
            if not coder.discrete:
                scores = self.op("Clip", unit, np.float32(-SATURATED), np.float32(SATURATED))
            scores = self.op("Where", "mask", scores, np.float32(-np.inf))
        for leaf in coder.leaves:
            if isinstance(leaf.coder, Choices):
                flat = self.choices(self.columns(scores, leaf), leaf.coder)
            else:
                flat = self.values(self.columns(unit, leaf), leaf.coder)
            shaped = self.op("Reshape", flat, [-1, *leaf.coder.space["shape"]])
            self.op("Cast", shaped, name=leaf.name, to=_element_type(leaf.coder.space["dtype"]))

    def columns(self, outputs: str, leaf: Leaf) -> str:
        return self.op("Slice", outputs, [leaf.first], [leaf.first + leaf.coder.size], [1])

    def choices(self, scores: str, coder: Choices) -> str:
        chosen = [
            self.op("ArgMax", self.op("Slice", scores, [first], [stop], [1]), axis=1)
            for first, stop in coder.spans
        ]
        return self.op("Add", self.op("Concat", *chosen, axis=1), coder.space["starts"])

    def values(self, unit: str, coder: Values) -> str:
        if coder.open.any():
            gain, shift = np.array([coder.gain, coder.shift], np.float32)
            grown = self.op("Sinh", self.op("Add", self.op("Mul", unit, gain), shift))
            unit = self.op("Where", coder.open, grown, unit)
        # A bound that is rounded to float32 may lie outside a space of a wider type.
        dtype = "float32" if np.can_cast(coder.space["dtype"], np.float32) else "float64"
        origin, width, low, high = np.array(
            [coder.origin, coder.width, coder.low, coder.high], dtype
        )
        unit = self.op("Cast", unit, to=_element_type(dtype))
        scaled = self.op("Add", self.op("Mul", unit, width), origin)
        bounded = self.op("Min", self.op("Max", scaled, low), high)
        return self.op("Round", bounded) if coder.whole else bounded


def onnx_model(
    arrays: Mapping[str, NDArray[np.float32]], architecture: Architecture, role: Role, name: str
) -> bytes:
    """`arrays` are those of the agent's NumPy file."""
    graph, coder = _Graph(arrays), Coder(role.model_dump())
    inputs = [_port("observation", "float32", role.observation_size)]
    outputs = [
        _port(leaf.name, leaf.coder.space["dtype"], *leaf.coder.space["shape"])
        for leaf in coder.leaves
    ]
    layers, planner = member_layers(architecture), architecture.planner
    perception = architecture.perception
    seen = graph.features(perception) if perception else "observation"
    values = {OBSERVATION: graph.op("Mul", graph.op("Sub", seen, "mean"), "scale")}
    if planner:
        values[PREFERENCE] = graph.preference(
            layers.planner, values[OBSERVATION], planner.objectives
        )
        outputs.append(_port(values[PREFERENCE], "float32", planner.objectives))
        if planner.mode == "same":
            values[PREFERENCE] = "agreed_preference"
            inputs.append(_port(values[PREFERENCE], "float32", planner.objectives))
    graph.action(coder, graph.network(layers.actor, values))
    if coder.takes_masks:
        inputs.append(_port("mask", "bool", coder.action_size))
    if perception and perception.memory:
        inputs.append(_port("state", "float32", perception.memory))
        outputs.append(_port("next_state", "float32", perception.memory))

    constants = [numpy_helper.from_array(array, key) for key, array in graph.constants.items()]
    model = helper.make_model(
        helper.make_graph(graph.nodes, name, inputs, outputs, constants),
        producer_name="maple-evo",
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid("", OPSET)],
    )
    checker.check_model(model, full_check=True)
    return model.SerializeToString()


def _port(name: str, dtype: str, *shape: int) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, _element_type(dtype), ["batch", *shape])


def _element_type(dtype: str) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
