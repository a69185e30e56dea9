#include <math.h>

#include "format/counter_sets.h"
#include "reports/report.h"
#include "reports/text.h"

#define SHARED_COLUMNS                                                                        \
    {"launch", TYPE_ID, false}, {"correlation", TYPE_ID, true}, {"kernel", TYPE_TEXT, false}, \
        {"counter", TYPE_TEXT, false},                                                        \
    {                                                                                         \
        "value", TYPE_LITERAL, false                                                          \
    }

static const struct column columns[] = {SHARED_COLUMNS, {"meaning", TYPE_TEXT, false}, {0}};
static const struct column raw_columns[] = {SHARED_COLUMNS,
                                            {"pass", TYPE_ID, false},
                                            {"start_ns", TYPE_INSTANT, true},
                                            {"end_ns", TYPE_INSTANT, true},
                                            {0}};

/* CUPTI has summed the hardware's instances. Passes measure the same thing again, so they are averaged. */
struct mean {
    const struct prof_symbol *counter;
    double value;
    int64_t readings;
};

struct counted_launch {
    const struct prof_kernel *kernel;
    int64_t correlation;
    VEC(struct mean) means;
};

struct counting {
    struct query *query;
    VEC(struct counted_launch *) launches; /* by id */
    bool any;
};

static const char *value_text(const struct query *query, double value, struct short_text *text)
{
    bool whole = value == floor(value) && fabs(value) < 1e18;
    snprintf(text->chars, sizeof text->chars, whole ? "%.0f" : query->for_table ? "%.4g" : "%.15g", value);
    return isfinite(value) ? text->chars : NULL;
}

static void on_raw_reading(const struct prof_reading *reading, void *user)
{
    struct counting *counting = user;
    struct short_text value;
    counting->any = true;
    if (filter_reading(counting->query->filter, reading))
        ROWS_ADD(counting->query->rows, NUMBER(reading->launch), NUMBER(reading->correlation),
                 KERNEL(reading->kernel), TEXT(reading->counter->name),
                 TEXT(value_text(counting->query, reading->value, &value)), NUMBER(reading->process->pass),
                 NUMBER(reading->start_ns), NUMBER(reading->end_ns));
}

/* The first pass's launch meets the filters, or not, for all its passes. */
static void on_launch(const struct prof_launch *launch, void *user)
{
    struct counting *counting = user;
    if (!launch->counted || !filter_launch(counting->query->filter, launch))
        return;
    struct counted_launch *counted = *VEC_AT(&counting->launches, launch->id) = NEW(struct counted_launch);
    counted->kernel = launch->kernel;
    counted->correlation = launch->work->correlation;
}

static void on_reading(const struct prof_reading *reading, void *user)
{
    struct counting *counting = user;
    counting->any = true;
    struct counted_launch *launch =
        reading->launch == PROF_UNKNOWN ? NULL : *VEC_AT(&counting->launches, reading->launch);
    if (!launch)
        return;
    size_t i = 0;
    while (i < launch->means.count && launch->means.items[i].counter != reading->counter)
        i++;
    struct mean *mean = VEC_AT(&launch->means, i);
    mean->counter = reading->counter;
    if (isfinite(reading->value))
        mean->value += (reading->value - mean->value) / (double)++mean->readings;
}

static const char *meaning_of(const char *metric)
{
    for (size_t i = 0; i < COUNT_OF(set_counters); i++)
        if (strcmp(set_counters[i].metric, metric) == 0)
            return set_counters[i].meaning;
    return NULL;
}

static void explain_if_empty(const struct counting *counting)
{
    const char *refusal = health_meaning(counting->query->trace, "counters_refused");
    if (!counting->any)
        counting->query->note = refusal ? refusal : "no counters were recorded; run with --counters speed";
}

static void run(struct query *query)
{
    struct counting counting = {.query = query};
    REPLAY(query->trace, &counting, .launch = on_launch, .reading = on_reading);
    for (size_t id = 0; id < counting.launches.count; id++) {
        struct counted_launch *launch = counting.launches.items[id];
        if (!launch)
            continue;
        VEC_EACH(mean, &launch->means) {
            struct short_text value;
            ROWS_ADD(query->rows, NUMBER(id), NUMBER(launch->correlation), KERNEL(launch->kernel),
                     TEXT(mean->counter->name),
                     TEXT(value_text(query, mean->readings ? mean->value : NAN, &value)),
                     TEXT(meaning_of(mean->counter->name)));
        }
        VEC_FREE(&launch->means);
        free(launch);
    }
    explain_if_empty(&counting);
    VEC_FREE(&counting.launches);
}

static void run_raw(struct query *query)
{
    struct counting counting = {.query = query};
    REPLAY(query->trace, &counting, .reading = on_raw_reading);
    explain_if_empty(&counting);
}

const struct report counters_report = {"counters", "(launch, GPU counter)", columns, NULL, run};
const struct report raw_counters_report = {"counters", "reading", raw_columns, NULL, run_raw};
