/* Counter readings. Under application replay, later passes' launches are matched to the first pass's. */
#include "base/hash.h"
#include "reader/model.h"

struct first_launch {
    int64_t id, correlation;
    int64_t matches;
};

static uint64_t key_of(const struct model *model, const struct prof_kernel *kernel, int64_t number)
{
    const int64_t parts[] = {model->process->public.rank, kernel->index, number};
    return hash_bytes(parts, sizeof parts);
}

int64_t readings_next_ordinal(struct model *model, const struct prof_kernel *kernel)
{
    if (!kernel || model->process->public.pass == PROF_UNKNOWN)
        return 0;
    uint64_t key = key_of(model, kernel, model->process->public.pass);
    uintptr_t ordinal = (uintptr_t)map_get(&model->launches_so_far, key) + 1;
    map_put(&model->launches_so_far, key, (void *)ordinal);
    return ordinal;
}

/* The launch that stands for this one in every report, or null. */
static const struct first_launch *match(struct model *model, const struct pending *pending,
                                        struct first_launch *own)
{
    if (!pending->ordinal || !pending->call.kernel)
        return model->process->repeats || own->id == PROF_UNKNOWN ? NULL : own;
    uint64_t key = key_of(model, pending->call.kernel, pending->ordinal);
    struct first_launch *first = map_get(&model->first_launches, key);
    if (!model->process->repeats && own->id != PROF_UNKNOWN) {
        *(first = model_allocate(model, sizeof *first)) = *own;
        map_put(&model->first_launches, key, first);
    }
    if (first)
        first->matches++;
    else
        count_anomaly(model, HEALTH_unmatched_launches, 1);
    return first;
}

void readings_give(struct model *model, struct pending *pending, const struct prof_launch *launch)
{
    if (!launch && !pending->readings.count)
        return;
    struct first_launch own = {launch ? launch->id : PROF_UNKNOWN, pending->correlation, 0};
    const struct first_launch *first = match(model, pending, &own);
    VEC_EACH(record, &pending->readings) {
        struct prof_reading reading = {
            .process = &model->process->public,
            .launch = first ? first->id : PROF_UNKNOWN,
            .correlation = first ? first->correlation : pending->correlation,
            .kernel = launch ? launch->kernel : pending->call.kernel,
            .counter = catalog_symbol(model, NAME_COUNTER, record->counter),
            .start_ns = launch ? launch->work->start_ns : PROF_UNKNOWN,
            .end_ns = launch ? launch->work->end_ns : PROF_UNKNOWN,
        };
        uint64_t bits = record->value;
        memcpy(&reading.value, &bits, sizeof bits);
        if (model->visitor.reading)
            model->visitor.reading(&reading, model->user);
    }
    pending->readings.count = 0;
}

void readings_finish(struct model *model)
{
    int64_t unmatched = 0;
    for (size_t i = 0; i < model->first_launches.capacity; i++) {
        const struct first_launch *first = model->first_launches.slots[i].value;
        unmatched += first ? MAX(model->trace->pass_count - first->matches, 0) : 0;
    }
    model->trace->health.counts[HEALTH_unmatched_launches] = unmatched;
    map_free(&model->first_launches);
    map_free(&model->launches_so_far);
}
