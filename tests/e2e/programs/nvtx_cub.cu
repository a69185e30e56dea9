/* Calls the real CUB, which opens its range before it finds that there is no GPU. It has no NVTX of its own.
 */
#include <cub/device/device_for.cuh>

struct do_nothing {
    __device__ void operator()(int) const
    {
    }
};

int main(void)
{
    for (int i = 0; i < 4; i++)
        cub::DeviceFor::Bulk(64, do_nothing{});
    return 0;
}
