// Graphs built by hand: their structure, each type of node, updates and user objects.

#include "gate.h"
#include "graph.h"

#include <atomic>
#include <fstream>
#include <sstream>

TEST(edges_decide_the_order) {
    Bench bench;
    CUgraph graph = new_graph();
    CUgraphNode last = bench.add(graph, 3), first = bench.add(graph, 1), middle = bench.add(graph, 2, {first});
    OK(cuGraphAddDependencies(graph, &middle, &last, nullptr, 1));
    EQUAL(bench.run(graph), 123u);
    FAILS(CUDA_ERROR_INVALID_VALUE, cuGraphAddDependencies(graph, &middle, &last, nullptr, 1));

    auto add = EXPORT(cuGraphAddDependencies, CUgraph, CUgraphNode*, CUgraphNode*, size_t);
    auto remove = EXPORT(cuGraphRemoveDependencies, CUgraph, CUgraphNode*, CUgraphNode*, size_t);
    CUgraphExec executable;
    OK(add(graph, &last, &first, 1));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuGraphInstantiateWithFlags(&executable, graph, 0));
    OK(remove(graph, &middle, &last, 1));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuGraphRemoveDependencies(graph, &middle, &last, nullptr, 1));
    EQUAL(bench.run(graph), 312u);
    OK(cuGraphDestroyNode(middle));
    EQUAL(bench.run(graph), 31u);
    OK(cuGraphDestroy(graph));
}

TEST(queries_fill_what_fits) {
    Bench bench;
    CUgraph graph = new_graph();
    CUgraphNode a = GET(CUgraphNode, cuGraphAddEmptyNode, graph, nullptr, 0);
    CUgraphNode b = bench.add(graph, 1, {a}), c = bench.add(graph, 2, {a, b}), from[4], to[4], twice[] = {a, a};
    CHECK(nodes_of(graph) == Nodes({a, b, c}));
    EQUAL(type_of(a), CU_GRAPH_NODE_TYPE_EMPTY);
    EQUAL(edge_count(graph), size_t(3));

    size_t count = 4;
    from[1] = a;
    OK(cuGraphGetRootNodes(graph, from, &count));
    CHECK(count == 1 && from[0] == a && !from[1]);
    count = 4;
    OK(EXPORT(cuGraphGetEdges, CUgraph, CUgraphNode*, CUgraphNode*, size_t*)(graph, from, to, &count));
    CHECK(count == 3 && from[0] == a && to[0] == b);
    count = 4;
    OK(cuGraphNodeGetDependencies(c, from, nullptr, &count));
    CHECK(Nodes(from, from + count) == Nodes({a, b}));
    count = 1;
    OK(cuGraphNodeGetDependentNodes(b, to, nullptr, &count));
    CHECK(count == 1 && to[0] == c);
    OK(EXPORT(cuGraphNodeGetDependencies, CUgraphNode, CUgraphNode*, size_t*)(a, nullptr, &count));
    EQUAL(count, size_t(0));
    OK(EXPORT(cuGraphNodeGetDependentNodes, CUgraphNode, CUgraphNode*, size_t*)(a, nullptr, &count));
    EQUAL(count, size_t(2));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuGraphAddEmptyNode(from, graph, twice, 2));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuGraphAddEmptyNode(from, new_graph(), &a, 1));

    char path[] = "/tmp/graphXXXXXX";
    close(mkstemp(path));
    OK(cuGraphDebugDotPrint(graph, path, CU_GRAPH_DEBUG_DOT_FLAGS_VERBOSE));
    std::stringstream text;
    text << std::ifstream(path).rdbuf();
    CHECK(text.str().find("digraph") == 0 && text.str().find("append_digit") != std::string::npos);
    unlink(path);
}

TEST(clones_children_and_executables_are_snapshots) {
    Bench bench;
    CUgraph graph = new_graph(), parent = new_graph();
    CUgraphNode node = bench.add(graph, 1);
    CUgraph clone = GET(CUgraph, cuGraphClone, graph);
    CUgraphNode child = GET(CUgraphNode, cuGraphAddChildGraphNode, parent, nullptr, 0, graph);
    bench.add(parent, 7, {child});
    CUgraphExec executable = instantiate(graph), outer = instantiate(parent);

    auto changed = bench.kernel(2);
    OK(cuGraphKernelNodeSetParams(node, &changed));
    CHECK(bench.run(graph) == 2 && bench.run(clone) == 1 && bench.run(executable) == 1 && bench.run(outer) == 17);
    CHECK(nodes_of(clone) == Nodes({GET(CUgraphNode, cuGraphNodeFindInClone, node, clone)}));
    OK(cuGraphExecChildGraphNodeSetParams(outer, child, graph));
    EQUAL(bench.run(outer), 27u);

    CUgraph inner = GET_LAST(CUgraph, cuGraphChildGraphNodeGetGraph, child);
    bench.add(inner, 4, nodes_of(inner));
    EQUAL(bench.run(parent), 147u);
    OK(cuGraphDestroy(graph));
    EQUAL(bench.run(executable), 1u);
}

TEST(kernel_nodes_are_read_changed_and_disabled) {
    Bench bench;
    CUgraph graph = new_graph();
    CUgraphNode first = bench.add(graph, 1), second = bench.add(graph, 2, {first});
    auto found = GET_LAST(CUDA_KERNEL_NODE_PARAMS, cuGraphKernelNodeGetParams, first);
    CHECK(found.func == bench.function && found.blockDimX == 2 && *static_cast<unsigned*>(found.kernelParams[1]) == 1);

    CUgraphExec executable = instantiate(graph);
    auto changed = bench.kernel(8);
    OK(cuGraphExecKernelNodeSetParams(executable, second, &changed));
    EQUAL(bench.run(executable), 18u);
    OK(cuGraphNodeSetEnabled(executable, first, 0));
    EQUAL(GET_LAST(unsigned, cuGraphNodeGetEnabled, executable, first), 0u);
    EQUAL(bench.run(executable), 8u);
    changed.blockDimX = 5000;
    FAILS(CUDA_ERROR_INVALID_VALUE, cuGraphKernelNodeSetParams(first, &changed));

    CUkernelNodeAttrValue value = {};
    value.cooperative = 1;
    OK(cuGraphKernelNodeSetAttribute(first, CU_KERNEL_NODE_ATTRIBUTE_COOPERATIVE, &value));
    OK(cuGraphKernelNodeGetAttribute(first, CU_KERNEL_NODE_ATTRIBUTE_COOPERATIVE, &value));
    EQUAL(value.cooperative, 1);
    value = {}, value.priority = -1;
    OK(cuGraphKernelNodeSetAttribute(first, CU_KERNEL_NODE_ATTRIBUTE_PRIORITY, &value));
    OK(cuGraphKernelNodeCopyAttributes(second, first));
    value = {};
    OK(cuGraphKernelNodeGetAttribute(second, CU_KERNEL_NODE_ATTRIBUTE_PRIORITY, &value));
    EQUAL(value.priority, -1);
    EQUAL(bench.run(graph), 12u);
}

TEST(the_first_forms_of_the_calls_still_work) {
    using Old = CUDA_KERNEL_NODE_PARAMS_v1;
    Bench bench;
    CUgraph graph = new_graph();
    CUgraphNode node, culprit;
    CUgraphExec executable;
    CUgraphExecUpdateResult result;
    Old kernel = {bench.function, 1, 1, 1, 2, 1, 1, 0, bench.arguments}, found = {};
    bench.digit = 3;
    OK(EXPORT(cuGraphAddKernelNode, CUgraphNode*, CUgraph, void*, size_t, Old*)(&node, graph, nullptr, 0, &kernel));
    OK(EXPORT(cuGraphKernelNodeGetParams, CUgraphNode, Old*)(node, &found));
    EQUAL(found.blockDimX, 2u);
    OK(EXPORT(cuGraphInstantiate, CUgraphExec*, CUgraph, void*, char*, size_t)(&executable, graph, 0, 0, 0));
    EQUAL(bench.run(executable), 3u);
    OK(EXPORT(cuGraphInstantiate_v2, CUgraphExec*, CUgraph, void*, char*, size_t)(&executable, graph, 0, 0, 0));
    bench.digit = 4;
    OK(EXPORT(cuGraphExecKernelNodeSetParams, CUgraphExec, CUgraphNode, Old*)(executable, node, &kernel));
    EQUAL(bench.run(executable), 4u);
    bench.digit = 5;
    OK(EXPORT(cuGraphKernelNodeSetParams, CUgraphNode, Old*)(node, &kernel));
    OK(EXPORT(cuGraphExecUpdate, CUgraphExec, CUgraph, void*, void*)(executable, graph, &culprit, &result));
    EQUAL(bench.run(executable), 5u);
}

TEST(fills_and_copies) {
    Bench bench;
    CUgraph graph = new_graph();
    CUdeviceptr spare = to_device(Words{0, 77});
    CUDA_MEMSET_NODE_PARAMS fill = {spare, 0, 0x0102, 2, 2, 1};
    CUDA_MEMCPY3D copy = linear_copy(bench.words, spare);
    CUgraphNode filler = GET(CUgraphNode, cuGraphAddMemsetNode, graph, nullptr, 0, &fill, bench.context);
    CUgraphNode copier = GET(CUgraphNode, cuGraphAddMemcpyNode, graph, &filler, 1, &copy, bench.context);
    CUgraphExec executable = instantiate(graph);
    EQUAL(bench.run(executable), 0x01020102u);
    EQUAL(GET_LAST(CUDA_MEMSET_NODE_PARAMS, cuGraphMemsetNodeGetParams, filler).width, size_t(2));
    EQUAL(GET_LAST(CUDA_MEMCPY3D, cuGraphMemcpyNodeGetParams, copier).srcDevice, spare);
    FAILS(CUDA_ERROR_INVALID_VALUE, cuGraphMemcpyNodeGetParams(filler, &copy));

    fill.value = 3;
    OK(cuGraphExecMemsetNodeSetParams(executable, filler, &fill, bench.context));
    OK(cuGraphMemsetNodeSetParams(filler, &fill));
    CHECK(bench.run(executable) == 0x30003 && bench.run(graph) == 0x30003);
    copy.srcDevice += 4;
    OK(cuGraphExecMemcpyNodeSetParams(executable, copier, &copy, bench.context));
    OK(cuGraphMemcpyNodeSetParams(copier, &copy));
    CHECK(bench.run(executable) == 77 && bench.run(graph) == 77);
    fill.elementSize = 3;
    FAILS(CUDA_ERROR_INVALID_VALUE, cuGraphMemsetNodeSetParams(filler, &fill));
}

static void count_call(void* counter) { ++*static_cast<std::atomic<int>*>(counter); }

TEST(host_functions_events_and_word_operations) {
    Bench bench;
    CUgraph graph = new_graph();
    std::atomic<int> calls[2] = {};
    CUevent before = GET(CUevent, cuEventCreate, 0), after = GET(CUevent, cuEventCreate, 0);
    CUevent other = GET(CUevent, cuEventCreate, 0);
    CUDA_HOST_NODE_PARAMS host = {count_call, &calls[0]};
    CUstreamBatchMemOpParams write = {};
    write.writeValue = {CU_STREAM_MEM_OP_WRITE_VALUE_32, bench.words, {5}};
    CUDA_BATCH_MEM_OP_NODE_PARAMS batch = {bench.context, 1, &write, 0};
    CUgraphNode waiter = GET(CUgraphNode, cuGraphAddEventWaitNode, graph, nullptr, 0, before);
    CUgraphNode caller = GET(CUgraphNode, cuGraphAddHostNode, graph, &waiter, 1, &host);
    CUgraphNode writer = GET(CUgraphNode, cuGraphAddBatchMemOpNode, graph, &caller, 1, &batch);
    CUgraphNode recorder = GET(CUgraphNode, cuGraphAddEventRecordNode, graph, &writer, 1, after);
    CHECK(GET_LAST(CUevent, cuGraphEventWaitNodeGetEvent, waiter) == before);
    CHECK(GET_LAST(CUevent, cuGraphEventRecordNodeGetEvent, recorder) == after);
    CHECK(GET_LAST(CUDA_HOST_NODE_PARAMS, cuGraphHostNodeGetParams, caller).userData == &calls[0]);
    auto found = GET_LAST(CUDA_BATCH_MEM_OP_NODE_PARAMS, cuGraphBatchMemOpNodeGetParams, writer);
    EQUAL(found.paramArray[0].writeValue.value, 5u);

    float milliseconds;
    CUgraphExec executable = instantiate(graph);
    OK(cuEventRecord(before, bench.stream));
    CHECK(bench.run(executable) == 5 && calls[0] == 1);
    OK(cuEventElapsedTime(&milliseconds, before, after));

    host.userData = &calls[1], write.writeValue.value = 6;
    OK(cuGraphExecHostNodeSetParams(executable, caller, &host));
    OK(cuGraphExecBatchMemOpNodeSetParams(executable, writer, &batch));
    OK(cuGraphExecEventWaitNodeSetEvent(executable, waiter, after));
    OK(cuGraphExecEventRecordNodeSetEvent(executable, recorder, other));
    CHECK(bench.run(executable) == 6 && calls[1] == 1);
    OK(cuEventElapsedTime(&milliseconds, after, other));

    OK(cuGraphHostNodeSetParams(caller, &host));
    OK(cuGraphBatchMemOpNodeSetParams(writer, &batch));
    OK(cuGraphEventWaitNodeSetEvent(waiter, other));
    OK(cuGraphEventRecordNodeSetEvent(recorder, before));
    CHECK(bench.run(graph) == 6 && calls[1] == 2);
    CHECK(GET_LAST(CUevent, cuGraphEventWaitNodeGetEvent, waiter) == other);
}

TEST(an_update_needs_the_same_shape) {
    Bench bench;
    auto chain = [&](Words digits) {
        CUgraph graph = new_graph();
        Nodes last;
        for (unsigned digit : digits) last = {bench.add(graph, digit, last)};
        return graph;
    };
    CUDA_GRAPH_INSTANTIATE_PARAMS options = {CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD, bench.stream};
    CUgraphExec executable = GET(CUgraphExec, cuGraphInstantiateWithParams, chain({1, 2}), &options);
    CHECK(options.result_out == CUDA_GRAPH_INSTANTIATE_SUCCESS);
    EQUAL(GET_LAST(cuuint64_t, cuGraphExecGetFlags, executable), cuuint64_t(0));
    OK(cuGraphUpload(executable, bench.stream));

    CUgraphExecUpdateResultInfo outcome;
    OK(cuGraphExecUpdate(executable, chain({3, 4}), &outcome));
    FAILS(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE, cuGraphExecUpdate(executable, chain({5, 6, 7}), &outcome));
    EQUAL(outcome.result, CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED);
    CUgraph other = chain({5});
    CUDA_MEMSET_NODE_PARAMS fill = {bench.words, 0, 0, 4, 1, 1};
    CUgraphNode filler = GET(CUgraphNode, cuGraphAddMemsetNode, other, nodes_of(other).data(), 1, &fill, bench.context);
    FAILS(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE, cuGraphExecUpdate(executable, other, &outcome));
    CHECK(outcome.result == CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED && outcome.errorNode == filler);
    EQUAL(bench.run(executable), 34u);
}

TEST(one_record_describes_any_node) {
    Bench bench;
    CUgraph graph = new_graph();
    CUgraphNodeParams fill = {CU_GRAPH_NODE_TYPE_MEMSET}, kernel = {CU_GRAPH_NODE_TYPE_KERNEL};
    fill.memset = {bench.words, 0, 4, 4, 2, 1, bench.context};
    kernel.kernel = {bench.function, 1, 1, 1, 2, 1, 1, 0, bench.arguments};
    CUgraphNode first, second;
    bench.digit = 1;
    OK(EXPORT(cuGraphAddNode, CUgraphNode*, CUgraph, void*, size_t, void*)(&first, graph, nullptr, 0, &fill));
    OK(add_node(&second, graph, {first}, kernel));
    CUgraphExec executable = instantiate(graph);
    bench.digit = 2;
    OK(EXPORT(cuGraphNodeSetParams, CUgraphNode, void*)(second, &kernel));
    bench.digit = 3;
    OK(cuGraphExecNodeSetParams(executable, second, &kernel));
    CHECK(bench.run(graph) == 42 && bench.run(executable) == 43);
    FAILS(CUDA_ERROR_INVALID_VALUE, cuGraphExecNodeSetParams(executable, first, &kernel));

    // These came with CUDA 13.4.
    if (GET(int, cuDriverGetVersion) < 13040) return;
    OK(EXPORT(cuGraphNodeSetParams_v2, CUgraphNode, void*)(second, &kernel));
    OK(EXPORT(cuGraphAddNode_v3, void*, CUgraph, void*, void*, size_t, void*)(&first, graph, &second, 0, 1, &kernel));
    EQUAL(bench.run(graph), 433u);
}

TEST(graphs_and_nodes_have_ids) {
    Bench bench;
    // They came with CUDA 13.1.
    if (GET(int, cuDriverGetVersion) < 13010) return;
    const auto id = [](CUgraph graph) { return GET_LAST(unsigned, EXPORT(cuGraphGetId, CUgraph, unsigned*), graph); };
    const auto local_id = EXPORT(cuGraphNodeGetLocalId, CUgraphNode, unsigned*);
    const auto tools_id = EXPORT(cuGraphNodeGetToolsId, CUgraphNode, uint64_t*);
    CUgraph graph = new_graph(), other = new_graph();
    CUgraphNode first = bench.add(graph, 1), second = bench.add(graph, 2), elsewhere = bench.add(other, 3);
    CHECK(id(graph) != id(other));
    CHECK(id(graph) != GET_LAST(unsigned, EXPORT(cuGraphExecGetId, CUgraphExec, unsigned*), instantiate(graph)));
    CHECK(GET_LAST(CUgraph, EXPORT(cuGraphNodeGetContainingGraph, CUgraphNode, CUgraph*), elsewhere) == other);
    CHECK(GET_LAST(unsigned, local_id, first) != GET_LAST(unsigned, local_id, second));
    CHECK(GET_LAST(uint64_t, tools_id, first) != GET_LAST(uint64_t, tools_id, elsewhere));
}

TEST(a_graph_spans_contexts) {
    Bench first;
    CUgraph graph = new_graph();
    CUgraphNode start = first.add(graph, 1);
    Bench second;
    CUDA_MEMCPY3D there = linear_copy(second.words, first.words), back = linear_copy(first.words, second.words);
    CUgraphNode moved = GET(CUgraphNode, cuGraphAddMemcpyNode, graph, &start, 1, &there, second.context);
    CUgraphNode middle = second.add(graph, 2, {moved});
    OK(cuCtxSetCurrent(first.context));
    first.add(graph, 3, {GET(CUgraphNode, cuGraphAddMemcpyNode, graph, &middle, 1, &back, first.context)});
    EQUAL(first.run(graph), 123u);
}

TEST(a_user_object_lives_while_anything_holds_it) {
    Bench bench;
    static std::atomic<int> destroyed;
    CUgraph graph = new_graph();
    bench.add(graph, 1);
    CUuserObject object =
        GET(CUuserObject, cuUserObjectCreate, &destroyed, count_call, 2, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    OK(cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE));
    OK(cuGraphRetainUserObject(graph, object, 2, 0));
    OK(cuGraphReleaseUserObject(graph, object, 2));
    OK(cuUserObjectRetain(object, 1));
    OK(cuUserObjectRelease(object, 2));
    CUgraphExec executable = instantiate(graph);
    OK(cuGraphDestroy(graph));
    bench.run(executable);
    EQUAL(destroyed.load(), 0);
    OK(cuGraphExecDestroy(executable));
    // The destructor may run on another thread, at any later time.
    for (int i = 0; i < 10000 && !destroyed; i++) usleep(1000);
    EQUAL(destroyed.load(), 1);
}

TEST(parameters_that_were_read_once_can_be_edited_and_set_again_and_again) {
    Bench bench;
    CUgraph graph = new_graph();
    CUgraphNode node = bench.add(graph, 1);
    auto parameters = GET_LAST(CUDA_KERNEL_NODE_PARAMS, cuGraphKernelNodeGetParams, node);
    for (unsigned digit = 2; digit < 6; digit++) {
        parameters.kernelParams[1] = &digit;
        OK(cuGraphKernelNodeSetParams(node, &parameters));
        EQUAL(bench.run(graph), digit);
    }
}

TEST(an_update_pairs_nodes_by_their_edges) {
    Bench bench;
    const CUdeviceptr cells = to_device(Words(3));
    const auto fill = [&](CUgraph graph, int cell, unsigned value, Nodes after = {}) {
        const CUDA_MEMSET_NODE_PARAMS fill = {cells + 4 * cell, 0, value, 4, 1, 1};
        return GET(CUgraphNode, cuGraphAddMemsetNode, graph, after.data(), after.size(), &fill, bench.context);
    };
    CUgraph graph = new_graph();
    const CUgraphNode disabled = fill(graph, 0, 1);
    fill(graph, 2, 3, {disabled, fill(graph, 1, 2)});
    const CUgraphExec executable = instantiate(graph);
    OK(cuGraphNodeSetEnabled(executable, disabled, 0));
    CUgraphExecUpdateResultInfo outcome;
    for (const bool edges_swapped : {false, true}) {
        const CUgraphNode second = fill(graph = new_graph(), 1, 5), first = fill(graph, 0, 4);
        fill(graph, 2, 6, edges_swapped ? Nodes{second, first} : Nodes{first, second});
        OK(cuGraphExecUpdate(executable, graph, &outcome));
        OK(cuMemsetD32Async(cells, 0, 3, bench.stream));
        bench.run(executable);
        CHECK(to_host(cells, 3) == (edges_swapped ? Words{4, 0, 6} : Words{0, 5, 6}));
    }
    const CUgraphNode start = fill(graph = new_graph(), 0, 7), last = fill(graph, 2, 9, {fill(graph, 1, 8, {start})});
    FAILS(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE, cuGraphExecUpdate(executable, graph, &outcome));
    CHECK(outcome.result == CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED && outcome.errorNode == last);
}

TEST(a_small_upload_from_pageable_memory_is_read_by_the_launch_and_not_waited_for) {
    Bench bench;
    const size_t most = 512 << 10;
    const CUdeviceptr managed = GET(CUdeviceptr, cuMemAllocManaged, 4, CU_MEM_ATTACH_GLOBAL);
    const CUdeviceptr large = to_device(Words(most));
    for (const auto& each : {std::pair(bench.words, size_t(1)), {managed, 1}, {large, most}}) {
        Words source(each.second, 1);
        const auto upload = [&] { OK(cuMemcpyHtoDAsync(each.first, source.data(), 4 * source.size(), bench.stream)); };
        const CUgraphExec executable = instantiate(captured(bench.stream, upload));
        bench.run(executable);
        Gate gate(bench.stream);
        source.back() = 2;
        OK(cuGraphLaunch(executable, bench.stream));
        source.back() = 3;
        gate.open();
        OK(cuStreamSynchronize(bench.stream));
        EQUAL(to_host(each.first, source.size()).back(), 2u);
    }
}

TEST(an_upload_follows_the_download_that_fills_its_source) {
    Bench bench;
    unsigned between = 0;
    EQUAL(bench.run(captured(bench.stream, [&] {
        OK(bench.launch(4, bench.stream));
        OK(cuMemcpyDtoHAsync(&between, bench.words, 4, bench.stream));
        OK(bench.launch(5, bench.stream));
        OK(cuMemcpyHtoDAsync(bench.words, &between, 4, bench.stream));
    })), 4u);
}

TEST(copies_of_managed_and_pinned_memory_are_only_queued) {
    Bench bench;
    const CUdeviceptr managed = GET(CUdeviceptr, cuMemAllocManaged, 4, CU_MEM_ATTACH_GLOBAL);
    unsigned* pinned = static_cast<unsigned*>(GET(void*, cuMemAllocHost, 8));
    const CUgraphExec executable = instantiate(captured(bench.stream, [&] {
        OK(cuMemcpyAsync(managed, CUdeviceptr(pinned), 4, bench.stream));
        OK(cuMemcpyAsync(CUdeviceptr(pinned + 1), managed, 4, bench.stream));
    }));
    pinned[0] = 1;
    bench.run(executable);
    Gate gate(bench.stream);
    OK(cuGraphLaunch(executable, bench.stream));
    pinned[0] = 2;
    gate.open();
    OK(cuStreamSynchronize(bench.stream));
    EQUAL(pinned[1], 2u);
}

TEST(a_launch_has_finished_with_other_pageable_memory_when_it_returns) {
    Bench bench;
    unsigned result = 0;
    const CUgraphExec executable = instantiate(captured(bench.stream, [&] {
        OK(bench.launch(4, bench.stream));
        OK(cuMemcpyDtoHAsync(&result, bench.words, 4, bench.stream));
    }));
    OK(cuGraphLaunch(executable, bench.stream));
    EQUAL(result, 4u);
}

TEST(edges_follow_the_nodes_that_are_destroyed) {
    Bench bench;
    CUgraph graph = new_graph();
    const CUgraphNode hub = GET(CUgraphNode, cuGraphAddEmptyNode, graph, nullptr, 0);
    Nodes spokes(20000), found(spokes.size());
    for (CUgraphNode& spoke : spokes) spoke = GET(CUgraphNode, cuGraphAddEmptyNode, graph, &hub, 1);
    const CUgraphNode end = GET(CUgraphNode, cuGraphAddEmptyNode, graph, spokes.data(), spokes.size());
    for (; spokes.size() > 2; spokes.pop_back()) OK(cuGraphDestroyNode(spokes.back()));
    size_t count = found.size();
    OK(cuGraphNodeGetDependencies(end, found.data(), nullptr, &count));
    CHECK(Nodes(found.data(), found.data() + count) == spokes);
    EQUAL(GET_LAST(size_t, cuGraphNodeGetDependentNodes, hub, nullptr, nullptr), size_t(2));
    EQUAL(edge_count(graph), size_t(4));
}
