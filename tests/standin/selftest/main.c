/* selftest [CASE]: runs one case in this process, or every case in a child of its own. */
#include "cases.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    EXIT_VIOLATION = 70,
    CASE_SECONDS = 60,
};

void (*on_load)(void);
void (*on_injection)(void) = trace;

CUcontext start_cuda(void)
{
    CUcontext context;
    OK(cudaFree(NULL));
    OK(cuCtxGetCurrent(&context));
    return context;
}

void launch(const char *kernel, CUstream stream)
{
    OK(cuLaunchKernel(&(struct CUfunc_st){.name = kernel}, 1, 1, 1, 32, 1, 1, 0, stream, NULL, NULL));
}

void launch_spin(uint64_t nanoseconds, CUstream stream)
{
    unsigned long long argument = nanoseconds;
    OK(cuLaunchKernel(&(struct CUfunc_st){.name = "_Z4spiny"}, 1, 1, 1, 32, 1, 1, 0, stream,
                      (void *[]){&argument}, NULL));
}

CUstream begin_capture(void)
{
    cudaStream_t stream;
    OK(cudaStreamCreate(&stream));
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    return stream;
}

static void *call(void *function)
{
    (*(void (**)(void))function)();
    return NULL;
}

void run_on_another_thread(void (*function)(void))
{
    pthread_t thread;
    OK(pthread_create(&thread, NULL, call, &function));
    OK(pthread_join(thread, NULL));
}

static bool passes(const char *program, const struct test_case *test)
{
    int pipe_ends[2];
    OK(pipe(pipe_ends));
    pid_t child = fork();
    if (child == 0) {
        dup2(pipe_ends[1], STDERR_FILENO);
        char variables[256];
        snprintf(variables, sizeof(variables), "%s", test->variables);
        for (char *each = strtok(variables, " "); each; each = strtok(NULL, " "))
            putenv(each);
        execl(program, program, test->name, NULL);
        _exit(EXIT_FAILURE);
    }
    close(pipe_ends[1]);
    char output[8192] = "";
    size_t size = 0;
    for (ssize_t got; (got = read(pipe_ends[0], output + size, sizeof(output) - 1 - size)) > 0;)
        size += (size_t)got;
    close(pipe_ends[0]);
    int status;
    EXPECT(waitpid(child, &status, 0), child);

    bool passed = status == 0 && size == 0;
    if (test->violation)
        passed = WIFEXITED(status) && WEXITSTATUS(status) == EXIT_VIOLATION &&
                 strstr(output, "standin: violation: ") == output && strstr(output, test->violation);
    printf("%s %s\n%s", passed ? "ok" : "FAILED", test->name, passed ? "" : output);
    return passed;
}

int main(int argc, char **argv)
{
    const struct test_case *const lists[] = {violation_cases, behaviour_cases, module_cases, range_cases};
    int failures = 0;
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (const struct test_case *test = lists[i]; test->name; test++) {
            if (argc == 1) {
                failures += !passes(argv[0], test);
            } else if (strcmp(argv[1], test->name) == 0) {
                alarm(CASE_SECONDS);
                setenv("CUDA_INJECTION64_PATH", SELFTEST_INJECTED, 1);
                test->run();
                return EXIT_SUCCESS;
            }
        }
    }
    if (argc > 1)
        fprintf(stderr, "selftest: there is no case '%s'\n", argv[1]);
    return failures || argc > 1 ? EXIT_FAILURE : EXIT_SUCCESS;
}
