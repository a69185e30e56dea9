/* The range profiler, with automatic ranges and kernel replay, and the order in which a client must call it.
 */
#include "profiler.h"

#include <stdlib.h>
#include <string.h>

/* Never freed, so that a stale handle can be recognized. */
struct CUpti_RangeProfiler_Object {
    CUcontext context; /* Null once disabled. */
    const struct image_layout *layout;
    const struct config *config;
    uint8_t *image;
    size_t image_size;
    bool started;
    struct range *undecoded;
    size_t undecoded_count, undecoded_capacity;
    CUpti_RangeProfiler_Object *next;
};

/* Control calls never overlap, but launches on other threads overlap them. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUpti_RangeProfiler_Object *profilers, *enabled[SIM_MAX_DEVICES];
static atomic_int enabled_count;

bool ranges_enabled(void)
{
    return enabled_count > 0;
}

static void release(CUpti_RangeProfiler_Object *profiler)
{
    enabled[profiler->context->device] = NULL;
    enabled_count--;
    free(profiler->undecoded);
    *profiler = (CUpti_RangeProfiler_Object){.next = profiler->next};
}

void ranges_forget(CUcontext context)
{
    pthread_mutex_lock(&lock);
    if (enabled[context->device] && enabled[context->device]->context == context)
        release(enabled[context->device]);
    pthread_mutex_unlock(&lock);
}

static void add_range(CUpti_RangeProfiler_Object *profiler, const struct sim_work *kernel)
{
    profiler->undecoded = sim_grow(profiler->undecoded, profiler->undecoded_count,
                                   &profiler->undecoded_capacity, sizeof(struct range));
    profiler->undecoded[profiler->undecoded_count++] = (struct range){
        .config = profiler->config,
        .blocks = (uint64_t)kernel->grid[0] * kernel->grid[1] * kernel->grid[2],
        .threads_per_block = (uint64_t)kernel->block[0] * kernel->block[1] * kernel->block[2],
        .duration = kernel->duration,
        .counters = kernel->counters,
        .counter_count = kernel->counter_count,
    };
}

bool ranges_measure(struct sim_work *kernel)
{
    if (!ranges_enabled())
        return false;
    pthread_mutex_lock(&lock);
    CUpti_RangeProfiler_Object *profiler = enabled[kernel->context->device];
    bool measured = profiler && profiler->context == kernel->context && profiler->started;
    if (measured) {
        if (strstr(kernel->name, "nccl"))
            sim_violation("replaying %s deadlocks: its peers run it only once", kernel->name);
        add_range(profiler, kernel);
        kernel->duration *= sim_max(profiler->config->passes, 1);
    }
    pthread_mutex_unlock(&lock);
    return measured;
}

/* Returns with the lock held. */
static CUpti_RangeProfiler_Object *lock_profiler(const char *function, CUpti_RangeProfiler_Object *handle)
{
    pthread_mutex_lock(&lock);
    CUpti_RangeProfiler_Object *profiler = profilers;
    while (profiler && profiler != handle)
        profiler = profiler->next;
    if (!profiler)
        sim_violation("%s before cuptiRangeProfilerEnable", function);
    if (!profiler->context)
        sim_violation("%s after cuptiRangeProfilerDisable, or after the context was destroyed", function);
    return profiler;
}

static CUpti_RangeProfiler_Object *lock_stopped(const char *function, CUpti_RangeProfiler_Object *handle)
{
    CUpti_RangeProfiler_Object *profiler = lock_profiler(function, handle);
    if (profiler->started)
        sim_violation("%s between cuptiRangeProfilerStart and cuptiRangeProfilerStop", function);
    return profiler;
}

static CUpti_RangeProfiler_Object *lock_configured(const char *function, CUpti_RangeProfiler_Object *handle)
{
    CUpti_RangeProfiler_Object *profiler = lock_stopped(function, handle);
    if (!profiler->config)
        sim_violation("%s before cuptiRangeProfilerSetConfig", function);
    image_check(function, profiler->image, profiler->image_size);
    return profiler;
}

static CUptiResult unlock(CUptiResult result)
{
    pthread_mutex_unlock(&lock);
    return result;
}

CUptiResult cuptiRangeProfilerEnable(CUpti_RangeProfiler_Enable_Params *pParams)
{
    CONTROL_CALL(NO_SUBSCRIBER);
    CHECK_STRUCT(pParams, CUpti_RangeProfiler_Enable_Params);
    require_profiler_initialized(__func__);
    if (library_version() < VERSION_12_6)
        sim_violation("the range profiler needs CUPTI 12.6 Update 2");
    CUcontext context = pParams->ctx ? pParams->ctx : sim_thread()->context;
    if (!sim_context_alive(context))
        sim_violation("%s on a context that is destroyed or never existed", __func__);
    if (sampling_enabled())
        sim_violation("%s together with PC sampling", __func__);
    sim_forbid_during_capture(__func__, context, NULL);
    pthread_mutex_lock(&lock);
    if (enabled[context->device] && enabled[context->device]->context == context)
        sim_violation("cuptiRangeProfilerEnable twice on one context");
    if (enabled[context->device])
        return unlock(CUPTI_ERROR_INVALID_OPERATION);
    CUpti_RangeProfiler_Object *profiler = sim_zalloc(1, sizeof(*profiler));
    *profiler = (CUpti_RangeProfiler_Object){.context = context, .next = profilers};
    pParams->pRangeProfilerObject = profilers = enabled[context->device] = profiler;
    enabled_count++;
    return unlock(CUPTI_SUCCESS);
}

CUptiResult cuptiRangeProfilerDisable(CUpti_RangeProfiler_Disable_Params *pParams)
{
    CONTROL_CALL(NO_SUBSCRIBER);
    CHECK_STRUCT(pParams, CUpti_RangeProfiler_Disable_Params);
    release(lock_stopped(__func__, pParams->pRangeProfilerObject));
    return unlock(CUPTI_SUCCESS);
}

CUptiResult cuptiRangeProfilerGetCounterDataSize(CUpti_RangeProfiler_GetCounterDataSize_Params *pParams)
{
    CONTROL_CALL(NO_SUBSCRIBER);
    CHECK_STRUCT(pParams, CUpti_RangeProfiler_GetCounterDataSize_Params);
    CUpti_RangeProfiler_Object *profiler = lock_profiler(__func__, pParams->pRangeProfilerObject);
    if (!pParams->pMetricNames || !pParams->numMetrics || !pParams->maxNumOfRanges ||
        pParams->maxNumRangeTreeNodes < pParams->maxNumOfRanges)
        return unlock(CUPTI_ERROR_INVALID_PARAMETER);
    profiler->layout =
        image_layout_create(pParams->pMetricNames, pParams->numMetrics, pParams->maxNumOfRanges);
    pParams->counterDataSize = profiler->layout->size;
    return unlock(CUPTI_SUCCESS);
}

CUptiResult
cuptiRangeProfilerCounterDataImageInitialize(CUpti_RangeProfiler_CounterDataImage_Initialize_Params *pParams)
{
    CONTROL_CALL(NO_SUBSCRIBER);
    CHECK_STRUCT(pParams, CUpti_RangeProfiler_CounterDataImage_Initialize_Params);
    const CUpti_RangeProfiler_Object *profiler = lock_stopped(__func__, pParams->pRangeProfilerObject);
    if (!profiler->layout)
        sim_violation("%s before cuptiRangeProfilerGetCounterDataSize", __func__);
    if (!pParams->pCounterData || pParams->counterDataSize < profiler->layout->size)
        return unlock(CUPTI_ERROR_INVALID_PARAMETER);
    image_initialize(pParams->pCounterData, profiler->layout);
    return unlock(CUPTI_SUCCESS);
}

CUptiResult cuptiRangeProfilerSetConfig(CUpti_RangeProfiler_SetConfig_Params *pParams)
{
    CONTROL_CALL(NO_SUBSCRIBER);
    CHECK_STRUCT(pParams, CUpti_RangeProfiler_SetConfig_Params);
    CUpti_RangeProfiler_Object *profiler = lock_stopped(__func__, pParams->pRangeProfilerObject);
    image_check(__func__, pParams->pCounterDataImage, pParams->counterDataImageSize);
    if (pParams->range != CUPTI_AutoRange || pParams->replayMode != CUPTI_KernelReplay)
        return unlock(CUPTI_ERROR_NOT_SUPPORTED);
    const struct config *config = config_find(pParams->pConfig, pParams->configSize);
    if (!config || !pParams->maxRangesPerPass || pParams->numNestingLevels != 1 ||
        pParams->minNestingLevel != 1)
        return unlock(CUPTI_ERROR_INVALID_PARAMETER);
    profiler->config = config;
    profiler->image = pParams->pCounterDataImage;
    profiler->image_size = pParams->counterDataImageSize;
    return unlock(CUPTI_SUCCESS);
}

CUptiResult cuptiRangeProfilerStart(CUpti_RangeProfiler_Start_Params *pParams)
{
    CONTROL_CALL(NO_SUBSCRIBER);
    CHECK_STRUCT(pParams, CUpti_RangeProfiler_Start_Params);
    CUpti_RangeProfiler_Object *profiler = lock_configured(__func__, pParams->pRangeProfilerObject);
    sim_forbid_during_capture(__func__, profiler->context, NULL);
    profiler->started = true;
    return unlock(CUPTI_SUCCESS);
}

static CUptiResult stop(CUpti_RangeProfiler_Stop_Params *params)
{
    const char *function = "cuptiRangeProfilerStop";
    CHECK_STRUCT(params, CUpti_RangeProfiler_Stop_Params);
    CUpti_RangeProfiler_Object *profiler = lock_profiler(function, params->pRangeProfilerObject);
    if (!profiler->started)
        sim_violation("cuptiRangeProfilerStop with no cuptiRangeProfilerStart");
    profiler->started = false;
    CUcontext context = profiler->context;
    pthread_mutex_unlock(&lock);

    sim_synchronize(function, context, NULL);
    params->passIndex = 0;
    params->targetNestingLevel = 1;
    params->isAllPassSubmitted = 1;
    return CUPTI_SUCCESS;
}

/* A Stop that is made to fail still stops: the client has no other way to. */
CUptiResult cuptiRangeProfilerStop(CUpti_RangeProfiler_Stop_Params *pParams)
{
    __attribute__((cleanup(control_end))) CUptiResult refusal = control_begin(__func__, NO_SUBSCRIBER);
    CUptiResult result = attachment == DETACHED ? refusal : stop(pParams);
    return refusal ? refusal : result;
}

CUptiResult cuptiRangeProfilerDecodeData(CUpti_RangeProfiler_DecodeData_Params *pParams)
{
    CONTROL_CALL(NO_SUBSCRIBER);
    CHECK_STRUCT(pParams, CUpti_RangeProfiler_DecodeData_Params);
    CUpti_RangeProfiler_Object *profiler = lock_configured(__func__, pParams->pRangeProfilerObject);
    pParams->numOfRangeDropped = 0;
    /* First, so that a client that matches ranges to launches by position alone gets wrong values. */
    for (uint64_t i = 0; i < sim_settings()->extra_ranges; i++)
        pParams->numOfRangeDropped +=
            !image_add(profiler->image, &(struct range){.config = profiler->config});
    for (size_t i = 0; i < profiler->undecoded_count; i++)
        pParams->numOfRangeDropped += !image_add(profiler->image, &profiler->undecoded[i]);
    profiler->undecoded_count = 0;
    return unlock(CUPTI_SUCCESS);
}
