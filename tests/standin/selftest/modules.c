/* Modules, with the cubin of kernels.cu. There are no cases where nvcc is missing. */
#include "cases.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef SELFTEST_CUBIN

enum {
    LINE_OF_THE_LOAD = 5,
};

static _Alignas(8) char cubin[1 << 16];
static size_t cubin_size;
static CUcontext context;
static CUmodule module;
static int loads, unloads, stalls_on_the_load;
static uint64_t last_pc;
static CUpti_ActivityKernel9 last_kernel;

static void read_cubin(void)
{
    FILE *file = fopen(SELFTEST_CUBIN, "rb");
    if (!file)
        sim_die("cannot open %s", SELFTEST_CUBIN);
    cubin_size = fread(cubin, 1, sizeof(cubin), file);
    fclose(file);
    context = start_cuda();
}

static CUresult run(const char *name)
{
    CUfunction function;
    CUresult result = cuModuleGetFunction(&function, module, name);
    return result ? result : cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 100, NULL, NULL, NULL);
}

static void load(void)
{
    read_cubin();
    OK(cuModuleLoadData(&module, cubin));
}

static void sample(const char *name)
{
    load();
    sampling_set_up(context, SERIALIZED, false, 100);
    OK(run(name));
    sampling_drain(context);
}

static uint64_t crc(void)
{
    CUpti_GetCubinCrcParams params = {CUpti_GetCubinCrcParamsSize, cubin_size, cubin, 0};
    OK(cuptiGetCubinCrc(&params));
    return params.cubinCrc;
}

static void count_modules(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    if (domain != CUPTI_CB_DOMAIN_RESOURCE || !((const CUpti_ResourceData *)data)->resourceDescriptor)
        return;
    const CUpti_ModuleResourceData *described = ((const CUpti_ResourceData *)data)->resourceDescriptor;
    EXPECT(described->cubinSize, cubin_size);
    OK(memcmp(described->pCubin, cubin, cubin_size));
    loads += id == CUPTI_CBID_RESOURCE_MODULE_LOADED;
    unloads += id == CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING;
}

static void ask_for_crc(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    (void)data;
    if (domain == CUPTI_CB_DOMAIN_RESOURCE && id == CUPTI_CBID_RESOURCE_MODULE_LOADED)
        crc();
}

static void correlate(const CUpti_PCSamplingPCData *record, const char *stall, uint32_t samples)
{
    EXPECT(record->cubinCrc, crc());
    CUpti_GetSassToSourceCorrelationParams params = {.size = CUpti_GetSassToSourceCorrelationParamsSize,
                                                     .cubin = cubin,
                                                     .cubinSize = cubin_size,
                                                     .functionName = record->functionName,
                                                     .pcOffset = record->pcOffset};
    OK(cuptiGetSassToSourceCorrelation(&params));
    if (params.lineNumber == LINE_OF_THE_LOAD && strcmp(stall, "long_scoreboard") == 0)
        stalls_on_the_load = (int)sim_max((uint64_t)stalls_on_the_load, samples);
    last_pc = sim_max(last_pc, record->pcOffset);
    free(params.fileName);
    free(params.dirName);
}

static void note_kernel(const CUpti_Activity *record)
{
    last_kernel = *(const CUpti_ActivityKernel9 *)record;
}

static void module_callbacks_give_the_whole_cubin(void)
{
    on_callback = count_modules;
    load();
    EXPECT(run("missing"), CUDA_ERROR_NOT_FOUND);
    OK(run("tiled"));
    OK(cuModuleUnload(module));
    EXPECT(run("tiled"), CUDA_ERROR_INVALID_HANDLE);
    EXPECT(cuModuleLoadData(&module, "text"), CUDA_ERROR_INVALID_IMAGE);
    EXPECT(loads, 1);
    EXPECT(unloads, 1);
}

static void runtime_module_is_loaded_once_in_each_context(void)
{
    on_callback = count_modules;
    read_cubin();
    OK(sim_module_create(&module, cubin, NULL));
    EXPECT(loads, 0);
    OK(run("tiled"));
    OK(run("memory_bound"));
    EXPECT(loads, 1);
    OK(cudaDeviceReset());
    start_cuda();
    OK(run("tiled"));
    EXPECT(loads, 2);
}

static void lone_load_takes_most_of_the_main_stall(void)
{
    on_sample = correlate;
    sample("memory_bound");
    EXPECT(tally.records, 8);
    EXPECT(tally.samples, 80);
    EXPECT(stalls_on_the_load, 49);
}

static void step_spaces_the_pcs(void)
{
    on_sample = correlate;
    sample("tiled");
    EXPECT(last_pc, 7 * 32);
}

static void record_has_the_cubins_resources(void)
{
    on_record = note_kernel;
    load();
    OK(run("tiled"));
    OK(cuCtxSynchronize());
    OK(cuptiActivityFlushAll(0));
    EXPECT(last_kernel.staticSharedMemory, 256);
    EXPECT(last_kernel.dynamicSharedMemory, 100);
    EXPECT(last_kernel.registersPerThread > 0 && last_kernel.registersPerThread < 32, true);
}

static void crc_in_module_callback(void)
{
    on_callback = ask_for_crc;
    load();
}

#endif

const struct test_case module_cases[] = {
#ifdef SELFTEST_CUBIN
    CASE(module_callbacks_give_the_whole_cubin, NULL, ""),
    CASE(runtime_module_is_loaded_once_in_each_context, NULL, ""),
    CASE(lone_load_takes_most_of_the_main_stall, NULL, ""),
    CASE(step_spaces_the_pcs, NULL, "STANDIN_PC_STEP=32"),
    CASE(record_has_the_cubins_resources, NULL, ""),
    CASE(crc_in_module_callback, "cuptiGetCubinCrc in a module callback", ""),
#endif
    {0},
};
