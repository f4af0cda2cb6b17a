/* A set of texts, each with a number. All zeros is an empty one. */
#ifndef QW_READER_LEXICON_H
#define QW_READER_LEXICON_H

#include "base/span.h"
#include "base/text.h"

typedef struct qw_word {
    size_t start; /* in `bytes`, where a NUL follows it */
    size_t size_bytes;
    int64_t value;
} qw_word;

typedef struct qw_lexicon {
    qw_text bytes;
    qw_word *words; /* in the order added */
    size_t n_words;
    size_t word_capacity;
    uint32_t *slots; /* a word's place plus 1, or 0; a power of two of them, at most half used */
    size_t n_slots;
} qw_lexicon;

uint64_t qw_hash_text(qw_span text);

/* NULL if it is not there. */
qw_word *qw_lexicon_find(const qw_lexicon *lexicon, qw_span text);

/* A text that is there already keeps the lesser value. */
qw_status qw_lexicon_add(qw_lexicon *lexicon, qw_span text, int64_t value, qw_error *err);
qw_span qw_lexicon_text(const qw_lexicon *lexicon, size_t index);
void qw_lexicon_free(qw_lexicon *lexicon);

#endif
