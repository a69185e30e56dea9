/*
 * A finished kernel's records go into the configure-time buffer. Those that do not fit stay pending, and
 * kernels that finish before there is room again are merged by PC under one correlation id.
 */
#include "samples.h"

#include <stdlib.h>
#include <string.h>

#define UNKNOWN_CUBIN_CRC UINT64_C(0x51b0c0de)

static bool same_record(const struct sample_row *a, const struct sample_row *b)
{
    return a->sample.pc == b->sample.pc && a->correlation == b->correlation &&
           a->sample.cubin_crc == b->sample.cubin_crc &&
           (a->sample.function == b->sample.function || strcmp(a->sample.function, b->sample.function) == 0);
}

static uint32_t add_counts(uint32_t a, uint32_t b)
{
    return (uint32_t)sim_min((uint64_t)a + b, UINT32_MAX);
}

static void push_row(struct sample_rows *list, struct sample_row row)
{
    if (list->next == list->count)
        list->next = list->count = 0;
    struct sample_row *last = list->count ? &list->rows[list->count - 1] : NULL;
    if (!last || !same_record(last, &row)) {
        list->records++;
    } else if (last->sample.stall == row.sample.stall) {
        last->sample.count = add_counts(last->sample.count, row.sample.count);
        return;
    }
    list->rows = sim_grow(list->rows, list->count, &list->capacity, sizeof(row));
    list->rows[list->count++] = row;
}

static int compare_rows(const void *left, const void *right)
{
    const struct sim_sample *a = &((const struct sample_row *)left)->sample;
    const struct sim_sample *b = &((const struct sample_row *)right)->sample;
    if (a->pc != b->pc)
        return a->pc < b->pc ? -1 : 1;
    if (a->cubin_crc != b->cubin_crc)
        return a->cubin_crc < b->cubin_crc ? -1 : 1;
    int order = strcmp(a->function, b->function);
    return order ? order : (int)a->stall - (int)b->stall;
}

/* Leaves one row for each function, PC and stall. All the rows have one correlation id. */
static void coalesce(struct sample_rows *list)
{
    if (!list->count)
        return;
    struct sample_rows sorted = *list;
    *list = (struct sample_rows){0};
    qsort(sorted.rows, sorted.count, sizeof(*sorted.rows), compare_rows);
    for (size_t i = 0; i < sorted.count; i++)
        push_row(list, sorted.rows[i]);
    free(sorted.rows);
}

static void push_kernel(struct sample_rows *list, const struct sim_work *kernel, uint32_t correlation)
{
    if (kernel->replayed) {
        for (size_t i = 0; i < kernel->sample_count; i++)
            push_row(list, (struct sample_row){kernel->samples[i], correlation});
        return;
    }
    size_t pcs = sim_settings()->pcs;
    struct sim_sample *placed = place_samples(kernel, pcs);
    for (size_t i = 0; i < STALLS_PER_PC * pcs; i++)
        push_row(list, (struct sample_row){placed[i], correlation});
    free(placed);
}

static void add_reason(const struct samples *samples, CUpti_PCSamplingPCData *record, size_t slot,
                       uint32_t count)
{
    if (count && !samples->ignored[slot])
        record->stallReason[record->stallReasonCount++] =
            (CUpti_PCSamplingStallReason){reason_index(slot), count};
}

/* Writes the next pending record, and returns its number of samples. */
static uint64_t write_record(struct samples *samples, CUpti_PCSamplingPCData *record)
{
    struct sample_rows *list = &samples->pending;
    const struct sample_row *first = &list->rows[list->next];
    record->cubinCrc = first->sample.cubin_crc ? first->sample.cubin_crc : UNKNOWN_CUBIN_CRC;
    record->pcOffset = first->sample.pc;
    record->functionIndex = 0;
    record->functionName = (char *)first->sample.function;
    record->correlationId = first->correlation;
    record->stallReasonCount = 0;

    uint64_t total = 0;
    for (; list->next < list->count && same_record(first, &list->rows[list->next]); list->next++) {
        const struct sim_sample *sample = &list->rows[list->next].sample;
        size_t slot = FIRST_STALL_SLOT + 2 * (size_t)sample->stall;
        add_reason(samples, record, slot, sample->count);
        /* A warp that was selected did issue. */
        if (strcmp(sim_stall_name(sample->stall), "selected") != 0)
            add_reason(samples, record, slot + 1, sample->count / 2);
        total += sample->count;
    }
    add_reason(samples, record, SLOT_SAMPLE_COUNT, (uint32_t)sim_min(total, UINT32_MAX));
    if (first == list->rows)
        add_reason(samples, record, SLOT_DATA_DROPPED, (uint32_t)sim_settings()->dropped_samples);
    list->records--;
    return total;
}

static bool has_pending(struct samples *samples)
{
    if (!samples->pending.records && samples->merged.records) {
        coalesce(&samples->merged);
        free(samples->pending.rows);
        samples->pending = samples->merged;
        samples->merged = (struct sample_rows){0};
    }
    return samples->pending.records > 0;
}

static size_t room(const struct samples *samples)
{
    return samples->buffer->collectNumPcs - samples->wasted - samples->held;
}

static void refill(struct samples *samples)
{
    while (room(samples) && has_pending(samples)) {
        size_t place = samples->held++;
        samples->record_samples[place] = write_record(samples, &samples->buffer->pPcData[place]);
        samples->held_samples += samples->record_samples[place];
    }
}

static void set_totals(const struct samples *samples, CUpti_PCSamplingData *data, size_t records,
                       uint64_t in_records)
{
    data->totalNumPcs = records;
    data->remainingNumPcs = samples->pending.records + samples->merged.records;
    data->droppedSamples = samples->dropped;
    data->nonUsrKernelsTotalSamples = samples->non_user;
    data->totalSamples = in_records + samples->dropped + samples->non_user;
    data->rangeId = samples->range;
    data->hardwareBufferFull = samples->hardware_full;
}

void samples_add(struct samples *samples, const struct sim_work *kernel, bool serialized)
{
    static uint64_t launches_sampled;
    if (++launches_sampled == sim_settings()->hardware_full_at)
        samples->hardware_full = true;
    if (samples->hardware_full)
        return;
    struct sampled_launch *launch = sim_zalloc(1, sizeof(*launch));
    launch->work = *kernel;
    if (!serialized)
        launch->work.correlation = 0;
    *(samples->undecoded ? &samples->newest_undecoded->next : &samples->undecoded) = launch;
    samples->newest_undecoded = launch;
    samples->undecoded_count++;
}

static void decode_kernel(struct samples *samples, const struct sim_work *kernel)
{
    samples->dropped += sim_settings()->dropped_samples;
    samples->non_user += sim_settings()->non_user_samples;
    refill(samples);
    if (room(samples)) {
        samples->merged_correlation = 0;
        push_kernel(&samples->pending, kernel, kernel->correlation);
        refill(samples);
        return;
    }
    if (!samples->merged_correlation)
        samples->merged_correlation = kernel->correlation;
    push_kernel(&samples->merged, kernel, samples->merged_correlation);
}

void samples_decode(struct samples *samples, bool last)
{
    if (!samples->record_samples)
        samples->record_samples =
            sim_zalloc(samples->buffer->collectNumPcs, sizeof(*samples->record_samples));
    uint64_t now = sim_now();
    uint64_t lag = last ? 0 : sim_settings()->decode_lag;
    size_t merged_before = samples->merged.count;
    struct sampled_launch **link = &samples->undecoded;
    samples->newest_undecoded = NULL;
    for (size_t newer = samples->undecoded_count; *link;) {
        struct sampled_launch *launch = *link;
        if (--newer < lag || launch->work.end > now) {
            samples->newest_undecoded = launch;
            link = &launch->next;
            continue;
        }
        decode_kernel(samples, &launch->work);
        *link = launch->next;
        samples->undecoded_count--;
        free(launch);
    }
    if (samples->merged.count != merged_before)
        coalesce(&samples->merged);
    if (last)
        refill(samples);
    set_totals(samples, samples->buffer, samples->held, samples->held_samples);
}

/* The client passed the configure-time buffer: what it held is gone, and so is the room that it took. */
static void overwrite(struct samples *samples)
{
    CUpti_PCSamplingData *buffer = samples->buffer;
    samples->wasted += samples->held;
    samples->held = 0;
    samples->held_samples = 0;
    size_t records = 0;
    uint64_t in_records = 0;
    while (records < buffer->collectNumPcs && has_pending(samples))
        in_records += write_record(samples, &buffer->pPcData[records++]);
    set_totals(samples, buffer, records, in_records);
    samples->dropped = samples->non_user = 0;
}

static void copy_record(CUpti_PCSamplingPCData *to, const CUpti_PCSamplingPCData *from)
{
    CUpti_PCSamplingStallReason *reasons = to->stallReason;
    size_t size = to->size;
    memcpy(reasons, from->stallReason, from->stallReasonCount * sizeof(*reasons));
    *to = *from;
    to->stallReason = reasons;
    to->size = size;
}

static void move_out(struct samples *samples, CUpti_PCSamplingData *out)
{
    size_t records = sim_min(samples->held, out->collectNumPcs);
    size_t reasons = reason_count();
    uint64_t in_records = 0;
    samples->held -= records;
    for (size_t i = 0; i < records; i++) {
        if (!out->pPcData[i].stallReason || out->pPcData[i].stallReasonCount < reasons)
            sim_violation("cuptiPCSamplingGetData: record %zu lacks its stallReason array, or its "
                          "stallReasonCount was not reset to the capacity",
                          i);
        copy_record(&out->pPcData[i], &samples->buffer->pPcData[samples->held + i]);
        in_records += samples->record_samples[samples->held + i];
    }
    samples->held_samples -= in_records;
    if (!samples->held) {
        samples->wasted = 0;
        refill(samples);
    }
    set_totals(samples, out, records, in_records);
    out->remainingNumPcs += samples->held;
    samples->dropped = samples->non_user = 0;
    set_totals(samples, samples->buffer, samples->held, samples->held_samples);
}

CUptiResult samples_get(struct samples *samples, CUpti_PCSamplingData *out)
{
    samples_decode(samples, false);
    if (samples->hardware_full) {
        out->totalNumPcs = out->remainingNumPcs = 0;
        out->totalSamples = out->droppedSamples = out->nonUsrKernelsTotalSamples = 0;
        out->hardwareBufferFull = 1;
        return CUPTI_ERROR_OUT_OF_MEMORY;
    }
    if (out == samples->buffer)
        overwrite(samples);
    else
        move_out(samples, out);
    return CUPTI_SUCCESS;
}

void samples_free(struct samples *samples)
{
    while (samples->undecoded) {
        struct sampled_launch *launch = samples->undecoded;
        samples->undecoded = launch->next;
        free(launch);
    }
    free(samples->pending.rows);
    free(samples->merged.rows);
    free(samples->record_samples);
}
