/* The self-test's client of the range profiler, one step at a time. */
#ifndef SELFTEST_RANGE_CLIENT_H
#define SELFTEST_RANGE_CLIENT_H

#include "client.h"

#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>

#define PARAMS(type, ...) (&(type){.structSize = type##_STRUCT_SIZE, __VA_ARGS__})

void host_create(const uint8_t *availability);
CUptiResult host_add(const char **metrics, size_t count);
/* Returns the number of passes. */
size_t host_make_config(void);
CUptiResult host_destroy(void);

CUptiResult profiler_initialize(void);
CUptiResult ranges_enable(CUcontext context);
void ranges_allocate(const char **metrics, size_t count, size_t max_ranges);
CUptiResult ranges_clear(void);
CUptiResult ranges_configure(void);
/* Every step before Start. */
void ranges_set_up(CUcontext context, const char **metrics, size_t count, size_t max_ranges);
CUptiResult ranges_start(void);
CUptiResult ranges_stop(void);
/* Returns the number dropped. */
size_t ranges_decode(void);
size_t ranges_count(void);
const char *ranges_name(size_t range);
CUptiResult ranges_evaluate(size_t range, const char *metric, double *value);
double ranges_value(size_t range, const char *metric);
CUptiResult ranges_disable(void);

#endif
