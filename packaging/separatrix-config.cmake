# Defines separatrix::shared, and separatrix::static if {fmt} is there. separatrix::separatrix is the first of
# these, unless the component `static` is asked for.
include(${CMAKE_CURRENT_LIST_DIR}/separatrix-shared.cmake)
set(separatrix_shared_FOUND TRUE)

find_package(fmt QUIET)
set(separatrix_static_FOUND ${fmt_FOUND})
if(separatrix_static_FOUND)
  include(${CMAKE_CURRENT_LIST_DIR}/separatrix-static.cmake)
endif()

set(separatrix_default shared)
foreach(separatrix_component IN LISTS separatrix_FIND_COMPONENTS)
  if(separatrix_${separatrix_component}_FOUND)
    set(separatrix_default ${separatrix_component})
  elseif(separatrix_FIND_REQUIRED_${separatrix_component})
    set(separatrix_FOUND FALSE)
    set(separatrix_NOT_FOUND_MESSAGE
        "There is no component '${separatrix_component}'. There are 'shared', and 'static', which needs {fmt}.")
    return()
  endif()
endforeach()

if(NOT TARGET separatrix::separatrix)
  add_library(separatrix::separatrix INTERFACE IMPORTED)
  target_link_libraries(separatrix::separatrix INTERFACE separatrix::${separatrix_default})
endif()
