/* What a kernel may touch. Kernels are compiled with the sanitizers' instrumentation but without
 * their libraries: the compiler calls the functions below, which know a card's rules. */
#include "emulator/emulator.h"

static bool is_within(uintptr_t address, size_t size_bytes, uintptr_t start, size_t extent_bytes) {
    return address - start < extent_bytes && size_bytes <= extent_bytes - (address - start);
}

void *emulator_global(const void *memory, const char *place) {
    const emulated_arena *arena = &emulated_device_memory;
    if (!is_within((uintptr_t)memory, 1, (uintptr_t)arena->start, arena->size_bytes) &&
        !emulator_is_pinned(memory))
        emulator_fault("%s needs global memory", place);
    return (void *)memory;
}

#if EMULATOR_CHECKS_ACCESSES
#include <elf.h>

/* This library holds the static shared memory and the kernels' constants. */
extern const char library[] __asm__("__ehdr_start") __attribute__((visibility("hidden")));
static size_t library_bytes;

__attribute__((constructor)) static void measure_library(void) {
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)library;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)(library + header->e_phoff);
    for (int i = 0; i < header->e_phnum; i++)
        if (segments[i].p_type == PT_LOAD)
            library_bytes = segments[i].p_vaddr + segments[i].p_memsz;
}

static __attribute__((noinline)) void check_unusual(const void *memory, size_t size_bytes,
                                                    const char *verb) {
    const uintptr_t address = (uintptr_t)memory;
    const emulated_launch *launch = emulated_running;
    if (size_bytes == 0 || !launch ||
        is_within(address, size_bytes, (uintptr_t)launch->args, launch->kernel->args_bytes))
        return;
    const int32_t owner = emulator_owner(memory, size_bytes);
    if (owner == EMULATED_HOST && emulator_is_pinned(memory)) return;
    if (owner >= 0 && emulated_devices[launch->device].peers >> owner & 1) return;

    const char *what = owner == EMULATED_HOST ? "host memory" : "another device's memory";
    if (owner == EMULATED_INVALID) what = "outside any allocation";
    if (address - ((uintptr_t)emulated_dynamic_shared - 4096) < EMULATED_MAX_SHARED_BYTES)
        what = "outside its dynamic shared memory";
    emulator_fault("%s %zu bytes at %p, which is %s (break at emulator_fault to see where)", verb,
                   size_bytes, memory, what);
}

static inline void check(const void *memory, size_t size_bytes, const char *verb) {
    const uintptr_t address = (uintptr_t)memory;
    const size_t offset = address - (uintptr_t)emulated_device_memory.start;
    if (offset < emulated_device_memory.size_bytes) {
        const emulated_page page = emulated_device_memory.pages[offset / EMULATED_PAGE_BYTES];
        if (offset + size_bytes <= page.end && page.device == emulated_running->device) return;
    } else if (address - (uintptr_t)emulated_stacks.start < emulated_stacks.size_bytes ||
               address - (uintptr_t)library < library_bytes ||
               is_within(address, size_bytes, (uintptr_t)emulated_dynamic_shared,
                         emulated_running->shared_bytes)) {
        return;
    }
    check_unusual(memory, size_bytes, verb);
}

/* The start of what the undefined-behaviour sanitizer passes to each of its handlers. */
typedef struct source_place {
    const char *file;
    uint32_t line;
} source_place;

#define HOOK(symbol, parameters)                         \
    void hook_##symbol parameters __asm__("__" #symbol); \
    void hook_##symbol parameters
#define ACCESS_HOOKS(size)                                   \
    HOOK(asan_load##size##_noabort, (const void *memory)) {  \
        check(memory, size, "reads");                        \
    }                                                        \
    HOOK(asan_store##size##_noabort, (const void *memory)) { \
        check(memory, size, "writes");                       \
    }

ACCESS_HOOKS(1)
ACCESS_HOOKS(2)
ACCESS_HOOKS(4)
ACCESS_HOOKS(8)
ACCESS_HOOKS(16)

HOOK(asan_loadN_noabort, (const void *memory, size_t size_bytes)) {
    check(memory, size_bytes, "reads");
}

HOOK(asan_storeN_noabort, (const void *memory, size_t size_bytes)) {
    check(memory, size_bytes, "writes");
}

HOOK(asan_handle_no_return, (void)) {}

HOOK(ubsan_handle_type_mismatch_v1_abort, (const source_place *at, const void *memory)) {
    emulator_fault("%s:%u uses %p, which is not aligned for its type", at->file, at->line, memory);
}

HOOK(ubsan_handle_out_of_bounds_abort, (const source_place *at)) {
    emulator_fault("%s:%u indexes outside an array", at->file, at->line);
}

#endif
