include(CudaProgram)
add_cuda_program(stalls stalls.cu)
add_cuda_program(api api.cu LINK_PROF)

add_executable(heat heat.c)
target_link_libraries(heat PRIVATE cuda_headers Threads::Threads m ${CMAKE_DL_LIBS})

add_executable(slowest_launch slowest_launch.c)
target_link_libraries(slowest_launch PRIVATE prof-reader)
set_target_properties(heat slowest_launch PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/examples")

# All that examples/run needs.
add_custom_target(examples DEPENDS prof-run prof-dump heat)
if(TARGET stalls)
  add_dependencies(examples stalls)
endif()
