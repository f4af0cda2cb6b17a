# Links zlib into the core. The wheels name a static one (tools/build_wheels.py). Any other build
# takes the system's, and needs no headers for it.

find_library(QUICKWOOD_ZLIB NAMES z libz.so.1 REQUIRED DOC "The zlib to link")
target_link_libraries(quickwood_objects PUBLIC ${QUICKWOOD_ZLIB})

if(QUICKWOOD_ZLIB MATCHES "\\.a$") # whose names must not take the place of the host program's zlib
    file(WRITE ${PROJECT_BINARY_DIR}/exports.map "{ global: qw_*; local: *; };\n")
    target_link_options(quickwood PRIVATE -Wl,--version-script=${PROJECT_BINARY_DIR}/exports.map)
endif()
