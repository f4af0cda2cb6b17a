/* How freely a model has fitted its training rows, which the objective normal must know. */
#include "train/trainer.h"

/* As a model file holds it, so that a run goes on alike from the file. */
static double to_six_digits(double rate) {
    double scale = 1;
    while (rate * scale < 1e5 && scale < 1e20) scale *= 10;
    return rint(rate * scale) / scale;
}

/* A split that picks a set of categories is freer than a threshold, if less than one for each. */
static double count_choices(const qw_tree *tree) {
    double count = tree->n_terms;
    for (int32_t i = 0; i < tree->n_leaves - 1; i++)
        count += tree->nodes[i].is_categorical ? sqrt(tree->nodes[i].n_categories) : 1;
    return count;
}

qw_status qw_trainer_count_fitted(qw_trainer *trainer, double *out, qw_error *err) {
    qw_fitted_count *fitted = &trainer->fitted;
    for (; fitted->n_trees < trainer->trees.count; fitted->n_trees += trainer->n_classes) {
        const qw_tree *tree = trainer->trees.items[fitted->n_trees];
        double first_rate = 0;
        if (fitted->n_trees == 0) QW_CHECK(qw_trainer_first_rate(trainer, &first_rate, err));
        const double rate = first_rate > 0 ? QW_MIN(first_rate, tree->shrinkage) : tree->shrinkage;
        fitted->sum += to_six_digits(rate) * count_choices(tree);
    }
    *out = fitted->sum;
    return QW_OK;
}
