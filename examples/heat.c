/*
 * Solves for the temperature of a plate with one hot edge, by Jacobi iteration on two threads. It needs no
 * GPU.
 *
 * The rows are shared out unevenly, on purpose: the summary shows the second thread waiting for the first.
 */
#include <math.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    SIZE = 512,
    STEPS = 2000,
    STEPS_BETWEEN_CHECKS = 50,
    FIRST_ROW_OF_HELPER = 3 * SIZE / 4,
};

typedef float plate[SIZE][SIZE];

static plate plates[2];
static pthread_barrier_t step_done;

static void relax(plate from, plate to, int first_row, int end_row)
{
    nvtxRangePushA("relax");
    for (int y = first_row; y < end_row; y++)
        for (int x = 1; x < SIZE - 1; x++)
            to[y][x] = (from[y - 1][x] + from[y + 1][x] + from[y][x - 1] + from[y][x + 1]) / 4;
    nvtxRangePop();
}

static void wait_for_other_thread(void)
{
    nvtxRangePushA("wait");
    pthread_barrier_wait(&step_done);
    nvtxRangePop();
}

static float largest_change(void)
{
    nvtxRangePushA("check convergence");
    float largest = 0;
    for (int y = 1; y < SIZE - 1; y++)
        for (int x = 1; x < SIZE - 1; x++)
            largest = fmaxf(largest, fabsf(plates[0][y][x] - plates[1][y][x]));
    nvtxRangePop();
    return largest;
}

/* Returns the last step's largest change, if it is the thread that checks. */
static float solve(const char *thread_name, int first_row, int end_row)
{
    float change = 0;
    nvtxNameOsThreadA(syscall(SYS_gettid), thread_name);
    for (int step = 1; step <= STEPS; step++) {
        nvtxRangePushA("step");
        relax(plates[step % 2], plates[(step + 1) % 2], first_row, end_row);
        wait_for_other_thread();
        if (step % STEPS_BETWEEN_CHECKS == 0) {
            change = first_row == 1 ? largest_change() : 0;
            wait_for_other_thread();
        }
        nvtxRangePop();
    }
    return change;
}

static void *help(void *unused)
{
    solve("helper", FIRST_ROW_OF_HELPER, SIZE - 1);
    return unused;
}

int main(void)
{
    nvtxRangePushA("set up");
    for (int y = 0; y < SIZE; y++)
        for (int x = 0; x < SIZE; x++)
            plates[0][y][x] = plates[1][y][x] = y == 0 ? 100 : 20;
    nvtxRangePop();

    pthread_t helper;
    pthread_barrier_init(&step_done, NULL, 2);
    if (pthread_create(&helper, NULL, help, NULL) != 0)
        return 1;
    float change = solve("main", 1, FIRST_ROW_OF_HELPER);
    pthread_join(helper, NULL);
    printf("After %d steps, row 20 is at %.1f degrees, and no point moves more than %.4f a step.\n", STEPS,
           plates[0][20][SIZE / 2], change);
    return 0;
}
