"""The kinds of layer. Each has a name, reads values by their names, and owns some matrices."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Shapes = dict[str, tuple[int, int]]
Activation = Literal["tanh", "linear"]


@dataclass(frozen=True)
class _Weighted:
    name: str
    reads: tuple[str, ...]  # x is these values, side by side

    @property
    def weight(self) -> str:
        return f"{self.name}.weight"

    @property
    def bias(self) -> str:
        return f"{self.name}.bias"


@dataclass(frozen=True)
class Dense(_Weighted):
    """activation(x @ weight + bias)"""

    inputs: int  # the width of x
    outputs: int
    activation: Activation
    kind: Literal["dense"] = "dense"  # tells the kinds apart once a layer is plain data

    @property
    def shapes(self) -> Shapes:
        return {self.weight: (self.inputs, self.outputs), self.bias: (1, self.outputs)}


@dataclass(frozen=True)
class Convolution(_Weighted):
    """relu(patch @ weight + bias) for each patch of x, without padding.

    x, a patch and the output are all laid out as [rows, columns, channels].
    """

    image: tuple[int, int, int]  # the shape of x
    patch: tuple[int, int]  # rows and columns
    stride: int
    filters: int
    kind: Literal["convolution"] = "convolution"

    @property
    def output_shape(self) -> tuple[int, int, int]:
        rows = (self.image[0] - self.patch[0]) // self.stride + 1
        columns = (self.image[1] - self.patch[1]) // self.stride + 1
        return rows, columns, self.filters

    @property
    def shapes(self) -> Shapes:
        patch_size = self.patch[0] * self.patch[1] * self.image[2]
        return {self.weight: (patch_size, self.filters), self.bias: (1, self.filters)}


@dataclass(frozen=True)
class Gru(_Weighted):
    """A gated recurrent unit (Cho et al. 2014) in torch's form. Its state h is its last output.

    With x @ weight + bias = [xr, xz, xn] and h @ state_weight + state_bias = [hr, hz, hn]:
    n = tanh(xn + σ(xr + hr) hn), and the output is n + σ(xz + hz) (h - n).
    """

    inputs: int
    outputs: int
    kind: Literal["gru"] = "gru"

    @property
    def shapes(self) -> Shapes:
        gates = 3 * self.outputs
        return {
            self.weight: (self.inputs, gates),
            self.bias: (1, gates),
            f"{self.name}.state_weight": (self.outputs, gates),
            f"{self.name}.state_bias": (1, gates),
        }


Layer = Dense | Convolution | Gru


def shapes_of(layers: Sequence[Layer]) -> Shapes:
    return {name: shape for layer in layers for name, shape in layer.shapes.items()}
