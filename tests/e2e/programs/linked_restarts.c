/* Starts, flushes and stops again and again, while other threads record, flush, come and go. */
#include <prof/prof.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "scenario.h"

enum {
    WORKERS = 4
};

static _Atomic bool done;

static void *record_nested(void *name)
{
    for (uint64_t step = 0; !done; step++) {
        push_numbered(name, step, 0);
        push_numbered("inner", step, 0);
        nvtxRangePop();
        nvtxRangePop();
        if (step % 16 == 0)
            usleep(100);
    }
    return NULL;
}

static void *record_one(void *unused)
{
    ranges("brief", 1);
    return unused;
}

static void *churn_and_flush(void *unused)
{
    while (!done) {
        pthread_join(start_thread(record_one, NULL), NULL);
        REQUIRE(prof_flush() == 0);
        usleep(100);
    }
    return unused;
}

int main(int argc, char **argv)
{
    long rounds = strtol(argv[argc - 1], NULL, 10);
    pthread_t threads[WORKERS + 1];
    attach_nvtx();
    for (int i = 0; i < WORKERS; i++)
        threads[i] = start_thread(record_nested, "outer");
    threads[WORKERS] = start_thread(churn_and_flush, NULL);

    for (int round = 0; round < rounds; round++) {
        ranges("while stopped", 1);
        REQUIRE(prof_start() == 0);
        ranges("while started", 1);
        usleep(round % 4 * 500);
        REQUIRE(round % 2 || prof_flush() == 0);
        ranges("while started", 1);
        REQUIRE(prof_stop() == 0);
    }
    done = true;
    for (int i = 0; i <= WORKERS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
