#include "base/quantity.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/macros.h"

struct unit {
    const char *name;
    int64_t scale;
};

bool parse_integer(const char *text, int64_t min, int64_t max, int64_t *value)
{
    char *end;
    errno = 0;
    long long parsed = strtoll(text, &end, 10);
    if (end == text || *end || errno || parsed < min || parsed > max)
        return false;
    *value = parsed;
    return true;
}

/* Not strtod(), whose decimal point is the host program's locale's. */
static bool parse_scaled(const char *text, const struct unit *units, size_t unit_count, int64_t *value)
{
    __int128_t digits = 0, divisor = 1;
    int digit_count = 0;
    for (bool after_point = false; (*text >= '0' && *text <= '9') || (*text == '.' && !after_point); text++) {
        if (*text == '.') {
            after_point = true;
            continue;
        }
        if (++digit_count > 20)
            return false;
        digits = digits * 10 + (*text - '0');
        divisor *= after_point ? 10 : 1;
    }
    text += strspn(text, " ");
    for (size_t i = 0; i < unit_count && digit_count; i++) {
        __int128_t scaled = digits * units[i].scale / divisor;
        if (strcasecmp(text, units[i].name) == 0 && scaled <= INT64_MAX / 2) {
            *value = (int64_t)scaled;
            return true;
        }
    }
    return false;
}

bool parse_time(const char *text, int64_t bare_unit_ns, int64_t *ns)
{
    const struct unit units[] = {
        {"", bare_unit_ns},     {"ns", 1},       {"us", 1000},         {"\u00b5s", 1000},
        {"ms", NS_PER_MS},      {"s", NS_PER_S}, {"m", 60 * NS_PER_S}, {"min", 60 * NS_PER_S},
        {"h", 3600 * NS_PER_S},
    };
    return parse_scaled(text, units, COUNT_OF(units), ns);
}

bool parse_size(const char *text, int64_t *bytes)
{
#define PREFIX(letter, bits)                                        \
    {letter, INT64_C(1) << bits}, {letter "B", INT64_C(1) << bits}, \
    {                                                               \
        letter "iB", INT64_C(1) << bits                             \
    }
    static const struct unit units[] = {PREFIX("", 0), PREFIX("K", 10), PREFIX("M", 20), PREFIX("G", 30),
                                        PREFIX("T", 40)};
    return parse_scaled(text, units, COUNT_OF(units), bytes);
}
