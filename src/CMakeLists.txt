file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS *.cpp)
list(FILTER library_sources EXCLUDE REGEX "/src/(cli|plot|results)/[^/]*$")
add_library(separatrix ${library_sources})
add_library(separatrix::separatrix ALIAS separatrix)
target_compile_features(separatrix PUBLIC cxx_std_20)
target_include_directories(separatrix PUBLIC ${PROJECT_SOURCE_DIR}/include PRIVATE .)
target_link_libraries(separatrix PRIVATE fmt::fmt OpenMP::OpenMP_CXX Threads::Threads ${CMAKE_DL_LIBS})
# The interpreter and the constant folder must round as the devices do.
target_compile_options(separatrix PRIVATE -ffp-contract=off)
set_target_properties(separatrix PROPERTIES POSITION_INDEPENDENT_CODE ON)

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
compile_in_units(separatrix ${library_sources})

# For our own program and tests, which also see the private headers.
add_library(separatrix_internals INTERFACE)
target_include_directories(separatrix_internals INTERFACE .)
target_link_libraries(separatrix_internals INTERFACE separatrix fmt::fmt)
target_compile_options(separatrix_internals INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off>)

if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(cli)
endif()
