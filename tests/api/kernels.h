// Launches the kernels of the program's own file through the driver.

#pragma once

#include "check.h"

// A new context with this file's kernels in it.
struct Kernels {
    Context context;
    CUmodule module;

    explicit Kernels(CUdevice device = 0) : context(device) {
        // nvcc puts the file's fatbin under this label.
        const void* fatbin;
        asm("lea fatbinData(%%rip), %0" : "=r"(fatbin));
        OK(cuModuleLoadData(&module, fatbin));
    }
    CUfunction operator[](const char* name) const { return GET(CUfunction, cuModuleGetFunction, module, name); }
};

struct Shape {
    unsigned blocks = 1, threads = 1, shared = 0;
    CUstream stream = nullptr;
};

template <class... Arguments>
static CUresult launch(CUfunction function, Shape shape, Arguments... arguments) {
    void* pointers[] = {&arguments..., nullptr};
    return cuLaunchKernel(function, shape.blocks, 1, 1, shape.threads, 1, 1, shape.shared, shape.stream, pointers, 0);
}
