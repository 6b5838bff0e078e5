find_package(benchmark REQUIRED)
find_package(dnnl CONFIG QUIET)

# The library picks its instruction set at run time. The other rungs of the ladder get the same one from the compiler.
set(GESTALT_BENCH_ARCH native CACHE STRING "What -march the kernels in bench/kernels are compiled with")

file(GLOB suites CONFIGURE_DEPENDS *.cpp)
file(GLOB rungs CONFIGURE_DEPENDS kernels/*.cpp)
gestalt_program(gestalt_bench ${suites} ${rungs})
target_include_directories(gestalt_bench PRIVATE .)
target_link_libraries(gestalt_bench PRIVATE benchmark::benchmark CLI11::CLI11)
# g++ 12 warns about its own AVX-512 header where Eigen uses it.
set_source_files_properties(${rungs} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS
  "-O3;-march=${GESTALT_BENCH_ARCH};$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized;-Wno-uninitialized>")
if(GESTALT_CUDA)
  gestalt_add_card_rungs(gestalt_bench ${CMAKE_CURRENT_SOURCE_DIR})
endif()
if(dnnl_FOUND)
  target_link_libraries(gestalt_bench PRIVATE DNNL::dnnl)
  target_compile_definitions(gestalt_bench PRIVATE GESTALT_ONEDNN)
endif()

if(GESTALT_TESTS)
  add_test(NAME bench/ladder COMMAND gestalt_bench ladder n2c16h9o32k3p1 n20c64o128 c4h7w9o4k3s2d2g4 --benchmark_min_time=0.001)
  add_test(NAME bench/profile COMMAND gestalt_bench profile dense-step --kernel example)
endif()
