#include "sources/cuda/policy.h"

#include "base/collective.h"
#include "recorder/record.h"
#include "recorder/recorder.h"
#include "sources/cuda/library.h"
#include "sources/cuda/lock.h"

enum {
    ALWAYS_SAMPLED_LAUNCHES = 16
};

static _Atomic bool collective_seen;
static _Atomic int captures;

struct name *policy_see_kernel(const char *symbol)
{
    if (!symbol)
        return NULL;
    if (is_collective_kernel(symbol))
        collective_seen = true;
    return name_intern(NAME_GPU_FUNCTION, 0, symbol, strlen(symbol));
}

enum sampling_outcome policy_for_process(void)
{
    enum sampling_mode mode = recorder_settings()->sampling;
    if (mode == SAMPLE_OFF || self->output_full)
        return SAMPLING_OFF;
    if (!cupti.samples_while_tracing) {
        notice(NOTICE_SAMPLING_REFUSED,
               "PC sampling is refused: %s is older than CUPTI 12.8 Update 1, and cannot sample while it "
               "traces. "
               "Use a newer one; all the rest is recorded",
               cupti.path);
        return SAMPLING_REFUSED;
    }
    if (mode == SAMPLE_CONTINUOUS)
        return SAMPLING_CONTINUOUS;
    /* Synchronizing deadlocks kernels that wait for each other. */
    if (mode == SAMPLE_AUTO && recorder_job().world_size > 1)
        return SAMPLING_RANKS;
    return mode == SAMPLE_AUTO && collective_seen ? SAMPLING_COLLECTIVE : SAMPLING_TAKEN;
}

enum sampling_outcome policy_for_launch(struct name *kernel)
{
    enum sampling_outcome outcome = policy_for_process();
    if (outcome == SAMPLING_TAKEN && capture_in_progress())
        return SAMPLING_CAPTURE;
    if (outcome != SAMPLING_TAKEN || !kernel)
        return outcome == SAMPLING_TAKEN && recorder_settings()->sampling == SAMPLE_AUTO ? SAMPLING_UNKNOWN
                                                                                         : outcome;
    if (is_collective_kernel(kernel->text))
        return SAMPLING_COLLECTIVE;
    uint64_t ordinal = ++kernel->uses;
    bool power_of_two = (ordinal & (ordinal - 1)) == 0;
    return recorder_settings()->sampling == SAMPLE_LAUNCH || ordinal <= ALWAYS_SAMPLED_LAUNCHES ||
                   power_of_two
               ? SAMPLING_TAKEN
               : SAMPLING_THINNED;
}

bool capture_in_progress(void)
{
    return captures > 0;
}

void capture_begins(void)
{
    /* Counted first, so no new bracket opens; then wait for the one that may be open. */
    captures++;
    if (cupti_lock(CUPTI_FOREVER_NS))
        cupti_unlock();
}

void capture_ends(void)
{
    /* Not below zero: the capture may have begun before we attached. */
    for (int count = captures; count > 0 && !atomic_compare_exchange_weak(&captures, &count, count - 1);) {
    }
}
