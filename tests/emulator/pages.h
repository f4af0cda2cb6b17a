/* Address space from the system, which takes memory only as it is touched. */
#ifndef QW_EMULATOR_PAGES_H
#define QW_EMULATOR_PAGES_H

#include <stdbool.h>
#include <stddef.h>

/* NULL on failure. Touching pages that are not usable is a fault. */
void *emulator_take_pages(size_t size_bytes, bool is_usable);
bool emulator_protect(void *start, size_t size_bytes, bool is_usable);
void emulator_prefer_huge_pages(void *start, size_t size_bytes);

#endif
