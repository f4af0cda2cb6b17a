#include "binning/forced.h"

#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"

static qw_status read_entry(const qw_json *entry, int32_t n_columns, qw_forced_bounds *out,
                            qw_error *err) {
    const qw_json *bounds = qw_json_member(entry, "bin_upper_bound");
    int32_t column = 0;
    if (!qw_json_int32(qw_json_member(entry, "feature"), &column) ||
        !qw_json_is(bounds, QW_JSON_ARRAY))
        return QW_FAIL(err, QW_ERROR_FORMAT,
                       "Each entry needs a whole \"feature\" and a list \"bin_upper_bound\"");
    if (column < 0 || column >= n_columns)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "It names feature %d, but there are %d columns",
                       column, n_columns);
    qw_forced_bounds *own = &out[column];
    QW_CHECK(QW_RESIZE(&own->values, (int64_t)own->count + bounds->count, err));
    for (int32_t i = 0; i < bounds->count; i++) {
        const qw_json *bound = &bounds->items[i];
        if (!qw_json_is(bound, QW_JSON_NUMBER))
            return QW_FAIL(err, QW_ERROR_FORMAT, "A bound of feature %d is not a number", column);
        if (own->count == 0 || own->values[own->count - 1] != bound->number)
            own->values[own->count++] = bound->number;
    }
    return QW_OK;
}

qw_status qw_forced_bounds_read(const qw_params *params, int32_t n_columns, qw_forced_bounds *out,
                                qw_error *err) {
    qw_status status = QW_OK;
    const char *path = params->forcedbins_filename;
    if (!*path) return QW_OK;
    char *text = NULL;
    size_t size_bytes = 0;
    qw_json *root = NULL;
    QW_TRY(qw_file_read(path, &text, &size_bytes, err));
    QW_TRY(qw_json_parse(text, size_bytes, &root, err));
    if (!qw_json_is(root, QW_JSON_ARRAY)) QW_TRY(QW_FAIL(err, QW_ERROR_FORMAT, "It is not a list"));
    for (int32_t i = 0; i < root->count; i++)
        QW_TRY(read_entry(&root->items[i], n_columns, out, err));
done:
    if (status != QW_OK) qw_error_prefix(err, "The forced bins in %s", path);
    qw_json_free(root);
    qw_free(text);
    return status;
}
