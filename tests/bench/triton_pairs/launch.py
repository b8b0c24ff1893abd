"""Launches prepared pairs once each, and checks their results: launch.py TARGET FOLDER...

PTX goes through CUDA's driver API, and a code object through HIP's module API, which has the same shape.
"""

import json
import sys
from ctypes import CDLL, addressof, byref, c_float, c_int, c_size_t, c_void_p
from pathlib import Path

import ml_dtypes  # noqa: F401 (teaches NumPy bfloat16)
import numpy

CUDA = {
    "load": "cuModuleLoadData",
    "function": "cuModuleGetFunction",
    "allocate": "cuMemAlloc_v2",
    "upload": "cuMemcpyHtoD_v2",
    "download": "cuMemcpyDtoH_v2",
    "launch": "cuLaunchKernel",
}
HIP = {
    "load": "hipModuleLoadData",
    "function": "hipModuleGetFunction",
    "allocate": "hipMalloc",
    "upload": "hipMemcpyHtoD",
    "download": "hipMemcpyDtoH",
    "launch": "hipModuleLaunchKernel",
}
MAX_DYNAMIC_SHARED_SIZE_BYTES = 8


class Gpu:
    def __init__(self, target):
        self.is_cuda = target.startswith("sm_")
        self.library, self.names = (CDLL("libcuda.so.1"), CUDA) if self.is_cuda else (CDLL("libamdhip64.so.6"), HIP)
        if self.is_cuda:
            self.call("cuInit", 0)
            self.call("cuCtxSetCurrent", self.create("cuDevicePrimaryCtxRetain", 0))

    def call(self, name, *arguments):
        name = self.names.get(name, name)
        status = getattr(self.library, name)(*arguments)
        assert status == 0, f"{name} returned {status}"

    def create(self, name, *arguments):
        handle = c_void_p()
        self.call(name, byref(handle), *arguments)
        return handle

    def copy_of(self, data):
        address = self.create("allocate", c_size_t(len(data)))
        self.call("upload", address, data, c_size_t(len(data)))
        return address


def pass_argument(gpu, folder, argument):
    match argument:
        case {"int": value}:
            return c_int(value)
        case {"float": value}:
            return c_float(value)
        case {"input": file}:
            return gpu.copy_of((folder / file).read_bytes())
        case {"output": file}:
            # These bytes are a NaN in every float type.
            return gpu.copy_of(b"\xff" * (folder / file).stat().st_size)


def check(gpu, folder, argument, address):
    expected = numpy.fromfile(folder / argument["output"], argument["type"])
    found = numpy.empty_like(expected)
    gpu.call("download", c_void_p(found.ctypes.data), address, c_size_t(found.nbytes))
    found, expected = found.astype(numpy.float64), expected.astype(numpy.float64)
    wrong = numpy.flatnonzero(~(abs(found - expected) <= argument["tolerance"] * abs(expected).max()))
    assert wrong.size == 0, (
        f"{folder.name}: {wrong.size} of the {found.size} values in {argument['output']} are wrong; "
        f"number {wrong[0]} is {found[wrong[0]]}, not {expected[wrong[0]]}"
    )


def run(gpu, folder, launch):
    module = gpu.create("load", (folder / launch["code"]).read_bytes())
    function = gpu.create("function", module, launch["kernel"].encode())
    if gpu.is_cuda:
        gpu.call("cuFuncSetAttribute", function, MAX_DYNAMIC_SHARED_SIZE_BYTES, launch["shared"])
    # Triton adds two pointers to scratch memory, which these kernels do not use.
    values = [pass_argument(gpu, folder, argument) for argument in launch["arguments"]] + [c_void_p(), c_void_p()]
    pointers = (c_void_p * len(values))(*map(addressof, values))
    gpu.call("launch", function, *launch["grid"], 1, launch["threads"], 1, 1, launch["shared"], None, pointers, None)
    for argument, value in zip(launch["arguments"], values, strict=False):
        if "output" in argument:
            check(gpu, folder, argument, value)


if __name__ == "__main__":
    target, *folders = sys.argv[1:]
    device = Gpu(target)
    for path in map(Path, folders):
        print(path.name, flush=True)
        run(device, path, json.loads((path / f"{target}.json").read_text()))
