cmake_minimum_required(VERSION 3.21)
project(cmac_bridge LANGUAGES CXX)

add_compile_options(-Wall -Wextra -Werror)
set(CMAC_EXAMPLE ON CACHE BOOL "")
add_subdirectory(../../clients/cpp client)

add_library(bridge SHARED bridge.cpp)
target_link_libraries(bridge PRIVATE cmac::client ${CMAKE_DL_LIBS})
# The bridge's own operator new, mutex and resolver serve the code in the bridge and no other.
target_link_options(bridge PRIVATE -Wl,-Bsymbolic)
