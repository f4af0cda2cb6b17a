# Links zlib into the core. The wheels for Linux and Windows name a static one. Any other build
# takes the system's, and needs no headers for it.

find_library(QUICKWOOD_ZLIB NAMES z libz.so.1 REQUIRED DOC "The zlib to link")
target_link_libraries(quickwood_objects PUBLIC ${QUICKWOOD_ZLIB})

# A static one's names must not take the place of the host program's zlib.
if(QUICKWOOD_ZLIB MATCHES "\\.a$" AND CMAKE_SYSTEM_NAME STREQUAL Linux)
    file(WRITE ${PROJECT_BINARY_DIR}/exports.map "{ global: qw_*; local: *; };\n")
    target_link_options(quickwood PRIVATE -Wl,--version-script=${PROJECT_BINARY_DIR}/exports.map)
endif()
