/* Trains on an array, saves the model, loads it again and predicts.
 *
 *     cc train.c $(pkg-config --cflags --libs quickwood) -o train && ./train */
#include <quickwood.h>
#include <stdio.h>
#include <stdlib.h>

enum { N_ROWS = 1000, N_COLUMNS = 2 };

static qw_error err;

static void check(qw_status status) {
    if (status == QW_OK) return;
    fprintf(stderr, "%s\n", err.message);
    exit(EXIT_FAILURE);
}

int main(void) {
    static float rows[N_ROWS][N_COLUMNS];
    static float labels[N_ROWS];
    for (int i = 0; i < N_ROWS; i++) {
        rows[i][0] = (float)(i % 37);
        rows[i][1] = (float)(i % 23);
        labels[i] = rows[i][0] > rows[i][1] ? 1 : 0;
    }
    const qw_table table = {.kind = QW_TABLE_DENSE,
                            .n_rows = N_ROWS,
                            .n_columns = N_COLUMNS,
                            .values = rows,
                            .dtype = QW_FLOAT32,
                            .row_stride_bytes = sizeof rows[0],
                            .column_stride_bytes = sizeof rows[0][0]};
    const qw_array label_array = {.data = labels, .dtype = QW_FLOAT32, .length = N_ROWS};
    const qw_rounds all_rounds = {0};

    qw_dataset *dataset;
    check(qw_dataset_create(&table, 1, NULL, &dataset, &err));
    check(qw_dataset_set_field(dataset, QW_FIELD_LABEL, &label_array, &err));

    qw_trainer *trainer;
    int32_t best_round;
    check(qw_trainer_create(dataset, "objective=binary num_iterations=50", NULL, NULL, &trainer,
                            &err));
    check(qw_trainer_run(trainer, NULL, NULL, &best_round, &err));
    qw_model *model = qw_trainer_model(trainer);
    check(qw_model_save(model, QW_FORMAT_TEXT, all_rounds, QW_IMPORTANCE_SPLIT, "model.txt", &err));
    qw_model_free(model);
    qw_trainer_free(trainer);
    qw_dataset_free(dataset);

    static double chances[N_ROWS];
    qw_predictor *predictor;
    check(qw_model_load("model.txt", &model, &err));
    check(qw_predictor_create(model, QW_PREDICT_VALUE, all_rounds, NULL, &predictor, &err));
    check(qw_predictor_run(predictor, &table, NULL, chances, N_ROWS, &err));
    qw_predictor_free(predictor);
    qw_model_free(model);

    int n_right = 0;
    for (int i = 0; i < N_ROWS; i++) n_right += (chances[i] > 0.5) == (labels[i] > 0);
    printf("accuracy: %.3f\n", (double)n_right / N_ROWS);
    return EXIT_SUCCESS;
}
