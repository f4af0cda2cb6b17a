/* What each operating system has, and the few things that its compilers spell differently. */
#ifndef QW_BASE_PLATFORM_H
#define QW_BASE_PLATFORM_H

/* QW_CUDA_FILES lists where NVIDIA's driver may be, with the name of its library first.
 * QW_HAS_LIBSTDCXX is whether C++ programs lay out their objects as GCC's library does. */
#if defined(_WIN32)
#define QW_SYSTEM_NAME "Windows"
#define QW_HAS_CUDA 1
#define QW_HAS_NCCL 0
#define QW_HAS_LIBSTDCXX 0
#define QW_CUDA_FILE "nvcuda.dll"
#define QW_CUDA_FILES QW_CUDA_FILE
#elif defined(__APPLE__)
#define QW_SYSTEM_NAME "macOS"
#define QW_HAS_CUDA 0
#define QW_HAS_NCCL 0
#define QW_HAS_LIBSTDCXX 0
#define QW_CUDA_FILE ""
#define QW_CUDA_FILES QW_CUDA_FILE
#else
#define QW_SYSTEM_NAME "Linux"
#define QW_HAS_CUDA 1
#define QW_HAS_NCCL 1
#define QW_HAS_LIBSTDCXX 1
#define QW_CUDA_FILE "libcuda.so.1"
/* Under WSL a distribution's own libcuda can hide the one that works. */
#define QW_CUDA_FILES QW_CUDA_FILE, "/usr/lib/wsl/lib/" QW_CUDA_FILE
#endif

/* To MinGW's GCC, "printf" means the formats of Microsoft's oldest C library. */
#if defined(__MINGW32__) && !defined(__clang__)
#define QW_PRINTF(format_at) __attribute__((format(gnu_printf, format_at, (format_at) + 1)))
#else
#define QW_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#endif

/* zlib's numbers, which have 32 bits on Windows and 64 elsewhere. */
typedef unsigned long qw_zlib_number;

/* Marks a function that runs once, as the library is loaded. */
#define QW_AT_LOAD __attribute__((constructor))

#endif
