/* Models saved in the middle of a run, with a line that tells that run from others. */
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "cluster/cluster.h"
#include "dataset/dataset.h"
#include "dataset/file/format.h"

#define FIRST_LINE "tree\n"

typedef struct opening {
    char text[64];
} opening;

static opening opening_of(uint32_t checksum) {
    opening out;
    (void)snprintf(out.text, sizeof out.text, FIRST_LINE "quickwood_run=%08x\n",
                   (unsigned)checksum);
    return out;
}

qw_status qw_run_checksum(const qw_dataset *dataset, const char *params, const qw_model *base,
                          uint32_t *out, qw_error *err) {
    qw_status status = QW_OK;
    qw_params *given = NULL;
    qw_params *endless = NULL;
    qw_text text = {0};
    char *trees = NULL;
    size_t size_bytes = 0;
    uint32_t of_rows = 0;
    if (!out) return QW_FAIL(err, QW_ERROR_ARGUMENT, "The result is NULL");
    QW_CHECK(qw_dataset_checksum(dataset, &of_rows, err));
    int64_t of_all_rows = of_rows;
    if (dataset->cluster) QW_CHECK(qw_cluster_sum(dataset->cluster, &of_all_rows, 1, err));
    QW_TRY(qw_params_parse_quietly(params, &given, err));
    QW_TRY(qw_params_update_quietly(given, "num_iterations=1", &endless, err));
    qw_params_write_canonical(endless, &text);
    QW_TRY(qw_text_check(&text, err));
    if (base)
        QW_TRY(qw_model_to_text(base, QW_FORMAT_TEXT, (qw_rounds){0}, QW_IMPORTANCE_SPLIT, &trees,
                                &size_bytes, err));
    *out = qw_crc32((uint32_t)of_all_rows, text.data, text.size_bytes);
    if (trees) *out = qw_crc32(*out, trees, size_bytes);
done:
    qw_free(trees);
    qw_text_free(&text);
    qw_params_free(endless);
    qw_params_free(given);
    return status;
}

qw_status qw_snapshot_save(const qw_model *model, qw_importance importance, uint32_t checksum,
                           const char *path, qw_error *err) {
    qw_status status = QW_OK;
    const opening start = opening_of(checksum);
    qw_output *file = NULL;
    char *text = NULL;
    size_t size_bytes = 0;
    QW_TRY(qw_model_to_text(model, QW_FORMAT_TEXT, (qw_rounds){0}, importance, &text, &size_bytes,
                            err));
    QW_TRY(qw_output_open(path, &file, err));
    QW_TRY(qw_output_write(file, start.text, strlen(start.text), err));
    QW_TRY(qw_output_write(file, text + strlen(FIRST_LINE), size_bytes - strlen(FIRST_LINE), err));
    status = qw_output_commit(file, err);
done:
    qw_output_close(file);
    qw_free(text);
    return status;
}

qw_status qw_snapshot_load(const char *path, uint32_t checksum, qw_model **out, qw_error *err) {
    const opening start = opening_of(checksum);
    char *text = NULL;
    size_t size_bytes = 0;
    *out = NULL;
    QW_CHECK(qw_file_read(path, &text, &size_bytes, err));
    const qw_status status =
        strncmp(text, start.text, strlen(start.text)) == 0
            ? qw_model_from_text(text, size_bytes, out, err)
            : QW_FAIL(err, QW_ERROR_ARGUMENT,
                      "it is a snapshot of another run, whose rows, parameters or "
                      "first model differ. Remove it, or write to another file");
    if (status != QW_OK) qw_error_prefix(err, "%s", path);
    qw_free(text);
    return status;
}
