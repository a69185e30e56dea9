#include "reports/report.h"

#define LIST_REPORT(name) &name##_report,
const struct report *const report_table[] = {REPORTS(LIST_REPORT) NULL};
