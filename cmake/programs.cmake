# The command, the examples, the tests and the bench. A project that includes Gestalt builds none of them.

option(GESTALT_TESTS "Build the tests and the examples" ON)
option(GESTALT_BENCH "Build the kernel bench, which needs Google Benchmark" OFF)
option(GESTALT_SANITIZE "Run the library's own tests under AddressSanitizer and UBSan" OFF)
option(GESTALT_QUICK "Leave out the tests that are tagged [slow]" OFF)
option(GESTALT_WERROR "Treat warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(gestalt_warnings -Wall -Wextra -Wpedantic -Wshadow $<$<BOOL:${GESTALT_WERROR}>:-Werror>
  $<$<CXX_COMPILER_ID:Clang>:-Wno-c2y-extensions>)  # for Catch2's __COUNTER__
target_compile_options(gestalt_compiled PRIVATE ${gestalt_warnings})
set_target_properties(gestalt_compiled PROPERTIES CXX_STANDARD 20 CXX_EXTENSIONS OFF EXPORT_COMPILE_COMMANDS ON)

# Every source that uses the library parses it again, so a program's sources are compiled as one.
function(gestalt_program target)
  add_executable(${target} ${ARGN})
  gestalt_own_code(${target})
endfunction()

function(gestalt_own_code target)
  target_link_libraries(${target} PRIVATE gestalt::io gestalt::compiled)
  target_compile_options(${target} PRIVATE ${gestalt_warnings})
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CXX_FLAGS MATCHES "(^| )-O")
    target_compile_options(${target} PRIVATE -O2)
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()

include(${CMAKE_CURRENT_LIST_DIR}/fetch.cmake)
find_package(PkgConfig REQUIRED)
pkg_check_modules(webp REQUIRED IMPORTED_TARGET libwebp libwebpmux libwebpdemux)  # for io/animation.hpp

gestalt_need_cli11()
file(GLOB command_sources CONFIGURE_DEPENDS tools/gestalt/*.cpp)
gestalt_program(gestalt_command ${command_sources})
set_target_properties(gestalt_command PROPERTIES OUTPUT_NAME gestalt)
target_link_libraries(gestalt_command PRIVATE gestalt::fetch gestalt::pages PkgConfig::webp CLI11::CLI11
  $<TARGET_NAME_IF_EXISTS:gestalt::cuda>)
file(RELATIVE_PATH data_from_program ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR})
target_compile_definitions(gestalt_command PRIVATE
  GESTALT_VERSION="${PROJECT_VERSION}" GESTALT_WEIGHTS_DIR="${PROJECT_SOURCE_DIR}/weights"
  GESTALT_INSTALLED_WEIGHTS="${data_from_program}/gestalt/weights")
if(GESTALT_INSTALL)
  include(${CMAKE_CURRENT_LIST_DIR}/package.cmake)
endif()

file(GLOB example_sources CONFIGURE_DEPENDS examples/*.cpp)
foreach(source IN LISTS example_sources)
  cmake_path(GET source STEM name)
  gestalt_program(example_${name} ${source})
  target_link_libraries(example_${name} PRIVATE gestalt::pages)
  target_compile_options(example_${name} PRIVATE -O1)  # the kernels are compiled already, and students wait for this
  target_compile_definitions(example_${name} PRIVATE GESTALT_WEIGHTS_DIR="${PROJECT_SOURCE_DIR}/weights")
  set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY examples)
  if(NOT GESTALT_TESTS)
    set_target_properties(example_${name} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endforeach()

if(GESTALT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

if(GESTALT_BENCH)
  add_subdirectory(bench)
endif()
