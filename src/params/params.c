/* From "key=value" text to qw_params. Only the given texts are ever carried over: every other
 * member is worked out again from them, so no rule is applied twice. */
#include "params/params.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/number.h"
#include "params/table.h"

typedef struct pair {
    qw_span key;
    qw_span value; /* without its quotes */
    bool has_value;
    bool escaped; /* it stood in double quotes */
} pair;

/* The pair that holds for each parameter. */
typedef struct winners {
    pair pairs[QW_N_PARAMS];
    int32_t precedences[QW_N_PARAMS];
    bool found[QW_N_PARAMS];
} winners;

static qw_span cut_word(qw_span *text, char stop) {
    qw_span word = {text->at, text->at};
    while (word.end < text->end && !qw_is_space(*word.end) && *word.end != stop) word.end++;
    text->at = word.end;
    return word;
}

static qw_span unquote(qw_span span) {
    while (span.at < span.end && (*span.at == '\'' || *span.at == '"')) span.at++;
    while (span.at < span.end && (span.end[-1] == '\'' || span.end[-1] == '"')) span.end--;
    return span;
}

static bool is_escape(const char *at, const char *end) {
    return *at == '\\' && at + 1 < end && (at[1] == '"' || at[1] == '\\');
}

/* False at the end of the text, or with an error in `*status`. */
static bool next_pair(qw_span *text, pair *out, qw_status *status, qw_error *err) {
    *text = qw_span_trim(*text);
    if (text->at == text->end) return false;
    *out = (pair){.key = unquote(cut_word(text, '='))};
    out->has_value = qw_span_skip(text, "=");
    out->escaped = qw_span_skip(text, "\"");
    if (!out->escaped) {
        out->value = unquote(cut_word(text, ' '));
        return true;
    }
    out->value.at = text->at;
    while (text->at < text->end && *text->at != '"') {
        text->at += is_escape(text->at, text->end) ? 2 : 1;
    }
    out->value.end = text->at;
    if (qw_span_skip(text, "\"")) return true;
    *status = QW_FAIL(err, QW_ERROR_ARGUMENT, "The value of %.*s opens a quote and never closes it",
                      QW_SPAN(out->key));
    return false;
}

static qw_status copy_value(char **out, const pair *from, qw_error *err) {
    QW_CHECK(qw_span_copy(out, from->value, err));
    if (!from->escaped) return QW_OK;
    char *to = *out;
    for (const char *at = from->value.at; at < from->value.end; at++) {
        at += is_escape(at, from->value.end);
        *to++ = *at;
    }
    *to = '\0';
    return QW_OK;
}

static bool has_capital(qw_span key) {
    while (key.at < key.end && (*key.at < 'A' || *key.at > 'Z')) key.at++;
    return key.at < key.end;
}

/* A main name beats an alias, and the first use of a name beats the later ones. */
static qw_status choose_pairs(qw_span text, winners *chosen, qw_error *err) {
    qw_status status = QW_OK;
    pair next;
    while (next_pair(&text, &next, &status, err)) {
        qw_param_id id;
        int32_t precedence;
        const bool is_known = qw_param_find(next.key, &id, &precedence);
        /* Clients act on some parameters themselves, and know them only in small letters. */
        if (!is_known || has_capital(next.key)) QW_CHECK(qw_param_check_unknown(next.key, err));
        if (!is_known) continue;
        if (!next.has_value) {
            return QW_FAIL(err, QW_ERROR_ARGUMENT,
                           "Parameter %.*s has no value: write %.*s=VALUE, without spaces",
                           QW_SPAN(next.key), QW_SPAN(next.key));
        }
        if (next.value.at == next.value.end) precedence = INT32_MAX;
        if (chosen->found[id] && chosen->precedences[id] <= precedence) continue;
        chosen->found[id] = true;
        chosen->precedences[id] = precedence;
        chosen->pairs[id] = next;
    }
    return status;
}

static void warn_of_pairs(qw_span text, const winners *chosen, int32_t verbosity) {
    qw_status status = QW_OK;
    pair next;
    while (verbosity >= 0 && next_pair(&text, &next, &status, NULL)) {
        qw_param_id id;
        int32_t precedence;
        if (!qw_param_find(next.key, &id, &precedence)) {
            qw_log(verbosity, QW_LOG_WARNING, "Unknown parameter: %.*s", QW_SPAN(next.key));
            continue;
        }
        const pair *winner = &chosen->pairs[id];
        if (next.value.at == next.value.end || qw_span_same(next.value, winner->value)) continue;
        qw_log(verbosity, QW_LOG_WARNING, "%.*s=%.*s will be ignored. Current value: %s=%.*s",
               QW_SPAN(next.key), QW_SPAN(next.value), qw_param_table[id].name,
               QW_SPAN(winner->value));
    }
}

static qw_status fill(qw_params *params, const char *const *inherited, const winners *chosen,
                      qw_error *err) {
    for (qw_param_id id = 0; id < QW_N_PARAMS; id++) {
        char **given = &params->given[id];
        if (chosen && chosen->found[id]) {
            const pair *winner = &chosen->pairs[id];
            if (winner->value.at < winner->value.end) QW_CHECK(copy_value(given, winner, err));
        } else if (inherited && inherited[id]) {
            QW_CHECK(qw_string_copy(given, inherited[id], err));
        }
        const char *text = *given ? *given : qw_param_table[id].default_value;
        QW_CHECK(qw_value_parse(params, id, text, err));
    }
    return qw_params_derive(params, err);
}

static qw_status build(const char *const *inherited, const winners *chosen, qw_params **out,
                       qw_error *err) {
    *out = NULL;
    QW_CHECK(QW_CALLOC(out, 1, err));
    const qw_status status = fill(*out, inherited, chosen, err);
    if (status != QW_OK) {
        qw_params_free(*out);
        *out = NULL;
    }
    return status;
}

static qw_status parse(const qw_params *base, const char *text, bool warn, qw_params **out,
                       qw_error *err) {
    const qw_span span = qw_span_of(text ? text : "");
    winners chosen = {0};
    *out = NULL;
    QW_CHECK(choose_pairs(span, &chosen, err));
    QW_CHECK(build(base ? (const char *const *)base->given : NULL, &chosen, out, err));
    if (warn) {
        warn_of_pairs(span, &chosen, (*out)->verbosity);
        qw_params_advise(*out, chosen.found);
    }
    return QW_OK;
}

qw_status qw_params_parse(const char *text, qw_params **out, qw_error *err) {
    return parse(NULL, text, true, out, err);
}

qw_status qw_params_parse_quietly(const char *text, qw_params **out, qw_error *err) {
    return parse(NULL, text, false, out, err);
}

qw_status qw_params_update(const qw_params *base, const char *text, qw_params **out,
                           qw_error *err) {
    return parse(base, text, true, out, err);
}

qw_status qw_params_update_quietly(const qw_params *base, const char *text, qw_params **out,
                                   qw_error *err) {
    return parse(base, text, false, out, err);
}

qw_status qw_params_copy(const qw_params *params, qw_params **out, qw_error *err) {
    return parse(params, NULL, false, out, err);
}

qw_status qw_params_adopt_dataset(const qw_params *params, const qw_params *built, qw_params **out,
                                  qw_error *err) {
    const char *given[QW_N_PARAMS];
    for (qw_param_id id = 0; id < QW_N_PARAMS; id++) {
        given[id] = (qw_param_is_fixed(id) ? built : params)->given[id];
    }
    return build(given, NULL, out, err);
}

void qw_params_free(qw_params *params) {
    if (!params) return;
    for (qw_param_id id = 0; id < QW_N_PARAMS; id++) {
        qw_value_free(params, id);
        qw_free(params->given[id]);
    }
    qw_free(params);
}
