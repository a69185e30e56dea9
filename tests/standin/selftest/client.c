#include "client.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define STALL_PREFIX "smsp__pcsamp_warps_issue_stalled_"

enum {
    SLOTS = 128,
    SECOND_BUFFER_RECORDS = 16,
};

CUpti_SubscriberHandle subscriber;
CUpti_PCSamplingData first_buffer, second_buffer;
struct tally tally;
size_t activity_buffer_bytes = 1 << 20;
void (*on_callback)(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data);
void (*on_record)(const CUpti_Activity *record);
void (*on_sample)(const CUpti_PCSamplingPCData *record, const char *stall, uint32_t samples);

static char reason_text[SLOTS][CUPTI_STALL_REASON_STRING_SIZE];
static const char *reason_names[2 * SLOTS]; /* By CUPTI's index. */

void expect(long long actual, long long expected, const char *text, const char *file, int line)
{
    if (actual != expected) {
        fprintf(stderr, "%s:%d: %s is %lld, not %lld\n", file, line, text, actual, expected);
        _Exit(EXIT_FAILURE);
    }
}

static void dispatch(void *userdata, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    (void)userdata;
    if (on_callback)
        on_callback(domain, id, data);
}

static void request_buffer(uint8_t **buffer, size_t *size, size_t *max_records)
{
    *buffer = activity_buffer_bytes ? malloc(activity_buffer_bytes) : NULL;
    *size = activity_buffer_bytes;
    *max_records = 0;
}

static void complete_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
    (void)context;
    (void)stream;
    (void)size;
    CUpti_Activity *record = NULL;
    while (on_record && cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS)
        on_record(record);
    free(buffer);
}

CUptiResult subscribe(void)
{
    return cuptiSubscribe(&subscriber, dispatch, NULL);
}

void trace(void)
{
    OK(subscribe());
    OK(cuptiEnableAllDomains(1, subscriber));
    OK(cuptiActivityRegisterCallbacks(request_buffer, complete_buffer));
    OK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
    OK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY));
    OK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY2));
    OK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMSET));
}

static void allocate(CUpti_PCSamplingData *buffer, size_t capacity)
{
    if (buffer->pPcData)
        return;
    *buffer = (CUpti_PCSamplingData){.size = sizeof(*buffer), .collectNumPcs = capacity};
    buffer->pPcData = calloc(capacity, sizeof(*buffer->pPcData));
    for (size_t i = 0; i < capacity; i++)
        buffer->pPcData[i].stallReason = calloc(SLOTS, sizeof(CUpti_PCSamplingStallReason));
}

static void learn_reasons(CUcontext context)
{
    size_t count = 0;
    uint32_t indices[SLOTS];
    char *names[SLOTS];
    for (size_t i = 0; i < SLOTS; i++)
        names[i] = reason_text[i];
    OK(cuptiPCSamplingGetNumStallReasons(&(CUpti_PCSamplingGetNumStallReasonsParams){
        CUpti_PCSamplingGetNumStallReasonsParamsSize, NULL, context, &count}));
    OK(cuptiPCSamplingGetStallReasons(&(CUpti_PCSamplingGetStallReasonsParams){
        CUpti_PCSamplingGetStallReasonsParamsSize, NULL, context, count, indices, names}));
    for (size_t i = 0; i < count; i++)
        reason_names[indices[i]] = names[i];
}

CUptiResult sampling_enable(CUcontext context)
{
    return cuptiPCSamplingEnable(
        &(CUpti_PCSamplingEnableParams){CUpti_PCSamplingEnableParamsSize, NULL, context});
}

void sampling_set_up(CUcontext context, CUpti_PCSamplingCollectionMode mode, bool start_stop, size_t capacity)
{
    allocate(&first_buffer, capacity);
    allocate(&second_buffer, SECOND_BUFFER_RECORDS);
    OK(sampling_enable(context));
    learn_reasons(context);
    CUpti_PCSamplingConfigurationInfo attributes[] = {
        {.attributeType = CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_COLLECTION_MODE,
         .attributeData.collectionModeData.collectionMode = mode},
        {.attributeType = CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_ENABLE_START_STOP_CONTROL,
         .attributeData.enableStartStopControlData.enableStartStopControl = start_stop},
        {.attributeType = CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_DATA_BUFFER,
         .attributeData.samplingDataBufferData.samplingDataBuffer = &first_buffer},
    };
    OK(cuptiPCSamplingSetConfigurationAttribute(&(CUpti_PCSamplingConfigurationInfoParams){
        CUpti_PCSamplingConfigurationInfoParamsSize, NULL, context, 3, attributes}));
}

CUptiResult sampling_start(CUcontext context)
{
    return cuptiPCSamplingStart(
        &(CUpti_PCSamplingStartParams){CUpti_PCSamplingStartParamsSize, NULL, context});
}

CUptiResult sampling_stop(CUcontext context)
{
    return cuptiPCSamplingStop(&(CUpti_PCSamplingStopParams){CUpti_PCSamplingStopParamsSize, NULL, context});
}

CUptiResult sampling_disable(CUcontext context)
{
    return cuptiPCSamplingDisable(
        &(CUpti_PCSamplingDisableParams){CUpti_PCSamplingDisableParamsSize, NULL, context});
}

CUptiResult sampling_get(CUcontext context, CUpti_PCSamplingData *buffer)
{
    for (size_t i = 0; i < second_buffer.collectNumPcs; i++)
        second_buffer.pPcData[i].stallReasonCount = SLOTS;
    CUptiResult result = cuptiPCSamplingGetData(
        &(CUpti_PCSamplingGetDataParams){CUpti_PCSamplingGetDataParamsSize, NULL, context, buffer});
    sampling_read(buffer);
    return result;
}

static void read_reason(const CUpti_PCSamplingPCData *record, CUpti_PCSamplingStallReason reason)
{
    const char *name = reason_names[reason.pcSamplingStallReasonIndex];
    if (strncmp(name, STALL_PREFIX, strlen(STALL_PREFIX)) != 0)
        return;
    name += strlen(STALL_PREFIX);
    if (strstr(name, "_not_issued")) {
        tally.not_issued += reason.samples;
        return;
    }
    tally.samples += reason.samples;
    if (strcmp(name, "long_scoreboard") == 0)
        tally.long_scoreboard += reason.samples;
    if (on_sample)
        on_sample(record, name, reason.samples);
}

void sampling_read(const CUpti_PCSamplingData *buffer)
{
    tally.records += buffer->totalNumPcs;
    tally.total += buffer->totalSamples;
    tally.dropped += buffer->droppedSamples;
    tally.non_user += buffer->nonUsrKernelsTotalSamples;
    for (size_t i = 0; i < buffer->totalNumPcs; i++) {
        const CUpti_PCSamplingPCData *record = &buffer->pPcData[i];
        tally.launches += record->correlationId != tally.correlation;
        tally.correlation = record->correlationId;
        for (size_t j = 0; j < record->stallReasonCount; j++)
            read_reason(record, record->stallReason[j]);
    }
}

void sampling_drain(CUcontext context)
{
    while (first_buffer.totalNumPcs || first_buffer.remainingNumPcs)
        OK(sampling_get(context, &second_buffer));
}
