# gestalt::pages, for the headers that write pages and plots, and for explain. It needs gestalt::io and fmt::fmt.

find_package(OpenSSL REQUIRED COMPONENTS Crypto)  # for base64

add_library(gestalt::pages INTERFACE IMPORTED)
target_link_libraries(gestalt::pages INTERFACE gestalt::io fmt::fmt OpenSSL::Crypto)
