#include "base/memory.h"

#include <string.h>

#include "base/heap.h"
#include "base/system.h"

size_t qw_host_free_bytes(void) {
    return qw_system_free_bytes("");
}

qw_status qw_size_mul(size_t a, size_t b, size_t *out, qw_error *err) {
    if (!__builtin_mul_overflow(a, b, out) && *out <= PTRDIFF_MAX) return QW_OK;
    return QW_FAIL(err, QW_ERROR_MEMORY, "A size of %zu x %zu is too large to address", a, b);
}

qw_status qw_size_add(size_t a, size_t b, size_t *out, qw_error *err) {
    if (!__builtin_add_overflow(a, b, out) && *out <= PTRDIFF_MAX) return QW_OK;
    return QW_FAIL(err, QW_ERROR_MEMORY, "A size of %zu + %zu is too large to address", a, b);
}

static qw_status total_bytes(size_t count, size_t size_bytes, size_t *out, qw_error *err) {
    QW_CHECK(qw_size_mul(count, size_bytes, out, err));
    *out += *out == 0;
    return QW_OK;
}

static qw_status hand_over(void *out, void *memory, size_t size_bytes, qw_error *err) {
    if (!memory)
        return QW_FAIL(err, QW_ERROR_MEMORY, "Out of host memory: %zu bytes needed, %zu available",
                       size_bytes, qw_host_free_bytes());
    memcpy(out, &memory, sizeof memory);
    return QW_OK;
}

qw_status qw_alloc(void *out, size_t count, size_t size_bytes, bool zeroed, qw_error *err) {
    memset(out, 0, sizeof(void *));
    QW_CHECK(total_bytes(count, size_bytes, &size_bytes, err));
    return hand_over(out, qw_heap_take(size_bytes, zeroed), size_bytes, err);
}

qw_status qw_alloc_aligned(void *out, size_t count, size_t size_bytes, qw_error *err) {
    memset(out, 0, sizeof(void *));
    QW_CHECK(total_bytes(count, size_bytes, &size_bytes, err));
    return hand_over(out, qw_heap_take_aligned(size_bytes), size_bytes, err);
}

qw_status qw_duplicate(void *out, const void *items, size_t count, size_t size_bytes,
                       qw_error *err) {
    void *copy = NULL;
    const qw_status status = qw_alloc(&copy, count, size_bytes, false, err);
    if (copy && count) memcpy(copy, items, count * size_bytes);
    memcpy(out, &copy, sizeof copy);
    return status;
}

qw_status qw_resize(void *items, size_t count, size_t size_bytes, qw_error *err) {
    void *old = NULL;
    memcpy(&old, items, sizeof old);
    QW_CHECK(total_bytes(count, size_bytes, &size_bytes, err));
    return hand_over(items, qw_heap_resize(old, size_bytes), size_bytes, err);
}

qw_status qw_reserve(void *items, size_t *capacity, size_t count, size_t size_bytes,
                     qw_error *err) {
    if (*capacity > 0 && count <= *capacity) return QW_OK;
    size_t wanted = *capacity < 4 ? 8 : 2 * *capacity;
    if (wanted < count) wanted = count;
    QW_CHECK(qw_resize(items, wanted, size_bytes, err));
    *capacity = wanted;
    return QW_OK;
}

qw_status qw_string_copy(char **out, const char *text, qw_error *err) {
    return QW_DUPLICATE(out, text, strlen(text) + 1, err);
}
