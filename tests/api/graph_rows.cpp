// Long rows of kernel nodes, which a driver may launch in one go: each launch must still run them as they are then.

#include "gate.h"
#include "graph.h"

// Makes a word three times itself plus a number, so that every node and the order show in the result.
static const char* ptx = R"(.version 7.0
    .target sm_75
    .address_size 64
    .visible .entry mix(.param .u64 word, .param .u32 number) {
        .reg .u64 %place;
        .reg .u32 %r<2>;
        ld.param.u64 %place, [word];
        ld.param.u32 %r0, [number];
        ld.global.u32 %r1, [%place];
        mad.lo.u32 %r1, %r1, 3, %r0;
        st.global.u32 [%place], %r1;
        ret;
    })";

struct Row : Bench {
    CUmodule module = GET(CUmodule, cuModuleLoadData, ptx);
    CUfunction mix = GET(CUfunction, cuModuleGetFunction, module, "mix");
    // What each node does: it mixes in a number, or appends a digit, or nothing if it is disabled.
    struct Step {
        unsigned number;
        bool appends = false, enabled = true;
    };
    std::vector<Step> steps = numbered(1);
    CUgraph graph = build();
    Nodes nodes = nodes_of(graph);
    CUgraphExec executable = instantiate(graph);
    unsigned expected = 0;

    static std::vector<Step> numbered(unsigned first) {
        std::vector<Step> steps;
        for (unsigned i = 0; i < 40; i++) steps.push_back({first + i});
        return steps;
    }

    CUDA_KERNEL_NODE_PARAMS parameters(const Step& step) {
        digit = step.number;
        return {step.appends ? function : mix, 1, 1, 1, 1, 1, 1, 0, arguments};
    }

    CUgraph build() {
        const CUgraph built = new_graph();
        Nodes last;
        for (const Step& step : steps) {
            const auto kernel = parameters(step);
            last = {GET(CUgraphNode, cuGraphAddKernelNode, built, last.data(), last.size(), &kernel)};
        }
        return built;
    }

    void set(int index, Step step) {
        const auto kernel = parameters(steps[index] = step);
        OK(cuGraphExecKernelNodeSetParams(executable, nodes[index], &kernel));
    }

    void enable(int index, bool enabled) {
        OK(cuGraphNodeSetEnabled(executable, nodes[index], steps[index].enabled = enabled));
    }

    void launch(CUstream in) {
        OK(cuGraphLaunch(executable, in));
        for (const Step& step : steps) {
            if (step.enabled) expected = expected * (step.appends ? 10 : 3) + step.number;
        }
    }
    void launch() { launch(stream); }

    ~Row() {
        OK(cuGraphExecDestroy(executable));
        OK(cuCtxSynchronize());
        EQUAL(to_host(words, 1)[0], expected);
    }
};

TEST(changes_reach_later_launches_only) {
    Row row;
    const CUdeviceptr flag = to_device(Words(1));
    const CUstream other = GET(CUstream, cuStreamCreate, CU_STREAM_NON_BLOCKING);
    row.launch();
    OK(cuStreamWaitValue32(row.stream, flag, 1, CU_STREAM_WAIT_VALUE_EQ));
    for (int turn = 0; turn < 6; turn++) {
        row.launch();
        row.set(7 * turn, {100u + turn, turn % 2 == 1});
    }
    row.launch();
    OK(cuStreamWriteValue32(other, flag, 1, 0));
}

TEST(nodes_are_disabled_and_enabled_again) {
    Row row;
    for (int launches : {1, 12}) {
        for (bool enabled : {false, true}) {
            row.enable(5, enabled);
            for (int i = 0; i < launches; i++) row.launch();
        }
    }
    row.enable(3, false);
    row.set(3, {77, false, false});
    row.launch();
    row.enable(3, true);
    row.launch(GET(CUstream, cuStreamCreate, 0));
}

TEST(many_updates_follow_one_another) {
    Row row;
    CUgraphExecUpdateResultInfo outcome;
    for (unsigned turn = 0; turn < 80; turn++) {
        row.steps = Row::numbered(turn - turn % 8 / 7);
        const CUgraph graph = row.build();
        OK(cuGraphExecUpdate(row.executable, graph, &outcome));
        OK(cuGraphDestroy(graph));
        row.launch();
    }
}

TEST(many_executables_take_turns) {
    Row row;
    std::vector<CUgraphExec> others;
    for (int i = 0; i < 8; i++) others.push_back(instantiate(row.graph));
    for (CUgraphExec& other : others) {
        std::swap(other, row.executable);
        row.launch();
        OK(cuGraphExecDestroy(other));
    }
}

TEST(a_launch_does_not_wait_for_a_host_function_in_another_stream) {
    Row row;
    const CUstream other = GET(CUstream, cuStreamCreate, CU_STREAM_NON_BLOCKING);
    row.launch();
    OK(cuStreamSynchronize(row.stream));
    Gate gate(other);
    usleep(20000);
    row.launch();
    row.launch();
    OK(cuStreamSynchronize(row.stream));
    gate.open();
    OK(cuStreamSynchronize(other));
}
