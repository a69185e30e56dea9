/* The attributes of PC sampling. The period and the sizes are checked and kept, and change no count. */
#include "samples.h"

enum {
    SHORTEST_PERIOD = 5,
    LONGEST_PERIOD = 31,
};

const struct configuration default_configuration = {
    .mode = CUPTI_PC_SAMPLING_COLLECTION_MODE_CONTINUOUS,
    .period = 12,
    .worker_sleep_ms = 100,
    .scratch_bytes = (size_t)1 << 20,
    .hardware_bytes = (size_t)512 << 20,
};

void check_sampling_buffer(const CUpti_PCSamplingData *buffer)
{
    if (library_version() < VERSION_12_4)
        sim_violation("PC records of these headers do not fit a CUPTI before 12.4");
    if (buffer->size < sizeof(*buffer) || !buffer->collectNumPcs || !buffer->pPcData)
        sim_violation("a PC sampling buffer lacks its size, collectNumPcs or pPcData");
}

static CUptiResult set_buffer(struct samples *samples, CUpti_PCSamplingData *buffer)
{
    if (!buffer)
        return CUPTI_ERROR_INVALID_OPERATION;
    check_sampling_buffer(buffer);
    for (size_t i = 0; i < buffer->collectNumPcs; i++)
        if (!buffer->pPcData[i].stallReason)
            sim_violation("a PC sampling buffer lacks the stallReason array of record %zu", i);
    if (samples->buffer && samples->buffer != buffer)
        return CUPTI_ERROR_INVALID_OPERATION;
    samples->buffer = buffer;
    return CUPTI_SUCCESS;
}

static CUptiResult select_reasons(struct samples *samples, const uint32_t *indices, size_t count)
{
    if (!indices || !count)
        return CUPTI_ERROR_INVALID_OPERATION;
    for (size_t i = 0; i < count; i++)
        if (reason_slot(indices[i]) < 0)
            return CUPTI_ERROR_INVALID_OPERATION;
    for (size_t slot = 0; slot < MAX_SLOTS; slot++)
        samples->ignored[slot] = true;
    for (size_t i = 0; i < count; i++)
        samples->ignored[reason_slot(indices[i])] = false;
    return CUPTI_SUCCESS;
}

static CUptiResult valid_if(bool condition)
{
    return condition ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_OPERATION;
}

CUptiResult configuration_set(struct configuration *configuration, struct samples *samples,
                              const CUpti_PCSamplingConfigurationInfo *attribute)
{
    const __typeof__(attribute->attributeData) *data = &attribute->attributeData;
    switch (attribute->attributeType) {
    case CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_PERIOD:
        configuration->period = data->samplingPeriodData.samplingPeriod;
        return valid_if(configuration->period >= SHORTEST_PERIOD && configuration->period <= LONGEST_PERIOD);
    case CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_STALL_REASON:
        return select_reasons(samples, data->stallReasonData.pStallReasonIndex,
                              data->stallReasonData.stallReasonCount);
    case CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SCRATCH_BUFFER_SIZE:
        configuration->scratch_bytes = data->scratchBufferSizeData.scratchBufferSize;
        return valid_if(configuration->scratch_bytes > 0);
    case CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_HARDWARE_BUFFER_SIZE:
        configuration->hardware_bytes = data->hardwareBufferSizeData.hardwareBufferSize;
        return valid_if(configuration->hardware_bytes > 0);
    case CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_COLLECTION_MODE:
        configuration->mode = data->collectionModeData.collectionMode;
        return valid_if(configuration->mode == CUPTI_PC_SAMPLING_COLLECTION_MODE_CONTINUOUS ||
                        configuration->mode == CUPTI_PC_SAMPLING_COLLECTION_MODE_KERNEL_SERIALIZED);
    case CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_ENABLE_START_STOP_CONTROL:
        configuration->start_stop_control = data->enableStartStopControlData.enableStartStopControl;
        return valid_if(configuration->start_stop_control <= 1);
    case CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_OUTPUT_DATA_FORMAT:
        return valid_if(data->outputDataFormatData.outputDataFormat ==
                        CUPTI_PC_SAMPLING_OUTPUT_DATA_FORMAT_PARSED);
    case CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_DATA_BUFFER:
        return set_buffer(samples, data->samplingDataBufferData.samplingDataBuffer);
    case CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_WORKER_THREAD_PERIODIC_SLEEP_SPAN:
        configuration->worker_sleep_ms =
            data->workerThreadPeriodicSleepSpanData.workerThreadPeriodicSleepSpan;
        return CUPTI_SUCCESS;
    default:
        return CUPTI_ERROR_INVALID_PARAMETER;
    }
}

CUptiResult configuration_get(const struct configuration *configuration,
                              CUpti_PCSamplingConfigurationInfo *attribute)
{
    __typeof__(attribute->attributeData) *data = &attribute->attributeData;
    switch (attribute->attributeType) {
    case CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_PERIOD:
        data->samplingPeriodData.samplingPeriod = configuration->period;
        return CUPTI_SUCCESS;
    case CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SCRATCH_BUFFER_SIZE:
        data->scratchBufferSizeData.scratchBufferSize = configuration->scratch_bytes;
        return CUPTI_SUCCESS;
    case CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_HARDWARE_BUFFER_SIZE:
        data->hardwareBufferSizeData.hardwareBufferSize = configuration->hardware_bytes;
        return CUPTI_SUCCESS;
    case CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_COLLECTION_MODE:
        data->collectionModeData.collectionMode = configuration->mode;
        return CUPTI_SUCCESS;
    case CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_ENABLE_START_STOP_CONTROL:
        data->enableStartStopControlData.enableStartStopControl = configuration->start_stop_control;
        return CUPTI_SUCCESS;
    case CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_WORKER_THREAD_PERIODIC_SLEEP_SPAN:
        data->workerThreadPeriodicSleepSpanData.workerThreadPeriodicSleepSpan =
            configuration->worker_sleep_ms;
        return CUPTI_SUCCESS;
    default:
        return CUPTI_ERROR_INVALID_PARAMETER;
    }
}
