/* Windows' aligned blocks need a free() of their own. So every block here starts a little way into
 * one of malloc(), and the byte before it says how far. */
#include "base/heap.h"

#include <stdlib.h>

#include "quickwood.h"

enum { USUAL_ALIGNMENT = 16 };

static void *enter(unsigned char *block, size_t offset) {
    if (!block) return NULL;
    block[offset - 1] = (unsigned char)offset;
    return block + offset;
}

static size_t offset_of(const unsigned char *memory) {
    return memory[-1];
}

void qw_free(void *memory) {
    if (memory) free((unsigned char *)memory - offset_of(memory));
}

void *qw_heap_take(size_t size_bytes, bool zeroed) {
    size_bytes += USUAL_ALIGNMENT;
    return enter(zeroed ? calloc(size_bytes, 1) : malloc(size_bytes), USUAL_ALIGNMENT);
}

void *qw_heap_take_aligned(size_t size_bytes) {
    unsigned char *block = malloc(size_bytes + QW_CACHE_LINE_BYTES);
    return enter(block, QW_CACHE_LINE_BYTES - (uintptr_t)block % QW_CACHE_LINE_BYTES);
}

void *qw_heap_resize(void *memory, size_t size_bytes) {
    if (!memory) return qw_heap_take(size_bytes, false);
    const size_t offset = offset_of(memory);
    return enter(realloc((unsigned char *)memory - offset, size_bytes + offset), offset);
}
