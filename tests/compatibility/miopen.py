"""Calls MIOpen directly on PyTorch's tensors, as the yardstick for cuDNN's convolutions."""

import ctypes
import functools
from ctypes import byref, c_float, c_int, c_size_t, c_uint64, c_void_p

import torch

DIRECTIONS = ["Forward", "BackwardData", "BackwardWeights"]
TYPES = {torch.float16: 0, torch.float32: 1}
DIRECT, WINOGRAD = 1, 3


class Solution(ctypes.Structure):
    _fields_ = [("time", c_float), ("workspace", c_size_t), ("number", c_uint64), ("algorithm", c_int)]


def call(function, *arguments, prefix="miopen"):
    """Carmine's cuDNN must have loaded the library."""
    status = getattr(ctypes.CDLL("libMIOpen.so.1"), prefix + function)(*arguments)
    assert status == 0, (function, status)


def create(kind):
    call(f"Create{kind}", byref(made := c_void_p()))
    return made


@functools.cache
def handle():
    return create("")


def describe(tensor):
    call("Set4dTensorDescriptor", descriptor := create("TensorDescriptor"), TYPES[tensor.dtype], *tensor.shape)
    return descriptor, c_void_p(tensor.data_ptr())


def solutions(direction, x, w, y, stride):
    """A function for each that immediate mode offers."""
    how, padding = create("ConvolutionDescriptor"), w.shape[2] // 2
    call("InitConvolutionDescriptor", how, 0, padding, padding, stride, stride, 1, 1)
    call("SetConvolutionGroupCount", how, x.shape[1] // w.shape[1])
    a, b, result = map(describe, [(w, x, y), (y, w, x), (y, x, w)][DIRECTIONS.index(direction)])
    count, found = c_size_t(), (Solution * 16)()
    call(f"Convolution{direction}GetSolution", handle(), a[0], b[0], how, result[0], c_size_t(16), byref(count), found)

    def run(solution):
        workspace = torch.empty(solution.workspace, dtype=torch.uint8, device="cuda")
        space = c_void_p(workspace.data_ptr()), c_size_t(solution.workspace)
        call(f"Convolution{direction}Immediate", handle(), *a, *b, how, *result, *space, c_uint64(solution.number))
        # CUDA knows nothing of this work.
        call("DeviceSynchronize", prefix="hip")

    # Debian's build lacks the Winograd kernels that it offers, and its naive one has a chance only with narrow groups.
    skipped = [WINOGRAD] if x.shape[1] > w.shape[1] else [WINOGRAD, DIRECT]
    return [functools.partial(run, each) for each in found[: count.value] if each.algorithm not in skipped]
