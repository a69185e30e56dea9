#include "reports/totals/lateness.h"

void lateness_add(struct lateness *lateness, uint32_t thread, uint32_t device, int64_t start_ns,
                  int64_t end_ns)
{
    if (start_ns >= end_ns)
        return;
    struct thread_waits *own = VEC_AT(&lateness->threads, thread);
    size_t i = 0;
    while (i < own->by_device.count && own->by_device.items[i].device != device)
        i++;
    struct waits *waits = VEC_AT(&own->by_device, i);
    const struct wait last = waits->list.count ? VEC_LAST(&waits->list) : (struct wait){0};
    waits->device = device;
    VEC_PUSH(&waits->list, (struct wait){start_ns, end_ns, last.ns_before + (last.end_ns - last.start_ns)});
}

const struct thread_waits *lateness_of(const struct lateness *lateness, const struct prof_thread *thread)
{
    return thread->index < lateness->threads.count ? &lateness->threads.items[thread->index] : NULL;
}

/* How many begin before `ns`. */
static size_t count_before(const struct waits *waits, int64_t ns)
{
    size_t low = 0, high = waits->list.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (waits->list.items[middle].start_ns < ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static int64_t ns_until(const struct wait *last_begun, int64_t ns)
{
    return last_begun ? last_begun->ns_before + (MIN(last_begun->end_ns, ns) - last_begun->start_ns) : 0;
}

struct overlap waits_during(const struct waits *waits, int64_t start_ns, int64_t end_ns)
{
    if (start_ns >= end_ns)
        return (struct overlap){0};
    size_t first = count_before(waits, start_ns), last = count_before(waits, end_ns);
    const struct wait *before = first ? &waits->list.items[first - 1] : NULL;
    return (struct overlap){(int64_t)(last - first) + (before && before->end_ns > start_ns),
                            ns_until(last ? &waits->list.items[last - 1] : NULL, end_ns) -
                                ns_until(before, start_ns)};
}

struct prof_interval time_in_push(const struct prof_span *span)
{
    if (span->kind != PROF_SPAN_PUSH || (span->end_ns == PROF_UNKNOWN && !span->still_open))
        return (struct prof_interval){0};
    return (struct prof_interval){span->start_ns, span->still_open ? INT64_MAX : span->end_ns};
}

int64_t lateness_during(const struct lateness *lateness, const struct prof_thread *thread,
                        struct prof_interval time)
{
    const struct thread_waits *own = lateness_of(lateness, thread);
    int64_t ns = 0;
    for (size_t i = 0; own && i < own->by_device.count; i++)
        ns = saturating_add(ns, waits_during(&own->by_device.items[i], time.start_ns, time.end_ns).ns);
    return ns;
}

void lateness_free(struct lateness *lateness)
{
    VEC_EACH(thread, &lateness->threads) {
        VEC_EACH(waits, &thread->by_device)
            VEC_FREE(&waits->list);
        VEC_FREE(&thread->by_device);
    }
    VEC_FREE(&lateness->threads);
}
