/*
 * Three kernels that are slow for three different reasons.
 *
 *     prof-run build/cuda/stalls
 *     prof-dump stalls trace.bin
 */
#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) check((call), #call)

enum {
    EXIT_NO_GPU = 77,
    LAUNCHES = 3,
    TABLE_WORDS = 1 << 26, /* 256 MB: several times the largest L2 cache. */
};

/*
 * Main stall: long_scoreboard. Each load misses the caches, and the next address needs its result, so there
 * is nothing to do but wait for memory.
 */
__global__ void memory_bound(const unsigned *table, unsigned *result, int steps)
{
    unsigned position = blockIdx.x * blockDim.x + threadIdx.x;
    for (int i = 0; i < steps; i++)
        position = position * 1664525u + 1013904223u + table[(position >> 4) % TABLE_WORDS];
    if (position == 0)
        *result = position;
}

/* One instruction: 32 by 32 bits, added to 64. */
static __device__ unsigned long long multiply_add(unsigned long long x)
{
    return (unsigned long long)(unsigned)x * (unsigned)(x >> 32) + x;
}

/*
 * Main stall: math_pipe_throttle, then not_selected. Every warp always has independent wide multiplications
 * ready, and the multiplier takes several cycles to accept each one.
 */
__global__ void compute_bound(unsigned *result, int steps)
{
    unsigned long long a = threadIdx.x, b = a + 1, c = a + 2, d = a + 3;
#pragma unroll 16
    for (int i = 0; i < steps; i++) {
        a = multiply_add(a);
        b = multiply_add(b);
        c = multiply_add(c);
        d = multiply_add(d);
    }
    if (a + b + c + d == 0)
        *result = 1;
}

/* Main stall: barrier. One thread works while the block's other 31 warps wait for it. */
__global__ void barrier_heavy(unsigned *result, int steps)
{
    __shared__ unsigned value;
    for (int i = 0; i < steps; i++) {
        if (threadIdx.x == 0) {
            unsigned next = i;
            for (int j = 0; j < 256; j++)
                next = next * next + 1;
            value = next;
        }
        __syncthreads();
        if (value == 0)
            *result = i;
        __syncthreads();
    }
}

static void check(cudaError_t error, const char *call)
{
    if (error != cudaSuccess) {
        fprintf(stderr, "stalls: %s: %s\n", call, cudaGetErrorString(error));
        exit(EXIT_FAILURE);
    }
}

/* Ends a range once its kernels have finished, so that the range's length includes them. */
static void finish_range(void)
{
    CHECK(cudaGetLastError());
    CHECK(cudaDeviceSynchronize());
    nvtxRangePop();
}

int main(void)
{
    /* CUDA comes before the first NVTX call, so that CUDA_INJECTION64_PATH alone is enough to see the ranges.
     */
    int devices = 0;
    cudaError_t error = cudaGetDeviceCount(&devices);
    if (error != cudaSuccess || devices == 0) {
        fprintf(stderr, "stalls: no usable GPU: %s\n", cudaGetErrorString(error));
        return EXIT_NO_GPU;
    }
    cudaDeviceProp gpu;
    CHECK(cudaGetDeviceProperties(&gpu, 0));
    int multiprocessors = gpu.multiProcessorCount;

    nvtxRangePushA("setup");
    unsigned *table, *result;
    CHECK(cudaMalloc(&table, TABLE_WORDS * sizeof(*table)));
    CHECK(cudaMalloc(&result, sizeof(*result)));
    CHECK(cudaMemset(table, 0, TABLE_WORDS * sizeof(*table)));
    finish_range();

    nvtxRangePushA("memory");
    for (int i = 0; i < LAUNCHES; i++)
        memory_bound<<<multiprocessors, 64>>>(table, result, 4000);
    finish_range();

    nvtxRangePushA("compute");
    for (int i = 0; i < LAUNCHES; i++)
        compute_bound<<<multiprocessors, 1024>>>(result, 40000);
    finish_range();

    nvtxRangePushA("barrier");
    for (int i = 0; i < LAUNCHES; i++)
        barrier_heavy<<<multiprocessors, 1024>>>(result, 3000);
    finish_range();

    nvtxRangePushA("readback");
    static unsigned first_words[1 << 18];
    CHECK(cudaMemcpy(first_words, table, sizeof(first_words), cudaMemcpyDeviceToHost));
    finish_range();

    CHECK(cudaFree(result));
    CHECK(cudaFree(table));
    printf("Ran 3 kernels %d times each on %s.\n", LAUNCHES, gpu.name);
    return 0;
}
