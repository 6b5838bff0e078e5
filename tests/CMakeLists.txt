gestalt_need_catch()
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)  # the server that downloads are tested against

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(FILTER test_sources EXCLUDE REGEX "^((consumer|cuda|differential|docs|fuzz|real_networks)/|main.cpp)")

add_library(gestalt_test_main OBJECT main.cpp)
gestalt_own_code(gestalt_test_main)
target_compile_options(gestalt_test_main PRIVATE -O0)
target_link_libraries(gestalt_test_main PUBLIC Catch2::Catch2)

# The sources of one folder are compiled as one, so their helpers need distinct names.
foreach(source IN LISTS test_sources)
  string(REGEX MATCH "^[^/]+" group ${source})
  string(REGEX REPLACE "binding|command" models group ${group})  # these need the whole library
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
endforeach()

# One ctest test for each file. With -#, Catch2 tags each case with its file's name.
function(gestalt_add_tests prefix program)
  foreach(source IN LISTS ARGN)
    cmake_path(GET source STEM stem)
    cmake_path(REMOVE_EXTENSION source OUTPUT_VARIABLE name)
    add_test(NAME ${prefix}${name} COMMAND ${program} "-#" "[#${stem}]~[large]$<$<BOOL:${GESTALT_QUICK}>:~[slow]>")
    set_tests_properties(${prefix}${name} PROPERTIES FAIL_REGULAR_EXPRESSION "No tests ran")
  endforeach()
endfunction()

function(gestalt_test_program program folders)
  list(FILTER test_sources INCLUDE REGEX "^(${folders})/")
  list(APPEND test_sources ${ARGN})
  gestalt_program(${program} ${test_sources})
  set_target_properties(${program} PROPERTIES UNITY_BUILD_MODE GROUP)
  target_include_directories(${program} PRIVATE .)
  target_link_libraries(${program} PRIVATE gestalt_test_main PkgConfig::webp)
  target_compile_options(${program} PRIVATE -O1)  # compiles in half the time
  target_compile_definitions(${program} PRIVATE GESTALT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  gestalt_add_tests("" ${program} ${test_sources})
endfunction()

set(too_slow_to_sanitize nn/fusion.cpp)
list(REMOVE_ITEM test_sources ${too_slow_to_sanitize})
gestalt_test_program(gestalt_tests "data|io|kernels|nn|ops")
if(GESTALT_SANITIZE)
  # Checked kernels are slow to compile, so all of these sources become one, which holds its own copy.
  target_sources(gestalt_tests PRIVATE ${PROJECT_SOURCE_DIR}/include/gestalt/compiled.cpp)
  set_target_properties(gestalt_tests PROPERTIES UNITY_BUILD_MODE BATCH)
  target_compile_options(gestalt_tests PRIVATE -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_link_options(gestalt_tests PRIVATE -fsanitize=address,undefined)
endif()

gestalt_test_program(gestalt_model_tests "binding|command|fetch|models" ${too_slow_to_sanitize})
target_link_libraries(gestalt_model_tests PRIVATE gestalt::fetch gestalt::pages PkgConfig::httplib)
target_compile_definitions(gestalt_model_tests PRIVATE
  GESTALT_COMMAND="${PROJECT_BINARY_DIR}/gestalt" GESTALT_EXAMPLES="${PROJECT_BINARY_DIR}/examples")
add_dependencies(gestalt_model_tests gestalt_command example_own_network)

add_subdirectory(cuda)
add_subdirectory(docs)

if(GESTALT_INSTALL)
  add_test(NAME consumer COMMAND ${CMAKE_COMMAND} -DCHECKOUT=${PROJECT_SOURCE_DIR} -DBUILD=${PROJECT_BINARY_DIR}
    -DWITH_CUDA=${GESTALT_CUDA}
    -DGENERATOR=${CMAKE_GENERATOR} -DCOMPILER=${CMAKE_CXX_COMPILER} -P ${CMAKE_CURRENT_SOURCE_DIR}/consumer/check.cmake)
endif()

# Built on request, for the scripts beside them.
gestalt_program(gestalt_logits real_networks/logits.cpp)
gestalt_program(gestalt_inference real_networks/inference.cpp)
gestalt_program(gestalt_run_ops differential/run_ops.cpp)
set_target_properties(gestalt_logits gestalt_inference gestalt_run_ops PROPERTIES EXCLUDE_FROM_ALL ON)

# Never built: it puts these sources into compile_commands.json, where clang-tidy looks.
file(GLOB other_sources CONFIGURE_DEPENDS consumer/*.cpp fuzz/*.cpp)
add_library(gestalt_other_sources OBJECT EXCLUDE_FROM_ALL ${other_sources})
target_link_libraries(gestalt_other_sources PRIVATE gestalt::io gestalt::compiled)

# Built on request: each header compiles alone.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/include/*.hpp)
foreach(header IN LISTS headers)
  file(CONFIGURE OUTPUT alone/${header}.cpp CONTENT "#include <${header}>\n")
  list(APPEND header_sources ${CMAKE_CURRENT_BINARY_DIR}/alone/${header}.cpp)
endforeach()
add_library(gestalt_headers OBJECT EXCLUDE_FROM_ALL ${header_sources})
target_link_libraries(gestalt_headers PRIVATE gestalt::pages gestalt::fetch PkgConfig::webp)
set_target_properties(gestalt_headers PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
