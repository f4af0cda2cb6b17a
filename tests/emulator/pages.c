#include "emulator/pages.h"

#ifdef _WIN32
#include "base/windows/api.h"

void *emulator_take_pages(size_t size_bytes, bool is_usable) {
    return VirtualAlloc(NULL, size_bytes, MEM_RESERVE | (is_usable ? MEM_COMMIT : 0),
                        PAGE_READWRITE);
}

bool emulator_protect(void *start, size_t size_bytes, bool is_usable) {
    DWORD before = 0;
    return VirtualAlloc(start, size_bytes, MEM_COMMIT, PAGE_READWRITE) &&
           VirtualProtect(start, size_bytes, is_usable ? PAGE_READWRITE : PAGE_NOACCESS, &before);
}

void emulator_prefer_huge_pages(void *start, size_t size_bytes) {
    (void)start; /* they need a privilege */
    (void)size_bytes;
}

#else
#include <sys/mman.h>

static int protection(bool is_usable) {
    return is_usable ? PROT_READ | PROT_WRITE : PROT_NONE;
}

void *emulator_take_pages(size_t size_bytes, bool is_usable) {
    const int kind = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    void *memory = mmap(NULL, size_bytes, protection(is_usable), kind, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

bool emulator_protect(void *start, size_t size_bytes, bool is_usable) {
    return mprotect(start, size_bytes, protection(is_usable)) == 0;
}

void emulator_prefer_huge_pages(void *start, size_t size_bytes) {
    (void)madvise(start, size_bytes, MADV_HUGEPAGE);
}

#endif
