// The benchmark's kernels at sizes that fill a real GPU. Each prints its best time in milliseconds, then its checksum.

#include <algorithm>

#include "collective.cuh"
#include "compute.cuh"
#include "memory.cuh"
#include "tensor.cuh"

constexpr int RUNS = 20, COUNT = 1 << 25, BLOCKS = COUNT / 256, SIZE = 4096;

template <typename T, typename Launch> void measure(const char* kernel, const Array<T>& results, Launch launch) {
    cudaEvent_t start, end;
    require(cudaEventCreate(&start));
    require(cudaEventCreate(&end));
    float best = INFINITY;
    for (int run = 0; run < RUNS; run++) {
        float milliseconds = 0;
        // The first of the two hides the cost of launching.
        launch();
        require(cudaEventRecord(start));
        launch();
        require(cudaEventRecord(end));
        require(cudaEventSynchronize(end));
        require(cudaEventElapsedTime(&milliseconds, start, end));
        best = std::min(best, milliseconds);
    }
    std::printf("%.4f ", best);
    report(kernel, results);
}

#define MEASURE(kernel, results, shape, ...) measure(#kernel, results, [&] { kernel<<<LIST shape>>>(__VA_ARGS__); })
#define LIST(...) __VA_ARGS__

int main() {
    auto x = fractions<float>(COUNT), y = fractions<float>(COUNT), out = zeros<float>(COUNT);
    auto x4 = (float4*)x.data, y4 = (float4*)y.data, out4 = (float4*)out.data;
    MEASURE(saxpy, out, (BLOCKS, 256), COUNT, 3, x, out);
    MEASURE(triad, out, (4096, 256), COUNT / 4, 3, x4, y4, out4);
    MEASURE(transpose, out, (dim3(256, 128), dim3(32, 8)), 8192, 4096, x, out);
    auto field = fractions<double>(COUNT), next = zeros<double>(COUNT);
    MEASURE(stencil_f64, next, (dim3(16, 64), dim3(32, 8)), 512, 512, 128, 0.25, field, next);
    auto bytes = below<unsigned char>(256, COUNT), blurred = zeros<unsigned char>(COUNT);
    MEASURE(blur, blurred, (dim3(512, 256), dim3(16, 16)), 8192, 4096, bytes, blurred);
    auto bins = zeros<unsigned>(256);
    MEASURE(histogram, bins, (1024, 256), COUNT, bytes, bins);
    Array<int> starts((1 << 20) + 1, [](size_t row) { return row * 30 + next_random() % 20; });
    auto places = below<int>(COUNT, COUNT);
    MEASURE(sparse_gather, out, (8192, 128), 1 << 20, starts, places, y, x, out);
    MEASURE(scatter_add, out, (BLOCKS, 256), COUNT, places, x, out);

    auto sums = zeros<float>(1024);
    MEASURE(reduction, sums, (1024, 256, 256 * sizeof(float)), COUNT, x, sums);
    MEASURE(softmax, out, (8192, 256), 4096, x, out);
    MEASURE(attention, out, (2048, 64), 1024, x, y, x, out);
    auto halves = fractions<__half>(COUNT), normalised = zeros<__half>(COUNT);
    MEASURE(rms_norm_f16, normalised, (8192, 256), 4096, halves, halves, normalised);
    auto numbers = below<int>(100, COUNT), integers = zeros<int>(COUNT);
    MEASURE(scan, integers, (BLOCKS, 256), numbers, integers);
    auto words = below<uint32_t>(~0u, COUNT), digests = zeros<uint32_t>(COUNT / 16);
    MEASURE(hashing, digests, (COUNT / 16 / 128, 128), 20, words, digests);
    MEASURE(bitonic_sort, words, (BLOCKS, 256), words);
    auto rows = zeros<float>(32768);
    MEASURE(quantised_dot, rows, (8192, dim3(32, 4)), 128, (Nibbles*)x.data, (Bytes*)y.data, rows);

    MEASURE(tiled_gemm, out, (dim3(128, 128), dim3(16, 16)), 2048, x, y, out);
    MEASURE(blocked_gemm, out, (dim3(32, 32), 256), 2048, x, y, out);
    MEASURE(n_body, out, (512, 128, 128 * sizeof(float4)), 65536, x4, out4);
    MEASURE(option_prices, out, (BLOCKS, 256), COUNT, x, y, x, out);
    MEASURE(rotary_embedding, out, (BLOCKS / 8, 256), 64, 10000, (float2*)x.data, (float2*)out.data);
    MEASURE(strided_gelu, out, (BLOCKS, 256), COUNT, 3, View{{256, 256, 512}, {1, 131072, 256}}, x, out);
    Array<int> sorted(COUNT / 2, [](size_t index) { return 2 * index; });
    MEASURE(divergent_search, integers, (BLOCKS / 8, 256), COUNT / 2, sorted, places, integers);
    MEASURE(top_eight, integers, (1024, 128), 256, COUNT / 256, x, integers);
    MEASURE(tensor_wmma, out, (dim3(SIZE / SIDE, SIZE / SIDE), 128), SIZE, halves, halves, out);
    MEASURE(tensor_mma, out, (dim3(SIZE / SIDE, SIZE / SIDE), 128), SIZE, halves, halves, out);
}
