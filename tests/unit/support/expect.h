/* Tests that are an input and its expected table. Include this in place of cmocka.h. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "support/outputs.h"
#include "support/scratch.h"

/* cmocka has one of its own. */
#undef fail
#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

/* A test that starts with a new trace in the builder. */
#define trace_test(name) cmocka_unit_test_setup(name, set_up_trace)
int set_up_trace(void **state);

/* Opens the saved trace, or fails the test. */
struct prof_trace *must_open(void);

/* Stops the recording at `at` and saves the trace. */
void finish(int64_t at);

/*
 * A report of the saved trace as CSV, with no heading and only the comma-separated `columns`, so that a new
 * column breaks no test. Valid until the next call.
 */
const char *rows_of(const char *report, const char *columns);

#define EXPECT_ROWS(report, columns, expected) assert_string_equal(rows_of(report, columns), expected)
#define EXPECT_HEALTH(expected) EXPECT_ROWS("health", "name,count", expected)
#define EXPECT_CONTAINS(text, part)                                   \
    do {                                                              \
        const char *text_ = (text), *part_ = (part);                  \
        if (!strstr(text_, part_))                                    \
            fail_msg("\"%s\" does not contain \"%s\"", text_, part_); \
    } while (0)
