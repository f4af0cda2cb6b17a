#include "train/arrays.h"

#include "backend/array_ops.h"
#include "backend/steps.h"
#include "dataset/store.h"
#include "steps/sample.h"

qw_status qw_array_expect(const qw_array *array, const char *what, int64_t n_rows, int64_t width,
                          qw_error *err) {
    if (!array) return QW_FAIL(err, QW_ERROR_ARGUMENT, "%s is NULL", what);
    QW_CHECK(qw_array_check(array, what, err));
    if (array->length == n_rows * width) return QW_OK;
    return QW_FAIL(err, QW_ERROR_ARGUMENT,
                   "The length of %s is %lld, but it must be %lld: %lld for each of %lld rows",
                   what, (long long)array->length, (long long)(n_rows * width), (long long)width,
                   (long long)n_rows);
}

static bool can_reach(const qw_backend *backend, qw_place place) {
    return backend->gpu == (place.on_gpu ? place.gpu : QW_CPU);
}

static qw_status follow(qw_backend *backend, qw_place place, qw_error *err) {
    return place.on_gpu ? backend->memory->follow(backend, place.stream, err) : QW_OK;
}

/* Makes one class of the share's rows readable by its back end. If that takes a copy, `*copy` is
 * set, in back-end memory. */
static qw_status reach(const qw_share *share, const qw_array *array, int32_t class_number,
                       const void **out, void **copy, qw_error *err) {
    const size_t item_bytes = (size_t)qw_type_size((int32_t)array->dtype);
    const int64_t first = class_number * share->dataset->n_rows + share->first_row;
    const qw_array rows = {(const char *)array->data + (size_t)first * item_bytes, array->dtype,
                           share->n_rows, array->place};
    *out = rows.data;
    if (can_reach(share->backend, rows.place)) return follow(share->backend, rows.place, err);
    qw_status status = QW_OK;
    qw_backend *backend = share->backend;
    qw_backend *other = NULL;
    const size_t size_bytes = (size_t)share->n_rows * item_bytes;
    QW_TRY(qw_backend_alloc(backend, (void *)copy, size_bytes, 1, err));
    *out = *copy;
    QW_TRY(qw_place_visit(rows.place, 1, 0, &other, err));
    QW_TRY(other->memory->wait(other, err));
    QW_TRY(qw_transfer(backend, *copy, other, rows.data, size_bytes, err));
done:
    qw_backend_free(other);
    return status;
}

static qw_status import_class(const qw_share *share, const qw_array derivatives[2],
                              int32_t class_number, qw_gradient *out, qw_error *err) {
    qw_status status = QW_OK;
    void *copies[2] = {NULL, NULL};
    qw_pair_args args = {.g_type = (int32_t)derivatives[0].dtype,
                         .h_type = (int32_t)derivatives[1].dtype,
                         .out = out};
    QW_TRY(reach(share, &derivatives[0], class_number, &args.g, &copies[0], err));
    QW_TRY(reach(share, &derivatives[1], class_number, &args.h, &copies[1], err));
    QW_TRY(qw_steps_run(share->backend, QW_STEP(qw_pair_gradients, &args, share->n_rows), err));
done:
    QW_DEVICE_FREE(share->backend, copies[0]);
    QW_DEVICE_FREE(share->backend, copies[1]);
    return status;
}

qw_status qw_gradients_import(const qw_share *share, const qw_array derivatives[2],
                              int32_t n_classes, qw_gradient *out, qw_error *err) {
    for (int32_t i = 0; i < n_classes && share->n_rows; i++)
        QW_CHECK(import_class(share, derivatives, i, out + i * share->n_rows, err));
    return QW_OK;
}

qw_status qw_scores_export(const qw_share *share, const double *scores, int32_t n_classes,
                           const qw_destination *to, qw_error *err) {
    qw_backend *backend = share->backend;
    const int64_t n_rows = share->n_rows;
    qw_status status = QW_OK;
    qw_backend *other = NULL;
    if (can_reach(backend, to->place)) {
        QW_TRY(follow(backend, to->place, err));
    } else {
        QW_TRY(qw_place_visit(to->place, 1, 0, &other, err));
        QW_TRY(backend->memory->wait(backend, err));
    }
    qw_backend *writer = other ? other : backend;
    for (int32_t i = 0; i < n_classes; i++)
        QW_TRY(qw_transfer(writer, to->values + i * share->dataset->n_rows + share->first_row,
                           backend, scores + i * n_rows, (size_t)n_rows * sizeof *scores, err));
    QW_TRY(writer->memory->wait(writer, err));
done:
    qw_backend_free(other);
    return status;
}
