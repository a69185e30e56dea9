/* The self-test's cases. Each runs in a process of its own. */
#ifndef SELFTEST_CASES_H
#define SELFTEST_CASES_H

#include "client.h"
#include "gpu/sim.h"

#include <cuda_runtime_api.h>

struct test_case {
    const char *name;
    void (*run)(void);
    const char *violation; /* Words of the violation that must end it, or null if it must succeed. */
    const char *variables;
};

#define CASE(function, violation, variables)            \
    {                                                   \
#function, (function), (violation), (variables) \
    }

/* Each ends with a case that has no name. */
extern const struct test_case violation_cases[], behaviour_cases[], module_cases[], range_cases[];

/* Run by the injected library: from its constructor, and from InitializeInjection. */
extern void (*on_load)(void);
extern void (*on_injection)(void);

/* Starts CUDA with trace() as the injected profiler, unless the case chose another, and returns the context.
 */
CUcontext start_cuda(void);
void launch(const char *kernel, CUstream stream);
/* `spin`, for that long. */
void launch_spin(uint64_t nanoseconds, CUstream stream);
/* Returns the stream. */
CUstream begin_capture(void);
void run_on_another_thread(void (*function)(void));

#endif
