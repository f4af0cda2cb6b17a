/* Parameters as text for programs: written as given, from config files, and one at a time. */
#include <string.h>

#include "base/file.h"
#include "base/log.h"
#include "math/objectives.h"
#include "params/table.h"

static void write_pair(qw_span key, qw_span value, qw_text *text) {
    qw_text_append(text, key.at, qw_span_size(key));
    qw_text_add(text, "=\"");
    for (const char *at = value.at; at < value.end; at++) {
        if (*at == '"' || *at == '\\') qw_text_add(text, "\\");
        qw_text_append(text, at, 1);
    }
    qw_text_add(text, "\" ");
}

void qw_params_write_given(const qw_params *params, qw_text *text) {
    for (qw_param_id id = 0; id < QW_N_PARAMS; id++) {
        if (!params->given[id]) continue;
        write_pair(qw_span_of(qw_param_table[id].name), qw_span_of(params->given[id]), text);
    }
}

/* What follows the equals sign, without its comment. Only quotes around all of it count. */
static qw_span config_value(qw_span text) {
    qw_span rest = qw_span_trim(text);
    if (rest.at < rest.end && (*rest.at == '"' || *rest.at == '\'')) {
        const char quote = *rest.at++;
        const qw_span quoted = qw_span_cut(&rest, quote);
        if (qw_span_size(qw_span_trim(qw_span_cut(&rest, '#'))) == 0) return quoted;
    }
    return qw_span_trim(qw_span_cut(&text, '#'));
}

static bool is_key(qw_span key) {
    for (const char *at = key.at; at < key.end; at++) {
        if (qw_is_space(*at) || strchr("#\"'", *at)) return false;
    }
    return key.at < key.end;
}

/* As in "num_leaves 63" and "objective: binary". */
static bool starts_with_parameter(qw_span line) {
    qw_span word = {line.at, line.at};
    while (word.end < line.end && !qw_is_space(*word.end) && *word.end != ':') word.end++;
    qw_param_id id;
    int32_t precedence;
    return qw_param_find(word, &id, &precedence);
}

qw_status qw_params_from_config(const char *config, size_t size_bytes, qw_text *text,
                                qw_error *err) {
    qw_span rest = {config, config + size_bytes};
    if (memchr(config, '\0', size_bytes)) {
        return QW_FAIL(err, QW_ERROR_FORMAT, "it is not UTF-8 text: save it as UTF-8");
    }
    qw_span_skip(&rest, "\xEF\xBB\xBF");
    for (size_t number = 1; rest.at < rest.end; number++) {
        const qw_span line = qw_span_trim(qw_span_cut(&rest, '\n'));
        if (line.at == line.end || *line.at == '#') continue;
        qw_span value = line;
        const qw_span key = qw_span_cut(&value, '=');
        if (key.end == line.end || !is_key(qw_span_trim(key))) {
            if (starts_with_parameter(line)) {
                return QW_FAIL(err, QW_ERROR_FORMAT,
                               "line %zu names a parameter, but is not key = value: %.*s", number,
                               QW_SPAN(line));
            }
            qw_log(QW_ALWAYS, QW_LOG_WARNING,
                   "Line %zu of the config file is not key = value, and is left out: %.*s", number,
                   QW_SPAN(line));
            continue;
        }
        write_pair(qw_span_trim(key), config_value(value), text);
    }
    return qw_text_check(text, err);
}

qw_status qw_params_read(const char *path, char **out, qw_error *err) {
    if (!path || !out) return QW_FAIL(err, QW_ERROR_ARGUMENT, "The path or the result is NULL");
    char *config;
    size_t size_bytes;
    qw_text text = {0};
    *out = NULL;
    QW_CHECK(qw_file_read(path, &config, &size_bytes, err));
    qw_status status = qw_params_from_config(config, size_bytes, &text, err);
    if (status == QW_OK) status = qw_text_take(&text, out, err);
    if (status == QW_ERROR_FORMAT) qw_error_prefix(err, "%s", path);
    qw_text_free(&text);
    qw_free(config);
    return status;
}

qw_status qw_params_value(const char *params, const char *name, char **out, bool *is_given,
                          qw_error *err) {
    if (!name || !out) return QW_FAIL(err, QW_ERROR_ARGUMENT, "The name or the result is NULL");
    qw_param_id id;
    int32_t precedence;
    qw_params *parsed;
    qw_text text = {0};
    *out = NULL;
    if (!qw_param_find(qw_span_of(name), &id, &precedence)) {
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "Unknown parameter: %s", name);
    }
    QW_CHECK(qw_params_parse_quietly(params, &parsed, err));
    qw_value_write(parsed, id, &text);
    if (is_given) *is_given = parsed->given[id] != NULL;
    qw_params_free(parsed);
    return qw_text_take(&text, out, err);
}

qw_status qw_params_objective(const char *params, qw_objective_traits *out, qw_error *err) {
    if (!out) return QW_FAIL(err, QW_ERROR_ARGUMENT, "The result is NULL");
    qw_params *parsed;
    QW_CHECK(qw_params_parse_quietly(params, &parsed, err));
    const qw_objective_info info = qw_objective_describe(parsed->objective);
    qw_params_free(parsed);
    const bool is_multiclass = info.traits & QW_MULTICLASS;
    *out = (qw_objective_traits){
        .is_multiclass = is_multiclass,
        .is_binary = !is_multiclass && info.traits & QW_LOGISTIC,
        .is_probability = !is_multiclass && info.transform == QW_TRANSFORM_SIGMOID,
        .is_ranking = info.traits & QW_RANKING,
    };
    return QW_OK;
}
