// The call-overhead benchmark, built as CUDA and as native HIP. Each line is a cost in nanoseconds, then its name.
//
// Costs are CPU time, which leaves out most of what an emulated GPU and a busy machine add to the clock's.

#include <time.h>

#include <algorithm>
#include <thread>

#include "portable.h"

KERNEL add(int* values, int amount) { values[threadIdx.x] += amount; }

static double now(clockid_t clock = CLOCK_THREAD_CPUTIME_ID) {
    timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

// What one call costs its thread, in the batch at the first decile: whatever disturbs a batch only adds to it.
template <typename Call> static double cost(int batches, int calls, Call call) {
    GPU(Stream_t) stream;
    require(GPU(StreamCreateWithFlags)(&stream, GPU(StreamNonBlocking)));
    std::vector<double> costs;
    for (int batch = 0; batch < batches; batch++) {
        const double start = now();
        for (int index = 0; index < calls; index++) call(stream);
        costs.push_back((now() - start) / calls);
        require(GPU(GetLastError)());
        require(GPU(StreamSynchronize)(stream));
    }
    std::sort(costs.begin(), costs.end());
    return costs[batches / 10];
}

static double launch_cost() {
    const Array<int> values = zeros<int>(1);
    return cost(100, 50, [&](auto stream) { add<<<1, 1, 0, stream>>>(values.data, 1); });
}

static double launch_cost_in_threads(int count) {
    std::vector<double> costs(count);
    std::vector<std::thread> threads;
    for (double& each : costs) threads.emplace_back([&each] { each = launch_cost(); });
    for (auto& thread : threads) thread.join();
    std::sort(costs.begin(), costs.end());
    return costs[count / 2];
}

static const int NODES = 500;

// Its kernels are dealt to this many streams, which fork at the start and join at the end.
static GPU(Graph_t) graph_of(int branches, int* values, int amount) {
    std::vector<GPU(Stream_t)> streams(branches);
    GPU(Event_t) event;
    GPU(Graph_t) graph;
    const auto order = [&](auto earlier, auto later) {
        require(GPU(EventRecord)(event, earlier));
        require(GPU(StreamWaitEvent)(later, event, 0));
    };
    for (auto& stream : streams) require(GPU(StreamCreateWithFlags)(&stream, GPU(StreamNonBlocking)));
    require(GPU(EventCreateWithFlags)(&event, GPU(EventDisableTiming)));
    require(GPU(StreamBeginCapture)(streams[0], GPU(StreamCaptureModeGlobal)));
    for (int branch = 1; branch < branches; branch++) order(streams[0], streams[branch]);
    for (int node = 0; node < NODES; node++) {
        add<<<1, 1, 0, streams[node % branches]>>>(values + node % branches, amount);
    }
    for (int branch = 1; branch < branches; branch++) order(streams[branch], streams[0]);
    require(GPU(StreamEndCapture)(streams[0], &graph));
    for (auto stream : streams) require(GPU(StreamDestroy)(stream));
    return graph;
}

// Of one launch, after `change` has been given the executable and a number that changes each time.
template <typename Change> static double graph_cost(GPU(Graph_t) graph, Change change) {
    GPU(GraphExec_t) executable;
    int turn = 0;
    require(GPU(GraphInstantiateWithFlags)(&executable, graph, 0));
    const double each = cost(30, 1, [&](auto stream) {
        change(executable, turn++);
        require(GPU(GraphLaunch)(executable, stream));
    });
    require(GPU(GraphExecDestroy)(executable));
    return each;
}

static void print_graph_costs() {
    int* values = zeros<int>(4).data;
    const GPU(Graph_t) lines[] = {graph_of(1, values, 1), graph_of(1, values, 2)};
    const auto nothing = [](auto, int) {};
    std::printf("%.0f Launch a graph of 500 kernels\n", graph_cost(lines[0], nothing));
    std::printf("%.0f The same, in four branches\n", graph_cost(graph_of(4, values, 1), nothing));

    GPU(GraphNode_t) nodes[NODES];
    size_t count = NODES;
    require(GPU(GraphGetNodes)(lines[0], nodes, &count));
    const auto set_ten = [&](auto executable, int turn) {
        void* arguments[] = {&values, &turn};
        GPU(KernelNodeParams) kernel = {};
        kernel.func = reinterpret_cast<void*>(add), kernel.kernelParams = arguments;
        kernel.gridDim = kernel.blockDim = dim3(1);
        for (int node = 0; node < NODES; node += 50) {
            require(GPU(GraphExecKernelNodeSetParams)(executable, nodes[node], &kernel));
        }
    };
    std::printf("%.0f Set 10 of its kernels' parameters, and launch\n", graph_cost(lines[0], set_ten));
    const auto update = [&](auto executable, int turn) { require(update_graph(executable, lines[1 - turn % 2])); };
    std::printf("%.0f Update all 500 from another graph, and launch\n", graph_cost(lines[0], update));
}

int main() {
    add<<<1, 1>>>(zeros<int>(1).data, 1);
    require(GPU(DeviceSynchronize)());
    std::printf("%.0f Start to the end of the first kernel\n", now(CLOCK_PROCESS_CPUTIME_ID));
    std::printf("%.0f Launch\n", launch_cost());
    std::printf("%.0f Launch, in each of four threads\n", launch_cost_in_threads(4));

    const size_t small = 4 << 10, large = 4 << 20;
    const Array<char> first = zeros<char>(large), second = zeros<char>(large);
    // HIP's way of copying depends on alignment, which the heap would vary from build to build.
    alignas(4096) static char pageable[large], pinned[small];
    require(GPU(HostRegister)(pinned, small, 0));
    const auto queue = [&](void* to, const void* from) {
        return cost(100, 20, [&](auto in) { require(GPU(MemcpyAsync)(to, from, small, GPU(MemcpyDefault), in)); });
    };
    std::printf("%.0f Queue 4 KiB, pinned to device\n", queue(first.data, pinned));
    std::printf("%.0f Queue 4 KiB, device to device\n", queue(second.data, first.data));
    const auto copy = [&](void* to, const void* from) {
        return cost(20, 1, [&](auto) { require(GPU(Memcpy)(to, from, large, GPU(MemcpyDefault))); });
    };
    std::printf("%.0f Copy 4 MiB, pageable to device\n", copy(first.data, pageable));
    std::printf("%.0f Copy 4 MiB, device to pageable\n", copy(pageable, first.data));
    print_graph_costs();
}
