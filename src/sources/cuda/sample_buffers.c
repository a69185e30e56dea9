#include "sources/cuda/sample_buffers.h"

#include <stdlib.h>

#include "recorder/names.h"
#include "recorder/record.h"
#include "sources/cuda/policy.h"
#include "sources/cuda/source_lines.h"

enum {
    CONFIGURED_PCS = 16384,
    OUR_PCS = 1024,
    BATCH_ROWS = 1024,
};

#define REASON_PREFIX "smsp__pcsamp_warps_issue_stalled_"
#define TWIN_SUFFIX "_not_issued"

struct batch {
    struct sample_record rows[BATCH_ROWS + MAX_STALL_REASONS];
    size_t count;
};

/* One block, of which calloc leaves untouched the pages that CUPTI never reaches. */
static bool allocate(CUpti_PCSamplingData *data, size_t pc_count)
{
    CUpti_PCSamplingPCData *pcs =
        calloc(pc_count, sizeof *pcs + MAX_STALL_REASONS * sizeof *pcs->stallReason);
    *data = (CUpti_PCSamplingData){.size = sizeof *data, .collectNumPcs = pc_count, .pPcData = pcs};
    for (size_t i = 0; pcs && i < pc_count; i++)
        pcs[i] = (CUpti_PCSamplingPCData){
            .size = sizeof *pcs,
            .stallReasonCount = MAX_STALL_REASONS,
            .stallReason = (CUpti_PCSamplingStallReason *)(pcs + pc_count) + i * MAX_STALL_REASONS,
        };
    return pcs;
}

bool sample_buffers_allocate(struct sample_buffers *buffers)
{
    return allocate(&buffers->configured, CONFIGURED_PCS) && allocate(&buffers->ours, OUR_PCS);
}

void sample_buffers_free(struct sample_buffers *buffers)
{
    free(buffers->configured.pPcData);
    free(buffers->ours.pPcData);
    *buffers = (struct sample_buffers){0};
}

static void learn_reason(struct sample_buffers *buffers, uint32_t index, const char *text)
{
    /* The others, such as smsp__pcsamp_sample_count, are totals. */
    if (strncmp(text, REASON_PREFIX, strlen(REASON_PREFIX)) != 0)
        return;
    text += strlen(REASON_PREFIX);
    size_t length = strlen(text), suffix = strlen(TWIN_SUFFIX);
    bool twin = length > suffix && strcmp(text + length - suffix, TWIN_SUFFIX) == 0;
    const struct name *name = name_intern(NAME_STALL, 0, text, twin ? length - suffix : length);
    if (name)
        buffers->reasons[buffers->reason_count++] = (struct stall_reason){index, name->id, twin};
}

CUptiResult sample_buffers_learn_reasons(struct sample_buffers *buffers, CUcontext context)
{
    size_t count = 0;
    CUptiResult result = cupti.PCSamplingGetNumStallReasons(&(CUpti_PCSamplingGetNumStallReasonsParams){
        CUpti_PCSamplingGetNumStallReasonsParamsSize, NULL, context, &count});
    if (result != CUPTI_SUCCESS)
        return result;
    /* No reasons at all is what a CUPTI too new for the driver gives. */
    if (count == 0 || count > MAX_STALL_REASONS)
        return count ? CUPTI_ERROR_NOT_SUPPORTED : CUPTI_ERROR_NOT_INITIALIZED;

    static char texts[MAX_STALL_REASONS][CUPTI_STALL_REASON_STRING_SIZE + 1];
    char *names[MAX_STALL_REASONS];
    uint32_t indexes[MAX_STALL_REASONS];
    for (size_t i = 0; i < count; i++)
        names[i] = texts[i];
    result = cupti.PCSamplingGetStallReasons(&(CUpti_PCSamplingGetStallReasonsParams){
        CUpti_PCSamplingGetStallReasonsParamsSize, NULL, context, count, indexes, names});
    for (size_t i = 0; result == CUPTI_SUCCESS && i < count; i++)
        learn_reason(buffers, indexes[i], names[i]);
    return result;
}

static const struct stall_reason *reason_of(const struct sample_buffers *buffers, uint32_t index)
{
    for (size_t i = 0; i < buffers->reason_count; i++)
        if (buffers->reasons[i].index == index)
            return &buffers->reasons[i];
    return NULL;
}

static void write_batch(struct batch *batch)
{
    uint32_t size = batch->count * sizeof *batch->rows;
    struct sample_record *rows = size ? record_reserve(size, batch->count) : NULL;
    if (rows) {
        uint64_t now = clock_ticks();
        for (size_t i = 0; i < batch->count; i++) {
            rows[i] = batch->rows[i];
            rows[i].time = now;
        }
        record_commit_bytes(size);
    }
    batch->count = 0;
}

static void add_rows(struct batch *batch, const struct sample_buffers *buffers,
                     const CUpti_PCSamplingPCData *pc, uint32_t function)
{
    size_t first = batch->count;
    for (size_t i = 0; i < MIN(pc->stallReasonCount, MAX_STALL_REASONS); i++) {
        const struct stall_reason *reason = reason_of(buffers, pc->stallReason[i].pcSamplingStallReasonIndex);
        uint32_t samples = pc->stallReason[i].samples;
        if (!reason || !samples)
            continue;
        size_t row = first;
        while (row < batch->count && batch->rows[row].stall != reason->name)
            row++;
        if (row == batch->count)
            batch->rows[batch->count++] = (struct sample_record){
                .tag = record_tag(RECORD_sample, sizeof *batch->rows),
                .correlation = pc->correlationId,
                .function = function,
                .module = pc->cubinCrc,
                .pc = pc->pcOffset,
                .stall = reason->name,
            };
        if (reason->not_issued)
            batch->rows[row].not_issued += samples;
        else
            batch->rows[row].samples += samples;
    }
}

static void record_buffer(const struct sample_buffers *buffers, const CUpti_PCSamplingData *data)
{
    static struct batch batch;
    const char *last_symbol = NULL;
    struct name *function = NULL;
    for (size_t i = 0; i < MIN(data->totalNumPcs, data->collectNumPcs); i++) {
        CUpti_PCSamplingPCData *pc = &data->pPcData[i];
        const char *symbol = pc->functionName;
        if (symbol != last_symbol)
            function = symbol ? name_intern(NAME_GPU_FUNCTION, 0, symbol, strlen(symbol)) : NULL;
        last_symbol = symbol;
        /* With no launch to choose by, the `kernels` setting chooses by function. */
        if (pc->correlationId || policy_chooses_kernel(function)) {
            add_rows(&batch, buffers, pc, function ? function->id : 0);
            source_lines_note(pc->cubinCrc, function, pc->pcOffset);
        }
        pc->stallReasonCount = MAX_STALL_REASONS;
        if (batch.count >= BATCH_ROWS)
            write_batch(&batch);
    }
    write_batch(&batch);
    if (data->droppedSamples)
        RECORD(loss, .what = LOSS_SAMPLES_DROPPED, .count = data->droppedSamples);
    if (data->nonUsrKernelsTotalSamples)
        RECORD(loss, .what = LOSS_SAMPLES_OUTSIDE_KERNELS, .count = data->nonUsrKernelsTotalSamples);
}

CUptiResult sample_buffers_drain(struct sample_buffers *buffers, CUcontext context)
{
    CUpti_PCSamplingData *ours = &buffers->ours;
    const CUpti_PCSamplingData *configured = &buffers->configured;
    do {
        *ours =
            (CUpti_PCSamplingData){.size = sizeof *ours, .collectNumPcs = OUR_PCS, .pPcData = ours->pPcData};
        CUptiResult result = cupti.PCSamplingGetData(
            &(CUpti_PCSamplingGetDataParams){CUpti_PCSamplingGetDataParamsSize, NULL, context, ours});
        record_buffer(buffers, ours);
        if (result != CUPTI_SUCCESS || ours->hardwareBufferFull)
            return result ? result : CUPTI_ERROR_OUT_OF_MEMORY;
    } while (ours->totalNumPcs &&
             (ours->remainingNumPcs || configured->totalNumPcs || configured->remainingNumPcs));
    return CUPTI_SUCCESS;
}

void sample_buffers_take_last(struct sample_buffers *buffers)
{
    if (buffers->configured.totalNumPcs)
        record_buffer(buffers, &buffers->configured);
}
