/* A folder of the test's own, which is removed at exit. Spools outside it are hidden from the reader. */
#pragma once

#include <stddef.h>

/* Valid until exit. */
const char *scratch_path(const char *name);

/* Replaces the file's contents, keeping its inode, and returns its path. */
const char *scratch_write(const char *name, const void *bytes, size_t size);

void scratch_clear(void);

/* For what a test needs but does not test. Unlike assert(), it is in every build. */
#define REQUIRE(condition) ((condition) ? (void)0 : requirement_failed(#condition, __FILE__, __LINE__))
_Noreturn void requirement_failed(const char *condition, const char *file, int line);
