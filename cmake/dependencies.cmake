# Each library is taken from the system if it is installed, and otherwise fetched at a pinned release.

# Fetches the sources without running their own CMake files, and sets <name>_SOURCE_DIR.
macro(gestalt_fetch_sources name repository tag)
  include(FetchContent)
  FetchContent_Declare(${name} GIT_REPOSITORY ${repository} GIT_TAG ${tag} SOURCE_SUBDIR no-cmake)
  FetchContent_MakeAvailable(${name})
endmacro()

function(gestalt_fetch_headers target name repository tag folder)
  gestalt_fetch_sources(${name} ${repository} ${tag})
  add_library(${target} INTERFACE IMPORTED)
  target_include_directories(${target} INTERFACE ${${name}_SOURCE_DIR}/${folder})
endfunction()

# Finds a package of header files, unless a parent project already has its target.
function(gestalt_need_headers package target repository tag folder)
  if(NOT TARGET ${target})
    find_package(${package} CONFIG QUIET)
  endif()
  if(NOT TARGET ${target})
    string(TOLOWER ${package} name)
    gestalt_fetch_headers(${target} ${name} ${repository} ${tag} ${folder})
  endif()
endfunction()

function(gestalt_need_eigen)
  # No version is asked for, because Eigen 5 turns down a request for 3.4.
  gestalt_need_headers(Eigen3 Eigen3::Eigen https://gitlab.com/libeigen/eigen.git 5.0.1 .)
endfunction()

function(gestalt_need_io_libraries)
  gestalt_need_headers(nlohmann_json nlohmann_json::nlohmann_json https://github.com/nlohmann/json.git v3.12.0 include)
  find_package(ZLIB REQUIRED)
  find_package(LibArchive REQUIRED)
  include(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/codec.cmake)
  if(NOT GESTALT_STB_INCLUDE_DIR)
    gestalt_fetch_sources(stb https://github.com/nothings/stb.git 8b5f1f37b5b75829fc72d38e7b5d4bcbf8a26d55)
    set(GESTALT_STB_INCLUDE_DIR ${stb_SOURCE_DIR})
  endif()
  gestalt_add_codec()
endfunction()

function(gestalt_need_cli11)
  gestalt_need_headers(CLI11 CLI11::CLI11 https://github.com/CLIUtils/CLI11.git v2.7.2 include)
endfunction()

function(gestalt_need_catch)
  include(FetchContent)
  FetchContent_Declare(Catch2 GIT_REPOSITORY https://github.com/catchorg/Catch2.git GIT_TAG v3.16.0 SYSTEM EXCLUDE_FROM_ALL
    FIND_PACKAGE_ARGS CONFIG GLOBAL)
  FetchContent_MakeAvailable(Catch2)
endfunction()
