# gestalt::pages, for the headers that write pages and plots, and for explain. It needs gestalt::io.

find_package(OpenSSL REQUIRED COMPONENTS Crypto)  # for base64

add_library(gestalt::pages INTERFACE IMPORTED)
target_link_libraries(gestalt::pages INTERFACE gestalt::io OpenSSL::Crypto)
