/* What every entry point of the stand-in runtime does first and last. */
#ifndef STANDIN_RUNTIME_H
#define STANDIN_RUNTIME_H

#include "gpu/sim.h"

#include <cuda_runtime_api.h>

/* Declares `call`, which RETURN() ends. `version` is the suffix of the function's callback id. */
#define ENTER_WITH(function, version, arguments)                                   \
    struct sim_call call = {.domain = CUPTI_CB_DOMAIN_RUNTIME_API,                 \
                            .id = CUPTI_RUNTIME_TRACE_CBID_##function##_##version, \
                            .name = #function,                                     \
                            .params = (arguments)};                                \
    runtime_enter(&call)
#define ENTER(function, version, ...) \
    ENTER_WITH(function, version, &((function##_##version##_params){__VA_ARGS__}))
#define RETURN(result) return runtime_exit(&call, (int)(result))

/* Makes the driver call with a context current, creating the primary one on first use. */
#define IN_CONTEXT(driver_call) (runtime_bind_context() ? runtime_bind_context() : (driver_call))

void runtime_enter(struct sim_call *call);
/* Takes a driver result or a runtime error: those that the stand-in gives have the same numbers in both. */
cudaError_t runtime_exit(struct sim_call *call, int result);
CUresult runtime_bind_context(void);

#endif
