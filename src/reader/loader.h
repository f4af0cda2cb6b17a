/* Reading a file's labelled rows: the steps that making a Dataset and evaluating a model share. */
#ifndef QW_READER_LOADER_H
#define QW_READER_LOADER_H

#include "dataset/dataset.h"
#include "reader/reader.h"

typedef struct qw_loader {
    qw_reader reader;
    qw_dataset_options options;
    bool only_predicts; /* with the base, so the columns that its trees use are enough */
    qw_schema *placed;  /* with the levels of a LightGBM base on their columns, or NULL */
    qw_dataset *dataset;
    bool shares_file;  /* the ranks all read this file, and each keeps a part */
    qw_selection rows; /* this rank's */
    qw_parsed batch;
    qw_side_file sides[QW_N_FIELDS];
} qw_loader;

/* Opens the file and its side files, and gives the fields their roles. */
qw_status qw_loader_open(qw_loader *job, const char *path, const qw_params *params, qw_error *err);

/* Passes all the rows to the taker, and keeps their labels, weights and queries. */
qw_status qw_loader_read(qw_loader *job, const qw_taker *taker, qw_error *err);

/* Gives those to the job's Dataset. */
qw_status qw_loader_set_fields(qw_loader *job, qw_error *err);
void qw_loader_close(qw_loader *job);

#endif
