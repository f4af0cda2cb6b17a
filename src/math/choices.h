/* The values of the parameters that are choices. Kernels may use them too. */
#ifndef QW_MATH_CHOICES_H
#define QW_MATH_CHOICES_H

typedef enum qw_objective_kind {
#define QW_OBJECTIVE(kind, ...) QW_OBJECTIVE_##kind,
#include "math/objectives.def"
    QW_N_OBJECTIVES
} qw_objective_kind;

typedef enum qw_metric_kind {
    QW_METRIC_L2,
    QW_METRIC_RMSE,
    QW_METRIC_L1,
    QW_METRIC_QUANTILE,
    QW_METRIC_HUBER,
    QW_METRIC_FAIR,
    QW_METRIC_POISSON,
    QW_METRIC_MAPE,
    QW_METRIC_GAMMA,
    QW_METRIC_GAMMA_DEVIANCE,
    QW_METRIC_TWEEDIE,
    QW_METRIC_R2,
    QW_METRIC_BINARY_LOGLOSS,
    QW_METRIC_BINARY_ERROR,
    QW_METRIC_AUC,
    QW_METRIC_AVERAGE_PRECISION,
    QW_METRIC_MULTI_LOGLOSS,
    QW_METRIC_MULTI_ERROR,
    QW_METRIC_AUC_MU,
    QW_METRIC_CROSS_ENTROPY,
    QW_METRIC_CROSS_ENTROPY_LAMBDA,
    QW_METRIC_KULLBACK_LEIBLER,
    QW_METRIC_NDCG,
    QW_METRIC_MAP,
    QW_METRIC_EXPECTILE, /* from here on, LightGBM lacks them */
    QW_METRIC_NORMAL_NLL,
    QW_METRIC_COX_NLL, /* from here on, they are of survival */
    QW_METRIC_CONCORDANCE,
    QW_METRIC_AFT_NLL,
    QW_METRIC_INTERVAL_ACCURACY,
    QW_N_METRICS
} qw_metric_kind;

typedef enum qw_aft_distribution {
    QW_AFT_NORMAL,
    QW_AFT_LOGISTIC,
    QW_AFT_EXTREME
} qw_aft_distribution;

typedef enum qw_boosting { QW_BOOSTING_GBDT, QW_BOOSTING_RF, QW_BOOSTING_DART } qw_boosting;

typedef enum qw_sampling { QW_SAMPLING_BAGGING, QW_SAMPLING_GOSS } qw_sampling;

/* `gpu` and `cuda` are both QW_DEVICE_GPU. */
typedef enum qw_device_type { QW_DEVICE_AUTO, QW_DEVICE_CPU, QW_DEVICE_GPU } qw_device_type;

typedef enum qw_monotone_method {
    QW_MONOTONE_BASIC,
    QW_MONOTONE_INTERMEDIATE,
    QW_MONOTONE_ADVANCED
} qw_monotone_method;

typedef enum qw_strategy { QW_STRATEGY_OWN_TREES, QW_STRATEGY_SHARED_TREES } qw_strategy;

typedef enum qw_tree_learner {
    QW_LEARNER_SERIAL,
    QW_LEARNER_FEATURE,
    QW_LEARNER_DATA,
    QW_LEARNER_VOTING
} qw_tree_learner;

typedef enum qw_task {
    QW_TASK_TRAIN,
    QW_TASK_PREDICT,
    QW_TASK_CONVERT_MODEL,
    QW_TASK_REFIT,
    QW_TASK_SAVE_BINARY
} qw_task;

typedef enum qw_decimal { QW_DECIMAL_AUTO, QW_DECIMAL_POINT, QW_DECIMAL_COMMA } qw_decimal;

typedef enum qw_toggle { QW_TOGGLE_OFF, QW_TOGGLE_ON, QW_TOGGLE_AUTO } qw_toggle;

#endif
