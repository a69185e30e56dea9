/* libcudart: what the host code that nvcc generates calls to register and launch kernels. */
#include "runtime.h"

#include <string.h>

struct CUkern_st {
    struct CUfunc_st function;
    const void *host_stub;
    cudaKernel_t next;
};

/* As in fatbinary_section.h, which comes only with nvcc. */
struct fat_binary_wrapper {
    int magic, version;
    const void *data;
};

static cudaKernel_t _Atomic kernels;
static _Thread_local cudaLaunchConfig_t pushed_configuration;

/* A program may name a kernel by its host stub or by its handle. */
static cudaKernel_t find_kernel(const void *key)
{
    cudaKernel_t kernel = kernels;
    while (kernel && kernel->host_stub != key && kernel != key)
        kernel = kernel->next;
    return kernel;
}

static cudaError_t launch(CUpti_CallbackId id, const char *name, const cudaLaunchKernel_v7000_params *params)
{
    cudaKernel_t kernel = find_kernel(params->func);
    struct sim_call call = {.domain = CUPTI_CB_DOMAIN_RUNTIME_API,
                            .id = id,
                            .name = name,
                            .params = params,
                            .symbol = kernel ? kernel->function.name : NULL};
    runtime_enter(&call);
    if (!kernel)
        RETURN(cudaErrorInvalidDeviceFunction);
    dim3 grid = params->gridDim;
    dim3 block = params->blockDim;
    RETURN(IN_CONTEXT(cuLaunchKernel(&kernel->function, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                                     (unsigned)params->sharedMem, params->stream, params->args, NULL)));
}

cudaError_t cudaLaunchKernel(const void *func, dim3 gridDim, dim3 blockDim, void **args, size_t sharedMem,
                             cudaStream_t stream)
{
    cudaLaunchKernel_v7000_params params = {func, gridDim, blockDim, args, sharedMem, stream};
    return launch(CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000, "cudaLaunchKernel", &params);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *func, void **args)
{
    cudaKernel_t kernel = find_kernel(func);
    cudaLaunchKernelExC_v11060_params params = {config, func, args};
    struct sim_call call = {.domain = CUPTI_CB_DOMAIN_RUNTIME_API,
                            .id = CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernelExC_v11060,
                            .name = "cudaLaunchKernelExC",
                            .params = &params,
                            .symbol = kernel ? kernel->function.name : NULL};
    runtime_enter(&call);
    if (!kernel)
        RETURN(cudaErrorInvalidDeviceFunction);
    dim3 grid = config->gridDim;
    dim3 block = config->blockDim;
    CUlaunchConfig driver_config = {
        grid.x,         grid.y, grid.z, block.x, block.y, block.z, (unsigned)config->dynamicSmemBytes,
        config->stream, NULL,   0};
    RETURN(IN_CONTEXT(cuLaunchKernelEx(&driver_config, &kernel->function, args, NULL)));
}

/* With no plain sm_90 cubin there is no module, and the kernels have only their names. */
void **__cudaRegisterFatBinary(void *binary)
{
    const struct fat_binary_wrapper *wrapper = binary;
    CUmodule module = NULL;
    sim_module_create(&module, sim_fat_binary_cubin(wrapper->data), NULL);
    return (void **)module;
}

/* A module is loaded by its first launch, and stays to the end. */
void __cudaRegisterFatBinaryEnd(void **module)
{
    (void)module;
}

void __cudaUnregisterFatBinary(void **module)
{
    (void)module;
}

char __cudaInitModule(void **module)
{
    (void)module;
    return 1;
}

/* The caller passes six more arguments, which say nothing about a compiled kernel. */
void __cudaRegisterFunction(void **module, const char *host_stub, const char *device_function,
                            const char *name)
{
    (void)device_function;
    cudaKernel_t kernel = sim_zalloc(1, sizeof(*kernel));
    CUfunction compiled;
    if (sim_module_function((CUmodule)module, name, &compiled) == CUDA_SUCCESS)
        kernel->function = *compiled;
    else
        kernel->function.name = strdup(name);
    kernel->host_stub = host_stub;
    kernel->next = kernels;
    while (!atomic_compare_exchange_weak(&kernels, &kernel->next, kernel))
        continue;
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream)
{
    pushed_configuration = (cudaLaunchConfig_t){grid, block, shared_bytes, stream, NULL, 0};
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes, cudaStream_t *stream)
{
    *grid = pushed_configuration.gridDim;
    *block = pushed_configuration.blockDim;
    *shared_bytes = pushed_configuration.dynamicSmemBytes;
    *stream = pushed_configuration.stream;
    return cudaSuccess;
}

cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *host_stub)
{
    *kernel = find_kernel(host_stub);
    return *kernel ? cudaSuccess : cudaErrorInvalidDeviceFunction;
}

/* CUPTI has an id for this function, and which of the two a real runtime reports is not known. */
cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void **arguments,
                               size_t shared_bytes, cudaStream_t stream)
{
    if (!sim_settings()->internal_launch)
        return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
    cudaLaunchKernel_v7000_params params = {kernel, grid, block, arguments, shared_bytes, stream};
    return launch(CUPTI_RUNTIME_TRACE_CBID___cudaLaunchKernel_v13000, "__cudaLaunchKernel", &params);
}
