/* The cubin of the self-test, which knows that the only load of memory_bound is on line 5. */
extern "C" __global__ void memory_bound(float *data)
{
    float *place = data + threadIdx.x;
    float value = *place;
    *place = value * value;
}

extern "C" __global__ void tiled(float *data)
{
    __shared__ float tile[64];
    tile[threadIdx.x] = data[threadIdx.x];
    __syncthreads();
    data[threadIdx.x] = tile[63 - threadIdx.x];
}
