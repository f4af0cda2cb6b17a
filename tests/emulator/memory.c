/* Device and pinned memory. */
#include <stdlib.h>
#include <string.h>

#include "emulator/emulator.h"
#include "emulator/pages.h"

#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(memory, size_bytes) ((void)(memory), (void)(size_bytes))
#define ASAN_UNPOISON_MEMORY_REGION(memory, size_bytes) ((void)(memory), (void)(size_bytes))
#endif

#define DEVICE_ARENA_BYTES ((size_t)32 << 30)
#define PINNED_ARENA_BYTES ((size_t)4 << 30)
#define HUGE_PAGE_BYTES ((size_t)2 << 20)

typedef struct emulated_allocation {
    struct emulated_allocation *next; /* at a higher address */
    size_t first_page;
    size_t n_pages; /* with the one that follows */
    size_t size_bytes;
    qw_cu_context *device; /* NULL for pinned memory that a reset has destroyed */
} allocation;

emulated_arena emulated_device_memory, emulated_pinned_memory;
static bool is_open;

void emulator_allow(void *memory, size_t size_bytes) {
    ASAN_UNPOISON_MEMORY_REGION(memory, size_bytes);
}

void emulator_forbid(void *memory, size_t size_bytes) {
    ASAN_POISON_MEMORY_REGION(memory, size_bytes);
}

void *emulator_map(size_t size_bytes) {
    return emulator_take_pages(size_bytes, true);
}

static bool protect(const emulated_arena *arena, bool is_usable) {
    const size_t used_bytes = arena->used_pages * EMULATED_PAGE_BYTES;
    const size_t size_bytes = (used_bytes / HUGE_PAGE_BYTES + 1) * HUGE_PAGE_BYTES;
    if (arena->start && !emulator_protect(arena->start, size_bytes, is_usable)) return false;
    if (arena == &emulated_device_memory) return true;
    for (const allocation *block = arena->allocations; block; block = block->next)
        if (!block->device)
            (void)emulator_protect(arena->start + block->first_page * EMULATED_PAGE_BYTES,
                                   block->n_pages * EMULATED_PAGE_BYTES, false);
    return true;
}

void emulator_open_memory(void) {
    if (!is_open) is_open = protect(&emulated_device_memory, true);
}

void emulator_close_memory(void) {
    if (is_open) is_open = !protect(&emulated_device_memory, false);
}

/* Huge pages make opening and closing cheap. */
static bool reserve(emulated_arena *arena, size_t size_bytes) {
    if (arena->start) return true;
    if (!arena->pages)
        arena->pages = emulator_map(size_bytes / EMULATED_PAGE_BYTES * sizeof *arena->pages);
    char *start =
        arena->pages ? emulator_take_pages(size_bytes + 2 * HUGE_PAGE_BYTES, false) : NULL;
    if (!start) return false;
    arena->start = start + (HUGE_PAGE_BYTES - (uintptr_t)start % HUGE_PAGE_BYTES);
    arena->size_bytes = size_bytes;
    emulator_prefer_huge_pages(arena->start, size_bytes);
    return true;
}

static void label(emulated_arena *arena, const allocation *block, emulated_page page) {
    for (size_t i = 0; i + 1 < block->n_pages; i++) arena->pages[block->first_page + i] = page;
}

static qw_cu_result allocate(emulated_arena *arena, size_t size_bytes, void **out) {
    if (size_bytes == 0) return QW_CU_INVALID_VALUE;
    if (emulated.fail_alloc > 0 && --emulated.fail_alloc == 0) return QW_CU_OUT_OF_MEMORY;
    allocation block = {.first_page = 1,
                        .n_pages = (size_bytes - 1) / EMULATED_PAGE_BYTES + 2,
                        .size_bytes = size_bytes,
                        .device = emulator_current()};
    allocation **link = &arena->allocations;
    for (; *link && (*link)->first_page < block.first_page + block.n_pages; link = &(*link)->next)
        block.first_page = (*link)->first_page + (*link)->n_pages;
    const size_t end_page = block.first_page + block.n_pages;
    if (end_page > arena->size_bytes / EMULATED_PAGE_BYTES) return QW_CU_OUT_OF_MEMORY;
    if (end_page > arena->used_pages) arena->used_pages = end_page;
    is_open |= arena == &emulated_device_memory;
    allocation *made = protect(arena, true) ? malloc(sizeof *made) : NULL;
    if (!made) return QW_CU_OUT_OF_MEMORY;
    block.next = *link;
    *made = block;
    *link = made;

    const size_t offset = block.first_page * EMULATED_PAGE_BYTES;
    label(arena, &block, (emulated_page){offset + size_bytes, (uint8_t)block.device->number});
    *out = arena->start + offset;
    emulator_forbid(*out, block.n_pages * EMULATED_PAGE_BYTES);
    emulator_allow(*out, size_bytes);
    memset(*out, EMULATED_POISON, size_bytes);
    block.device->allocations++;
    return QW_CU_OK;
}

/* Like the driver, this waits for work that may use the memory. */
static qw_cu_result release(emulated_arena *arena, void *memory) {
    allocation **link = &arena->allocations;
    while (*link && arena->start + (*link)->first_page * EMULATED_PAGE_BYTES != memory)
        link = &(*link)->next;
    allocation *block = *link;
    if (!block || !block->device)
        return emulator_refuse(QW_CU_INVALID_VALUE, "freeing %p, not allocated", memory);
    emulator_finish(block->device);
    label(arena, block, (emulated_page){0});
    emulator_forbid(memory, block->n_pages * EMULATED_PAGE_BYTES);
    if (arena == &emulated_device_memory)
        block->device->used_bytes -= (int64_t)block->size_bytes;
    else
        block->device->pinned_bytes -= (int64_t)block->size_bytes;
    *link = block->next;
    free(block);
    return QW_CU_OK;
}

/* Pinned pages stay reserved and out of reach, so that a stale pointer to them always shows. */
void emulator_release_all(const qw_cu_context *device) {
    for (allocation *block = emulated_device_memory.allocations, *next; block; block = next) {
        next = block->next;
        char *memory = emulated_device_memory.start + block->first_page * EMULATED_PAGE_BYTES;
        if (block->device == device) (void)release(&emulated_device_memory, memory);
    }
    for (allocation *block = emulated_pinned_memory.allocations; block; block = block->next) {
        if (block->device != device) continue;
        block->device->pinned_bytes -= (int64_t)block->size_bytes;
        block->device = NULL;
        label(&emulated_pinned_memory, block, (emulated_page){0});
    }
    (void)protect(&emulated_pinned_memory, true);
}

static size_t unused_bytes(const qw_cu_context *device) {
    const int64_t left = (emulated.memory_mb << 20) - device->used_bytes;
    return left > 0 ? (size_t)left : 0;
}

qw_cu_result cuMemAlloc_v2(void **memory, size_t size_bytes) {
    ENTER(NEEDS_CONTEXT);
    qw_cu_context *device = emulator_current();
    if (size_bytes > unused_bytes(device) || !reserve(&emulated_device_memory, DEVICE_ARENA_BYTES))
        return QW_CU_OUT_OF_MEMORY;
    const qw_cu_result result = allocate(&emulated_device_memory, size_bytes, memory);
    if (result == QW_CU_OK) device->used_bytes += (int64_t)size_bytes;
    if (device->used_bytes > device->peak_bytes) device->peak_bytes = device->used_bytes;
    return result;
}

qw_cu_result cuMemFree_v2(void *memory) {
    ENTER(NEEDS_TO_RELEASE);
    return release(&emulated_device_memory, memory);
}

qw_cu_result cuMemHostAlloc(void **memory, size_t size_bytes, unsigned flags) {
    ENTER(NEEDS_CONTEXT);
    (void)flags;
    if (!reserve(&emulated_pinned_memory, PINNED_ARENA_BYTES)) return QW_CU_OUT_OF_MEMORY;
    const qw_cu_result result = allocate(&emulated_pinned_memory, size_bytes, memory);
    if (result == QW_CU_OK) emulator_current()->pinned_bytes += (int64_t)size_bytes;
    return result;
}

qw_cu_result cuMemFreeHost(void *memory) {
    ENTER(NEEDS_TO_RELEASE);
    return release(&emulated_pinned_memory, memory);
}

qw_cu_result cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes) {
    ENTER(NEEDS_CONTEXT);
    *free_bytes = unused_bytes(emulator_current()) / (emulated.integrated ? 1000 : 1);
    *total_bytes = (size_t)emulated.memory_mb << 20;
    return QW_CU_OK;
}

bool emulator_is_pinned(const void *memory) {
    const emulated_arena *arena = &emulated_pinned_memory;
    return (uintptr_t)memory - (uintptr_t)arena->start < arena->size_bytes;
}

int32_t emulator_owner(const void *memory, size_t size_bytes) {
    const bool is_pinned = emulator_is_pinned(memory);
    const emulated_arena *arena = is_pinned ? &emulated_pinned_memory : &emulated_device_memory;
    const size_t offset = (uintptr_t)memory - (uintptr_t)arena->start;
    if (offset >= arena->size_bytes) return memory ? EMULATED_HOST : EMULATED_INVALID;
    const emulated_page page = arena->pages[offset / EMULATED_PAGE_BYTES];
    const size_t end = page.end;
    if (offset >= end || size_bytes > end - offset) return EMULATED_INVALID;
    return is_pinned ? EMULATED_HOST : (int32_t)page.device;
}

qw_cu_result cuPointerGetAttribute(void *value, int attribute, const void *memory) {
    ENTER(NEEDS_INIT);
    const int32_t owner = emulator_owner(memory, 1);
    if (owner < 0 || attribute != QW_CU_POINTER_DEVICE) return QW_CU_INVALID_VALUE;
    memcpy(value, &owner, sizeof owner);
    return QW_CU_OK;
}
