// The runtime's and the driver's part of the call benchmark, built as CUDA and as native HIP. Its arguments are a small
// and a large build of module.cu.

#include "graphs.h"
#include "memory.h"

int main(int, char** modules) {
    int* values = device_memory<int>(4);
    add<<<1, 1>>>(values, 1);
    CALL(DeviceSynchronize);
    const double start = now(CLOCK_PROCESS_CPUTIME_ID);
    row("From the start to the end of the first kernel", [&] { return start; });

    const Stream stream = new_stream();
    launch_rows(stream, values, contents(modules[1]));
    stream_rows(stream, values);
    synchronisation_rows(stream, values);
    event_rows(stream, values);
    copy_rows(stream);
    allocation_rows(stream);
    mapping_rows();
    managed_rows(stream);
    texture_rows(stream);
    module_row("1 kernel", stream, values, contents(modules[1]));
    module_row("256 kernels", stream, values, contents(modules[2]));
    graph_launch_rows(stream, values);
    graph_edit_rows(stream, values);
}
