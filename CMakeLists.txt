cmake_minimum_required(VERSION 3.20)

file(STRINGS include/quickwood.h version_line REGEX "^#define QW_VERSION ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(quickwood VERSION ${version} LANGUAGES C DESCRIPTION "Gradient-boosted trees on GPUs and CPUs")
if(MSVC)
    message(FATAL_ERROR "Quickwood needs the vector types of GCC or Clang: build it with MinGW-w64")
endif()

option(QUICKWOOD_TESTS "Add the C tests and the GPU emulator" OFF)
option(QUICKWOOD_WERROR "Treat warnings as errors" OFF)
set(QUICKWOOD_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_C_COMPILER_LAUNCHER)
    # With paths relative to the checkout, all checkouts share one cache.
    set(CMAKE_C_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${CCACHE})
endif()

include(GNUInstallDirs)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON) # so that a build can be copied to a machine with a GPU
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_compile_options(-ffp-contract=off -fno-math-errno -Wall -Wextra -Wshadow -Wstrict-prototypes
                    -Werror=implicit-function-declaration)
if(QUICKWOOD_WERROR)
    add_compile_options(-Werror)
endif()
if(QUICKWOOD_SANITIZE)
    add_compile_options(-fsanitize=${QUICKWOOD_SANITIZE} -fno-sanitize-recover=all
                        -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${QUICKWOOD_SANITIZE})
elseif(CMAKE_SYSTEM_NAME STREQUAL Linux)
    add_link_options(LINKER:-z,defs) # a missing function fails the build, not the user's import
endif()

# ---- The library ---------------------------------------------------------------------------------

include(cmake/system.cmake)
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.c)
list(FILTER core_sources EXCLUDE REGEX "/src/base/(posix|windows)/[^/]*$")
include(cmake/kernels.cmake)
add_library(quickwood_objects OBJECT ${core_sources} ${system_sources} ${kernel_images})
target_include_directories(quickwood_objects PUBLIC include src)
target_link_libraries(quickwood_objects PUBLIC ${system_libraries})
target_compile_definitions(quickwood_objects PRIVATE $<$<PLATFORM_ID:Windows>:QW_BUILDING_DLL>)

add_library(quickwood SHARED)
add_library(quickwood::quickwood ALIAS quickwood)
target_link_libraries(quickwood PRIVATE quickwood_objects)
target_include_directories(quickwood PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                            $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

include(cmake/zlib.cmake)
include(cmake/install.cmake)

foreach(client cli lgbm)
    if(EXISTS ${PROJECT_SOURCE_DIR}/clients/${client}/CMakeLists.txt)
        add_subdirectory(clients/${client})
    endif()
endforeach()

if(QUICKWOOD_TESTS)
    enable_testing()
    add_subdirectory(tests/emulator)
endif()
if(QUICKWOOD_TESTS AND CMAKE_SYSTEM_NAME STREQUAL Linux)
    add_subdirectory(tests/c)
    add_subdirectory(tests/fuzz)
    add_subdirectory(tests/nccl)
endif()
