/* The commonest records, added to the builder's current thread. */
#pragma once

#include "support/builder.h"

enum {
    LAUNCH_FUNCTION = 1,
};

static inline void push_in(int64_t at, uint32_t domain, const char *name)
{
    ADD_TEXT(push, at, name, .domain = domain, .name = strlen(name));
}

static inline void pop_in(int64_t at, uint32_t domain)
{
    ADD(pop, at, .domain = domain);
}

static inline void push(int64_t at, const char *name)
{
    push_in(at, 0, name);
}

static inline void pop(int64_t at)
{
    pop_in(at, 0);
}

static inline void mark(int64_t at, const char *name)
{
    ADD_TEXT(mark, at, name, .name = strlen(name));
}

static inline void start(int64_t at, uint64_t id, const char *name)
{
    ADD_TEXT(range_start, at, name, .name = strlen(name), .id = id);
}

static inline void end(int64_t at, uint64_t id)
{
    ADD(range_end, at, .id = id);
}

static inline void create(int64_t at, uint64_t handle, const char *name)
{
    ADD_TEXT(resource_create, at, name, .name = strlen(name), .id = handle);
}

static inline void destroy(int64_t at, uint64_t handle)
{
    ADD(resource_destroy, at, .id = handle);
}

static inline void give_name(int64_t at, enum name_space space, uint32_t scope, uint64_t id, const char *text)
{
    ADD_TEXT(name, at, text, .space = space, .scope = scope, .id = id, .text = strlen(text));
}

/* What the recorder does once it has room again. */
static inline void drop_events(int64_t at, uint64_t count)
{
    built.about.dropped += count;
    ADD(gap, at, .time = 0);
}

/* Kernels 1 and 2 are gemm and relu; stall reasons 1 and 2 are wait and barrier. */
static inline void name_gpu_things(void)
{
    give_name(0, NAME_API_FUNCTION, 0, LAUNCH_FUNCTION, "cudaLaunchKernel_v7000");
    give_name(0, NAME_GPU_FUNCTION, 0, 1, "gemm");
    give_name(0, NAME_GPU_FUNCTION, 0, 2, "relu");
    give_name(0, NAME_STALL, 0, 1, "wait");
    give_name(0, NAME_STALL, 0, 2, "barrier");
}

static inline void enter_launch(int64_t at, uint32_t correlation, enum sampling_outcome sampling)
{
    ADD(call_enter, at, .function = LAUNCH_FUNCTION, .correlation = correlation);
    ADD(launch, at, .kernel = 1, .sampling = sampling);
}

static inline void leave_call(int64_t at)
{
    ADD(call_exit, at, .result = 0);
}

/* A call of 1 ns that launches gemm, unsampled. */
static inline void launch(int64_t at, uint32_t correlation)
{
    enter_launch(at, correlation, SAMPLING_OFF);
    leave_call(at + 1);
}

/* The record of gemm, which CUPTI delivered at `at`. */
static inline void kernel(int64_t at, uint32_t correlation, int64_t start_at, uint64_t duration)
{
    ADD(kernel, at, .correlation = correlation, .kernel = 1, .start = wall_at(start_at),
        .duration = duration);
}

static inline void sample(int64_t at, uint32_t correlation, uint64_t pc, uint32_t stall, uint32_t count)
{
    ADD(sample, at, .correlation = correlation, .function = 1, .pc = pc, .stall = stall, .samples = count);
}

static inline void end_sampled_launch(int64_t at, uint32_t correlation)
{
    ADD(sampling_end, at, .correlation = correlation, .sampling = SAMPLING_TAKEN);
    leave_call(at);
}
