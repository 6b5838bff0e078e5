# Installs the command with its weights, if it has been built, and lets cpack wrap all that is installed.

set_target_properties(gestalt_command PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS gestalt_command OPTIONAL)
install(DIRECTORY weights DESTINATION ${CMAKE_INSTALL_DATADIR}/gestalt)

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_VENDOR "The Gestalt authors")
set(CPACK_PACKAGE_CONTACT ${CPACK_PACKAGE_VENDOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS libeigen3-dev)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS
  "nlohmann-json3-dev, zlib1g-dev, libarchive-dev, libstb-dev, libexif-dev, libssl-dev, libcurl4-openssl-dev")
include(CPack)
