"""Counts a generation's kernels, arithmetic and bytes, with the CPU's tensors as the GPU's."""

from collections import Counter
from typing import Any
from unittest import mock

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import flop_registry

from maple_evo.config.load import load_config
from maple_evo.pool.pool import Pool
from maple_evo.pool.scheduler import Ranks
from maple_evo.rl_inner.rollouts.gpu.kernel import Kernel
from maple_evo.seeds import Seeds

# An H100's: the least that a kernel takes, its memory's rate, and half its float32 peak.
KERNEL_SECONDS, BYTES_PER_SECOND, OPERATIONS_PER_SECOND = 2e-6, 3e12, 3e13
HEADER = ["A generation of", "Steps", "Kernels", "Operations", "Bytes", "Estimated seconds"]
GATHERS = ("index", "index_select", "gather")  # read no more than they write


class Counts(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.totals: Counter[str] = Counter()

    def __torch_dispatch__(
        self, function: Any, types: Any, arguments: Any = (), keys: Any = None
    ) -> Any:
        result = function(*arguments, **keys or {})
        name, formula = function.overloadpacket.__name__, flop_registry.get(function.overloadpacket)
        if not function.is_view and "empty" not in name and "view" not in name:
            touched = [result, result] if name in GATHERS else [arguments, result]
            self.add(_bytes(touched), formula(*arguments, out_val=result) if formula else 0)
        return result

    def add(self, moved: int, operations: int) -> None:
        seconds = max(KERNEL_SECONDS, moved / BYTES_PER_SECOND, operations / OPERATIONS_PER_SECOND)
        self.totals.update(kernels=1, bytes=moved, operations=operations, seconds=seconds)


def _bytes(nested: Any) -> int:
    tensors = filter(torch.is_tensor, tree_leaves(nested))
    return sum(min(tensor.nbytes, tensor.untyped_storage().nbytes()) for tensor in tensors)


def row(task: str, method: str) -> list[str]:
    """The first generation. A task's own kernel counts for reading and writing its worlds."""
    config, folder = load_config({"env": task, "method": method, "device": "cuda"})
    ranks, counts, launch = Ranks(), Counts(), Kernel.__call__
    ranks.local.start(config.env, folder)
    spec = ranks.local.env.spec
    running = config.resolved(spec).method.build(spec, Seeds(0))
    pool = Pool(ranks, running.plans, "cuda")
    pool.build("cuda", {})

    def counted(kernel: Kernel, worlds: int, tensors: Any) -> None:
        outputs, states, choices, _recorded, sums = tensors
        counts.add(2 * _bytes((outputs, states, choices, sums)), 0)
        with torch._C._DisableTorchDispatch():
            launch(kernel, worlds, tensors)

    with mock.patch.object(Kernel, "__call__", counted), counts:
        running.generation(pool, Seeds(0, 1))
    totals = counts.totals
    return [
        f"`{method}` on `{task}`",
        f"{pool.steps / 1e6:.1f} M",
        f"{totals['kernels']:,}",
        f"{totals['operations'] / 1e12:.1f} T",
        f"{totals['bytes'] / 1e9:.0f} GB",
        f"{totals['seconds']:.2f}",
    ]
