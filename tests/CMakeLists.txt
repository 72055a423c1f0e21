find_package(GTest REQUIRED)
find_package(Python3 COMPONENTS Interpreter)
find_path(MPFR_INCLUDE_DIR mpfr.h)
find_library(MPFR_LIBRARY mpfr)

string(REGEX MATCH sanitize is_sanitized "${CMAKE_CXX_FLAGS_RELEASE}")

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *_test.cpp support/*.cpp)
add_library(partition_scenarios OBJECT partition/scenarios.cpp)
target_include_directories(partition_scenarios PUBLIC .)
target_link_libraries(partition_scenarios PUBLIC separatrix_internals GTest::gtest GTest::gmock)
target_compile_options(partition_scenarios PUBLIC -O0)
add_executable(separatrix_tests ${test_sources})
target_include_directories(separatrix_tests PRIVATE .)
target_link_libraries(separatrix_tests PRIVATE partition_scenarios)
# Tests spend their time in kernels, so optimising them would only slow the build.
target_compile_options(separatrix_tests PRIVATE -O0)
# These checks of the tests' own pointers would take a third of their time to compile.
target_compile_options(separatrix_tests PRIVATE $<$<BOOL:${is_sanitized}>:-fno-sanitize=null,alignment,vptr,pointer-overflow>)
# Most of a test's compile time, and clang-tidy's, goes on the same headers.
set_target_properties(separatrix_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 13)
target_compile_definitions(separatrix_tests PRIVATE
  PROGRAM="$<TARGET_FILE:separatrix_program>" MODELS="${PROJECT_SOURCE_DIR}/models"
  SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}/samples" TEST_CACHE="${PROJECT_BINARY_DIR}/cache")
add_dependencies(separatrix_tests separatrix_program)
if(Boost_FOUND)
  target_link_libraries(separatrix_tests PRIVATE Boost::headers)
  target_compile_definitions(separatrix_tests PRIVATE HAVE_BOOST)
endif()
if(MPFR_INCLUDE_DIR AND MPFR_LIBRARY)
  target_include_directories(separatrix_tests SYSTEM PRIVATE ${MPFR_INCLUDE_DIR})
  target_link_libraries(separatrix_tests PRIVATE ${MPFR_LIBRARY})
  target_compile_definitions(separatrix_tests PRIVATE HAVE_MPFR)
else()
  message(STATUS "MPFR: not found, so the tests of accuracy will be skipped")
endif()

include(GoogleTest)
gtest_discover_tests(separatrix_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES PROPERTIES TIMEOUT 600)

# The same tests again, on code paths that this machine would not choose by itself.
function(add_variant name needs filter)
  if(needs)
    add_test(NAME ${name} COMMAND separatrix_tests --gtest_filter=${filter})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT "${ARGN}" LABELS variant
                         FAIL_REGULAR_EXPRESSION "data race;Invalid (read|write);PASSED  . 0 tests")
  else()
    add_test(NAME ${name} COMMAND sh -c "echo 'skipped: ${needs}'; exit 77")
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS variant)
  endif()
endfunction()

find_program(CLANG clang)
find_program(CLANGXX clang++)
find_library(OCLGRIND_DRIVER oclgrind-rt-icd PATH_SUFFIXES oclgrind)
set(code_generation "RandomPrograms.*/cpu:*SameBits*/cpu:Assignment.*/cpu:RandomGraphs.*/cpu:Tiles.Wind*/cpu:Tiles.AgreeOnEither*/cpu:SparseMatrices.Uneven*/cpu")
add_variant(Variant.Avx2 TRUE ${code_generation} SEPARATRIX_VECTOR_BITS=256)
add_variant(Variant.PortableVectors TRUE ${code_generation} SEPARATRIX_VECTOR_BITS=128)
add_variant(Variant.KernelsByClang ${CLANG} ${code_generation} SEPARATRIX_CC=${CLANG})
# Oclgrind presents itself as a GPU, and lacks some of what its optimiser would produce.
set(memory_access Saves.Leave*   *LaunchLength Arrays.* Control.* Reductions.Take* UserKernels.Run*
    Algorithms.Scans* Algorithms.SortByKey* Algorithms.Compaction* Indexing.Scatter* Tiles.Wind* Tiles.AgreeOnEither* SparseMatrices.Uneven*)
list(TRANSFORM memory_access APPEND /opencl_gpu)
list(JOIN memory_access ":" memory_access)
add_variant(Variant.Oclgrind ${OCLGRIND_DRIVER} ${memory_access}
            OCL_ICD_VENDORS=${OCLGRIND_DRIVER} OCLGRIND_DATA_RACES=1 OCLGRIND_BUILD_OPTIONS=-cl-opt-disable)

add_test(NAME Expr.BranchingOnATracedValueDoesNotCompile
         COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only -I${PROJECT_SOURCE_DIR}/include -DBRANCH
                 ${CMAKE_CURRENT_SOURCE_DIR}/array/branch_on_traced_value.cpp)
set_tests_properties(Expr.BranchingOnATracedValueDoesNotCompile PROPERTIES
                     PASS_REGULAR_EXPRESSION "use separatrix::select")
add_library(branch_on_traced_value OBJECT array/branch_on_traced_value.cpp)
target_link_libraries(branch_on_traced_value PRIVATE separatrix)

# Only scripts/fuzz links it.
add_library(fuzz_readers OBJECT fuzz/readers.cpp)
target_link_libraries(fuzz_readers PRIVATE separatrix_internals)

# Open MPI wants leave to run as root, and to start more ranks than there are cores.
set(for_mpi OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
    PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe OMPI_MCA_pml=ob1
    SEPARATRIX_CACHE=${PROJECT_BINARY_DIR}/cache)
if(MPI_CXX_FOUND AND MPIEXEC_EXECUTABLE)
  add_executable(ranks_tests partition/ranks.cpp)
  target_link_libraries(ranks_tests PRIVATE partition_scenarios MPI::MPI_CXX)
  target_compile_definitions(ranks_tests PRIVATE PROGRAM="" MODELS="")
  add_test(NAME Ranks.All COMMAND ${MPIEXEC_EXECUTABLE} -n 4 $<TARGET_FILE:ranks_tests> --gtest_brief=1)
  set_tests_properties(Ranks.All PROPERTIES ENVIRONMENT "${for_mpi}" TIMEOUT 600)
else()
  add_variant(Ranks.All MPI-NOTFOUND "")
endif()

get_target_property(features separatrix_program FEATURES)
list(JOIN features " " features)
file(GLOB program_tests CONFIGURE_DEPENDS program/test_*.py)
foreach(file ${program_tests})
  cmake_path(GET file STEM name)
  add_test(NAME Program.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run-python ${file})
  set_tests_properties(Program.${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600 ENVIRONMENT
    "SEPARATRIX_PROGRAM=$<TARGET_FILE:separatrix_program>;SEPARATRIX_FEATURES=${features};SEPARATRIX_MPIRUN=${MPIEXEC_EXECUTABLE};${for_mpi}")
endforeach()

add_executable(global_array exec/global_array.cpp)
target_link_libraries(global_array PRIVATE separatrix)
add_dependencies(separatrix_tests global_array)
target_compile_definitions(separatrix_tests PRIVATE GLOBAL_ARRAY_PROGRAM="$<TARGET_FILE:global_array>")

if(Python3_FOUND AND Boost_FOUND AND NOT is_sanitized)
  set(compilers ${CMAKE_CXX_COMPILER})
  if(CLANGXX)
    list(APPEND compilers ${CLANGXX})
  endif()
  add_test(NAME Docs.CodeBlocksRun
           COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/docs/run_code_blocks.py ${PROJECT_SOURCE_DIR}
                   ${PROJECT_BINARY_DIR} ${compilers})
  set_tests_properties(Docs.CodeBlocksRun PROPERTIES ENVIRONMENT "SEPARATRIX_FEATURES=${features};${for_mpi}")
endif()
