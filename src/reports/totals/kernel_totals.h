/* Launches and samples, summed by kernel. */
#pragma once

#include "reports/filter.h"
#include "reports/tally.h"

struct stall_total {
    const struct prof_symbol *stall;
    int64_t samples;
};

struct kernel_total {
    const struct prof_kernel *kernel;
    struct tally launches;
    int64_t sampled; /* launches */
    int64_t samples;
    VEC(struct stall_total) stalls;
};

struct reason_total {
    const char *reason;
    int64_t launches;
};

/* Zeroed, with `filter` set, it is empty. */
struct kernel_totals {
    struct filter *filter;
    VEC(struct kernel_total) kernels;
    struct tally launches;
    int64_t sampled, samples;
    VEC(struct reason_total) not_sampled;
};

/* A visitor's functions. */
void kernel_totals_launch(const struct prof_launch *launch, void *user);
void kernel_totals_sample(const struct prof_sample *sample, void *user);

/* After the replay: leaves the kernels that were seen, and their stalls, largest first. */
void kernel_totals_finish(struct kernel_totals *totals);
void kernel_totals_free(struct kernel_totals *totals);

/* The commonest reason other than `selected`, which is a warp at work. Null with no samples. */
const struct stall_total *main_stall(const struct kernel_total *kernel);

/* Why there are no samples, and the cure. The text lasts as long as the trace. */
const char *why_no_samples(const struct kernel_totals *totals, const struct prof_trace *trace);
