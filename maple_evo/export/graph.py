"""One agent as an ONNX graph, from a flat observation to the environment's own action."""

from collections.abc import Mapping
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from onnx import checker, helper, numpy_helper

from maple_evo.envs.spec import BoxActions, DiscreteActions, Role

OPSET, IR_VERSION = 17, 8  # ONNX 1.12's, so that older runtimes load it


class _Graph:
    def __init__(self, arrays: Mapping[str, Any]) -> None:
        self.arrays = arrays
        self.nodes: list[Any] = []
        self.constants: dict[str, Any] = {}

    def op(self, kind: str, *inputs: Any, name: str = "", **attributes: Any) -> str:
        """An input is the name of a value or of one of the agent's arrays, or a constant."""
        names = [
            own if isinstance(own, str) else f"c{len(self.nodes)}_{n}"
            for n, own in enumerate(inputs)
        ]
        for key, own in zip(names, inputs, strict=True):
            if key in self.arrays or not isinstance(own, str):
                self.constants[key] = np.asarray(self.arrays.get(key, own))
        name = name or f"{kind.lower()}{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [name], **attributes))
        return name

    def layer(self, name: str, x: str) -> str:
        return self.op("Gemm", x, f"{name}.weight", f"{name}.bias")

    def network(self, name: str, x: str, first: int = 0) -> str:
        x = self.layer(f"{name}.{first}", x)
        if f"{name}.{first + 1}.bias" in self.arrays:
            return self.network(name, self.op("Tanh", x), first + 1)
        return x

    def plan(self, x: str, mode: str) -> str:
        if mode == "random":  # equal drives, for a batch of any size
            shape = (len(self.arrays["mean"]), len(self.arrays["preference.0.weight"]))
            drive = self.op("MatMul", x, np.zeros(shape, np.float32))
        else:
            drive = self.network("planner", x)
        alpha = self.op("Add", self.op("Softplus", drive), np.float32(1))
        return self.op("Div", alpha, self.op("ReduceSum", alpha, [1]), name="preference")

    def choices(self, logits: str, actions: DiscreteActions) -> str:
        legal = self.op("Where", "mask", logits, np.float32(-np.inf))
        chosen = [
            self.op("ArgMax", self.op("Slice", legal, [start], [stop], [1]), axis=1)
            for start, stop in pairwise(accumulate(actions.groups, initial=0))
        ]
        return self.op("Add", self.op("Concat", *chosen, axis=1), actions.starts)

    def values(self, drive: str, actions: BoxActions) -> str:
        low, high = np.array(actions.low), np.array(actions.high)
        middle, half, low, high = np.array(
            [(high + low) / 2, (high - low) / 2, low, high], np.float32
        )
        scaled = self.op("Add", self.op("Mul", self.op("Tanh", drive), half), middle)
        bounded = self.op("Min", self.op("Max", scaled, low), high)
        return self.op("Round", bounded) if "int" in actions.dtype else bounded


def onnx_model(arrays: Mapping[str, Any], role: Role, planner: str | None, name: str) -> bytes:
    """`arrays` are those of the agent's NumPy file."""
    graph, actions = _Graph(arrays), role.actions
    inputs = [_port("observation", "float32", role.observation_size)]
    outputs = [_port("action", actions.dtype, *actions.shape)]
    x = graph.op("Mul", graph.op("Sub", "observation", "mean"), "scale")
    if planner:
        preference, objectives = graph.plan(x, planner), len(arrays["preference.0.weight"])
        outputs.append(_port(preference, "float32", objectives))
        if planner == "same":
            preference = "agreed_preference"
            inputs.append(_port(preference, "float32", objectives))
        both = graph.layer("actor.0", x), graph.layer("preference.0", preference)
        x = graph.op("Tanh", graph.op("Concat", *both, axis=1))
    drive = graph.network("actor", x, first=int(bool(planner)))
    if isinstance(actions, DiscreteActions):
        inputs.append(_port("mask", "bool", actions.size))
        flat = graph.choices(drive, actions)
    else:
        flat = graph.values(drive, actions)
    shaped = graph.op("Reshape", flat, [-1, *actions.shape])
    graph.op("Cast", shaped, name="action", to=outputs[0].type.tensor_type.elem_type)

    constants = [numpy_helper.from_array(own, key) for key, own in graph.constants.items()]
    model = helper.make_model(
        helper.make_graph(graph.nodes, name, inputs, outputs, constants),
        producer_name="maple-evo",
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid("", OPSET)],
    )
    checker.check_model(model, full_check=True)
    return model.SerializeToString()


def _port(name: str, dtype: str, *shape: int) -> Any:
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, kind, ["batch", *shape])
