#include "sources/cuda/launches.h"

#include "recorder/record.h"
#include "sources/cuda/lock.h"
#include "sources/cuda/policy.h"
#include "sources/cuda/sampler.h"

static FAST_THREAD_LOCAL struct sampler *bracket;
static FAST_THREAD_LOCAL bool synchronizing;
static _Atomic bool released_for_collective;

bool in_own_call(void)
{
    return synchronizing;
}

/* A kernel's error is sticky, so the program still gets it from its own next call. */
static void synchronize(void)
{
    synchronizing = true;
    cupti.synchronize_context();
    synchronizing = false;
}

static enum sampling_outcome open_bracket(CUcontext context)
{
    if (cupti_lock_is_mine() || !cupti_lock(CUPTI_PATIENCE_NS))
        return SAMPLING_BUSY;
    /* Both may have changed during the wait. */
    enum sampling_outcome outcome = capture_in_progress() ? SAMPLING_CAPTURE : policy_for_process();
    struct sampler *sampler = outcome == SAMPLING_TAKEN ? sampler_of(context, &outcome) : NULL;
    if (sampler) {
        synchronize();
        outcome = sampler_start(sampler);
    }
    if (outcome == SAMPLING_TAKEN)
        bracket = sampler;
    else
        cupti_unlock();
    return outcome;
}

/* An enabled sampler runs kernels one at a time, which those that wait for each other cannot bear. */
static void release_for_collective(void)
{
    if (released_for_collective || policy_for_process() != SAMPLING_COLLECTIVE ||
        !cupti_lock(CUPTI_PATIENCE_NS))
        return;
    if (!capture_in_progress()) {
        samplers_release(NULL);
        released_for_collective = true;
    }
    cupti_unlock();
}

/* Nothing is bracketed, but the context may be new, or its sampler may have overflowed. */
static enum sampling_outcome keep_sampling(CUcontext context)
{
    static FAST_THREAD_LOCAL struct {
        CUcontext context;
        uint32_t samplers_disabled;
        enum sampling_outcome outcome;
    } last;
    if (context == last.context && samplers_disabled == last.samplers_disabled)
        return last.outcome;
    if (!cupti_lock(CUPTI_PATIENCE_NS))
        return SAMPLING_BUSY;
    enum sampling_outcome outcome = SAMPLING_CONTINUOUS, why_not;
    if (!capture_in_progress()) {
        last.outcome = outcome = sampler_of(context, &why_not) ? outcome : why_not;
        last.context = context;
        last.samplers_disabled = samplers_disabled;
    }
    cupti_unlock();
    return outcome;
}

void launch_enters(const CUpti_CallbackData *call)
{
    struct name *kernel = policy_see_kernel(call->symbolName);
    enum sampling_outcome outcome = policy_for_launch(kernel);
    if (outcome == SAMPLING_TAKEN) {
        uint64_t begin = clock_ticks();
        outcome = open_bracket(call->context);
        record_profiler_time(PROFILER_SAMPLING, begin);
    } else if (outcome == SAMPLING_CONTINUOUS) {
        outcome = keep_sampling(call->context);
    } else if (outcome == SAMPLING_COLLECTIVE) {
        release_for_collective();
    }
    RECORD(launch, .kernel = kernel ? kernel->id : 0, .sampling = outcome,
           .in_capture = capture_in_progress());
}

void launch_exits(const CUpti_CallbackData *call)
{
    if (!bracket)
        return;
    uint64_t begin = clock_ticks();
    enum sampling_outcome outcome = SAMPLING_INTERRUPTED;
    /* Taken again only to learn whether CUPTI died during the launch. */
    if (cupti_lock(0)) {
        synchronize();
        outcome = sampler_stop(bracket);
        cupti_unlock();
    }
    bracket = NULL;
    RECORD(sampling_end, .correlation = call->correlationId, .sampling = outcome);
    cupti_unlock();
    record_profiler_time(PROFILER_SAMPLING, begin);
}

void launch_abandon(void)
{
    if (bracket)
        cupti_unlock();
    bracket = NULL;
}

void graph_launch_enters(const CUpti_CallbackData *call)
{
    enum sampling_outcome outcome = policy_for_process();
    if (outcome == SAMPLING_CONTINUOUS)
        outcome = keep_sampling(call->context);
    RECORD(launch, .sampling = outcome == SAMPLING_TAKEN ? SAMPLING_GRAPH : outcome);
    release_for_collective();
}
