#include "recorder/clock.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#if defined(__x86_64__)
#include <cpuid.h>
#endif

enum {
    /* Of this many tries, the one least disturbed is kept. */
    READING_TRIES = 4,
    /* Slewing moves both clocks alike, so a change of their difference beyond noise is a step. */
    SMALLEST_STEP_NS = 20000,
};

bool clock_uses_counter;

static bool counter_is_steady(void)
{
#if defined(__x86_64__)
    unsigned unused, power_features = 0;
    __get_cpuid(0x80000007, &unused, &unused, &unused, &power_features);
    bool invariant = power_features >> 8 & 1;

    /* The kernel takes the TSC off this list when it finds that the cores disagree. */
    char sources[256] = "";
    int fd = open("/sys/devices/system/clocksource/clocksource0/available_clocksource", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return invariant;
    ssize_t length = read(fd, sources, sizeof sources - 1);
    close(fd);
    return invariant && length > 0 && strstr(sources, "tsc ");
#elif defined(__aarch64__)
    return true;
#else
    return false;
#endif
}

struct clock_reading clock_read(void)
{
    struct clock_reading best = {0};
    uint64_t best_spread = UINT64_MAX;
    for (int i = 0; i < READING_TRIES; i++) {
        uint64_t before = clock_ticks();
        int64_t ns = clock_ns(CLOCK_MONOTONIC);
        uint64_t spread = clock_ticks() - before;
        if (spread <= best_spread) {
            best = (struct clock_reading){before + spread / 2, ns};
            best_spread = spread;
        }
    }
    return best;
}

static int64_t read_wall_offset(void)
{
    int64_t best = 0, best_spread = INT64_MAX;
    for (int i = 0; i < READING_TRIES; i++) {
        int64_t before = clock_ns(CLOCK_MONOTONIC), wall = clock_ns(CLOCK_REALTIME);
        int64_t spread = clock_ns(CLOCK_MONOTONIC) - before;
        if (spread <= best_spread) {
            best = wall - (before + spread / 2);
            best_spread = spread;
        }
    }
    return best;
}

void clocks_begin(struct clocks *clocks)
{
    clock_uses_counter = counter_is_steady();
    int64_t offset = read_wall_offset();
    struct clock_reading now = clock_read();
    *clocks = (struct clocks){now, now, now, offset, offset, offset, 0};
}

void clocks_advance(struct clocks *clocks)
{
    int64_t offset = read_wall_offset();
    clocks->after = clock_read();
    if (llabs(offset - clocks->wall_offset) >= SMALLEST_STEP_NS) {
        clocks->earlier_wall_offset = clocks->wall_offset;
        clocks->wall_offset = offset;
        clocks->step_ns = clocks->after.ns;
    }
}
