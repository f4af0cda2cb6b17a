/* Arbitrary bytes as a saved Dataset, with the checksum put right so that they get past it. One
 * that loads must be safe to save, to take rows from and to train on. */
#include <string.h>

#include "base/wire.h"
#include "dataset/dataset.h"
#include "support.h"

#define PARAMS "device=cpu num_threads=1 num_leaves=6 min_data_per_group=1 "

enum { CHECKSUM_BYTES = 8, MOST_ROWS = 100000 };

static void use(qw_dataset *dataset) {
    void *bytes = NULL;
    size_t size_bytes = 0;
    qw_dataset *copy = NULL;
    const int64_t rows[] = {0, qw_dataset_n_rows(dataset) - 1};
    /* Rows of unused columns take no bytes, so a small file can ask for any number. */
    if (rows[1] > MOST_ROWS) return;
    if (qw_dataset_to_bytes(dataset, true, &bytes, &size_bytes, NULL) == QW_OK)
        require(qw_dataset_from_bytes(bytes, size_bytes, &copy, NULL) == QW_OK);
    qw_free(bytes);
    qw_dataset_free(copy);
    const qw_array picked = {.data = rows, .dtype = QW_INT64, .length = 2};
    if (qw_dataset_subset(dataset, &picked, &copy, NULL) == QW_OK) qw_dataset_free(copy);
    train_and_reload(dataset, PARAMS, NULL);
    train_and_reload(dataset, PARAMS "objective=lambdarank bagging_freq=1 bagging_fraction=0.5",
                     NULL);
}

/* A file has a reader of its own. It gives no Dataset, and no error, if the file is not ours. */
static void check_file(const uint8_t *bytes, size_t size_bytes, bool is_sound) {
    qw_dataset *dataset = NULL;
    const char *path = write_input("rows.bin", bytes, size_bytes);
    const qw_status status = qw_dataset_load(path, NULL, &dataset, NULL);
    require((status == QW_OK && dataset) == is_sound);
    qw_dataset_free(dataset);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    if (size_bytes < CHECKSUM_BYTES) return 0;
    uint8_t *bytes = malloc(size_bytes);
    require(bytes);
    const size_t body_bytes = size_bytes - CHECKSUM_BYTES;
    const int64_t checksum = qw_crc32(0, data, body_bytes);
    memcpy(bytes, data, body_bytes);
    memcpy(bytes + body_bytes, &checksum, CHECKSUM_BYTES);
    qw_dataset *dataset = NULL;
    qw_error err = {""};
    const qw_status status = qw_dataset_from_bytes(bytes, size_bytes, &dataset, &err);
    check_file(bytes, size_bytes, status == QW_OK);
    if (status == QW_OK)
        use(dataset);
    else
        require(!dataset && err.message[0]);
    qw_dataset_free(dataset);
    free(bytes);
    return 0;
}
