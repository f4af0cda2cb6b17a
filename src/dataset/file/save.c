/* Writing a Dataset: in its saved form, and as text for people. */
#include <inttypes.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/number.h"
#include "dataset/fields.h"
#include "dataset/file/format.h"

static void write_params(qw_writer *writer, const qw_params *params) {
    qw_params *fixed = NULL;
    qw_text text = {0};
    writer->status = qw_params_of_bins(params, &fixed, writer->err);
    if (writer->status != QW_OK) return;
    qw_text_add(&text, "");
    qw_params_write_given(fixed, &text);
    writer->status = qw_text_check(&text, writer->err);
    qw_write_string(writer, text.data ? text.data : "");
    qw_text_free(&text);
    qw_params_free(fixed);
}

void qw_write_column(qw_writer *writer, const qw_dataset *dataset, int32_t column) {
    const qw_levels *levels = qw_schema_levels(dataset->schema, column);
    qw_write_int(writer, levels ? levels->count : -1);
    if (levels) {
        qw_write_int(writer, levels->type);
        qw_write_int(writer, levels->ordered);
        for (int32_t i = 0; i < levels->count; i++) qw_write_string(writer, levels->values[i]);
    }
    const qw_input_bins *input = &dataset->binning->inputs[column];
    qw_write_int(writer, input->is_categorical);
    qw_write_int(writer, input->n_bins);
    if (!input->n_bins) return;
    qw_write_int(writer, input->missing);
    qw_write_int(writer, input->frequent_bin);
    qw_write_int(writer, input->storage);
    qw_write_int(writer, input->absent_bin);
    qw_write_int(writer, input->bundle);
    qw_write_bytes(writer, &input->least, sizeof input->least);
    qw_write_bytes(writer, &input->greatest, sizeof input->greatest);
    qw_write_bytes(writer, input->bounds, (size_t)input->n_bins * sizeof *input->bounds);
}

static void write_store(qw_writer *writer, const qw_store *store) {
    const qw_bins *bins = &store->bins;
    const size_t n_rows = (size_t)bins->n_rows;
    qw_write_bytes(writer, bins->codes, n_rows * (size_t)bins->n_columns);
    if (store->raw_values)
        qw_write_bytes(writer, store->raw_values,
                       n_rows * (size_t)bins->n_features * sizeof(float));
    qw_write_int(writer, store->n_sparse_cells);
    if (!store->n_sparse_cells) return;
    qw_write_bytes(writer, bins->sparse_offsets, (n_rows + 1) * sizeof *bins->sparse_offsets);
    qw_write_bytes(writer, bins->sparse_cells,
                   (size_t)store->n_sparse_cells * sizeof *bins->sparse_cells);
}

/* Labels that need float64 have their length negated. */
static void write_field(qw_writer *writer, const qw_dataset *dataset, qw_field field) {
    qw_field_values *kept = qw_dataset_values(dataset, field);
    qw_field_values *values = qw_field_values_given(kept);
    if (values) writer->status = qw_field_values_to_host(dataset, values, writer->err);
    qw_write_int(writer, !values ? 0 : values == kept ? values->length : -values->length);
    if (values)
        qw_write_bytes(writer, values->host,
                       (size_t)(values->length * qw_type_size((int32_t)values->dtype)));
    qw_field_values_free(kept);
}

static qw_status write_rows(qw_writer *writer, const qw_dataset *dataset) {
    qw_store *store = NULL;
    QW_CHECK(writer->status);
    QW_CHECK(qw_dataset_host_store(dataset, &store, writer->err));
    write_store(writer, store);
    qw_store_release(store);
    for (qw_field field = 0; writer->status == QW_OK && field <= QW_FIELD_POSITION; field++)
        write_field(writer, dataset, field);
    return writer->status;
}

static void write_origin(qw_writer *writer, const qw_schema *schema) {
    qw_text json = {0};
    qw_text_format(&json, "{\"columns\": %d", schema->n_columns);
    qw_schema_write_origin(schema, &json);
    qw_text_add(&json, "}");
    if (writer->status == QW_OK) writer->status = qw_text_check(&json, writer->err);
    if (writer->status == QW_OK) qw_write_string(writer, json.data);
    qw_text_free(&json);
}

static void write_leaf_limits(qw_writer *writer, const qw_binning *binning) {
    for (int32_t i = 0; i < binning->n_inputs; i++)
        qw_write_int(writer, binning->inputs[i].too_large_leaf);
}

static qw_status write_content(qw_writer *writer, const qw_dataset *dataset, bool with_rows) {
    qw_write_bytes(writer, QW_DATASET_MAGIC, QW_MAGIC_BYTES);
    qw_write_int(writer, QW_DATASET_VERSION);
    write_params(writer, dataset->params);
    qw_write_int(writer, dataset->label_index);
    qw_write_int(writer, dataset->schema->n_columns);
    for (int32_t i = 0; i < dataset->schema->n_columns; i++)
        qw_write_string(writer, dataset->schema->names[i]);
    for (int32_t i = 0; i < dataset->schema->n_columns; i++) qw_write_column(writer, dataset, i);
    write_origin(writer, dataset->schema);
    write_leaf_limits(writer, dataset->binning);
    qw_write_int(writer, with_rows ? dataset->n_rows : -1);
    if (with_rows) QW_CHECK(write_rows(writer, dataset));
    return writer->status;
}

static qw_status write_dataset(qw_writer *writer, const qw_dataset *dataset, bool with_rows) {
    QW_CHECK(write_content(writer, dataset, with_rows));
    qw_write_int(writer, writer->crc);
    return qw_writer_flush(writer);
}

qw_status qw_dataset_checksum(const qw_dataset *dataset, uint32_t *out, qw_error *err) {
    qw_writer writer = {.err = err};
    QW_CHECK(qw_dataset_check_ready(dataset, err));
    QW_CHECK(qw_output_open("/dev/null", &writer.file, err));
    const qw_status status = write_content(&writer, dataset, true);
    *out = writer.crc;
    qw_output_close(writer.file);
    qw_text_free(&writer.buffer);
    return status;
}

qw_status qw_dataset_to_bytes(const qw_dataset *dataset, bool with_rows, void **out,
                              size_t *size_bytes, qw_error *err) {
    *out = NULL;
    *size_bytes = 0;
    if (with_rows || !dataset->binning) QW_CHECK(qw_dataset_check_ready(dataset, err));
    qw_writer writer = {.err = err};
    const qw_status status = write_dataset(&writer, dataset, with_rows);
    if (status != QW_OK) {
        qw_text_free(&writer.buffer);
        return status;
    }
    *out = writer.buffer.data;
    *size_bytes = writer.buffer.size_bytes;
    return QW_OK;
}

/* ---- Files ---------------------------------------------------------------------------------- */

static qw_status write_saved(qw_writer *writer, const qw_dataset *dataset) {
    return write_dataset(writer, dataset, true);
}

static qw_status write_dump(qw_writer *writer, const qw_dataset *dataset) {
    qw_status status = QW_OK;
    const qw_binning *binning = dataset->binning;
    qw_text *text = &writer->buffer;
    qw_store *store = NULL;
    QW_CHECK(qw_dataset_host_store(dataset, &store, writer->err));
    qw_text_format(
        text, "num_features: %d\nnum_total_features: %d\nnum_data: %" PRId64 "\nfeature_names: ",
        binning->n_features, binning->n_inputs, dataset->n_rows);
    for (int32_t i = 0; i < binning->n_inputs; i++)
        qw_text_format(text, "%s, ", dataset->schema->plain_names[i]);
    for (int64_t row = 0; row < dataset->n_rows; row++) {
        qw_text_add(text, "\n");
        for (int32_t i = 0; i < binning->n_inputs; i++) {
            const int32_t feature = binning->inputs[i].feature;
            if (feature >= 0)
                qw_text_int(text, qw_row_bin(&store->bins, &binning->features[feature], row));
            qw_text_add(text, feature >= 0 ? ", " : "NA, ");
        }
        if (text->size_bytes < 1 << 16 && !text->failed) continue;
        QW_TRY(qw_writer_flush(writer));
        QW_TRY(qw_progress("Writing rows", row, dataset->n_rows, writer->err));
    }
    status = qw_writer_flush(writer);
done:
    qw_store_release(store);
    return status;
}

static qw_status write_file(const qw_dataset *dataset, const char *path,
                            qw_status (*write)(qw_writer *, const qw_dataset *), qw_error *err) {
    qw_status status = QW_OK;
    qw_writer writer = {.err = err};
    QW_CHECK(qw_dataset_check_ready(dataset, err));
    QW_CHECK(qw_output_open(path, &writer.file, err));
    QW_TRY(write(&writer, dataset));
    QW_TRY(qw_output_commit(writer.file, err));
done:
    qw_output_close(writer.file);
    qw_text_free(&writer.buffer);
    return status;
}

qw_status qw_dataset_save(const qw_dataset *dataset, const char *path, qw_error *err) {
    return write_file(dataset, path, write_saved, err);
}

qw_status qw_dataset_dump(const qw_dataset *dataset, const char *path, qw_error *err) {
    return write_file(dataset, path, write_dump, err);
}
