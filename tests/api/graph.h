// Helpers of the graph and capture tests.

#pragma once

#include "check.h"

using Words = std::vector<unsigned>;

// Makes each word ten times itself plus a digit, so that the result shows the order of the launches.
inline CUfunction append_digit() {
    const char* ptx = R"(.version 7.0
        .target sm_75
        .address_size 64
        .visible .entry append_digit(.param .u64 words, .param .u32 digit) {
            .reg .u64 %word;
            .reg .u32 %r<3>;
            ld.param.u64 %word, [words];
            ld.param.u32 %r0, [digit];
            mov.u32 %r1, %tid.x;
            mad.wide.u32 %word, %r1, 4, %word;
            ld.global.u32 %r2, [%word];
            mad.lo.u32 %r2, %r2, 10, %r0;
            st.global.u32 [%word], %r2;
            ret;
        })";
    CUmodule module = GET(CUmodule, cuModuleLoadData, ptx);
    return GET(CUfunction, cuModuleGetFunction, module, "append_digit");
}

// A context with a stream, the kernel, and two words that start at zero.
struct Bench {
    Context context;
    CUstream stream = GET(CUstream, cuStreamCreate, CU_STREAM_DEFAULT);
    CUfunction function = append_digit();
    CUdeviceptr words = to_device(Words(2));
    unsigned digit = 0;
    void* arguments[2] = {&words, &digit};

    CUresult launch(unsigned with, CUstream in) {
        digit = with;
        return cuLaunchKernel(function, 1, 1, 1, 2, 1, 1, 0, in, arguments, nullptr);
    }

    CUDA_KERNEL_NODE_PARAMS kernel(unsigned with) {
        digit = with;
        return {function, 1, 1, 1, 2, 1, 1, 0, arguments};
    }

    CUgraphNode add(CUgraph graph, unsigned with, std::vector<CUgraphNode> after = {}) {
        const CUDA_KERNEL_NODE_PARAMS parameters = kernel(with);
        return GET(CUgraphNode, cuGraphAddKernelNode, graph, after.data(), after.size(), &parameters);
    }

    // The first word after one launch from zero.
    unsigned run(CUgraphExec executable) {
        OK(cuMemsetD32Async(words, 0, 2, stream));
        OK(cuGraphLaunch(executable, stream));
        OK(cuStreamSynchronize(stream));
        return to_host(words, 1)[0];
    }

    unsigned run(CUgraph graph) {
        CUgraphExec executable = GET(CUgraphExec, cuGraphInstantiateWithFlags, graph, 0);
        const unsigned result = run(executable);
        OK(cuGraphExecDestroy(executable));
        return result;
    }
};

using Nodes = std::vector<CUgraphNode>;

inline CUgraph new_graph() { return GET(CUgraph, cuGraphCreate, 0); }

inline CUgraphExec instantiate(CUgraph graph, unsigned long long flags = 0) {
    return GET(CUgraphExec, cuGraphInstantiateWithFlags, graph, flags);
}

inline CUgraphNodeType type_of(CUgraphNode node) { return GET_LAST(CUgraphNodeType, cuGraphNodeGetType, node); }

inline Nodes nodes_of(CUgraph graph) {
    size_t count = GET_LAST(size_t, cuGraphGetNodes, graph, nullptr);
    Nodes nodes(count);
    if (count) OK(cuGraphGetNodes(graph, nodes.data(), &count));
    return nodes;
}

inline size_t edge_count(CUgraph graph) { return GET_LAST(size_t, cuGraphGetEdges, graph, nullptr, nullptr, nullptr); }

// The form of the call that every driver since 12.3 has.
inline CUresult add_node(CUgraphNode* node, CUgraph graph, Nodes after, CUgraphNodeParams& any) {
    const auto add = EXPORT(cuGraphAddNode_v2, CUgraphNode*, CUgraph, void*, void*, size_t, void*);
    return add(node, graph, after.data(), nullptr, after.size(), &any);
}

inline CUDA_MEMCPY3D linear_copy(CUdeviceptr to, CUdeviceptr from, size_t bytes = 4) {
    CUDA_MEMCPY3D copy = {};
    copy.srcMemoryType = copy.dstMemoryType = CU_MEMORYTYPE_UNIFIED;
    copy.dstDevice = to, copy.srcDevice = from;
    copy.WidthInBytes = bytes, copy.Height = copy.Depth = 1;
    return copy;
}

// The graph of what `work` gives to a stream.
template <class Work>
CUgraph captured(CUstream stream, Work work) {
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    work();
    return GET_LAST(CUgraph, cuStreamEndCapture, stream);
}
