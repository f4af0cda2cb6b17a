/* The numbers of cells, which Dataset files hold wherever there is a sparse store. */
#include "check.h"

#include "binning/binning.h"

enum { N_INPUTS = 5 };

/* Arranges three large plain features, and two small ones that are stored as given. */
static void check_first_cells(qw_storage storage, const int32_t *expected) {
    const int32_t n_bins[N_INPUTS] = {255, 256, 127, 3, 2};
    qw_binning *binning = NULL;
    CHECK_OK(qw_binning_create(N_INPUTS, &binning, ERR));
    for (int32_t i = 0; i < N_INPUTS; i++) {
        binning->inputs[i].n_bins = n_bins[i];
        binning->inputs[i].storage = (uint8_t)(i < 3 ? QW_STORAGE_PLAIN : storage);
        binning->inputs[i].bundle = 3;
    }
    CHECK_OK(qw_binning_arrange(binning, ERR));
    for (int32_t i = 0; i < N_INPUTS; i++) CHECK_INT(binning->features[i].first_cell, expected[i]);
    CHECK_INT(binning->n_cells, expected[N_INPUTS - 1] + 2);
    qw_binning_free(binning);
}

TEST(large_features_take_an_odd_number_of_whole_lines) {
    check_first_cells(QW_STORAGE_PLAIN, (int32_t[]){0, 260, 520, 652, 655});
}

TEST(cells_that_a_file_may_name_have_no_gaps) {
    check_first_cells(QW_STORAGE_SPARSE, (int32_t[]){0, 255, 511, 638, 641});
    check_first_cells(QW_STORAGE_BUNDLED, (int32_t[]){0, 255, 511, 638, 641});
}
