/* A host that checks that what is its own is left alone. */
#include <fcntl.h>
#include <signal.h>

#include "scenario.h"

enum {
    /* Enough to fill a ring several times, so that the writer has written before they are done. */
    MANY = 100000,
    DESCRIPTORS = 1024,
};

#define KEEPS_ERRNO(call) (errno = EDOM, (void)(call), REQUIRE(errno == EDOM))

static void *check_errno(void *unused)
{
    KEEPS_ERRNO(ranges("work", MANY));
    KEEPS_ERRNO(nvtxMarkW(L"wide"));
    KEEPS_ERRNO(nvtxDomainRegisterStringW(nvtxDomainCreateA("domain"), L"text"));
    KEEPS_ERRNO(nvtxRangeEnd(nvtxRangeStartA("started")));
    return unused;
}

static void keep_errno(void)
{
    /* NVTX's own dlopen() is not ours to answer for. */
    nvtxInitialize(NULL);
    check_errno(NULL);
    pthread_join(start_thread(check_errno, NULL), NULL);
}

struct signal_state {
    void (*handlers[NSIG])(int);
    int blocked[NSIG], pending[NSIG];
};

static void read_signals(struct signal_state *state)
{
    sigset_t blocked, pending;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    sigpending(&pending);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action = {0};
        sigaction(number, NULL, &action);
        state->handlers[number] = action.sa_handler;
        state->blocked[number] = sigismember(&blocked, number);
        state->pending[number] = sigismember(&pending, number);
    }
}

static void keep_signals(void)
{
    static struct signal_state before, after;
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    signal(SIGHUP, SIG_IGN);
    read_signals(&before);
    ranges("work", MANY);
    read_signals(&after);
    REQUIRE(memcmp(&before, &after, sizeof before) == 0);

    /* Blocked only now: a thread of the library's that took it would end the process. */
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    kill(getpid(), SIGTERM);
    ranges("work", MANY);
    REQUIRE(sigwaitinfo(&set, NULL) == SIGTERM);
}

static void print_and_fail(void)
{
    printf("before ");
    ranges("work", 1);
    printf("after");
    exit(42);
}

static void close_stderr(void)
{
    ranges("work", 1);
    close(STDERR_FILENO);
}

/* Before the library loads, so that it takes the pipe for the true stderr. */
static void break_stderr(void)
{
    int ends[2];
    REQUIRE(pipe(ends) == 0 && dup2(ends[1], STDERR_FILENO) == STDERR_FILENO);
    close(ends[0]);
    signal(SIGPIPE, SIG_DFL);
    ranges("work", 1);
}

static void fill_stderr(void)
{
    int ends[2];
    REQUIRE(pipe2(ends, O_NONBLOCK) == 0 && dup2(ends[1], STDERR_FILENO) == STDERR_FILENO);
    while (write(STDERR_FILENO, "x", 1) == 1) {
    }
    fcntl(STDERR_FILENO, F_SETFL, 0);
    ranges("work", 1);
}

static void close_all(void)
{
    for (int fd = 0; fd < DESCRIPTORS; fd++)
        close(fd);
}

/* The last few numbers stay free, for a sanitizer. */
static void open_own_files(int flags)
{
    for (int fd = 0; fd < DESCRIPTORS - 16; fd++)
        REQUIRE(open("own", O_WRONLY | O_CREAT | O_APPEND | flags, 0600) == fd);
}

static void replace_descriptors(void)
{
    ranges("work", 1);
    close_all();
    open_own_files(0);
    ranges("work", MANY);
}

static void replace_descriptors_first(void)
{
    close_all();
    open_own_files(O_CLOEXEC);
    ranges("work", 1);
}

/* Each burst wakes the writer, so the descriptors change while it is at work. */
static void replace_descriptors_often(void)
{
    for (int round = 0; round < 100; round++) {
        ranges("work", 10000);
        close_all();
        open_own_files(0);
        close_all();
    }
}

/* The reader of a pipe sees its end only when every copy of the other end is closed. */
static void close_pipe(void)
{
    int ends[2];
    char byte;
    REQUIRE(pipe2(ends, O_NONBLOCK) == 0);
    ranges("work", 1);
    close(ends[1]);
    REQUIRE(read(ends[0], &byte, 1) == 0);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"errno", keep_errno},
        {"signals", keep_signals},
        {"print-and-fail", print_and_fail},
        {"close-stderr", close_stderr},
        {"break-stderr", break_stderr},
        {"fill-stderr", fill_stderr},
        {"replace-descriptors", replace_descriptors},
        {"replace-descriptors-first", replace_descriptors_first},
        {"replace-descriptors-often", replace_descriptors_often},
        {"close-pipe", close_pipe},
        {0},
    };
    return act_out(scenarios, argv[argc - 1]);
}
