/*
 * Records only the parts of a program that matter, through the C API.
 *
 *     build/cuda/api [TRACE]
 *     prof-dump ranges trace.bin
 */
#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>
#include <prof/prof.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK_CUDA(call) check_cuda((call), #call)
#define CHECK_PROF(call) check_prof((call), #call)

enum {
    EXIT_NO_GPU = 77,
    VALUES = 1 << 24,
    THREADS = 256,
};

__global__ void scale(float *values, float factor)
{
    values[blockIdx.x * blockDim.x + threadIdx.x] *= factor;
}

static void check_cuda(cudaError_t error, const char *call)
{
    if (error != cudaSuccess) {
        fprintf(stderr, "api: %s: %s\n", call, cudaGetErrorString(error));
        exit(EXIT_FAILURE);
    }
}

/* libprof returns 0 or a negative errno value. */
static void check_prof(int result, const char *call)
{
    if (result < 0) {
        fprintf(stderr, "api: %s: %s\n", call, strerror(-result));
        exit(EXIT_FAILURE);
    }
}

static void run_phase(const char *name, float *values, int launches)
{
    nvtxRangePushA(name);
    for (int i = 0; i < launches; i++)
        scale<<<VALUES / THREADS, THREADS>>>(values, 0.5f);
    CHECK_CUDA(cudaGetLastError());
    CHECK_CUDA(cudaDeviceSynchronize());
    nvtxRangePop();
}

int main(int argc, char **argv)
{
    /* Any setting can be changed while recording is stopped. */
    if (argc > 1)
        CHECK_PROF(prof_set("output", argv[1]));
    CHECK_PROF(prof_set("sampling", "launch"));

    int devices = 0;
    cudaError_t error = cudaGetDeviceCount(&devices);
    if (error != cudaSuccess || devices == 0) {
        fprintf(stderr, "api: no usable GPU: %s\n", cudaGetErrorString(error));
        return EXIT_NO_GPU;
    }
    float *values;
    CHECK_CUDA(cudaMalloc(&values, VALUES * sizeof(*values)));
    CHECK_CUDA(cudaMemset(values, 0, VALUES * sizeof(*values)));

    /* A program that is linked with libprof records nothing until prof_start(). */
    run_phase("warm-up", values, 5);

    CHECK_PROF(prof_start());
    run_phase("first", values, 3);
    CHECK_PROF(prof_stop());

    run_phase("between", values, 4);

    CHECK_PROF(prof_start());
    run_phase("second", values, 2);
    CHECK_PROF(prof_flush()); /* Another process can now read all of this phase, while recording goes on. */
    CHECK_PROF(prof_stop());

    CHECK_CUDA(cudaFree(values));
    puts("Recorded 5 of 14 launches, in the ranges 'first' and 'second'.");
    return 0;
}
