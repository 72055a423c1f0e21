# A user's project. It finds an installed copy, or fetches the repository that SEPARATRIX_URL names.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

if(SEPARATRIX_URL)
  include(FetchContent)
  FetchContent_Declare(separatrix GIT_REPOSITORY ${SEPARATRIX_URL} GIT_TAG ${SEPARATRIX_TAG})
  FetchContent_MakeAvailable(separatrix)
else()
  find_package(separatrix 0.1 REQUIRED COMPONENTS ${SEPARATRIX_KIND})
endif()

add_executable(sweep sweep.cpp)
target_link_libraries(sweep PRIVATE separatrix::separatrix)
