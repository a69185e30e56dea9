/* Reads --counters. The values of a correlation id belong to the first kernel that has it. */
#include "workload.h"

#include <stdlib.h>
#include <string.h>

static const char *const required[] = {"correlation", "counter", "value", NULL};

static struct sim_counter read_counter(const struct table *table)
{
    const char *text = table_text(table, "value");
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end)
        input_error(table->path, table->line, "value '%s' is not a number", text);
    return (struct sim_counter){table_text(table, "counter"), value};
}

static void add_counter(const struct table *table, struct sim_work *kernel, struct sim_counter counter)
{
    for (size_t i = 0; i < kernel->counter_count; i++)
        if (strcmp(kernel->counters[i].name, counter.name) == 0)
            input_error(table->path, table->line, "this launch already has a value for %s", counter.name);
    size_t capacity = kernel->counter_count;
    kernel->counters = sim_grow(kernel->counters, kernel->counter_count, &capacity, sizeof(counter));
    kernel->counters[kernel->counter_count++] = counter;
}

void workload_read_counters(struct workload *workload, const char *path)
{
    struct table *table = &workload->counter_table;
    table_open(table, path, required);
    struct row_index kernels = index_rows(workload, row_is_kernel);
    while (table_next_row(table)) {
        for (const char *const *column = required; *column; column++)
            table_require(table, *column);
        add_counter(table, &index_find_kernel(&kernels, table)->description, read_counter(table));
    }
    free(kernels.rows);
}
