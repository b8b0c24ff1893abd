// Making, launching, changing and reading graphs.
#pragma once

#include "launches.h"

using Graph = GPU(Graph_t);
using Executable = GPU(GraphExec_t);

// Its kernels are dealt to the streams, which fork at the start and join at the end.
inline Graph graph_of(int kernels, const std::vector<Stream>& streams, int* values, int amount) {
    const int branches = streams.size();
    GPU(Event_t) event;
    Graph graph;
    const auto order = [&](Stream earlier, Stream later) {
        CALL(EventRecord, event, earlier), CALL(StreamWaitEvent, later, event, 0);
    };
    CALL(EventCreateWithFlags, &event, GPU(EventDisableTiming));
    CALL(StreamBeginCapture, streams[0], GPU(StreamCaptureModeGlobal));
    for (int branch = 1; branch < branches; branch++) order(streams[0], streams[branch]);
    for (int node = 0; node < kernels; node++) {
        add<<<1, 1, 0, streams[node % branches]>>>(values + node % branches, amount);
    }
    for (int branch = 1; branch < branches; branch++) order(streams[branch], streams[0]);
    CALL(StreamEndCapture, streams[0], &graph);
    CALL(EventDestroy, event);
    return graph;
}

inline std::vector<GPU(GraphNode_t)> nodes_of(Graph graph, size_t count) {
    std::vector<GPU(GraphNode_t)> nodes(count);
    CALL(GraphGetNodes, graph, nodes.data(), &count);
    return nodes;
}

// Of one launch, after `change` has been given the executable and a number that changes each time.
template <typename Change> void launch_row(const std::string& name, Graph graph, Stream stream, Change change) {
    Executable executable;
    int turn = 0;
    CALL(GraphInstantiateWithFlags, &executable, graph, 0);
    queueing_row(name, 1, stream, [&] { change(executable, turn++), CALL(GraphLaunch, executable, stream); });
    CALL(GraphExecDestroy, executable);
}

inline void graph_launch_rows(Stream stream, int* values) {
    const auto nothing = [](Executable, int) {};
    const Graph lines[] = {graph_of(500, {stream}, values, 1), graph_of(500, {stream}, values, 2)};
    launch_row("Launch a graph of 10 kernels", graph_of(10, {stream}, values, 1), stream, nothing);
    launch_row("Launch a graph of 500 kernels", lines[0], stream, nothing);

    const std::vector<Stream> streams = {stream, new_stream(), new_stream(), new_stream()};
    const Graph branches = graph_of(500, streams, values, 1);
    for (int branch = 1; branch < 4; branch++) CALL(StreamDestroy, streams[branch]);
    launch_row("Launch 500 kernels in four branches", branches, stream, nothing);

    const auto nodes = nodes_of(lines[0], 500);
    launch_row("Set the parameters of 10 of 500 kernels, and launch", lines[0], stream, [&](auto executable, int turn) {
        void* arguments[] = {&values, &turn};
        GPU(KernelNodeParams) kernel = {};
        kernel.func = reinterpret_cast<void*>(add), kernel.kernelParams = arguments;
        kernel.gridDim = kernel.blockDim = dim3(1);
        for (int node = 0; node < 500; node += 50) CALL(GraphExecKernelNodeSetParams, executable, nodes[node], &kernel);
    });
    launch_row("Update all 500 from another graph, and launch", lines[0], stream, [&](auto executable, int turn) {
        require(update_graph(executable, lines[1 - turn % 2]));
    });
    row("Instantiate 500 kernels, launch, and destroy", 1, stream, [&] {
        Executable executable;
        CALL(GraphInstantiateWithFlags, &executable, lines[0], 0), CALL(GraphLaunch, executable, stream);
        CALL(StreamSynchronize, stream), CALL(GraphExecDestroy, executable);
    });
}

// Each cost is for one node, so a larger graph shows what is not linear.
inline void graph_edit_rows(Stream stream, int* values) {
    for (const int count : {100, 5000}) {
        const auto name = [&](const char* start) { return start + (" of " + std::to_string(count)); };
        const auto capture = [&] { return graph_of(count, {stream}, values, 1); };
        row(name("Capture a kernel"), [&] { return timed([&] { CALL(GraphDestroy, capture()); }) / count; });
        const auto for_each_node = [&](auto call) {
            const Graph graph = capture();
            const auto nodes = nodes_of(graph, count);
            const double cost = timed([&] { std::for_each(nodes.begin(), nodes.end(), call); });
            CALL(GraphDestroy, graph);
            return cost / count;
        };
        row(name("Get the dependents of a node"), [&] { return for_each_node(dependents); });
        row(name("Get the parameters of a kernel"), [&] {
            GPU(KernelNodeParams) kernel;
            return for_each_node([&](auto node) { CALL(GraphKernelNodeGetParams, node, &kernel); });
        });
        row(name("Destroy a node"), [&] { return for_each_node([](auto node) { CALL(GraphDestroyNode, node); }); });
    }
}
