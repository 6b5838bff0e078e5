# gestalt::compiled: as gestalt::gestalt, but the CPU's kernels are compiled once, and optimised in any build type. The
# installed package uses this file too.

function(gestalt_add_compiled include_folder)
  if(TARGET gestalt::compiled)
    return()
  endif()
  add_library(gestalt_compiled STATIC EXCLUDE_FROM_ALL ${include_folder}/gestalt/compiled.cpp)
  add_library(gestalt::compiled ALIAS gestalt_compiled)
  set_target_properties(gestalt_compiled PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_definitions(gestalt_compiled PUBLIC GESTALT_COMPILED)
  target_compile_options(gestalt_compiled PRIVATE -O2 -fno-semantic-interposition)
  target_link_libraries(gestalt_compiled PUBLIC gestalt::gestalt)
endfunction()
