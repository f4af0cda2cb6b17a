/* The table of parameters, and looking up names in it. */
#include "params/table.h"

#include "base/memory.h"

static const qw_choice objectives[QW_N_OBJECTIVES] = {
#define QW_OBJECTIVE(kind, name, aliases, ...) {name, aliases},
#include "math/objectives.def"
};

/* Each name follows a comma and a space, which the listing skips for the first. */
static const char objective_names[] =
#define QW_OBJECTIVE(kind, name, ...) ", " name
#include "math/objectives.def"
    ;

/* An objective's names also stand for its metric: see find_metric() in values.c. */
static const qw_choice metrics[QW_N_METRICS] = {
    [QW_METRIC_L2] = {"l2", ""},
    [QW_METRIC_RMSE] = {"rmse", "l2_root,root_mean_squared_error"},
    [QW_METRIC_L1] = {"l1", ""},
    [QW_METRIC_QUANTILE] = {"quantile", ""},
    [QW_METRIC_HUBER] = {"huber", ""},
    [QW_METRIC_FAIR] = {"fair", ""},
    [QW_METRIC_POISSON] = {"poisson", ""},
    [QW_METRIC_MAPE] = {"mape", ""},
    [QW_METRIC_GAMMA] = {"gamma", ""},
    [QW_METRIC_GAMMA_DEVIANCE] = {"gamma_deviance", ""},
    [QW_METRIC_TWEEDIE] = {"tweedie", ""},
    [QW_METRIC_R2] = {"r2", ""},
    [QW_METRIC_BINARY_LOGLOSS] = {"binary_logloss", ""},
    [QW_METRIC_BINARY_ERROR] = {"binary_error", ""},
    [QW_METRIC_AUC] = {"auc", ""},
    [QW_METRIC_AVERAGE_PRECISION] = {"average_precision", ""},
    [QW_METRIC_MULTI_LOGLOSS] = {"multi_logloss", ""},
    [QW_METRIC_MULTI_ERROR] = {"multi_error", ""},
    [QW_METRIC_AUC_MU] = {"auc_mu", ""},
    [QW_METRIC_CROSS_ENTROPY] = {"cross_entropy", ""},
    [QW_METRIC_CROSS_ENTROPY_LAMBDA] = {"cross_entropy_lambda", ""},
    [QW_METRIC_KULLBACK_LEIBLER] = {"kullback_leibler", "kldiv"},
    [QW_METRIC_NDCG] = {"ndcg", ""},
    [QW_METRIC_MAP] = {"map", "mean_average_precision"},
    [QW_METRIC_EXPECTILE] = {"expectile", ""},
    [QW_METRIC_NORMAL_NLL] = {"normal_nll", ""},
    [QW_METRIC_COX_NLL] = {"survival_cox_nll", "cox_nll,cox-nloglik"},
    [QW_METRIC_CONCORDANCE] = {"concordance_index", "c_index"},
    [QW_METRIC_AFT_NLL] = {"survival_aft_nll", "aft_nll,aft-nloglik"},
    [QW_METRIC_INTERVAL_ACCURACY] = {"interval_accuracy", "interval-regression-accuracy"},
};

static const qw_choice boostings[] = {{"gbdt", "gbrt,goss"}, {"rf", "random_forest"}, {"dart", ""}};
static const qw_choice samplings[] = {{"bagging", ""}, {"goss", ""}};
static const qw_choice devices[] = {{"auto", ""}, {"cpu", ""}, {"cuda", "gpu"}};
static const qw_choice methods[] = {{"basic", ""}, {"intermediate", ""}, {"advanced", ""}};
static const qw_choice strategies[] = {{"one_output_per_tree", ""}, {"multi_output_tree", ""}};
static const qw_choice learners[] = {{"serial", ""},
                                     {"feature", "feature_parallel"},
                                     {"data", "data_parallel"},
                                     {"voting", "voting_parallel"}};
static const qw_choice tasks[] = {{"train", "training"},
                                  {"predict", "prediction,test"},
                                  {"convert_model", ""},
                                  {"refit", "refit_tree"},
                                  {"save_binary", ""}};
static const qw_choice distributions[] = {{"normal", ""}, {"logistic", ""}, {"extreme", ""}};
static const qw_choice decimals[] = {{"auto", ""}, {"point", "."}, {"comma", ""}};
static const qw_choice toggles[] = {{"false", "-,0"}, {"true", "+,1"}, {"auto", ""}};

#define CHOICE(choices, listing) \
    { QW_FORM_CHOICE, "string", choices, QW_COUNT_OF(choices), listing }

static const qw_param_type type_int = {.form = QW_FORM_INT, .name = "int"};
static const qw_param_type type_double = {.form = QW_FORM_DOUBLE, .name = "double"};
static const qw_param_type type_bool = {QW_FORM_BOOL, "bool", toggles, 2, NULL};
static const qw_param_type type_toggle = {QW_FORM_CHOICE, "bool", toggles, 3, "false, true, auto"};
static const qw_param_type type_string = {.form = QW_FORM_STRING, .name = "string"};
static const qw_param_type type_int_list = {.form = QW_FORM_INT_LIST, .name = "int list"};
static const qw_param_type type_double_list = {.form = QW_FORM_DOUBLE_LIST, .name = "double list"};
static const qw_param_type type_string_list = {.form = QW_FORM_STRING_LIST, .name = "string list"};
static const qw_param_type type_int_sets = {.form = QW_FORM_INT_SETS, .name = "string"};
static const qw_param_type type_boosting = CHOICE(boostings, "gbdt, rf, dart, goss");
static const qw_param_type type_sampling = CHOICE(samplings, "bagging, goss");
static const qw_param_type type_device = CHOICE(devices, "auto, cpu, gpu, cuda");
static const qw_param_type type_monotone = CHOICE(methods, "basic, intermediate, advanced");
static const qw_param_type type_strategy =
    CHOICE(strategies, "one_output_per_tree, multi_output_tree");
static const qw_param_type type_learner = CHOICE(learners, "serial, feature, data, voting");
static const qw_param_type type_decimal = CHOICE(decimals, "auto, point, comma");
static const qw_param_type type_distribution = CHOICE(distributions, "normal, logistic, extreme");
static const qw_param_type type_task =
    CHOICE(tasks, "train, predict, convert_model, refit, save_binary");
static const qw_param_type type_objective = CHOICE(objectives, &objective_names[2]);
static const qw_param_type type_metric_list = {
    QW_FORM_METRIC_LIST, "string list", metrics, QW_N_METRICS,
    "l2, rmse, l1, quantile, huber, fair, poisson, mape, gamma, gamma_deviance, tweedie, r2, "
    "binary_logloss, binary_error, auc, average_precision, multi_logloss, multi_error, auc_mu, "
    "cross_entropy, cross_entropy_lambda, kullback_leibler, ndcg, map, expectile, normal_nll, "
    "survival_cox_nll, concordance_index, survival_aft_nll, interval_accuracy, none"};

const qw_param_entry qw_param_table[QW_N_PARAMS] = {
#define QW_PARAM(name, type, default_value, range, group, flags, aliases, help)                   \
    {#name, &type_##type, default_value, range, #group, aliases, help, offsetof(qw_params, name), \
     flags},
#include "params/params.def"
#undef QW_PARAM
};

bool qw_param_describe(int32_t index, qw_param_info *out) {
    if (index < 0 || index >= QW_N_PARAMS || !out) return false;
    const qw_param_entry *entry = &qw_param_table[index];
    *out = (qw_param_info){
        .name = entry->name,
        .aliases = entry->aliases,
        .type = entry->type->name,
        .default_value = entry->default_value,
        .range = entry->type->listing ? entry->type->listing : entry->range,
        .group = entry->group,
        .help = entry->help,
    };
    return true;
}

/* Where `name` stands in a list with commas, or -1. */
static int32_t place_in(const char *list, qw_span name) {
    qw_span rest = qw_span_of(list);
    qw_span item;
    for (int32_t place = 0; qw_span_next_item(&rest, &item); place++) {
        if (qw_span_same(name, item)) return place;
    }
    return -1;
}

bool qw_param_find(qw_span key, qw_param_id *id, int32_t *precedence) {
    for (*id = 0, *precedence = 0; *id < QW_N_PARAMS; ++*id) {
        if (qw_span_is(key, qw_param_table[*id].name)) return true;
    }
    for (*id = 0; *id < QW_N_PARAMS; ++*id) {
        *precedence = place_in(qw_param_table[*id].aliases, key) + 1;
        if (*precedence > 0) return true;
    }
    return false;
}

bool qw_choice_find(const qw_param_type *type, qw_span name, int32_t *out) {
    for (*out = 0; *out < type->n_choices; ++*out) {
        const qw_choice *choice = &type->choices[*out];
        if (qw_span_is(name, choice->name) || place_in(choice->aliases, name) >= 0) return true;
    }
    return false;
}

bool qw_objective_find(const char *name, size_t size_bytes, qw_objective_kind *out) {
    int32_t choice;
    if (!qw_choice_find(&type_objective, (qw_span){name, name + size_bytes}, &choice)) return false;
    *out = (qw_objective_kind)choice;
    return true;
}

const char *qw_objective_name(qw_objective_kind objective) {
    return objectives[objective].name;
}

const char *qw_metric_name(qw_metric_kind metric) {
    return metrics[metric].name;
}
