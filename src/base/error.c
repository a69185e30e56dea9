#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void error_set(struct error *err, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->text, sizeof err->text, format, arguments);
    va_end(arguments);
    err->code = code;

    /* The text quotes paths and values, and goes to a terminal as one line. */
    for (char *c = err->text; *c; c++)
        if ((unsigned char)*c < ' ' || *c == 0x7f)
            *c = '?';
}
