"""The front of a policy that sees images or remembers: it turns observations into features.

The features are the observation's plain values as they came, a code for each image, and the state
of the memory. The rest of the policy takes them as any other policy takes its observation.
"""

import functools
import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt, model_validator

from maple_evo.archive.layers import Convolution, Dense, Gru, Layer, Shapes, shapes_of

VALUES = "values"  # all of the observation but the images that are not kept
MEMORY = "memory"  # the layer, and so also its state
NORMALISER, ORDER = "perception.normaliser", "perception.order"
CLIP = 10.0  # the layers see no normalised value beyond this

Width = Annotated[NonNegativeInt, Field(multiple_of=16)]  # whole vectors on any processor


class Description(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Stage(Description):
    """One of an image's convolutions."""

    patch: tuple[PositiveInt, PositiveInt]
    stride: PositiveInt
    filters: Annotated[Width, Field(gt=0)]


class Image(Description):
    start: NonNegativeInt  # its first value in the flat observation
    shape: tuple[PositiveInt, PositiveInt, PositiveInt]  # rows, columns, channels
    channels_first: bool  # in the observation
    stages: tuple[Stage, ...]
    code: Annotated[Width, Field(gt=0)]  # the width of the dense layer that follows them
    is_kept: bool = False  # its values are among the plain ones too

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def places(self) -> NDArray[np.int64]:
        """[rows, columns, channels]: where each value is in the flat observation"""
        rows, columns, channels = self.shape
        places = self.start + np.arange(self.size)
        if self.channels_first:
            return places.reshape(channels, rows, columns).transpose(1, 2, 0)
        return places.reshape(self.shape)

    def layers(self, name: str) -> list[Layer]:
        layers: list[Layer] = []
        source, shape = name, self.shape
        for number, stage in enumerate(self.stages):
            layer = Convolution(
                f"{name}.{number}", (source,), shape, stage.patch, stage.stride, stage.filters
            )
            layers.append(layer)
            source, shape = layer.name, layer.output_shape
            if min(shape) < 1:
                raise ValueError(f"a patch of {stage.patch} does not fit {layer.image}")
        return [*layers, Dense(f"{name}.code", (source,), math.prod(shape), self.code, "tanh")]


class Perception(Description):
    """docs/archive.md gives the forward pass."""

    observed: PositiveInt  # the width of the flat observation
    images: tuple[Image, ...] = ()
    memory: Width = 0  # the width of the GRU, if there is one

    @model_validator(mode="after")
    def _fits(self) -> Self:
        """The kernels check no bounds."""
        end = 0
        for image in self.images:
            if image.start < end or image.start + image.size > self.observed:
                raise ValueError("its images overlap, or lie outside the observation")
            image.layers("image")
            end = image.start + image.size
        return self

    @property
    def values(self) -> int:
        """How many of the observed values are plain ones."""
        return self.observed - sum(image.size for image in self.images if not image.is_kept)

    @property
    def learned(self) -> int:
        """How many features follow those values."""
        return sum(image.code for image in self.images) + self.memory

    @property
    def features(self) -> int:
        return self.values + self.learned

    @property
    def inputs(self) -> dict[str, int]:
        """What the layers read of the observation, with the widths, in the sequence of `order`."""
        widths = {f"image{number}": image.size for number, image in enumerate(self.images)}
        return widths | ({VALUES: self.values} if self.values else {})

    @property
    def order(self) -> NDArray[np.int64]:
        """The places of the `inputs` in the flat observation"""
        return _order(self)

    @property
    def value_places(self) -> NDArray[np.int64]:
        return self.order[len(self.order) - self.values :]

    @property
    def layers(self) -> tuple[Layer, ...]:
        return _layers(self)

    @property
    def outputs(self) -> tuple[str, ...]:
        """The layers whose outputs are the `learned` features."""
        return tuple(layer.name for layer in self.layers if not isinstance(layer, Convolution))

    @property
    def parts(self) -> Shapes:
        """The matrices in its stretch of a policy's flat vector, in order."""
        return shapes_of(self.layers) | {NORMALISER: (2, self.observed)}

    @property
    def size(self) -> int:
        return sum(map(math.prod, self.parts.values()))

    def plain(self) -> dict[str, Any]:
        """All that a back end needs besides the arrays, as plain data."""
        return {
            "inputs": self.inputs,
            "clip": CLIP,
            "layers": [asdict(layer) for layer in self.layers],
            "outputs": self.outputs,
            "memory": self.memory,
        }

    def arrays(self, parts: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        """Its own among a policy's `parts`, and its `order`."""
        return {name: parts[name] for name in self.parts} | {ORDER: self.order}


@functools.lru_cache(maxsize=64)
def _order(perception: Perception) -> NDArray[np.int64]:
    in_images = [image.places.ravel() for image in perception.images]
    is_value = np.ones(perception.observed, np.bool_)
    for image, places in zip(perception.images, in_images, strict=True):
        is_value[places] = image.is_kept
    return np.concatenate([*in_images, np.flatnonzero(is_value)])


@functools.lru_cache(maxsize=64)
def _layers(perception: Perception) -> tuple[Layer, ...]:
    layers: list[Layer] = []
    present = [VALUES] if perception.values else []
    for name, image in zip(perception.inputs, perception.images, strict=False):
        layers += image.layers(name)
        present.append(layers[-1].name)
    if perception.memory:
        inputs = perception.features - perception.memory
        layers.append(Gru(MEMORY, tuple(present), inputs, perception.memory))
    return tuple(layers)
