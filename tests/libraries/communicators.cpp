// How NCCL's communicators are made and ended. With one GPU there is one rank.

#include <nccl_device/host.h>

#include "ranks.h"

template <class Init>
static World joined(Init init, ncclResult_t expected = ncclSuccess) {
    World world = streams_alone();
    OK(ncclGroupStart());
    for (Rank& rank : world) {
        use_device(rank.index);
        CHECK(is_accepted(init(&rank.comm, rank.index)));
    }
    FAILS(expected, ncclGroupEnd());
    return world;
}

static void check_place(ncclComm_t comm, int rank, int ranks, int device) {
    EQUAL(GET_LAST(int, ncclCommUserRank, comm), rank);
    EQUAL(GET_LAST(int, ncclCommCount, comm), ranks);
    EQUAL(GET_LAST(int, ncclCommCuDevice, comm), device);
}

TEST(versions_and_texts) {
    CHECK(GET(int, ncclGetVersion) >= NCCL_VERSION(2, 27, 0));
    EQUAL(GET(int, pncclGetVersion), GET(int, ncclGetVersion));
    FAILS(ncclInvalidArgument, ncclGetVersion(nullptr));
    CHECK(ncclGetErrorString(ncclSuccess) == std::string("no error"));
    CHECK(strstr(ncclGetErrorString(ncclInvalidUsage), "invalid usage"));
    CHECK(ncclGetErrorString(ncclResult_t(15)) == std::string("unknown result code"));
}

TEST(ranks_join_by_an_id_in_any_order_of_devices) {
    const auto id = GET(ncclUniqueId, ncclGetUniqueId);
    const World world =
        joined([&](ncclComm_t* comm, int device) { return ncclCommInitRank(comm, gpus, id, gpus - 1 - device); });
    for (const Rank& rank : world) check_place(rank.comm, gpus - 1 - rank.index, gpus, rank.index);
    check_all_reduce(world);
    OK(world.together([](const Rank& rank) { OK(ncclCommFinalize(rank.comm)); }));
    world.destroy();
}

TEST(ranks_join_by_several_ids_and_an_older_configuration) {
    ncclUniqueId ids[2];
    for (int i = 0; i < gpus; i++) OK(ncclGetUniqueId(&ids[i]));
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.size = offsetof(ncclConfig_t, commName);
    config.version = NCCL_VERSION(2, 18, 0);
    config.minCTAs = config.maxCTAs = 1;
    memset(&config.trafficClass, 0x55, sizeof config - offsetof(ncclConfig_t, trafficClass));
    const World world = joined(
        [&](ncclComm_t* comm, int rank) { return ncclCommInitRankScalable(comm, gpus, rank, gpus, ids, &config); });

    // Destroying waits for what has been started.
    const Arrays<> from(3, sample), to(3);
    OK(world.together([&](const Rank& rank) { rotate(from, to, rank, rank.stream); }));
    world.destroy();
    world.finish();
    CHECK(to.hold(rotated));
}

TEST(a_split_reorders_ranks_and_leaves_some_out) {
    World reversed = world(), first = world();
    OK(world().together([&](const Rank& rank) {
        OK(ncclCommSplit(rank.comm, 7, -rank.index, &reversed[rank.index].comm, nullptr));
    }));
    for (const Rank& rank : reversed) check_place(rank.comm, gpus - 1 - rank.index, gpus, rank.index);
    check_all_reduce(reversed);
    reversed.destroy();

    OK(world().together([&](const Rank& rank) {
        OK(ncclCommSplit(rank.comm, rank.index == 1 ? 0 : NCCL_SPLIT_NOCOLOR, 0, &first[rank.index].comm, nullptr));
    }));
    CHECK(first[0].comm == nullptr);
    if (gpus == 2) check_place(first[1].comm, 0, 1, 1);
    first.destroy();
}

TEST_ON_TWO(a_communicator_shrinks_to_the_ranks_that_are_left) {
    int gone = 0;
    ncclComm_t rest;
    FAILS(ncclInvalidArgument, ncclCommShrink(world()[0].comm, &gone, 1, &rest, nullptr, NCCL_SHRINK_DEFAULT));
    OK(ncclCommShrink(world()[1].comm, &gone, 1, &rest, nullptr, NCCL_SHRINK_DEFAULT));
    check_place(rest, 0, 1, 1);
    OK(ncclCommDestroy(rest));
}

TEST_SINCE(22900, properties_tell_a_ranks_place) {
    const Rank& last = world().back();
    ncclCommProperties_t properties = NCCL_COMM_PROPERTIES_INITIALIZER;
    OK(ncclCommQueryProperties(last.comm, &properties));
    CHECK(properties.rank == last.index && properties.nRanks == gpus && properties.cudaDev == last.index);
}

static ncclConfig_t not_blocking() {
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    return config;
}

TEST(one_thread_needs_no_group_for_communicators_that_do_not_block) {
    const auto id = GET(ncclUniqueId, ncclGetUniqueId);
    ncclConfig_t config = not_blocking();
    World world = streams_alone();
    for (Rank& rank : world) {
        use_device(rank.index);
        CHECK(is_accepted(ncclCommInitRankConfig(&rank.comm, gpus, id, rank.index, &config)));
    }
    for (const Rank& rank : world) OK(settled(rank.comm));

    const Arrays<> from(3, sample), to(3);
    for (int round = 0; round < 2; round++) {
        for (const Rank& rank : world) {
            OK(ncclGroupStart());
            rotate(from, to, rank, rank.stream);
            CHECK(is_accepted(ncclGroupEnd()));
        }
        for (const Rank& rank : world) OK(settled(rank.comm));
        world.finish();
        CHECK(to.hold(rotated));
    }
    for (const Rank& rank : world) CHECK(is_accepted(ncclCommFinalize(rank.comm)));
    for (const Rank& rank : world) OK(settled(rank.comm));
    world.destroy();
}

TEST(an_abort_ends_the_wait_for_a_rank_that_never_comes) {
    ncclConfig_t config = not_blocking();
    ncclComm_t comm;
    use_device(0);
    FAILS(ncclInProgress, ncclCommInitRankConfig(&comm, 2, GET(ncclUniqueId, ncclGetUniqueId), 0, &config));
    usleep(100'000);
    FAILS(ncclInProgress, GET_LAST(ncclResult_t, ncclCommGetAsyncError, comm));
    int count;
    FAILS(ncclInvalidArgument, ncclCommCount(comm, &count));
    OK(ncclCommAbort(comm));
}

// Starts a kernel that waits for the second rank.
static void start_alone(const Rank& rank, const Arrays<>& values) {
    OK(ncclAllReduce(values[rank], values[rank], values.count, ncclFloat, ncclSum, rank.comm, rank.stream));
    usleep(50'000);
    FAILS(CUDA_ERROR_NOT_READY, cuStreamQuery(rank.stream));
}

TEST_ON_TWO(a_watchdog_aborts_kernels_that_wait_for_ever) {
    const World worlds[] = {new_world(), new_world()};
    const Arrays<> values(3, sample);
    for (const World& each : worlds) check_all_reduce(each);
    for (const World& each : worlds) start_alone(each[0], values);
    std::thread watchdog([&] {
        for (const World& each : worlds)
            for (const Rank& rank : each) {
                OK(settled(rank.comm));
                OK(ncclCommAbort(rank.comm));
            }
    });
    for (const World& each : worlds) each.finish();
    watchdog.join();
    check_all_reduce(world());
}

TEST_ON_TWO(shrinking_can_abort_a_kernel_that_waits_for_the_lost_rank) {
    const World world = new_world();
    const Arrays<> values(3, sample);
    check_all_reduce(world);
    start_alone(world[0], values);
    int gone = 1;
    ncclComm_t rest;
    OK(ncclCommShrink(world[0].comm, &gone, 1, &rest, nullptr, NCCL_SHRINK_ABORT));
    world.finish();
    check_place(rest, 0, 1, 0);
    OK(ncclCommDestroy(rest));
    OK(world.together([](const Rank& rank) { OK(ncclCommAbort(rank.comm)); }));
}

TEST_ON_TWO(a_watchdog_aborts_a_call_that_waits_to_connect) {
    const World world = new_world();
    const Arrays<> values(3, sample);
    std::thread watchdog([&] {
        usleep(500'000);
        OK(world.together([](const Rank& rank) { OK(ncclCommAbort(rank.comm)); }));
    });
    CHECK(ncclSend(values[world[0]], 3, ncclFloat, 1, world[0].comm, world[0].stream) != ncclSuccess);
    watchdog.join();
}

TEST(wrong_arguments_make_no_communicator) {
    const auto id = GET(ncclUniqueId, ncclGetUniqueId);
    ncclComm_t comms[2];
    use_device(0);
    FAILS(ncclInvalidArgument, ncclCommInitRank(comms, 1, id, 1));
    FAILS(ncclInvalidArgument, ncclCommInitRank(comms, 0, id, 0));
    FAILS(ncclInvalidArgument, ncclCommInitRank(nullptr, 1, id, 0));
    const int twice[] = {0, 0}, unknown[] = {GET(int, cuDeviceGetCount)};
    FAILS(ncclInvalidUsage, ncclCommInitAll(comms, 2, twice));
    FAILS(ncclInvalidArgument, ncclCommInitAll(comms, 1, unknown));
    ncclConfig_t blank = {}, wrong = NCCL_CONFIG_INITIALIZER;
    FAILS(ncclInvalidArgument, ncclCommInitRankConfig(comms, 1, id, 0, &blank));
    wrong.splitShare = 2;
    FAILS(ncclInvalidArgument, ncclCommInitRankConfig(comms, 1, id, 0, &wrong));
    CHECK(comms[0] == nullptr);
    OK(ncclCommDestroy(nullptr));
    OK(ncclCommAbort(nullptr));
}

static ncclUniqueId id_in(const std::string& text) {
    ncclUniqueId id;
    for (size_t i = 0; i < sizeof id; i++) id.internal[i] = char(std::stoi(text.substr(2 * i, 2), nullptr, 16));
    return id;
}

static std::string text_of(const ncclUniqueId& id) {
    std::string text;
    for (unsigned char byte : id.internal) text += {"0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15]};
    return text;
}

// As one of two processes, on the first device that this one can see. Gives the rank.
static Rank add_up_with_the_other(const ncclUniqueId& id, int index) {
    use_device(0);
    const Rank rank = {0, GET(ncclComm_t, ncclCommInitRank, 2, id, index), GET(CUstream, cuStreamCreate, 0)};
    check_place(rank.comm, index, 2, 0);
    const CUdeviceptr values = to_device(std::vector{index + 1, 10 * index});
    OK(ncclAllReduce((void*)values, (void*)values, 2, ncclInt, ncclSum, rank.comm, rank.stream));
    CHECK(to_host<int>(values, 2) == std::vector{3, 10});
    return rank;
}

CHILD(second_process) {
    const Rank rank = add_up_with_the_other(id_in(getenv("ID")), 1);
    static const ncclComm_t comm = rank.comm;
    start_alone(rank, *new Arrays<>(3, sample));
    atexit([] { GET_LAST(ncclResult_t, ncclCommGetAsyncError, comm); });
}

TEST_ON_TWO(another_process_sees_only_its_gpu_and_exits_while_its_kernel_waits) {
    const auto id = GET(ncclUniqueId, ncclGetUniqueId);
    const char* visible = getenv("CUDA_VISIBLE_DEVICES");
    const std::string second = visible ? strchr(visible, ',') + 1 : "1";
    std::thread other([&] {
        CHECK(run_child("second_process", "CUDA_VISIBLE_DEVICES=" + second + " ID=" + text_of(id)).passed);
    });
    const Rank rank = add_up_with_the_other(id, 0);
    other.join();
    OK(ncclCommAbort(rank.comm));
}

CHILD(second_machine) { add_up_with_the_other(id_in(getenv("ID")), 1); }

CHILD(first_machine) {
    const auto id = GET(ncclUniqueId, ncclGetUniqueId);
    std::thread other([&] { CHECK(run_child("second_machine", "NCCL_HOSTID=second ID=" + text_of(id)).passed); });
    const Rank rank = add_up_with_the_other(id, 0);
    other.join();
    const Arrays<> values(3, sample);
    OK(ncclAllReduce(values[rank], values[rank], 3, ncclFloat, ncclSum, rank.comm, rank.stream));
    while (settled(rank.comm) == ncclSuccess) usleep(1000);
    FAILS(ncclRemoteError, settled(rank.comm));
    OK(ncclCommAbort(rank.comm));
    OK(cuStreamSynchronize(rank.stream));
}

// Processes that claim different machines talk through sockets, and may share a GPU.
TEST(a_machine_that_is_lost_becomes_an_asynchronous_error) {
    CHECK(run_child("first_machine", "NCCL_HOSTID=first").passed);
}
