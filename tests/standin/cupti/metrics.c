/* Which metrics a config image stands for, and what each is worth. */
#include "profiler.h"

#include <stdlib.h>
#include <string.h>

enum {
    WARP_THREADS = 32,
    ANY_PERCENTAGE = 50,
    ANY_OTHER_VALUE = 512,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct config *configs;

bool metric_set_has(const struct metric_set *set, const char *name)
{
    for (size_t i = 0; i < set->count; i++)
        if (strcmp(set->names[i], name) == 0)
            return true;
    return false;
}

void metric_set_add(struct metric_set *set, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (metric_set_has(set, names[i]))
            continue;
        set->names = sim_grow(set->names, set->count, &set->capacity, sizeof(*set->names));
        set->names[set->count++] = sim_copy(names[i], strlen(names[i]) + 1);
    }
}

void metric_set_free(struct metric_set *set)
{
    for (size_t i = 0; i < set->count; i++)
        free(set->names[i]);
    free(set->names);
}

static struct config *find_locked(const uint8_t *image, size_t size)
{
    struct config *config = configs;
    while (config && (config->size != size || memcmp(config->image, image, size) != 0))
        config = config->next;
    return config;
}

void config_remember(const uint8_t *image, size_t size, size_t passes, const struct metric_set *metrics)
{
    pthread_mutex_lock(&lock);
    struct config *config = find_locked(image, size);
    if (!config) {
        config = sim_zalloc(1, sizeof(*config));
        *config =
            (struct config){.image = sim_copy(image, size), .size = size, .passes = passes, .next = configs};
        configs = config;
    }
    metric_set_add(&config->metrics, (const char *const *)metrics->names, metrics->count);
    pthread_mutex_unlock(&lock);
}

const struct config *config_find(const uint8_t *image, size_t size)
{
    pthread_mutex_lock(&lock);
    const struct config *config = image ? find_locked(image, size) : NULL;
    pthread_mutex_unlock(&lock);
    return config;
}

static double value_of(const struct range *range, const char *name)
{
    for (size_t i = 0; i < range->counter_count; i++)
        if (strcmp(range->counters[i].name, name) == 0)
            return range->counters[i].value;
    uint64_t warps_per_block = (range->threads_per_block + WARP_THREADS - 1) / WARP_THREADS;
    if (strcmp(name, "sm__ctas_launched.sum") == 0)
        return (double)range->blocks;
    if (strcmp(name, "sm__warps_launched.sum") == 0)
        return (double)range->blocks * (double)warps_per_block;
    if (strcmp(name, "sm__threads_launched.sum") == 0)
        return (double)range->blocks * (double)range->threads_per_block;
    if (strcmp(name, "gpu__time_duration.sum") == 0)
        return (double)range->duration;
    return strstr(name, ".pct") ? ANY_PERCENTAGE : ANY_OTHER_VALUE;
}

bool metric_value(const struct range *range, const char *name, double *value)
{
    pthread_mutex_lock(&lock);
    bool collected = metric_set_has(&range->config->metrics, name);
    pthread_mutex_unlock(&lock);
    if (collected)
        *value = value_of(range, name);
    return collected;
}
