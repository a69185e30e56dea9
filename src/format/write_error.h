/* A `write_error`, which is an errno value or one of ours. */
#pragma once

#include <errno.h>
#include <stdint.h>
#include <string.h>

enum {
    WRITE_ERROR_MAX_SIZE = 10000,
    WRITE_ERROR_DELETED,
};

static inline const char *write_error_text(uint32_t error)
{
    return error == WRITE_ERROR_MAX_SIZE  ? "it reached max-size"
           : error == WRITE_ERROR_DELETED ? "it was deleted while recording"
                                          : strerror((int)error);
}

static inline int write_error_code(uint32_t error)
{
    return error == WRITE_ERROR_MAX_SIZE ? EFBIG : error == WRITE_ERROR_DELETED ? ENOENT : (int)error;
}
