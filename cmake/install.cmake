include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_DATADIR}/cmake/gestalt)
write_basic_package_version_file(gestalt-config-version.cmake COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)

install(DIRECTORY include/gestalt TYPE INCLUDE)
install(TARGETS gestalt EXPORT gestalt-targets)
install(EXPORT gestalt-targets NAMESPACE gestalt:: DESTINATION ${package_folder})
if(GESTALT_CUDA)
  install(TARGETS gestalt_cuda EXPORT gestalt-cuda-targets)
  install(EXPORT gestalt-cuda-targets NAMESPACE gestalt:: DESTINATION ${package_folder})
endif()
install(FILES cmake/gestalt-config.cmake cmake/codec.cmake cmake/compiled.cmake cmake/fetch.cmake cmake/pages.cmake
  cmake/threads.cmake ${PROJECT_BINARY_DIR}/gestalt-config-version.cmake
  DESTINATION ${package_folder})
install(FILES LICENSE TYPE DOC)
