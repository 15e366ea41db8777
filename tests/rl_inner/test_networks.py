"""The compiled passes against plain torch."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from maple_evo.archive.policy import dense_shapes
from maple_evo.rl_inner.kernels.simd import LINEAR, RELU, TANH
from maple_evo.rl_inner.learners.compiled import CompiledStack
from maple_evo.rl_inner.learners.stack import initial
from maple_evo.rl_inner.tensors.networks import Networks


def stack_of(sizes, count):
    shapes = dense_shapes("before", (1, 2)) | dense_shapes("f", sizes)
    return CompiledStack(initial(shapes, count, np.random.default_rng(0), 2, {}), "cpu")


@given(
    st.lists(st.sampled_from([1, 3, 5, 16, 17, 64, 96, 130]), min_size=2, max_size=4),
    st.sampled_from([1, 5, 64, 65, 200]),
    st.integers(1, 3),
    st.sampled_from([LINEAR, TANH, RELU]),
    st.sampled_from(["trained", "frozen"]),
    st.booleans(),
)
def test_compiled_passes_give_torchs_outputs_and_gradients(
    sizes, batch, count, finish, view, wants_input
):
    networks, rng = getattr(stack_of(sizes, count), view), torch.Generator().manual_seed(0)
    layers = tuple((f"f.{n}", finish) for n in range(len(sizes) - 1))
    x = torch.randn(count, batch, sizes[0], generator=rng).requires_grad_(wants_input)
    dy = torch.randn(count, batch, sizes[-1], generator=rng)
    results = []
    for function in (networks.apply, Networks(networks.flat, networks.shapes).apply):
        y, leaves = function(layers, x), [t for t in (networks.flat, x) if t.requires_grad]
        results.append([y, *(torch.autograd.grad(y, leaves, dy) if leaves else ())])
    torch.testing.assert_close(*results, atol=2e-4, rtol=2e-4)


def test_an_input_of_another_shape_never_reaches_the_kernel():
    with pytest.raises(ValueError, match="does not fit"):
        stack_of((3, 2), 2).frozen.mlp("f", torch.zeros(2, 5, 4), TANH)
