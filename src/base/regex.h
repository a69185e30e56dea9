#pragma once

#include <regex.h>

#include "base/error.h"

/* POSIX extended, for matching only. The message says at which character it goes wrong. */
bool regex_compile(regex_t *regex, const char *pattern, struct error *err);
