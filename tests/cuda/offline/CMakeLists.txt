# The card's tests and the kernel bench, for a machine that has only CUDA, CMake and a compiler. `tools/gpu-check stage`
# gathers everything else. Such a machine has the compiler that suits its nvcc, so this asks for less than the main build.

cmake_minimum_required(VERSION 3.28...4.4)
project(gestalt_gpu_check LANGUAGES CXX CUDA)

cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../../..)
set(staged ${root}/build/gpu-stage)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

set(gestalt_SOURCE_DIR ${root})
set(GESTALT_CUDA ON CACHE BOOL "")
add_library(gestalt INTERFACE)
add_library(gestalt::gestalt ALIAS gestalt)
target_include_directories(gestalt INTERFACE ${root}/include ${staged}/include)
foreach(part threads compiled cuda)
  include(${root}/cmake/${part}.cmake)
endforeach()
gestalt_add_threads(gestalt)
gestalt_add_compiled(${root}/include)

file(GLOB archives ${staged}/lib/*.a)
function(add_program target)
  add_executable(${target} ${ARGN})
  target_include_directories(${target} PRIVATE ${root}/tests ${root}/bench)
  target_compile_options(${target} PRIVATE -O2)
  target_compile_definitions(${target} PRIVATE GESTALT_SOURCE_DIR="${root}")
  target_link_libraries(${target} PRIVATE gestalt::cuda gestalt::compiled ${archives})
endfunction()

file(GLOB cases ${root}/tests/cuda/card_*.cpp)
add_program(card_tests ${cases} ${root}/tests/main.cpp)

file(GLOB suites ${root}/bench/*.cpp)
file(GLOB benchmark ${staged}/lib/libbenchmark.so.*)
add_program(card_bench ${suites})
target_link_libraries(card_bench PRIVATE ${benchmark})
gestalt_add_card_rungs(card_bench ${root}/bench)
