// cuFFT. An array is a matrix whose columns are its rows: the last dimension runs down, and all others across.

#include <cufftXt.h>

#include "matrix.h"

using Lengths = std::vector<int>;

// The transform of each member of a batch, by its definition.
static Matrix transform(const Matrix& x, const Lengths& lengths, int direction = CUFFT_FORWARD) {
    Matrix result = x;
    int stride = 1;
    for (auto length = lengths.rbegin(); length != lengths.rend(); stride *= *length++) {
        const std::vector<Number> before = result.values;
        for (int at = 0; at < int(before.size()); at++) {
            const int frequency = at / stride % *length;
            Number& sum = result.values[at] = 0;
            for (int i = 0; i < *length; i++) {
                const double turns = double(direction * (i * frequency % *length)) / *length;
                sum += before[at + (i - frequency) * stride] * std::polar(1.0, 2 * M_PI * turns);
            }
        }
    }
    return result;
}

// What a real transform keeps of it.
static Matrix first_half(const Matrix& x) { return x.t().part(0, x.rows / 2 + 1).t(); }

struct Plan {
    cufftHandle handle;

    ~Plan() { OK(cufftDestroy(handle)); }
    operator cufftHandle() const { return handle; }
};

TEST(one_plan_goes_both_ways_in_place_or_not) {
    const Matrix x = sample<cuComplex>(16, 3);
    const Array<cuComplex> X(x, 0), Y(x, 0);
    const Plan plan{GET(cufftHandle, cufftPlan1d, 16, CUFFT_C2C, 3)};
    OK(cufftExecC2C(plan, X, Y, CUFFT_FORWARD));
    HOLDS(Y, transform(x, {16}));
    HOLDS(X, x);
    OK(cufftExecC2C(plan, Y, Y, CUFFT_INVERSE));
    HOLDS(Y, 16.0 * x);
}

TEST(doubles_in_two_dimensions) {
    const Matrix x = sample<cuDoubleComplex>(6, 5);
    const Array<cuDoubleComplex> X(x, 0);
    const Plan plan{GET(cufftHandle, cufftPlan2d, 5, 6, CUFFT_Z2Z)};
    OK(cufftExecZ2Z(plan, X, X, CUFFT_INVERSE));
    HOLDS(X, transform(x, {5, 6}, CUFFT_INVERSE));
}

TEST(reals_in_three_dimensions) {
    const Matrix x = sample<float>(6, 4 * 5), spectrum = first_half(transform(x, {4, 5, 6}));
    const Array<float> X(x, 0);
    const Array<cuComplex> Y(0.0 * spectrum, 0);
    const Plan forward{GET(cufftHandle, cufftPlan3d, 4, 5, 6, CUFFT_R2C)};
    const Plan back{GET(cufftHandle, cufftPlan3d, 4, 5, 6, CUFFT_C2R)};
    OK(cufftExecR2C(forward, X, Y));
    HOLDS(Y, spectrum);
    HOLDS(X, x);
    OK(cufftExecC2R(back, Y, X));
    HOLDS(X, 120.0 * x);
}

TEST(real_rows_are_padded_in_place) {
    const Matrix x = sample<double>(7, 3);
    const Array<double> X(x, 1);
    Array<cuDoubleComplex> Y(first_half(x), 0);
    Y.data = reinterpret_cast<cuDoubleComplex*>(X.data);
    const Plan forward{GET(cufftHandle, cufftPlan1d, 7, CUFFT_D2Z, 3)};
    const Plan back{GET(cufftHandle, cufftPlan1d, 7, CUFFT_Z2D, 3)};
    OK(cufftExecD2Z(forward, X, Y));
    HOLDS(Y, first_half(transform(x, {7})));
    OK(cufftExecZ2D(back, Y, X));
    // The padding is now anything.
    Array<double> Whole = X;
    Whole.rows = 8;
    NEAR(double, Whole.read().t().part(0, 7).t(), 7.0 * x);
}

TEST(a_batch_is_embedded_in_larger_arrays) {
    const Matrix x = sample<float>(6, 2 * 4), spectrum = first_half(transform(x, {4, 6}));
    const Array<float> X(x, 2);
    const Array<cuComplex> Y(0.0 * spectrum, 1);
    int lengths[] = {4, 6}, input[] = {4, X.ld}, output[] = {4, Y.ld};
    const Plan plan{GET(cufftHandle, cufftPlanMany, 2, lengths, input, 1, 4 * X.ld, output, 1, 4 * Y.ld, CUFFT_R2C, 2)};
    OK(cufftExecR2C(plan, X, Y));
    HOLDS(Y, spectrum);
}

static void transform_odd_rows(Lengths lengths, int batch) {
    const int rank = lengths.size(), rows = rank == 2 ? lengths[0] : 1;
    const Matrix x = sample<float>(lengths.back(), rows * batch), spectrum = first_half(transform(x, lengths));
    const Array<float> X(x, 1);
    const Array<cuComplex> Y(0.0 * spectrum, 0);
    Lengths real = lengths, complex = lengths;
    real.back() = X.ld, complex.back() = Y.ld;
    const Plan forward{GET(cufftHandle, cufftPlanMany, rank, lengths.data(), real.data(), 1, rows * X.ld,
                           complex.data(), 1, rows * Y.ld, CUFFT_R2C, batch)};
    const Plan back{GET(cufftHandle, cufftPlanMany, rank, lengths.data(), complex.data(), 1, rows * Y.ld, real.data(),
                        1, rows * X.ld, CUFFT_C2R, batch)};
    OK(cufftExecR2C(forward, X, Y));
    HOLDS(Y, spectrum);
    OK(cufftExecC2R(back, Y, X));
    HOLDS(X, double(rows * x.rows) * x);
}

TEST(real_members_are_an_odd_distance_apart) { transform_odd_rows({16}, 3); }

TEST(real_rows_are_an_odd_distance_apart) { transform_odd_rows({3, 6}, 2); }

TEST(the_frames_of_a_signal_overlap) {
    const Matrix signal = sample<float>(46), frames(16, 7, [&](int i, int frame) { return signal(5 * frame + i); });
    const Matrix spectrum = first_half(transform(frames, {16}));
    const Array<float> X(signal, 0);
    const Array<cuComplex> Y(0.0 * spectrum, 0);
    int length = 16, half = 9;
    const Plan plan{GET(cufftHandle, cufftPlanMany, 1, &length, &length, 1, 5, &half, 1, Y.ld, CUFFT_R2C, 7)};
    OK(cufftExecR2C(plan, X, Y));
    HOLDS(Y, spectrum);
}

// As PyTorch does it.
TEST(a_strided_plan_with_the_programs_work_area) {
    const Matrix x = sample<cuComplex>(3, 16);
    const Array<cuComplex> X(x, 0), Y(x.t(), 0);
    long long length = 16;
    size_t size = -1;
    const Plan plan{GET(cufftHandle, cufftCreate)};
    OK(cufftSetAutoAllocation(plan, 0));
    OK(cufftXtGetSizeMany(plan, 1, &length, &length, 3, 1, X.type, &length, 1, 16, Y.type, 3, &size, X.type));
    const size_t most = size;
    OK(cufftXtMakePlanMany(plan, 1, &length, &length, 3, 1, X.type, &length, 1, 16, Y.type, 3, &size, X.type));
    CHECK(GET_LAST(size_t, cufftGetSize, plan) == size && size <= most);
    OK(cufftSetWorkArea(plan, (void*)GET(CUdeviceptr, cuMemAlloc, size + 1)));
    OK(cufftXtExec(plan, X, Y, CUFFT_FORWARD));
    HOLDS(Y, transform(x.t(), {16}));
}

TEST(halves) {
    const Matrix x = sample<cuComplex>(16);
    const auto interleaved = [](const Matrix& z) {
        return Matrix(2, z.rows, [&](int part, int i) { return part ? z(i).imag() : z(i).real(); });
    };
    const Array<__half> X(interleaved(x), 0);
    long long length = 16;
    size_t size;
    const Plan plan{GET(cufftHandle, cufftCreate)};
    OK(cufftXtMakePlanMany(plan, 1, &length, nullptr, 1, 0, CUDA_C_16F, nullptr, 1, 0, CUDA_C_16F, 1, &size,
                           CUDA_C_16F));
    OK(cufftXtExec(plan, X, X, CUFFT_FORWARD));
    HOLDS(X, interleaved(transform(x, {16})));
}

// A large prime takes Bluestein's method, which needs a work area.
TEST(a_prime_length_is_captured) {
    const Matrix x = sample<cuComplex>(131);
    const Array<cuComplex> X(x, 0);
    const CUstream stream = new_stream();
    const Plan plan{GET(cufftHandle, cufftPlan1d, 131, CUFFT_C2C, 1)};
    OK(cufftSetStream(plan, stream));
    const CUgraphExec graph = capture(stream, [&] { OK(cufftExecC2C(plan, X, X, CUFFT_FORWARD)); });
    OK(cuStreamSynchronize(stream));
    HOLDS(X, x);
    replay(graph);
    HOLDS(X, transform(x, {131}));
}

// Each way to give a plan its transform, with the sizes of the work area that are estimated before and reported after.
TEST(a_plan_is_made_in_two_steps) {
    constexpr cufftType type = CUFFT_C2C;
    int lengths[] = {16};
    long long wide[] = {16};
    const auto transforms = [](const Lengths& shape, int estimated, auto measure, auto make) {
        const Matrix x = sample<cuComplex>(16);
        const Array<cuComplex> X(x, 0);
        const Plan plan{GET(cufftHandle, cufftCreate)};
        OK(estimated);
        const size_t before = GET_LAST(size_t, measure, plan), made = GET_LAST(size_t, make, plan);
        CHECK(made <= before && made == GET_LAST(size_t, cufftGetSize, plan));
        size_t least = made;
        OK(cufftXtSetWorkAreaPolicy(plan, CUFFT_WORKAREA_MINIMAL, &least));
        CHECK(least <= made);
        OK(cufftExecC2C(plan, X, X, CUFFT_FORWARD));
        HOLDS(X, transform(x, shape));
    };
#define WITH(function, ...) [&](cufftHandle plan, size_t* size) { return function(plan, __VA_ARGS__, size); }
#define IN_STEPS(shape, estimate, suffix, ...) \
    transforms(shape, estimate, WITH(cufftGetSize##suffix, __VA_ARGS__), WITH(cufftMakePlan##suffix, __VA_ARGS__))
#define ESTIMATED(shape, suffix, ...) \
    IN_STEPS(shape, cufftEstimate##suffix(__VA_ARGS__, &estimate), suffix, __VA_ARGS__)
    size_t estimate;
    const Lengths line{16}, plane{2, 8}, volume{2, 2, 4};
    ESTIMATED(line, 1d, 16, type, 1);
    ESTIMATED(plane, 2d, 2, 8, type);
    ESTIMATED(volume, 3d, 2, 2, 4, type);
    ESTIMATED(line, Many, 1, lengths, nullptr, 1, 0, nullptr, 1, 0, type, 1);
    IN_STEPS(line, CUFFT_SUCCESS, Many64, 1, wide, nullptr, 1, 0, nullptr, 1, 0, type, 1);
}

TEST(wrong_arguments_are_refused) {
    const Array<cuComplex> X(sample<cuComplex>(16), 0);
    cufftHandle unused;
    FAILS(CUFFT_INVALID_SIZE, cufftPlan1d(&unused, 0, CUFFT_C2C, 1));
    FAILS(CUFFT_INVALID_TYPE, cufftPlan1d(&unused, 16, cufftType(1), 1));
    const cufftHandle plan = GET(cufftHandle, cufftPlan1d, 16, CUFFT_C2C, 1);
    OK(cufftDestroy(plan));
    FAILS(CUFFT_INVALID_PLAN, cufftExecC2C(plan, X, X, CUFFT_FORWARD));
    FAILS(CUFFT_INVALID_PLAN, cufftDestroy(plan));
    EQUAL(GET(int, cufftGetVersion) / 1000, CUFFT_VER_MAJOR);
    EQUAL(GET_LAST(int, cufftGetProperty, MAJOR_VERSION), CUFFT_VER_MAJOR);
}
