/* One context's PC samples, on their way from a launch through the configure-time buffer to the client. */
#ifndef STANDIN_SAMPLES_H
#define STANDIN_SAMPLES_H

#include "internal.h"

/* reasons.c: a slot is a place in the list of reasons, and an index is what CUPTI calls that reason. */

enum {
    SLOT_SAMPLE_COUNT,
    SLOT_DATA_DROPPED,
    FIRST_STALL_SLOT, /* Each stall, then its _not_issued twin. */
    MAX_SLOTS = FIRST_STALL_SLOT + 2 * SIM_MAX_STALLS,
};

size_t reason_count(void);
uint32_t reason_index(size_t slot);
/* -1 for an index that names no reason. */
int reason_slot(uint32_t index);
void reason_name(size_t slot, char name[CUPTI_STALL_REASON_STRING_SIZE]);

/* placement.c */

enum {
    STALLS_PER_PC = 3,
};

/* STALLS_PER_PC neighbouring samples for each of `pcs` PCs. The caller frees them. */
struct sim_sample *place_samples(const struct sim_work *kernel, size_t pcs);

/* samples.c */

struct sample_row {
    struct sim_sample sample;
    uint32_t correlation;
};

/* Neighbouring rows of one launch, function and PC make one record. */
struct sample_rows {
    struct sample_row *rows;
    size_t next, count, capacity; /* Those before `next` have been handed out. */
    size_t records;
};

struct sampled_launch {
    struct sim_work work;
    struct sampled_launch *next;
};

struct samples {
    CUpti_PCSamplingData *buffer; /* The configure-time one. */
    bool ignored[MAX_SLOTS];

    struct sampled_launch *undecoded, *newest_undecoded;
    size_t undecoded_count;

    size_t held;                            /* Records in `buffer` that have not been handed out. */
    size_t wasted;                          /* Places in `buffer` whose records were discarded. */
    uint64_t held_samples, *record_samples; /* In all of them, and in each. */
    struct sample_rows pending;             /* What did not fit. */
    struct sample_rows merged;              /* Kernels that ended while `buffer` was full. */
    uint32_t merged_correlation;
    uint64_t dropped, non_user, range;
    bool hardware_full;
};

void samples_add(struct samples *samples, const struct sim_work *kernel, bool serialized);
/* Moves finished kernels' records into the configure-time buffer. `last` overrides STANDIN_DECODE_LAG. */
void samples_decode(struct samples *samples, bool last);
CUptiResult samples_get(struct samples *samples, CUpti_PCSamplingData *out);
void samples_free(struct samples *samples);

/* configuration.c */

struct configuration {
    CUpti_PCSamplingCollectionMode mode;
    uint32_t period, start_stop_control, worker_sleep_ms;
    size_t scratch_bytes, hardware_bytes;
};

extern const struct configuration default_configuration;

CUptiResult configuration_set(struct configuration *configuration, struct samples *samples,
                              const CUpti_PCSamplingConfigurationInfo *attribute);
CUptiResult configuration_get(const struct configuration *configuration,
                              CUpti_PCSamplingConfigurationInfo *attribute);
/* Stops the process unless the client has allocated and sized the buffer. */
void check_sampling_buffer(const CUpti_PCSamplingData *buffer);

#endif
