// Exits while other threads are inside cuBLAS. NVIDIA's own library can crash then.

#include <atomic>
#include <thread>

#include "../../libraries/blas.h"

TEST(exit_while_threads_multiply) {
    static const Array<float> P(sample<float>(16, 16)), R(sample<float>(16, 16));
    static std::atomic<int> rounds;
    const auto multiply = [] {
        cuCtxSetCurrent(context);
        const cublasHandle_t blas = GET(cublasHandle_t, cublasCreate);
        const float one = 1, zero = 0;
        // Each size is one that the library must choose a kernel for.
        for (int i = 0;; i++, rounds++)
            cublasSgemm(blas, N, N, 1 + i % 16, 2 + i / 16 % 15, 16, &one, P, P.ld, P, P.ld, &zero, R, R.ld);
    };
    for (int i = 0; i < 2; i++) std::thread(multiply).detach();
    while (rounds < 20) usleep(100);
}
