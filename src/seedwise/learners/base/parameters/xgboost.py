"""Every setting of XGBoost, and of its scikit-learn interface."""

from seedwise.learners.base.parameters import Parameters, Role

PARAMETERS = Parameters(
    settings={
        Role.MODEL: """
            objective n_estimators base_score num_class
            num_target num_feature boost_from_average missing enable_categorical feature_types
            importance_type tweedie_variance_power huber_slope quantile_alpha aft_loss_distribution
            aft_loss_distribution_scale ndcg_exp_gain lambdarank_pair_method
            lambdarank_num_pair_per_sample lambdarank_normalization lambdarank_score_normalization
            lambdarank_unbiased lambdarank_bias_norm
        """,
        Role.REFIT: "booster rate_drop num_parallel_tree multi_strategy",
        Role.GROWTH: """
            max_depth max_leaves grow_policy max_cat_to_onehot max_cat_threshold
            monotone_constraints interaction_constraints n_jobs/nthread
        """,
        Role.COLUMNS: "feature_weights",
        Role.LEAF_SIZE: "min_child_weight",
        Role.BINS: "max_bin",
        Role.SPLITS: "default_direction",
        Role.IRRELEVANT: """
            learning_rate/eta gamma/min_split_loss reg_lambda/lambda reg_alpha/alpha max_delta_step
            subsample sampling_method colsample_bytree colsample_bylevel colsample_bynode
            random_state/seed seed_per_iteration sample_type normalize_type one_drop
            skip_drop feature_selector top_k tolerance max_row_perbatch tree_method refresh_leaf
            sparse_threshold opt_dense_col max_cached_hist_node extmem_single_page debug_synchronize
            device fail_on_invalid_gpu_id use_rmm use_cuda_async_pool verbosity validate_parameters
            eval_metric disable_default_eval_metric use_label_encoder gpu_id predictor silent
            verbose cache_opt sketch_ratio
        """,
        Role.REMOVED: "scale_pos_weight early_stopping_rounds callbacks",
        Role.BLOCKS: "process_type updater updater_seq",
    },
    fit={
        Role.MODEL: "base_margin group qid",
        Role.IRRELEVANT: """
            sample_weight xgb_model verbose eval_set sample_weight_eval_set base_margin_eval_set
            eval_group eval_qid
        """,
        # A fitted model records these weights only if they were given to its constructor.
        Role.BLOCKS: "feature_weights",
    },
    neutral={
        "booster": "gbtree",
        "rate_drop": 0,
        "num_parallel_tree": 1,
        "multi_strategy": "one_output_per_tree",
        "min_child_weight": {0, 1},
        "max_bin": 256,
        "default_direction": "learn",
        "scale_pos_weight": 1,
        "process_type": "default",
        "updater": {"shotgun", "coord_descent", "grow_quantile_histmaker", "grow_colmaker,prune"},
    },
)
