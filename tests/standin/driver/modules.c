/* libcuda: modules that a program loads itself, from a cubin. */
#include "driver.h"

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    ENTER(cuModuleLoadData, module, image);
    CUresult result = check_current_context();
    if (!result)
        result = sim_module_create(module, image, sim_thread()->context);
    RETURN(result ? result : sim_module_load(*module, sim_thread()->context));
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name)
{
    ENTER(cuModuleGetFunction, hfunc, hmod, name);
    CUresult result = check_current_context();
    RETURN(result ? result : sim_module_function(hmod, name, hfunc));
}

CUresult cuModuleUnload(CUmodule hmod)
{
    ENTER(cuModuleUnload, hmod);
    CUresult result = check_current_context();
    RETURN(result ? result : sim_module_unload(hmod));
}

/* NVRTC asks for the driver's private cache of compiled code, and crashes if this function is missing. */
CUresult cuGetExportTable(const void **ppExportTable, const CUuuid *pExportTableId)
{
    (void)pExportTableId;
    *ppExportTable = NULL;
    return CUDA_ERROR_NOT_SUPPORTED;
}
