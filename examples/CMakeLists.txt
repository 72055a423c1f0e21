file(GLOB examples CONFIGURE_DEPENDS *.cpp)
foreach(source ${examples})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE separatrix::separatrix)
  # Each example checks its own result.
  add_test(NAME Example.${name} COMMAND ${name})
  set_tests_properties(Example.${name} PROPERTIES ENVIRONMENT SEPARATRIX_CACHE=${PROJECT_BINARY_DIR}/cache)
endforeach()
