/* call_chain LIBRARY: 3 launches through an inlined function, 1 through a library loaded late, then a throw.
 */
#include <cuda_runtime.h>
#include <dlfcn.h>
#include <stdexcept>
#include <stdio.h>

/* Work after each call keeps it from becoming a jump, which leaves no frame. */
static volatile int launches;

__global__ void leaf(int *unused)
{
    if (unused)
        *unused = 0;
}

static inline __attribute__((always_inline)) void inlined(void)
{
    leaf<<<1, 32>>>(nullptr); /* launch in inlined */
    launches = launches + 1;
}

__attribute__((noinline)) void outer(void)
{
    inlined(); /* call in outer */
    launches = launches + 1;
}

int main(int argc, char **argv)
{
    if (argc != 2 || cudaFree(nullptr) != cudaSuccess)
        return 2;
    while (launches < 6)
        outer(); /* call in main */

    void *library = dlopen(argv[1], RTLD_NOW);
    if (!library)
        return 2;
    ((void (*)(void (*)(void)))dlsym(library, "call_back"))(outer); /* late call in main */
    cudaDeviceSynchronize();
    try {
        throw std::runtime_error("caught");
    } catch (const std::exception &error) {
        puts(error.what());
    }
    return 0;
}
