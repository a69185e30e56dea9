#include "base/regex.h"

#include <errno.h>
#include <string.h>

enum {
    PATTERN_MAX_BYTES = 1023
};

bool regex_compile(regex_t *regex, const char *pattern, struct error *err)
{
    size_t length = strlen(pattern);
    if (length > PATTERN_MAX_BYTES)
        return fail(err, EINVAL, "the regular expression is longer than %d bytes", PATTERN_MAX_BYTES);
    int result = regcomp(regex, pattern, REG_EXTENDED | REG_NOSUB);
    if (result == 0)
        return true;
    char cause[128], prefix[PATTERN_MAX_BYTES + 1];
    regerror(result, regex, cause, sizeof cause);

    /* regcomp() gives no position. The trouble begins after the longest start that it accepts. */
    memcpy(prefix, pattern, length + 1);
    do
        prefix[--length] = '\0';
    while (length && regcomp(regex, prefix, REG_EXTENDED | REG_NOSUB) != 0);
    if (length)
        regfree(regex);
    return fail(err, EINVAL, "'%.200s' is not a regular expression, from character %zu: %s", pattern,
                length + 1, cause);
}
