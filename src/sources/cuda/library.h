/* Finding libcupti and the driver at run time, so that one binary serves CUDA 12 and 13, and loads with
 * neither. */
#pragma once

#include <cupti.h>
#include <cupti_pcsampling.h>

#include "base/error.h"

#define CUPTI_TRACING_FUNCTIONS(X) \
    X(GetVersion)                  \
    X(GetResultString)             \
    X(Subscribe)                   \
    X(EnableDomain)                \
    X(EnableCallback)              \
    X(GetDeviceId)                 \
    X(GetStreamIdEx)               \
    X(ActivityRegisterCallbacks)   \
    X(ActivityEnable)              \
    X(ActivityDisable)             \
    X(ActivityFlushAll)            \
    X(ActivityGetNextRecord)       \
    X(ActivityGetNumDroppedRecords)

#define CUPTI_SAMPLING_FUNCTIONS(X)        \
    X(PCSamplingEnable)                    \
    X(PCSamplingDisable)                   \
    X(PCSamplingGetNumStallReasons)        \
    X(PCSamplingGetStallReasons)           \
    X(PCSamplingSetConfigurationAttribute) \
    X(PCSamplingStart)                     \
    X(PCSamplingStop)                      \
    X(PCSamplingGetData)

#define DECLARE_POINTER(name) __typeof__(cupti##name) *name;
extern struct cupti {
    CUPTI_TRACING_FUNCTIONS(DECLARE_POINTER)
    CUPTI_SAMPLING_FUNCTIONS(DECLARE_POINTER)
    CUresult (*synchronize_context)(void);
    const char *path;
    bool samples_while_tracing; /* it is 12.8 Update 1 or later */
} cupti;

/* `preferred` may be empty. */
bool cupti_load(const char *preferred, struct error *err);

const char *cupti_result_name(CUptiResult result);

/* Whether the driver is in this process and past cuInit(). */
bool driver_is_running(void);
