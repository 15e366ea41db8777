"""Watches what would cross between the host and a GPU, while the CPU's tensors stand in for it."""

import sys
from collections import Counter

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

READS = {
    "__array__", "__bool__", "__float__", "__index__", "__int__", "cpu", "item", "numpy", "tolist",
}  # fmt: skip
SIZED_BY_VALUES = {"nonzero", "masked_select", "unique", "argwhere"}
INDEXING = {"__getitem__", "__setitem__"}
TAKING_ARRAYS = {"as_tensor", "asarray", "tensor"}
FACTORIES = {"arange", "empty", "full", "ones", "rand", "randint", "randn", "randperm", "zeros"}


class Crossings(TorchFunctionMode):
    """`waits` counts where the host would wait for the GPU. `faults` would raise on a real one."""

    def __init__(self):
        super().__init__()
        self.waits, self.faults = Counter(), set()

    def __torch_function__(self, function, types, arguments=(), keys=None):
        name, keys = function.__name__, keys or {}
        given = tree_leaves((arguments, keys))
        is_masked = name in INDEXING and any(
            torch.is_tensor(index) and index.dtype == torch.bool
            for index in tree_leaves(arguments[1])
        )
        if name in READS | SIZED_BY_VALUES or is_masked:
            helper, caller = _callers()
            if name == "__array__" or (name == "numpy" and helper not in ("on_host", "mapped")):
                self.faults.add(f"{caller} takes a tensor for an array")
            elif helper != "mapped":  # which is how a kernel gets the stand-in's memory
                self.waits[caller] += 1
        elif name not in TAKING_ARRAYS and any(isinstance(each, np.ndarray) for each in given):
            self.faults.add(f"{_callers()[1]} gives an array to {name}")
        elif name in FACTORIES and "device" not in keys:
            self.faults.add(f"{_callers()[1]} calls {name} without a device")
        return function(*arguments, **keys)


def _callers():
    """-> our innermost function, and the innermost that is not a helper in arrays.py"""
    frame, ours = sys._getframe(), []
    while frame:
        if frame.f_globals.get("__name__", "").startswith("maple_evo"):
            ours.append(frame.f_code)
        frame = frame.f_back
    caller = next(code for code in ours if not code.co_filename.endswith("arrays.py"))
    return ours[0].co_name, caller.co_qualname.partition(".<")[0]
