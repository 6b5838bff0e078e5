cmake_minimum_required(VERSION 4.4)
project(gestalt VERSION 0.1.0 DESCRIPTION "An autodiff library, and three models of top-down vision" LANGUAGES CXX)

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16
   OR CMAKE_CXX_COMPILER_ID STREQUAL Clang AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 22)
  message(FATAL_ERROR "Gestalt needs GCC 16 or Clang 22, and ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}. "
    "Name a newer one in CXX, and start from an empty build folder.")
endif()
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

option(GESTALT_PAGES "Define gestalt::pages, for explain and plots, and with it gestalt::io" ${PROJECT_IS_TOP_LEVEL})
option(GESTALT_IO "Define gestalt::io, for pictures, weights and IDX" ${GESTALT_PAGES})
option(GESTALT_INSTALL "Install the headers and the CMake package" ${PROJECT_IS_TOP_LEVEL})

include(GNUInstallDirs)
include(cmake/dependencies.cmake)

add_library(gestalt INTERFACE)
add_library(gestalt::gestalt ALIAS gestalt)
target_compile_features(gestalt INTERFACE cxx_std_20)  # nvcc reads these headers too, and knows no later standard
target_include_directories(gestalt INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
gestalt_need_eigen()
target_link_libraries(gestalt INTERFACE Eigen3::Eigen)
include(cmake/threads.cmake)
gestalt_add_threads(gestalt)

include(cmake/compiled.cmake)
gestalt_add_compiled(${PROJECT_SOURCE_DIR}/include)

if(GESTALT_IO OR GESTALT_PAGES)
  add_library(gestalt_io INTERFACE)
  add_library(gestalt::io ALIAS gestalt_io)
  gestalt_need_io_libraries()
  target_link_libraries(gestalt_io INTERFACE gestalt nlohmann_json::nlohmann_json ZLIB::ZLIB LibArchive::LibArchive
    gestalt::codec)
endif()

if(GESTALT_PAGES)
  include(cmake/pages.cmake)
  set_target_properties(gestalt::pages PROPERTIES IMPORTED_GLOBAL ON)
endif()

include(cmake/cuda.cmake)

if(GESTALT_INSTALL)
  include(cmake/install.cmake)
endif()

if(PROJECT_IS_TOP_LEVEL AND TARGET gestalt::pages)
  include(cmake/programs.cmake)
endif()
