/* An error is worded once, where its cause is known, and passed up as it is. */
#pragma once

#include <stdbool.h>

#include "base/macros.h"

struct error {
    int code; /* an errno value */
    char text[1024];
};

void error_set(struct error *err, int code, const char *format, ...) PRINTF_LIKE(3);

/* For `return fail(err, code, format, ...)`. */
#define fail(...) (error_set(__VA_ARGS__), false)
