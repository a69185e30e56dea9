#include <inttypes.h>

#include "reports/report.h"
#include "reports/text.h"

static const struct column columns[] = {
    {"id", TYPE_ID, false},
    {"parent", TYPE_ID, false},
    {"depth", TYPE_ID, true},
    {"kind", TYPE_TEXT, false},
    {"name", TYPE_TEXT, false},
    {"domain", TYPE_TEXT, true},
    {"category", TYPE_TEXT, true},
    {"pid", TYPE_ID, true},
    {"tid", TYPE_ID, false},
    {"thread", TYPE_TEXT, true},
    {"start_ns", TYPE_INSTANT, false},
    {"end_ns", TYPE_INSTANT, true},
    {"duration_ns", TYPE_DURATION, false},
    {"color", TYPE_HEX, true},
    {"payload", TYPE_LITERAL, true},
    {0},
};

static const char *payload_text(const struct prof_span *span, struct short_text *text)
{
    if (span->payload_type == PROF_PAYLOAD_NONE)
        return NULL;
    if (span->payload_type == PROF_PAYLOAD_UNSIGNED) {
        snprintf(text->chars, sizeof text->chars, "%" PRIu64, span->payload.as_unsigned);
    } else if (span->payload_type == PROF_PAYLOAD_SIGNED) {
        snprintf(text->chars, sizeof text->chars, "%" PRId64, span->payload.as_signed);
    } else {
        /* The fewest digits that read back as the same number. */
        double real = span->payload.as_real;
        bool is_float = span->payload_type == PROF_PAYLOAD_FLOAT;
        for (int digits = is_float ? 6 : 15; digits <= 17; digits++) {
            snprintf(text->chars, sizeof text->chars, "%.*g", digits, real);
            if ((is_float ? strtof(text->chars, NULL) : strtod(text->chars, NULL)) == real)
                break;
        }
    }
    return text->chars;
}

static void on_span(const struct prof_span *span, void *user)
{
    static const char *const kinds[] = {"push", "start", "mark", "resource"};
    struct query *query = user;
    struct short_text payload;
    if (filter_span(query->filter, span))
        ROWS_ADD(query->rows, NUMBER(span->id), NUMBER(span->parent), NUMBER(span->depth),
                 TEXT(kinds[span->kind]), TEXT(span->label->name), TEXT(span->label->domain),
                 TEXT(span->label->category), NUMBER(span->thread->process->pid), NUMBER(span->thread->tid),
                 TEXT(span->thread->name), NUMBER(span->start_ns), NUMBER(span->end_ns),
                 NUMBER(span->duration_ns), NUMBER(span->color), TEXT(payload_text(span, &payload)));
}

static void run(struct query *query)
{
    REPLAY(query->trace, query, .span = on_span);
}

const struct report spans_report = {"spans", "range, mark or resource", columns, NULL, run};
