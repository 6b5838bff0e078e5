# gestalt::fetch, for the headers that download data sets and networks.

find_package(CURL REQUIRED)
find_package(LibArchive REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)

add_library(gestalt::fetch INTERFACE IMPORTED)
target_link_libraries(gestalt::fetch INTERFACE gestalt::gestalt CURL::libcurl LibArchive::LibArchive OpenSSL::Crypto)
