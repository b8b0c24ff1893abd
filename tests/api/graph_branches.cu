// Branches of a graph that wait for each other through memory. CUDA does not promise that they overlap, but NVIDIA's
// driver runs them together and programs count on it.

#include "graph.h"

#include <chrono>

// The words that the nodes share.
enum { COUNT, MISSED, TURNS, WORDS };

// Adds `before` to the count, waits until that has reached `goal`, and adds `after`. It gives up after 20 seconds.
__global__ void meet(volatile unsigned* words, unsigned before, unsigned goal, unsigned after) {
    if (before) atomicAdd(const_cast<unsigned*>(words + COUNT), before);
    const auto now = [] {
        unsigned long long nanoseconds;
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
        return nanoseconds;
    };
    for (const auto start = now(); words[COUNT] < goal && !words[MISSED]; __nanosleep(100000)) {
        if (now() - start > 20'000'000'000) words[MISSED] = 1;
    }
    if (after) atomicAdd(const_cast<unsigned*>(words + COUNT), after);
}

// It has no loop, and so cannot wait.
__global__ void raise_count(unsigned* words) { atomicAdd(words + COUNT, 1); }

__global__ void repeat(unsigned* words, cudaGraphConditionalHandle again, unsigned turns) {
    words[COUNT] = 0;
    cudaGraphSetConditional(again, ++words[TURNS] < turns);
}

// For a host node: waits as long for a word not to be zero.
static void await(volatile unsigned* words, int which) {
    const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(20);
    while (!words[which] && std::chrono::steady_clock::now() < end) usleep(200);
    if (!words[which]) words[MISSED] = 1;
}

struct Branches {
    Context context;
    CUstream stream = GET(CUstream, cuStreamCreate, CU_STREAM_DEFAULT);
    CUgraph graph = new_graph();
    unsigned* words = static_cast<unsigned*>(GET(void*, cuMemAllocHost, WORDS * 4));
    CUdeviceptr count = CUdeviceptr(words + COUNT);

    template <class... Arguments>
    CUgraphNode add(CUgraph to, Nodes after, void (*kernel)(Arguments...), std::common_type_t<Arguments>... values) {
        void* pointers[] = {&values...};
        const CUfunction function = GET(CUfunction, cudaGetFuncBySymbol, reinterpret_cast<void*>(kernel));
        const CUDA_KERNEL_NODE_PARAMS node = {function, 1, 1, 1, 1, 1, 1, 0, pointers};
        return GET(CUgraphNode, cuGraphAddKernelNode, to, after.data(), after.size(), &node);
    }

    CUgraphNode waiter(CUgraph to, unsigned goal, Nodes after = {}) { return add(to, after, meet, words, 0, goal, 1); }
    CUgraphNode raiser(CUgraph to, Nodes after = {}) { return add(to, after, raise_count, words); }

    CUgraphNode copy(CUdeviceptr to, CUdeviceptr from, size_t bytes, Nodes after = {}) {
        const CUDA_MEMCPY3D copy = linear_copy(to, from, bytes);
        return GET(CUgraphNode, cuGraphAddMemcpyNode, graph, after.data(), after.size(), &copy, context);
    }

    CUgraphNode child(CUgraph of, Nodes after = {}) {
        return GET(CUgraphNode, cuGraphAddChildGraphNode, graph, after.data(), after.size(), of);
    }

    CUgraphConditionalHandle condition() {
        return GET(CUgraphConditionalHandle, cuGraphConditionalHandleCreate, graph, context, 1,
                   CU_GRAPH_COND_ASSIGN_DEFAULT);
    }

    CUgraph body(CUgraph in, CUgraphConditionalNodeType type, CUgraphConditionalHandle handle,
                 CUgraphNode* made = nullptr) {
        CUgraphNodeParams any = {CU_GRAPH_NODE_TYPE_CONDITIONAL};
        any.conditional = {handle, type, 1, nullptr, context};
        CUgraphNode node;
        OK(add_node(made ? made : &node, in, {}, any));
        return any.conditional.phGraph_out[0];
    }

    // Twice, since a launch may be prepared differently once it is repeated.
    void ends_with(unsigned expected, CUstream in) {
        const CUgraphExec executable = instantiate(graph);
        for (int launch = 0; launch < 2; launch++) {
            std::fill_n(words, WORDS, 0);
            OK(cuGraphLaunch(executable, in));
            OK(cuStreamSynchronize(in));
            EQUAL(words[COUNT], expected);
            EQUAL(words[MISSED], 0u);
        }
        OK(cuGraphExecDestroy(executable));
    }
    void ends_with(unsigned expected) { ends_with(expected, stream); }
};

TEST(kernels_hand_over_back_and_forth_whatever_other_streams_exist) {
    Branches branches;
    for (unsigned parity : {1, 0}) {
        Nodes last;
        for (unsigned turn = parity; turn < 6; turn += 2) last = {branches.waiter(branches.graph, turn, last)};
    }
    for (int i = 0; i < 10; i++) branches.ends_with(6, GET(CUstream, cuStreamCreate, CU_STREAM_NON_BLOCKING));
}

TEST(many_branches_meet) {
    Branches branches;
    const unsigned width = 20;
    for (unsigned i = 0; i < width; i++) {
        branches.add(branches.graph, {branches.raiser(branches.graph)}, meet, branches.words, 1, 2 * width, 0);
    }
    branches.ends_with(2 * width);
    branches.ends_with(2 * width, nullptr);
}

TEST(nothing_is_queued_behind_a_waiter_or_behind_what_follows_it) {
    Branches branches;
    const CUgraphNode waiter = branches.waiter(branches.graph, 12);
    for (int i = 0; i < 6; i++) branches.raiser(branches.graph, {waiter});
    for (int i = 0; i < 12; i++) branches.raiser(branches.graph);
    branches.ends_with(19);
}

TEST(a_host_node_and_a_kernel_wait_for_each_other) {
    Branches branches;
    const auto take_turn = [](void* words) {
        await(static_cast<unsigned*>(words), COUNT);
        static_cast<volatile unsigned*>(words)[COUNT] = 2;
    };
    const CUDA_HOST_NODE_PARAMS host = {take_turn, branches.words};
    GET(CUgraphNode, cuGraphAddHostNode, branches.graph, nullptr, 0, &host);
    branches.add(branches.graph, {}, meet, branches.words, 1, 2, 1);
    branches.ends_with(3);
}

TEST(memory_operations_wait_for_other_branches) {
    Branches branches;
    for (unsigned turn : {3, 1}) {
        CUstreamBatchMemOpParams operations[2] = {};
        operations[0].waitValue = {CU_STREAM_MEM_OP_WAIT_VALUE_32, branches.count, {turn}, CU_STREAM_WAIT_VALUE_GEQ};
        operations[1].writeValue = {CU_STREAM_MEM_OP_WRITE_VALUE_32, branches.count, {turn + 1}};
        const CUDA_BATCH_MEM_OP_NODE_PARAMS batch = {branches.context, 2, operations, 0};
        GET(CUgraphNode, cuGraphAddBatchMemOpNode, branches.graph, nullptr, 0, &batch);
    }
    branches.waiter(branches.graph, 2);
    branches.raiser(branches.graph);
    branches.ends_with(4);
}

TEST(a_copy_behind_a_waiter_does_not_hold_up_the_copy_that_it_waits_for) {
    Branches branches;
    const size_t bytes = 1 << 20;
    const CUdeviceptr source = to_device(Words(bytes / 4)), host = CUdeviceptr(GET(void*, cuMemAllocHost, 2 * bytes));
    branches.copy(host, source, bytes, {branches.waiter(branches.graph, 1)});
    branches.raiser(branches.graph, {branches.copy(host + bytes, source, bytes)});
    branches.ends_with(2);
}

TEST(child_graphs_overlap_inside_and_with_their_parent) {
    Branches branches;
    const CUgraph first = new_graph(), second = new_graph();
    for (unsigned goal : {4, 1}) branches.waiter(first, goal);
    for (unsigned goal : {3, 0}) branches.waiter(second, goal);
    branches.raiser(branches.graph, {branches.child(first), branches.child(second)});
    branches.waiter(branches.graph, 2);
    branches.ends_with(6);
}

TEST(the_body_of_a_loop_has_branches_with_a_conditional_node_among_them) {
    Branches branches;
    const auto again = branches.condition();
    const CUgraph loop = branches.body(branches.graph, CU_GRAPH_COND_TYPE_WHILE, again);
    CUgraphNode inner;
    const CUgraph nested = branches.body(loop, CU_GRAPH_COND_TYPE_IF, branches.condition(), &inner);
    for (unsigned goal : {3, 1}) branches.waiter(nested, goal);
    const Nodes all = {inner, branches.waiter(loop, 2), branches.waiter(loop, 0)};
    branches.add(loop, all, repeat, branches.words, again, 3);
    branches.ends_with(0);
    EQUAL(branches.words[TURNS], 3u);
}

TEST(conditional_nodes_wait_for_each_other) {
    Branches branches;
    for (unsigned parity : {1, 0}) {
        const CUgraph body = branches.body(branches.graph, CU_GRAPH_COND_TYPE_IF, branches.condition());
        branches.waiter(body, parity + 2, {branches.waiter(body, parity)});
    }
    branches.ends_with(4);
    branches.ends_with(4, nullptr);
}

TEST(a_launch_that_is_held_up_does_not_hold_up_another) {
    Branches branches;
    const CUstream other = GET(CUstream, cuStreamCreate, CU_STREAM_NON_BLOCKING);
    for (int i = 0; i < 3; i++) branches.raiser(branches.graph);
    const CUgraphExec held = instantiate(branches.graph);
    branches.ends_with(3, other);
    const CUdeviceptr flag = to_device(Words(1));
    OK(cuStreamWaitValue32(other, flag, 1, CU_STREAM_WAIT_VALUE_EQ));
    OK(cuGraphLaunch(held, other));
    branches.ends_with(3);
    OK(cuStreamWriteValue32(branches.stream, flag, 1, 0));
    OK(cuStreamSynchronize(other));
    EQUAL(branches.words[COUNT], 6u);
}

TEST(a_host_node_waits_for_the_end_of_a_long_branch) {
    Branches branches;
    Nodes last;
    for (int i = 0; i < 30; i++) last = {branches.raiser(branches.graph, last)};
    const CUDA_MEMSET_NODE_PARAMS fill = {CUdeviceptr(branches.words + TURNS), 0, 1, 4, 1, 1};
    GET(CUgraphNode, cuGraphAddMemsetNode, branches.graph, last.data(), 1, &fill, branches.context);
    const auto wait = [](void* words) { await(static_cast<unsigned*>(words), TURNS); };
    const CUDA_HOST_NODE_PARAMS host = {wait, branches.words};
    GET(CUgraphNode, cuGraphAddHostNode, branches.graph, nullptr, 0, &host);
    branches.ends_with(30);
}
