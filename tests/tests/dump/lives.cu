// What a process may do while it is recorded. Usage: lives threads|crash|burst|graph|hidden|large

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <string>
#include <thread>
#include <vector>

#include "check.h"

extern "C" __global__ void step(int *value, int by) {
    *value = *value * 3 + by;
}

extern "C" __global__ void borrow(int *value) {
    int *volatile heap = static_cast<int *>(malloc(sizeof *heap));
    *value += heap != nullptr;
    free(heap);
}

static int *zeros(size_t count) {
    int *values;
    OK(cudaMalloc(&values, count * sizeof *values));
    OK(cudaMemset(values, 0, count * sizeof *values));
    OK(cudaDeviceSynchronize());
    return values;
}

static void print(const int *device) {
    int value;
    OK(cudaDeviceSynchronize());
    OK(cudaMemcpy(&value, device, sizeof value, cudaMemcpyDeviceToHost));
    printf("%d\n", value);
    fflush(stdout);
}

// The threads share one allocation, so each would see the others' writes in its snapshots if they could overlap.
static void threads(const char *self) {
    int *values = zeros(4);
    std::vector<std::thread> all;
    for (int index = 0; index < 4; ++index) {
        all.emplace_back([=] {
            for (int round = 0; round < 5; ++round) {
                OK(cudaMemsetAsync(values + index, round, 1, cudaStreamPerThread));
                step<<<1, 1, 0, cudaStreamPerThread>>>(values + index, index);
            }
            OK(cudaStreamSynchronize(cudaStreamPerThread));
        });
    }
    for (auto &thread : all) thread.join();
    print(values + 3);
    if (fork() == 0) {
        // This fails, as CUDA cannot be used after a fork, but it is a call of the child's.
        cudaFree(values);
        execl(self, self, "child", nullptr);
    }
    wait(nullptr);
}

// A host function makes a number, a copy brings it over, a fill clears all but its 5, and two kernels step that.
static cudaGraph_t capture(int *value, int start) {
    cudaStream_t stream;
    cudaGraph_t graph;
    int *pinned;
    OK(cudaMallocHost(&pinned, sizeof *pinned));
    OK(cudaStreamCreate(&stream));
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    OK(cudaLaunchHostFunc(stream, [](void *value) { *static_cast<int *>(value) = 0x7705; }, pinned));
    OK(cudaMemcpyAsync(value, pinned, sizeof *pinned, cudaMemcpyHostToDevice, stream));
    OK(cudaMemsetAsync(reinterpret_cast<char *>(value) + 1, 0, 3, stream));
    step<<<1, 1, 0, stream>>>(value, start);
    step<<<1, 1, 0, stream>>>(value, 1);
    OK(cudaStreamEndCapture(stream, &graph));
    return graph;
}

static void graph(int *value) {
    cudaGraph_t first = capture(value, 1);
    cudaGraphExec_t executable;
    cudaGraphExecUpdateResultInfo result;
    OK(cudaGraphInstantiate(&executable, first, 0));
    OK(cudaGraphDestroy(first));
    OK(cudaGraphLaunch(executable, nullptr));
    print(value);
    OK(cudaGraphExecUpdate(executable, capture(value, 10), &result));
    OK(cudaGraphLaunch(executable, nullptr));
    print(value);
    OK(cudaGraphExecDestroy(executable));
}

// A graph of which one node is changed in place, and a kernel that uses the heap.
static void hidden(int *value) {
    cudaGraph_t graph;
    cudaGraphNode_t node;
    cudaGraphExec_t executable;
    cudaMemsetParams clear = {value, 0, 0, sizeof *value, 1, 1};
    OK(cudaGraphCreate(&graph, 0));
    OK(cudaGraphAddMemsetNode(&node, graph, nullptr, 0, &clear));
    OK(cudaGraphInstantiate(&executable, graph, 0));
    OK(cudaGraphNodeSetEnabled(executable, node, false));
    OK(cudaGraphLaunch(executable, nullptr));
    borrow<<<1, 1>>>(value);
    print(value);
}

int main(int, char **argv) {
    std::string life = argv[1];
    int *value = zeros(1);
    step<<<1, 1>>>(value, 1);
    print(value);
    if (life == "threads") threads(argv[0]);
    if (life == "graph") graph(value);
    if (life == "hidden") hidden(value);
    if (life == "large") step<<<1, 1>>>(zeros(1 << 19), 1);
    for (int left = life == "burst" ? 6000 : 0; left > 0; --left) step<<<1, 1>>>(value, 1);
    if (life == "crash" || life == "burst") raise(SIGKILL);
}
