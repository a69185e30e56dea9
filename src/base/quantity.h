/* Numbers as users type them, in any locale. Each returns false for text that is not one, or is too large. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A whole number from `min` to `max`. */
bool parse_integer(const char *text, int64_t min, int64_t max, int64_t *value);
/* A number and one of ns, us, ms, s, m, min or h; a bare number counts in `bare_unit_ns`. */
bool parse_time(const char *text, int64_t bare_unit_ns, int64_t *ns);
/* A number and one of K, M, G or T, as powers of 1,024, with or without B or iB; a bare number is bytes. */
bool parse_size(const char *text, int64_t *bytes);
