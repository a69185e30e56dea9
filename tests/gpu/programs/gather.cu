/* A kernel for `modules`, with no includes so that NVRTC compiles it too. Each load needs the one before. */
extern "C" __global__ void gather(float *data, int count)
{
    unsigned position = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0;
#pragma unroll 1
    for (int step = 0; step < 256; step++) {
        sum += data[position & (count - 1)];
        position = position * 1664525u + 1013904223u + __float_as_uint(sum);
    }
    if (sum < 0)
        data[0] = sum;
}
