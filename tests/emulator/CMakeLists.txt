# The stand-in for libcuda.so.1 or nvcuda.dll, made from the real kernel sources. It is never installed.

set(QUICKWOOD_EMULATOR_FOLDER ${PROJECT_BINARY_DIR}/emulator CACHE PATH "Where libcuda.so.1 goes")

file(GLOB_RECURSE kernels CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/*.cu kernels/*.cu)
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(emulator SHARED EXCLUDE_FROM_ALL ${sources} ${kernels})
target_include_directories(emulator PRIVATE .. ../../include ../../src)
target_link_libraries(emulator PRIVATE quickwood_system ${system_libraries})
set_target_properties(emulator PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1 LINKER_LANGUAGE C
                                          LIBRARY_OUTPUT_DIRECTORY ${QUICKWOOD_EMULATOR_FOLDER})
if(WIN32)
    set_target_properties(emulator PROPERTIES PREFIX nv SUFFIX .dll
                                              RUNTIME_OUTPUT_DIRECTORY ${QUICKWOOD_EMULATOR_FOLDER})
endif()

# A card has no type-based aliasing rules to break. The thread sanitizer cannot follow fibres, and
# has nothing to find in code that runs under one lock.
set(kernel_options -fno-strict-aliasing -fno-sanitize=thread)
set(fibre_options -fno-sanitize=thread,address)
if(QUICKWOOD_SANITIZE MATCHES address)
    list(APPEND kernel_options $<$<C_COMPILER_ID:GNU>:--param=asan-use-after-return=0>)
elseif(CMAKE_C_COMPILER_ID STREQUAL GNU AND NOT QUICKWOOD_SANITIZE)
    target_compile_definitions(emulator PRIVATE EMULATOR_CHECKS_ACCESSES)
    list(APPEND kernel_options -fsanitize=kernel-address,alignment,bounds
         -fno-sanitize-recover=alignment,bounds --param=asan-instrumentation-with-call-threshold=0
         --param=asan-stack=0 --param=asan-globals=0)
endif()
set_source_files_properties(${kernels} PROPERTIES LANGUAGE C COMPILE_OPTIONS "${kernel_options}")
set_source_files_properties(fibres.c switch.c accesses.c PROPERTIES COMPILE_OPTIONS "${fibre_options}")
