/* Failure, memory and time. */
#include "sim.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    EXIT_USAGE = 2,
    EXIT_VIOLATION = 70,
};

/* A sleep overshoots by about this much, so the last part of a wait is spun. */
#define SPIN_TIME (80 * MICROSECOND)

/* _exit, because the profiler's exit handlers would call back into what has just failed. */
static _Noreturn void stop(int status, const char *prefix, const char *format, va_list arguments)
{
    char message[1024];
    vsnprintf(message, sizeof(message), format, arguments);
    dprintf(STDERR_FILENO, "standin: %s%s\n", prefix, message);
    _exit(status);
}

void sim_violation(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    stop(EXIT_VIOLATION, "violation: ", format, arguments);
}

void sim_die(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    stop(EXIT_USAGE, "", format, arguments);
}

void *sim_zalloc(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    if (!memory)
        sim_die("out of memory");
    return memory;
}

void *sim_copy(const void *bytes, size_t size)
{
    return memcpy(sim_zalloc(size, 1), bytes, size);
}

void *sim_grow(void *items, size_t count, size_t *capacity, size_t size)
{
    if (count < *capacity)
        return items;
    *capacity = count ? 2 * count : 16;
    void *larger = reallocarray(items, *capacity, size);
    if (!larger)
        sim_die("out of memory");
    return larger;
}

uint64_t sim_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

void sim_wait_until(uint64_t time)
{
    for (uint64_t now = sim_now(); now < time; now = sim_now()) {
        if (time - now <= SPIN_TIME)
            continue;
        uint64_t wake = time - SPIN_TIME;
        struct timespec until = {.tv_sec = (time_t)(wake / SECOND), .tv_nsec = (long)(wake % SECOND)};
        clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &until, NULL);
    }
}
