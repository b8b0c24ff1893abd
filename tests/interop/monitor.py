"""Asks NVML, through NVIDIA's own binding, and holds the answers against the CUDA driver's."""

import ctypes
import os
import uuid
from pathlib import Path

import pynvml as nvml


def fails(code, function, *arguments):
    try:
        function(*arguments)
    except nvml.NVMLError as error:
        return error.value == code
    return False


def ask(name, answer, *arguments):
    assert getattr(cuda, name)(ctypes.byref(answer), *arguments) == 0, name
    return answer


nvml.nvmlInit()
devices = [nvml.nvmlDeviceGetHandleByIndex(index) for index in range(nvml.nvmlDeviceGetCount())]
names = [nvml.nvmlDeviceGetName(device) for device in devices]
assert nvml.nvmlDeviceGetComputeRunningProcesses(devices[1]) == []
# A program must still be able to fork.
assert "libamdhip64" not in Path("/proc/self/maps").read_text()

cuda = ctypes.CDLL("libcuda.so.1")
assert cuda.cuInit(0) == 0
assert ask("cuDeviceGetCount", ctypes.c_int()).value == len(devices) == 2
version = ask("cuDriverGetVersion", ctypes.c_int()).value
assert nvml.nvmlSystemGetCudaDriverVersion() == nvml.nvmlSystemGetCudaDriverVersion_v2() == version
assert nvml.nvmlSystemGetNVMLVersion() == f"{version // 1000}.{nvml.nvmlSystemGetDriverVersion()}"

for index, device in enumerate(devices):
    assert names[index] == ask("cuDeviceGetName", ctypes.create_string_buffer(96), 96, index).value.decode()
    identity = f"GPU-{uuid.UUID(bytes=ask('cuDeviceGetUuid', ctypes.create_string_buffer(16), index).raw)}"
    assert nvml.nvmlDeviceGetUUID(device) == identity
    assert nvml.nvmlDeviceGetIndex(nvml.nvmlDeviceGetHandleByUUID(identity)) == index
    bus_id = ask("cuDeviceGetPCIBusId", ctypes.create_string_buffer(16), 16, index).value.decode()
    assert nvml.nvmlDeviceGetPciInfo(device).busId == f"0000{bus_id}"
    assert nvml.nvmlDeviceGetIndex(nvml.nvmlDeviceGetHandleByPciBusId(bus_id)) == index
    old_pci_info = ctypes.create_string_buffer(b"\xff" * 68)
    assert ctypes.CDLL("libnvidia-ml.so.1").nvmlDeviceGetPciInfo(device, old_pci_info) == 0
    assert old_pci_info.value.decode() == bus_id and old_pci_info.raw[52:68] == b"\xff" * 16
    capability = tuple(ask("cuDeviceGetAttribute", ctypes.c_int(), which, index).value for which in (75, 76))
    assert nvml.nvmlDeviceGetCudaComputeCapability(device) == capability
    assert nvml.nvmlDeviceGetMemoryInfo(device).total == ask("cuDeviceTotalMem_v2", ctypes.c_size_t(), index).value
    assert nvml.nvmlDeviceGetComputeMode(device) == nvml.NVML_COMPUTEMODE_DEFAULT
    assert nvml.nvmlDeviceGetCurrPcieLinkGeneration(device) == nvml.nvmlDeviceGetMaxPcieLinkGeneration(device) == 4
    assert nvml.nvmlDeviceGetCurrPcieLinkWidth(device) == nvml.nvmlDeviceGetMaxPcieLinkWidth(device) == 16

ask("cuCtxCreate_v2", ctypes.c_void_p(), 0, 1)
before = nvml.nvmlDeviceGetMemoryInfo(devices[1])
ask("cuMemAlloc_v2", ctypes.c_uint64(), ctypes.c_size_t(64 << 20))
after = nvml.nvmlDeviceGetMemoryInfo(devices[1], version=nvml.nvmlMemory_v2)
assert after.used >= before.used + (64 << 20)
assert after.used + after.free + after.reserved == after.total
(process,) = nvml.nvmlDeviceGetComputeRunningProcesses(devices[1])
assert (process.pid, process.usedGpuMemory) == (os.getpid(), after.used)
assert "python" in nvml.nvmlSystemGetProcessName(process.pid)
# The first version, which PyTorch calls, has records of two words.
count, words = ctypes.c_uint(2), (ctypes.c_uint64 * 4)()
first_version = ctypes.CDLL("libnvidia-ml.so.1").nvmlDeviceGetComputeRunningProcesses
assert first_version(devices[1], ctypes.byref(count), words) == 0
assert (count.value, words[0] % 2**32, *words[1:]) == (1, os.getpid(), after.used, 0, 0)

links, energy = nvml.nvmlDeviceGetFieldValues(
    devices[0], [nvml.NVML_FI_DEV_NVLINK_LINK_COUNT, nvml.NVML_FI_DEV_TOTAL_ENERGY_CONSUMPTION]
)
assert (links.nvmlReturn, links.value.uiVal, energy.nvmlReturn) == (0, 0, nvml.NVML_ERROR_NOT_SUPPORTED)

# The emulated GPUs have no sensors.
assert fails(nvml.NVML_ERROR_NOT_SUPPORTED, nvml.nvmlDeviceGetTemperatureV, devices[0], nvml.NVML_TEMPERATURE_GPU)
assert fails(nvml.NVML_ERROR_NOT_SUPPORTED, nvml.nvmlDeviceGetUtilizationRates, devices[0])
assert fails(nvml.NVML_ERROR_NOT_SUPPORTED, nvml.nvmlDeviceGetMigMode, devices[0])
assert fails(nvml.NVML_ERROR_INVALID_ARGUMENT, nvml.nvmlDeviceGetHandleByIndex, 2)
assert fails(nvml.NVML_ERROR_NOT_FOUND, nvml.nvmlDeviceGetHandleByUUID, "GPU-0")
assert fails(nvml.NVML_ERROR_ARGUMENT_VERSION_MISMATCH, nvml.nvmlDeviceGetMemoryInfo, devices[0], 1)
nvml.nvmlShutdown()
assert fails(nvml.NVML_ERROR_UNINITIALIZED, nvml.nvmlDeviceGetCount)
