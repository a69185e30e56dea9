/* Performs a recorded workload on the stand-in GPU. tests/standin/replay runs it. */
#include "workload.h"

#include <getopt.h>
#include <stdio.h>

#define USAGE "usage: replay WORKLOAD.tsv[.zst] [--samples FILE.tsv] [--counters FILE.tsv]\n"

/* Never freed: a profiler reads the kernels' names in its exit handler. */
static struct workload workload;

int main(int argc, char **argv)
{
    static const struct option options[] = {
        {"samples", required_argument, NULL, 's'},
        {"counters", required_argument, NULL, 'c'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    const char *samples = NULL;
    const char *counters = NULL;
    int option;
    while ((option = getopt_long(argc, argv, "h", options, NULL)) == 's' || option == 'c')
        *(option == 's' ? &samples : &counters) = optarg;
    if (option != -1 || optind != argc - 1) {
        fputs(USAGE, option == 'h' ? stdout : stderr);
        return option == 'h' ? 0 : 2;
    }

    workload_read(&workload, argv[optind]);
    workload_plan(&workload);
    if (samples)
        workload_read_samples(&workload, samples);
    if (counters)
        workload_read_counters(&workload, counters);
    workload_perform(&workload);
    return 0;
}
