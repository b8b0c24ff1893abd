// Modules, libraries, kernels, functions and the linker.

#include <fstream>

#include "check.h"

static const std::string header = ".version 7.1\n.target sm_80\n.address_size 64\n";

static const std::string program = header + R"(
.visible .global .align 4 .u32 counter = 5;
.visible .global .align 8 .u64 link = generic(counter);
.visible .global .align 1024 .b8 zeros[4096];
.visible .const .align 4 .u32 step[2] = {0, 10};
.visible .global .attribute(.managed) .align 4 .u32 everywhere = 3;

.visible .entry bump() {
    .reg .b32 r<2>;
    .reg .b64 d;
    ld.global.u64 d, [link];
    ld.const.u32 r0, [step+4];
    atom.add.u32 r1, [d], r0;
    atom.global.add.u32 r1, [everywhere], 1;
    ret;
}

.visible .entry bounded(.param .u8 small, .param .u64 out) .maxntid 128, 1, 1 {
    .reg .b32 r;
    .reg .b64 d;
    .shared .align 4 .b8 tile[1024];
    mov.u32 r, %tid.x;
    st.volatile.shared.u32 [tile+1020], r;
    ld.volatile.shared.u32 r, [tile+1020];
    ld.param.u64 d, [out];
    st.u32 [d], r;
    ret;
}
)";

static const std::string caller = header + R"(
.extern .func (.param .b32 r) seven();
.visible .entry answer(.param .u64 p) {
    .reg .b32 v;
    .reg .b64 d;
    .param .b32 r;
    call (r), seven, ();
    ld.param.b32 v, [r];
    ld.param.u64 d, [p];
    st.u32 [d], v;
    ret;
})";

static const std::string callee = header + ".visible .func (.param .b32 r) seven() { st.param.b32 [r], 7; ret; }";

struct File {
    std::string path = "/tmp/cuda-module-" + std::to_string(getpid()) + ".ptx";

    explicit File(const std::string& text) { std::ofstream(path) << text; }
    ~File() { unlink(path.c_str()); }
};

static CUmodule load() { return GET(CUmodule, cuModuleLoadData, program.c_str()); }

static CUlibrary load_library() {
    return GET(CUlibrary, cuLibraryLoadData, program.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0);
}

static CUfunction function(CUmodule module, const char* name) {
    return GET(CUfunction, cuModuleGetFunction, module, name);
}

static CUresult launch(CUfunction function, void** parameters = nullptr) {
    return cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, parameters, nullptr);
}

static unsigned counter(CUmodule module) {
    return to_host(GET(CUdeviceptr, cuModuleGetGlobal, nullptr, module, "counter"), 1)[0];
}

TEST(each_module_has_its_own_variables) {
    Context context;
    const File file(program);
    const CUmodule a = load(), b = GET(CUmodule, cuModuleLoad, file.path.c_str());
    OK(launch(function(a, "bump")));
    OK(launch(function(a, "bump")));
    OK(launch(function(b, "bump")));
    EQUAL(counter(a), 25u);
    EQUAL(counter(b), 15u);
    OK(cuModuleUnload(a));
    EQUAL(counter(b), 15u);
}

TEST(variables_start_as_declared_and_the_host_may_change_them) {
    Context context;
    const CUmodule module = load();
    size_t size;
    CUdeviceptr address = GET(CUdeviceptr, cuModuleGetGlobal, &size, module, "zeros");
    CHECK(size == 4096 && to_host(address, 1024) == std::vector<unsigned>(1024));
    const CUdeviceptr linked = to_host<CUdeviceptr>(GET(CUdeviceptr, cuModuleGetGlobal, &size, module, "link"), 1)[0];
    EQUAL(linked, GET(CUdeviceptr, cuModuleGetGlobal, nullptr, module, "counter"));
    OK(cuMemsetD32(GET(CUdeviceptr, cuModuleGetGlobal, nullptr, module, "step"), 100, 2));
    OK(launch(function(module, "bump")));
    EQUAL(counter(module), 105u);
    FAILS(CUDA_ERROR_NOT_FOUND, cuModuleGetGlobal(&address, &size, module, "nothing"));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuModuleGetGlobal(&address, &size, module, "bump"));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuModuleGetGlobal(nullptr, nullptr, module, "step"));
}

TEST(a_module_lists_its_functions) {
    Context context;
    const CUmodule module = load();
    CUfunction all[2], none;
    EQUAL(GET(unsigned, cuModuleGetFunctionCount, module), 2u);
    OK(cuModuleEnumerateFunctions(all, 2, module));
    for (CUfunction each : all) {
        CHECK(function(module, GET(const char*, cuFuncGetName, each)) == each);
        CHECK(GET(CUmodule, cuFuncGetModule, each) == module);
        OK(cuFuncLoad(each));
        EQUAL(GET(CUfunctionLoadingState, cuFuncIsLoaded, each), CU_FUNCTION_LOADING_STATE_LOADED);
    }
    CHECK(all[0] != all[1]);
    FAILS(CUDA_ERROR_NOT_FOUND, cuModuleGetFunction(&none, module, "counter"));
    FAILS(CUDA_ERROR_INVALID_HANDLE, cuModuleGetFunction(&none, nullptr, "bump"));
    EQUAL(GET(CUmoduleLoadingMode, cuModuleGetLoadingMode), CU_MODULE_LAZY_LOADING);
}

TEST(a_function_describes_itself) {
    Context context;
    const CUfunction bounded = function(load(), "bounded");
    const auto attribute = [&](CUfunction_attribute which) { return GET(int, cuFuncGetAttribute, which, bounded); };
    size_t offset, size;
    OK(cuFuncGetParamInfo(bounded, 1, &offset, &size));
    CHECK(offset == 8 && size == 8);
    FAILS(CUDA_ERROR_INVALID_VALUE, cuFuncGetParamInfo(bounded, 2, &offset, &size));
    const auto count = EXPORT(cuFuncGetParamCount, CUfunction, size_t*);
    if (count) EQUAL(GET_LAST(size_t, count, bounded), 2u);
    EQUAL(attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK), 128);
    EQUAL(attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES), 1024);
    EQUAL(attribute(CU_FUNC_ATTRIBUTE_PTX_VERSION), 80);
    EQUAL(attribute(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES), 0);
    EQUAL(attribute(CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT), -1);
    CHECK(attribute(CU_FUNC_ATTRIBUTE_NUM_REGS) > 0);
    OK(cuFuncSetAttribute(bounded, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, 50));
    EQUAL(attribute(CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT), 50);
    FAILS(CUDA_ERROR_INVALID_VALUE, cuFuncSetAttribute(bounded, CU_FUNC_ATTRIBUTE_NUM_REGS, 8));
    FAILS(CUDA_ERROR_INVALID_VALUE,
          cuFuncSetAttribute(bounded, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 1 << 20));
    OK(cuFuncSetCacheConfig(bounded, CU_FUNC_CACHE_PREFER_SHARED));
    OK(cuFuncSetSharedMemConfig(bounded, CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE));
}

TEST(a_function_runs_only_in_its_context) {
    Context context;
    const CUfunction bump = function(load(), "bump");
    Context other;
    FAILS(CUDA_ERROR_INVALID_HANDLE, launch(bump));
}

TEST(a_library_is_a_module_in_each_context_and_outlives_them) {
    OK(cuInit(0));
    const CUlibrary library = load_library();
    const CUkernel bump = GET(CUkernel, cuLibraryGetKernel, library, "bump");
    CUmodule module;
    FAILS(CUDA_ERROR_INVALID_CONTEXT, cuLibraryGetModule(&module, library));
    unsigned& everywhere = *(unsigned*)GET(CUdeviceptr, cuLibraryGetManaged, nullptr, library, "everywhere");
    EQUAL(everywhere++, 3u);
    Context first;
    OK(launch(CUfunction(bump)));
    OK(cuStreamAttachMemAsync(nullptr, CUdeviceptr(&everywhere), sizeof everywhere, CU_MEM_ATTACH_GLOBAL));
    OK(cuCtxSynchronize());
    for (CUdevice device : {0, GET(int, cuDeviceGetCount) - 1}) {
        Context second(device);
        OK(cuLibraryGetModule(&module, library));
        CHECK(GET(CUfunction, cuKernelGetFunction, bump) == function(module, "bump"));
        EQUAL(counter(module), 5u);
        OK(launch(CUfunction(bump)));
        EQUAL(counter(module), 15u);
    }
    EQUAL(to_host(GET(CUdeviceptr, cuLibraryGetGlobal, nullptr, library, "counter"), 1)[0], 15u);
    EQUAL(everywhere, 7u);
    CUdeviceptr address;
    void* pointer;
    FAILS(CUDA_ERROR_NOT_FOUND, cuLibraryGetManaged(&address, nullptr, library, "counter"));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuLibraryGetUnifiedFunction(&pointer, library, "nothing"));
    FAILS(CUDA_ERROR_INVALID_VALUE, cuLibraryGetUnifiedFunction(&pointer, library, "bump"));
    FAILS(CUDA_ERROR_NOT_PERMITTED, cuModuleUnload(GET(CUmodule, cuLibraryGetModule, library)));
    OK(cuLibraryUnload(library));
}

TEST(a_kernels_attributes_reach_its_functions_unless_they_have_their_own) {
    Context context;
    const File file(program);
    const CUlibrary library =
        GET(CUlibrary, cuLibraryLoadFromFile, file.path.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0);
    CUkernel all[2];
    EQUAL(GET(unsigned, cuLibraryGetKernelCount, library), 2u);
    OK(cuLibraryEnumerateKernels(all, 2, library));
    const CUkernel kernel = all[strcmp(GET(const char*, cuKernelGetName, all[0]), "bounded") ? 1 : 0];
    CHECK(GET(CUlibrary, cuKernelGetLibrary, kernel) == library);
    size_t offset;
    EQUAL(GET_LAST(size_t, cuKernelGetParamInfo, kernel, 0, &offset), 1u);
    if (const auto count = EXPORT(cuKernelGetParamCount, CUkernel, size_t*)) EQUAL(GET_LAST(size_t, count, kernel), 2u);
    OK(cuKernelSetCacheConfig(kernel, CU_FUNC_CACHE_PREFER_L1, 0));

    const auto shared = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    const CUfunction function = GET(CUfunction, cuKernelGetFunction, kernel);
    OK(cuKernelSetAttribute(shared, 50000, kernel, 0));
    EQUAL(GET(int, cuFuncGetAttribute, shared, function), 50000);
    OK(cuFuncSetAttribute(function, shared, 51000));
    OK(cuKernelSetAttribute(shared, 52000, kernel, 0));
    EQUAL(GET(int, cuFuncGetAttribute, shared, function), 51000);
    EQUAL(GET(int, cuKernelGetAttribute, shared, kernel, 0), 52000);
    OK(cuLibraryUnload(library));
}

TEST(options_bring_back_a_log_and_the_time) {
    Context context;
    char log[512] = "untouched";
    CUjit_option keys[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, CU_JIT_WALL_TIME,
                           CU_JIT_OPTIMIZATION_LEVEL};
    void* values[] = {log, (void*)sizeof log, (void*)-1, (void*)3};
    CUmodule module;
    const std::string bad = header + ".entry k() {\nfrob.u32;\n}";
    FAILS(CUDA_ERROR_INVALID_PTX, cuModuleLoadDataEx(&module, bad.c_str(), 2, keys, values));
    CHECK(strstr(log, "frob") && strstr(log, "5") && size_t(values[1]) > 10 && size_t(values[1]) < sizeof log);
    values[1] = (void*)sizeof log;
    OK(cuModuleLoadDataEx(&module, program.c_str(), 4, keys, values));
    CHECK(*(float*)&values[2] >= 0 && values[1] == nullptr);
    keys[0] = CUjit_option(999);
    FAILS(CUDA_ERROR_INVALID_VALUE, cuModuleLoadDataEx(&module, program.c_str(), 1, keys, values));
}

TEST(a_wrong_type_or_name_fails_the_load_with_a_log) {
    Context context;
    const char* rows[][2] = {
        {"add.u32 r, r, nothing;", "nothing"}, {"bra nowhere;", "nowhere"},   {"add.u32 r, r, d;", "add"},
        {"add.u32 d, r, r;", "add"},           {"mul.f32 f, f, r;", "mul"},   {"mov.u32 r, f;", "mov"},
        {"add.f32 f, f, 1;", "add"},           {"ld.f32 r, [d];", "ld"},      {"and.u32 r, r, r;", "and"},
        {"ld.globl.u32 r, [d];", "globl"},     {"sub.u32 r, r;", "sub"},      {"call unheard;", "unheard"},
        {"call absent;", "absent"},            {".reg .u32 twice, twice;", "twice"},
    };
    for (const auto& [statement, name] : rows) {
        // No kernel reaches the function.
        const std::string text = header + ".extern .func absent();\n.entry k() { ret; }\n" +
                                 ".func unused() { .reg .u32 r; .reg .u64 d; .reg .f32 f;\n" + statement + "\nret; }";
        char log[512] = "";
        CUjit_option keys[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
        void* values[] = {log, (void*)sizeof log};
        CUmodule module;
        FAILS(CUDA_ERROR_INVALID_PTX, cuModuleLoadDataEx(&module, text.c_str(), 2, keys, values));
        CHECK(strstr(log, name));
    }
}

static std::vector<unsigned> results(CUmodule module, std::initializer_list<const char*> kernels, size_t count) {
    CUdeviceptr out = to_device(std::vector<unsigned>(count));
    void* parameters[] = {&out};
    for (const char* name : kernels) OK(launch(function(module, name), parameters));
    return to_host(out, count);
}

TEST(a_function_can_have_variables_that_last) {
    Context context;
    const std::string text = header + R"(
        .global .u32 count = 1000;
        .func (.reg .u32 sum) next() {
            .reg .u32 r;
            .reg .u64 d;
            .global .u32 count = 10;
            .global .u64 link = generic(count);
            ld.global.u64 d, [link];
            atom.add.u32 sum, [d], 1;
            { .const .u32 count[2] = {0, 100}; ld.const.u32 r, [count+4]; }
            add.u32 sum, sum, r;
            ret;
        }
        .entry first(.param .u64 p) { .reg .u32 r; call (r), next; ret; }
        .entry second(.param .u64 p) {
            .reg .u32 r<4>;
            .reg .u64 d;
            .shared .u32 s<2>;
            call (r0), next;
            ld.global.u32 r1, [count];
            st.volatile.shared.u32 [s0], 3;
            st.volatile.shared.u32 [s1], 4;
            ld.volatile.shared.u32 r2, [s0];
            ld.volatile.shared.u32 r3, [s1];
            ld.param.u64 d, [p];
            st.v4.u32 [d], {r0, r1, r2, r3};
            ret;
        })";
    const CUmodule module = GET(CUmodule, cuModuleLoadData, text.c_str());
    CHECK(results(module, {"first", "second"}, 4) == std::vector<unsigned>{111, 1000, 3, 4});
    CUdeviceptr address;
    FAILS(CUDA_ERROR_NOT_FOUND, cuModuleGetGlobal(&address, nullptr, module, "link"));
}

TEST(a_kernel_knows_the_address_of_a_constant_that_it_does_not_name) {
    Context context;
    const std::string text = header + R"(
        .const .u32 table[4];
        .global .u64 link;
        .entry tell(.param .u64 p) { .reg .u64 d; cvta.const.u64 d, table+12; st.global.u64 [link], d; ret; }
        .entry ask(.param .u64 p) {
            .reg .pred q<3>;
            .reg .u32 r<3>;
            .reg .u64 d, out;
            ld.global.u64 d, [link];
            ld.param.u64 out, [p];
            isspacep.const q0, d;
            isspacep.global q1, d;
            isspacep.const q2, out;
            selp.u32 r0, 1, 0, q0;
            selp.u32 r1, 1, 0, q1;
            selp.u32 r2, 1, 0, q2;
            st.v4.u32 [out], {r0, r1, r2, r2};
            ret;
        })";
    const CUmodule module = GET(CUmodule, cuModuleLoadData, text.c_str());
    CHECK(results(module, {"tell", "ask"}, 4) == std::vector<unsigned>{1, 0, 0, 0});
}

TEST(the_linker_joins_data_and_files) {
    Context context;
    const File file(callee);
    const CUlinkState link = GET_LAST(CUlinkState, cuLinkCreate, 0, nullptr, nullptr);
    OK(cuLinkAddData(link, CU_JIT_INPUT_PTX, (void*)caller.c_str(), caller.size() + 1, "caller", 0, nullptr, nullptr));
    OK(cuLinkAddFile(link, CU_JIT_INPUT_PTX, file.path.c_str(), 0, nullptr, nullptr));
    size_t size;
    void* image;
    OK(cuLinkComplete(link, &image, &size));
    const std::string copy(static_cast<char*>(image), size);
    OK(cuLinkDestroy(link));

    CUdeviceptr out = to_device<unsigned>({0});
    void* parameters[] = {&out};
    OK(launch(function(GET(CUmodule, cuModuleLoadData, copy.data()), "answer"), parameters));
    EQUAL(to_host(out, 1)[0], 7u);
}

TEST(the_first_version_of_the_linker_checks_its_inputs) {
    Context context;
    const auto create = EXPORT(cuLinkCreate, unsigned, CUjit_option*, void**, CUlinkState*);
    const auto add = EXPORT(cuLinkAddData, CUlinkState, int, const char*, size_t, const char*, unsigned, void*, void*);
    const auto add_file = EXPORT(cuLinkAddFile, CUlinkState, int, const char*, unsigned, void*, void*);
    const CUlinkState link = GET_LAST(CUlinkState, create, 0, nullptr, nullptr);
    const std::string bad = header + "nonsense";
    FAILS(CUDA_ERROR_FILE_NOT_FOUND, add_file(link, CU_JIT_INPUT_PTX, "/no/such.ptx", 0, nullptr, nullptr));
    FAILS(CUDA_ERROR_INVALID_VALUE, add(link, 99, callee.c_str(), callee.size(), nullptr, 0, nullptr, nullptr));
    FAILS(CUDA_ERROR_INVALID_PTX, add(link, CU_JIT_INPUT_PTX, bad.c_str(), bad.size() + 1, "", 0, nullptr, nullptr));
    OK(cuLinkDestroy(link));
}

__global__ void built_in() {}

TEST(a_fatbin_of_this_program_loads) {
    Context context;
    // nvcc puts the file's fatbin under this label.
    const void* fatbin;
    asm("lea fatbinData(%%rip), %0" : "=r"(fatbin));
    OK(launch(function(GET(CUmodule, cuModuleLoadFatBinary, fatbin), "_Z8built_inv")));
    OK(cuCtxSynchronize());
}
