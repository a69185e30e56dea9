/* Counter data images: a header, then an entry for each range. The client need not align them. */
#include "profiler.h"

#include <stdio.h>
#include <string.h>

#define IMAGE_MAGIC UINT64_C(0x51b0c0de1a6e0001)

struct header {
    uint64_t magic;
    const struct image_layout *layout;
    size_t range_count;
};

struct entry {
    struct range range;
    char name[24];
};

static struct image_layout *layouts;

static size_t entry_offset(size_t index)
{
    return sizeof(struct header) + index * sizeof(struct entry);
}

const struct image_layout *image_layout_create(const char *const *metrics, size_t count, size_t max_ranges)
{
    struct image_layout *layout = sim_zalloc(1, sizeof(*layout));
    *layout =
        (struct image_layout){.max_ranges = max_ranges, .size = entry_offset(max_ranges), .next = layouts};
    metric_set_add(&layout->metrics, metrics, count);
    layouts = layout;
    return layout;
}

void image_initialize(uint8_t *image, const struct image_layout *layout)
{
    memset(image, 0, layout->size);
    memcpy(image, &(struct header){IMAGE_MAGIC, layout, 0}, sizeof(struct header));
}

static struct header read_header(const uint8_t *image)
{
    struct header header;
    memcpy(&header, image, sizeof(header));
    return header;
}

void image_check(const char *function, const uint8_t *image, size_t size)
{
    if (!image || size < sizeof(struct header) || read_header(image).magic != IMAGE_MAGIC)
        sim_violation("%s before cuptiRangeProfilerCounterDataImageInitialize", function);
    if (size < read_header(image).layout->size)
        sim_violation("%s with only a part of the counter data image", function);
}

bool image_add(uint8_t *image, const struct range *range)
{
    struct header header = read_header(image);
    if (header.range_count == header.layout->max_ranges)
        return false;
    struct entry entry = {.range = *range};
    snprintf(entry.name, sizeof(entry.name), "%zu", header.range_count);
    memcpy(image + entry_offset(header.range_count++), &entry, sizeof(entry));
    memcpy(image, &header, sizeof(header));
    return true;
}

/* Null if there is no such range. */
static const uint8_t *find_entry(const char *function, const uint8_t *image, size_t size, size_t index)
{
    image_check(function, image, size);
    return index < read_header(image).range_count ? image + entry_offset(index) : NULL;
}

static const char *find_name(const char *function, const uint8_t *image, size_t size, size_t index)
{
    const uint8_t *entry = find_entry(function, image, size, index);
    return entry ? (const char *)entry + offsetof(struct entry, name) : NULL;
}

CUptiResult image_evaluate(const CUpti_Profiler_Host_EvaluateToGpuValues_Params *params)
{
    const uint8_t *bytes = find_entry("cuptiProfilerHostEvaluateToGpuValues", params->pCounterDataImage,
                                      params->counterDataImageSize, params->rangeIndex);
    if (!bytes || !params->ppMetricNames || !params->pMetricValues)
        return CUPTI_ERROR_INVALID_PARAMETER;
    struct entry entry;
    memcpy(&entry, bytes, sizeof(entry));
    const struct image_layout *layout = read_header(params->pCounterDataImage).layout;
    for (size_t i = 0; i < params->numMetrics; i++) {
        const char *name = params->ppMetricNames[i];
        if (!metric_set_has(&layout->metrics, name) ||
            !metric_value(&entry.range, name, &params->pMetricValues[i]))
            return CUPTI_ERROR_INVALID_METRIC_NAME;
    }
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerGetCounterDataInfo(CUpti_RangeProfiler_GetCounterDataInfo_Params *pParams)
{
    FREE_CALL();
    CHECK_STRUCT(pParams, CUpti_RangeProfiler_GetCounterDataInfo_Params);
    image_check(__func__, pParams->pCounterDataImage, pParams->counterDataImageSize);
    pParams->numTotalRanges = read_header(pParams->pCounterDataImage).range_count;
    return CUPTI_SUCCESS;
}

CUptiResult
cuptiRangeProfilerCounterDataGetRangeInfo(CUpti_RangeProfiler_CounterData_GetRangeInfo_Params *pParams)
{
    FREE_CALL();
    CHECK_STRUCT(pParams, CUpti_RangeProfiler_CounterData_GetRangeInfo_Params);
    pParams->rangeName =
        find_name(__func__, pParams->pCounterDataImage, pParams->counterDataImageSize, pParams->rangeIndex);
    return pParams->rangeName ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

/* Not handed on, because the real library cannot read these images. The client frees the name. */
CUptiResult cuptiProfilerHostGetRangeName(CUpti_Profiler_Host_GetRangeName_Params *pParams)
{
    FREE_CALL();
    CHECK_STRUCT(pParams, CUpti_Profiler_Host_GetRangeName_Params);
    const char *name =
        find_name(__func__, pParams->pCounterDataImage, pParams->counterDataImageSize, pParams->rangeIndex);
    if (!name)
        return CUPTI_ERROR_INVALID_PARAMETER;
    pParams->pRangeName = sim_copy(name, strlen(name) + 1);
    return CUPTI_SUCCESS;
}
