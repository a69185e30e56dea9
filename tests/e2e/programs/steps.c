/*
 * Records numbered ranges, and does what its arguments say in their order:
 *
 *     lanes=N      N threads will record; the main one is lane 0
 *     ballast=N    each step will hold a range with a name of N bytes, which fills a ring in few steps
 *     ledger=FILE  each lane will count its finished pushes and pops there, where a kill cannot lose them
 *     steps=N      each lane records N more ranges called "lane K", with their numbers as payloads
 *     pace=N       lanes will sleep a millisecond after each N steps
 *     noisy=1      steps will have random colours, so that the trace is large whatever the clock does
 *     push=NAME, pop
 *     pause        prints "paused" and waits for a line
 *     sigkill, sigsegv, abort, _exit, exec, hog     ways to end
 */
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "scenario.h"

enum {
    MAX_LANES = 64,
    CACHE_LINE = 64,
};

static struct lane {
    _Alignas(CACHE_LINE) _Atomic uint64_t finished;
} own_lanes[MAX_LANES], *lanes = own_lanes;

static long lane_count = 1, step_count, pace, noisy;
static char ballast[1 << 16];

static void *run_lane(void *argument)
{
    struct lane *lane = argument;
    char name[32];
    unsigned seed = 1;
    snprintf(name, sizeof name, "lane %td", lane - lanes);
    for (uint64_t step = lane->finished / 2, end = step + step_count; step < end; step++) {
        push_numbered(name, step, noisy ? rand_r(&seed) : 0);
        atomic_store_explicit(&lane->finished, 2 * step + 1, memory_order_release);
        ranges(ballast, *ballast != '\0');
        nvtxRangePop();
        atomic_store_explicit(&lane->finished, 2 * step + 2, memory_order_release);
        if (pace && step % pace == 0)
            usleep(1000);
    }
    return NULL;
}

static void run_lanes(long steps)
{
    pthread_t threads[MAX_LANES];
    long count = lane_count;
    REQUIRE(count <= MAX_LANES);
    step_count = steps;
    attach_nvtx();
    for (long i = 1; i < count; i++)
        threads[i] = start_thread(run_lane, &lanes[i]);
    run_lane(lanes);
    for (long i = 1; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void map_ledger(const char *path)
{
    int fd = open(path, O_RDWR);
    lanes = mmap(NULL, sizeof own_lanes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    REQUIRE(lanes != MAP_FAILED);
    close(fd);
}

static void pop(void)
{
    nvtxRangePop();
}

static void wait_for_line(void)
{
    puts("paused");
    fflush(stdout);
    getchar();
}

static void end_by_sigkill(void)
{
    raise(SIGKILL);
}

static void end_by_sigsegv(void)
{
    /* A sanitizer's handler would turn it into an exit. */
    signal(SIGSEGV, SIG_DFL);
    *(volatile char *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
}

static void end_without_handlers(void)
{
    _exit(3);
}

static void end_by_exec(void)
{
    execlp("true", "true", NULL);
}

/* Bounded, in case nothing limits it. */
static void hog_memory(void)
{
    for (int megabytes = 0; megabytes < 512; megabytes++)
        (void)!mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
}

static void obey(const char *word, const char *value)
{
    long number = strtol(value, NULL, 10);
    if (strcmp(word, "lanes") == 0)
        lane_count = number;
    else if (strcmp(word, "ballast") == 0)
        memset(ballast, 'x', number % sizeof ballast);
    else if (strcmp(word, "ledger") == 0)
        map_ledger(value);
    else if (strcmp(word, "steps") == 0)
        run_lanes(number);
    else if (strcmp(word, "pace") == 0)
        pace = number;
    else if (strcmp(word, "noisy") == 0)
        noisy = number;
    else if (strcmp(word, "push") == 0)
        nvtxRangePushA(value);
    else
        REQUIRE(!"the word is known");
}

int main(int argc, char **argv)
{
    static const struct scenario actions[] = {
        {"pop", pop},
        {"pause", wait_for_line},
        {"sigkill", end_by_sigkill},
        {"abort", abort},
        {"_exit", end_without_handlers},
        {"sigsegv", end_by_sigsegv},
        {"exec", end_by_exec},
        {"hog", hog_memory},
        {0},
    };
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    for (int i = 1; i < argc; i++) {
        char word[16], *equals = strchr(argv[i], '=');
        if (equals) {
            snprintf(word, sizeof word, "%.*s", (int)(equals - argv[i]), argv[i]);
            obey(word, equals + 1);
        } else {
            act_out(actions, argv[i]);
        }
    }
    return 0;
}
