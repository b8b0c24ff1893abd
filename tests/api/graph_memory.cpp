// Allocation and free nodes: how long their memory lasts, and who shares it.

#include "gate.h"
#include "graph.h"

#include <utility>

constexpr size_t MIB = 1 << 20;

static cuuint64_t graph_memory(CUgraphMem_attribute attribute) {
    return GET_LAST(cuuint64_t, cuDeviceGetGraphMemAttribute, 0, attribute);
}

TEST(an_allocation_lasts_until_it_is_freed) {
    Bench bench;
    CUgraph graph = new_graph(), freeing = new_graph(), clone;
    CUDA_MEM_ALLOC_NODE_PARAMS memory = {{CU_MEM_ALLOCATION_TYPE_PINNED, {}, {CU_MEM_LOCATION_TYPE_DEVICE}}};
    memory.bytesize = 1 << 20;
    CUgraphNode allocation = GET(CUgraphNode, cuGraphAddMemAllocNode, graph, nullptr, 0, &memory);
    CUDA_MEMSET_NODE_PARAMS fill = {memory.dptr, 0, 9, 4, 1, 1};
    GET(CUgraphNode, cuGraphAddMemsetNode, graph, &allocation, 1, &fill, bench.context);
    CUgraphNode release = GET(CUgraphNode, cuGraphAddMemFreeNode, freeing, nullptr, 0, memory.dptr);
    EQUAL(GET_LAST(CUDA_MEM_ALLOC_NODE_PARAMS, cuGraphMemAllocNodeGetParams, allocation).dptr, memory.dptr);
    EQUAL(GET_LAST(CUdeviceptr, cuGraphMemFreeNodeGetParams, release), memory.dptr);
    FAILS(CUDA_ERROR_NOT_SUPPORTED, cuGraphClone(&clone, graph));

    CUgraphExec executable = instantiate(graph), frees = instantiate(freeing);
    bench.run(executable);
    EQUAL(to_host(memory.dptr, 1)[0], 9u);
    CHECK(graph_memory(CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT) >= memory.bytesize);
    FAILS(CUDA_ERROR_INVALID_VALUE, cuGraphLaunch(executable, bench.stream));
    bench.run(frees);
    bench.run(executable);
    OK(cuMemFreeAsync(memory.dptr, bench.stream));
    OK(cuGraphExecDestroy(executable));

    executable = instantiate(graph, CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
    bench.run(executable);
    bench.run(executable);
    for (CUgraphExec each : {executable, frees}) OK(cuGraphExecDestroy(each));
    for (CUgraph each : {graph, freeing}) OK(cuGraphDestroy(each));
    EQUAL(to_host(memory.dptr, 1)[0], 9u);
    OK(cuMemFree(memory.dptr));

    cuuint64_t zero = 0;
    OK(cuDeviceGraphMemTrim(0));
    OK(cuDeviceSetGraphMemAttribute(0, CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH, &zero));
    EQUAL(graph_memory(CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT), zero);
    EQUAL(graph_memory(CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH), zero);
}

TEST(destroying_an_executable_does_not_wait_for_its_memory) {
    Bench bench;
    OK(cuStreamBeginCapture(bench.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    const CUdeviceptr memory = GET(CUdeviceptr, cuMemAllocAsync, 4096, bench.stream);
    OK(cuMemsetD32Async(memory, 7, 2, bench.stream));
    OK(cuMemcpyDtoDAsync(bench.words, memory, 8, bench.stream));
    OK(cuMemFreeAsync(memory, bench.stream));
    CUgraph graph = GET_LAST(CUgraph, cuStreamEndCapture, bench.stream);
    CUgraphExec executable = instantiate(graph);
    OK(cuGraphDestroy(graph));
    EQUAL(bench.run(executable), 7u);
    Gate gate(bench.stream);
    OK(cuGraphLaunch(executable, bench.stream));
    OK(cuGraphExecDestroy(executable));
    gate.open();
    OK(cuStreamSynchronize(bench.stream));
}

// A bench that starts and ends with no memory kept for graphs.
struct Allocating : Bench {
    Allocating() { OK(cuDeviceGraphMemTrim(0)); }
    ~Allocating() {
        OK(cuCtxSynchronize());
        OK(cuDeviceGraphMemTrim(0));
        EQUAL(reserved(), size_t(0));
    }

    static size_t reserved() { return graph_memory(CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT); }
    static size_t free_memory() {
        size_t free, total;
        OK(cuMemGetInfo(&free, &total));
        return free;
    }

    // An allocation whose last word is `value`.
    CUdeviceptr marked(size_t bytes, unsigned value, CUstream in) {
        const CUdeviceptr memory = GET(CUdeviceptr, cuMemAllocAsync, bytes, in);
        OK(cuMemsetD32Async(memory + bytes - 4, value, 1, in));
        return memory;
    }

    void read_and_free(CUdeviceptr to, CUdeviceptr memory, size_t bytes, CUstream in) {
        OK(cuMemcpyDtoDAsync(to, memory + bytes - 4, 4, in));
        OK(cuMemFreeAsync(memory, in));
    }

    // It passes `value` to the first word through a temporary.
    CUgraphExec passing(size_t bytes, unsigned value) {
        const auto pass = [&] { read_and_free(words, marked(bytes, value, stream), bytes, stream); };
        return instantiate(captured(stream, pass));
    }
};

TEST(a_graph_needs_only_the_memory_that_is_live_at_once) {
    Allocating bench;
    const unsigned steps = 40;
    const CUdeviceptr results = to_device(Words(steps + 8));
    const CUgraphExec executable = instantiate(captured(bench.stream, [&] {
        for (unsigned step = 0; step < steps; step++) {
            const size_t bytes = (step + 1) * 10 * MIB;
            bench.read_and_free(results + 4 * step, bench.marked(bytes, step, bench.stream), bytes, bench.stream);
        }
        CUdeviceptr parts[8];
        for (unsigned i = 0; i < 8; i++) parts[i] = bench.marked(48 * MIB, steps + i, bench.stream);
        for (unsigned i = 0; i < 8; i++) {
            bench.read_and_free(results + 4 * (steps + i), parts[i], 48 * MIB, bench.stream);
        }
    }));
    EQUAL(bench.reserved(), size_t(0));
    bench.run(executable);
    CHECK(bench.reserved() >= 400 * MIB && bench.reserved() <= 800 * MIB);
    const Words found = to_host(results, steps + 8);
    for (unsigned i = 0; i < found.size(); i++) EQUAL(found[i], i);
}

TEST(branches_share_no_addresses_until_they_are_joined) {
    Allocating bench;
    const CUstream other = GET(CUstream, cuStreamCreate, 0);
    const CUevent event = GET(CUevent, cuEventCreate, 0);
    CUdeviceptr left, right, later;
    const CUgraph graph = captured(bench.stream, [&] {
        OK(cuEventRecord(event, bench.stream));
        OK(cuStreamWaitEvent(other, event, 0));
        bench.read_and_free(bench.words, left = bench.marked(64 * MIB, 1, bench.stream), 64 * MIB, bench.stream);
        bench.read_and_free(bench.words + 4, right = bench.marked(64 * MIB, 2, other), 64 * MIB, other);
        OK(cuEventRecord(event, other));
        OK(cuStreamWaitEvent(bench.stream, event, 0));
        OK(cuMemFreeAsync(later = bench.marked(64 * MIB, 3, bench.stream), bench.stream));
    });
    CHECK(left + 64 * MIB <= right || right + 64 * MIB <= left);
    CHECK(later == left || later == right);
    bench.run(graph);
    CHECK(to_host(bench.words, 2) == Words({1, 2}));
}

TEST(graphs_that_run_in_turn_share_their_memory) {
    Allocating bench;
    std::vector<CUgraphExec> executables;
    for (unsigned i = 0; i < 6; i++) executables.push_back(bench.passing(128 * MIB, i));
    Gate gate(bench.stream);
    for (const CUgraphExec each : executables) OK(cuGraphLaunch(each, bench.stream));
    gate.open();
    for (unsigned i = 0; i < 6; i++) EQUAL(bench.run(executables[i]), i);
    EQUAL(bench.reserved(), 128 * MIB);
    EQUAL(graph_memory(CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT), 128 * MIB);

    const size_t free = bench.free_memory();
    OK(cuDeviceGraphMemTrim(0));
    CHECK(bench.reserved() == 0 && bench.free_memory() >= free + 120 * MIB);
    CHECK(graph_memory(CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH) >= 128 * MIB);
    EQUAL(bench.run(executables[4]), 4u);
}

TEST(graphs_that_run_together_have_memory_of_their_own) {
    Allocating bench;
    const CUstream other = GET(CUstream, cuStreamCreate, 0);
    const CUdeviceptr flag = to_device(Words(1));
    const CUgraphExec paused = instantiate(captured(other, [&] {
        const CUdeviceptr memory = bench.marked(64 * MIB, 7, other);
        OK(cuStreamWaitValue32(other, flag, 1, CU_STREAM_WAIT_VALUE_EQ));
        bench.read_and_free(bench.words + 4, memory, 64 * MIB, other);
    }));
    const CUgraphExec passing = bench.passing(64 * MIB, 8);
    bench.run(passing);
    OK(cuGraphLaunch(paused, other));
    OK(cuGraphLaunch(passing, bench.stream));
    OK(cuStreamSynchronize(bench.stream));
    EQUAL(bench.reserved(), 128 * MIB);
    OK(cuStreamWriteValue32(bench.stream, flag, 1, 0));
    OK(cuStreamSynchronize(other));
    CHECK(to_host(bench.words, 2) == Words({8, 7}));
}

TEST(trimming_spares_launches_and_allocations) {
    Allocating bench;
    CUdeviceptr kept;
    const auto keep = [&] { kept = bench.marked(40 * MIB, 5, bench.stream); };
    const CUgraphExec keeping = instantiate(captured(bench.stream, keep));
    const CUgraphExec passing = bench.passing(64 * MIB, 6);
    bench.run(keeping);
    Gate gate(bench.stream);
    OK(cuGraphLaunch(passing, bench.stream));
    OK(cuDeviceGraphMemTrim(0));
    CHECK(bench.reserved() >= 104 * MIB);
    gate.open();
    OK(cuStreamSynchronize(bench.stream));
    EQUAL(to_host(bench.words, 1)[0], 6u);
    OK(cuDeviceGraphMemTrim(0));
    EQUAL(bench.reserved(), 64 * MIB);
    EQUAL(to_host(kept + 40 * MIB - 4, 1)[0], 5u);

    CUdeviceptr start;
    size_t size;
    OK(cuMemGetAddressRange(&start, &size, kept + 35 * MIB));
    CHECK(start == kept && size == 40 * MIB);
    const Words pattern = {1, 2, 3, 4};
    OK(cuMemcpyHtoD(kept + 32 * MIB - 8, pattern.data(), 16));
    CHECK(to_host(kept + 32 * MIB - 8, 4) == pattern);
    OK(cuMemFreeAsync(kept, bench.stream));
}

TEST(an_ordinary_allocation_takes_the_memory_that_graphs_have_done_with) {
    Allocating bench;
    const size_t most = bench.free_memory() / 10 * 6 / MIB * MIB;
    EQUAL(bench.run(bench.passing(most, 3)), 3u);
    OK(cuMemFree(GET(CUdeviceptr, cuMemAlloc, most)));
}

TEST(an_allocation_has_one_free_node_and_its_graph_one_executable) {
    Allocating bench;
    CUdeviceptr freed, left;
    const CUgraph other = new_graph(), graph = captured(bench.stream, [&] {
        left = bench.marked(4, 0, bench.stream);
        OK(cuMemFreeAsync(freed = bench.marked(4, 0, bench.stream), bench.stream));
    });
    CUgraphNode node;
    for (const CUgraph each : {graph, other}) {
        FAILS(CUDA_ERROR_INVALID_VALUE, cuGraphAddMemFreeNode(&node, each, nullptr, 0, freed));
    }
    OK(cuGraphAddMemFreeNode(&node, other, nullptr, 0, left));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuGraphAddMemFreeNode(&node, graph, nullptr, 0, left));
    CUgraphExec executable = instantiate(graph);
    FAILS(CUDA_ERROR_NOT_SUPPORTED, cuGraphInstantiateWithFlags(&executable, graph, 0));
}

TEST(a_peer_may_be_given_access) {
    Allocating bench;
    if (GET(int, cuDeviceGetCount) < 2 || !GET(int, cuDeviceCanAccessPeer, 0, 1)) return;
    const CUmemAccessDesc reader = {{CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUDA_MEM_ALLOC_NODE_PARAMS memory = {{CU_MEM_ALLOCATION_TYPE_PINNED, {}, {CU_MEM_LOCATION_TYPE_DEVICE, 1}}};
    memory.accessDescs = &reader, memory.accessDescCount = 1, memory.bytesize = 8;
    const CUgraph graph = new_graph();
    const CUgraphNode allocation = GET(CUgraphNode, cuGraphAddMemAllocNode, graph, nullptr, 0, &memory);
    const CUDA_MEMSET_NODE_PARAMS fill = {memory.dptr, 0, 4, 4, 2, 1};
    const CUgraphNode filler = GET(CUgraphNode, cuGraphAddMemsetNode, graph, &allocation, 1, &fill, bench.context);
    const CUDA_MEMCPY3D back = linear_copy(bench.words, memory.dptr);
    const CUdeviceptr own = std::exchange(bench.words, memory.dptr);
    const CUgraphNode kernel = bench.add(graph, 2, {filler});
    bench.words = own;
    const CUgraphNode copier = GET(CUgraphNode, cuGraphAddMemcpyNode, graph, &kernel, 1, &back, bench.context);
    GET(CUgraphNode, cuGraphAddMemFreeNode, graph, &copier, 1, memory.dptr);
    EQUAL(bench.run(graph), 42u);
    OK(cuDeviceGraphMemTrim(1));
}
