include(CudaProgram)
add_cuda_program(stalls stalls.cu)
add_cuda_program(api api.cu LINK_PROF)
