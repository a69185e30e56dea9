/* What every entry point of the stand-in driver does first and last. */
#ifndef STANDIN_DRIVER_H
#define STANDIN_DRIVER_H

#include "gpu/sim.h"

/* Declares `call`, which RETURN() ends. */
#define ENTER_WITH(function, arguments, kernel)                       \
    struct sim_call call = {.domain = CUPTI_CB_DOMAIN_DRIVER_API,     \
                            .id = CUPTI_DRIVER_TRACE_CBID_##function, \
                            .name = #function,                        \
                            .params = (arguments),                    \
                            .symbol = (kernel)};                      \
    sim_enter(&call)
#define ENTER(function, ...) ENTER_WITH(function, &((function##_params){__VA_ARGS__}), NULL)
#define RETURN(result) return (CUresult)sim_exit(&call, (int)(result))

static inline CUresult check_context(CUcontext context)
{
    if (!sim_initialized())
        return CUDA_ERROR_NOT_INITIALIZED;
    if (!context)
        return CUDA_ERROR_INVALID_CONTEXT;
    return sim_context_alive(context) ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

static inline CUresult check_current_context(void)
{
    return check_context(sim_thread()->context);
}

#endif
