set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

add_library(standin_injected MODULE injected.c)
target_link_libraries(standin_injected PRIVATE standin_gpu)

add_executable(standin_selftest behaviours.c client.c main.c modules.c range_client.c ranges.c violations.c)
set_target_properties(standin_selftest PROPERTIES ENABLE_EXPORTS ON)
add_dependencies(standin_selftest standin_injected standin_cupti12)
target_link_libraries(standin_selftest PRIVATE standin_cupti13 standin_cudart standin_cuda standin_gpu)
target_compile_definitions(standin_selftest PRIVATE
  SELFTEST_INJECTED="$<TARGET_FILE:standin_injected>" SELFTEST_OTHER_CUPTI="$<TARGET_FILE:standin_cupti12>")
if(PROF_NVCC)
  include(CudaProgram)
  add_cubin(selftest kernels.cu -lineinfo)
  add_dependencies(standin_selftest selftest_cubin)
  target_compile_definitions(standin_selftest PRIVATE SELFTEST_CUBIN="${PROJECT_BINARY_DIR}/cuda/selftest.cubin")
endif()
add_test(NAME standin_selftest COMMAND standin_selftest)
set_tests_properties(standin_selftest PROPERTIES ENVIRONMENT "LD_LIBRARY_PATH=${standin}")

foreach(major 12 13)
  add_library(standin_observer${major} MODULE client.c observer.c range_client.c)
  target_link_libraries(standin_observer${major} PRIVATE standin_cupti${major} standin_cuda standin_gpu)
  add_test(NAME standin_replay_cupti${major}
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check-replay" "$<TARGET_FILE:standin_observer${major}>")
  set_tests_properties(standin_replay_cupti${major} PROPERTIES
    ENVIRONMENT "PROF_BUILD=${PROJECT_BINARY_DIR};STANDIN_CUPTI=$<TARGET_FILE:standin_cupti${major}>")
endforeach()
