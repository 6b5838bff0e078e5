# The card's tests are compiled once. They run on the host under the shim, and on a real card by tools/gpu-check.

file(GLOB card_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} card_*.cpp)
add_library(gestalt_card_cases OBJECT ${card_tests})
gestalt_own_code(gestalt_card_cases)
target_compile_options(gestalt_card_cases PRIVATE -O1)  # compiles in half the time
target_include_directories(gestalt_card_cases PRIVATE ..)
target_compile_definitions(gestalt_card_cases PRIVATE GESTALT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(gestalt_card_cases PRIVATE Catch2::Catch2)

# The back end's own sources, as plain C++. Fibers switch stacks behind AddressSanitizer's back, so it checks all
# memory but those.
find_package(Boost CONFIG REQUIRED COMPONENTS context)
set(GESTALT_SHIM_KERNELS "" CACHE PATH "A folder with changed copies of the back end's headers, for break_kernels")
file(GLOB shim_sources CONFIGURE_DEPENDS shim/*.cpp)
file(GLOB cuda_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/gestalt/kernels/cuda/*.cu)
foreach(source IN LISTS cuda_sources)
  cmake_path(GET source STEM name)
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "#include <gestalt/kernels/cuda/${name}.cu>\n")
  list(APPEND shim_sources ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
endforeach()
add_library(gestalt_shim OBJECT ${shim_sources})
gestalt_own_code(gestalt_shim)
set_target_properties(gestalt_shim PROPERTIES UNITY_BUILD OFF)
target_include_directories(gestalt_shim BEFORE PRIVATE shim ${GESTALT_SHIM_KERNELS})
target_compile_options(gestalt_shim PRIVATE -O1 -fsanitize=address,alignment -fno-sanitize-recover=all -Wno-unknown-pragmas
  $<IF:$<CXX_COMPILER_ID:GNU>,--param=asan-stack=0,SHELL:-mllvm\ -asan-stack=0>)
target_link_options(gestalt_shim INTERFACE -fsanitize=address,alignment)
target_link_libraries(gestalt_shim PUBLIC Boost::context)

add_executable(gestalt_shim_tests)
target_link_libraries(gestalt_shim_tests PRIVATE gestalt_card_cases gestalt_shim gestalt_test_main gestalt::io)
gestalt_add_tests(shim/ gestalt_shim_tests ${card_tests})

function(gestalt_add_machine machine cases expected)
  add_test(NAME shim/${machine} COMMAND gestalt_shim_tests ${cases})
  set_tests_properties(shim/${machine} PROPERTIES ENVIRONMENT GESTALT_SHIM=${machine} PASS_REGULAR_EXPRESSION ${expected})
endfunction()

gestalt_add_machine(turing "random convolutions*" "All tests passed")
gestalt_add_machine(too-old "a tensor on the card*" "7.5 is the")
gestalt_add_machine(no-card "a tensor on the card*" "finds no NVIDIA card")
gestalt_add_machine(old-driver "a tensor on the card*" "driver is for CUDA 11")
gestalt_add_machine(no-driver "a tensor on the card*" "no NVIDIA driver")

if(GESTALT_CUDA)
  add_executable(gestalt_card_tests)
  target_link_libraries(gestalt_card_tests PRIVATE gestalt_card_cases gestalt::cuda gestalt_test_main gestalt::io)
  # With its cards hidden, any machine must give one of the errors above.
  add_test(NAME cuda/unavailable COMMAND gestalt_card_tests "a tensor on the card*")
  set_tests_properties(cuda/unavailable PROPERTIES ENVIRONMENT CUDA_VISIBLE_DEVICES=-1
    PASS_REGULAR_EXPRESSION "device cuda is not available")
endif()
