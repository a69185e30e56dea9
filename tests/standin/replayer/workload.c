/* Reads a workload's rows. */
#include "workload.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* About 146 years, so that adding the wall clock cannot overflow. */
#define LATEST_TIME (UINT64_C(1) << 62)

static void read_dimensions(const struct table *table, const char *column, uint32_t dimensions[3])
{
    const char *text = table_text(table, column);
    const char *rest = text;
    for (int axis = 0; *text && axis < 3; axis++) {
        char *end;
        unsigned long long value = strtoull(rest, &end, 10);
        if (!isdigit((unsigned char)*rest) || value > INT32_MAX || *end != (axis < 2 ? 'x' : '\0'))
            input_error(table->path, table->line, "%s '%s' is not of the form 1x2x3", column, text);
        dimensions[axis] = (uint32_t)value;
        rest = end + 1;
    }
}

/* The words of a description such as "Memcpy HtoD (Pinned -> Device)", in the order of CUPTI's enums. */
static CUpti_ActivityMemcpyKind copy_direction(const char *name)
{
    static const char *const words[] = {"",     "HtoD", "DtoH", "HtoA", "AtoH", "AtoA",
                                        "AtoD", "DtoA", "DtoD", "HtoH", "PtoP"};
    size_t kind = COUNT_OF(words) - 1;
    while (!strstr(name, words[kind]))
        kind--;
    return (CUpti_ActivityMemcpyKind)kind;
}

static CUpti_ActivityMemoryKind memory_kind_after(const char *name, const char *marker)
{
    static const char *const words[] = {"",      "Pageable", "Pinned",        "Device",
                                        "Array", "Managed",  "Device Static", "Managed Static"};
    const char *found = strstr(name, marker);
    const char *text = found ? found + strlen(marker) : "";
    size_t kind = COUNT_OF(words) - 1;
    while (strncmp(text, words[kind], strlen(words[kind])) != 0)
        kind--;
    return (CUpti_ActivityMemoryKind)kind;
}

static struct lane *find_lane(struct workload *workload, uint32_t device, uint32_t stream)
{
    for (struct lane *lane = workload->lanes; lane; lane = lane->next)
        if (lane->device == device && lane->stream == stream)
            return lane;
    struct lane *lane = sim_zalloc(1, sizeof(*lane));
    *lane = (struct lane){.device = device, .stream = stream, .next = workload->lanes};
    workload->lanes = lane;
    workload->device_count = (uint32_t)sim_max(workload->device_count, device + 1);
    return lane;
}

static void read_work(struct workload *workload, struct row *row, enum sim_work_kind kind)
{
    const struct table *table = &workload->table;
    struct sim_work *work = &row->description;
    row->kind = ROW_WORK;
    row->timed = row->start || row->end;
    row->lane = find_lane(workload, (uint32_t)table_number(table, "device", SIM_MAX_DEVICES - 1),
                          (uint32_t)table_number(table, "stream", UINT32_MAX));
    *work = (struct sim_work){
        .kind = kind,
        .replayed = true,
        .name = row->name,
        .stream_id = row->lane->stream,
        .correlation = row->correlation,
        .duration = row->end - row->start,
        .registers = (uint32_t)table_number(table, "registers", UINT16_MAX),
        .shared_bytes = (uint32_t)table_number(table, "shared_bytes", INT32_MAX),
        .bytes = table_number(table, "bytes", UINT64_MAX),
    };
    read_dimensions(table, "grid", work->grid);
    read_dimensions(table, "block", work->block);
    if (kind == SIM_COPY) {
        work->direction = copy_direction(row->name);
        work->source = memory_kind_after(row->name, "(");
    }
    if (kind != SIM_KERNEL)
        work->destination = memory_kind_after(row->name, kind == SIM_COPY ? "-> " : "(");
}

static void read_host_row(const struct table *table, struct row *row, enum row_kind kind)
{
    table_require(table, "start_ns");
    table_require(table, "thread");
    row->kind = kind;
    row->thread = (uint32_t)table_number(table, "thread", UINT32_MAX);
    if (kind == ROW_CALL) {
        table_require(table, "name");
        call_identify(row);
    }
}

static void read_row(struct workload *workload, struct row *row)
{
    const struct table *table = &workload->table;
    *row = (struct row){
        .line = table->line,
        .name = table_text(table, "name"),
        .start = table_number(table, "start_ns", LATEST_TIME),
        .end = table_number(table, "end_ns", LATEST_TIME),
        .correlation = (uint32_t)table_number(table, "correlation", UINT32_MAX),
    };
    if (!*table_text(table, "start_ns") != !*table_text(table, "end_ns"))
        input_error(table->path, table->line, "only one of start_ns and end_ns is given");
    if (row->end < row->start)
        input_error(table->path, table->line, "end_ns is before start_ns");
    workload->largest_correlation = (uint32_t)sim_max(workload->largest_correlation, row->correlation);

    const char *kind = table_text(table, "kind");
    if (strcmp(kind, "range") == 0)
        read_host_row(table, row, ROW_RANGE);
    else if (strcmp(kind, "api") == 0)
        read_host_row(table, row, ROW_CALL);
    else if (strcmp(kind, "kernel") == 0)
        read_work(workload, row, SIM_KERNEL);
    else if (strcmp(kind, "memcpy") == 0)
        read_work(workload, row, SIM_COPY);
    else if (strcmp(kind, "memset") == 0)
        read_work(workload, row, SIM_MEMSET);
    else
        input_error(table->path, table->line, "kind '%s' is not range, api, kernel, memcpy or memset", kind);
}

static int compare_starts(const void *left, const void *right)
{
    const struct row *a = left;
    const struct row *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->line > b->line) - (a->line < b->line);
}

void workload_read(struct workload *workload, const char *path)
{
    static const char *const required[] = {"kind",        "start_ns", "end_ns", "thread",
                                           "correlation", "name",     NULL};
    table_open(&workload->table, path, required);
    size_t capacity = 0;
    while (table_next_row(&workload->table)) {
        workload->rows = sim_grow(workload->rows, workload->row_count, &capacity, sizeof(*workload->rows));
        read_row(workload, &workload->rows[workload->row_count++]);
    }
    if (workload->rows)
        qsort(workload->rows, workload->row_count, sizeof(*workload->rows), compare_starts);
}
