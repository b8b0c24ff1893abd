// NCCL's collectives, sends and receives, in streams and in graphs. With one GPU there is one rank.

#include "../api/gate.h"
#include "ranks.h"

constexpr int N = 6;
static const int root = gpus - 1;

static int gathered(int, int i) { return sample(i / N, i % N); }
static int sum_on_root(int rank, int i) { return rank == root ? sum_of_samples(rank, i) : 99; }
static int gathered_on_root(int rank, int i) { return rank == root ? gathered(rank, i) : 99; }
static int roots(int, int i) { return sample(root, i); }
static int part_of_sum(int rank, int i) { return sum_of_samples(rank, rank * N + i); }
static int part_of_roots(int rank, int i) { return sample(root, rank * N + i); }
static int transposed(int rank, int i) { return sample(i / N, rank * N + i % N); }

// Runs FUNCTION(from, to, N, ncclFloat, ...) on every rank, where the arguments may name `comm` and `stream`.
#define GIVES(expected, count, function, ...)                               \
    do {                                                                    \
        const Arrays<> from(gpus * N, sample), to(count);                   \
        world().run([&](const Rank& rank) {                                 \
            const auto [index, comm, stream] = rank;                        \
            OK(function(from[rank], to[rank], N, ncclFloat, __VA_ARGS__));  \
        });                                                                 \
        CHECK(to.hold(expected));                                           \
    } while (0)

TEST(the_classic_collectives) {
    GIVES(sum_of_samples, N, ncclAllReduce, ncclSum, comm, stream);
    GIVES(sum_on_root, N, ncclReduce, ncclSum, root, comm, stream);
    GIVES(part_of_sum, N, ncclReduceScatter, ncclSum, comm, stream);
    GIVES(gathered, gpus * N, ncclAllGather, comm, stream);
    GIVES(roots, N, ncclBroadcast, root, comm, stream);
    const Arrays<> values(N, sample);
    world().run([&](const Rank& rank) { OK(ncclBcast(values[rank], N, ncclFloat, root, rank.comm, rank.stream)); });
    CHECK(values.hold(roots));
}

TEST_SINCE(22800, all_to_all_gather_and_scatter) {
    GIVES(transposed, gpus * N, ncclAlltoAll, comm, stream);
    GIVES(gathered_on_root, gpus * N, ncclGather, root, comm, stream);
    GIVES(part_of_roots, N, ncclScatter, root, comm, stream);
}

TEST_SINCE(23200, collectives_with_a_configuration) {
    ncclCollConfig_t config = NCCL_COLLCONFIG_INITIALIZER;
    config.maxCTAs = 1;
    GIVES(sum_of_samples, N, ncclAllReduceConfig, ncclSum, comm, stream, &config);
    GIVES(sum_on_root, N, ncclReduceConfig, ncclSum, root, comm, stream, &config);
    GIVES(part_of_sum, N, ncclReduceScatterConfig, ncclSum, comm, stream, &config);
    GIVES(gathered, gpus * N, ncclAllGatherConfig, comm, stream, &config);
    GIVES(roots, N, ncclBroadcastConfig, root, comm, stream, &config);
    GIVES(transposed, gpus * N, ncclAlltoAllConfig, comm, stream, &config);
    GIVES(gathered_on_root, gpus * N, ncclGatherConfig, root, comm, stream, &config);
    GIVES(part_of_roots, N, ncclScatterConfig, root, comm, stream, &config);
    config.magic = 0;
    const Rank& first = world()[0];
    FAILS(ncclInvalidArgument, ncclAllGatherConfig(nullptr, nullptr, 0, ncclFloat, first.comm, first.stream, &config));
}

// The values, their sum, mean and product are exact in every type.
template <class T>
static void reduces(ncclDataType_t type, int sign) {
    const auto value = [&](int rank, int i) { return float(rank ? 2 * (3 - i) : sign * 2 * (i + 1)); };
    const ncclRedOp_t operators[] = {ncclSum, ncclProd, ncclMax, ncclMin, ncclAvg};
    const Arrays<T> from(3, value), to(15);
    world().run([&](const Rank& rank) {
        for (int k = 0; k < 5; k++)
            OK(ncclAllReduce(from[rank], to[rank] + 3 * k, 3, type, operators[k], rank.comm, rank.stream));
    });
    const auto expected = [&](int, int i) {
        const float a = value(0, i % 3), b = value(1, i % 3);
        return gpus == 1 ? a : std::vector{a + b, a * b, std::max(a, b), std::min(a, b), (a + b) / 2}[i / 3];
    };
    expect_equal(to.hold(expected) ? -1 : int(type), -1, "the type that is wrong", __FILE__, __LINE__);
}

TEST(every_type_and_operator) {
    reduces<int8_t>(ncclInt8, -1);
    reduces<uint8_t>(ncclUint8, 1);
    reduces<int32_t>(ncclInt32, -1);
    reduces<uint32_t>(ncclUint32, 1);
    reduces<int64_t>(ncclInt64, -1);
    reduces<uint64_t>(ncclUint64, 1);
    reduces<__half>(ncclFloat16, -1);
    reduces<__nv_bfloat16>(ncclBfloat16, -1);
    reduces<float>(ncclFloat32, -1);
    reduces<double>(ncclFloat64, -1);
}

TEST(fp8_is_moved_and_needs_capability_9_to_be_reduced) {
    const auto value = [](int rank, int i) { return 0x7d + 2 * rank + i; };
    const Arrays<uint8_t> from(2, value), to(2);
    world().run([&](const Rank& rank) {
        OK(ncclSend(from[rank], 2, ncclFloat8e4m3, next(rank.index), rank.comm, rank.stream));
        OK(ncclRecv(to[rank], 2, ncclFloat8e4m3, next(rank.index), rank.comm, rank.stream));
    });
    CHECK(to.hold([&](int rank, int i) { return value(next(rank), i); }));
    const bool can = GET(int, cuDeviceGetAttribute, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0) >= 9;
    FAILS(can ? ncclSuccess : ncclInvalidArgument, world().together([&](const Rank& rank) {
        ncclAllReduce(from[rank], to[rank], 2, ncclFloat8e5m2, ncclSum, rank.comm, rank.stream);
    }));
    world().finish();
}

TEST(a_large_array_from_a_pool) {
    constexpr int count = 100'003;
    const Arrays<> from(count, sample), to(count);
    CUdeviceptr pooled[2];
    for (const Rank& rank : world()) pooled[rank.index] = GET(CUdeviceptr, cuMemAllocAsync, 4 * count, rank.stream);
    OK(world().together([&](const Rank& rank) {
        OK(ncclAllReduce(from[rank], (void*)pooled[rank.index], count, ncclFloat, ncclSum, rank.comm, rank.stream));
    }));
    for (const Rank& rank : world()) {
        OK(cuMemcpyAsync(to.memory[rank.index], pooled[rank.index], 4 * count, rank.stream));
        OK(cuMemFreeAsync(pooled[rank.index], rank.stream));
    }
    world().finish();
    CHECK(to.hold(sum_of_samples));
}

TEST(a_null_stream_is_that_of_the_communicators_device) {
    const Arrays<> from(N, sample), to(N);
    use_device(0);
    const CUcontext before = GET(CUcontext, cuCtxGetCurrent);
    OK(world().together([&](const Rank& rank) { rotate(from, to, rank, nullptr); }));
    CHECK(GET(CUcontext, cuCtxGetCurrent) == before);
    CHECK(to.hold(rotated));
}

TEST_ON_TWO(each_rank_has_a_thread_and_no_group) {
    const Arrays<> values(N, sample);
    const World& all = world();
    const auto work = [&](const Rank& rank) {
        OK(ncclAllReduce(values[rank], values[rank], N, ncclFloat, ncclSum, rank.comm, rank.stream));
    };
    std::thread other(work, all[1]);
    work(all[0]);
    other.join();
    all.finish();
    CHECK(values.hold(sum_of_samples));
}

TEST(a_group_follows_and_precedes_the_work_of_all_its_streams) {
    const Arrays<> source(N, sample), from(N), to(N), copy(N);
    const World senders = streams_alone();
    // The first transfer between two ranks may wait for the GPU.
    world().run([&](const Rank& rank) { rotate(from, to, rank, rank.stream); });
    Gate gate(senders[0].stream);
    for (const Rank& rank : senders)
        OK(cuMemcpyDtoDAsync(from.memory[rank.index], source.memory[rank.index], 4 * N, rank.stream));
    OK(world().together([&](const Rank& rank) {
        OK(ncclRecv(to[rank], N, ncclFloat, next(rank.index), rank.comm, rank.stream));
        OK(ncclSend(from[rank], N, ncclFloat, next(rank.index), rank.comm, senders[rank.index].stream));
    }));
    for (const Rank& rank : senders)
        OK(cuMemcpyDtoDAsync(copy.memory[rank.index], to.memory[rank.index], 4 * N, rank.stream));
    usleep(50'000);
    FAILS(CUDA_ERROR_NOT_READY, cuStreamQuery(world()[0].stream));
    gate.open();
    senders.finish();
    CHECK(copy.hold(rotated));
}

// Captures a graph for each rank.
template <class Work>
static std::vector<CUgraphExec> captured(const World& world, Work work) {
    for (const Rank& rank : world) OK(cuStreamBeginCapture(rank.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    work();
    std::vector<CUgraph> graphs;
    for (const Rank& rank : world) graphs.push_back(GET_LAST(CUgraph, cuStreamEndCapture, rank.stream));
    std::vector<CUgraphExec> executables;
    for (const Rank& rank : world) {
        use_device(rank.index);
        executables.push_back(GET(CUgraphExec, cuGraphInstantiateWithFlags, graphs[rank.index], 0));
        OK(cuGraphDestroy(graphs[rank.index]));
    }
    return executables;
}

static void launch(const World& world, const std::vector<CUgraphExec>& executables) {
    for (const Rank& rank : world) OK(cuGraphLaunch(executables[rank.index], rank.stream));
}

static void destroy(const std::vector<CUgraphExec>& executables) {
    for (CUgraphExec executable : executables) OK(cuGraphExecDestroy(executable));
}

TEST(operators_scale_by_a_copy_or_by_what_the_device_has_at_the_launch) {
    const Arrays<> from(N, sample), by_copy(N), by_address(N), scalars(1);
    const auto graphs = captured(world(), [&] {
        OK(world().together([&](const Rank& rank) {
            const auto reduce = [&](float* to, float* scalar, ncclScalarResidence_t residence) {
                const auto scaled = GET(ncclRedOp_t, ncclRedOpCreatePreMulSum, scalar, ncclFloat, residence, rank.comm);
                OK(ncclAllReduce(from[rank], to, N, ncclFloat, scaled, rank.comm, rank.stream));
                OK(ncclRedOpDestroy(scaled, rank.comm));
            };
            float factor = 2 + rank.index;
            reduce(by_copy[rank], &factor, ncclScalarHostImmediate);
            reduce(by_address[rank], scalars[rank], ncclScalarDevice);
        }));
    });
    for (const Rank& rank : world()) OK(cuMemsetD32Async(scalars.memory[rank.index], 0x40800000, 1, rank.stream));
    launch(world(), graphs);
    world().finish();
    CHECK(by_copy.hold([](int, int i) { return 2 * sample(0, i) + (gpus - 1) * 3 * sample(1, i); }));
    CHECK(by_address.hold([](int rank, int i) { return 4 * sum_of_samples(rank, i); }));
    destroy(graphs);
}

TEST(one_thread_launches_a_graph_for_each_rank_of_a_new_communicator) {
    const World fresh = new_world();
    const Arrays<> from(N, sample), to(N);
    const auto graphs = captured(fresh, [&] {
        OK(fresh.together([&](const Rank& rank) { rotate(from, to, rank, rank.stream); }));
        OK(fresh.together([&](const Rank& rank) {
            OK(ncclAllReduce(to[rank], from[rank], N, ncclFloat, ncclSum, rank.comm, rank.stream));
        }));
    });
    CHECK(to.hold([](int, int) { return 99; }));
    launch(fresh, graphs);
    fresh.finish();
    CHECK(to.hold(rotated) && from.hold(sum_of_samples));
    launch(fresh, graphs);
    check_all_reduce(fresh);
    CHECK(from.hold([](int rank, int i) { return gpus * sum_of_samples(rank, i); }));
    destroy(graphs);
    fresh.destroy();
}

TEST(a_graph_keeps_a_communicators_calls_in_order_across_its_branches) {
    const Arrays<> from(N, sample), middle(N), to(N), source(N, sample);
    const World sides = streams_alone();
    const auto follow = [](const World& earlier, const World& later) {
        for (const Rank& rank : earlier) {
            use_device(rank.index);
            const CUevent event = GET(CUevent, cuEventCreate, CU_EVENT_DISABLE_TIMING);
            OK(cuEventRecord(event, rank.stream));
            OK(cuStreamWaitEvent(later[rank.index].stream, event, 0));
            OK(cuEventDestroy(event));
        }
    };
    const auto graphs = captured(world(), [&] {
        follow(world(), sides);
        // One rank's first call is deeper in its graph than its second.
        for (int i = 0; i < 3; i++) OK(cuMemcpyDtoDAsync(from.memory[0], source.memory[0], 4 * N, sides[0].stream));
        OK(world().together([&](const Rank& rank) { rotate(from, middle, rank, sides[rank.index].stream); }));
        OK(world().together([&](const Rank& rank) { rotate(middle, to, rank, rank.stream); }));
        follow(sides, world());
    });
    launch(world(), graphs);
    world().finish();
    CHECK(middle.hold(rotated) && to.hold(sample));
    destroy(graphs);
}

TEST(calls_keep_their_order_behind_a_conditional_node) {
    const Arrays<> from(N, sample), middle(N), to(N);
    const World sides = streams_alone();
    world().run([&](const Rank& rank) { rotate(to, middle, rank, rank.stream); });
    use_device(0);
    const CUgraph graph = GET(CUgraph, cuGraphCreate, 0);
    CUgraphNodeParams node = {CU_GRAPH_NODE_TYPE_CONDITIONAL};
    node.conditional.ctx = GET(CUcontext, cuCtxGetCurrent);
    node.conditional.handle = GET(CUgraphConditionalHandle, cuGraphConditionalHandleCreate, graph, node.conditional.ctx,
                                  0, CU_GRAPH_COND_ASSIGN_DEFAULT);
    node.conditional.size = 1;
    GET(CUgraphNode, cuGraphAddNode, graph, nullptr, nullptr, 0, &node);
    const CUgraphExec executable = GET(CUgraphExec, cuGraphInstantiateWithFlags, graph, 0);
    OK(cuGraphUpload(executable, sides[0].stream));

    Gate gate(sides[0].stream);
    OK(cuGraphLaunch(executable, sides[0].stream));
    OK(world().together([&](const Rank& rank) { rotate(from, middle, rank, sides[rank.index].stream); }));
    OK(world().together([&](const Rank& rank) { rotate(middle, to, rank, rank.stream); }));
    gate.open();
    world().finish();
    CHECK(middle.hold(rotated) && to.hold(sample));
    OK(cuGraphExecDestroy(executable));
    OK(cuGraphDestroy(graph));
}

TEST_ON_TWO(a_simulated_group_gives_a_time_and_runs_nothing) {
    const Arrays<> values(N, sample);
    ncclSimInfo_t info = NCCL_SIM_INFO_INITIALIZER;
    const World& all = world();
    OK(ncclGroupStart());
    for (const Rank& rank : all)
        OK(ncclAllReduce(values[rank], values[rank], N, ncclFloat, ncclSum, rank.comm, rank.stream));
    OK(ncclGroupSimulateEnd(&info));
    all.finish();
    CHECK(info.estimatedTime > 0 && values.hold(sample));
    check_all_reduce(all);
}

TEST(memory_is_allocated_and_registered) {
    constexpr size_t size = 2 << 20;
    const Arrays<> from(N, sample), to(N);
    void *memory[2], *handles[2];
    for (const Rank& rank : world()) {
        use_device(rank.index);
        memory[rank.index] = GET(void*, ncclMemAlloc, size);
        const auto address = CUdeviceptr(memory[rank.index]);
        EQUAL(GET(int, cuPointerGetAttribute, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address), rank.index);
        handles[rank.index] = GET_LAST(void*, ncclCommRegister, rank.comm, memory[rank.index], size);
    }
    world().run([&](const Rank& rank) {
        OK(ncclAllReduce(from[rank], memory[rank.index], N, ncclFloat, ncclSum, rank.comm, rank.stream));
    });
    for (const Rank& rank : world()) {
        OK(cuMemcpyAsync(to.memory[rank.index], CUdeviceptr(memory[rank.index]), 4 * N, rank.stream));
        OK(cuStreamSynchronize(rank.stream));
        OK(ncclCommDeregister(rank.comm, handles[rank.index]));
        OK(ncclCommDeregister(rank.comm, nullptr));
        OK(ncclMemFree(memory[rank.index]));
    }
    CHECK(to.hold(sum_of_samples));
}

TEST_SINCE(22900, a_window_knows_its_buffer) {
    void* memory[2];
    ncclWindow_t windows[2];
    for (const Rank& rank : world()) {
        use_device(rank.index);
        memory[rank.index] = GET(void*, ncclMemAlloc, 4096);
    }
    OK(world().together([&](const Rank& rank) {
        OK(ncclCommWindowRegister(rank.comm, memory[rank.index], 4096, &windows[rank.index], NCCL_WIN_COLL_SYMMETRIC));
    }));
    for (const Rank& rank : world()) {
        CHECK(GET_LAST(void*, ncclWinGetUserPtr, rank.comm, windows[rank.index]) == memory[rank.index]);
        OK(ncclCommWindowDeregister(rank.comm, windows[rank.index]));
        OK(ncclMemFree(memory[rank.index]));
    }
}

TEST(wrong_arguments_are_refused_and_cancel_their_group) {
    const Arrays<> from(N, sample), to(N);
    const Rank& first = world()[0];
    const auto [index, comm, stream] = first;
    float *const a = from[first], *const b = to[first], two = 2;
    FAILS(ncclInvalidArgument, ncclAllReduce(a, b, N, ncclFloat, ncclSum, nullptr, stream));
    FAILS(ncclInvalidArgument, ncclAllReduce(a, b, N, ncclNumTypes, ncclSum, comm, stream));
    FAILS(ncclInvalidArgument, ncclBroadcast(a, b, N, ncclFloat, gpus, comm, stream));
    FAILS(ncclInvalidArgument, ncclSend(a, N, ncclFloat, -1, comm, stream));
    const auto scaled = GET(ncclRedOp_t, ncclRedOpCreatePreMulSum, &two, ncclFloat, ncclScalarHostImmediate, comm);
    FAILS(ncclInvalidArgument, ncclAllReduce(a, b, N, ncclInt32, scaled, comm, stream));
    OK(ncclRedOpDestroy(scaled, comm));
    FAILS(ncclInvalidArgument, ncclAllReduce(a, b, N, ncclFloat, scaled, comm, stream));
    FAILS(ncclInvalidArgument, ncclRedOpDestroy(scaled, comm));
    FAILS(ncclInvalidArgument, ncclRedOpDestroy(ncclSum, comm));
    FAILS(ncclInvalidUsage, ncclGroupEnd());
    CHECK(strstr(ncclGetLastError(nullptr), "group"));
    OK(ncclAllReduce(nullptr, nullptr, 0, ncclFloat, ncclSum, comm, stream));

    OK(ncclGroupStart());
    OK(world().together([&](const Rank& rank) { rotate(from, to, rank, rank.stream); }));
    FAILS(ncclInvalidArgument, ncclRecv(b, N, ncclFloat, gpus, comm, stream));
    FAILS(ncclInvalidArgument, ncclGroupEnd());
    world().finish();
    CHECK(to.hold([](int, int) { return 99; }));
    check_all_reduce(world());
}
