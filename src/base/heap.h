/* The system's allocator, for memory.c. Failure gives NULL. qw_free() releases every kind. */
#ifndef QW_BASE_HEAP_H
#define QW_BASE_HEAP_H

#include <stdbool.h>
#include <stddef.h>

enum { QW_CACHE_LINE_BYTES = 64 };

void *qw_heap_take(size_t size_bytes, bool zeroed);
void *qw_heap_take_aligned(size_t size_bytes); /* to a cache line, at least */
void *qw_heap_resize(void *memory, size_t size_bytes);

#endif
