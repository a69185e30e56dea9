#pragma once

#include <stddef.h>
#include <stdint.h>

/* XXH3, 64 bits, no seed. Traces hold its values as checksums, so it can never change. */
uint64_t hash_bytes(const void *bytes, size_t size);
