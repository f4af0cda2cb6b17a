/* Several arrays in one block of memory, which a single transfer then carries to a device.
 *
 * One function lays the arrays out, and runs twice: without a block to learn the size, and again to
 * point into the block. The addresses are only computed, so the block may be a device's. */
#ifndef QW_BASE_PACKED_H
#define QW_BASE_PACKED_H

#include <stddef.h>

typedef struct qw_packed {
    void *block;       /* or NULL, which makes every array NULL */
    size_t alignment;  /* each array's size is rounded up to a multiple of this */
    size_t size_bytes; /* so far */
} qw_packed;

/* Adds an array, and returns its place. */
static inline void *qw_packed_add(qw_packed *packed, size_t count, size_t item_bytes) {
    void *array = packed->block ? (char *)packed->block + packed->size_bytes : NULL;
    const size_t unit = packed->alignment;
    packed->size_bytes += (count * item_bytes + unit - 1) / unit * unit;
    return array;
}

/* The same for a typed pointer, which it sets. */
#define QW_PACK(packed, array, count) \
    ((array) = qw_packed_add(packed, (size_t)(count), sizeof *(array)))

#endif
