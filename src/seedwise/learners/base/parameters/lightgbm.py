"""Every setting of LightGBM, and of its scikit-learn interface."""

from seedwise.learners.base.parameters import Parameters, Role

PARAMETERS = Parameters(
    settings={
        Role.MODEL: """
            objective/app/loss/application/objective_type
            num_iterations/n_iter/nrounds/max_iter/num_tree/num_round/num_trees/num_rounds
            /n_estimators/num_iteration/num_boost_round
            num_class/num_classes alpha fair_c tweedie_variance_power label_gain
            categorical_feature/cat_column/cat_feature/categorical_column/categorical_features
            boost_from_average lambdarank_truncation_level lambdarank_norm
            lambdarank_position_bias_regularization poisson_max_delta_step importance_type
        """,
        Role.REFIT: "boosting/boost/boosting_type linear_tree/linear_trees sigmoid reg_sqrt",
        Role.GROWTH: """
            num_leaves/max_leaf/num_leaf/max_leaves/max_leaf_nodes max_depth
            num_threads/n_jobs/nthread/nthreads/num_thread use_missing zero_as_missing
            monotone_constraints/mc/monotonic_cst/monotone_constraint
            monotone_constraints_method/mc_method/monotone_constraining_method
            monotone_penalty/mc_penalty/ms_penalty/monotone_splits_penalty interaction_constraints
            max_cat_to_onehot max_cat_threshold
            forcedsplits_filename/fs/forced_splits/forced_splits_file/forced_splits_filename
        """,
        Role.COLUMNS: """
            feature_contri/fc/fp/feature_contrib/feature_penalty
        """,
        Role.LEAF_SIZE: """
            min_data_in_leaf/min_data/min_samples_leaf/min_child_samples/min_data_per_leaf
            min_sum_hessian_in_leaf/min_hessian/min_sum_hessian/min_child_weight
            /min_sum_hessian_per_leaf
            min_data_per_group
        """,
        Role.BINS: """
            max_bin/max_bins max_bin_by_feature min_data_in_bin forcedbins_filename
        """,
        Role.SPLITS: """
            cegb_penalty_split cegb_penalty_feature_lazy cegb_penalty_feature_coupled
        """,
        Role.IRRELEVANT: """
            learning_rate/eta/shrinkage_rate lambda_l1/reg_alpha/l1_regularization
            lambda_l2/lambda/reg_lambda/l2_regularization linear_lambda
            min_gain_to_split/min_split_gain max_delta_step/max_leaf_output/max_tree_output
            path_smooth cat_l2 cat_smooth cegb_tradeoff data_sample_strategy
            bagging_fraction/bagging/sub_row/subsample bagging_freq/subsample_freq bagging_by_query
            top_rate other_rate feature_fraction/sub_feature/colsample_bytree
            feature_fraction_bynode/colsample_bynode/sub_feature_bynode extra_trees/extra_tree
            drop_rate/rate_drop max_drop skip_drop uniform_drop xgboost_dart_mode
            bin_construct_sample_cnt/subsample_for_bin seed/random_seed/random_state
            bagging_seed/bagging_fraction_seed feature_fraction_seed extra_seed drop_seed
            data_random_seed/data_seed objective_seed auc_mu_weights config/config_file
            convert_model/convert_model_file convert_model_language
            data/train/train_data/data_filename/train_data_file deterministic device_type/device
            early_stopping_min_delta enable_bundle/bundle/is_enable_bundle
            eval_at/map_at/ndcg_at/map_eval_at/ndcg_eval_at feature_pre_filter first_metric_only
            force_col_wise force_row_wise gpu_device_id gpu_device_id_list gpu_platform_id
            gpu_use_dp group_column/group/query/group_id/query_id/query_column header/has_header
            histogram_pool_size/hist_pool_size ignore_column/blacklist/ignore_feature
            input_model/model_in/model_input is_enable_sparse/sparse/is_sparse/enable_sparse
            is_provide_training_metric/train_metric/training_metric/is_training_metric
            label_column/label local_listen_port/port/local_port metric/metrics/metric_types
            metric_freq/output_freq multi_error_top_k num_gpu num_grad_quant_bins
            output_model/model_out/model_output
            output_result/name_pred/pred_name/predict_name/predict_result/prediction_name
            /prediction_result
            parser_config_file pre_partition/is_pre_partition precise_float_parser
            pred_early_stop_freq pred_early_stop_margin predict_disable_shape_check
            quant_train_renew_leaf refit_decay_rate save_binary/is_save_binary/is_save_binary_file
            saved_feature_importance_type snapshot_freq/save_period stochastic_rounding
            task/task_type time_out top_k/topk tree_learner/tree/tree_type/tree_learner_type
            two_round/two_round_loading/use_two_round_loading use_quantized_grad
            valid/test/test_data/valid_data/test_data_file/valid_data_file/valid_filenames
            verbosity/verbose
            silent weight_column/weight
        """,
        Role.REMOVED: """
            early_stopping_round/early_stopping/n_iter_no_change/early_stopping_rounds
            is_unbalance/unbalance/unbalanced_sets scale_pos_weight
            pos_bagging_fraction/pos_bagging/pos_sub_row/pos_subsample
            neg_bagging_fraction/neg_bagging/neg_sub_row/neg_subsample class_weight
        """,
        Role.BLOCKS: """
            predict_raw_score/raw_score/predict_rawscore/is_predict_raw_score
            predict_leaf_index/leaf_index/is_predict_leaf_index
            predict_contrib/contrib/is_predict_contrib start_iteration_predict num_iteration_predict
            pred_early_stop num_machines/num_machine machines/nodes/workers
            machine_list_filename/mlist/machine_list/machine_list_file
        """,
    },
    fit={
        Role.MODEL: "feature_name categorical_feature init_score group",
        Role.IRRELEVANT: """
            sample_weight init_model callbacks eval_set eval_X eval_y eval_names eval_sample_weight
            eval_class_weight eval_init_score eval_group eval_metric eval_at
        """,
    },
    neutral={
        "boosting": {"gbdt", "gbrt", "goss", "dart"},
        "linear_tree": False,
        "sigmoid": 1,
        "reg_sqrt": False,
        "min_data_in_leaf": {0, 1, 20},
        "min_sum_hessian_in_leaf": {0, 1e-3},
        "min_data_per_group": 100,
        "max_bin": 255,
        "min_data_in_bin": {1, 3},
        "forcedbins_filename": "",
        "cegb_penalty_split": 0,
        "early_stopping_round": 0,
        "is_unbalance": False,
        "scale_pos_weight": 1,
        "pos_bagging_fraction": 1,
        "neg_bagging_fraction": 1,
        "predict_raw_score": False,
        "predict_leaf_index": False,
        "predict_contrib": False,
        "pred_early_stop": False,
        "start_iteration_predict": 0,
        "num_iteration_predict": {-1, 0},
        "num_machines": 1,
    },
)
