if(NOT Boost_FOUND)
  message(WARNING "bench/ needs Boost.odeint (libboost-dev) and is left out")
  return()
endif()

# Baselines get the options that their users would give them.
add_library(cpu_baselines STATIC odeint_openmp.cpp openmp_loops.cpp)
target_compile_options(cpu_baselines PRIVATE -O3 -march=native -ffp-contract=fast)
target_link_libraries(cpu_baselines PRIVATE Boost::headers OpenMP::OpenMP_CXX)

foreach(comparison compare_ensembles_cpu compare_arrays)
  add_executable(${comparison} ${comparison}.cpp)
  target_link_libraries(${comparison} PRIVATE cpu_baselines separatrix_internals)
endforeach()

include(CheckLanguage)
check_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER)
  message(STATUS "nvcc, for the hand-fused kernels: not found")
  return()
endif()
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES 90)
endif()
enable_language(CUDA)
set(CMAKE_CUDA_STANDARD 17)

add_library(gpu_baselines STATIC hand_fused.cu)

add_executable(compare_ensembles_gpu compare_ensembles_gpu.cpp)
target_link_libraries(compare_ensembles_gpu PRIVATE gpu_baselines separatrix_internals)
