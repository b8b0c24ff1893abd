// cuRAND's sequences, against those recorded on NVIDIA hardware. The case `record` prints rand_recorded.h anew.

#include <curand.h>
#include <curand_discrete.h>

#include <cmath>
#include <map>
#include <sstream>

#include "../api/check.h"

const Context context;

// What a script's calls gave: a hash of all that must have the same bits, and weighted sums of the normal numbers.
struct Digest {
    uint64_t exact = 0xcbf29ce484222325;
    double singles = 0, doubles = 0;

    template <class T>
    void hash(const std::vector<T>& values) {
        const auto* bytes = reinterpret_cast<const unsigned char*>(values.data());
        for (size_t k = 0; k < values.size() * sizeof(T); k++) exact = (exact ^ bytes[k]) * 0x100000001b3;
    }

    template <class T>
    void weigh(const std::vector<T>& values) {
        double& sum = sizeof(T) == 4 ? singles : doubles;
        for (size_t k = 0; k < values.size(); k++) sum += values[k] * std::cos(k + 1.0);
    }
};

struct Recording {
    // A kind of generator, and then pairs of a verb and its number.
    const char* script;
    Digest digest;
};

const Recording recordings[] = {
#include "rand_recorded.h"
};

struct Generator {
    curandGenerator_t handle = nullptr;
    const bool on_host;

    explicit Generator(curandRngType_t kind, bool on_host = false) : on_host(on_host) {
        OK((on_host ? curandCreateGeneratorHost : curandCreateGenerator)(&handle, kind));
    }
    ~Generator() { OK(curandDestroyGenerator(handle)); }
    operator curandGenerator_t() const { return handle; }

    // Also checks that nothing is written past the end.
    template <class T, class... Rest>
    std::vector<T> draw(curandStatus_t (*function)(curandGenerator_t, T*, size_t, Rest...), size_t count,
                        std::common_type_t<Rest>... rest) const {
        std::vector<T> values(count + 1, 77);
        const CUdeviceptr memory = to_device(values);
        OK(function(handle, on_host ? values.data() : reinterpret_cast<T*>(memory), count, rest...));
        if (!on_host) values = to_host<T>(memory, count + 1);
        OK(cuMemFree(memory));
        EQUAL(values.back(), T(77));
        values.pop_back();
        return values;
    }
};

Digest play(const std::string& script, bool on_host) {
    const std::map<std::string, curandRngType_t> kinds = {
        {"xorwow", CURAND_RNG_PSEUDO_DEFAULT},       {"mrg32k3a", CURAND_RNG_PSEUDO_MRG32K3A},
        {"philox", CURAND_RNG_PSEUDO_PHILOX4_32_10}, {"mt19937", CURAND_RNG_PSEUDO_MT19937},
        {"sobol32", CURAND_RNG_QUASI_DEFAULT},       {"sobol64", CURAND_RNG_QUASI_SOBOL64}};
    std::istringstream words(script);
    std::string verb;
    words >> verb;
    const Generator generator(kinds.at(verb), on_host);
    Digest digest;
    double mean = 1;
    for (unsigned long long n; words >> verb >> n;) {
        if (verb == "seed") OK(curandSetPseudoRandomGeneratorSeed(generator, n));
        else if (verb == "offset") OK(curandSetGeneratorOffset(generator, n));
        else if (verb == "ordering") OK(curandSetGeneratorOrdering(generator, curandOrdering_t(n)));
        else if (verb == "dimensions") OK(curandSetQuasiRandomGeneratorDimensions(generator, n));
        else if (verb == "restart") OK(curandGenerateSeeds(generator));
        else if (verb == "tenths") mean = n / 10.0;
        else if (verb == "bits") digest.hash(generator.draw(curandGenerate, n));
        else if (verb == "long") digest.hash(generator.draw(curandGenerateLongLong, n));
        else if (verb == "uniform") digest.hash(generator.draw(curandGenerateUniform, n));
        else if (verb == "uniform64") digest.hash(generator.draw(curandGenerateUniformDouble, n));
        else if (verb == "poisson") digest.hash(generator.draw(curandGeneratePoisson, n, mean));
        else if (verb == "normal") digest.weigh(generator.draw(curandGenerateNormal, n, 0.5, 2));
        else if (verb == "normal64") digest.weigh(generator.draw(curandGenerateNormalDouble, n, 0.5, 2));
        else if (verb == "log") digest.weigh(generator.draw(curandGenerateLogNormal, n, -1, 0.5));
        else if (verb == "log64") digest.weigh(generator.draw(curandGenerateLogNormalDouble, n, -1, 0.5));
        else CHECK(!"the verb is known");
    }
    return digest;
}

void matches_the_recordings(const std::string& kind, bool on_host = false) {
    int played = 0;
    for (const auto& [script, expected] : recordings) {
        if (std::string(script).rfind(kind, 0) != 0) continue;
        const Digest digest = play(script, on_host);
        const int failed_before = failed_checks;
        EQUAL(digest.exact, expected.exact);
        CHECK(std::abs(digest.singles - expected.singles) < 5e-4);
        CHECK(std::abs(digest.doubles - expected.doubles) < 1e-11);
        if (failed_checks > failed_before) std::cout << "  in: " << script << std::endl;
        played++;
    }
    CHECK(played > 0);
}

CHILD(record) {
    std::puts("// Printed by the case `record` of rand.cpp, on NVIDIA's library and hardware.\n");
    for (const Recording& each : recordings) {
        const auto [exact, singles, doubles] = play(each.script, false);
        std::printf("{\"%s\",\n {%#018lx, %.17g, %.17g}},\n", each.script, exact, singles, doubles);
    }
}

TEST(xorwow) { matches_the_recordings("xorwow"); }
TEST(mrg32k3a) { matches_the_recordings("mrg32k3a"); }
TEST(philox) { matches_the_recordings("philox"); }
TEST(sobol32) { matches_the_recordings("sobol32"); }
TEST(sobol64) { matches_the_recordings("sobol64"); }
// Only when named, since seeding its 8,192 states takes an emulator minutes.
CHILD(mt19937) { matches_the_recordings("mt19937"); }

TEST(a_host_generator_gives_the_same) {
    matches_the_recordings("philox", true);
    matches_the_recordings("sobol32", true);
}

TEST(a_graph_goes_on_with_the_sequence) {
    const Generator generator(CURAND_RNG_PSEUDO_XORWOW), plain(CURAND_RNG_PSEUDO_XORWOW);
    const CUstream stream = GET(CUstream, cuStreamCreate, 0);
    const CUdeviceptr memory = GET(CUdeviceptr, cuMemAlloc, 4096 * sizeof(unsigned));
    OK(curandSetStream(generator, stream));
    OK(curandGenerateSeeds(generator));
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(curandGenerate(generator, reinterpret_cast<unsigned*>(memory), 4096));
    const CUgraphExec graph = GET(CUgraphExec, cuGraphInstantiate, GET_LAST(CUgraph, cuStreamEndCapture, stream), 0);
    for (int round = 0; round < 2; round++) {
        OK(cuGraphLaunch(graph, stream));
        CHECK(to_host(memory, 4096) == plain.draw(curandGenerate, 4096));
    }
}

TEST(the_direction_vectors_are_those_of_the_sequences) {
    const auto* narrow =
        GET(curandDirectionVectors32_t*, curandGetDirectionVectors32, CURAND_DIRECTION_VECTORS_32_JOEKUO6);
    const auto* wide =
        GET(curandDirectionVectors64_t*, curandGetDirectionVectors64, CURAND_DIRECTION_VECTORS_64_JOEKUO6);
    const Generator generator(CURAND_RNG_QUASI_SOBOL64);
    OK(curandSetQuasiRandomGeneratorDimensions(generator, 20000));
    // The Gray code of this point has only bit 30.
    OK(curandSetGeneratorOffset(generator, (1ull << 31) - 1));
    const auto point = generator.draw(curandGenerateLongLong, 20000);
    int agreeing = 0;
    for (int k = 0; k < 20000; k++) agreeing += point[k] == wide[k][30] && point[k] >> 32 == narrow[k][30];
    EQUAL(agreeing, 20000);
}

template <class T>
T fetch(const T* address) {
    return to_host<T>(CUdeviceptr(address), 1)[0];
}

TEST(a_distribution_for_kernels_has_poissons_probabilities) {
    const auto distribution = GET_LAST(curandDiscreteDistribution_t, curandCreatePoissonDistribution, 1000);
    EQUAL(fetch(distribution).method, CURAND_M2);
    const auto table = fetch(fetch(distribution).M2);
    EQUAL(table.shift, 71u);
    EQUAL(table.length, 2374u);
    const auto bounds = to_host<double>(CUdeviceptr(fetch(table.histogram).V), table.length);
    const auto aliases = to_host(CUdeviceptr(fetch(table.histogram).K), table.length);
    std::vector<double> probabilities(table.length);
    for (size_t k = 0; k < table.length; k++) {
        probabilities[k] += bounds[k] - double(k) / table.length;
        probabilities.at(aliases[k]) += double(k + 1) / table.length - bounds[k];
    }
    for (double value : {900, 1000, 1050}) {
        const double exact = std::exp(value * std::log(1000) - 1000 - std::lgamma(value + 1));
        CHECK(std::abs(probabilities[value - table.shift] - exact) < 1e-10);
    }
    OK(curandDestroyDistribution(distribution));

    const auto wide = GET_LAST(curandDiscreteDistribution_t, curandCreatePoissonDistribution, 2500);
    CHECK(fetch(wide).method == CURAND_DISCRETE_GAUSS && fetch(wide).mean == 2500 && fetch(wide).stddev == 50);
    OK(curandDestroyDistribution(wide));
}

TEST(wrong_arguments_are_refused) {
    const Generator pseudo(CURAND_RNG_PSEUDO_XORWOW), quasi(CURAND_RNG_QUASI_SOBOL32);
    void* room = reinterpret_cast<void*>(GET(CUdeviceptr, cuMemAlloc, 256));
    curandGenerator_t handle;
    FAILS(CURAND_STATUS_TYPE_ERROR, curandCreateGenerator(&handle, curandRngType_t(1)));
    FAILS(CURAND_STATUS_NOT_INITIALIZED, curandGenerate(nullptr, static_cast<unsigned*>(room), 1));
    FAILS(CURAND_STATUS_LENGTH_NOT_MULTIPLE, curandGenerateNormal(pseudo, static_cast<float*>(room), 3, 0, 1));
    FAILS(CURAND_STATUS_TYPE_ERROR, curandGenerateLongLong(pseudo, static_cast<unsigned long long*>(room), 1));
    FAILS(CURAND_STATUS_OUT_OF_RANGE, curandGeneratePoisson(pseudo, static_cast<unsigned*>(room), 1, 0));
    FAILS(CURAND_STATUS_OUT_OF_RANGE, curandGeneratePoisson(pseudo, static_cast<unsigned*>(room), 1, 400001));
    FAILS(CURAND_STATUS_OUT_OF_RANGE, curandSetGeneratorOrdering(pseudo, CURAND_ORDERING_QUASI_DEFAULT));
    OK(curandSetGeneratorOrdering(pseudo, CURAND_ORDERING_PSEUDO_DYNAMIC));
    FAILS(CURAND_STATUS_TYPE_ERROR, curandSetQuasiRandomGeneratorDimensions(pseudo, 2));
    FAILS(CURAND_STATUS_TYPE_ERROR, curandSetPseudoRandomGeneratorSeed(quasi, 1));
    FAILS(CURAND_STATUS_OUT_OF_RANGE, curandSetQuasiRandomGeneratorDimensions(quasi, 20001));
    OK(curandSetQuasiRandomGeneratorDimensions(quasi, 3));
    FAILS(CURAND_STATUS_LENGTH_NOT_MULTIPLE, curandGenerate(quasi, static_cast<unsigned*>(room), 4));
}

TEST(the_version_agrees_with_its_parts) {
    const auto part = [](libraryPropertyType property) { return GET_LAST(int, curandGetProperty, property); };
    EQUAL(GET(int, curandGetVersion), part(MAJOR_VERSION) * 1000 + part(MINOR_VERSION) * 100 + part(PATCH_LEVEL));
    EQUAL(part(MAJOR_VERSION), 10);
}
