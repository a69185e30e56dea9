/* The recorder's clock: the processor's counter where it can be trusted, else CLOCK_MONOTONIC. */
#pragma once

#include <stdbool.h>
#include <time.h>

#include "base/macros.h"
#include "format/clocks.h"

extern bool clock_uses_counter;

static inline int64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

ALWAYS_INLINE uint64_t clock_ticks(void)
{
#if defined(__x86_64__)
    if (LIKELY(clock_uses_counter))
        return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    if (LIKELY(clock_uses_counter)) {
        uint64_t ticks;
        __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
        return ticks;
    }
#endif
    return clock_ns(CLOCK_MONOTONIC);
}

struct clock_reading clock_read(void);

/* Chooses the clock and takes the process's first reading. */
void clocks_begin(struct clocks *clocks);

/* Takes a new `after` reading, and notices a step of the wall clock. */
void clocks_advance(struct clocks *clocks);
