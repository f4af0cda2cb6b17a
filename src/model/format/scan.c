/* Lines, keys and lists of numbers in a model's text. */
#include <inttypes.h>

#include "base/number.h"
#include "model/format/formats.h"

enum { MAX_QUOTED_BYTES = 40 };

qw_span qw_cut_line(qw_span *rest) {
    qw_span line = qw_span_cut(rest, '\n');
    while (line.end > line.at && line.end[-1] == '\r') line.end--;
    return line;
}

static void skip_spaces(qw_span *span) {
    while (span->at != span->end && *span->at == ' ') span->at++;
}

qw_span qw_cut_item(qw_span *list) {
    skip_spaces(list);
    const char *first = list->at;
    while (list->at != list->end && *list->at != ' ') list->at++;
    return (qw_span){first, list->at};
}

qw_status qw_read_keys(qw_span *rest, const char *const *keys, int32_t n_keys, qw_span *values,
                       qw_error *err) {
    while (rest->at != rest->end) {
        qw_span after = *rest;
        qw_span line = qw_cut_line(&after);
        if (qw_span_skip(&line, "Tree=") || qw_span_is(line, "end of trees") ||
            qw_span_is(line, QW_OLD_END_OF_TREES))
            break;
        *rest = after;
        const qw_span key = qw_span_cut(&line, '=');
        for (int32_t i = 0; i < n_keys; i++) {
            if (!qw_span_is(key, keys[i])) continue;
            if (values[i].at) return QW_FAIL(err, QW_ERROR_FORMAT, "%s is given twice", keys[i]);
            values[i] = line;
        }
    }
    return QW_OK;
}

qw_status qw_list_require(const qw_list *list, qw_error *err) {
    return list->rest.at ? QW_OK : QW_FAIL(err, QW_ERROR_FORMAT, "%s is missing", list->key);
}

static qw_status bad_item(qw_list *list, const char *wanted, qw_error *err) {
    QW_CHECK(qw_list_require(list, err));
    const qw_span item = qw_cut_item(&list->rest);
    if (item.at == item.end)
        return QW_FAIL(err, QW_ERROR_FORMAT, "%s has too few values", list->key);
    char shown[MAX_QUOTED_BYTES + 1] = {0};
    for (size_t i = 0; i < QW_MIN(qw_span_size(item), MAX_QUOTED_BYTES); i++)
        shown[i] = (char)(item.at[i] >= ' ' && item.at[i] <= '~' ? item.at[i] : '?');
    return QW_FAIL(err, QW_ERROR_FORMAT, "%s holds \"%s\" where %s should be", list->key, shown,
                   wanted);
}

static bool take_until(qw_list *list, const char *stop) {
    if (!stop || (stop != list->rest.end && *stop != ' ')) return false;
    list->rest.at = stop;
    return true;
}

qw_status qw_list_double(qw_list *list, double *out, qw_error *err) {
    skip_spaces(&list->rest);
    if (list->rest.at && take_until(list, qw_scan_double(list->rest.at, list->rest.end, out)))
        return QW_OK;
    return bad_item(list, "a number", err);
}

qw_status qw_list_integer(qw_list *list, int64_t least, int64_t greatest, int64_t *out,
                          qw_error *err) {
    skip_spaces(&list->rest);
    if (!list->rest.at || !take_until(list, qw_scan_int64(list->rest.at, list->rest.end, out)))
        return bad_item(list, "an integer", err);
    if (*out >= least && *out <= greatest) return QW_OK;
    return QW_FAIL(err, QW_ERROR_FORMAT, "%s holds %" PRId64 ", outside %" PRId64 " to %" PRId64,
                   list->key, *out, least, greatest);
}

qw_status qw_list_int32(qw_list *list, int32_t least, int32_t greatest, int32_t *out,
                        qw_error *err) {
    int64_t value = 0;
    QW_CHECK(qw_list_integer(list, least, greatest, &value, err));
    *out = (int32_t)value;
    return QW_OK;
}

qw_status qw_list_finish(qw_list *list, qw_error *err) {
    skip_spaces(&list->rest);
    if (list->rest.at == list->rest.end) return QW_OK;
    return QW_FAIL(err, QW_ERROR_FORMAT, "%s has too many values", list->key);
}

qw_status qw_list_only(qw_list list, int32_t least, int32_t greatest, int32_t *out, qw_error *err) {
    QW_CHECK(qw_list_int32(&list, least, greatest, out, err));
    return qw_list_finish(&list, err);
}
