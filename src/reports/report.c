#include "reports/report.h"

#define LIST_REPORT(name) &name##_report,
const struct report *const report_table[] = {REPORTS(LIST_REPORT) NULL};

const char *health_meaning(const struct prof_trace *trace, const char *name)
{
    const struct prof_health *row;
    for (size_t i = 0; (row = prof_trace_health(trace, i)); i++)
        if (strcmp(row->name, name) == 0)
            return row->meaning;
    return NULL;
}
