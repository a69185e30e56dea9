/* prof-dump's command line. */
#pragma once

#include "reports/check.h"
#include "reports/report.h"

enum action {
    ACTION_SUMMARY,
    ACTION_REPORT,
    ACTION_CHECK,
    ACTION_HELP,
    ACTION_VERSION,
};

struct options {
    enum action action;
    const struct report *report;
    struct row_options rows;
    struct filter filter;
    VEC(struct expectation) expectations;
    const char *output, *source_path;
    bool raw;
    const char *const *traces;
    size_t trace_count;
};

/* May reorder and change `argv`. */
bool options_parse(struct options *options, int argc, char **argv, struct error *err);
void options_free(struct options *options);
void write_help(FILE *out);
