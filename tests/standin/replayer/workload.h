/* A recorded workload: read (workload.c), arranged (plan.c), given samples and counters, and performed. */
#ifndef REPLAYER_WORKLOAD_H
#define REPLAYER_WORKLOAD_H

#include "gpu/sim.h"
#include "table.h"

enum row_kind {
    ROW_RANGE,
    ROW_CALL,
    ROW_WORK,
};

/* One stream. */
struct lane {
    uint32_t device, stream;
    uint64_t file_start, file_end, end; /* Of the last work that was given its times. */
    struct row *next_submitter;         /* While planning, which goes backwards. */
    struct lane *next;
};

struct row {
    enum row_kind kind;
    size_t line;
    const char *name;
    uint64_t start, end;
    uint32_t thread, correlation;

    /* A call. */
    CUpti_CallbackDomain domain;
    CUpti_CallbackId callback;
    struct row *work;       /* What it starts. */
    struct row *stray_work; /* What has no call of its own, and is submitted just before this one. */

    /* Work. */
    struct sim_work description;
    bool timed;
    struct lane *lane;
    struct row *call, *next;
};

struct workload {
    struct table table, sample_table, counter_table;
    struct row *rows; /* By start, then by line. */
    size_t row_count;
    struct lane *lanes;
    struct row *stray_work; /* What has no call, and no call after it. */
    struct sim_sample *samples;
    uint32_t device_count, largest_correlation;
};

void workload_read(struct workload *workload, const char *path);
void workload_plan(struct workload *workload);
void workload_read_samples(struct workload *workload, const char *path);
void workload_read_counters(struct workload *workload, const char *path);
void workload_perform(struct workload *workload);

/* plan.c: the rows of one kind that have a correlation id, by that id and then in the file's order. */

struct row_index {
    struct row **rows;
    size_t count;
};

struct row_index index_rows(const struct workload *workload, bool (*wanted)(const struct row *row));
/* The position of the first row with that id, or `index->count`. */
size_t index_find(const struct row_index *index, uint32_t correlation);
bool row_is_kernel(const struct row *row);
/* The first kernel with the `correlation` of the table's current row. There must be one. */
struct row *index_find_kernel(const struct row_index *kernels, const struct table *table);

/* calls.c */

/* Sets the call's domain and callback id from its name. */
void call_identify(struct row *call);
/* Makes the call, and the driver call inside it if it has one. `body` runs in the innermost. */
void call_make(const struct row *call, void (*body)(const struct row *call));

#endif
