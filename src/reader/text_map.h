/* A set of texts, each with a number. All zeros is an empty one. */
#ifndef QW_READER_TEXT_MAP_H
#define QW_READER_TEXT_MAP_H

#include "input/levels.h"

typedef struct qw_lexicon {
    qw_level_set *texts; /* in the order added */
    int64_t *values;
    size_t n_words;
    size_t capacity;
} qw_lexicon;

/* The text's number, or NULL if it is not there. */
int64_t *qw_lexicon_find(const qw_lexicon *lexicon, qw_span text);

/* A text that is there already keeps the lesser number. */
qw_status qw_lexicon_add(qw_lexicon *lexicon, qw_span text, int64_t value, qw_error *err);

/* It ends in a NUL. */
qw_span qw_lexicon_text(const qw_lexicon *lexicon, size_t index);
void qw_lexicon_free(qw_lexicon *lexicon);

#endif
