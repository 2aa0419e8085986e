# Every cause that a module truly has, by its file's name. Model-labelled, from each module's source.
# A module that is not listed has those of its `# cause: ...` comment lines, and the one that its name starts with.

# In tests/diagnose/faults. PyTorch's operators bring their own exp, log, orders and backward formulas.
formula__log_of_softmax: [math_function, reduction_order]
formula__logsumexp: [math_function, reduction_order]
formula__smoothing_as_soft_label: [reduction_order]
math_function__coarse_exp: [formula, reduction_order]
math_function__exp_by_exp2: [formula, reduction_order]
math_function__forward_exp_only: [formula, reduction_order]
math_function__log_by_log10: [formula, reduction_order]
non_finite__no_shift: [formula, math_function, reduction_order]
precision__double_accumulator: [reduction_order]
semantics__mean_over_all_rows: [formula]
semantics__zero_padding: [math_function, reduction_order]  # it moves an inner axis last, to another kernel

# Modules after public reports of faults, which are not shipped here.
assumes_labels_sum_to_one: [semantics]
changes_the_reference: [semantics]
four_training_faults: [layout, side_effect, nondeterministic, shape_or_dtype]  # its log_softmax drops dtype
half_gradient_too_large: [semantics]
half_mean_overflows: [non_finite, precision]
ignores_strides: [layout]
late_rows_doubled: [semantics, formula, math_function, reduction_order, precision, non_finite]
masked_first_tile: [non_finite]
online_softmax: [reduction_order, math_function, formula, precision, non_finite]
overwrites_logits: [side_effect]
smooths_ignored_rows: [semantics, formula]
stray_nan: [non_finite]
variance_cancels: [formula]
