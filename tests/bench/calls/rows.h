// How a program of the call benchmark is driven. It prints a row's name, and answers each `r` on its input with the
// nanoseconds that one round costs. Any other character moves it on to the next row. So programs can take turns.
//
// Costs are processor time, which leaves out most of what an emulated GPU and a busy machine add to the clock's.
#pragma once

#include <time.h>

#include <algorithm>
#include <string>

#include "../portable.h"

#define CALL(name, ...) require(GPU(name)(__VA_ARGS__))

using Stream = GPU(Stream_t);

constexpr size_t KIB = 1 << 10, MIB = 1 << 20;

inline double now(clockid_t clock = CLOCK_THREAD_CPUTIME_ID) {
    timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

template <typename Work> double timed(Work work) {
    const double first = now(), start = now();
    work();
    const double end = now();
    // Reading this clock is a system call.
    return end - start - (start - first);
}

template <typename Round> void row(const std::string& name, Round round) {
    std::puts(name.c_str());
    while (std::fflush(stdout), std::getchar() == 'r') std::printf("%.1f\n", round());
}

inline Stream new_stream() {
    Stream stream;
    CALL(StreamCreateWithFlags, &stream, GPU(StreamNonBlocking));
    return stream;
}

// What one of `count` calls costs. Their work is then waited for.
template <typename Call> double each_of(int count, Stream stream, Call call) {
    const double all = timed([&] {
        for (int index = 0; index < count; index++) call();
    });
    CALL(GetLastError);
    CALL(StreamSynchronize, stream);
    return all / count;
}

// The first batch of a round brings back the caches that the other programs have had meanwhile.
template <typename Call> void row(const std::string& name, int count, Stream stream, Call call) {
    row(name, [&] { return std::min({each_of(count, stream, call), each_of(count, stream, call)}); });
}

// For a call that only queues work, of which the emulator has so much to do that it empties the processor's caches. A
// GPU would not, so a call that is not timed comes first.
template <typename Call> void queueing_row(const std::string& name, int count, Stream stream, Call call) {
    const auto batch = [&] { return call(), each_of(count, stream, call); };
    row(name, [&] { return std::min({batch(), batch()}); });
}

inline std::string size_name(size_t bytes) {
    return bytes < MIB ? std::to_string(bytes / KIB) + " KiB" : std::to_string(bytes / MIB) + " MiB";
}

template <typename T = char> T* device_memory(size_t length) {
    T* memory;
    CALL(Malloc, &memory, length * sizeof(T));
    CALL(Memset, memory, 0, length * sizeof(T));
    CALL(DeviceSynchronize);
    return memory;
}
