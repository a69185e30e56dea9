include(CudaProgram)

add_cuda_program(scenarios scenarios.cu)
