gestalt_need_catch()
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)  # the server that downloads are tested against

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(FILTER test_sources EXCLUDE REGEX "^((consumer|cuda|docs|real_networks)/|main.cpp)")

add_library(gestalt_test_main OBJECT main.cpp)
gestalt_own_code(gestalt_test_main)
target_link_libraries(gestalt_test_main PUBLIC Catch2::Catch2)

gestalt_program(gestalt_tests ${test_sources})
target_include_directories(gestalt_tests PRIVATE .)
target_link_libraries(gestalt_tests PRIVATE gestalt::fetch gestalt::pages PkgConfig::webp gestalt_test_main PkgConfig::httplib)
target_compile_definitions(gestalt_tests PRIVATE
  GESTALT_COMMAND="${PROJECT_BINARY_DIR}/gestalt" GESTALT_EXAMPLES="${PROJECT_BINARY_DIR}/examples"
  GESTALT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_dependencies(gestalt_tests gestalt_command example_own_network)

# The sources of one folder are compiled as one, so their helpers need distinct names.
set_target_properties(gestalt_tests PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS test_sources)
  if(source MATCHES "^([^/]+)/")
    string(REPLACE binding models group ${CMAKE_MATCH_1})  # both need the whole library
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endif()
endforeach()

# One ctest test for each file. With -#, Catch2 tags each case with its file's name.
function(gestalt_add_tests prefix program)
  foreach(source IN LISTS ARGN)
    cmake_path(GET source STEM stem)
    cmake_path(REMOVE_EXTENSION source OUTPUT_VARIABLE name)
    add_test(NAME ${prefix}${name} COMMAND ${program} "-#" "[#${stem}]~[large]")
    set_tests_properties(${prefix}${name} PROPERTIES FAIL_REGULAR_EXPRESSION "No tests ran")
  endforeach()
endfunction()

gestalt_add_tests("" gestalt_tests ${test_sources})
add_subdirectory(cuda)
add_subdirectory(docs)

if(GESTALT_INSTALL)
  add_test(NAME consumer COMMAND ${CMAKE_COMMAND} -DCHECKOUT=${PROJECT_SOURCE_DIR} -DBUILD=${PROJECT_BINARY_DIR}
    -DWITH_CUDA=${GESTALT_CUDA}
    -DGENERATOR=${CMAKE_GENERATOR} -DCOMPILER=${CMAKE_CXX_COMPILER} -P ${CMAKE_CURRENT_SOURCE_DIR}/consumer/check.cmake)
endif()

# Built on request, for the scripts in real_networks/.
gestalt_program(gestalt_logits real_networks/logits.cpp)
gestalt_program(gestalt_inference real_networks/inference.cpp)
set_target_properties(gestalt_logits gestalt_inference PROPERTIES EXCLUDE_FROM_ALL ON)

# Never built: it puts the consumer's sources into compile_commands.json, where clang-tidy looks.
file(GLOB consumer_sources CONFIGURE_DEPENDS consumer/*.cpp)
add_library(gestalt_consumer_sources OBJECT EXCLUDE_FROM_ALL ${consumer_sources})
target_link_libraries(gestalt_consumer_sources PRIVATE gestalt::io)

# Built on request: each header compiles alone.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/include/*.hpp)
foreach(header IN LISTS headers)
  file(CONFIGURE OUTPUT alone/${header}.cpp CONTENT "#include <${header}>\n")
  list(APPEND header_sources ${CMAKE_CURRENT_BINARY_DIR}/alone/${header}.cpp)
endforeach()
add_library(gestalt_headers OBJECT EXCLUDE_FROM_ALL ${header_sources})
target_link_libraries(gestalt_headers PRIVATE gestalt::pages gestalt::fetch PkgConfig::webp)
set_target_properties(gestalt_headers PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
