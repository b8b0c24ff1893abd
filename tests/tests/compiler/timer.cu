// %globaltimer counts nanoseconds. The host's clock bounds the time between two readings, however busy the machine is.
#include <chrono>
#include <cstdio>
#include <thread>

using Clock = std::chrono::steady_clock;

__managed__ long long reading;

__global__ void read_timer() { asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(reading)); }

struct Reading {
    Clock::time_point before, after;
    long long nanoseconds;
};

static Reading take_reading() {
    const auto before = Clock::now();
    read_timer<<<1, 1>>>();
    cudaDeviceSynchronize();
    return {before, Clock::now(), reading};
}

int main() {
    // This one compiles the kernel.
    take_reading();
    const Reading first = take_reading();
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    const Reading second = take_reading();
    const double counted = second.nanoseconds - first.nanoseconds;
    const double least = (second.before - first.after).count(), most = (second.after - first.before).count();
    printf("%.0f ns, between %.0f and %.0f\n", counted, least, most);
    return !(counted > 0.99 * least && counted < 1.01 * most);
}
