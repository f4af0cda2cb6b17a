/* Arbitrary bytes as a CSV, TSV or LibSVM file, after a byte that picks the parameters. The Dataset
 * must not depend on how the file is cut into chunks, every message must be UTF-8, and a file that
 * can be trained on is also predicted and evaluated. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/wire.h"
#include "reader/stream.h"
#include "support.h"

enum { MAX_INPUT_BYTES = 4096 };

static const char *const choices[] = {
    "header=auto",
    "header=false",
    "header=true",
    "header=auto label=name:y categorical_feature=0",
    "header=auto label=1 weight=0 decimal_mark=comma",
    "header=false group=0 ignore_column=1",
    "header=auto bin_construct_sample_cnt=2",
    "header=auto predict_disable_shape_check=true",
};

/* A LibSVM index asks for that many columns, which is slow but no fault. */
static bool has_large_index(const uint8_t *data, size_t size_bytes) {
    for (size_t i = 0, n_digits = 0; i < size_bytes; i++) {
        if (data[i] == ':' && n_digits > 2) return true;
        if (data[i]) n_digits = data[i] >= '0' && data[i] <= '9' ? n_digits + 1 : 0;
    }
    return false;
}

static qw_dataset *read_with(const char *path, const char *chunk_bytes,
                             const qw_dataset_options *options) {
    qw_dataset *dataset;
    qw_error err;
    require(setenv("QUICKWOOD_CHUNK_BYTES", chunk_bytes, 1) == 0);
    if (qw_dataset_read(path, options, &dataset, &err) == QW_OK) return dataset;
    require(!dataset && qw_is_utf8(qw_span_of(err.message)));
    return NULL;
}

static void check_same(const qw_dataset *first, const qw_dataset *second) {
    void *bytes[2];
    size_t sizes[2];
    require(qw_dataset_to_bytes(first, true, &bytes[0], &sizes[0], NULL) == QW_OK);
    require(qw_dataset_to_bytes(second, true, &bytes[1], &sizes[1], NULL) == QW_OK);
    require(sizes[0] == sizes[1] && memcmp(bytes[0], bytes[1], sizes[0]) == 0);
    qw_free(bytes[0]);
    qw_free(bytes[1]);
}

static void judge(qw_status status) {
    require(status == QW_OK || status == QW_ERROR_FORMAT || status == QW_ERROR_ARGUMENT);
}

static void predict(const char *path, qw_dataset *dataset, const char *params) {
    qw_trainer *trainer;
    qw_predictor *predictor;
    bool no_split;
    if (qw_trainer_create(dataset, params, NULL, NULL, &trainer, NULL) != QW_OK) return;
    qw_model *model = qw_trainer_model(trainer);
    if (qw_trainer_update(trainer, &no_split, NULL) == QW_OK) {
        require(qw_predictor_create(model, QW_PREDICT_VALUE, (qw_rounds){0}, params, &predictor,
                                    NULL) == QW_OK);
        const qw_table_output table = {"/dev/null", (const char *const[]){"1,0"}, 1};
        qw_measurement *metrics = NULL;
        int32_t count = 0;
        judge(qw_predictor_run_file(predictor, path, params, "/dev/null", NULL));
        judge(qw_predictor_write_table(predictor, path, params, &table, NULL));
        judge(qw_model_evaluate_file(model, (qw_rounds){0}, path, params, &metrics, &count, NULL));
        qw_free(metrics);
        qw_predictor_free(predictor);
    }
    qw_model_free(model);
    qw_trainer_free(trainer);
}

/* As one stored block of gzip, so that what is changed in the text survives the checksum. */
static const char *write_packed(const uint8_t *text, size_t size_bytes) {
    uint8_t packed[MAX_INPUT_BYTES + 32] = {0x1F, 0x8B, 8, [10] = 1};
    const uint16_t sizes[] = {(uint16_t)size_bytes, (uint16_t)~size_bytes};
    const uint32_t trailer[] = {qw_crc32(0, text, size_bytes), (uint32_t)size_bytes};
    memcpy(packed + 11, sizes, sizeof sizes);
    memcpy(packed + 15, text, size_bytes);
    memcpy(packed + 15 + size_bytes, trailer, sizeof trailer);
    return write_input("rows", packed, 15 + size_bytes + sizeof trailer);
}

/* Bit 3 of the first byte asks for gzip. The upper half may name a side file, which is what follows
 * a form feed. */
static const char *write_files(const uint8_t *data, size_t size_bytes) {
    static const char *const sides[] = {"rows.weight", "rows.query", "rows.init", "rows.position"};
    const uint8_t *end = data + size_bytes;
    const uint8_t *feed = data[0] >= 0x40 ? memchr(data, '\f', size_bytes) : NULL;
    for (int i = 0; i < 4; i++) {
        if (feed && (data[0] >> 4) % 4 == i)
            write_input(sides[i], feed + 1, (size_t)(end - feed) - 1);
        else
            write_input(sides[i], NULL, 0);
    }
    const size_t text_bytes = (size_t)((feed ? feed : end) - data) - 1;
    return data[0] & 8 ? write_packed(data + 1, text_bytes)
                       : write_input("rows", data + 1, text_bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    char params[256];
    if (size_bytes < 1 || size_bytes > MAX_INPUT_BYTES || has_large_index(data, size_bytes))
        return 0;
    (void)snprintf(
        params, sizeof params, "%s device=cpu num_threads=1 min_data=1 min_data_in_bin=1 %s",
        choices[data[0] % (sizeof choices / sizeof *choices)], data[0] >= 0xC0 ? "label=2,0" : "");
    const char *path = write_files(data, size_bytes);
    qw_dataset_options options = {.params = params};
    qw_dataset *in_pieces = read_with(path, "7", &options);
    qw_dataset *whole = read_with(path, "4096", &options);
    require(!in_pieces == !whole);
    if (whole) {
        check_same(whole, in_pieces);
        options.reference = whole;
        qw_dataset_free(read_with(path, "4096", &options));
        predict(path, whole, params);
    }
    qw_dataset_free(in_pieces);
    qw_dataset_free(whole);
    return 0;
}
