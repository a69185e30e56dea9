/* Modules and their functions. Neither is ever freed: records and samples point into them after an unload. */
#include "sim.h"

#include <string.h>

struct CUmod_st {
    struct sim_cubin cubin;
    CUcontext owner; /* Null for one of the runtime's, which any context may load. */
    atomic_bool unloaded;
    CUmodule next;

    /* Held through the callback, so that no thread runs a kernel before its module is announced. */
    pthread_mutex_t lock;
    CUfunction functions;
    struct load {
        uint32_t context_id, module_id;
    } * loads;
    size_t load_count, load_capacity;
};

static CUmodule _Atomic modules;
static _Atomic uint32_t next_module_id = 1;

CUresult sim_module_create(CUmodule *out, const void *image, CUcontext owner)
{
    struct sim_cubin cubin = {0};
    CUresult result = sim_cubin_copy(&cubin, image);
    if (result)
        return result;
    CUmodule module = sim_zalloc(1, sizeof(*module));
    module->cubin = cubin;
    module->owner = owner;
    pthread_mutex_init(&module->lock, NULL);
    module->next = modules;
    while (!atomic_compare_exchange_weak(&modules, &module->next, module))
        continue;
    *out = module;
    return CUDA_SUCCESS;
}

static void announce(CUpti_CallbackIdResource event, CUmodule module, CUcontext context, uint32_t id)
{
    if (sim_tool())
        sim_tool()->module(event, context, id, &module->cubin);
}

static bool is_usable(CUmodule module, CUcontext context)
{
    return module && !module->unloaded && (!module->owner || module->owner == context);
}

CUresult sim_module_load(CUmodule module, CUcontext context)
{
    if (!is_usable(module, context))
        return CUDA_ERROR_INVALID_HANDLE;
    pthread_mutex_lock(&module->lock);
    size_t i = 0;
    while (i < module->load_count && module->loads[i].context_id != context->id)
        i++;
    if (i == module->load_count) {
        module->loads = sim_grow(module->loads, i, &module->load_capacity, sizeof(*module->loads));
        module->loads[module->load_count++] = (struct load){context->id, next_module_id++};
        announce(CUPTI_CBID_RESOURCE_MODULE_LOADED, module, context, module->loads[i].module_id);
    }
    pthread_mutex_unlock(&module->lock);
    return CUDA_SUCCESS;
}

CUresult sim_module_unload(CUmodule module)
{
    if (!module || !module->owner || atomic_exchange(&module->unloaded, true))
        return CUDA_ERROR_INVALID_HANDLE;
    announce(CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING, module, module->owner, module->loads[0].module_id);
    return CUDA_SUCCESS;
}

CUresult sim_module_function(CUmodule module, const char *name, CUfunction *out)
{
    if (!module || module->unloaded)
        return CUDA_ERROR_INVALID_HANDLE;
    struct sim_code code;
    if (!sim_cubin_find(&module->cubin, name, &code))
        return CUDA_ERROR_NOT_FOUND;
    pthread_mutex_lock(&module->lock);
    CUfunction function = module->functions;
    while (function && strcmp(function->name, name) != 0)
        function = function->next;
    if (!function) {
        function = sim_zalloc(1, sizeof(*function));
        *function = (struct CUfunc_st){strdup(name), module, code, module->functions};
        module->functions = function;
    }
    pthread_mutex_unlock(&module->lock);
    *out = function;
    return CUDA_SUCCESS;
}
