/* Reads --samples. The samples of a correlation id belong to the first kernel that has it. */
#include "workload.h"

#include <stdlib.h>
#include <string.h>

struct listed_sample {
    struct sim_sample sample;
    struct row *kernel;
};

static const char *const required[] = {"correlation", "pc", "stall", "samples", NULL};

static struct listed_sample read_sample(const struct table *table, const struct row_index *kernels)
{
    for (const char *const *column = required; *column; column++)
        table_require(table, *column);
    struct row *kernel = index_find_kernel(kernels, table);
    int stall = sim_stall(table_text(table, "stall"));
    if (stall < 0)
        input_error(table->path, table->line, "more than %d stall reasons, the GPU's own included",
                    SIM_MAX_STALLS);

    const char *function = table_text(table, "function");
    struct sim_sample sample = {
        .function = *function ? function : kernel->name,
        .pc = table_number(table, "pc", UINT64_MAX),
        .stall = (uint32_t)stall,
        .count = (uint32_t)table_number(table, "samples", UINT32_MAX),
    };
    return (struct listed_sample){sample, kernel};
}

/* CUPTI gives one record for each PC, so the rows of a PC must be neighbours. */
static int compare_samples(const void *left, const void *right)
{
    const struct listed_sample *a = left;
    const struct listed_sample *b = right;
    if (a->kernel != b->kernel)
        return a->kernel < b->kernel ? -1 : 1;
    if (a->sample.pc != b->sample.pc)
        return a->sample.pc < b->sample.pc ? -1 : 1;
    int order = strcmp(a->sample.function, b->sample.function);
    return order ? order : (int)a->sample.stall - (int)b->sample.stall;
}

void workload_read_samples(struct workload *workload, const char *path)
{
    table_open(&workload->sample_table, path, required);
    struct row_index kernels = index_rows(workload, row_is_kernel);
    struct listed_sample *listed = NULL;
    size_t count = 0;
    size_t capacity = 0;
    while (table_next_row(&workload->sample_table)) {
        listed = sim_grow(listed, count, &capacity, sizeof(*listed));
        listed[count] = read_sample(&workload->sample_table, &kernels);
        count += listed[count].sample.count > 0;
    }
    if (listed)
        qsort(listed, count, sizeof(*listed), compare_samples);

    workload->samples = sim_zalloc(count, sizeof(*workload->samples));
    for (size_t i = 0; i < count; i++) {
        struct sim_work *kernel = &listed[i].kernel->description;
        workload->samples[i] = listed[i].sample;
        if (kernel->sample_count++ == 0)
            kernel->samples = &workload->samples[i];
    }
    free(listed);
    free(kernels.rows);
}
