/* slowest_launch TRACE...: the reader library, asked a question of its own. */
#include <inttypes.h>
#include <prof/reader.h>
#include <stdio.h>

struct slowest {
    int64_t duration_ns;
    const struct prof_kernel *kernel;
    const struct prof_label *range;
};

static void on_launch(const struct prof_launch *launch, void *user)
{
    struct slowest *slowest = user;
    const struct prof_call *call = launch->work->call;
    /* The launch is gone after this call, but kernels and labels last. An unknown duration is below all
     * others. */
    if (launch->work->duration_ns > slowest->duration_ns)
        *slowest = (struct slowest){launch->work->duration_ns, launch->kernel, call ? call->range : NULL};
}

int main(int argc, char **argv)
{
    char error[1024];
    struct prof_trace *trace;
    if (prof_trace_open((const char *const *)argv + 1, argc - 1, &trace, error, sizeof error) != 0) {
        fprintf(stderr, "%s\n", error);
        return 1;
    }
    struct slowest slowest = {.duration_ns = PROF_UNKNOWN};
    const struct prof_visitor visitor = {.size = sizeof visitor, .launch = on_launch};
    prof_trace_replay(trace, &visitor, &slowest);

    if (slowest.kernel)
        printf("%s took %" PRId64 " ns in %s\n", slowest.kernel->short_name, slowest.duration_ns,
               slowest.range ? slowest.range->name : "no range");
    else
        puts("No kernel was timed.");
    prof_trace_close(trace);
    return 0;
}
