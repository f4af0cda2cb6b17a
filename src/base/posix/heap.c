#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* NOLINT: for madvise */
#endif
#include "base/heap.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "quickwood.h"

enum { HUGE_PAGE_BYTES = 2 << 20 };

void qw_free(void *memory) {
    free(memory);
}

void *qw_heap_take(size_t size_bytes, bool zeroed) {
    return zeroed ? calloc(size_bytes, 1) : malloc(size_bytes);
}

/* Large arrays are gathered from at random, which small pages make slow. */
void *qw_heap_take_aligned(size_t size_bytes) {
    const bool is_huge = size_bytes >= (size_t)4 * HUGE_PAGE_BYTES;
    void *memory = NULL;
    if (posix_memalign(&memory, is_huge ? HUGE_PAGE_BYTES : QW_CACHE_LINE_BYTES, size_bytes) != 0)
        return NULL;
#ifdef MADV_HUGEPAGE
    if (is_huge) (void)madvise(memory, size_bytes, MADV_HUGEPAGE);
#endif
    return memory;
}

void *qw_heap_resize(void *memory, size_t size_bytes) {
    return realloc(memory, size_bytes);
}
