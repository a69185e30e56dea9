/* libcudart: lazy initialization, errors and devices. */
#include "runtime.h"

#include <cudaProfiler.h>
#include <cuda_profiler_api.h>
#include <dlfcn.h>
#include <stdlib.h>

static _Thread_local int chosen_device;
static _Thread_local cudaError_t last_error;

/* PyTorch loads the CUPTI that it ships, by its full path, before CUDA starts. */
__attribute__((constructor)) static void load_own_cupti(void)
{
    const char *path = getenv("STANDIN_CUPTI");
    if (path && *path && !dlopen(path, RTLD_NOW))
        sim_die("STANDIN_CUPTI: %s", dlerror());
}

/* The driver starts before the entry callback, so an injected profiler sees the first call whole. */
void runtime_enter(struct sim_call *call)
{
    sim_check_call(call->name);
    sim_init();
    sim_enter(call);
}

cudaError_t runtime_exit(struct sim_call *call, int result)
{
    if (result)
        last_error = (cudaError_t)result;
    return (cudaError_t)sim_exit(call, result);
}

static CUresult bind_primary_context(int device)
{
    CUcontext context;
    CUresult result = sim_init();
    if (!result)
        result = cuDevicePrimaryCtxRetain(&context, device);
    if (result)
        return result;
    chosen_device = device;
    return cuCtxSetCurrent(context);
}

CUresult runtime_bind_context(void)
{
    return sim_context_alive(sim_thread()->context) ? CUDA_SUCCESS : bind_primary_context(chosen_device);
}

cudaError_t cudaGetLastError(void)
{
    ENTER_WITH(cudaGetLastError, v3020, NULL);
    cudaError_t error = last_error;
    last_error = cudaSuccess;
    return (cudaError_t)sim_exit(&call, (int)error);
}

const char *cudaGetErrorString(cudaError_t error)
{
    switch (error) {
    case cudaSuccess:
        return "no error";
    case cudaErrorInvalidValue:
        return "invalid argument";
    case cudaErrorMemoryAllocation:
        return "out of memory";
    case cudaErrorNoDevice:
        return "no CUDA-capable device is detected";
    case cudaErrorInvalidDevice:
        return "invalid device ordinal";
    default:
        return "an error of the simulated GPU";
    }
}

cudaError_t cudaGetDeviceCount(int *count)
{
    ENTER(cudaGetDeviceCount, v3020, count);
    *count = (int)sim_settings()->devices;
    RETURN(sim_init());
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *prop, int device)
{
    ENTER(cudaGetDeviceProperties, v12000, prop, device);
    *prop = (struct cudaDeviceProp){
        .totalGlobalMem = SIM_DEVICE_BYTES,
        .warpSize = 32,
        .maxThreadsPerBlock = 1024,
        .maxThreadsPerMultiProcessor = 2048,
        .major = 9,
        .multiProcessorCount = SIM_MULTIPROCESSORS,
    };
    RETURN(cuDeviceGetName(prop->name, sizeof(prop->name), device));
}

cudaError_t cudaSetDevice(int device)
{
    ENTER(cudaSetDevice, v3020, device);
    RETURN(bind_primary_context(device));
}

cudaError_t cudaGetDevice(int *device)
{
    ENTER(cudaGetDevice, v3020, device);
    *device = sim_thread()->context ? sim_thread()->context->device : chosen_device;
    RETURN(sim_init());
}

cudaError_t cudaDeviceSynchronize(void)
{
    ENTER_WITH(cudaDeviceSynchronize, v3020, NULL);
    RETURN(IN_CONTEXT(cuCtxSynchronize()));
}

cudaError_t cudaDeviceReset(void)
{
    ENTER_WITH(cudaDeviceReset, v3020, NULL);
    RETURN(cuDevicePrimaryCtxReset(chosen_device));
}

cudaError_t cudaProfilerStart(void)
{
    ENTER_WITH(cudaProfilerStart, v4000, NULL);
    RETURN(IN_CONTEXT(cuProfilerStart()));
}

cudaError_t cudaProfilerStop(void)
{
    ENTER_WITH(cudaProfilerStop, v4000, NULL);
    RETURN(IN_CONTEXT(cuProfilerStop()));
}
