/* Parsing parameters, the rules between them, and their written forms. */
#include <string.h>

#include "base/memory.h"
#include "check.h"
#include "params/params.h"

static qw_params *parsed(const char *text) {
    qw_params *params;
    CHECK_OK(qw_params_parse(text, &params, ERR));
    return params;
}

static void check_value(const char *params, const char *name, const char *expected) {
    char *value;
    CHECK_OK(qw_params_value(params, name, &value, NULL, ERR));
    CHECK_THAT(strcmp(value, expected) == 0, "\"%s\" gives %s=%s", params, name, value);
    qw_free(value);
}

static void collect(void *context, qw_log_level level, const char *message) {
    qw_text_format(context, "%d %s\n", (int)level, message);
}

TEST(values_after_aliases_and_rules) {
    static const char *const cases[][3] = {
        {"", "device_type", "auto"},
        {"", "metric", "l2"},
        {"", "eval_at", "1,2,3,4,5"},
        {"eta=0.5 learning_rate=0.25", "learning_rate", "0.25"},
        {"shrinkage_rate=0.5 eta=0.25", "learning_rate", "0.25"},
        {"eta=0.5 eta=0.25", "learning_rate", "0.5"},
        {"learning_rate= eta=0.5", "learning_rate", "0.5"},
        {"extra_trees=TRUE", "extra_trees", "1"},
        {"use_missing=-", "use_missing", "0"},
        {"data=\"a \\\"b\\\" \\\\c\"\tnum_leaves='7'", "data", "a \"b\" \\c"},
        {"data=\"a b\"\nnum_leaves='7'", "num_leaves", "7"},
        {"objective=RMSE", "metric", "l2"},
        {"objective=ova", "metric", "multi_logloss"},
        {"metric=mae,l2_root,l1,binary,kldiv", "metric", "l1,rmse,binary_logloss,kullback_leibler"},
        {"metric=None", "metric", "custom"},
        {"ndcg_at=[10,1]", "eval_at", "1,10"},
        {"interaction_constraints=[[0,1],[2]]", "interaction_constraints", "[0,1],[2]"},
        {"interaction_constraints=[0,1],[],[2]", "interaction_constraints", "[0,1],[],[2]"},
        {"interaction_constraints=[3]", "interaction_constraints", "[3]"},
        {"boosting=goss bagging_by_query=true", "data_sample_strategy", "goss"},
        {"boosting=goss bagging_by_query=true", "bagging_by_query", "0"},
        {"objective=huber reg_sqrt=true", "reg_sqrt", "0"},
        {"max_depth=3", "num_leaves", "8"},
        {"max_depth=3 num_leaves=63", "num_leaves", "63"},
        {"max_depth=40", "num_leaves", "31"},
        {"path_smooth=1 min_data=0", "min_data_in_leaf", "2"},
        {"min_data=0 min_hessian=0", "min_data_in_leaf", "1"},
        {"seed=5", "data_random_seed", "1"},
        /* LightGBM 4.7.0 derives these seeds. */
        {"seed=5", "extra_seed", "31430"},
        {"seed=5 bagging_seed=1", "bagging_seed", "1"},
        {"seed=5 bagging_seed=1", "drop_seed", "12255"},
    };
    for (size_t i = 0; i < QW_COUNT_OF(cases); i++) {
        check_value(cases[i][0], cases[i][1], cases[i][2]);
    }
}

TEST(bad_values_are_named) {
    static const char *const cases[][2] = {
        {"num_leaves=7.5", "Parameter num_leaves should be of type int, got \"7.5\""},
        {"eta=nan", "learning_rate should be of type double"},
        {"extra_trees=maybe", "extra_trees should be of type bool"},
        {"num_leaves=1", "Check failed: num_leaves must be > 1, but is 1"},
        {"tweedie_variance_power=2", "must be < 2"},
        {"max_depth=3000000000", "32 bits"},
        {"mc=0,2", "monotone_constraints must be <= 1"},
        {"objective=hinge", "Unknown objective type name: hinge"},
        {"device=tpu", "auto, cpu, gpu, cuda"},
        {"interaction_constraints=0,1", "like [0,1],[2,3]"},
        {"gradient_bits=4", "at least 8"},
        {"parser_config_file=a.json", "not supported"},
        {"data=\"a", "never closes"},
        {"num_leaves = 3", "has no value"},
    };
    for (size_t i = 0; i < QW_COUNT_OF(cases); i++) {
        qw_params *params;
        CHECK_FAILS(qw_params_parse(cases[i][0], &params, ERR), QW_ERROR_ARGUMENT, cases[i][1]);
        CHECK(!params);
    }
}

TEST(conflicts_name_both_sides) {
    static const char *const cases[][3] = {
        {"objective=multiclass", "objective=multiclass", "num_class"},
        {"objective=binary num_class=2", "objective=binary", "num_class=2"},
        {"objective=softmax num_class=3 metric=auc", "objective=multiclass", "metric=auc"},
        {"objective=custom metric=auc_mu", "num_class=1", "metric=auc_mu"},
        {"objective=ova num_class=2 auc_mu_weights=0,1", "auc_mu_weights", "num_class"},
        {"boosting=goss subsample=0.5 bagging_freq=1", "goss", "bagging_fraction"},
        {"boosting=goss top_rate=0.95", "top_rate", "other_rate"},
        {"boosting=rf", "boosting=rf", "feature_fraction"},
        {"linear_tree=true zero_as_missing=true", "linear_tree", "zero_as_missing"},
        {"linear_tree=true objective=l1", "linear_tree", "regression_l1"},
        {"mc=1,0 objective=mape", "monotone_constraints", "mape"},
        {"objective=quantile alpha=1", "alpha", "quantile"},
        {"is_unbalance=true scale_pos_weight=2", "is_unbalance", "scale_pos_weight"},
        {"force_col_wise=true force_row_wise=true", "force_col_wise", "force_row_wise"},
        {"feature_contri=1,1,1", "feature_contri has 3", "2 columns"},
        {"interaction_constraints=[0,2]", "names column 2", "2 columns"},
    };
    for (size_t i = 0; i < QW_COUNT_OF(cases); i++) {
        qw_params *params = parsed(cases[i][0]);
        CHECK_FAILS(qw_params_check_training(params, 2, ERR), QW_ERROR_ARGUMENT, cases[i][1]);
        CHECK_FAILS(qw_params_check_training(params, 2, ERR), QW_ERROR_ARGUMENT, cases[i][2]);
        qw_params_free(params);
    }
}

TEST(a_misspelt_name_is_an_error) {
    static const char *const slips[][2] = {
        {"num_leafes=3", "num_leaves?"},          {"learning_rat=1", "learning_rate?"},
        {"n_estimator=5", "n_estimators?"},       {"Max-Depth=2", "max_depth?"},
        {"objetcive=binary", "objective?"},       {"raw_scores=1", "raw_score?"},
        {"verbose=-1 max.bin=9", "mean max_bin?"}};
    qw_params *params = NULL;
    for (size_t i = 0; i < QW_COUNT_OF(slips); i++)
        CHECK_FAILS(qw_params_parse(slips[i][0], &params, ERR), QW_ERROR_ARGUMENT, slips[i][1]);
    qw_params_free(parsed("verbose=-1 beta=1 silent=1 importance_type=gain class_weight=x"));
}

TEST(warnings_follow_verbosity) {
    qw_text log = {0};
    qw_set_log_callback(collect, &log);
    qw_params_free(parsed("colour=red eta=0.5 learning_rate=0.25 metric=auk verbose=-1"));
    qw_params_free(parsed("colour=red eta=0.5 learning_rate=0.25 metric=auk,none"));
    qw_set_log_callback(NULL, NULL);
    CHECK_TEXT(log.data, "0 Unknown parameter: colour\n"
                         "0 eta=0.5 will be ignored. Current value: learning_rate=0.25\n"
                         "0 Unknown metric: auk\n");
    qw_text_free(&log);
}

TEST(an_update_works_the_rules_out_again) {
    qw_params *first = parsed("max_depth=2 eta=0.5 lambda=3");
    qw_params *second;
    CHECK_OK(qw_params_update(first, "max_depth=4 lambda_l2=", &second, ERR));
    qw_params_free(first);
    CHECK(second->num_leaves == 16 && second->learning_rate == 0.5 && second->lambda_l2 == 0);
    CHECK(QW_GIVEN(second, learning_rate) && !QW_GIVEN(second, num_leaves));
    qw_params_free(second);
}

TEST(a_dataset_fixes_its_group) {
    CHECK_OK(qw_params_check_change("max_bin=15", "max_bins=015 eta=1 min_data=30", ERR));
    CHECK_OK(qw_params_check_change("feature_pre_filter=false", "min_data=1", ERR));
    CHECK_FAILS(qw_params_check_change("", "max_bin=15", ERR), QW_ERROR_ARGUMENT,
                "Cannot change max_bin after constructed Dataset handle");
    CHECK_FAILS(qw_params_check_change("", "min_data=1", ERR), QW_ERROR_ARGUMENT,
                "feature_pre_filter");

    qw_params *built = parsed("max_bin=15 seed=5 data_seed=54");
    qw_params *run = parsed("eta=1 seed=6");
    qw_params *both;
    CHECK_OK(qw_params_adopt_dataset(run, built, &both, ERR));
    CHECK(both->max_bin == 15 && both->data_random_seed == 54 && both->seed == 6);
    qw_params_free(built);
    qw_params_free(run);
    qw_params_free(both);
}

static qw_status mark(const char *text, bool *marks) {
    static const char *const names[] = {"size", "size, m", "m", "b"};
    qw_params *params = parsed(text);
    memset(marks, 0, 4);
    const qw_status status =
        qw_params_mark_columns(params, QW_PARAM_ignore_column, names, 4, marks, ERR);
    qw_params_free(params);
    return status;
}

TEST(columns_by_number_and_name) {
    bool marks[4];
    CHECK_OK(mark("ignore_column=3,0", marks));
    CHECK(marks[0] && !marks[1] && !marks[2] && marks[3]);
    CHECK_OK(mark("ignore_column=\"name:size, m, b\"", marks));
    CHECK(!marks[0] && marks[1] && !marks[2] && marks[3]);
    CHECK_FAILS(mark("ignore_column=4", marks), QW_ERROR_ARGUMENT, "names column 4");
    CHECK_FAILS(mark("ignore_column=b", marks), QW_ERROR_ARGUMENT, "name:");
    CHECK_FAILS(mark("ignore_column=name:bb", marks), QW_ERROR_ARGUMENT, "\"bb\"");
}

TEST(ranks_compare_meanings_not_spellings) {
    static const char *const texts[] = {"eta=.50 objective=mse num_threads=2 port=1",
                                        "learning_rate=5e-1", "learning_rate=0.5000001"};
    qw_text canonical[3] = {0};
    for (int i = 0; i < 3; i++) {
        qw_params *params = parsed(texts[i]);
        qw_params_write_canonical(params, &canonical[i]);
        qw_params_free(params);
    }
    CHECK_TEXT(canonical[0].data, canonical[1].data);
    CHECK(strcmp(canonical[1].data, canonical[2].data) != 0);
    for (int i = 0; i < 3; i++) qw_text_free(&canonical[i]);
}

TEST(a_block_becomes_typed_json) {
    const char *block = "[metric: l1,auc]\r\n[max_bin: 7]\n[data: a\"b]\n[valid: ]\n[colour: red]\n"
                        "[alpha: x]\n[linear_tree: 1]\n[interaction_constraints: [0,1],[2]]\n[\n"
                        "[categorical_feature: 1,2]\n[ignore_column: name:a]\n";
    qw_text json = {0};
    qw_params_block_to_json(block, strlen(block), &json);
    CHECK_TEXT(json.data, "{\"metric\": [\"l1\",\"auc\"],\"max_bin\": 7,\"data\": \"a\\\"b\","
                          "\"linear_tree\": true,\"interaction_constraints\": [[0,1],[2]],"
                          "\"categorical_feature\": [1,2],\"ignore_column\": \"name:a\"}");
    qw_text_free(&json);
}

TEST(a_config_file_becomes_parameters) {
    const char *config = "\xEF\xBB\xBF# a comment\r\n\r\ndata = my data\\a.csv # the rows\r\n"
                         "metric = l1, l2\nvalid=\"a#b.csv\"\nempty =\n";
    qw_text text = {0};
    CHECK_OK(qw_params_from_config(config, strlen(config), &text, ERR));
    check_value(text.data, "data", "my data\\a.csv");
    check_value(text.data, "metric", "l1,l2");
    check_value(text.data, "valid", "a#b.csv");

    qw_text log = {0};
    qw_set_log_callback(collect, &log);
    CHECK_OK(qw_params_from_config("\nsome remarks", 13, &text, ERR));
    qw_set_log_callback(NULL, NULL);
    CHECK(strstr(log.data, "Line 2 of the config file is not key = value"));
    CHECK_FAILS(qw_params_from_config("\nnum_leaves 3", 13, &text, ERR), QW_ERROR_FORMAT,
                "line 2 names a parameter");
    CHECK_FAILS(qw_params_from_config("objective: l1", 13, &text, ERR), QW_ERROR_FORMAT,
                "line 1 names a parameter");
    qw_text_free(&log);
    qw_text_free(&text);
}

TEST(an_objective_is_described_under_any_alias) {
    qw_objective_traits traits;
    CHECK_OK(qw_params_objective("application=ovr", &traits, ERR));
    CHECK(traits.is_multiclass && !traits.is_binary && !traits.is_probability);
    CHECK_OK(qw_params_objective("objective=binary", &traits, ERR));
    CHECK(traits.is_binary && traits.is_probability && !traits.is_multiclass);
    CHECK_OK(qw_params_objective("objective=xentropy", &traits, ERR));
    CHECK(traits.is_probability && !traits.is_binary && !traits.is_ranking);
    CHECK_OK(qw_params_objective("objective=xendcg", &traits, ERR));
    CHECK(traits.is_ranking);
    CHECK_FAILS(qw_params_objective("objective=nothing", &traits, ERR), QW_ERROR_ARGUMENT,
                "nothing");
}
