/* What tells the binary that ran from one that has its path now: its build id, or else its size and time. */
#pragma once

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

enum {
    MODULE_IDENTITY_BYTES = 2 * 32 + 1
};

static inline void identity_of_build_id(char *identity, const unsigned char *bytes, size_t size)
{
    for (size_t i = 0; i < size && 2 * i + 2 < MODULE_IDENTITY_BYTES; i++)
        snprintf(identity + 2 * i, 3, "%02x", bytes[i]);
}

static inline void identity_of_file(char *identity, const char *path)
{
    struct stat status = {0};
    stat(path, &status);
    snprintf(identity, MODULE_IDENTITY_BYTES, "%lld@%lld.%09ld", (long long)status.st_size,
             (long long)status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}
