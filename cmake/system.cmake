# What the build needs of each operating system. Sets `system_sources`, the library's files of
# src/base/posix or src/base/windows, and `system_libraries`.

if(WIN32)
    set(system_folder ${PROJECT_SOURCE_DIR}/src/base/windows)
    set(system_libraries advapi32 bcrypt ws2_32)
    # MinGW's own printf and strtod round ties as other systems' do.
    add_compile_definitions(__USE_MINGW_ANSI_STDIO=1)
    # GCC cannot align the stack for AVX there.
    add_compile_options($<$<C_COMPILER_ID:GNU>:-Wa,-muse-unaligned-vector-move>)
    add_link_options(LINKER:--stack,8388608)
else()
    set(system_folder ${PROJECT_SOURCE_DIR}/src/base/posix)
    add_compile_definitions(_POSIX_C_SOURCE=200809L _DEFAULT_SOURCE _FILE_OFFSET_BITS=64)
endif()
if(APPLE)
    find_library(QUICKWOOD_ICONV iconv REQUIRED DOC "The iconv to link")
    set(system_libraries ${QUICKWOOD_ICONV})
    add_compile_definitions(_DARWIN_C_SOURCE)
elseif(NOT WIN32)
    set(THREADS_PREFER_PTHREAD_FLAG ON)
    find_package(Threads REQUIRED)
    set(system_libraries Threads::Threads m ${CMAKE_DL_LIBS})
endif()

file(GLOB system_sources CONFIGURE_DEPENDS ${system_folder}/*.c)
list(REMOVE_ITEM system_sources ${system_folder}/program.c)

# The parts that need nothing else of the core, of which a client gets its own copy.
file(GLOB client_sources ${system_folder}/library.c ${system_folder}/path.c
     ${system_folder}/text.c ${system_folder}/thread.c)
add_library(quickwood_system OBJECT ${client_sources})
target_include_directories(quickwood_system PUBLIC src)
if(NOT WIN32 AND NOT APPLE)
    target_link_libraries(quickwood_system PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
endif()

add_library(quickwood_program OBJECT ${system_folder}/program.c)
target_include_directories(quickwood_program PUBLIC src)
