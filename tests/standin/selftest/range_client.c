#include "range_client.h"

#include <cupti_target.h>
#include <stdlib.h>

static CUpti_Profiler_Host_Object *host;
static CUpti_RangeProfiler_Object *profiler;
static uint8_t *config, *image;
static size_t config_size, image_size;
static const char *chip = "GH100";

void host_create(const uint8_t *availability)
{
    CUpti_Profiler_Host_Initialize_Params *params = PARAMS(
        CUpti_Profiler_Host_Initialize_Params, .pChipName = chip, .pCounterAvailabilityImage = availability);
    OK(cuptiProfilerHostInitialize(params));
    host = params->pHostObject;
}

CUptiResult host_add(const char **metrics, size_t count)
{
    return cuptiProfilerHostConfigAddMetrics(PARAMS(CUpti_Profiler_Host_ConfigAddMetrics_Params,
                                                    .pHostObject = host, .ppMetricNames = metrics,
                                                    .numMetrics = count));
}

size_t host_make_config(void)
{
    CUpti_Profiler_Host_GetConfigImageSize_Params *size =
        PARAMS(CUpti_Profiler_Host_GetConfigImageSize_Params, .pHostObject = host);
    OK(cuptiProfilerHostGetConfigImageSize(size));
    config_size = size->configImageSize;
    config = malloc(config_size);
    OK(cuptiProfilerHostGetConfigImage(PARAMS(CUpti_Profiler_Host_GetConfigImage_Params, .pHostObject = host,
                                              .configImageSize = config_size, .pConfigImage = config)));
    CUpti_Profiler_Host_GetNumOfPasses_Params *passes = PARAMS(
        CUpti_Profiler_Host_GetNumOfPasses_Params, .configImageSize = config_size, .pConfigImage = config);
    OK(cuptiProfilerHostGetNumOfPasses(passes));
    return passes->numOfPasses;
}

CUptiResult host_destroy(void)
{
    return cuptiProfilerHostDeinitialize(
        PARAMS(CUpti_Profiler_Host_Deinitialize_Params, .pHostObject = host));
}

CUptiResult profiler_initialize(void)
{
    return cuptiProfilerInitialize(PARAMS(CUpti_Profiler_Initialize_Params, .pPriv = NULL));
}

CUptiResult ranges_enable(CUcontext context)
{
    CUpti_RangeProfiler_Enable_Params *params = PARAMS(CUpti_RangeProfiler_Enable_Params, .ctx = context);
    CUptiResult result = cuptiRangeProfilerEnable(params);
    if (!result)
        profiler = params->pRangeProfilerObject;
    return result;
}

void ranges_allocate(const char **metrics, size_t count, size_t max_ranges)
{
    CUpti_RangeProfiler_GetCounterDataSize_Params *params =
        PARAMS(CUpti_RangeProfiler_GetCounterDataSize_Params, .pRangeProfilerObject = profiler,
               .pMetricNames = metrics, .numMetrics = count, .maxNumOfRanges = max_ranges,
               .maxNumRangeTreeNodes = (uint32_t)max_ranges);
    OK(cuptiRangeProfilerGetCounterDataSize(params));
    free(image);
    image_size = params->counterDataSize;
    image = calloc(image_size, 1);
}

CUptiResult ranges_clear(void)
{
    return cuptiRangeProfilerCounterDataImageInitialize(
        PARAMS(CUpti_RangeProfiler_CounterDataImage_Initialize_Params, .pRangeProfilerObject = profiler,
               .counterDataSize = image_size, .pCounterData = image));
}

CUptiResult ranges_configure(void)
{
    return cuptiRangeProfilerSetConfig(
        PARAMS(CUpti_RangeProfiler_SetConfig_Params, .pRangeProfilerObject = profiler,
               .configSize = config_size, .pConfig = config, .counterDataImageSize = image_size,
               .pCounterDataImage = image, .range = CUPTI_AutoRange, .replayMode = CUPTI_KernelReplay,
               .maxRangesPerPass = 1, .numNestingLevels = 1, .minNestingLevel = 1, .targetNestingLevel = 1));
}

static void create_host_for(CUcontext context)
{
    CUpti_Profiler_DeviceSupported_Params *support =
        PARAMS(CUpti_Profiler_DeviceSupported_Params, .cuDevice = 0);
    OK(cuptiProfilerDeviceSupported(support));
    EXPECT(support->isSupported, CUPTI_PROFILER_CONFIGURATION_SUPPORTED);
    CUpti_Device_GetChipName_Params *name = PARAMS(CUpti_Device_GetChipName_Params, .deviceIndex = 0);
    OK(cuptiDeviceGetChipName(name));
    chip = name->pChipName;
    CUpti_Profiler_GetCounterAvailability_Params *counters =
        PARAMS(CUpti_Profiler_GetCounterAvailability_Params, .ctx = context);
    OK(cuptiProfilerGetCounterAvailability(counters));
    counters->pCounterAvailabilityImage = malloc(counters->counterAvailabilityImageSize);
    OK(cuptiProfilerGetCounterAvailability(counters));
    host_create(counters->pCounterAvailabilityImage);
    free(counters->pCounterAvailabilityImage);
}

void ranges_set_up(CUcontext context, const char **metrics, size_t count, size_t max_ranges)
{
    OK(profiler_initialize());
    create_host_for(context);
    OK(host_add(metrics, count));
    host_make_config();
    OK(ranges_enable(context));
    ranges_allocate(metrics, count, max_ranges);
    OK(ranges_clear());
    OK(ranges_configure());
}

CUptiResult ranges_start(void)
{
    return cuptiRangeProfilerStart(
        PARAMS(CUpti_RangeProfiler_Start_Params, .pRangeProfilerObject = profiler));
}

CUptiResult ranges_stop(void)
{
    return cuptiRangeProfilerStop(PARAMS(CUpti_RangeProfiler_Stop_Params, .pRangeProfilerObject = profiler));
}

size_t ranges_decode(void)
{
    CUpti_RangeProfiler_DecodeData_Params *params =
        PARAMS(CUpti_RangeProfiler_DecodeData_Params, .pRangeProfilerObject = profiler);
    OK(cuptiRangeProfilerDecodeData(params));
    return params->numOfRangeDropped;
}

size_t ranges_count(void)
{
    CUpti_RangeProfiler_GetCounterDataInfo_Params *params =
        PARAMS(CUpti_RangeProfiler_GetCounterDataInfo_Params, .pCounterDataImage = image,
               .counterDataImageSize = image_size);
    OK(cuptiRangeProfilerGetCounterDataInfo(params));
    return params->numTotalRanges;
}

const char *ranges_name(size_t range)
{
    CUpti_RangeProfiler_CounterData_GetRangeInfo_Params *params =
        PARAMS(CUpti_RangeProfiler_CounterData_GetRangeInfo_Params, .pCounterDataImage = image,
               .counterDataImageSize = image_size, .rangeIndex = range, .rangeDelimiter = "/");
    OK(cuptiRangeProfilerCounterDataGetRangeInfo(params));
    return params->rangeName;
}

CUptiResult ranges_evaluate(size_t range, const char *metric, double *value)
{
    return cuptiProfilerHostEvaluateToGpuValues(
        PARAMS(CUpti_Profiler_Host_EvaluateToGpuValues_Params, .pHostObject = host,
               .pCounterDataImage = image, .counterDataImageSize = image_size, .rangeIndex = range,
               .ppMetricNames = &metric, .numMetrics = 1, .pMetricValues = value));
}

double ranges_value(size_t range, const char *metric)
{
    double value = -1;
    OK(ranges_evaluate(range, metric, &value));
    return value;
}

CUptiResult ranges_disable(void)
{
    return cuptiRangeProfilerDisable(
        PARAMS(CUpti_RangeProfiler_Disable_Params, .pRangeProfilerObject = profiler));
}
