# Sets `kernel_images` to the C file that holds the compiled kernels.
#
# QUICKWOOD_CUDA_ARCHS, in the environment or in the cache, says what to compile them for (see
# tools/build_kernels.py). A source release carries PTX ready-made, and uses that unless told
# otherwise, so that a C compiler is all that it needs.

set(QUICKWOOD_CUDA_ARCHS "" CACHE STRING "GPU code to build: all, ptx, native, none or numbers")
set(archs "$ENV{QUICKWOOD_CUDA_ARCHS}")
if(QUICKWOOD_CUDA_ARCHS)
    string(REPLACE ";" "," archs "${QUICKWOOD_CUDA_ARCHS}")
endif()

set(QUICKWOOD_IMAGES "" CACHE FILEPATH "What tools/build_kernels.py wrote, to use as it is")
if(QUICKWOOD_IMAGES)
    set(kernel_images ${QUICKWOOD_IMAGES})
    return()
elseif(APPLE AND NOT SKBUILD_STATE STREQUAL sdist) # which has no NVIDIA driver
    set(kernel_images ${PROJECT_BINARY_DIR}/images.c)
    file(CONFIGURE OUTPUT ${kernel_images}
         CONTENT "#include \"backend/cuda/images.h\"\nconst qw_image qw_images[] = {{0}};\n")
    return()
endif()

set(kernel_images ${PROJECT_SOURCE_DIR}/generated/images.c)
if(NOT archs AND EXISTS ${kernel_images} AND EXISTS ${PROJECT_SOURCE_DIR}/PKG-INFO)
    return()
endif()

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)
set(build_kernels ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/tools/build_kernels.py)
if(SKBUILD_STATE STREQUAL sdist)
    execute_process(COMMAND ${build_kernels} --archs ptx --output ${kernel_images}
                    COMMAND_ERROR_IS_FATAL ANY)
    return()
endif()

if(NOT archs)
    set(archs native,ptx)
endif()
set(kernel_images ${PROJECT_BINARY_DIR}/images.c)
file(GLOB_RECURSE kernel_inputs CONFIGURE_DEPENDS src/*.cu src/*.cuh src/*.h src/math/*.def)
if(QUICKWOOD_TESTS)
    file(GLOB test_kernels CONFIGURE_DEPENDS tests/emulator/kernels/*.cu)
endif()
add_custom_command(
    OUTPUT ${kernel_images}
    COMMAND ${build_kernels} --archs ${archs} --output ${kernel_images} --extra ${test_kernels}
    DEPENDS ${kernel_inputs} ${test_kernels} tools/build_kernels.py tools/nvrtc.py
    COMMENT "Compiling the GPU kernels for: ${archs}"
    VERBATIM)
