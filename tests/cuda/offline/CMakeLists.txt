# The card's tests and the kernel bench, for a machine that has only CUDA, CMake and a compiler. `tools/gpu-check stage`
# gathers everything else.

cmake_minimum_required(VERSION 3.22...3.31)
project(gestalt_gpu_check LANGUAGES CXX CUDA)

cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../../..)
set(staged ${root}/build/gpu-stage)
set(CMAKE_CXX_STANDARD 20)

add_library(Eigen3::Eigen INTERFACE IMPORTED)
target_include_directories(Eigen3::Eigen INTERFACE ${staged}/include)
set(GESTALT_CUDA ON CACHE BOOL "")
add_subdirectory(${root} gestalt)

function(add_program target)
  add_executable(${target} ${ARGN})
  target_include_directories(${target} PRIVATE ${root}/tests ${root}/bench)
  target_compile_options(${target} PRIVATE -O2)
  target_compile_definitions(${target} PRIVATE GESTALT_SOURCE_DIR="${root}" FMT_HEADER_ONLY)
  target_link_libraries(${target} PRIVATE gestalt::cuda gestalt::compiled ${staged}/lib/libz.a)
endfunction()

file(GLOB cases ${root}/tests/cuda/card_*.cpp)
add_program(card_tests ${cases} ${root}/tests/main.cpp)

file(GLOB suites ${root}/bench/*.cpp)
file(GLOB benchmark ${staged}/lib/libbenchmark.so.*)
add_program(card_bench ${suites})
target_link_libraries(card_bench PRIVATE ${benchmark})
gestalt_add_card_rungs(card_bench ${root}/bench)
