#include "reader/lexicon.h"

#include "base/memory.h"
#include "math/random.h"

uint64_t qw_hash_text(qw_span text) {
    uint64_t hash = qw_span_size(text);
    uint64_t word;
    for (; qw_span_size(text) > sizeof word; text.at += sizeof word) {
        memcpy(&word, text.at, sizeof word);
        hash = qw_random_bits(word, hash);
    }
    for (word = 0; text.at < text.end; text.at++) word = word << 8 | (uint8_t)*text.at;
    return qw_random_bits(word, hash);
}

qw_span qw_lexicon_text(const qw_lexicon *lexicon, size_t index) {
    const char *start = lexicon->bytes.data + lexicon->words[index].start;
    return (qw_span){start, start + lexicon->words[index].size_bytes};
}

/* The slot that has the text, or the free one where it belongs. */
static uint32_t *slot_of(const qw_lexicon *lexicon, qw_span text) {
    const size_t size_bytes = qw_span_size(text);
    for (size_t at = qw_hash_text(text);; at++) {
        uint32_t *slot = &lexicon->slots[at & (lexicon->n_slots - 1)];
        if (*slot == 0) return slot;
        const qw_span word = qw_lexicon_text(lexicon, *slot - 1);
        if (qw_span_size(word) == size_bytes && memcmp(word.at, text.at, size_bytes) == 0) {
            return slot;
        }
    }
}

qw_word *qw_lexicon_find(const qw_lexicon *lexicon, qw_span text) {
    const uint32_t slot = lexicon->n_slots > 0 ? *slot_of(lexicon, text) : 0;
    return slot > 0 ? &lexicon->words[slot - 1] : NULL;
}

static qw_status make_room(qw_lexicon *lexicon, qw_error *err) {
    if (lexicon->n_words == INT32_MAX) {
        return QW_FAIL(err, QW_ERROR_FORMAT, "A column has more than 2^31 different texts");
    }
    QW_CHECK(QW_RESERVE(&lexicon->words, &lexicon->word_capacity, lexicon->n_words + 1, err));
    if (2 * lexicon->n_words < lexicon->n_slots) return QW_OK;
    const size_t n_slots = QW_MAX(2 * lexicon->n_slots, 16);
    uint32_t *slots;
    QW_CHECK(QW_CALLOC(&slots, n_slots, err));
    qw_free(lexicon->slots);
    lexicon->slots = slots;
    lexicon->n_slots = n_slots;
    for (size_t i = 0; i < lexicon->n_words; i++) {
        *slot_of(lexicon, qw_lexicon_text(lexicon, i)) = (uint32_t)i + 1;
    }
    return QW_OK;
}

qw_status qw_lexicon_add(qw_lexicon *lexicon, qw_span text, int64_t value, qw_error *err) {
    qw_word *known = qw_lexicon_find(lexicon, text);
    if (known) {
        known->value = QW_MIN(known->value, value);
        return QW_OK;
    }
    QW_CHECK(make_room(lexicon, err));
    const qw_word word = {lexicon->bytes.size_bytes, qw_span_size(text), value};
    qw_text_append(&lexicon->bytes, text.at, word.size_bytes);
    qw_text_append(&lexicon->bytes, "", 1);
    QW_CHECK(qw_text_check(&lexicon->bytes, err));
    uint32_t *slot = slot_of(lexicon, text);
    lexicon->words[lexicon->n_words++] = word;
    *slot = (uint32_t)lexicon->n_words;
    return QW_OK;
}

void qw_lexicon_free(qw_lexicon *lexicon) {
    qw_text_free(&lexicon->bytes);
    qw_free(lexicon->words);
    qw_free(lexicon->slots);
    *lexicon = (qw_lexicon){0};
}
