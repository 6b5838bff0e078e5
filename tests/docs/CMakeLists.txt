# Every example runs, and all C++ in the docs compiles.

set(scratch ${CMAKE_CURRENT_BINARY_DIR})
function(gestalt_add_example name expected)
  add_test(NAME example/${name} COMMAND example_${name} ${ARGN} WORKING_DIRECTORY ${scratch})
  set_tests_properties(example/${name} PROPERTIES PASS_REGULAR_EXPRESSION "${expected}")
endfunction()

gestalt_add_example(first_program "float32")
gestalt_add_example(lesson1_by_hand "hand -1.51331, by nudging -1.51331, by backprop -1.51331\n$")
gestalt_add_example(lesson2_engine "error at c = 1\n.*error at b = 1.5\n.*error at a = 13.5\n.* is 13.5\n$")
gestalt_add_example(lesson3_top_down "^all three agree\nall three agree\n$")
gestalt_add_example(lesson4_weights_or_input "step 0: it sees 3.*step 7: it sees 8[^\n]*\n$")
gestalt_add_example(lesson5_robust "standard: [^\n]*score -?0.0.*objects: [^\n]*score 0.[5-9][0-9]*\n$")
gestalt_add_example(lesson6_no_transport "alignment: (500|49.) of 500[^\n]* to [1-6]. degrees.*pollack[^\n]*\n$")
gestalt_add_example(mnist "test accuracy 0.(8[5-9]|9)" /usr/share/datasets/fashion-mnist)
# The consumer's test runs gradients, and tests/models/explain.cpp runs own_network.

file(GLOB_RECURSE pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*.md)
list(APPEND pages ${PROJECT_SOURCE_DIR}/README.md)
add_custom_command(OUTPUT snippets.cpp DEPENDS snippets.awk ${pages} ${example_sources} VERBATIM
  COMMAND awk -v out=snippets.cpp -f ${CMAKE_CURRENT_SOURCE_DIR}/snippets.awk ${example_sources} ${pages})
add_library(gestalt_snippets OBJECT snippets.cpp)
target_include_directories(gestalt_snippets PRIVATE .)
target_link_libraries(gestalt_snippets PRIVATE gestalt::pages gestalt::fetch gestalt::compiled)
set_target_properties(gestalt_snippets PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
