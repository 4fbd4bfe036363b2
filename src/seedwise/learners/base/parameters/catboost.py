"""Every setting of CatBoost's Python package.

A student either keeps a member's splits, or is refitted by CatBoost with the member's settings.
"""

from seedwise.learners.base.parameters import Parameters, Role

PARAMETERS = Parameters(
    settings={
        Role.MODEL: """
            loss_function/objective iterations/n_estimators/num_boost_round/num_trees classes_count
            class_names cat_features text_features embedding_features nan_mode boost_from_average
            name metadata
        """,
        Role.GROWTH: """
            depth/max_depth max_leaves/num_leaves grow_policy monotone_constraints ignored_features
            feature_weights fixed_binary_splits thread_count border_count/max_bin
            feature_border_type per_float_feature_quantization input_borders one_hot_max_size
            simple_ctr combinations_ctr per_feature_ctr ctr_description ctr_target_border_count
            ctr_leaf_count_limit ctr_history_unit max_ctr_complexity store_all_simple_ctr
            counter_calc_method final_ctr_computation_mode tokenizers dictionaries feature_calcers
            text_processing
        """,
        Role.LEAF_SIZE: "min_data_in_leaf/min_child_samples",
        Role.SPLITS: "first_feature_use_penalties per_object_feature_penalties has_time",
        Role.IRRELEVANT: """
            learning_rate/eta l2_leaf_reg/reg_lambda model_size_reg penalties_coefficient
            model_shrink_rate model_shrink_mode leaf_estimation_iterations leaf_estimation_method
            leaf_estimation_backtracking score_function boosting_type approx_on_full_history
            fold_permutation_block fold_len_multiplier random_seed/random_state random_strength
            random_score_type rsm/colsample_bylevel bootstrap_type subsample mvs_reg
            bagging_temperature sampling_unit sampling_frequency langevin diffusion_temperature
            posterior_sampling allow_const_label eval_metric custom_metric/custom_loss
            metric_period verbose/verbose_eval silent logging_level train_dir allow_writing_files
            task_type devices device_config data_partition used_ram_limit gpu_ram_part
            pinned_memory_size gpu_cat_features_storage dev_score_calc_obj_block_size
            dev_efb_max_buckets sparse_features_conflict_fraction
        """,
        Role.REMOVED: """
            class_weights auto_class_weights scale_pos_weight target_border use_best_model
            best_model_min_trees od_type od_pval od_wait/early_stopping_rounds eval_fraction
            save_snapshot snapshot_file snapshot_interval output_borders callback
        """,
    },
    fit={
        Role.MODEL: """
            cat_features text_features embedding_features baseline group_id subgroup_id pairs
        """,
        Role.IRRELEVANT: """
            sample_weight group_weight pairs_weight init_model eval_set use_best_model
            early_stopping_rounds callbacks verbose verbose_eval silent logging_level metric_period
            plot plot_file log_cout log_cerr save_snapshot snapshot_file snapshot_interval
        """,
        # A synthetic row has no neighbours in a graph, and no line in a file.
        Role.BLOCKS: "graph column_description",
    },
    neutral={"min_data_in_leaf": {0, 1}, "has_time": False},
)
