/* Host memory. Sizes are checked for overflow, and a failure names the bytes wanted. Everything is
 * released with qw_free(). A count of 0 still gives a pointer that is not NULL. */
#ifndef QW_BASE_MEMORY_H
#define QW_BASE_MEMORY_H

#include "base/error.h"

#define QW_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

qw_status qw_size_mul(size_t a, size_t b, size_t *out, qw_error *err);
qw_status qw_size_add(size_t a, size_t b, size_t *out, qw_error *err);

/* In these, `out` is the address of a pointer of any type; use them through the macros. */
qw_status qw_alloc(void *out, size_t count, size_t size_bytes, bool zeroed, qw_error *err);
qw_status qw_alloc_aligned(void *out, size_t count, size_t size_bytes, qw_error *err);
qw_status qw_duplicate(void *out, const void *items, size_t count, size_t size_bytes,
                       qw_error *err);
qw_status qw_resize(void *items, size_t count, size_t size_bytes, qw_error *err);
qw_status qw_reserve(void *items, size_t *capacity, size_t count, size_t size_bytes, qw_error *err);

#define QW_MALLOC(out, count, err) qw_alloc(out, (size_t)(count), sizeof **(out), false, err)
#define QW_CALLOC(out, count, err) qw_alloc(out, (size_t)(count), sizeof **(out), true, err)

/* Starts on a cache line; not zeroed. */
#define QW_MALLOC_ALIGNED(out, count, err) \
    qw_alloc_aligned(out, (size_t)(count), sizeof **(out), err)
#define QW_DUPLICATE(out, items, count, err) \
    qw_duplicate(out, items, (size_t)(count), sizeof **(out), err)

/* These keep the contents, also when they fail. QW_RESERVE grows by doubling. */
#define QW_RESIZE(items, count, err) qw_resize(items, (size_t)(count), sizeof **(items), err)
#define QW_RESERVE(items, capacity, count, err) \
    qw_reserve(items, capacity, (size_t)(count), sizeof **(items), err)

qw_status qw_string_copy(char **out, const char *text, qw_error *err);

/* What the process could still take, from the system's figures and its container's limit. */
size_t qw_host_free_bytes(void);

#endif
