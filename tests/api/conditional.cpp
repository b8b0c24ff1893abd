// Conditional nodes, and child graphs that are moved into their node.

#include "gate.h"
#include "graph.h"

#include <thread>

// Lowers the second word by one, and sets a condition to what it was.
static const char* ptx = R"(.version 8.3
    .target sm_75
    .address_size 64
    .extern .func cudaGraphSetConditional(.param .b64 handle, .param .b32 value);
    .visible .entry count_down(.param .u64 words, .param .u64 condition) {
        .reg .b64 place, handle;
        .reg .b32 value;
        .param .b64 first;
        .param .b32 second;
        ld.param.u64 place, [words];
        ld.param.u64 handle, [condition];
        atom.global.add.u32 value, [place+4], -1;
        st.param.b64 [first], handle;
        st.param.b32 [second], value;
        call.uni cudaGraphSetConditional, (first, second);
        ret;
    })";

struct Branching : Bench {
    CUmodule module = GET(CUmodule, cuModuleLoadData, ptx);
    CUfunction count_down = GET(CUfunction, cuModuleGetFunction, module, "count_down");
    CUgraph graph = new_graph();
    CUgraphNode node = nullptr;

    CUgraphConditionalHandle condition(unsigned initial = 0, unsigned flags = 0) {
        return GET(CUgraphConditionalHandle, cuGraphConditionalHandleCreate, graph, context, initial, flags);
    }

    CUgraphNode add_setter(CUgraph to, CUgraphConditionalHandle handle, Nodes after = {}) {
        void* pointers[] = {&words, &handle};
        const CUDA_KERNEL_NODE_PARAMS kernel = {count_down, 1, 1, 1, 1, 1, 1, 0, pointers};
        return GET(CUgraphNode, cuGraphAddKernelNode, to, after.data(), after.size(), &kernel);
    }

    // Like `add`, but leaves the second word alone.
    CUgraphNode add_digit(CUgraph to, unsigned with, Nodes after = {}) {
        CUDA_KERNEL_NODE_PARAMS first_only = kernel(with);
        first_only.blockDimX = 1;
        return GET(CUgraphNode, cuGraphAddKernelNode, to, after.data(), after.size(), &first_only);
    }

    CUgraph* add_bodies(CUgraph to, CUDA_CONDITIONAL_NODE_PARAMS wanted, Nodes after = {}) {
        CUgraphNodeParams any = {CU_GRAPH_NODE_TYPE_CONDITIONAL};
        any.conditional = wanted;
        any.conditional.ctx = context;
        OK(add_node(&node, to, after, any));
        return any.conditional.phGraph_out;
    }

    // It appends a 7 for each that the second word holds, and one more.
    CUgraphExec sevens() {
        const auto again = condition(1, CU_GRAPH_COND_ASSIGN_DEFAULT);
        const CUgraph body = add_bodies(graph, {again, CU_GRAPH_COND_TYPE_WHILE, 1})[0];
        add_digit(body, 7, {add_setter(body, again)});
        const CUgraphExec executable = instantiate(graph);
        EQUAL(run_from(1, executable), 77u);
        OK(cuMemcpyHtoD(words, Words{0, 1}.data(), 8));
        OK(cuCtxSynchronize());
        return executable;
    }

    void append(unsigned with, CUstream in) {
        digit = with;
        OK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, in, arguments, nullptr));
    }

    unsigned run_from(unsigned count, CUgraphExec executable) {
        OK(cuMemcpyHtoDAsync(words, Words{0, count}.data(), 8, stream));
        OK(cuGraphLaunch(executable, stream));
        OK(cuStreamSynchronize(stream));
        return to_host(words, 1)[0];
    }
};

TEST(if_and_switch_run_the_body_that_a_kernel_chose) {
    const struct {
        CUgraphConditionalNodeType type;
        unsigned bodies;
        Words results;
    } choices[] = {{CU_GRAPH_COND_TYPE_IF, 1, {9, 19, 19}},
                   {CU_GRAPH_COND_TYPE_IF, 2, {29, 19, 19}},
                   {CU_GRAPH_COND_TYPE_SWITCH, 3, {19, 29, 39, 9}}};
    Branching bench;
    for (const auto& [type, count, results] : choices) {
        const CUgraph graph = bench.graph = new_graph();
        const auto handle = bench.condition();
        CUgraph* bodies = bench.add_bodies(graph, {handle, type, count}, {bench.add_setter(graph, handle)});
        EQUAL(type_of(bench.node), CU_GRAPH_NODE_TYPE_CONDITIONAL);
        for (unsigned i = 0; i < count; i++) bench.add_digit(bodies[i], i + 1);
        bench.add_digit(graph, 9, {bench.node});
        const CUgraphExec executable = instantiate(graph);
        for (unsigned value = 0; value < results.size(); value++) {
            EQUAL(bench.run_from(value, executable), results[value]);
        }
    }
}

TEST(a_loop_starts_from_its_default_at_every_launch) {
    Branching bench;
    const auto again = bench.condition(1, CU_GRAPH_COND_ASSIGN_DEFAULT);
    const CUgraph body = bench.add_bodies(bench.graph, {again, CU_GRAPH_COND_TYPE_WHILE, 1})[0];
    const CUgraphNode setter = bench.add_setter(body, again);
    OK(cuStreamBeginCaptureToGraph(bench.stream, body, &setter, nullptr, 1, CU_STREAM_CAPTURE_MODE_GLOBAL));
    bench.digit = 7;
    OK(cuLaunchKernel(bench.function, 1, 1, 1, 1, 1, 1, 0, bench.stream, bench.arguments, nullptr));
    CHECK(GET_LAST(CUgraph, cuStreamEndCapture, bench.stream) == body);

    CUgraph clone;
    FAILS(CUDA_ERROR_NOT_SUPPORTED, cuGraphClone(&clone, bench.graph));
    const CUgraphExec executable = instantiate(bench.graph);
    OK(cuGraphDestroy(bench.graph));
    EQUAL(bench.run_from(3, executable), 7777u);
    EQUAL(bench.run_from(0, executable), 7u);
}

TEST(conditional_nodes_nest) {
    Branching bench;
    const auto again = bench.condition(1, CU_GRAPH_COND_ASSIGN_DEFAULT), choice = bench.condition();
    const CUgraph loop = bench.add_bodies(bench.graph, {again, CU_GRAPH_COND_TYPE_WHILE, 1})[0];
    CUgraph* bodies = bench.add_bodies(loop, {choice, CU_GRAPH_COND_TYPE_SWITCH, 6}, {bench.add_setter(loop, choice)});
    for (unsigned i = 0; i < 6; i++) bench.add_digit(bodies[i], i);
    bench.add_setter(loop, again, {bench.node});
    EQUAL(bench.run_from(5, instantiate(bench.graph)), 531u);
}

TEST(a_launch_only_queues_and_all_later_work_follows_it) {
    Branching bench;
    const CUgraphExec executable = bench.sevens();
    const CUstream other = GET(CUstream, cuStreamCreate, CU_STREAM_NON_BLOCKING);
    const CUevent start = GET(CUevent, cuEventCreate, 0), event = GET(CUevent, cuEventCreate, 0);
    unsigned* pinned = static_cast<unsigned*>(GET(void*, cuMemAllocHost, 8));
    OK(cuEventRecord(start, bench.stream));
    Gate gate(bench.stream);
    OK(cuGraphLaunch(executable, bench.stream));
    bench.append(1, bench.stream);
    OK(cuMemcpyDtoHAsync(pinned, bench.words, 4, bench.stream));
    const auto repeat_word = [](void* at) { static_cast<unsigned*>(at)[1] = *static_cast<unsigned*>(at); };
    OK(cuLaunchHostFunc(bench.stream, repeat_word, pinned));
    unsigned count = 0;
    const CUdeviceptr spare = GET(CUdeviceptr, cuMemAllocAsync, 4, bench.stream);
    OK(cuMemcpyHtoDAsync(spare, &count, 4, bench.stream));
    count = 3;
    OK(cuMemcpyDtoDAsync(bench.words + 4, spare, 4, bench.stream));
    OK(cuMemFreeAsync(spare, bench.stream));
    OK(cuEventRecord(event, bench.stream));
    OK(cuStreamWaitEvent(other, event, 0));
    OK(cuGraphLaunch(executable, other));
    bench.append(2, other);
    float milliseconds;
    FAILS(CUDA_ERROR_NOT_READY, cuEventQuery(event));
    FAILS(CUDA_ERROR_NOT_READY, cuEventElapsedTime(&milliseconds, start, event));
    FAILS(CUDA_ERROR_NOT_READY, cuStreamQuery(other));

    // NVIDIA's driver may wait for the launches in these calls. The wait above keeps the record that it was given.
    std::thread opener([&] { usleep(100000), gate.open(); });
    OK(cuEventRecord(event, GET(CUstream, cuStreamCreate, CU_STREAM_NON_BLOCKING)));
    OK(cuGraphExecDestroy(executable));
    OK(cuStreamSynchronize(other));
    opener.join();
    EQUAL(pinned[1], 771u);
    EQUAL(to_host(bench.words, 1)[0], 77172u);
}

TEST(a_launch_takes_turns_with_the_legacy_stream) {
    Branching bench;
    const CUgraphExec executable = bench.sevens();
    const CUstream other = GET(CUstream, cuStreamCreate, CU_STREAM_DEFAULT);
    Gate gate(bench.stream);
    OK(cuGraphLaunch(executable, bench.stream));
    OK(cuStreamDestroy(bench.stream));
    OK(cuMemsetD32Async(bench.words + 4, 0, 1, CU_STREAM_LEGACY));
    bench.append(1, CU_STREAM_LEGACY);
    OK(cuGraphLaunch(executable, CU_STREAM_LEGACY));
    bench.append(2, other);
    gate.open();
    OK(cuCtxSynchronize());
    EQUAL(to_host(bench.words, 1)[0], 77172u);
}

TEST(a_loop_can_wait_for_work_that_is_queued_after_it) {
    Branching bench;
    const CUgraphExec executable = bench.sevens();
    const CUstream other = GET(CUstream, cuStreamCreate, CU_STREAM_NON_BLOCKING);
    OK(cuMemsetD32Async(bench.words + 4, 1 << 30, 1, bench.stream));
    OK(cuStreamSynchronize(bench.stream));
    OK(cuGraphLaunch(executable, bench.stream));
    const CUgraph unrelated = captured(bench.stream, [&] { bench.append(1, bench.stream), usleep(20000); });
    EQUAL(nodes_of(unrelated).size(), size_t(1));
    FAILS(CUDA_ERROR_NOT_READY, cuStreamQuery(bench.stream));
    OK(cuStreamWriteValue32(other, bench.words + 4, 0, 0));
    OK(cuStreamSynchronize(bench.stream));
}

TEST(freeing_memory_waits_for_a_loop_that_uses_it) {
    Branching bench;
    const CUgraphExec executable = bench.sevens();
    OK(cuMemsetD32Async(bench.words + 4, 50, 1, bench.stream));
    OK(cuGraphLaunch(executable, bench.stream));
    OK(cuStreamWriteValue32(bench.stream, bench.words, 5, 0));
    OK(cuStreamWaitValue32(bench.stream, bench.words, 5, CU_STREAM_WAIT_VALUE_GEQ));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuStreamWriteValue32(bench.stream, 0x1000, 5, 0));
    OK(cuMemFree(bench.words));
    OK(cuStreamQuery(bench.stream));
}

// The second kernel's atomic goes to an address that is nobody's.
CHILD(endless_loop_with_a_fault) {
    Branching bench;
    const auto again = bench.condition(1, CU_GRAPH_COND_ASSIGN_DEFAULT);
    const CUgraph body = bench.add_bodies(bench.graph, {again, CU_GRAPH_COND_TYPE_WHILE, 1})[0];
    bench.add_digit(body, 1);
    bench.words = 0x1000;
    bench.add_setter(body, again);
    const CUgraphExec executable = instantiate(bench.graph);
    const CUevent event = GET(CUevent, cuEventCreate, 0);
    Gate gate(bench.stream);
    OK(cuGraphLaunch(executable, bench.stream));
    OK(cuEventRecord(event, bench.stream));
    gate.open();
    FAILS(CUDA_ERROR_ILLEGAL_ADDRESS, cuEventSynchronize(event));
}

TEST(a_fault_ends_a_loop) { CHECK(run_child("endless_loop_with_a_fault").passed); }

TEST(a_launch_keeps_the_parameters_that_it_was_made_with) {
    Branching bench;
    const auto always = bench.condition(1, CU_GRAPH_COND_ASSIGN_DEFAULT);
    const CUgraphNode node = bench.add(bench.add_bodies(bench.graph, {always, CU_GRAPH_COND_TYPE_IF, 1})[0], 1);
    CUgraphExec executable = instantiate(bench.graph), second;
    FAILS(CUDA_ERROR_NOT_SUPPORTED, cuGraphInstantiateWithFlags(&second, bench.graph, 0));
    EQUAL(bench.run(executable), 1u);
    Gate gate(bench.stream);
    for (unsigned digit : {2, 3, 4}) {
        const auto changed = bench.kernel(digit);
        OK(cuGraphExecKernelNodeSetParams(executable, node, &changed));
        OK(cuGraphLaunch(executable, bench.stream));
    }
    gate.open();
    OK(cuStreamSynchronize(bench.stream));
    EQUAL(to_host(bench.words, 1)[0], 1234u);
}

TEST(conditional_nodes_check_their_arguments) {
    Branching bench;
    CUgraphConditionalHandle handle;
    FAILS(CUDA_ERROR_INVALID_VALUE, cuGraphConditionalHandleCreate(&handle, bench.graph, bench.context, 0, 2));
    CUgraphNodeParams any = {CU_GRAPH_NODE_TYPE_CONDITIONAL};
    for (auto [type, count] : {std::pair(CU_GRAPH_COND_TYPE_IF, 3u), {CU_GRAPH_COND_TYPE_WHILE, 2},
                               {CU_GRAPH_COND_TYPE_SWITCH, 0}}) {
        any.conditional = {bench.condition(), type, count, nullptr, bench.context};
        FAILS(CUDA_ERROR_INVALID_VALUE, add_node(&bench.node, bench.graph, {}, any));
    }
}

TEST(a_moved_child_graph_may_allocate) {
    Bench bench;
    CUgraph child = new_graph(), parent = new_graph();
    OK(cuStreamBeginCaptureToGraph(bench.stream, child, nullptr, nullptr, 0, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CUdeviceptr scratch = GET(CUdeviceptr, cuMemAllocAsync, 4, bench.stream);
    OK(cuMemsetD32Async(scratch, 8, 1, bench.stream));
    OK(cuMemcpyDtoDAsync(bench.words, scratch, 4, bench.stream));
    OK(cuMemFreeAsync(scratch, bench.stream));
    OK(cuStreamEndCapture(bench.stream, &child));

    CUgraphNode node;
    FAILS(CUDA_ERROR_NOT_SUPPORTED, cuGraphAddChildGraphNode(&node, parent, nullptr, 0, child));
    CUgraphNodeParams any = {CU_GRAPH_NODE_TYPE_GRAPH};
    any.graph = {child, CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE};
    OK(add_node(&node, parent, {}, any));
    CHECK(GET_LAST(CUgraph, cuGraphChildGraphNodeGetGraph, node) == child);
    bench.add(parent, 1, {node});
    const CUgraphExec executable = instantiate(parent);
    CHECK(bench.run(executable) == 81 && bench.run(executable) == 81);
}
