// Launches, events, streams and modules.
#pragma once

#include <sched.h>

#include <cstring>
#include <fstream>
#include <future>
#include <iterator>
#include <thread>

#include "driver.h"

KERNEL add(int* values, int amount) { values[threadIdx.x] += amount; }

struct Amounts {
    int each[512];
};

KERNEL add_last(int* values, Amounts amounts) { values[threadIdx.x] += amounts.each[511]; }

inline double launch_cost(Stream stream, int* values) {
    const auto batch = [&] { return each_of(50, stream, [&] { add<<<1, 1, 0, stream>>>(values, 1); }); };
    return std::min({batch(), batch()});
}

// The benchmark otherwise keeps to one.
inline void use_all_cores() {
    cpu_set_t cores;
    std::memset(&cores, ~0, sizeof cores);
    sched_setaffinity(0, sizeof cores, &cores);
}

inline std::string contents(const char* path) {
    std::ifstream file(path, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
}

inline void launch_rows(Stream stream, int* values, const std::string& image) {
    row("Launch", [&] { return launch_cost(stream, values); });
    const Amounts amounts = {};
    row("Launch with 2 KiB of arguments", 50, stream, [&] { add_last<<<1, 1, 0, stream>>>(values, amounts); });

    Module module;
    Function function;
    int amount = 1;
    void* arguments[] = {&values, &amount};
    DRIVER(ModuleLoadData, &module, image.data());
    DRIVER(ModuleGetFunction, &function, module, "add");
    row("Launch by the driver's API", 50, stream, [&] { launch(function, stream, arguments); });
    DRIVER(ModuleUnload, module);

    const Stream streams[] = {stream, new_stream(), new_stream(), new_stream()};
    row("Launch in each of four threads", [&] {
        std::vector<std::thread> threads;
        double costs[4];
        for (int own = 0; own < 4; own++) {
            threads.emplace_back([&, own] {
                use_all_cores();
                costs[own] = launch_cost(streams[own], values + own);
            });
        }
        for (auto& thread : threads) thread.join();
        return std::sort(costs, costs + 4), costs[1];
    });
    for (int own = 1; own < 4; own++) CALL(StreamDestroy, streams[own]);
}

inline void synchronisation_rows(Stream stream, int* values) {
    row("Launch, and wait for the stream", 10, stream, [&] {
        add<<<1, 1, 0, stream>>>(values, 1);
        CALL(StreamSynchronize, stream);
    });
    row("Wait for an idle stream", 200, stream, [&] { CALL(StreamSynchronize, stream); });
    row("Query an idle stream", 200, stream, [&] { CALL(StreamQuery, stream); });
    row("Wait for an idle device", 200, stream, [&] { CALL(DeviceSynchronize); });
    int device;
    row("Get and set the device", 200, stream, [&] { CALL(GetDevice, &device), CALL(SetDevice, device); });
    row("Queue a host function", 10, stream, [&] { CALL(LaunchHostFunc, stream, [](void*) {}, nullptr); });
}

inline void event_rows(Stream stream, int* values) {
    GPU(Event_t) start, end;
    row("Create and destroy an event", 200, stream, [&] { CALL(EventCreate, &start), CALL(EventDestroy, start); });
    row("Create an event, record it and destroy it", 20, stream, [&] {
        CALL(EventCreate, &start), CALL(EventRecord, start, stream), CALL(EventDestroy, start);
    });
    CALL(EventCreate, &start), CALL(EventCreate, &end);
    row("Record an event", 20, stream, [&] { CALL(EventRecord, start, stream); });
    const Stream other = new_stream();
    row("Launch, record, and have another stream wait", 10, other, [&] {
        add<<<1, 1, 0, stream>>>(values, 1);
        CALL(EventRecord, end, stream), CALL(StreamWaitEvent, other, end, 0);
    });
    CALL(StreamDestroy, other);
    CALL(EventRecord, start, stream), CALL(EventRecord, end, stream), CALL(StreamSynchronize, stream);
    row("Query an event that is reached", 200, stream, [&] { CALL(EventQuery, end); });
    float milliseconds;
    row("Read the time between events", 200, stream, [&] { CALL(EventElapsedTime, &milliseconds, start, end); });
    row("Query an event that is not", [&] {
        std::promise<void> gate;
        auto opening = gate.get_future();
        CALL(LaunchHostFunc, stream, [](void* it) { static_cast<decltype(opening)*>(it)->wait(); }, &opening);
        CALL(EventRecord, end, stream);
        const auto polls = [&] {
            for (int poll = 0; poll < 200; poll++) {
                if (GPU(EventQuery)(end) != GPU(ErrorNotReady)) std::abort();
            }
        };
        const double cost = std::min({timed(polls), timed(polls)});
        gate.set_value();
        CALL(StreamSynchronize, stream);
        return cost / 200;
    });
}

inline void stream_rows(Stream stream, int* values) {
    const auto use_new_stream = [&] {
        Stream brief;
        CALL(StreamCreate, &brief);
        add<<<1, 1, 0, brief>>>(values, 1);
        CALL(StreamSynchronize, brief), CALL(StreamDestroy, brief);
    };
    row("Launch in the default stream", [&] { return launch_cost(nullptr, values); });
    int left = 1000;
    row("The same, after 1,000 streams were destroyed", [&] {
        for (; left > 0; left--) use_new_stream();
        return launch_cost(nullptr, values);
    });
    row("Create a stream, use it and destroy it", 2, stream, use_new_stream);
}

inline void module_row(const std::string& name, Stream stream, int* values, const std::string& image) {
    int amount = 1;
    void* arguments[] = {&values, &amount};
    row("Load a module of " + name + ", launch one, and unload", 1, stream, [&] {
        Module module;
        Function function;
        DRIVER(ModuleLoadData, &module, image.data());
        DRIVER(ModuleGetFunction, &function, module, "add");
        launch(function, stream, arguments);
        CALL(StreamSynchronize, stream);
        DRIVER(ModuleUnload, module);
    });
}
