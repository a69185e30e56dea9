# Finds the parts of CUDA that libprof uses, in a toolkit or in NVIDIA's wheels as tools/setup unpacks them.
# FindCUDAToolkit will not do: it insists on nvcc and an unversioned libcudart.so, and the product needs neither.
#
#   PROF_CUDA_ROOT      where to look first (an input)
#   cuda_headers        a target with the driver, runtime, CUPTI and NVTX headers
#   PROF_CUPTI_LIBRARY  the libcupti of those headers
#   PROF_NVCC           nvcc, or NOTFOUND

set(PROF_CUDA_ROOT "" CACHE PATH "A CUDA toolkit, or the nvidia/cu13 folder of NVIDIA's wheels")

if(PROF_CUDA_ROOT)
  set(roots "${PROF_CUDA_ROOT}")
else()
  # tools/setup makes .deps/cuda only where the machine's own toolkit will not do, so it comes first.
  set(roots "${PROJECT_SOURCE_DIR}/.deps/cuda/nvidia/cu13" $ENV{CUDA_HOME} $ENV{CUDA_PATH} /usr/local/cuda)
endif()

set(header_folders include extras/CUPTI/include)
find_path(PROF_CUDA_INCLUDE cuda.h HINTS ${roots} PATH_SUFFIXES ${header_folders})
find_path(PROF_CUPTI_INCLUDE cupti_range_profiler.h HINTS ${roots} PATH_SUFFIXES ${header_folders})
find_path(PROF_NVTX_INCLUDE nvtx3/nvToolsExt.h HINTS ${roots} PATH_SUFFIXES ${header_folders})
find_library(PROF_CUPTI_LIBRARY NAMES libcupti.so.13 libcupti.so.12 HINTS ${roots}
             PATH_SUFFIXES lib lib64 extras/CUPTI/lib64)
find_program(PROF_NVCC nvcc HINTS ${roots} PATH_SUFFIXES bin)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(CudaParts
  REQUIRED_VARS PROF_CUPTI_LIBRARY PROF_CUDA_INCLUDE PROF_CUPTI_INCLUDE PROF_NVTX_INCLUDE
  REASON_FAILURE_MESSAGE "Run tools/setup, or name a CUDA toolkit from 12.6 Update 2 on with -DPROF_CUDA_ROOT=DIR.")

add_library(cuda_headers INTERFACE)
target_include_directories(cuda_headers SYSTEM INTERFACE
  "${PROF_CUDA_INCLUDE}" "${PROF_CUPTI_INCLUDE}" "${PROF_NVTX_INCLUDE}")
