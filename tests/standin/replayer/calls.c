/* Turns an api row into CUPTI's view of a call: its callback id, its arguments and the driver call inside it.
 */
#include "workload.h"

#include <ctype.h>
#include <string.h>

static const struct callback {
    CUpti_CallbackDomain domain;
    CUpti_CallbackId id;
    const char *name;
} callbacks[] = {
#define RUNTIME_CALLBACK(name) {CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_##name, #name},
#define DRIVER_CALLBACK(name) {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_##name, #name},
#include "callback_ids.inc"
};

static const struct nesting {
    const char *runtime_name, *driver_name;
    CUpti_CallbackId driver_id;
} nestings[] = {
    {"cudaLaunchKernel", "cuLaunchKernel", CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel},
    {"cudaLaunchKernel_ptsz", "cuLaunchKernel_ptsz", CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel_ptsz},
    {"cudaLaunchKernelExC", "cuLaunchKernelEx", CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx},
    {"cudaLaunchKernelExC_ptsz", "cuLaunchKernelEx_ptsz", CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz},
    {"cudaLaunchCooperativeKernel", "cuLaunchCooperativeKernel",
     CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel},
    {"cudaGraphLaunch", "cuGraphLaunch", CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch},
    {"cudaGraphLaunch_ptsz", "cuGraphLaunch_ptsz", CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch_ptsz},
    {"cudaStreamBeginCapture", "cuStreamBeginCapture_v2", CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCapture_v2},
    {"cudaStreamEndCapture", "cuStreamEndCapture", CUPTI_DRIVER_TRACE_CBID_cuStreamEndCapture},
    {"cudaProfilerStart", "cuProfilerStart", CUPTI_DRIVER_TRACE_CBID_cuProfilerStart},
    {"cudaProfilerStop", "cuProfilerStop", CUPTI_DRIVER_TRACE_CBID_cuProfilerStop},
};

/* A workload keeps no arguments, so all but a launch's are zero. */
struct arguments {
    union {
        uint8_t zeros[256];
        cudaLaunchKernel_v7000_params runtime_launch;
        cudaLaunchKernelExC_v11060_params runtime_launch_ex;
        cuLaunchKernel_params driver_launch;
        cuLaunchKernelEx_params driver_launch_ex;
    } params;
    cudaLaunchConfig_t runtime_config;
    CUlaunchConfig driver_config;
};

/* A runtime callback's name ends with the CUDA version that introduced it, such as _v7000. */
static bool has_name(const struct callback *callback, const char *name)
{
    size_t length = strlen(name);
    if (callback->name[0] != name[0] || strncmp(callback->name, name, length) != 0)
        return false;
    const char *suffix = callback->name + length;
    return !*suffix ||
           (callback->domain == CUPTI_CB_DOMAIN_RUNTIME_API && suffix == strrchr(callback->name, '_'));
}

void call_identify(struct row *call)
{
    /* A workload repeats a few names many times. */
    static struct row known[64];
    static size_t known_count;
    for (size_t i = 0; i < sim_min(known_count, COUNT_OF(known)); i++) {
        if (strcmp(known[i].name, call->name) == 0) {
            call->domain = known[i].domain;
            call->callback = known[i].callback;
            return;
        }
    }
    bool is_driver = strncmp(call->name, "cu", 2) == 0 && isupper((unsigned char)call->name[2]);
    call->domain = is_driver ? CUPTI_CB_DOMAIN_DRIVER_API : CUPTI_CB_DOMAIN_RUNTIME_API;
    call->callback = 0;
    for (const struct callback *each = callbacks; each < callbacks + COUNT_OF(callbacks); each++)
        if (has_name(each, call->name))
            call->callback = each->id;
    known[known_count++ % COUNT_OF(known)] = *call;
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static void fill_arguments(struct arguments *arguments, const char *name, const struct sim_work *kernel)
{
    dim3 grid = {kernel->grid[0], kernel->grid[1], kernel->grid[2]};
    dim3 block = {kernel->block[0], kernel->block[1], kernel->block[2]};
    unsigned shared = kernel->shared_bytes;
    memset(arguments, 0, sizeof(*arguments));
    arguments->runtime_config = (cudaLaunchConfig_t){grid, block, shared, NULL, NULL, 0};
    arguments->driver_config =
        (CUlaunchConfig){grid.x, grid.y, grid.z, block.x, block.y, block.z, shared, NULL, NULL, 0};
    if (starts_with(name, "cudaLaunchKernelEx"))
        arguments->params.runtime_launch_ex.config = &arguments->runtime_config;
    else if (starts_with(name, "cuLaunchKernelEx"))
        arguments->params.driver_launch_ex.config = &arguments->driver_config;
    else if (starts_with(name, "cudaLaunch"))
        arguments->params.runtime_launch =
            (cudaLaunchKernel_v7000_params){NULL, grid, block, NULL, shared, NULL};
    else if (starts_with(name, "cuLaunch"))
        arguments->params.driver_launch = (cuLaunchKernel_params){
            NULL, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared, NULL, NULL, NULL};
}

static void enter(struct sim_call *call, struct arguments *arguments, const struct row *row)
{
    static const struct sim_work no_kernel;
    const struct row *work = row->work;
    while (work && (work->description.kind != SIM_KERNEL || work->description.graph_id))
        work = work->next;
    const struct sim_work *kernel = work ? &work->description : &no_kernel;
    fill_arguments(arguments, call->name, kernel);
    call->params = &arguments->params;
    call->symbol = kernel->name;
    call->correlation = row->correlation;
    sim_enter(call);
}

void call_make(const struct row *call, void (*body)(const struct row *call))
{
    struct arguments outer_arguments;
    struct arguments inner_arguments;
    struct sim_call outer = {.domain = call->domain, .id = call->callback, .name = call->name};
    struct sim_call inner = {.domain = CUPTI_CB_DOMAIN_DRIVER_API};
    for (const struct nesting *each = nestings; each < nestings + COUNT_OF(nestings); each++) {
        if (strcmp(each->runtime_name, call->name) == 0) {
            inner.id = each->driver_id;
            inner.name = each->driver_name;
        }
    }

    enter(&outer, &outer_arguments, call);
    if (inner.name)
        enter(&inner, &inner_arguments, call);
    body(call);
    if (inner.name)
        sim_exit(&inner, 0);
    sim_exit(&outer, 0);
}
