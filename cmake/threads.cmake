# OpenMP belongs to the compiler, so the installed package uses this file too, and looks again.

function(gestalt_add_threads target)
  find_package(Threads REQUIRED)
  find_package(OpenMP COMPONENTS CXX)
  target_link_libraries(${target} INTERFACE $<BUILD_INTERFACE:Threads::Threads>)
  if(OpenMP_CXX_FOUND)
    target_link_libraries(${target} INTERFACE $<BUILD_INTERFACE:OpenMP::OpenMP_CXX>)
  else()
    message(WARNING "OpenMP was not found, so Gestalt will use one core. With clang, install libomp-dev.")
  endif()
endfunction()
