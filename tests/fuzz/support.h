/* What the fuzz targets share. */
#ifndef QW_TESTS_FUZZ_SUPPORT_H
#define QW_TESTS_FUZZ_SUPPORT_H

#include <stdlib.h>
#include <unistd.h>

#include "quickwood.h"

static inline void require(bool holds) {
    if (!holds) abort();
}

static inline char *input_path(void) {
    static char path[] = "/tmp/quickwood-fuzz-XXXXXX";
    return path;
}

static inline void remove_input(void) {
    (void)unlink(input_path());
}

/* Makes these bytes the content of the file at input_path(). */
static inline void write_input(const uint8_t *data, size_t size_bytes) {
    static int file = -1;
    if (file < 0) require((file = mkstemp(input_path())) >= 0 && atexit(remove_input) == 0);
    require(pwrite(file, data, size_bytes, 0) == (ssize_t)size_bytes);
    require(ftruncate(file, (off_t)size_bytes) == 0);
}

/* Training may be refused, but a model that it gives must load again. */
static inline void train_and_reload(qw_dataset *dataset, const char *params) {
    qw_trainer *trainer = NULL;
    qw_model *loaded = NULL;
    char *text = NULL;
    size_t size_bytes = 0;
    if (qw_trainer_create(dataset, params, NULL, NULL, &trainer, NULL) != QW_OK) return;
    qw_model *model = qw_trainer_model(trainer);
    if (qw_trainer_update(trainer, NULL, NULL) == QW_OK) {
        require(qw_model_to_text(model, QW_FORMAT_TEXT, (qw_rounds){0}, QW_IMPORTANCE_SPLIT, &text,
                                 &size_bytes, NULL) == QW_OK);
        require(qw_model_from_text(text, size_bytes, &loaded, NULL) == QW_OK);
    }
    qw_free(text);
    qw_model_free(loaded);
    qw_model_free(model);
    qw_trainer_free(trainer);
}

#endif
