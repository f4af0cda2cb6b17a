/* What the texts that a long column repeats are read as, so that each is worked out only once. */
#ifndef QW_INPUT_TEXT_MEMO_H
#define QW_INPUT_TEXT_MEMO_H

#include <string.h>

#include "base/span.h"

enum { QW_MEMO_BITS = 12, QW_MEMO_WHOLE_BYTES = 16 };

/* The two ends of a text, which overlap in a short one. All zeros is an empty slot. */
typedef struct qw_memo_slot {
    uint64_t head;
    uint64_t tail;
    qw_span text; /* borrowed */
    double value;
} qw_memo_slot;

/* A text has two slots to choose from, and is not kept if both are taken. */
typedef struct qw_text_memo {
    qw_memo_slot slots[(1 << QW_MEMO_BITS) + 1];
} qw_text_memo;

static inline qw_memo_slot qw_memo_key(qw_span text) {
    const size_t size = qw_span_size(text);
    qw_memo_slot key = {.text = text};
    if (size >= 8) {
        memcpy(&key.head, text.at, 8);
        memcpy(&key.tail, text.end - 8, 8);
    } else if (size >= 4) {
        memcpy(&key.head, text.at, 4);
        memcpy(&key.tail, text.end - 4, 4);
    } else if (size > 0) {
        key.head = (uint8_t)text.at[0] | (uint64_t)(uint8_t)text.at[size / 2] << 8;
        key.tail = (uint8_t)text.end[-1];
    }
    return key;
}

/* The slot that holds the key's text, or else an empty one for it, or NULL. */
static inline qw_memo_slot *qw_memo_slot_of(qw_text_memo *memo, qw_memo_slot key) {
    const uint64_t odd = 0x9E3779B97F4A7C15U;
    const size_t size = qw_span_size(key.text);
    const uint64_t mixed = (key.head + size) * odd;
    const uint64_t hash = (mixed ^ mixed >> 32 ^ key.tail) * odd;
    qw_memo_slot *first = &memo->slots[hash >> (64 - QW_MEMO_BITS)];
    for (qw_memo_slot *slot = first; slot < first + 2; slot++) {
        if (!slot->text.at) return slot;
        if (slot->head == key.head && slot->tail == key.tail && qw_span_size(slot->text) == size &&
            (size <= QW_MEMO_WHOLE_BYTES || memcmp(slot->text.at, key.text.at, size) == 0))
            return slot;
    }
    return NULL;
}

#endif
