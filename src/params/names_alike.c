#include "params/names_alike.h"

static bool next_letter(qw_span *text, qw_span *letter) {
    while (text->at < text->end && (qw_is_space(*text->at) || *text->at == '_')) text->at++;
    if (text->at == text->end) return false;
    *letter = (qw_span){text->at, text->at + 1};
    text->at++;
    return true;
}

bool qw_names_alike(qw_span a, qw_span b) {
    qw_span left;
    qw_span right;
    while (next_letter(&a, &left)) {
        if (!next_letter(&b, &right) || !qw_span_same(left, right)) return false;
    }
    return !next_letter(&b, &right);
}
