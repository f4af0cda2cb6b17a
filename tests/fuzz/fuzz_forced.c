/* Arbitrary bytes as the file of forced bins and as that of forced splits. Bins that come of it
 * must survive being saved, and trees must load again. */
#include "support.h"

#define PARAMS "device=cpu num_threads=1 min_data=1 min_data_in_bin=1 categorical_feature=2 "

static qw_dataset *build(const char *params) {
    return odd_rows(MOST_ODD_COLUMNS, &(qw_dataset_options){.params = params});
}

static void force_bins(const char *path, int max_bin) {
    char params[256];
    (void)snprintf(params, sizeof params, PARAMS "max_bin=%d forcedbins_filename=%s", max_bin,
                   path);
    qw_dataset *dataset = build(params);
    if (!dataset) return;
    void *bytes = NULL;
    size_t size_bytes = 0;
    qw_dataset *loaded = NULL;
    require(qw_dataset_to_bytes(dataset, true, &bytes, &size_bytes, NULL) == QW_OK);
    require(qw_dataset_from_bytes(bytes, size_bytes, &loaded, NULL) == QW_OK);
    train_and_reload(dataset, params, NULL);
    qw_free(bytes);
    qw_dataset_free(loaded);
    qw_dataset_free(dataset);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    static qw_dataset *plain;
    char params[256];
    if (!plain) plain = build(PARAMS);
    require(plain);
    const char *path = write_input("forced.json", data, size_bytes);
    force_bins(path, size_bytes % 2 ? 255 : 2 + (int)(size_bytes / 2 % 8));
    (void)snprintf(params, sizeof params, PARAMS "num_leaves=5 forcedsplits_filename=%s", path);
    train_and_reload(plain, params, NULL);
    return 0;
}
