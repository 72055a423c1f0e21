# Result files and plots are the program's alone, so that the library needs neither HDF5 nor Cairo.
find_package(CLI11 2 REQUIRED)

find_package(HDF5 1.10.2 QUIET COMPONENTS C)
find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
  pkg_check_modules(Cairo QUIET IMPORTED_TARGET cairo>=1.16)
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp ../plot/*.cpp ../results/*.cpp)
add_executable(separatrix_program)
target_link_libraries(separatrix_program PRIVATE separatrix_internals CLI11::CLI11 OpenMP::OpenMP_CXX Threads::Threads)
target_compile_definitions(separatrix_program PRIVATE SEPARATRIX_VERSION="${PROJECT_VERSION}")

# Sources that start with the name need the library, and without_NAME.cpp stands in for them.
function(use_if_found name found target purpose)
  if(found)
    list(FILTER sources EXCLUDE REGEX "/without_${name}.cpp$")
    target_link_libraries(separatrix_program PRIVATE ${target})
    string(TOUPPER ${name} upper)
    set_property(TARGET separatrix_program APPEND PROPERTY FEATURES HAVE_${upper})
    message(STATUS "${name}, for ${purpose}: found")
  else()
    list(FILTER sources EXCLUDE REGEX "/${name}_[^/]*$")
    message(STATUS "${name}, for ${purpose}: not found")
  endif()
  set(sources ${sources} PARENT_SCOPE)
endfunction()
use_if_found(hdf5 "${HDF5_FOUND}" HDF5::HDF5 ".h5 files")
use_if_found(cairo "${Cairo_FOUND}" PkgConfig::Cairo "plots")

target_sources(separatrix_program PRIVATE ${sources})
set_target_properties(separatrix_program PROPERTIES OUTPUT_NAME separatrix)
compile_in_units(separatrix_program ${sources})
