gestalt_need_catch()

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(FILTER test_sources EXCLUDE REGEX "^consumer/")

gestalt_program(gestalt_tests ${test_sources})
target_include_directories(gestalt_tests PRIVATE .)
target_link_libraries(gestalt_tests PRIVATE Catch2::Catch2)
target_compile_definitions(gestalt_tests PRIVATE
  GESTALT_COMMAND="${PROJECT_BINARY_DIR}/gestalt" GESTALT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
if(TARGET gestalt_command)
  add_dependencies(gestalt_tests gestalt_command)
endif()

# The sources of one folder are compiled as one, so their helpers need distinct names.
set_target_properties(gestalt_tests PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS test_sources)
  if(source MATCHES "^([^/]+)/")
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${CMAKE_MATCH_1})
  endif()
endforeach()

# One ctest test for each file. With -#, Catch2 tags each case with its file's name.
list(REMOVE_ITEM test_sources main.cpp)
foreach(source IN LISTS test_sources)
  cmake_path(GET source STEM stem)
  cmake_path(REMOVE_EXTENSION source OUTPUT_VARIABLE name)
  add_test(NAME ${name} COMMAND gestalt_tests "-#" "[#${stem}]")
  set_tests_properties(${name} PROPERTIES FAIL_REGULAR_EXPRESSION "No tests ran")
endforeach()
