#include "reader/text_map.h"

#include "base/memory.h"

int64_t *qw_lexicon_find(const qw_lexicon *lexicon, qw_span text) {
    const int32_t index = lexicon->texts ? qw_level_set_find(lexicon->texts, text) : -1;
    return index >= 0 ? &lexicon->values[index] : NULL;
}

qw_status qw_lexicon_add(qw_lexicon *lexicon, qw_span text, int64_t value, qw_error *err) {
    int64_t *known = qw_lexicon_find(lexicon, text);
    if (known) {
        if (value < *known) *known = value;
        return QW_OK;
    }
    if (!lexicon->texts) QW_CHECK(qw_level_set_create(QW_LEVEL_TEXT, false, &lexicon->texts, err));
    QW_CHECK(QW_RESERVE(&lexicon->values, &lexicon->capacity, lexicon->n_words + 1, err));
    QW_CHECK(qw_level_set_add(lexicon->texts, text, err));
    lexicon->values[lexicon->n_words++] = value;
    return QW_OK;
}

qw_span qw_lexicon_text(const qw_lexicon *lexicon, size_t index) {
    return qw_span_of(lexicon->texts->values[index]);
}

void qw_lexicon_free(qw_lexicon *lexicon) {
    qw_level_set_free(lexicon->texts);
    qw_free(lexicon->values);
    *lexicon = (qw_lexicon){0};
}
