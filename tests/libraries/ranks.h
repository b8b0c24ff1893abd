// What the tests of NCCL share: a world with a rank on each of up to two GPUs, all driven by one thread.

#pragma once

#include <nccl.h>

#include <chrono>
#include <thread>

#include "../api/check.h"

inline const int gpus = [] {
    // RCCL and NCCL would otherwise listen on the machine's network.
    setenv("NCCL_SOCKET_IFNAME", "lo", 0);
    OK(cuInit(0));
    return std::min(2, GET(int, cuDeviceGetCount));
}();

inline int release() { return GET(int, ncclGetVersion); }

inline bool is_left_out(const char* name, bool can_run, const char* need) {
    if (!can_run) std::cout << "not run without " << need << ": " << name << std::endl;
    return !can_run;
}

#define TEST_ON_TWO(name) ADD_CASE(name, is_left_out(#name, gpus == 2, "a second GPU"))
// The functions that such a case calls are bound when first called, so the program still loads on an older release.
#define TEST_SINCE(version, name) ADD_CASE(name, is_left_out(#name, release() >= version, "release " #version))

inline void use_device(int device) { OK(cuCtxSetCurrent(GET(CUcontext, cuDevicePrimaryCtxRetain, device))); }

struct Rank {
    int index;
    ncclComm_t comm;
    CUstream stream;
};

struct World : std::vector<Rank> {
    // Makes the calls of all ranks as one group.
    template <class Call>
    ncclResult_t together(Call call) const {
        OK(ncclGroupStart());
        for (const Rank& rank : *this) call(rank);
        return ncclGroupEnd();
    }

    void finish() const {
        for (const Rank& rank : *this) OK(cuStreamSynchronize(rank.stream));
    }

    // The same, and waits for them.
    template <class Call>
    void run(Call call) const {
        OK(together(call));
        finish();
    }

    void destroy() const {
        for (const Rank& rank : *this) OK(ncclCommDestroy(rank.comm));
    }
};

// With a new stream on each GPU, and no communicators yet.
inline World streams_alone() {
    World world;
    for (int i = 0; i < gpus; i++) {
        use_device(i);
        world.push_back({i, nullptr, GET(CUstream, cuStreamCreate, CU_STREAM_NON_BLOCKING)});
    }
    return world;
}

inline World new_world() {
    World world = streams_alone();
    ncclComm_t comms[2] = {};
    OK(ncclCommInitAll(comms, gpus, nullptr));
    for (Rank& rank : world) rank.comm = comms[rank.index];
    return world;
}

// It is never destroyed, as in many programs.
inline const World& world() {
    static const World shared = new_world();
    return shared;
}

// An array on each GPU, whose elements start as `value(rank, index)`.
template <class T = float>
struct Arrays {
    size_t count;
    std::vector<CUdeviceptr> memory;

    template <class Value>
    Arrays(size_t count, Value value) : count(count) {
        for (int rank = 0; rank < gpus; rank++) {
            std::vector<T> values(count);
            for (size_t i = 0; i < count; i++) values[i] = T(value(rank, int(i)));
            use_device(rank);
            memory.push_back(to_device(values));
        }
    }
    explicit Arrays(size_t count) : Arrays(count, [](int, int) { return 99; }) {}
    Arrays(const Arrays&) = delete;
    ~Arrays() {
        for (CUdeviceptr each : memory) OK(cuMemFree(each));
    }

    T* operator[](const Rank& rank) const { return reinterpret_cast<T*>(memory[rank.index]); }

    template <class Value>
    bool hold(Value value) const {
        bool all = true;
        for (int rank = 0; rank < gpus; rank++) {
            use_device(rank);
            const std::vector<T> values = to_host<T>(memory[rank], count);
            for (size_t i = 0; i < count; i++) all &= values[i] == T(value(rank, int(i)));
        }
        return all;
    }
};

// Different for every rank and index.
inline int sample(int rank, int i) { return 1000 * rank + i + 1; }
inline int sum_of_samples(int, int i) { return sample(0, i) + (gpus == 2 ? sample(1, i) : 0); }
inline int next(int rank) { return (rank + 1) % gpus; }

// Each rank gets the next one's array.
inline void rotate(const Arrays<>& from, const Arrays<>& to, const Rank& rank, CUstream stream) {
    OK(ncclSend(from[rank], from.count, ncclFloat, next(rank.index), rank.comm, stream));
    OK(ncclRecv(to[rank], to.count, ncclFloat, next(rank.index), rank.comm, stream));
}
inline int rotated(int rank, int i) { return sample(next(rank), i); }

// What a communicator that does not block comes to.
inline ncclResult_t settled(ncclComm_t comm) {
    for (;; usleep(1000)) {
        const ncclResult_t status = GET_LAST(ncclResult_t, ncclCommGetAsyncError, comm);
        if (status != ncclInProgress) return status;
    }
}

inline bool is_accepted(ncclResult_t status) { return status == ncclSuccess || status == ncclInProgress; }

inline void check_all_reduce(const World& world) {
    const Arrays<> values(5, sample);
    CHECK(is_accepted(world.together([&](const Rank& rank) {
        OK(ncclAllReduce(values[rank], values[rank], 5, ncclFloat, ncclSum, rank.comm, rank.stream));
    })));
    for (const Rank& rank : world) OK(settled(rank.comm));
    world.finish();
    CHECK(values.hold(sum_of_samples));
}
