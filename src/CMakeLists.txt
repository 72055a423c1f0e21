# Most of the time to compile or lint a file goes on the same headers, so each folder is one unit, or for a build
# from scratch each module.
function(compile_in_units target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  foreach(source ${ARGN})
    cmake_path(NORMAL_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR}/src OUTPUT_VARIABLE group)
    if(SEPARATRIX_UNIT_BY_MODULE)
      string(REGEX REPLACE "/.*" "" group ${group})
    endif()
    string(REPLACE / _ group ${group})
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# The further arguments are add_library's.
function(add_library_of_ours target)
  set(root ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${root}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/src/(cli|plot|results)/[^/]*$")
  add_library(${target} ${ARGN} ${sources})
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/include PRIVATE ${root})
  target_link_libraries(${target} PRIVATE fmt::fmt OpenMP::OpenMP_CXX Threads::Threads ${CMAKE_DL_LIBS})
  # The interpreter and the constant folder must round as the devices do.
  target_compile_options(${target} PRIVATE -ffp-contract=off)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  compile_in_units(${target} ${sources})
endfunction()
add_library_of_ours(separatrix)
add_library(separatrix::separatrix ALIAS separatrix)

# For our own program and tests, which also see the private headers.
add_library(separatrix_internals INTERFACE)
target_include_directories(separatrix_internals INTERFACE .)
target_link_libraries(separatrix_internals INTERFACE separatrix fmt::fmt)
target_compile_options(separatrix_internals INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off>)

if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(cli)
endif()
