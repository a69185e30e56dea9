/* Between the files of the range profiler. */
#ifndef STANDIN_PROFILER_H
#define STANDIN_PROFILER_H

#include "internal.h"

#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>

#define CHECK_STRUCT(params, type)                                                 \
    if (!(params) || (params)->structSize < type##_STRUCT_SIZE || (params)->pPriv) \
    return CUPTI_ERROR_INVALID_PARAMETER

/* metrics.c */

struct metric_set {
    char **names;
    size_t count, capacity;
};

/* One config image, with the metrics of every host object that made those bytes. Never freed. */
struct config {
    uint8_t *image;
    size_t size, passes;
    struct metric_set metrics;
    struct config *next;
};

/* One kernel, as it would have run with no replay. */
struct range {
    const struct config *config;
    uint64_t blocks, threads_per_block, duration;
    const struct sim_counter *counters;
    size_t counter_count;
};

void metric_set_add(struct metric_set *set, const char *const *names, size_t count);
bool metric_set_has(const struct metric_set *set, const char *name);
void metric_set_free(struct metric_set *set);
void config_remember(const uint8_t *image, size_t size, size_t passes, const struct metric_set *metrics);
/* Null for bytes that cuptiProfilerHostGetConfigImage never gave. */
const struct config *config_find(const uint8_t *image, size_t size);
/* False if the range's config lacks the metric. */
bool metric_value(const struct range *range, const char *name, double *value);

/* images.c: counter data images. They hold pointers, so they mean nothing in another process. */

/* What one call of GetCounterDataSize asked for. Never freed, because images outlive their profiler. */
struct image_layout {
    struct metric_set metrics;
    size_t max_ranges, size;
    struct image_layout *next;
};

const struct image_layout *image_layout_create(const char *const *metrics, size_t count, size_t max_ranges);
void image_initialize(uint8_t *image, const struct image_layout *layout);
/* Stops the process unless the image is initialized and whole. */
void image_check(const char *function, const uint8_t *image, size_t size);
/* False if the image is full. */
bool image_add(uint8_t *image, const struct range *range);
CUptiResult image_evaluate(const CUpti_Profiler_Host_EvaluateToGpuValues_Params *params);

/* target.c */

void require_profiler_initialized(const char *function);
bool is_availability_image(const uint8_t *image);

#endif
