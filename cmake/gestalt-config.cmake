# find_package(gestalt) gives gestalt::gestalt; the COMPONENTS compiled, io, pages, fetch and cuda add the targets of
# those names.

foreach(gestalt_component IN LISTS gestalt_FIND_COMPONENTS)
  if(gestalt_FIND_REQUIRED_${gestalt_component} AND NOT gestalt_component MATCHES "^(compiled|io|pages|fetch|cuda)$")
    set(gestalt_FOUND FALSE)
    set(gestalt_NOT_FOUND_MESSAGE "'${gestalt_component}' is not one of compiled, io, pages, fetch and cuda")
    return()
  endif()
endforeach()

include(CMakeFindDependencyMacro)
find_dependency(Eigen3 CONFIG)
include(${CMAKE_CURRENT_LIST_DIR}/gestalt-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/threads.cmake)
gestalt_add_threads(gestalt::gestalt)

if("compiled" IN_LIST gestalt_FIND_COMPONENTS)
  include(${CMAKE_CURRENT_LIST_DIR}/compiled.cmake)
  get_target_property(gestalt_include_folder gestalt::gestalt INTERFACE_INCLUDE_DIRECTORIES)
  gestalt_add_compiled(${gestalt_include_folder})
endif()

if(("io" IN_LIST gestalt_FIND_COMPONENTS OR "pages" IN_LIST gestalt_FIND_COMPONENTS) AND NOT TARGET gestalt::io)
  find_dependency(nlohmann_json CONFIG)
  find_dependency(ZLIB)
  find_dependency(LibArchive)
  include(${CMAKE_CURRENT_LIST_DIR}/codec.cmake)
  gestalt_add_codec()
  add_library(gestalt::io INTERFACE IMPORTED)
  target_link_libraries(gestalt::io INTERFACE gestalt::gestalt nlohmann_json::nlohmann_json ZLIB::ZLIB
    LibArchive::LibArchive gestalt::codec)
endif()

if("pages" IN_LIST gestalt_FIND_COMPONENTS AND NOT TARGET gestalt::pages)
  include(${CMAKE_CURRENT_LIST_DIR}/pages.cmake)
endif()

if("fetch" IN_LIST gestalt_FIND_COMPONENTS AND NOT TARGET gestalt::fetch)
  include(${CMAKE_CURRENT_LIST_DIR}/fetch.cmake)
endif()

if("cuda" IN_LIST gestalt_FIND_COMPONENTS AND NOT TARGET gestalt::cuda)
  if(NOT EXISTS ${CMAKE_CURRENT_LIST_DIR}/gestalt-cuda-targets.cmake)
    set(gestalt_FOUND FALSE)
    set(gestalt_NOT_FOUND_MESSAGE "Gestalt was installed without its CUDA back end; build it with -DGESTALT_CUDA=ON")
    return()
  endif()
  find_dependency(CUDAToolkit)
  include(${CMAKE_CURRENT_LIST_DIR}/gestalt-cuda-targets.cmake)
endif()
