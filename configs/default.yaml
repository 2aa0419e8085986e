# The default sweep. Shapes sit on either side of the widths at which PyTorch's CPU kernels change course.
name: options
api: cross_entropy
matrix:
  shape: [[4, 3], [37, 10], [3, 2, 2, 5], [18, 133]]
  dtype: [float32, float64, float16, bfloat16]
  label: [hard, soft]
  weight: [false, true]
  reduction: [none, sum, mean]
  label_smoothing: [0.0, 0.1]
---
name: values
api: cross_entropy
matrix:
  shape: [[9, 17], [5, 1000]]
  dtype: [float32, float64, float16, bfloat16]
  label: [hard, soft]
  reduction: [none, mean]
  values: [uniform, large, very_negative, masked, one_finite]
include:
  - {shape: [2, 100003], dtype: float32, values: very_negative}
  - {shape: [6, 4], dtype: float32, values: all_ignored}
  - {shape: [9, 5], dtype: float32, reduction: none, values: non_finite}
  - {shape: [0, 7], dtype: float32}
---
name: axes
api: cross_entropy
matrix:
  shape: [[11], [6, 9], [2, 7, 19], [2, 3, 4, 5], [2, 3, 2, 4, 3]]
  axis: [0, 1, 2]
  dtype: [float32, float64, bfloat16]
  label: [hard_keepdim, soft]
  reduction: [none, mean]
  label_smoothing: [0.0, 0.2]
exclude:
  - {label: soft, label_smoothing: 0.2}
---
name: ignore_index
api: cross_entropy
matrix:
  shape: [[300, 7]]
  dtype: [float32, float16]
  label_dtype: [int32, int64]
  ignore_index: [-1, 0, 255]
  weight: [false, true]
  label_smoothing: [0.0, 0.1]
---
name: probabilities
api: cross_entropy
matrix:
  shape: [[37, 10]]
  use_softmax: false
  dtype: [float32, float64, float16, bfloat16]
  label: [hard, soft]
  weight: [false, true]
  reduction: [none, mean]
---
name: softmax
matrix:
  api: [softmax, log_softmax]
  shape: [[5, 7], [5, 12], [6, 8, 19], [3, 1031]]
  axis: [-1, 1]
  dtype: [float32, float64, float16, bfloat16]
  values: [normal, large, masked]
exclude:
  - {shape: [5, 7], axis: 1}
  - {shape: [5, 12], axis: 1}
  - {shape: [3, 1031], axis: 1}
include:
  - {api: softmax, shape: [], dtype: float32}
  - {api: softmax, shape: [3, 0], dtype: float32}
  - {api: softmax, shape: [4, 33], dtype: float16, out_dtype: float32}
  - {api: log_softmax, shape: [4, 33], dtype: float64, out_dtype: bfloat16}
---
name: nll_loss
api: nll_loss
matrix:
  shape: [[37, 10], [3, 4, 5, 6]]
  dtype: [float32, float64, float16, bfloat16]
  weight: [false, true]
  reduction: [none, sum, mean]
---
name: softmax_with_cross_entropy
api: softmax_with_cross_entropy
matrix:
  shape: [[2, 7, 19]]
  axis: [-1, 1]
  dtype: [float32, float64, float16, bfloat16]
  label: [hard, soft]
  return_softmax: [false, true]
---
name: ranks
api: c_softmax_with_cross_entropy
matrix:
  shape: [[9, 133]]
  nranks: [1, 2, 3]
  dtype: [float32, bfloat16]
  label_smoothing: [0.0, 0.1]
---
# From here on, calls as real programs make them.
name: layouts of a softmax
matrix:
  api: [softmax, log_softmax]
  shape: [[6, 40], [3, 4, 16], [2, 5, 3, 4]]
  axis: [-1, 1]
  dtype: [float32, float16]
  layout: [transposed, sliced, offset]
exclude:
  - {shape: [6, 40], axis: 1}
  - {shape: [2, 5, 3, 4], axis: -1}
  - {shape: [2, 5, 3, 4], dtype: float16}
include:
  - {api: softmax, shape: [33], layout: sliced}
  - {api: log_softmax, shape: [33], layout: sliced}
  - {api: softmax, shape: [9, 1024], dtype: bfloat16, layout: offset}
  - {api: log_softmax, shape: [9, 1024], dtype: bfloat16, layout: sliced}
  - {api: softmax, shape: [8, 8], axis: 0, dtype: float64, layout: transposed}
  - {api: log_softmax, shape: [8, 8], axis: 0, dtype: float64, layout: transposed}
---
name: layouts of a loss
matrix:
  api: [cross_entropy, nll_loss]
  shape: [[12, 40], [3, 5, 4, 6]]
  axis: 1
  label: [hard, soft]
  weight: [false, true]
  reduction: [none, mean]
  layout: [transposed, sliced, offset]
exclude:
  - {api: nll_loss, label: soft}
  - {weight: true, reduction: none}
  - {weight: false, reduction: mean}
  - {api: nll_loss, shape: [3, 5, 4, 6], layout: transposed}  # PyTorch's backward pass rejects it
include:
  - {api: nll_loss, shape: [3, 5, 4, 7], layout: transposed, usage: no_grad}
  - {shape: [12, 1024], dtype: bfloat16, label_smoothing: 0.1, layout: sliced}
  - {shape: [12, 1024], dtype: float16, reduction: sum, layout: offset}
  - {shape: [3, 5, 17], dtype: bfloat16, layout: sliced}
  - {shape: [3, 17, 5], axis: 1, layout: transposed}
  - {shape: [12, 41], use_softmax: false, dtype: float16, layout: transposed}
---
name: layouts and usages of the fused losses
matrix:
  api: [softmax_with_cross_entropy, c_softmax_with_cross_entropy]
  shape: [[9, 40]]
  return_softmax: true
  nranks: 2
  layout: [packed, transposed, sliced, offset]
  usage: [plain, no_grad, sum_backward, twice]
exclude:
  - {layout: packed, usage: plain}
  - {layout: transposed, usage: no_grad}
  - {layout: sliced, usage: sum_backward}
  - {layout: offset, usage: twice}
  - {api: c_softmax_with_cross_entropy, layout: offset}
---
name: usages of a softmax
matrix:
  api: [softmax, log_softmax]
  shape: [[6, 40], [4, 9, 3]]
  axis: 1
  dtype: [float32, bfloat16]
  usage: [no_grad, sum_backward, twice]
---
name: inference, twice
matrix:
  api: [softmax, log_softmax, cross_entropy, nll_loss]
  shape: [[7, 40]]
  dtype: [float32, float16]
  reduction: none
  usage: twice
  gradients: none
---
name: attention scores and images
matrix:
  api: [softmax, log_softmax]
  shape: [[2, 3, 16], [2, 3, 8, 8], [2, 4, 5, 64], [2, 2, 3, 4, 9]]
  dtype: [float32, bfloat16]
include:
  - {api: softmax, shape: [2, 3, 6, 8], values: masked_tail}
  - {api: softmax, shape: [2, 3, 6, 8], layout: transposed}
  - {api: softmax, shape: [2, 3, 6, 8], layout: sliced}
  - {api: softmax, shape: [2, 3, 6, 8], axis: 2}
  - {api: log_softmax, shape: [2, 3, 6, 8], axis: 2}
---
name: usages of a loss
matrix:
  api: [cross_entropy, nll_loss]
  shape: [[12, 40]]
  dtype: [float32, bfloat16]
  label: [hard, soft]
  weight: [false, true]
  reduction: [none, sum, mean]
  usage: [no_grad, sum_backward, twice]
exclude:
  - {api: nll_loss, label: soft}
  - {dtype: bfloat16, weight: true}
  - {dtype: bfloat16, label: soft}
  - {weight: true, reduction: sum}
include:
  - {shape: [12, 41], label_smoothing: 0.1, weight: true, usage: twice}
  - {shape: [12, 41], label_smoothing: 0.1, weight: true, usage: no_grad}
  - {shape: [12, 41], label: soft, label_smoothing: 0.1, usage: twice}
  - {shape: [12, 41], ignore_index: 3, usage: twice}
  - {shape: [3, 5, 4], axis: 1, reduction: none, usage: sum_backward}
  - {shape: [4, 5000], dtype: float16, usage: twice}
---
name: gradients of soft labels and class weights
api: cross_entropy
matrix:
  shape: [[12, 40], [3, 5, 6]]
  axis: 1
  dtype: [float32, float64, float16, bfloat16]
  label: soft
  weight: [false, true]
  reduction: [none, mean]
  label_smoothing: [0.0, 0.1]
  gradients: all
exclude:
  - {shape: [3, 5, 6], dtype: float64}
  - {shape: [3, 5, 6], dtype: float16}
  - {weight: false, reduction: none}
  - {reduction: none, label_smoothing: 0.1}
include:
  - {api: softmax_with_cross_entropy, shape: [12, 41], label: soft, gradients: all}
  - {shape: [12, 41], label: soft, weight: true, reduction: sum, gradients: all, layout: transposed}
  - {shape: [12, 41], label: soft, weight: true, gradients: all, usage: twice}
---
name: soft labels that are no distribution
api: cross_entropy
matrix:
  shape: [[12, 40]]
  dtype: [float32, bfloat16]
  label: soft
  weight: [false, true]
  reduction: [none, mean]
  label_smoothing: [0.0, 0.1]
  values: [unnormalised, one_hot]
exclude:
  - {dtype: bfloat16, weight: true}
  - {dtype: bfloat16, label_smoothing: 0.1}
include:
  - {api: softmax_with_cross_entropy, shape: [12, 41], label: soft, values: unnormalised}
---
name: batches with little or nothing to count
matrix:
  api: [cross_entropy, nll_loss]
  shape: [[24, 10]]
  weight: [false, true]
  reduction: [none, sum, mean]
  label_smoothing: [0.0, 0.1]
  values: [zero_weights, all_ignored, padded, none_ignored]
exclude:
  - {weight: false, values: zero_weights}
  - {reduction: sum, label_smoothing: 0.1}
include:
  - {shape: [24, 11], label: soft, weight: true, values: zero_weights}
  - {shape: [1, 1], weight: true, values: zero_weights}
  - {shape: [600, 11], dtype: bfloat16, values: padded}
  - {shape: [24, 11], label_smoothing: 1.0}
  - {shape: [24, 11], label_smoothing: 0.0001}
  - {shape: [24, 11], label_smoothing: 0.1, values: masked}
  - {shape: [24, 11], values: non_finite}
  - {api: nll_loss, shape: [24, 11], values: masked}
  - {api: nll_loss, shape: [24, 11], reduction: none, values: non_finite}
  - {api: nll_loss, shape: [0, 11], reduction: sum}
---
name: labels
matrix:
  api: [cross_entropy, nll_loss]
  shape: [[40, 256]]
  label_dtype: [uint8, int64]
  ignore_index: [-100, -1, 0, 255, 1000]
  weight: [false, true]
  values: [normal, none_ignored]
exclude:
  - {weight: true, values: none_ignored}
  - {label_dtype: uint8, ignore_index: 1000}
  - {label_dtype: uint8, ignore_index: -1}
include:
  - {api: nll_loss, shape: [3, 7, 5], ignore_index: 2, reduction: none}
  - {api: cross_entropy, shape: [3, 7, 5], axis: 1, ignore_index: 2, weight: true, label_smoothing: 0.1}
  - {api: cross_entropy, shape: [9, 7], ignore_index: 2, reduction: none}
---
name: widths around tiles and vectors
matrix:
  api: [softmax, log_softmax, cross_entropy]
  shape: [[5, 1], [5, 2], [5, 32], [5, 33], [5, 64], [5, 129], [5, 256], [5, 781], [5, 1024], [5, 1025], [5, 2050],
          [5, 4096], [5, 4099], [5, 8193]]
  reduction: none
  values: [peaked, very_negative]
exclude:
  - {shape: [5, 1], values: very_negative}
  - {shape: [5, 32], values: very_negative}
  - {shape: [5, 64], values: very_negative}
  - {shape: [5, 256], values: very_negative}
  - {shape: [5, 1024], values: very_negative}
  - {shape: [5, 4096], values: very_negative}
---
name: hard values
matrix:
  api: [softmax, log_softmax, cross_entropy]
  shape: [[9, 24]]
  dtype: [float32, float64, float16, bfloat16]
  reduction: none
  values: [peaked, ties, lowest, non_finite, one_finite]
exclude:
  - {dtype: float64, values: ties}
  - {dtype: bfloat16, values: ties}
  - {dtype: float64, values: non_finite}
  - {dtype: bfloat16, values: non_finite}
  - {dtype: float64, values: one_finite}
  - {dtype: bfloat16, values: one_finite}
include:
  - {api: softmax, shape: [4, 34], dtype: bfloat16, out_dtype: float32}
  - {api: softmax, shape: [4, 34], dtype: float32, out_dtype: float16}
  - {api: softmax, shape: [4, 34], dtype: float32, out_dtype: float64}
  - {api: log_softmax, shape: [4, 34], dtype: float16, out_dtype: float32}
  - {api: log_softmax, shape: [4, 34], dtype: bfloat16, out_dtype: float32}
  - {api: log_softmax, shape: [], dtype: float32}
  - {api: log_softmax, shape: [0, 3], dtype: float32}
---
name: runs of -inf
matrix:
  api: [softmax, log_softmax, cross_entropy]
  shape: [[3, 300], [3, 9000]]
  dtype: [float32, bfloat16]
  reduction: none
  values: [masked_head, masked_tail]
exclude:
  - {shape: [3, 300], dtype: bfloat16}
include:
  - {api: softmax, shape: [1, 70000], dtype: float16, values: masked_head}
  - {api: log_softmax, shape: [1, 70000], dtype: float16, values: masked_head}
  - {api: cross_entropy, shape: [1, 70000], dtype: float16, values: masked_head}
---
name: vocabularies
matrix:
  api: [softmax, log_softmax, cross_entropy, nll_loss]
  shape: [[2, 32000], [4, 50257], [3, 151936]]
  dtype: [float32, float16, bfloat16]
  values: none_ignored
exclude:
  - {api: softmax}
  - {api: log_softmax}
  - {shape: [2, 32000], dtype: float32}
  - {shape: [3, 151936], dtype: float32}
include:
  - {api: softmax, shape: [2, 32000], dtype: bfloat16, values: normal}
  - {api: softmax, shape: [4, 50257], dtype: float32, values: peaked}
  - {api: softmax, shape: [2, 151936], dtype: float16, values: uniform}
  - {api: log_softmax, shape: [2, 32000], dtype: bfloat16, values: normal}
  - {api: log_softmax, shape: [4, 50257], dtype: float32, values: peaked}
  - {api: log_softmax, shape: [2, 151936], dtype: float16, values: uniform}
  - {api: cross_entropy, shape: [2, 128256], dtype: bfloat16, label_smoothing: 0.1, values: normal}
  - {api: cross_entropy, shape: [2, 70001], dtype: float16, label_smoothing: 0.1, weight: true, values: uniform}
  - {api: cross_entropy, shape: [4, 66000], weight: true, reduction: none, values: none_ignored}
  - {api: nll_loss, shape: [4, 66000], weight: true, values: none_ignored}
  - {api: cross_entropy, shape: [2, 32001], dtype: bfloat16, label: soft, values: normal}
  - {api: softmax_with_cross_entropy, shape: [2, 32000], dtype: bfloat16, values: normal}
  - {api: c_softmax_with_cross_entropy, shape: [2, 32000], dtype: bfloat16, nranks: 2, values: normal}
---
name: many samples
matrix:
  api: [softmax, log_softmax, cross_entropy, nll_loss]
  shape: [[1, 19], [2051, 5], [66001, 3], [3, 4, 1031], [2, 3, 5, 2, 3]]
  axis: 1
  dtype: [float32, float16]
exclude:
  - {shape: [1, 19], dtype: float16}
  - {shape: [3, 4, 1031], dtype: float16}
  - {shape: [2, 3, 5, 2, 3], dtype: float16}
include:
  - {api: softmax, shape: [70, 33], axis: 0}
  - {api: log_softmax, shape: [70, 33], axis: 0}
  - {api: softmax, shape: [2, 3, 7, 7], axis: -2}
  - {api: log_softmax, shape: [2, 3, 7, 7], axis: -2}
  - {api: cross_entropy, shape: [4099, 6], dtype: bfloat16, weight: true}
  - {api: cross_entropy, shape: [4099, 7], reduction: none, label_smoothing: 0.1}
  - {api: cross_entropy, shape: [4099, 8], label: soft, reduction: sum}
  - {api: nll_loss, shape: [4099, 6], dtype: bfloat16, weight: true, reduction: sum}
  - {api: nll_loss, shape: [4099, 7], reduction: none}
---
name: reductions
matrix:
  api: [sum, mean, logsumexp]
  shape: [[5, 7], [3, 1031]]
  dtype: [float32, float64, float16, bfloat16]
  axis: -1
---
name: reduction_axes
matrix:
  api: [sum, mean, logsumexp]
  shape: [[3, 5, 4, 19]]
  dtype: [float32, bfloat16]
  axis: [0, -2, [0, 2], [-1, 1], [1, 2], null]
  keepdim: [false, true]
exclude:
  - {dtype: bfloat16, keepdim: true}
  - {dtype: bfloat16, axis: -2}
  - {dtype: bfloat16, axis: [1, 2]}
  - {dtype: bfloat16, axis: [0, 2]}
---
name: reduction_sizes
matrix:
  api: [sum, mean, logsumexp]
  shape: [[2, 100003], [70001, 3], [64, 64]]
  dtype: [float32, float16]
  axis: [-1, 0]
exclude:
  - {shape: [2, 100003], axis: 0}
  - {shape: [64, 64], dtype: float16, axis: 0}
---
name: reduction_edges
matrix:
  api: [sum, mean, logsumexp]
  shape: [[], [0, 5], [4, 1, 1]]
  axis: [0, -1, null]
  keepdim: [false, true]
exclude:
  - {shape: [], axis: 0, keepdim: true}
  - {shape: [], axis: -1, keepdim: false}
  - {axis: null, keepdim: true}
  - {shape: [0, 5], axis: -1, keepdim: true}
  - {shape: [4, 1, 1], axis: null}
  - {shape: [4, 1, 1], keepdim: true}
---
name: sum_values
matrix:
  api: [sum, mean]
  shape: [[9, 133]]
  dtype: [float32, float16]
  axis: -1
  values: [cancelling, overflowing, non_finite, zeros]
include:
  - {api: sum, shape: [515, 260], dtype: bfloat16, values: constant}
  - {api: mean, shape: [515, 260], dtype: float16, values: large}
  - {api: mean, shape: [300, 6], dtype: float16, axis: 0, values: overflowing}
  - {api: sum, shape: [4, 33], dtype: float16, out_dtype: float32, axis: 1, values: overflowing}
  - {api: sum, shape: [4, 33], dtype: float32, out_dtype: float64, values: cancelling}
  - {api: sum, shape: [4, 33], dtype: float32, out_dtype: bfloat16, axis: 0}
  - {api: mean, shape: [4, 33], dtype: bfloat16, out_dtype: float32, axis: 1}
  - {api: mean, shape: [4, 33], dtype: float32, out_dtype: float64, values: cancelling}
  - {api: mean, shape: [4, 33], dtype: float64, out_dtype: float16, axis: 0}
---
name: logsumexp_values
api: logsumexp
matrix:
  shape: [[9, 2500]]
  dtype: [float32, float16]
  axis: -1
  values: [large, very_negative, peaked, masked_head, masked_slices, non_finite]
include:
  - {shape: [9, 2500], dtype: bfloat16, axis: 1, values: masked_tail}
  - {shape: [40, 9], dtype: bfloat16, axis: 0, values: masked_slices}
  - {shape: [9, 3, 5], dtype: float64, axis: [0, 2], values: peaked}
---
name: reduction_layouts
matrix:
  api: [sum, mean, logsumexp]
  shape: [[3, 9, 40]]
  dtype: [float32, float16]
  axis: [-1, 1, null]
  layout: [transposed, sliced, offset]
exclude:
  - {axis: 1, layout: offset}
  - {dtype: float16, axis: 1}
  - {dtype: float16, axis: null}
---
name: reduction_usages
matrix:
  api: [sum, mean, logsumexp]
  shape: [[6, 37]]
  dtype: [float32, bfloat16]
  axis: -1
  usage: [no_grad, sum_backward, twice]
---
name: norms
matrix:
  api: [layer_norm, rms_norm]
  shape: [[5, 7], [2, 9, 133], [3, 1024]]
  dtype: [float32, float64, float16, bfloat16]
  weight: true
  bias: true
---
name: norm_options
matrix:
  api: [layer_norm, rms_norm]
  shape: [[3, 4, 5, 6]]
  dtype: [float32, bfloat16]
  normalized_shape: [6, [5, 6]]
  weight: [false, true]
  bias: [false, true]
exclude:
  - {api: rms_norm, bias: true}
  - {dtype: bfloat16, normalized_shape: [5, 6]}
---
name: norm_epsilons
matrix:
  api: [layer_norm, rms_norm]
  shape: [[6, 40]]
  dtype: [float32, float16]
  weight: true
  epsilon: [0.0, 1.0e-12, 0.1]
  values: tiny
include:
  - {api: rms_norm, shape: [6, 41], dtype: float32, epsilon: null, values: tiny}
  - {api: rms_norm, shape: [6, 41], dtype: float64, epsilon: null, values: tiny}
  - {api: rms_norm, shape: [6, 41], dtype: bfloat16, epsilon: null, values: tiny}
---
name: norm_values
matrix:
  api: [layer_norm, rms_norm]
  shape: [[9, 133]]
  dtype: [float32, float16]
  weight: true
  bias: true
  values: [large_mean, constant, overflowing, peaked, non_finite, zero_weights]
include:
  - {api: layer_norm, shape: [4, 33], dtype: float64, values: large_mean}
  - {api: layer_norm, shape: [4, 33], dtype: bfloat16, values: large_mean}
---
name: norm_sizes
matrix:
  api: [layer_norm, rms_norm]
  shape: [[2, 70001], [3, 8192], [66001, 3], [1100, 40]]
  dtype: [float32, bfloat16]
  weight: true
  bias: true
exclude:
  - {shape: [66001, 3], dtype: bfloat16}
---
name: norm_edges
matrix:
  api: [layer_norm, rms_norm]
  shape: [[11], [0, 5], [3, 0], [4, 1]]
  weight: true
  bias: true
include:
  - {api: layer_norm, shape: [3, 4], normalized_shape: [3, 4], weight: true, bias: true}
  - {api: layer_norm, shape: [9, 40], dtype: float16, weight: true, bias: true, weight_dtype: float32}
  - {api: layer_norm, shape: [9, 40], weight: true, bias: true, gradients: input}
  - {api: rms_norm, shape: [9, 40], dtype: bfloat16, weight: true, weight_dtype: float32}
  - {api: rms_norm, shape: [9, 40], weight: true, gradients: input}
  - {api: fused_rms_norm, shape: [9, 40], dtype: float16, residual: true}
  - {api: fused_rms_norm, shape: [2, 9, 40], begin_norm_axis: 1, norm_bias: true, bias: true, residual: true}
---
name: norm_layouts
matrix:
  api: [layer_norm, rms_norm]
  shape: [[9, 37], [3, 9, 40]]
  dtype: [float32, float16]
  weight: true
  bias: true
  layout: [transposed, sliced, offset]
exclude:
  - {shape: [9, 37], dtype: float16}
  - {shape: [3, 9, 40], dtype: float32}
---
name: norm_usages
matrix:
  api: [layer_norm, rms_norm]
  shape: [[6, 37]]
  dtype: [float32, bfloat16]
  weight: true
  bias: true
  usage: [no_grad, sum_backward, twice]
---
# Split kernels keep counters and workspaces between calls, and take that path only for large inputs.
name: large inputs, twice
matrix:
  api: [softmax, log_softmax, cross_entropy, sum, mean, logsumexp, layer_norm, rms_norm]
  shape: [[1, 70000], [1100, 8]]
  dtype: float16
  weight: true
  usage: twice
---
name: reductions and norms in inference, twice
matrix:
  api: [sum, mean, logsumexp, layer_norm, rms_norm]
  shape: [[7, 40]]
  axis: -1
  weight: true
  usage: twice
  gradients: none
---
name: a million terms
matrix:
  api: [sum, mean, logsumexp]
  shape: [[1100003]]
  dtype: bfloat16
  values: peaked
  usage: no_grad
---
name: tensors that differ in layout
matrix:
  api: [softmax, log_softmax, cross_entropy, nll_loss, sum, mean, logsumexp, layer_norm, rms_norm]
  shape: [[12, 40]]
  axis: 1
  label: [hard, soft]
  weight: true
  bias: true
  reduction: none
  layout: mixed
---
name: sequences and images with permuted axes
matrix:
  api: [cross_entropy, nll_loss, sum, mean, logsumexp]
  shape: [[3, 5, 4], [2, 5, 3, 4]]
  axis: [0, 1, -1]
  reduction: none
  layout: transposed
exclude:
  - {api: cross_entropy, axis: 0}
  - {api: cross_entropy, axis: -1}
  - {api: nll_loss, shape: [2, 5, 3, 4]}
---
name: an input that wants no gradient
matrix:
  api: [cross_entropy, layer_norm, rms_norm]
  shape: [[12, 40]]
  label: soft
  weight: true
  bias: true
  gradients: others
---
# Where a row starts depends on its width and its dtype, and so does a kernel's choice of vectors.
name: odd widths in every dtype
matrix:
  api: [softmax, log_softmax, cross_entropy, sum, layer_norm, rms_norm]
  shape: [[5, 781]]
  axis: -1
  reduction: none
  dtype: [float64, float16, bfloat16]
---
# In a long row two orders often give one sum, so it takes many rows to tell them apart.
name: many long rows
diagnosis: quick
matrix:
  api: [softmax, log_softmax, cross_entropy, sum, mean, logsumexp, layer_norm, rms_norm]
  shape: [[32, 4099], [32, 50257]]
  dtype: [float32, float64, float16, bfloat16]
  axis: -1
  reduction: none
  usage: no_grad
---
name: neighbours at very different levels
matrix:
  api: [softmax, log_softmax, cross_entropy, logsumexp]
  shape: [[3, 9, 48]]
  axis: 1
  dtype: [float32, float64, float16, bfloat16]
  reduction: none
  values: levels
---
name: an empty list of axes
matrix:
  api: [sum, mean]
  shape: [[3, 5]]
  axis: [[]]
  keepdim: [false, true]
---
# Most of these gradients are below the least float16 until the loss scale lifts them.
name: loss scales
diagnosis: quick
api: cross_entropy
matrix:
  shape: [[64, 1000], [8, 32000]]
  dtype: [float16, bfloat16]
  reduction: [none, mean]
  loss_scale: 16384
---
# Heads or steps between the batch and the row: no one stride reaches every row.
name: several leading axes, strided
matrix:
  api: [softmax, log_softmax, sum, mean, logsumexp, layer_norm, rms_norm]
  shape: [[3, 5, 64]]
  axis: -1
  dtype: [float32, float64, float16, bfloat16]
  weight: true
  layout: [sliced, transposed]
---
# A teacher's logits, cut from a wider vocabulary, have another row stride than the student's.
name: a sliced target beside a packed input
diagnosis: quick
matrix:
  api: [kl_div, cross_entropy]
  shape: [[5, 23], [4, 4099]]
  dtype: [float32, bfloat16]
  label: soft
  layout: others_sliced
---
# As after top-k sampling: whole chunks of a vocabulary are -inf.
name: banned chunks
diagnosis: quick
matrix:
  api: [token_log_probs, entropy]
  shape: [[3, 32000]]
  dtype: [float32, float16, bfloat16]
  values: [masked_head, masked_tail]
---
name: eight or seven query heads to a key head
diagnosis: quick
api: scaled_dot_product_attention
matrix:
  shape: [[1, 16, 70, 16], [1, 14, 3, 16]]
  dtype: [float32, float16, bfloat16]
  keys: 70
  key_heads: 2
---
# Tiles are launched in groups of rows, and the last group here is partial.
name: many tiles along both axes
diagnosis: quick
api: linear
matrix:
  shape: [[1300, 16]]
  dtype: [float32, float16, bfloat16]
  out_features: 300
# tools/cross_sweep.py wrote all that follows.
---
name: softmax, small, crossed
api: softmax
include:
  - {dtype: float32, shape: [6, 23, 2], loss_scale: 1024, axis: 1}
  - {dtype: float32, shape: [12, 23], out_dtype: float64, layout: transposed, values: peaked}
  - {dtype: float32, shape: [16, 64], layout: sliced, values: levels}
  - {dtype: float32, shape: [8, 64, 2], out_dtype: float64, layout: offset, axis: 1}
  - {dtype: float32, shape: [16, 64], out_dtype: float64, usage: no_grad}
  - {dtype: float32, shape: [16, 64], out_dtype: float64, usage: sum_backward}
  - {dtype: float32, shape: [16, 64], out_dtype: float64, values: masked}
  - {dtype: float64, shape: [12, 23], out_dtype: float32, layout: transposed, values: levels}
  - {dtype: float64, shape: [8, 64, 2], out_dtype: float32, loss_scale: 1024, axis: 1}
  - {dtype: float64, shape: [6, 23, 2], layout: offset, axis: 1}
  - {dtype: float64, shape: [16, 64], layout: sliced, values: peaked}
  - {dtype: float64, shape: [16, 64], usage: no_grad}
  - {dtype: float64, shape: [16, 64], usage: sum_backward}
  - {dtype: float64, shape: [16, 64], out_dtype: float32, values: masked}
  - {dtype: float16, shape: [6, 23, 2], out_dtype: float32, layout: offset, axis: 1}
  - {dtype: float16, shape: [8, 64, 2], loss_scale: 1024, axis: 1}
  - {dtype: float16, shape: [16, 64], out_dtype: float32, layout: transposed, values: levels}
  - {dtype: float16, shape: [12, 23], layout: sliced, values: peaked}
  - {dtype: float16, shape: [16, 64], usage: no_grad}
  - {dtype: float16, shape: [16, 64], out_dtype: float32, usage: sum_backward}
  - {dtype: float16, shape: [16, 64], out_dtype: float32, values: masked}
  - {dtype: bfloat16, shape: [16, 64], out_dtype: float32, layout: transposed, values: levels}
  - {dtype: bfloat16, shape: [8, 64, 2], layout: offset, axis: 1}
  - {dtype: bfloat16, shape: [6, 23, 2], out_dtype: float32, loss_scale: 1024, axis: 1}
  - {dtype: bfloat16, shape: [12, 23], layout: sliced, values: peaked}
  - {dtype: bfloat16, shape: [16, 64], usage: no_grad}
  - {dtype: bfloat16, shape: [16, 64], usage: sum_backward}
  - {dtype: bfloat16, shape: [16, 64], out_dtype: float32, values: masked}
---
name: softmax, thousands, crossed
api: softmax
diagnosis: quick
include:
  - {dtype: float32, shape: [8, 2051], layout: offset}
  - {dtype: float32, shape: [4, 12288], out_dtype: float64, layout: transposed}
  - {dtype: float32, shape: [4, 4096, 2], loss_scale: 1024, axis: 1}
  - {dtype: float32, shape: [4, 2051, 2], out_dtype: float64, values: levels, axis: 1}
  - {dtype: float32, shape: [8, 4096], out_dtype: float64, layout: sliced}
  - {dtype: float32, shape: [2, 12288, 2], values: peaked, axis: 1}
  - {dtype: float32, shape: [4, 12288], out_dtype: float64, usage: no_grad}
  - {dtype: float32, shape: [4, 12288], usage: sum_backward}
  - {dtype: float32, shape: [4, 12288], values: masked}
  - {dtype: float64, shape: [8, 4096], layout: offset}
  - {dtype: float64, shape: [4, 2051, 2], out_dtype: float32, loss_scale: 1024, axis: 1}
  - {dtype: float64, shape: [4, 12288], out_dtype: float32, layout: transposed}
  - {dtype: float64, shape: [2, 12288, 2], values: levels, axis: 1}
  - {dtype: float64, shape: [8, 2051], layout: sliced}
  - {dtype: float64, shape: [4, 4096, 2], out_dtype: float32, values: peaked, axis: 1}
  - {dtype: float64, shape: [4, 12288], usage: no_grad}
  - {dtype: float64, shape: [4, 12288], usage: sum_backward}
  - {dtype: float64, shape: [4, 12288], out_dtype: float32, values: masked}
  - {dtype: float16, shape: [8, 2051], out_dtype: float32, layout: offset}
  - {dtype: float16, shape: [8, 4096], layout: transposed}
  - {dtype: float16, shape: [4, 2051, 2], values: levels, axis: 1}
  - {dtype: float16, shape: [2, 12288, 2], out_dtype: float32, loss_scale: 1024, axis: 1}
  - {dtype: float16, shape: [4, 12288], layout: sliced}
  - {dtype: float16, shape: [4, 4096, 2], out_dtype: float32, values: peaked, axis: 1}
  - {dtype: float16, shape: [4, 12288], out_dtype: float32, usage: no_grad}
  - {dtype: float16, shape: [4, 12288], usage: sum_backward}
  - {dtype: float16, shape: [4, 12288], out_dtype: float32, values: masked}
  - {dtype: bfloat16, shape: [8, 2051], out_dtype: float32, layout: sliced}
  - {dtype: bfloat16, shape: [4, 2051, 2], values: levels, axis: 1}
  - {dtype: bfloat16, shape: [8, 4096], layout: transposed}
  - {dtype: bfloat16, shape: [4, 4096, 2], out_dtype: float32, values: peaked, axis: 1}
  - {dtype: bfloat16, shape: [4, 12288], out_dtype: float32, layout: offset}
  - {dtype: bfloat16, shape: [2, 12288, 2], loss_scale: 1024, axis: 1}
  - {dtype: bfloat16, shape: [4, 12288], out_dtype: float32, usage: no_grad}
  - {dtype: bfloat16, shape: [4, 12288], usage: sum_backward}
  - {dtype: bfloat16, shape: [4, 12288], out_dtype: float32, values: masked}
---
name: softmax, vocabulary, crossed
api: softmax
diagnosis: quick
include:
  - {dtype: float32, shape: [4, 32000], out_dtype: float64, layout: offset}
  - {dtype: float32, shape: [1, 151936, 2], values: peaked, axis: 1}
  - {dtype: float32, shape: [4, 50257], layout: sliced}
  - {dtype: float32, shape: [2, 50257, 2], out_dtype: float64, values: levels, axis: 1}
  - {dtype: float32, shape: [2, 151936], out_dtype: float64, layout: transposed}
  - {dtype: float32, shape: [2, 32000, 2], loss_scale: 1024, axis: 1}
  - {dtype: float32, shape: [2, 151936], out_dtype: float64, usage: no_grad}
  - {dtype: float32, shape: [2, 151936], out_dtype: float64, usage: sum_backward}
  - {dtype: float32, shape: [2, 151936], values: masked}
  - {dtype: float64, shape: [2, 50257, 2], out_dtype: float32, values: levels, axis: 1}
  - {dtype: float64, shape: [2, 151936], out_dtype: float32, layout: transposed}
  - {dtype: float64, shape: [2, 32000, 2], values: peaked, axis: 1}
  - {dtype: float64, shape: [4, 50257], layout: offset}
  - {dtype: float64, shape: [4, 32000], out_dtype: float32, layout: sliced}
  - {dtype: float64, shape: [1, 151936, 2], loss_scale: 1024, axis: 1}
  - {dtype: float64, shape: [2, 151936], out_dtype: float32, usage: no_grad}
  - {dtype: float64, shape: [2, 151936], usage: sum_backward}
  - {dtype: float64, shape: [2, 151936], out_dtype: float32, values: masked}
  - {dtype: float16, shape: [1, 151936, 2], values: peaked, axis: 1}
  - {dtype: float16, shape: [2, 151936], out_dtype: float32, layout: sliced}
  - {dtype: float16, shape: [4, 32000], layout: transposed}
  - {dtype: float16, shape: [2, 50257, 2], out_dtype: float32, values: levels, axis: 1}
  - {dtype: float16, shape: [4, 50257], layout: offset}
  - {dtype: float16, shape: [2, 32000, 2], out_dtype: float32, loss_scale: 1024, axis: 1}
  - {dtype: float16, shape: [2, 151936], out_dtype: float32, usage: no_grad}
  - {dtype: float16, shape: [2, 151936], out_dtype: float32, usage: sum_backward}
  - {dtype: float16, shape: [2, 151936], out_dtype: float32, values: masked}
  - {dtype: bfloat16, shape: [1, 151936, 2], values: peaked, axis: 1}
  - {dtype: bfloat16, shape: [4, 50257], layout: sliced}
  - {dtype: bfloat16, shape: [2, 50257, 2], out_dtype: float32, values: levels, axis: 1}
  - {dtype: bfloat16, shape: [2, 151936], out_dtype: float32, layout: transposed}
  - {dtype: bfloat16, shape: [2, 32000, 2], loss_scale: 1024, axis: 1}
  - {dtype: bfloat16, shape: [4, 32000], out_dtype: float32, layout: offset}
  - {dtype: bfloat16, shape: [2, 151936], out_dtype: float32, usage: no_grad}
  - {dtype: bfloat16, shape: [2, 151936], out_dtype: float32, usage: sum_backward}
  - {dtype: bfloat16, shape: [2, 151936], values: masked}
---
name: softmax, many rows, crossed
api: softmax
diagnosis: quick
include:
  - {dtype: float32, shape: [1, 4, 65600], out_dtype: float64, loss_scale: 1024, axis: 1}
  - {dtype: float32, shape: [66002, 3, 2], layout: offset, axis: 1}
  - {dtype: float32, shape: [65600, 4], layout: sliced, values: levels}
  - {dtype: float32, shape: [66002, 3], out_dtype: float64, layout: transposed, values: peaked}
  - {dtype: float32, shape: [65600, 4], usage: no_grad}
  - {dtype: float32, shape: [65600, 4], usage: sum_backward}
  - {dtype: float32, shape: [65600, 4], out_dtype: float64, values: masked}
  - {dtype: float64, shape: [66002, 3, 2], loss_scale: 1024, axis: 1}
  - {dtype: float64, shape: [66002, 3], out_dtype: float32, layout: transposed, values: levels}
  - {dtype: float64, shape: [65600, 4], layout: sliced, values: peaked}
  - {dtype: float64, shape: [1, 4, 65600], out_dtype: float32, layout: offset, axis: 1}
  - {dtype: float64, shape: [65600, 4], usage: no_grad}
  - {dtype: float64, shape: [65600, 4], out_dtype: float32, usage: sum_backward}
  - {dtype: float64, shape: [65600, 4], values: masked}
  - {dtype: float16, shape: [65600, 4], out_dtype: float32, layout: sliced, values: peaked}
  - {dtype: float16, shape: [1, 4, 65600], loss_scale: 1024, axis: 1}
  - {dtype: float16, shape: [66002, 3, 2], out_dtype: float32, layout: offset, axis: 1}
  - {dtype: float16, shape: [66002, 3], layout: transposed, values: levels}
  - {dtype: float16, shape: [65600, 4], usage: no_grad}
  - {dtype: float16, shape: [65600, 4], out_dtype: float32, usage: sum_backward}
  - {dtype: float16, shape: [65600, 4], values: masked}
  - {dtype: bfloat16, shape: [1, 4, 65600], out_dtype: float32, loss_scale: 1024, axis: 1}
  - {dtype: bfloat16, shape: [65600, 4], layout: transposed, values: levels}
  - {dtype: bfloat16, shape: [66002, 3, 2], layout: offset, axis: 1}
  - {dtype: bfloat16, shape: [66002, 3], out_dtype: float32, layout: sliced, values: peaked}
  - {dtype: bfloat16, shape: [65600, 4], out_dtype: float32, usage: no_grad}
  - {dtype: bfloat16, shape: [65600, 4], out_dtype: float32, usage: sum_backward}
  - {dtype: bfloat16, shape: [65600, 4], out_dtype: float32, values: masked}
---
name: log_softmax, small, crossed
api: log_softmax
include:
  - {dtype: float32, shape: [8, 64, 2], loss_scale: 1024, axis: 1}
  - {dtype: float32, shape: [12, 23], layout: sliced, values: levels}
  - {dtype: float32, shape: [6, 23, 2], out_dtype: float64, layout: offset, axis: 1}
  - {dtype: float32, shape: [16, 64], out_dtype: float64, layout: transposed, values: peaked}
  - {dtype: float32, shape: [16, 64], out_dtype: float64, usage: no_grad}
  - {dtype: float32, shape: [16, 64], out_dtype: float64, usage: sum_backward}
  - {dtype: float32, shape: [16, 64], values: masked}
  - {dtype: float64, shape: [16, 64], out_dtype: float32, layout: sliced, values: levels}
  - {dtype: float64, shape: [12, 23], layout: transposed, values: peaked}
  - {dtype: float64, shape: [6, 23, 2], out_dtype: float32, loss_scale: 1024, axis: 1}
  - {dtype: float64, shape: [8, 64, 2], layout: offset, axis: 1}
  - {dtype: float64, shape: [16, 64], usage: no_grad}
  - {dtype: float64, shape: [16, 64], out_dtype: float32, usage: sum_backward}
  - {dtype: float64, shape: [16, 64], out_dtype: float32, values: masked}
  - {dtype: float16, shape: [12, 23], layout: sliced, values: peaked}
  - {dtype: float16, shape: [6, 23, 2], out_dtype: float32, loss_scale: 1024, axis: 1}
  - {dtype: float16, shape: [16, 64], out_dtype: float32, layout: transposed, values: levels}
  - {dtype: float16, shape: [8, 64, 2], layout: offset, axis: 1}
  - {dtype: float16, shape: [16, 64], out_dtype: float32, usage: no_grad}
  - {dtype: float16, shape: [16, 64], usage: sum_backward}
  - {dtype: float16, shape: [16, 64], values: masked}
  - {dtype: bfloat16, shape: [8, 64, 2], out_dtype: float32, layout: offset, axis: 1}
  - {dtype: bfloat16, shape: [16, 64], layout: transposed, values: levels}
  - {dtype: bfloat16, shape: [6, 23, 2], loss_scale: 1024, axis: 1}
  - {dtype: bfloat16, shape: [12, 23], out_dtype: float32, layout: sliced, values: peaked}
  - {dtype: bfloat16, shape: [16, 64], usage: no_grad}
  - {dtype: bfloat16, shape: [16, 64], usage: sum_backward}
  - {dtype: bfloat16, shape: [16, 64], values: masked}
---
name: log_softmax, thousands, crossed
api: log_softmax
diagnosis: quick
include:
  - {dtype: float32, shape: [8, 4096], layout: offset}
  - {dtype: float32, shape: [4, 2051, 2], out_dtype: float64, values: peaked, axis: 1}
  - {dtype: float32, shape: [2, 12288, 2], values: levels, axis: 1}
  - {dtype: float32, shape: [4, 12288], out_dtype: float64, layout: transposed}
  - {dtype: float32, shape: [4, 4096, 2], out_dtype: float64, loss_scale: 1024, axis: 1}
  - {dtype: float32, shape: [8, 2051], layout: sliced}
  - {dtype: float32, shape: [4, 12288], out_dtype: float64, usage: no_grad}
  - {dtype: float32, shape: [4, 12288], out_dtype: float64, usage: sum_backward}
  - {dtype: float32, shape: [4, 12288], values: masked}
  - {dtype: float64, shape: [4, 2051, 2], out_dtype: float32, loss_scale: 1024, axis: 1}
  - {dtype: float64, shape: [8, 4096], out_dtype: float32, layout: transposed}
  - {dtype: float64, shape: [2, 12288, 2], values: levels, axis: 1}
  - {dtype: float64, shape: [8, 2051], layout: offset}
  - {dtype: float64, shape: [4, 12288], out_dtype: float32, layout: sliced}
  - {dtype: float64, shape: [4, 4096, 2], values: peaked, axis: 1}
  - {dtype: float64, shape: [4, 12288], out_dtype: float32, usage: no_grad}
  - {dtype: float64, shape: [4, 12288], out_dtype: float32, usage: sum_backward}
  - {dtype: float64, shape: [4, 12288], values: masked}
  - {dtype: float16, shape: [2, 12288, 2], out_dtype: float32, values: peaked, axis: 1}
  - {dtype: float16, shape: [4, 2051, 2], loss_scale: 1024, axis: 1}
  - {dtype: float16, shape: [8, 2051], out_dtype: float32, layout: transposed}
  - {dtype: float16, shape: [8, 4096], layout: offset}
  - {dtype: float16, shape: [4, 4096, 2], out_dtype: float32, values: levels, axis: 1}
  - {dtype: float16, shape: [4, 12288], layout: sliced}
  - {dtype: float16, shape: [4, 12288], usage: no_grad}
  - {dtype: float16, shape: [4, 12288], usage: sum_backward}
  - {dtype: float16, shape: [4, 12288], out_dtype: float32, values: masked}
  - {dtype: bfloat16, shape: [8, 2051], out_dtype: float32, layout: offset}
  - {dtype: bfloat16, shape: [2, 12288, 2], out_dtype: float32, loss_scale: 1024, axis: 1}
  - {dtype: bfloat16, shape: [8, 4096], layout: sliced}
  - {dtype: bfloat16, shape: [4, 2051, 2], values: levels, axis: 1}
  - {dtype: bfloat16, shape: [4, 4096, 2], out_dtype: float32, values: peaked, axis: 1}
  - {dtype: bfloat16, shape: [4, 12288], layout: transposed}
  - {dtype: bfloat16, shape: [4, 12288], usage: no_grad}
  - {dtype: bfloat16, shape: [4, 12288], usage: sum_backward}
  - {dtype: bfloat16, shape: [4, 12288], values: masked}
---
name: log_softmax, vocabulary, crossed
api: log_softmax
diagnosis: quick
include:
  - {dtype: float32, shape: [2, 32000, 2], loss_scale: 1024, axis: 1}
  - {dtype: float32, shape: [2, 151936], out_dtype: float64, layout: sliced}
  - {dtype: float32, shape: [4, 50257], layout: transposed}
  - {dtype: float32, shape: [2, 50257, 2], out_dtype: float64, values: levels, axis: 1}
  - {dtype: float32, shape: [1, 151936, 2], values: peaked, axis: 1}
  - {dtype: float32, shape: [4, 32000], out_dtype: float64, layout: offset}
  - {dtype: float32, shape: [2, 151936], usage: no_grad}
  - {dtype: float32, shape: [2, 151936], usage: sum_backward}
  - {dtype: float32, shape: [2, 151936], values: masked}
  - {dtype: float64, shape: [2, 151936], layout: offset}
  - {dtype: float64, shape: [2, 32000, 2], out_dtype: float32, values: levels, axis: 1}
  - {dtype: float64, shape: [2, 50257, 2], values: peaked, axis: 1}
  - {dtype: float64, shape: [4, 50257], out_dtype: float32, layout: sliced}
  - {dtype: float64, shape: [4, 32000], layout: transposed}
  - {dtype: float64, shape: [1, 151936, 2], out_dtype: float32, loss_scale: 1024, axis: 1}
  - {dtype: float64, shape: [2, 151936], usage: no_grad}
  - {dtype: float64, shape: [2, 151936], usage: sum_backward}
  - {dtype: float64, shape: [2, 151936], values: masked}
  - {dtype: float16, shape: [2, 151936], layout: sliced}
  - {dtype: float16, shape: [2, 32000, 2], out_dtype: float32, values: peaked, axis: 1}
  - {dtype: float16, shape: [2, 50257, 2], loss_scale: 1024, axis: 1}
  - {dtype: float16, shape: [4, 50257], out_dtype: float32, layout: transposed}
  - {dtype: float16, shape: [4, 32000], layout: offset}
  - {dtype: float16, shape: [1, 151936, 2], out_dtype: float32, values: levels, axis: 1}
  - {dtype: float16, shape: [2, 151936], usage: no_grad}
  - {dtype: float16, shape: [2, 151936], out_dtype: float32, usage: sum_backward}
  - {dtype: float16, shape: [2, 151936], values: masked}
  - {dtype: bfloat16, shape: [2, 50257, 2], out_dtype: float32, values: peaked, axis: 1}
  - {dtype: bfloat16, shape: [4, 32000], out_dtype: float32, layout: sliced}
  - {dtype: bfloat16, shape: [1, 151936, 2], values: levels, axis: 1}
  - {dtype: bfloat16, shape: [4, 50257], layout: transposed}
  - {dtype: bfloat16, shape: [2, 151936], out_dtype: float32, layout: offset}
  - {dtype: bfloat16, shape: [2, 32000, 2], loss_scale: 1024, axis: 1}
  - {dtype: bfloat16, shape: [2, 151936], out_dtype: float32, usage: no_grad}
  - {dtype: bfloat16, shape: [2, 151936], usage: sum_backward}
  - {dtype: bfloat16, shape: [2, 151936], values: masked}
---
name: log_softmax, many rows, crossed
api: log_softmax
diagnosis: quick
include:
  - {dtype: float32, shape: [66002, 3], layout: sliced, values: peaked}
  - {dtype: float32, shape: [65600, 4], out_dtype: float64, layout: transposed, values: levels}
  - {dtype: float32, shape: [1, 4, 65600], layout: offset, axis: 1}
  - {dtype: float32, shape: [66002, 3, 2], out_dtype: float64, loss_scale: 1024, axis: 1}
  - {dtype: float32, shape: [65600, 4], out_dtype: float64, usage: no_grad}
  - {dtype: float32, shape: [65600, 4], usage: sum_backward}
  - {dtype: float32, shape: [65600, 4], values: masked}
  - {dtype: float64, shape: [66002, 3, 2], layout: offset, axis: 1}
  - {dtype: float64, shape: [65600, 4], layout: sliced, values: peaked}
  - {dtype: float64, shape: [66002, 3], out_dtype: float32, layout: transposed, values: levels}
  - {dtype: float64, shape: [1, 4, 65600], out_dtype: float32, loss_scale: 1024, axis: 1}
  - {dtype: float64, shape: [65600, 4], out_dtype: float32, usage: no_grad}
  - {dtype: float64, shape: [65600, 4], out_dtype: float32, usage: sum_backward}
  - {dtype: float64, shape: [65600, 4], values: masked}
  - {dtype: float16, shape: [66002, 3], layout: sliced, values: peaked}
  - {dtype: float16, shape: [66002, 3, 2], out_dtype: float32, layout: offset, axis: 1}
  - {dtype: float16, shape: [65600, 4], out_dtype: float32, layout: transposed, values: levels}
  - {dtype: float16, shape: [1, 4, 65600], loss_scale: 1024, axis: 1}
  - {dtype: float16, shape: [65600, 4], usage: no_grad}
  - {dtype: float16, shape: [65600, 4], usage: sum_backward}
  - {dtype: float16, shape: [65600, 4], values: masked}
  - {dtype: bfloat16, shape: [65600, 4], out_dtype: float32, layout: transposed, values: levels}
  - {dtype: bfloat16, shape: [66002, 3], layout: sliced, values: peaked}
  - {dtype: bfloat16, shape: [1, 4, 65600], loss_scale: 1024, axis: 1}
  - {dtype: bfloat16, shape: [66002, 3, 2], out_dtype: float32, layout: offset, axis: 1}
  - {dtype: bfloat16, shape: [65600, 4], out_dtype: float32, usage: no_grad}
  - {dtype: bfloat16, shape: [65600, 4], usage: sum_backward}
  - {dtype: bfloat16, shape: [65600, 4], out_dtype: float32, values: masked}
---
name: cross_entropy, small, crossed
api: cross_entropy
include:
  - {dtype: float32, shape: [12, 23], weight: true, reduction: none, label: soft, layout: offset}
  - {dtype: float32, shape: [8, 64, 2], reduction: mean, ignore_index: 1, label_smoothing: 0.1, axis: 1}
  - {dtype: float32, shape: [6, 23, 2], reduction: sum, label: soft, label_smoothing: 0.1, values: peaked, axis: 1}
  - {dtype: float32, shape: [16, 64], weight: true, reduction: sum, ignore_index: 1, layout: transposed}
  - {dtype: float32, shape: [12, 23], weight: true, reduction: mean, label_smoothing: 0.1, layout: sliced}
  - {dtype: float32, shape: [8, 64, 2], reduction: sum, label_smoothing: 0.1, use_softmax: false, axis: 1}
  - {dtype: float32, shape: [6, 23, 2], reduction: none, ignore_index: 1, values: levels, axis: 1}
  - {dtype: float32, shape: [12, 23], weight: true, reduction: mean, ignore_index: 1, use_softmax: false}
  - {dtype: float32, shape: [8, 64, 2], weight: true, reduction: none, label: soft, label_smoothing: 0.1, gradients: all, axis: 1}
  - {dtype: float32, shape: [12, 23], reduction: mean, label: soft, loss_scale: 1024}
  - {dtype: float32, shape: [8, 64, 2], reduction: none, label: soft, use_softmax: false, axis: 1}
  - {dtype: float32, shape: [16, 64], reduction: sum, ignore_index: 1, usage: no_grad}
  - {dtype: float32, shape: [16, 64], weight: true, reduction: mean, label: soft, label_smoothing: 0.1, usage: sum_backward}
  - {dtype: float64, shape: [16, 64], weight: true, reduction: none, label: soft, label_smoothing: 0.1, layout: transposed}
  - {dtype: float64, shape: [6, 23, 2], reduction: mean, ignore_index: 1, axis: 1}
  - {dtype: float64, shape: [12, 23], weight: true, reduction: sum, ignore_index: 1, label_smoothing: 0.1, loss_scale: 1024}
  - {dtype: float64, shape: [8, 64, 2], reduction: sum, label: soft, values: peaked, axis: 1}
  - {dtype: float64, shape: [12, 23], reduction: mean, label: soft, label_smoothing: 0.1, layout: offset}
  - {dtype: float64, shape: [8, 64, 2], weight: true, reduction: none, ignore_index: 1, values: levels, axis: 1}
  - {dtype: float64, shape: [6, 23, 2], weight: true, reduction: sum, label_smoothing: 0.1, use_softmax: false, axis: 1}
  - {dtype: float64, shape: [16, 64], reduction: none, label: soft, use_softmax: false}
  - {dtype: float64, shape: [16, 64], weight: true, reduction: mean, layout: sliced}
  - {dtype: float64, shape: [6, 23, 2], reduction: none, label: soft, label_smoothing: 0.1, gradients: all, axis: 1}
  - {dtype: float64, shape: [8, 64, 2], weight: true, reduction: mean, ignore_index: 1, use_softmax: false, axis: 1}
  - {dtype: float64, shape: [16, 64], reduction: sum, label: soft, usage: no_grad}
  - {dtype: float64, shape: [16, 64], weight: true, reduction: mean, ignore_index: 1, label_smoothing: 0.1, usage: sum_backward}
  - {dtype: float16, shape: [12, 23], weight: true, reduction: none, label: soft, label_smoothing: 0.1, layout: transposed}
  - {dtype: float16, shape: [8, 64, 2], reduction: mean, ignore_index: 1, values: levels, axis: 1}
  - {dtype: float16, shape: [8, 64, 2], reduction: sum, label: soft, label_smoothing: 0.1, values: peaked, axis: 1}
  - {dtype: float16, shape: [12, 23], weight: true, reduction: sum, ignore_index: 1, layout: offset}
  - {dtype: float16, shape: [16, 64], reduction: none, ignore_index: 1, label_smoothing: 0.1, layout: sliced}
  - {dtype: float16, shape: [6, 23, 2], weight: true, reduction: mean, label: soft, gradients: all, axis: 1}
  - {dtype: float16, shape: [16, 64], weight: true, reduction: mean, ignore_index: 1, use_softmax: false}
  - {dtype: float16, shape: [6, 23, 2], reduction: none, label: soft, label_smoothing: 0.1, use_softmax: false, axis: 1}
  - {dtype: float16, shape: [8, 64, 2], weight: true, reduction: none, axis: 1}
  - {dtype: float16, shape: [12, 23], reduction: mean, label: soft, label_smoothing: 0.1, loss_scale: 1024}
  - {dtype: float16, shape: [8, 64, 2], weight: true, reduction: sum, ignore_index: 1, label_smoothing: 0.1, use_softmax: false, axis: 1}
  - {dtype: float16, shape: [16, 64], weight: true, reduction: mean, label: soft, label_smoothing: 0.1, usage: no_grad}
  - {dtype: float16, shape: [16, 64], reduction: none, ignore_index: 1, label_smoothing: 0.1, usage: sum_backward}
  - {dtype: bfloat16, shape: [12, 23], reduction: sum, label: soft, layout: offset}
  - {dtype: bfloat16, shape: [8, 64, 2], weight: true, reduction: mean, ignore_index: 1, label_smoothing: 0.1, axis: 1}
  - {dtype: bfloat16, shape: [16, 64], reduction: none, ignore_index: 1, layout: transposed}
  - {dtype: bfloat16, shape: [6, 23, 2], weight: true, reduction: none, label: soft, label_smoothing: 0.1, values: peaked, axis: 1}
  - {dtype: bfloat16, shape: [6, 23, 2], reduction: mean, values: levels, axis: 1}
  - {dtype: bfloat16, shape: [6, 23, 2], reduction: sum, ignore_index: 1, use_softmax: false, axis: 1}
  - {dtype: bfloat16, shape: [16, 64], weight: true, reduction: sum, label: soft, label_smoothing: 0.1, layout: sliced}
  - {dtype: bfloat16, shape: [16, 64], weight: true, reduction: none, label: soft, label_smoothing: 0.1, use_softmax: false}
  - {dtype: bfloat16, shape: [6, 23, 2], weight: true, reduction: sum, ignore_index: 1, axis: 1}
  - {dtype: bfloat16, shape: [12, 23], reduction: mean, label: soft, label_smoothing: 0.1, loss_scale: 1024, gradients: all}
  - {dtype: bfloat16, shape: [12, 23], weight: true, reduction: mean, label: soft, use_softmax: false}
  - {dtype: bfloat16, shape: [16, 64], reduction: none, label: soft, usage: no_grad}
  - {dtype: bfloat16, shape: [16, 64], reduction: sum, usage: sum_backward}
---
name: cross_entropy, thousands, crossed
api: cross_entropy
diagnosis: quick
include:
  - {dtype: float32, shape: [4, 12288], reduction: none, label: soft, label_smoothing: 0.1, values: levels}
  - {dtype: float32, shape: [4, 4096, 2], weight: true, reduction: sum, ignore_index: 1, axis: 1}
  - {dtype: float32, shape: [8, 2051], weight: true, reduction: mean, label_smoothing: 0.1, loss_scale: 1024}
  - {dtype: float32, shape: [4, 2051, 2], reduction: sum, label: soft, values: peaked, axis: 1}
  - {dtype: float32, shape: [2, 12288, 2], reduction: mean, ignore_index: 1, axis: 1}
  - {dtype: float32, shape: [4, 4096, 2], reduction: none, ignore_index: 1, label_smoothing: 0.1, axis: 1}
  - {dtype: float32, shape: [8, 2051], reduction: none, label: soft, label_smoothing: 0.1, use_softmax: false}
  - {dtype: float32, shape: [2, 12288, 2], weight: true, reduction: mean, ignore_index: 1, use_softmax: false, axis: 1}
  - {dtype: float32, shape: [8, 4096], weight: true, reduction: mean, label: soft, layout: sliced, gradients: all}
  - {dtype: float32, shape: [8, 2051], weight: true, reduction: none, ignore_index: 1, layout: offset}
  - {dtype: float32, shape: [4, 12288], weight: true, reduction: sum, label_smoothing: 0.1, layout: transposed}
  - {dtype: float32, shape: [4, 4096, 2], weight: true, reduction: sum, label: soft, use_softmax: false, axis: 1}
  - {dtype: float32, shape: [4, 12288], weight: true, reduction: sum, label: soft, label_smoothing: 0.1, usage: no_grad}
  - {dtype: float32, shape: [4, 12288], reduction: mean, ignore_index: 1, usage: sum_backward}
  - {dtype: float64, shape: [4, 12288], reduction: sum, label: soft, label_smoothing: 0.1, loss_scale: 1024}
  - {dtype: float64, shape: [4, 4096, 2], weight: true, reduction: none, ignore_index: 1, axis: 1}
  - {dtype: float64, shape: [4, 2051, 2], weight: true, reduction: mean, label_smoothing: 0.1, axis: 1}
  - {dtype: float64, shape: [8, 2051], reduction: sum, ignore_index: 1, layout: sliced}
  - {dtype: float64, shape: [4, 4096, 2], reduction: mean, label: soft, values: peaked, axis: 1}
  - {dtype: float64, shape: [4, 12288], weight: true, reduction: mean, ignore_index: 1, layout: offset}
  - {dtype: float64, shape: [8, 2051], reduction: none, label: soft, use_softmax: false}
  - {dtype: float64, shape: [8, 2051], reduction: none, label: soft, label_smoothing: 0.1, values: levels}
  - {dtype: float64, shape: [2, 12288, 2], weight: true, reduction: sum, ignore_index: 1, label_smoothing: 0.1, use_softmax: false, axis: 1}
  - {dtype: float64, shape: [8, 4096], weight: true, reduction: sum, label: soft, label_smoothing: 0.1, layout: transposed, gradients: all}
  - {dtype: float64, shape: [2, 12288, 2], reduction: none, ignore_index: 1, label_smoothing: 0.1, axis: 1}
  - {dtype: float64, shape: [8, 4096], weight: true, reduction: mean, use_softmax: false}
  - {dtype: float64, shape: [2, 12288, 2], weight: true, reduction: sum, label_smoothing: 0.1, axis: 1}
  - {dtype: float64, shape: [4, 12288], reduction: sum, ignore_index: 1, usage: no_grad}
  - {dtype: float64, shape: [4, 12288], weight: true, reduction: sum, ignore_index: 1, label_smoothing: 0.1, usage: sum_backward}
  - {dtype: float16, shape: [2, 12288, 2], reduction: sum, label: soft, values: levels, axis: 1}
  - {dtype: float16, shape: [8, 2051], weight: true, reduction: none, ignore_index: 1, label_smoothing: 0.1, loss_scale: 1024}
  - {dtype: float16, shape: [4, 4096, 2], weight: true, reduction: mean, axis: 1}
  - {dtype: float16, shape: [8, 4096], reduction: none, label: soft, label_smoothing: 0.1, layout: transposed}
  - {dtype: float16, shape: [4, 12288], reduction: mean, ignore_index: 1, label_smoothing: 0.1, layout: offset}
  - {dtype: float16, shape: [8, 2051], weight: true, reduction: sum, label: soft, layout: sliced, gradients: all}
  - {dtype: float16, shape: [8, 4096], weight: true, reduction: none, ignore_index: 1, label_smoothing: 0.1, use_softmax: false}
  - {dtype: float16, shape: [4, 2051, 2], reduction: mean, label: soft, use_softmax: false, axis: 1}
  - {dtype: float16, shape: [4, 4096, 2], reduction: sum, ignore_index: 1, label_smoothing: 0.1, axis: 1}
  - {dtype: float16, shape: [2, 12288, 2], weight: true, reduction: none, ignore_index: 1, axis: 1}
  - {dtype: float16, shape: [4, 2051, 2], reduction: mean, label: soft, values: peaked, axis: 1}
  - {dtype: float16, shape: [4, 12288], reduction: sum, label: soft, label_smoothing: 0.1, use_softmax: false}
  - {dtype: float16, shape: [4, 12288], reduction: mean, ignore_index: 1, label_smoothing: 0.1, usage: no_grad}
  - {dtype: float16, shape: [4, 12288], weight: true, reduction: sum, ignore_index: 1, usage: sum_backward}
  - {dtype: bfloat16, shape: [4, 12288], weight: true, reduction: mean, ignore_index: 1, label_smoothing: 0.1, layout: transposed}
  - {dtype: bfloat16, shape: [4, 4096, 2], reduction: sum, label: soft, axis: 1}
  - {dtype: bfloat16, shape: [4, 2051, 2], weight: true, reduction: none, axis: 1}
  - {dtype: bfloat16, shape: [4, 12288], reduction: none, label: soft, label_smoothing: 0.1, loss_scale: 1024}
  - {dtype: bfloat16, shape: [8, 2051], reduction: sum, ignore_index: 1, label_smoothing: 0.1, layout: offset}
  - {dtype: bfloat16, shape: [8, 4096], reduction: mean, ignore_index: 1, layout: sliced}
  - {dtype: bfloat16, shape: [4, 2051, 2], weight: true, reduction: mean, label: soft, label_smoothing: 0.1, gradients: all, axis: 1}
  - {dtype: bfloat16, shape: [4, 2051, 2], reduction: none, label: soft, use_softmax: false, axis: 1}
  - {dtype: bfloat16, shape: [4, 12288], weight: true, reduction: mean, ignore_index: 1, label_smoothing: 0.1, use_softmax: false}
  - {dtype: bfloat16, shape: [4, 4096, 2], weight: true, reduction: none, ignore_index: 1, label_smoothing: 0.1, values: peaked, axis: 1}
  - {dtype: bfloat16, shape: [2, 12288, 2], weight: true, reduction: sum, label: soft, values: levels, axis: 1}
  - {dtype: bfloat16, shape: [4, 4096, 2], weight: true, reduction: sum, use_softmax: false, axis: 1}
  - {dtype: bfloat16, shape: [4, 12288], weight: true, reduction: sum, ignore_index: 1, usage: no_grad}
  - {dtype: bfloat16, shape: [4, 12288], weight: true, reduction: sum, usage: sum_backward}
---
name: cross_entropy, vocabulary, crossed
api: cross_entropy
diagnosis: quick
include:
  - {dtype: float32, shape: [4, 32000], weight: true, reduction: sum, layout: offset}
  - {dtype: float32, shape: [1, 151936, 2], reduction: mean, ignore_index: 1, label_smoothing: 0.1, axis: 1}
  - {dtype: float32, shape: [2, 50257, 2], weight: true, reduction: none, label: soft, label_smoothing: 0.1, gradients: all, axis: 1}
  - {dtype: float32, shape: [4, 50257], reduction: mean, label: soft, values: levels}
  - {dtype: float32, shape: [2, 151936], weight: true, reduction: none, ignore_index: 1, layout: sliced}
  - {dtype: float32, shape: [2, 32000, 2], reduction: sum, label: soft, label_smoothing: 0.1, axis: 1}
  - {dtype: float32, shape: [2, 32000, 2], weight: true, reduction: sum, label_smoothing: 0.1, use_softmax: false, axis: 1}
  - {dtype: float32, shape: [4, 50257], reduction: mean, label: soft, use_softmax: false}
  - {dtype: float32, shape: [2, 50257, 2], reduction: sum, ignore_index: 1, axis: 1}
  - {dtype: float32, shape: [2, 151936], weight: true, reduction: sum, label: soft, label_smoothing: 0.1, loss_scale: 1024}
  - {dtype: float32, shape: [4, 32000], weight: true, reduction: mean, ignore_index: 1, values: peaked}
  - {dtype: float32, shape: [2, 151936], weight: true, reduction: none, ignore_index: 1, label_smoothing: 0.1, use_softmax: false}
  - {dtype: float32, shape: [4, 32000], reduction: none, ignore_index: 1, layout: transposed}
  - {dtype: float32, shape: [2, 151936], reduction: sum, label: soft, label_smoothing: 0.1, usage: no_grad}
  - {dtype: float32, shape: [2, 151936], weight: true, reduction: mean, ignore_index: 1, label_smoothing: 0.1, usage: sum_backward}
  - {dtype: float64, shape: [2, 151936], reduction: sum, ignore_index: 1, loss_scale: 1024}
  - {dtype: float64, shape: [2, 32000, 2], weight: true, reduction: mean, label: soft, label_smoothing: 0.1, axis: 1}
  - {dtype: float64, shape: [4, 50257], reduction: none, label_smoothing: 0.1, layout: offset}
  - {dtype: float64, shape: [2, 32000, 2], weight: true, reduction: none, ignore_index: 1, values: peaked, axis: 1}
  - {dtype: float64, shape: [2, 50257, 2], weight: true, reduction: sum, label: soft, axis: 1}
  - {dtype: float64, shape: [1, 151936, 2], reduction: none, label: soft, label_smoothing: 0.1, gradients: all, axis: 1}
  - {dtype: float64, shape: [2, 32000, 2], reduction: sum, ignore_index: 1, use_softmax: false, axis: 1}
  - {dtype: float64, shape: [4, 50257], reduction: mean, ignore_index: 1, layout: transposed}
  - {dtype: float64, shape: [4, 50257], weight: true, reduction: mean, label: soft, label_smoothing: 0.1, use_softmax: false}
  - {dtype: float64, shape: [4, 32000], reduction: sum, ignore_index: 1, label_smoothing: 0.1, values: levels}
  - {dtype: float64, shape: [2, 151936], weight: true, reduction: mean, label: soft, layout: sliced}
  - {dtype: float64, shape: [1, 151936, 2], reduction: none, ignore_index: 1, use_softmax: false, axis: 1}
  - {dtype: float64, shape: [2, 151936], reduction: none, label: soft, label_smoothing: 0.1, usage: no_grad}
  - {dtype: float64, shape: [2, 151936], reduction: none, ignore_index: 1, usage: sum_backward}
  - {dtype: float16, shape: [4, 50257], weight: true, reduction: sum, ignore_index: 1, layout: transposed}
  - {dtype: float16, shape: [2, 32000, 2], reduction: none, label: soft, label_smoothing: 0.1, gradients: all, axis: 1}
  - {dtype: float16, shape: [1, 151936, 2], weight: true, reduction: mean, label_smoothing: 0.1, axis: 1}
  - {dtype: float16, shape: [4, 50257], reduction: mean, label: soft, values: peaked}
  - {dtype: float16, shape: [2, 151936], reduction: none, ignore_index: 1, label_smoothing: 0.1, loss_scale: 1024}
  - {dtype: float16, shape: [2, 32000, 2], weight: true, reduction: sum, ignore_index: 1, axis: 1}
  - {dtype: float16, shape: [4, 32000], weight: true, reduction: sum, ignore_index: 1, use_softmax: false}
  - {dtype: float16, shape: [1, 151936, 2], reduction: none, label: soft, label_smoothing: 0.1, use_softmax: false, axis: 1}
  - {dtype: float16, shape: [2, 151936], reduction: sum, label: soft, label_smoothing: 0.1, layout: sliced}
  - {dtype: float16, shape: [2, 50257, 2], weight: true, reduction: none, label: soft, label_smoothing: 0.1, axis: 1}
  - {dtype: float16, shape: [4, 32000], reduction: mean, ignore_index: 1, label_smoothing: 0.1, values: levels}
  - {dtype: float16, shape: [2, 50257, 2], reduction: mean, label_smoothing: 0.1, use_softmax: false, axis: 1}
  - {dtype: float16, shape: [2, 151936], weight: true, reduction: none, ignore_index: 1, layout: offset}
  - {dtype: float16, shape: [2, 151936], weight: true, reduction: mean, ignore_index: 1, usage: no_grad}
  - {dtype: float16, shape: [2, 151936], reduction: sum, ignore_index: 1, usage: sum_backward}
  - {dtype: bfloat16, shape: [4, 50257], reduction: mean, ignore_index: 1, label_smoothing: 0.1, values: levels}
  - {dtype: bfloat16, shape: [1, 151936, 2], weight: true, reduction: sum, label: soft, axis: 1}
  - {dtype: bfloat16, shape: [2, 32000, 2], reduction: none, label_smoothing: 0.1, axis: 1}
  - {dtype: bfloat16, shape: [2, 151936], weight: true, reduction: none, ignore_index: 1, layout: offset}
  - {dtype: bfloat16, shape: [4, 32000], weight: true, reduction: mean, label: soft, label_smoothing: 0.1, layout: transposed}
  - {dtype: bfloat16, shape: [2, 50257, 2], reduction: mean, label: soft, gradients: all, axis: 1}
  - {dtype: bfloat16, shape: [2, 151936], reduction: none, label_smoothing: 0.1, use_softmax: false}
  - {dtype: bfloat16, shape: [2, 32000, 2], reduction: sum, ignore_index: 1, axis: 1}
  - {dtype: bfloat16, shape: [2, 32000, 2], weight: true, reduction: mean, ignore_index: 1, use_softmax: false, axis: 1}
  - {dtype: bfloat16, shape: [4, 50257], weight: true, reduction: sum, label_smoothing: 0.1, values: peaked}
  - {dtype: bfloat16, shape: [2, 50257, 2], reduction: sum, label: soft, use_softmax: false, axis: 1}
  - {dtype: bfloat16, shape: [2, 151936], reduction: mean, label: soft, label_smoothing: 0.1, loss_scale: 1024}
  - {dtype: bfloat16, shape: [4, 50257], weight: true, reduction: none, label: soft, label_smoothing: 0.1, layout: sliced}
  - {dtype: bfloat16, shape: [2, 151936], reduction: mean, label: soft, label_smoothing: 0.1, usage: no_grad}
  - {dtype: bfloat16, shape: [2, 151936], weight: true, reduction: mean, ignore_index: 1, usage: sum_backward}
---
name: cross_entropy, many rows, crossed
api: cross_entropy
diagnosis: quick
include:
  - {dtype: float32, shape: [66002, 3, 2], weight: true, reduction: sum, label: soft, values: peaked, axis: 1}
  - {dtype: float32, shape: [65600, 4], reduction: none, ignore_index: 1, label_smoothing: 0.1, layout: transposed}
  - {dtype: float32, shape: [65600, 4], weight: true, reduction: mean, label: soft, label_smoothing: 0.1, layout: offset, gradients: all}
  - {dtype: float32, shape: [66002, 3, 2], reduction: mean, ignore_index: 1, axis: 1}
  - {dtype: float32, shape: [1, 4, 65600], weight: true, reduction: sum, ignore_index: 1, label_smoothing: 0.1, axis: 1}
  - {dtype: float32, shape: [66002, 3], reduction: none, label: soft, layout: sliced}
  - {dtype: float32, shape: [66002, 3, 2], reduction: none, label_smoothing: 0.1, use_softmax: false, axis: 1}
  - {dtype: float32, shape: [65600, 4], weight: true, reduction: mean, label: soft, use_softmax: false}
  - {dtype: float32, shape: [66002, 3, 2], weight: true, reduction: none, label_smoothing: 0.1, values: levels, axis: 1}
  - {dtype: float32, shape: [65600, 4], reduction: sum, ignore_index: 1, loss_scale: 1024}
  - {dtype: float32, shape: [66002, 3], reduction: sum, ignore_index: 1, label_smoothing: 0.1, use_softmax: false}
  - {dtype: float32, shape: [65600, 4], reduction: sum, usage: no_grad}
  - {dtype: float32, shape: [65600, 4], reduction: mean, usage: sum_backward}
  - {dtype: float64, shape: [65600, 4], reduction: none, ignore_index: 1, label_smoothing: 0.1, layout: offset}
  - {dtype: float64, shape: [66002, 3, 2], weight: true, reduction: mean, label: soft, values: levels, axis: 1}
  - {dtype: float64, shape: [1, 4, 65600], weight: true, reduction: sum, ignore_index: 1, values: peaked, axis: 1}
  - {dtype: float64, shape: [66002, 3], reduction: sum, label: soft, label_smoothing: 0.1, layout: transposed}
  - {dtype: float64, shape: [66002, 3, 2], weight: true, reduction: none, label_smoothing: 0.1, axis: 1}
  - {dtype: float64, shape: [66002, 3], weight: true, reduction: sum, label: soft, label_smoothing: 0.1, use_softmax: false}
  - {dtype: float64, shape: [66002, 3], reduction: mean, ignore_index: 1, layout: sliced}
  - {dtype: float64, shape: [1, 4, 65600], reduction: none, ignore_index: 1, use_softmax: false, axis: 1}
  - {dtype: float64, shape: [1, 4, 65600], reduction: mean, label: soft, label_smoothing: 0.1, gradients: all, axis: 1}
  - {dtype: float64, shape: [65600, 4], weight: true, reduction: none, label: soft, loss_scale: 1024}
  - {dtype: float64, shape: [1, 4, 65600], weight: true, reduction: mean, ignore_index: 1, use_softmax: false, axis: 1}
  - {dtype: float64, shape: [65600, 4], reduction: mean, label: soft, label_smoothing: 0.1, usage: no_grad}
  - {dtype: float64, shape: [65600, 4], reduction: mean, usage: sum_backward}
  - {dtype: float16, shape: [66002, 3], weight: true, reduction: sum, ignore_index: 1, label_smoothing: 0.1, layout: offset}
  - {dtype: float16, shape: [1, 4, 65600], reduction: mean, label: soft, axis: 1}
  - {dtype: float16, shape: [66002, 3], weight: true, reduction: none, label: soft, loss_scale: 1024}
  - {dtype: float16, shape: [1, 4, 65600], reduction: none, ignore_index: 1, label_smoothing: 0.1, values: levels, axis: 1}
  - {dtype: float16, shape: [65600, 4], reduction: sum, layout: transposed}
  - {dtype: float16, shape: [66002, 3], weight: true, reduction: none, label: soft, use_softmax: false}
  - {dtype: float16, shape: [66002, 3, 2], weight: true, reduction: mean, label: soft, label_smoothing: 0.1, values: peaked, axis: 1}
  - {dtype: float16, shape: [1, 4, 65600], reduction: mean, ignore_index: 1, label_smoothing: 0.1, use_softmax: false, axis: 1}
  - {dtype: float16, shape: [66002, 3], reduction: mean, ignore_index: 1, layout: sliced}
  - {dtype: float16, shape: [1, 4, 65600], weight: true, reduction: sum, label: soft, gradients: all, axis: 1}
  - {dtype: float16, shape: [66002, 3, 2], weight: true, reduction: sum, use_softmax: false, axis: 1}
  - {dtype: float16, shape: [65600, 4], reduction: none, ignore_index: 1, label_smoothing: 0.1, usage: no_grad}
  - {dtype: float16, shape: [65600, 4], weight: true, reduction: sum, usage: sum_backward}
  - {dtype: bfloat16, shape: [65600, 4], weight: true, reduction: mean, ignore_index: 1, label_smoothing: 0.1, layout: sliced}
  - {dtype: bfloat16, shape: [66002, 3, 2], reduction: none, label: soft, axis: 1}
  - {dtype: bfloat16, shape: [66002, 3], reduction: sum, ignore_index: 1, loss_scale: 1024}
  - {dtype: bfloat16, shape: [1, 4, 65600], weight: true, reduction: sum, label: soft, label_smoothing: 0.1, gradients: all, axis: 1}
  - {dtype: bfloat16, shape: [66002, 3], reduction: mean, label: soft, label_smoothing: 0.1, layout: offset}
  - {dtype: bfloat16, shape: [1, 4, 65600], weight: true, reduction: none, ignore_index: 1, values: levels, axis: 1}
  - {dtype: bfloat16, shape: [1, 4, 65600], weight: true, reduction: none, label: soft, label_smoothing: 0.1, use_softmax: false, axis: 1}
  - {dtype: bfloat16, shape: [66002, 3], reduction: sum, ignore_index: 1, use_softmax: false}
  - {dtype: bfloat16, shape: [66002, 3, 2], weight: true, reduction: mean, values: peaked, axis: 1}
  - {dtype: bfloat16, shape: [65600, 4], reduction: none, label_smoothing: 0.1, layout: transposed}
  - {dtype: bfloat16, shape: [66002, 3], reduction: mean, ignore_index: 1, label_smoothing: 0.1, use_softmax: false}
  - {dtype: bfloat16, shape: [65600, 4], reduction: mean, label: soft, usage: no_grad}
  - {dtype: bfloat16, shape: [65600, 4], weight: true, reduction: none, label: soft, label_smoothing: 0.1, usage: sum_backward}
---
name: nll_loss, small, crossed
api: nll_loss
include:
  - {dtype: float32, shape: [8, 64, 2], reduction: none, ignore_index: 1, values: peaked}
  - {dtype: float32, shape: [12, 23], weight: true, reduction: none, layout: transposed}
  - {dtype: float32, shape: [6, 23, 2], reduction: mean, loss_scale: 1024}
  - {dtype: float32, shape: [16, 64], weight: true, reduction: mean, ignore_index: 1, layout: offset}
  - {dtype: float32, shape: [8, 64, 2], weight: true, reduction: sum, values: levels}
  - {dtype: float32, shape: [12, 23], reduction: sum, ignore_index: 1, layout: sliced}
  - {dtype: float32, shape: [16, 64], reduction: mean, usage: no_grad}
  - {dtype: float32, shape: [16, 64], weight: true, reduction: mean, ignore_index: 1, usage: sum_backward}
  - {dtype: float64, shape: [8, 64, 2], reduction: sum, ignore_index: 1, values: levels}
  - {dtype: float64, shape: [12, 23], weight: true, reduction: mean, layout: transposed}
  - {dtype: float64, shape: [6, 23, 2], weight: true, reduction: none, ignore_index: 1, values: peaked}
  - {dtype: float64, shape: [16, 64], reduction: none, loss_scale: 1024}
  - {dtype: float64, shape: [12, 23], weight: true, reduction: sum, layout: sliced}
  - {dtype: float64, shape: [12, 23], reduction: mean, ignore_index: 1, layout: offset}
  - {dtype: float64, shape: [8, 64, 2], weight: true, reduction: mean}
  - {dtype: float64, shape: [16, 64], reduction: mean, ignore_index: 1, usage: no_grad}
  - {dtype: float64, shape: [16, 64], weight: true, reduction: sum, usage: sum_backward}
  - {dtype: float16, shape: [12, 23], weight: true, reduction: mean, layout: offset}
  - {dtype: float16, shape: [8, 64, 2], reduction: mean, ignore_index: 1, values: peaked}
  - {dtype: float16, shape: [6, 23, 2], weight: true, reduction: none, ignore_index: 1, values: levels}
  - {dtype: float16, shape: [16, 64], reduction: none, layout: sliced}
  - {dtype: float16, shape: [16, 64], weight: true, reduction: sum, ignore_index: 1, layout: transposed}
  - {dtype: float16, shape: [6, 23, 2], reduction: sum, loss_scale: 1024}
  - {dtype: float16, shape: [16, 64], weight: true, reduction: sum, ignore_index: 1, usage: no_grad}
  - {dtype: float16, shape: [16, 64], reduction: sum, ignore_index: 1, usage: sum_backward}
  - {dtype: bfloat16, shape: [12, 23], weight: true, reduction: sum, layout: sliced}
  - {dtype: bfloat16, shape: [8, 64, 2], reduction: sum, ignore_index: 1, loss_scale: 1024}
  - {dtype: bfloat16, shape: [6, 23, 2], weight: true, reduction: mean, ignore_index: 1, values: peaked}
  - {dtype: bfloat16, shape: [16, 64], reduction: mean, layout: offset}
  - {dtype: bfloat16, shape: [8, 64, 2], weight: true, reduction: none, values: levels}
  - {dtype: bfloat16, shape: [12, 23], reduction: none, ignore_index: 1, layout: transposed}
  - {dtype: bfloat16, shape: [16, 64], reduction: sum, ignore_index: 1, usage: no_grad}
  - {dtype: bfloat16, shape: [16, 64], weight: true, reduction: mean, usage: sum_backward}
---
name: nll_loss, thousands, crossed
api: nll_loss
diagnosis: quick
include:
  - {dtype: float32, shape: [4, 2051, 2], reduction: sum, values: levels}
  - {dtype: float32, shape: [8, 2051], weight: true, reduction: mean, ignore_index: 1, layout: transposed}
  - {dtype: float32, shape: [4, 4096, 2], reduction: none, ignore_index: 1}
  - {dtype: float32, shape: [4, 12288], weight: true, reduction: none, layout: offset}
  - {dtype: float32, shape: [2, 12288, 2], weight: true, reduction: sum, ignore_index: 1, values: peaked}
  - {dtype: float32, shape: [8, 4096], reduction: mean, layout: sliced}
  - {dtype: float32, shape: [2, 12288, 2], reduction: mean}
  - {dtype: float32, shape: [8, 4096], weight: true, reduction: sum, loss_scale: 1024}
  - {dtype: float32, shape: [4, 2051, 2], weight: true, reduction: none, ignore_index: 1}
  - {dtype: float32, shape: [4, 12288], reduction: none, usage: no_grad}
  - {dtype: float32, shape: [4, 12288], weight: true, reduction: sum, ignore_index: 1, usage: sum_backward}
  - {dtype: float64, shape: [8, 4096], weight: true, reduction: sum, layout: offset}
  - {dtype: float64, shape: [2, 12288, 2], reduction: mean, ignore_index: 1}
  - {dtype: float64, shape: [8, 2051], weight: true, reduction: none, ignore_index: 1, layout: sliced}
  - {dtype: float64, shape: [4, 2051, 2], reduction: sum, values: peaked}
  - {dtype: float64, shape: [2, 12288, 2], weight: true, reduction: none}
  - {dtype: float64, shape: [8, 4096], reduction: mean, layout: transposed}
  - {dtype: float64, shape: [4, 4096, 2], reduction: none, ignore_index: 1}
  - {dtype: float64, shape: [4, 12288], weight: true, reduction: sum, ignore_index: 1, loss_scale: 1024}
  - {dtype: float64, shape: [8, 2051], weight: true, reduction: mean, values: levels}
  - {dtype: float64, shape: [4, 12288], reduction: none, usage: no_grad}
  - {dtype: float64, shape: [4, 12288], reduction: mean, usage: sum_backward}
  - {dtype: float16, shape: [8, 4096], weight: true, reduction: none, layout: offset}
  - {dtype: float16, shape: [4, 4096, 2], reduction: sum, ignore_index: 1, values: peaked}
  - {dtype: float16, shape: [4, 12288], reduction: mean, ignore_index: 1, layout: transposed}
  - {dtype: float16, shape: [4, 2051, 2], weight: true, reduction: mean}
  - {dtype: float16, shape: [4, 12288], weight: true, reduction: sum, layout: sliced}
  - {dtype: float16, shape: [4, 2051, 2], reduction: none, ignore_index: 1}
  - {dtype: float16, shape: [8, 2051], weight: true, reduction: sum, ignore_index: 1, loss_scale: 1024}
  - {dtype: float16, shape: [2, 12288, 2], reduction: none}
  - {dtype: float16, shape: [8, 4096], reduction: mean, values: levels}
  - {dtype: float16, shape: [4, 12288], weight: true, reduction: sum, usage: no_grad}
  - {dtype: float16, shape: [4, 12288], reduction: mean, usage: sum_backward}
  - {dtype: bfloat16, shape: [8, 2051], weight: true, reduction: mean, ignore_index: 1, loss_scale: 1024}
  - {dtype: bfloat16, shape: [4, 2051, 2], reduction: sum, values: levels}
  - {dtype: bfloat16, shape: [4, 12288], reduction: none, ignore_index: 1, layout: sliced}
  - {dtype: bfloat16, shape: [4, 4096, 2], weight: true, reduction: none}
  - {dtype: bfloat16, shape: [8, 4096], reduction: sum, ignore_index: 1, layout: offset}
  - {dtype: bfloat16, shape: [2, 12288, 2], weight: true, reduction: mean}
  - {dtype: bfloat16, shape: [4, 4096, 2], reduction: mean, ignore_index: 1}
  - {dtype: bfloat16, shape: [4, 12288], weight: true, reduction: sum, layout: transposed}
  - {dtype: bfloat16, shape: [4, 2051, 2], weight: true, reduction: none, values: peaked}
  - {dtype: bfloat16, shape: [4, 12288], weight: true, reduction: mean, ignore_index: 1, usage: no_grad}
  - {dtype: bfloat16, shape: [4, 12288], reduction: sum, usage: sum_backward}
---
name: nll_loss, vocabulary, crossed
api: nll_loss
diagnosis: quick
include:
  - {dtype: float32, shape: [4, 32000], weight: true, reduction: none, layout: transposed}
  - {dtype: float32, shape: [2, 32000, 2], reduction: sum, ignore_index: 1}
  - {dtype: float32, shape: [4, 50257], weight: true, reduction: mean, ignore_index: 1, layout: offset}
  - {dtype: float32, shape: [1, 151936, 2], reduction: mean}
  - {dtype: float32, shape: [2, 151936], weight: true, reduction: sum, loss_scale: 1024}
  - {dtype: float32, shape: [2, 50257, 2], reduction: none, ignore_index: 1}
  - {dtype: float32, shape: [4, 50257], reduction: sum, values: levels}
  - {dtype: float32, shape: [1, 151936, 2], weight: true, reduction: none, ignore_index: 1, values: peaked}
  - {dtype: float32, shape: [4, 32000], reduction: mean, layout: sliced}
  - {dtype: float32, shape: [2, 151936], weight: true, reduction: mean, ignore_index: 1, usage: no_grad}
  - {dtype: float32, shape: [2, 151936], weight: true, reduction: none, usage: sum_backward}
  - {dtype: float64, shape: [1, 151936, 2], reduction: sum}
  - {dtype: float64, shape: [4, 32000], weight: true, reduction: sum, ignore_index: 1, values: levels}
  - {dtype: float64, shape: [2, 50257, 2], weight: true, reduction: mean, ignore_index: 1}
  - {dtype: float64, shape: [4, 50257], reduction: none, layout: offset}
  - {dtype: float64, shape: [1, 151936, 2], weight: true, reduction: none, ignore_index: 1, values: peaked}
  - {dtype: float64, shape: [2, 32000, 2], reduction: mean}
  - {dtype: float64, shape: [2, 151936], weight: true, reduction: mean, loss_scale: 1024}
  - {dtype: float64, shape: [4, 32000], reduction: none, ignore_index: 1, layout: transposed}
  - {dtype: float64, shape: [4, 50257], weight: true, reduction: sum, layout: sliced}
  - {dtype: float64, shape: [2, 151936], reduction: sum, ignore_index: 1, usage: no_grad}
  - {dtype: float64, shape: [2, 151936], weight: true, reduction: mean, ignore_index: 1, usage: sum_backward}
  - {dtype: float16, shape: [4, 50257], weight: true, reduction: mean, layout: transposed}
  - {dtype: float16, shape: [2, 50257, 2], reduction: sum, ignore_index: 1}
  - {dtype: float16, shape: [1, 151936, 2], weight: true, reduction: none}
  - {dtype: float16, shape: [4, 32000], reduction: none, ignore_index: 1, layout: offset}
  - {dtype: float16, shape: [2, 151936], reduction: mean, ignore_index: 1, loss_scale: 1024}
  - {dtype: float16, shape: [2, 32000, 2], weight: true, reduction: sum, values: peaked}
  - {dtype: float16, shape: [2, 151936], weight: true, reduction: sum, ignore_index: 1, layout: sliced}
  - {dtype: float16, shape: [2, 32000, 2], reduction: mean}
  - {dtype: float16, shape: [4, 50257], weight: true, reduction: none, ignore_index: 1, values: levels}
  - {dtype: float16, shape: [2, 151936], reduction: none, ignore_index: 1, usage: no_grad}
  - {dtype: float16, shape: [2, 151936], weight: true, reduction: sum, usage: sum_backward}
  - {dtype: bfloat16, shape: [4, 50257], reduction: none, layout: sliced}
  - {dtype: bfloat16, shape: [2, 50257, 2], weight: true, reduction: mean, ignore_index: 1}
  - {dtype: bfloat16, shape: [2, 151936], reduction: sum, ignore_index: 1, loss_scale: 1024}
  - {dtype: bfloat16, shape: [2, 32000, 2], weight: true, reduction: sum, values: peaked}
  - {dtype: bfloat16, shape: [4, 32000], reduction: mean, layout: offset}
  - {dtype: bfloat16, shape: [1, 151936, 2], weight: true, reduction: none, ignore_index: 1}
  - {dtype: bfloat16, shape: [2, 32000, 2], reduction: none, ignore_index: 1}
  - {dtype: bfloat16, shape: [2, 151936], weight: true, reduction: mean, layout: transposed}
  - {dtype: bfloat16, shape: [4, 50257], weight: true, reduction: sum, values: levels}
  - {dtype: bfloat16, shape: [2, 151936], reduction: sum, usage: no_grad}
  - {dtype: bfloat16, shape: [2, 151936], reduction: none, ignore_index: 1, usage: sum_backward}
---
name: nll_loss, many rows, crossed
api: nll_loss
diagnosis: quick
include:
  - {dtype: float32, shape: [66002, 3, 2], weight: true, reduction: mean, ignore_index: 1, loss_scale: 1024}
  - {dtype: float32, shape: [65600, 4], reduction: mean, layout: offset}
  - {dtype: float32, shape: [65600, 4], weight: true, reduction: sum, ignore_index: 1, layout: transposed}
  - {dtype: float32, shape: [66002, 3, 2], reduction: sum, values: levels}
  - {dtype: float32, shape: [1, 4, 65600], reduction: none, ignore_index: 1, values: peaked}
  - {dtype: float32, shape: [66002, 3], weight: true, reduction: none, layout: sliced}
  - {dtype: float32, shape: [65600, 4], reduction: mean, ignore_index: 1, usage: no_grad}
  - {dtype: float32, shape: [65600, 4], reduction: mean, usage: sum_backward}
  - {dtype: float64, shape: [65600, 4], weight: true, reduction: sum, ignore_index: 1, layout: transposed}
  - {dtype: float64, shape: [66002, 3, 2], reduction: sum, values: peaked}
  - {dtype: float64, shape: [66002, 3], weight: true, reduction: none, layout: sliced}
  - {dtype: float64, shape: [1, 4, 65600], reduction: none, ignore_index: 1, values: levels}
  - {dtype: float64, shape: [1, 4, 65600], weight: true, reduction: mean, loss_scale: 1024}
  - {dtype: float64, shape: [66002, 3], reduction: mean, ignore_index: 1, layout: offset}
  - {dtype: float64, shape: [65600, 4], reduction: mean, usage: no_grad}
  - {dtype: float64, shape: [65600, 4], weight: true, reduction: sum, ignore_index: 1, usage: sum_backward}
  - {dtype: float16, shape: [65600, 4], weight: true, reduction: none, layout: offset}
  - {dtype: float16, shape: [66002, 3, 2], reduction: none, ignore_index: 1, values: levels}
  - {dtype: float16, shape: [65600, 4], reduction: mean, ignore_index: 1, layout: transposed}
  - {dtype: float16, shape: [66002, 3, 2], weight: true, reduction: mean, values: peaked}
  - {dtype: float16, shape: [1, 4, 65600], weight: true, reduction: sum, ignore_index: 1, loss_scale: 1024}
  - {dtype: float16, shape: [66002, 3], reduction: sum, layout: sliced}
  - {dtype: float16, shape: [65600, 4], weight: true, reduction: none, usage: no_grad}
  - {dtype: float16, shape: [65600, 4], weight: true, reduction: mean, usage: sum_backward}
  - {dtype: bfloat16, shape: [65600, 4], reduction: none, ignore_index: 1, layout: transposed}
  - {dtype: bfloat16, shape: [66002, 3, 2], weight: true, reduction: none, values: peaked}
  - {dtype: bfloat16, shape: [66002, 3], weight: true, reduction: mean, ignore_index: 1, layout: offset}
  - {dtype: bfloat16, shape: [1, 4, 65600], reduction: mean, values: levels}
  - {dtype: bfloat16, shape: [66002, 3], reduction: sum, layout: sliced}
  - {dtype: bfloat16, shape: [1, 4, 65600], weight: true, reduction: sum, ignore_index: 1, loss_scale: 1024}
  - {dtype: bfloat16, shape: [65600, 4], weight: true, reduction: sum, usage: no_grad}
  - {dtype: bfloat16, shape: [65600, 4], weight: true, reduction: mean, ignore_index: 1, usage: sum_backward}
---
name: sum, small, crossed
api: sum
include:
  - {dtype: float32, shape: [12, 23], keepdim: true, layout: transposed, axis: -1}
  - {dtype: float32, shape: [2, 16, 32], out_dtype: float64, axis: [0, 2]}
  - {dtype: float32, shape: [16, 64], keepdim: true, values: levels, axis: null}
  - {dtype: float32, shape: [12, 23], out_dtype: float64, loss_scale: 1024, axis: null}
  - {dtype: float32, shape: [8, 64, 2], axis: 1}
  - {dtype: float32, shape: [6, 23, 2], keepdim: true, out_dtype: float64, values: peaked, axis: 1}
  - {dtype: float32, shape: [16, 64], out_dtype: float64, layout: sliced, axis: -1}
  - {dtype: float32, shape: [23, 12, 1], keepdim: true, layout: offset, axis: [0, 2]}
  - {dtype: float32, shape: [16, 64], keepdim: true, usage: no_grad, axis: -1}
  - {dtype: float64, shape: [16, 64], keepdim: true, out_dtype: float32, axis: null}
  - {dtype: float64, shape: [2, 16, 32], values: peaked, axis: [0, 2]}
  - {dtype: float64, shape: [12, 23], out_dtype: float32, layout: sliced, axis: -1}
  - {dtype: float64, shape: [6, 23, 2], keepdim: true, layout: offset, axis: 1}
  - {dtype: float64, shape: [23, 12, 1], keepdim: true, out_dtype: float32, axis: [0, 2]}
  - {dtype: float64, shape: [8, 64, 2], out_dtype: float32, values: levels, axis: 1}
  - {dtype: float64, shape: [12, 23], loss_scale: 1024, axis: null}
  - {dtype: float64, shape: [16, 64], keepdim: true, layout: transposed, axis: -1}
  - {dtype: float64, shape: [16, 64], keepdim: true, out_dtype: float32, usage: no_grad, axis: -1}
  - {dtype: float16, shape: [2, 16, 32], axis: [0, 2]}
  - {dtype: float16, shape: [23, 12, 1], keepdim: true, out_dtype: float32, axis: [0, 2]}
  - {dtype: float16, shape: [16, 64], keepdim: true, layout: sliced, axis: -1}
  - {dtype: float16, shape: [8, 64, 2], out_dtype: float32, loss_scale: 1024, axis: 1}
  - {dtype: float16, shape: [12, 23], values: levels, axis: null}
  - {dtype: float16, shape: [12, 23], out_dtype: float32, layout: transposed, axis: -1}
  - {dtype: float16, shape: [16, 64], keepdim: true, out_dtype: float32, layout: offset, axis: null}
  - {dtype: float16, shape: [6, 23, 2], keepdim: true, values: peaked, axis: 1}
  - {dtype: float16, shape: [16, 64], keepdim: true, usage: no_grad, axis: -1}
  - {dtype: bfloat16, shape: [16, 64], layout: sliced, axis: -1}
  - {dtype: bfloat16, shape: [6, 23, 2], keepdim: true, out_dtype: float32, axis: 1}
  - {dtype: bfloat16, shape: [16, 64], out_dtype: float32, values: levels, axis: null}
  - {dtype: bfloat16, shape: [12, 23], keepdim: true, layout: offset, axis: null}
  - {dtype: bfloat16, shape: [2, 16, 32], keepdim: true, out_dtype: float32, loss_scale: 1024, axis: [0, 2]}
  - {dtype: bfloat16, shape: [23, 12, 1], values: peaked, axis: [0, 2]}
  - {dtype: bfloat16, shape: [8, 64, 2], axis: 1}
  - {dtype: bfloat16, shape: [12, 23], keepdim: true, out_dtype: float32, layout: transposed, axis: -1}
  - {dtype: bfloat16, shape: [16, 64], keepdim: true, usage: no_grad, axis: -1}
---
name: sum, thousands, crossed
api: sum
diagnosis: quick
include:
  - {dtype: float32, shape: [4, 12288], keepdim: true, out_dtype: float64, layout: transposed, axis: -1}
  - {dtype: float32, shape: [2, 12288, 2], axis: 1}
  - {dtype: float32, shape: [8, 2051], out_dtype: float64, axis: null}
  - {dtype: float32, shape: [7, 8, 293], keepdim: true, axis: [0, 2]}
  - {dtype: float32, shape: [2, 8, 2048], out_dtype: float64, axis: [0, 2]}
  - {dtype: float32, shape: [8, 4096], keepdim: true, axis: null}
  - {dtype: float32, shape: [4, 2051, 2], keepdim: true, out_dtype: float64, values: levels, axis: 1}
  - {dtype: float32, shape: [8, 4096], layout: offset, axis: -1}
  - {dtype: float32, shape: [4, 4096, 2], out_dtype: float64, axis: 1}
  - {dtype: float32, shape: [4, 12288], loss_scale: 1024, axis: null}
  - {dtype: float32, shape: [8, 2051], out_dtype: float64, layout: sliced, axis: -1}
  - {dtype: float32, shape: [2, 4, 6144], values: peaked, axis: [0, 2]}
  - {dtype: float32, shape: [4, 12288], out_dtype: float64, usage: no_grad, axis: -1}
  - {dtype: float64, shape: [7, 8, 293], values: levels, axis: [0, 2]}
  - {dtype: float64, shape: [2, 4, 6144], keepdim: true, out_dtype: float32, axis: [0, 2]}
  - {dtype: float64, shape: [8, 4096], out_dtype: float32, axis: null}
  - {dtype: float64, shape: [8, 4096], keepdim: true, layout: transposed, axis: -1}
  - {dtype: float64, shape: [2, 12288, 2], axis: 1}
  - {dtype: float64, shape: [4, 2051, 2], keepdim: true, out_dtype: float32, loss_scale: 1024, axis: 1}
  - {dtype: float64, shape: [4, 12288], out_dtype: float32, layout: offset, axis: -1}
  - {dtype: float64, shape: [4, 12288], keepdim: true, axis: null}
  - {dtype: float64, shape: [4, 4096, 2], axis: 1}
  - {dtype: float64, shape: [8, 2051], out_dtype: float32, layout: sliced, axis: -1}
  - {dtype: float64, shape: [2, 8, 2048], keepdim: true, axis: [0, 2]}
  - {dtype: float64, shape: [8, 2051], out_dtype: float32, values: peaked, axis: null}
  - {dtype: float64, shape: [4, 12288], keepdim: true, usage: no_grad, axis: -1}
  - {dtype: float16, shape: [4, 12288], keepdim: true, out_dtype: float32, layout: transposed, axis: -1}
  - {dtype: float16, shape: [7, 8, 293], keepdim: true, axis: [0, 2]}
  - {dtype: float16, shape: [2, 8, 2048], out_dtype: float32, axis: [0, 2]}
  - {dtype: float16, shape: [4, 12288], axis: null}
  - {dtype: float16, shape: [4, 2051, 2], out_dtype: float32, values: levels, axis: 1}
  - {dtype: float16, shape: [4, 4096, 2], keepdim: true, loss_scale: 1024, axis: 1}
  - {dtype: float16, shape: [8, 2051], keepdim: true, out_dtype: float32, values: peaked, axis: null}
  - {dtype: float16, shape: [8, 4096], layout: offset, axis: -1}
  - {dtype: float16, shape: [8, 2051], out_dtype: float32, layout: sliced, axis: -1}
  - {dtype: float16, shape: [2, 12288, 2], keepdim: true, out_dtype: float32, axis: 1}
  - {dtype: float16, shape: [2, 4, 6144], keepdim: true, out_dtype: float32, axis: [0, 2]}
  - {dtype: float16, shape: [8, 4096], out_dtype: float32, axis: null}
  - {dtype: float16, shape: [4, 12288], keepdim: true, usage: no_grad, axis: -1}
  - {dtype: bfloat16, shape: [2, 4, 6144], values: levels, axis: [0, 2]}
  - {dtype: bfloat16, shape: [4, 12288], keepdim: true, out_dtype: float32, layout: transposed, axis: -1}
  - {dtype: bfloat16, shape: [4, 2051, 2], keepdim: true, axis: 1}
  - {dtype: bfloat16, shape: [8, 4096], out_dtype: float32, axis: null}
  - {dtype: bfloat16, shape: [8, 4096], keepdim: true, layout: sliced, axis: -1}
  - {dtype: bfloat16, shape: [8, 2051], out_dtype: float32, layout: offset, axis: -1}
  - {dtype: bfloat16, shape: [2, 8, 2048], keepdim: true, out_dtype: float32, axis: [0, 2]}
  - {dtype: bfloat16, shape: [2, 12288, 2], out_dtype: float32, axis: 1}
  - {dtype: bfloat16, shape: [8, 2051], keepdim: true, axis: null}
  - {dtype: bfloat16, shape: [4, 12288], out_dtype: float32, values: peaked, axis: null}
  - {dtype: bfloat16, shape: [7, 8, 293], keepdim: true, axis: [0, 2]}
  - {dtype: bfloat16, shape: [4, 4096, 2], keepdim: true, out_dtype: float32, loss_scale: 1024, axis: 1}
  - {dtype: bfloat16, shape: [4, 12288], keepdim: true, out_dtype: float32, usage: no_grad, axis: -1}
---
name: sum, vocabulary, crossed
api: sum
diagnosis: quick
include:
  - {dtype: float32, shape: [2, 151936], out_dtype: float64, axis: null}
  - {dtype: float32, shape: [2, 2, 75968], keepdim: true, axis: [0, 2]}
  - {dtype: float32, shape: [2, 32000, 2], keepdim: true, out_dtype: float64, axis: 1}
  - {dtype: float32, shape: [4, 32000], layout: sliced, axis: -1}
  - {dtype: float32, shape: [4, 50257], keepdim: true, axis: null}
  - {dtype: float32, shape: [29, 4, 1733], out_dtype: float64, axis: [0, 2]}
  - {dtype: float32, shape: [4, 50257], keepdim: true, out_dtype: float64, layout: offset, axis: -1}
  - {dtype: float32, shape: [1, 151936, 2], values: peaked, axis: 1}
  - {dtype: float32, shape: [2, 151936], layout: transposed, axis: -1}
  - {dtype: float32, shape: [2, 50257, 2], out_dtype: float64, values: levels, axis: 1}
  - {dtype: float32, shape: [2, 4, 16000], loss_scale: 1024, axis: [0, 2]}
  - {dtype: float32, shape: [4, 32000], out_dtype: float64, axis: null}
  - {dtype: float32, shape: [2, 151936], out_dtype: float64, usage: no_grad, axis: -1}
  - {dtype: float64, shape: [4, 32000], out_dtype: float32, layout: offset, axis: -1}
  - {dtype: float64, shape: [4, 50257], keepdim: true, layout: transposed, axis: -1}
  - {dtype: float64, shape: [2, 2, 75968], values: peaked, axis: [0, 2]}
  - {dtype: float64, shape: [2, 151936], keepdim: true, out_dtype: float32, values: levels, axis: null}
  - {dtype: float64, shape: [2, 32000, 2], keepdim: true, loss_scale: 1024, axis: 1}
  - {dtype: float64, shape: [2, 50257, 2], out_dtype: float32, axis: 1}
  - {dtype: float64, shape: [4, 50257], axis: null}
  - {dtype: float64, shape: [29, 4, 1733], keepdim: true, out_dtype: float32, axis: [0, 2]}
  - {dtype: float64, shape: [4, 32000], keepdim: true, axis: null}
  - {dtype: float64, shape: [2, 4, 16000], out_dtype: float32, axis: [0, 2]}
  - {dtype: float64, shape: [2, 151936], keepdim: true, out_dtype: float32, layout: sliced, axis: -1}
  - {dtype: float64, shape: [1, 151936, 2], keepdim: true, axis: 1}
  - {dtype: float64, shape: [2, 151936], out_dtype: float32, usage: no_grad, axis: -1}
  - {dtype: float16, shape: [1, 151936, 2], keepdim: true, loss_scale: 1024, axis: 1}
  - {dtype: float16, shape: [4, 32000], keepdim: true, out_dtype: float32, layout: offset, axis: -1}
  - {dtype: float16, shape: [2, 4, 16000], axis: [0, 2]}
  - {dtype: float16, shape: [2, 50257, 2], out_dtype: float32, axis: 1}
  - {dtype: float16, shape: [4, 50257], keepdim: true, axis: null}
  - {dtype: float16, shape: [2, 151936], out_dtype: float32, axis: null}
  - {dtype: float16, shape: [29, 4, 1733], keepdim: true, out_dtype: float32, axis: [0, 2]}
  - {dtype: float16, shape: [2, 151936], layout: sliced, axis: -1}
  - {dtype: float16, shape: [4, 32000], values: levels, axis: null}
  - {dtype: float16, shape: [4, 50257], keepdim: true, out_dtype: float32, layout: transposed, axis: -1}
  - {dtype: float16, shape: [2, 2, 75968], keepdim: true, values: peaked, axis: [0, 2]}
  - {dtype: float16, shape: [2, 32000, 2], out_dtype: float32, axis: 1}
  - {dtype: float16, shape: [2, 151936], out_dtype: float32, usage: no_grad, axis: -1}
  - {dtype: bfloat16, shape: [4, 32000], keepdim: true, axis: null}
  - {dtype: bfloat16, shape: [2, 32000, 2], out_dtype: float32, axis: 1}
  - {dtype: bfloat16, shape: [4, 50257], keepdim: true, out_dtype: float32, layout: transposed, axis: -1}
  - {dtype: bfloat16, shape: [2, 151936], layout: sliced, axis: -1}
  - {dtype: bfloat16, shape: [2, 2, 75968], keepdim: true, out_dtype: float32, values: levels, axis: [0, 2]}
  - {dtype: bfloat16, shape: [29, 4, 1733], axis: [0, 2]}
  - {dtype: bfloat16, shape: [1, 151936, 2], keepdim: true, loss_scale: 1024, axis: 1}
  - {dtype: bfloat16, shape: [4, 50257], out_dtype: float32, axis: null}
  - {dtype: bfloat16, shape: [4, 32000], layout: offset, axis: -1}
  - {dtype: bfloat16, shape: [2, 50257, 2], values: peaked, axis: 1}
  - {dtype: bfloat16, shape: [2, 151936], keepdim: true, out_dtype: float32, axis: null}
  - {dtype: bfloat16, shape: [2, 4, 16000], axis: [0, 2]}
  - {dtype: bfloat16, shape: [2, 151936], out_dtype: float32, usage: no_grad, axis: -1}
---
name: sum, many rows, crossed
api: sum
diagnosis: quick
include:
  - {dtype: float32, shape: [2, 65600, 2], keepdim: true, loss_scale: 1024, axis: [0, 2]}
  - {dtype: float32, shape: [65600, 4], out_dtype: float64, axis: null}
  - {dtype: float32, shape: [66002, 3], keepdim: true, out_dtype: float64, layout: sliced, axis: -1}
  - {dtype: float32, shape: [66002, 3, 2], values: levels, axis: 1}
  - {dtype: float32, shape: [1, 4, 65600], keepdim: true, out_dtype: float64, values: peaked, axis: 1}
  - {dtype: float32, shape: [66002, 3], keepdim: true, layout: offset, axis: null}
  - {dtype: float32, shape: [3, 66002, 1], out_dtype: float64, axis: [0, 2]}
  - {dtype: float32, shape: [65600, 4], layout: transposed, axis: -1}
  - {dtype: float32, shape: [65600, 4], keepdim: true, out_dtype: float64, usage: no_grad, axis: -1}
  - {dtype: float64, shape: [65600, 4], axis: null}
  - {dtype: float64, shape: [1, 4, 65600], keepdim: true, out_dtype: float32, layout: offset, axis: 1}
  - {dtype: float64, shape: [66002, 3], out_dtype: float32, layout: sliced, axis: -1}
  - {dtype: float64, shape: [3, 66002, 1], keepdim: true, values: levels, axis: [0, 2]}
  - {dtype: float64, shape: [2, 65600, 2], out_dtype: float32, values: peaked, axis: [0, 2]}
  - {dtype: float64, shape: [66002, 3], keepdim: true, out_dtype: float32, loss_scale: 1024, axis: null}
  - {dtype: float64, shape: [66002, 3, 2], axis: 1}
  - {dtype: float64, shape: [65600, 4], keepdim: true, layout: transposed, axis: -1}
  - {dtype: float64, shape: [65600, 4], keepdim: true, out_dtype: float32, usage: no_grad, axis: -1}
  - {dtype: float16, shape: [2, 65600, 2], out_dtype: float32, axis: [0, 2]}
  - {dtype: float16, shape: [66002, 3], keepdim: true, out_dtype: float32, axis: null}
  - {dtype: float16, shape: [1, 4, 65600], keepdim: true, values: levels, axis: 1}
  - {dtype: float16, shape: [66002, 3], layout: sliced, axis: -1}
  - {dtype: float16, shape: [65600, 4], layout: offset, axis: null}
  - {dtype: float16, shape: [65600, 4], keepdim: true, out_dtype: float32, layout: transposed, axis: -1}
  - {dtype: float16, shape: [66002, 3, 2], out_dtype: float32, loss_scale: 1024, axis: 1}
  - {dtype: float16, shape: [3, 66002, 1], keepdim: true, values: peaked, axis: [0, 2]}
  - {dtype: float16, shape: [65600, 4], out_dtype: float32, usage: no_grad, axis: -1}
  - {dtype: bfloat16, shape: [1, 4, 65600], keepdim: true, out_dtype: float32, values: peaked, axis: 1}
  - {dtype: bfloat16, shape: [66002, 3], keepdim: true, values: levels, axis: null}
  - {dtype: bfloat16, shape: [66002, 3], out_dtype: float32, layout: sliced, axis: -1}
  - {dtype: bfloat16, shape: [2, 65600, 2], loss_scale: 1024, axis: [0, 2]}
  - {dtype: bfloat16, shape: [65600, 4], out_dtype: float32, layout: offset, axis: null}
  - {dtype: bfloat16, shape: [66002, 3, 2], axis: 1}
  - {dtype: bfloat16, shape: [3, 66002, 1], keepdim: true, out_dtype: float32, axis: [0, 2]}
  - {dtype: bfloat16, shape: [65600, 4], keepdim: true, layout: transposed, axis: -1}
  - {dtype: bfloat16, shape: [65600, 4], usage: no_grad, axis: -1}
---
name: mean, small, crossed
api: mean
include:
  - {dtype: float32, shape: [16, 64], keepdim: true, loss_scale: 1024, axis: null}
  - {dtype: float32, shape: [8, 64, 2], out_dtype: float64, values: peaked, axis: 1}
  - {dtype: float32, shape: [12, 23], keepdim: true, out_dtype: float64, layout: sliced, axis: -1}
  - {dtype: float32, shape: [23, 12, 1], axis: [0, 2]}
  - {dtype: float32, shape: [16, 64], layout: transposed, axis: -1}
  - {dtype: float32, shape: [6, 23, 2], keepdim: true, values: levels, axis: 1}
  - {dtype: float32, shape: [2, 16, 32], keepdim: true, out_dtype: float64, axis: [0, 2]}
  - {dtype: float32, shape: [12, 23], out_dtype: float64, layout: offset, axis: null}
  - {dtype: float32, shape: [16, 64], out_dtype: float64, usage: no_grad, axis: -1}
  - {dtype: float64, shape: [2, 16, 32], values: levels, axis: [0, 2]}
  - {dtype: float64, shape: [12, 23], keepdim: true, layout: sliced, axis: -1}
  - {dtype: float64, shape: [12, 23], out_dtype: float32, values: peaked, axis: null}
  - {dtype: float64, shape: [8, 64, 2], keepdim: true, out_dtype: float32, loss_scale: 1024, axis: 1}
  - {dtype: float64, shape: [6, 23, 2], axis: 1}
  - {dtype: float64, shape: [16, 64], out_dtype: float32, layout: transposed, axis: -1}
  - {dtype: float64, shape: [16, 64], keepdim: true, layout: offset, axis: null}
  - {dtype: float64, shape: [23, 12, 1], keepdim: true, out_dtype: float32, axis: [0, 2]}
  - {dtype: float64, shape: [16, 64], keepdim: true, out_dtype: float32, usage: no_grad, axis: -1}
  - {dtype: float16, shape: [12, 23], out_dtype: float32, layout: transposed, axis: -1}
  - {dtype: float16, shape: [2, 16, 32], keepdim: true, out_dtype: float32, axis: [0, 2]}
  - {dtype: float16, shape: [16, 64], values: peaked, axis: null}
  - {dtype: float16, shape: [6, 23, 2], keepdim: true, values: levels, axis: 1}
  - {dtype: float16, shape: [8, 64, 2], out_dtype: float32, loss_scale: 1024, axis: 1}
  - {dtype: float16, shape: [16, 64], keepdim: true, layout: sliced, axis: -1}
  - {dtype: float16, shape: [12, 23], keepdim: true, out_dtype: float32, axis: null}
  - {dtype: float16, shape: [23, 12, 1], layout: offset, axis: [0, 2]}
  - {dtype: float16, shape: [16, 64], keepdim: true, out_dtype: float32, usage: no_grad, axis: -1}
  - {dtype: bfloat16, shape: [6, 23, 2], values: levels, axis: 1}
  - {dtype: bfloat16, shape: [12, 23], keepdim: true, out_dtype: float32, axis: null}
  - {dtype: bfloat16, shape: [2, 16, 32], out_dtype: float32, axis: [0, 2]}
  - {dtype: bfloat16, shape: [16, 64], keepdim: true, layout: sliced, axis: -1}
  - {dtype: bfloat16, shape: [12, 23], out_dtype: float32, layout: transposed, axis: -1}
  - {dtype: bfloat16, shape: [8, 64, 2], keepdim: true, out_dtype: float32, loss_scale: 1024, axis: 1}
  - {dtype: bfloat16, shape: [23, 12, 1], keepdim: true, values: peaked, axis: [0, 2]}
  - {dtype: bfloat16, shape: [16, 64], layout: offset, axis: null}
  - {dtype: bfloat16, shape: [16, 64], keepdim: true, usage: no_grad, axis: -1}
---
name: mean, thousands, crossed
api: mean
diagnosis: quick
include:
  - {dtype: float32, shape: [8, 4096], out_dtype: float64, layout: offset, axis: -1}
  - {dtype: float32, shape: [4, 4096, 2], keepdim: true, axis: 1}
  - {dtype: float32, shape: [7, 8, 293], values: peaked, axis: [0, 2]}
  - {dtype: float32, shape: [2, 4, 6144], keepdim: true, out_dtype: float64, axis: [0, 2]}
  - {dtype: float32, shape: [8, 2051], keepdim: true, out_dtype: float64, axis: null}
  - {dtype: float32, shape: [4, 12288], axis: null}
  - {dtype: float32, shape: [2, 12288, 2], out_dtype: float64, values: levels, axis: 1}
  - {dtype: float32, shape: [8, 2051], keepdim: true, layout: sliced, axis: -1}
  - {dtype: float32, shape: [8, 4096], keepdim: true, out_dtype: float64, axis: null}
  - {dtype: float32, shape: [4, 12288], layout: transposed, axis: -1}
  - {dtype: float32, shape: [2, 8, 2048], keepdim: true, out_dtype: float64, loss_scale: 1024, axis: [0, 2]}
  - {dtype: float32, shape: [4, 2051, 2], axis: 1}
  - {dtype: float32, shape: [4, 12288], out_dtype: float64, usage: no_grad, axis: -1}
  - {dtype: float64, shape: [4, 4096, 2], loss_scale: 1024, axis: 1}
  - {dtype: float64, shape: [4, 12288], keepdim: true, out_dtype: float32, axis: null}
  - {dtype: float64, shape: [8, 2051], keepdim: true, layout: sliced, axis: -1}
  - {dtype: float64, shape: [7, 8, 293], out_dtype: float32, axis: [0, 2]}
  - {dtype: float64, shape: [2, 4, 6144], axis: [0, 2]}
  - {dtype: float64, shape: [8, 4096], keepdim: true, out_dtype: float32, layout: offset, axis: -1}
  - {dtype: float64, shape: [4, 2051, 2], keepdim: true, out_dtype: float32, axis: 1}
  - {dtype: float64, shape: [8, 2051], axis: null}
  - {dtype: float64, shape: [2, 8, 2048], keepdim: true, out_dtype: float32, values: peaked, axis: [0, 2]}
  - {dtype: float64, shape: [4, 12288], layout: transposed, axis: -1}
  - {dtype: float64, shape: [8, 4096], keepdim: true, values: levels, axis: null}
  - {dtype: float64, shape: [2, 12288, 2], out_dtype: float32, axis: 1}
  - {dtype: float64, shape: [4, 12288], keepdim: true, out_dtype: float32, usage: no_grad, axis: -1}
  - {dtype: float16, shape: [4, 12288], layout: sliced, axis: -1}
  - {dtype: float16, shape: [4, 4096, 2], out_dtype: float32, axis: 1}
  - {dtype: float16, shape: [2, 4, 6144], keepdim: true, out_dtype: float32, loss_scale: 1024, axis: [0, 2]}
  - {dtype: float16, shape: [4, 2051, 2], keepdim: true, axis: 1}
  - {dtype: float16, shape: [8, 2051], out_dtype: float32, axis: null}
  - {dtype: float16, shape: [8, 4096], keepdim: true, axis: null}
  - {dtype: float16, shape: [7, 8, 293], values: levels, axis: [0, 2]}
  - {dtype: float16, shape: [8, 2051], keepdim: true, out_dtype: float32, layout: offset, axis: -1}
  - {dtype: float16, shape: [2, 12288, 2], values: peaked, axis: 1}
  - {dtype: float16, shape: [4, 12288], axis: null}
  - {dtype: float16, shape: [2, 8, 2048], keepdim: true, axis: [0, 2]}
  - {dtype: float16, shape: [8, 4096], layout: transposed, axis: -1}
  - {dtype: float16, shape: [4, 12288], keepdim: true, out_dtype: float32, usage: no_grad, axis: -1}
  - {dtype: bfloat16, shape: [2, 4, 6144], axis: [0, 2]}
  - {dtype: bfloat16, shape: [8, 2051], out_dtype: float32, layout: transposed, axis: -1}
  - {dtype: bfloat16, shape: [8, 4096], keepdim: true, out_dtype: float32, values: levels, axis: null}
  - {dtype: bfloat16, shape: [4, 2051, 2], keepdim: true, axis: 1}
  - {dtype: bfloat16, shape: [8, 4096], layout: sliced, axis: -1}
  - {dtype: bfloat16, shape: [4, 12288], keepdim: true, out_dtype: float32, layout: offset, axis: -1}
  - {dtype: bfloat16, shape: [2, 8, 2048], keepdim: true, out_dtype: float32, axis: [0, 2]}
  - {dtype: bfloat16, shape: [4, 4096, 2], out_dtype: float32, axis: 1}
  - {dtype: bfloat16, shape: [4, 12288], values: peaked, axis: null}
  - {dtype: bfloat16, shape: [8, 2051], keepdim: true, axis: null}
  - {dtype: bfloat16, shape: [7, 8, 293], out_dtype: float32, loss_scale: 1024, axis: [0, 2]}
  - {dtype: bfloat16, shape: [2, 12288, 2], keepdim: true, axis: 1}
  - {dtype: bfloat16, shape: [4, 12288], keepdim: true, usage: no_grad, axis: -1}
---
name: mean, vocabulary, crossed
api: mean
diagnosis: quick
include:
  - {dtype: float32, shape: [2, 50257, 2], keepdim: true, axis: 1}
  - {dtype: float32, shape: [2, 2, 75968], keepdim: true, out_dtype: float64, axis: [0, 2]}
  - {dtype: float32, shape: [2, 4, 16000], loss_scale: 1024, axis: [0, 2]}
  - {dtype: float32, shape: [4, 50257], out_dtype: float64, axis: null}
  - {dtype: float32, shape: [4, 32000], keepdim: true, out_dtype: float64, layout: offset, axis: -1}
  - {dtype: float32, shape: [2, 151936], layout: transposed, axis: -1}
  - {dtype: float32, shape: [4, 32000], keepdim: true, values: peaked, axis: null}
  - {dtype: float32, shape: [2, 32000, 2], out_dtype: float64, values: levels, axis: 1}
  - {dtype: float32, shape: [2, 151936], out_dtype: float64, axis: null}
  - {dtype: float32, shape: [29, 4, 1733], out_dtype: float64, axis: [0, 2]}
  - {dtype: float32, shape: [1, 151936, 2], axis: 1}
  - {dtype: float32, shape: [4, 50257], layout: sliced, axis: -1}
  - {dtype: float32, shape: [2, 151936], out_dtype: float64, usage: no_grad, axis: -1}
  - {dtype: float64, shape: [4, 32000], out_dtype: float32, axis: null}
  - {dtype: float64, shape: [2, 50257, 2], keepdim: true, out_dtype: float32, axis: 1}
  - {dtype: float64, shape: [29, 4, 1733], axis: [0, 2]}
  - {dtype: float64, shape: [4, 32000], keepdim: true, layout: offset, axis: -1}
  - {dtype: float64, shape: [2, 151936], out_dtype: float32, layout: transposed, axis: -1}
  - {dtype: float64, shape: [2, 151936], keepdim: true, values: peaked, axis: null}
  - {dtype: float64, shape: [2, 32000, 2], axis: 1}
  - {dtype: float64, shape: [2, 4, 16000], keepdim: true, out_dtype: float32, axis: [0, 2]}
  - {dtype: float64, shape: [4, 50257], values: levels, axis: null}
  - {dtype: float64, shape: [2, 2, 75968], out_dtype: float32, loss_scale: 1024, axis: [0, 2]}
  - {dtype: float64, shape: [1, 151936, 2], keepdim: true, out_dtype: float32, axis: 1}
  - {dtype: float64, shape: [4, 50257], out_dtype: float32, layout: sliced, axis: -1}
  - {dtype: float64, shape: [2, 151936], keepdim: true, out_dtype: float32, usage: no_grad, axis: -1}
  - {dtype: float16, shape: [2, 4, 16000], axis: [0, 2]}
  - {dtype: float16, shape: [1, 151936, 2], keepdim: true, axis: 1}
  - {dtype: float16, shape: [4, 32000], keepdim: true, out_dtype: float32, loss_scale: 1024, axis: null}
  - {dtype: float16, shape: [2, 50257, 2], out_dtype: float32, values: levels, axis: 1}
  - {dtype: float16, shape: [2, 151936], out_dtype: float32, layout: transposed, axis: -1}
  - {dtype: float16, shape: [4, 50257], keepdim: true, layout: sliced, axis: -1}
  - {dtype: float16, shape: [4, 50257], axis: null}
  - {dtype: float16, shape: [2, 2, 75968], keepdim: true, out_dtype: float32, axis: [0, 2]}
  - {dtype: float16, shape: [2, 151936], keepdim: true, axis: null}
  - {dtype: float16, shape: [29, 4, 1733], keepdim: true, values: peaked, axis: [0, 2]}
  - {dtype: float16, shape: [2, 32000, 2], keepdim: true, out_dtype: float32, axis: 1}
  - {dtype: float16, shape: [4, 32000], keepdim: true, out_dtype: float32, layout: offset, axis: -1}
  - {dtype: float16, shape: [2, 151936], keepdim: true, usage: no_grad, axis: -1}
  - {dtype: bfloat16, shape: [2, 2, 75968], out_dtype: float32, axis: [0, 2]}
  - {dtype: bfloat16, shape: [4, 50257], keepdim: true, out_dtype: float32, layout: sliced, axis: -1}
  - {dtype: bfloat16, shape: [2, 4, 16000], keepdim: true, loss_scale: 1024, axis: [0, 2]}
  - {dtype: bfloat16, shape: [4, 50257], axis: null}
  - {dtype: bfloat16, shape: [2, 32000, 2], out_dtype: float32, axis: 1}
  - {dtype: bfloat16, shape: [1, 151936, 2], keepdim: true, axis: 1}
  - {dtype: bfloat16, shape: [2, 151936], layout: transposed, axis: -1}
  - {dtype: bfloat16, shape: [4, 32000], keepdim: true, out_dtype: float32, values: peaked, axis: null}
  - {dtype: bfloat16, shape: [2, 50257, 2], out_dtype: float32, values: levels, axis: 1}
  - {dtype: bfloat16, shape: [4, 32000], keepdim: true, out_dtype: float32, layout: offset, axis: -1}
  - {dtype: bfloat16, shape: [2, 151936], keepdim: true, axis: null}
  - {dtype: bfloat16, shape: [29, 4, 1733], keepdim: true, out_dtype: float32, axis: [0, 2]}
  - {dtype: bfloat16, shape: [2, 151936], keepdim: true, out_dtype: float32, usage: no_grad, axis: -1}
---
name: mean, many rows, crossed
api: mean
diagnosis: quick
include:
  - {dtype: float32, shape: [66002, 3], keepdim: true, values: peaked, axis: null}
  - {dtype: float32, shape: [66002, 3], out_dtype: float64, layout: sliced, axis: -1}
  - {dtype: float32, shape: [1, 4, 65600], values: levels, axis: 1}
  - {dtype: float32, shape: [2, 65600, 2], keepdim: true, out_dtype: float64, layout: offset, axis: [0, 2]}
  - {dtype: float32, shape: [65600, 4], out_dtype: float64, axis: null}
  - {dtype: float32, shape: [3, 66002, 1], loss_scale: 1024, axis: [0, 2]}
  - {dtype: float32, shape: [65600, 4], keepdim: true, layout: transposed, axis: -1}
  - {dtype: float32, shape: [66002, 3, 2], keepdim: true, out_dtype: float64, axis: 1}
  - {dtype: float32, shape: [65600, 4], keepdim: true, usage: no_grad, axis: -1}
  - {dtype: float64, shape: [66002, 3, 2], keepdim: true, out_dtype: float32, values: peaked, axis: 1}
  - {dtype: float64, shape: [2, 65600, 2], out_dtype: float32, loss_scale: 1024, axis: [0, 2]}
  - {dtype: float64, shape: [66002, 3], axis: null}
  - {dtype: float64, shape: [65600, 4], keepdim: true, layout: sliced, axis: -1}
  - {dtype: float64, shape: [3, 66002, 1], keepdim: true, axis: [0, 2]}
  - {dtype: float64, shape: [66002, 3], out_dtype: float32, layout: transposed, axis: -1}
  - {dtype: float64, shape: [65600, 4], keepdim: true, out_dtype: float32, layout: offset, axis: null}
  - {dtype: float64, shape: [1, 4, 65600], values: levels, axis: 1}
  - {dtype: float64, shape: [65600, 4], keepdim: true, out_dtype: float32, usage: no_grad, axis: -1}
  - {dtype: float16, shape: [2, 65600, 2], keepdim: true, out_dtype: float32, axis: [0, 2]}
  - {dtype: float16, shape: [65600, 4], layout: sliced, axis: -1}
  - {dtype: float16, shape: [66002, 3, 2], keepdim: true, layout: offset, axis: 1}
  - {dtype: float16, shape: [66002, 3], out_dtype: float32, values: levels, axis: null}
  - {dtype: float16, shape: [66002, 3], keepdim: true, out_dtype: float32, layout: transposed, axis: -1}
  - {dtype: float16, shape: [65600, 4], keepdim: true, loss_scale: 1024, axis: null}
  - {dtype: float16, shape: [3, 66002, 1], values: peaked, axis: [0, 2]}
  - {dtype: float16, shape: [1, 4, 65600], out_dtype: float32, axis: 1}
  - {dtype: float16, shape: [65600, 4], out_dtype: float32, usage: no_grad, axis: -1}
  - {dtype: bfloat16, shape: [66002, 3], layout: sliced, axis: -1}
  - {dtype: bfloat16, shape: [65600, 4], keepdim: true, out_dtype: float32, layout: transposed, axis: -1}
  - {dtype: bfloat16, shape: [3, 66002, 1], keepdim: true, values: peaked, axis: [0, 2]}
  - {dtype: bfloat16, shape: [1, 4, 65600], out_dtype: float32, axis: 1}
  - {dtype: bfloat16, shape: [66002, 3], out_dtype: float32, loss_scale: 1024, axis: null}
  - {dtype: bfloat16, shape: [65600, 4], keepdim: true, layout: offset, axis: null}
  - {dtype: bfloat16, shape: [2, 65600, 2], out_dtype: float32, axis: [0, 2]}
  - {dtype: bfloat16, shape: [66002, 3, 2], keepdim: true, values: levels, axis: 1}
  - {dtype: bfloat16, shape: [65600, 4], keepdim: true, usage: no_grad, axis: -1}
---
name: logsumexp, small, crossed
api: logsumexp
include:
  - {dtype: float32, shape: [23, 12, 1], keepdim: true, values: peaked, axis: [0, 2]}
  - {dtype: float32, shape: [16, 64], keepdim: true, layout: transposed, axis: -1}
  - {dtype: float32, shape: [12, 23], layout: offset, axis: null}
  - {dtype: float32, shape: [8, 64, 2], axis: 1}
  - {dtype: float32, shape: [12, 23], layout: sliced, axis: -1}
  - {dtype: float32, shape: [16, 64], keepdim: true, axis: null}
  - {dtype: float32, shape: [6, 23, 2], keepdim: true, values: levels, axis: 1}
  - {dtype: float32, shape: [2, 16, 32], loss_scale: 1024, axis: [0, 2]}
  - {dtype: float32, shape: [16, 64], usage: no_grad, axis: -1}
  - {dtype: float32, shape: [16, 64], keepdim: true, values: masked, axis: -1}
  - {dtype: float64, shape: [2, 16, 32], values: levels, axis: [0, 2]}
  - {dtype: float64, shape: [12, 23], keepdim: true, axis: null}
  - {dtype: float64, shape: [8, 64, 2], keepdim: true, loss_scale: 1024, axis: 1}
  - {dtype: float64, shape: [6, 23, 2], values: peaked, axis: 1}
  - {dtype: float64, shape: [12, 23], layout: transposed, axis: -1}
  - {dtype: float64, shape: [16, 64], layout: offset, axis: null}
  - {dtype: float64, shape: [23, 12, 1], keepdim: true, axis: [0, 2]}
  - {dtype: float64, shape: [16, 64], keepdim: true, layout: sliced, axis: -1}
  - {dtype: float64, shape: [16, 64], keepdim: true, usage: no_grad, axis: -1}
  - {dtype: float64, shape: [16, 64], values: masked, axis: -1}
  - {dtype: float16, shape: [2, 16, 32], keepdim: true, axis: [0, 2]}
  - {dtype: float16, shape: [12, 23], layout: sliced, axis: -1}
  - {dtype: float16, shape: [6, 23, 2], keepdim: true, values: levels, axis: 1}
  - {dtype: float16, shape: [8, 64, 2], loss_scale: 1024, axis: 1}
  - {dtype: float16, shape: [16, 64], keepdim: true, values: peaked, axis: null}
  - {dtype: float16, shape: [23, 12, 1], layout: offset, axis: [0, 2]}
  - {dtype: float16, shape: [16, 64], keepdim: true, layout: transposed, axis: -1}
  - {dtype: float16, shape: [12, 23], axis: null}
  - {dtype: float16, shape: [16, 64], keepdim: true, usage: no_grad, axis: -1}
  - {dtype: float16, shape: [16, 64], values: masked, axis: -1}
  - {dtype: bfloat16, shape: [23, 12, 1], values: peaked, axis: [0, 2]}
  - {dtype: bfloat16, shape: [16, 64], keepdim: true, values: levels, axis: null}
  - {dtype: bfloat16, shape: [16, 64], layout: sliced, axis: -1}
  - {dtype: bfloat16, shape: [12, 23], keepdim: true, layout: transposed, axis: -1}
  - {dtype: bfloat16, shape: [6, 23, 2], layout: offset, axis: 1}
  - {dtype: bfloat16, shape: [2, 16, 32], keepdim: true, axis: [0, 2]}
  - {dtype: bfloat16, shape: [12, 23], axis: null}
  - {dtype: bfloat16, shape: [8, 64, 2], keepdim: true, loss_scale: 1024, axis: 1}
  - {dtype: bfloat16, shape: [16, 64], usage: no_grad, axis: -1}
  - {dtype: bfloat16, shape: [16, 64], values: masked, axis: -1}
---
name: logsumexp, thousands, crossed
api: logsumexp
diagnosis: quick
include:
  - {dtype: float32, shape: [2, 4, 6144], axis: [0, 2]}
  - {dtype: float32, shape: [4, 2051, 2], keepdim: true, loss_scale: 1024, axis: 1}
  - {dtype: float32, shape: [8, 2051], values: levels, axis: null}
  - {dtype: float32, shape: [4, 12288], keepdim: true, axis: null}
  - {dtype: float32, shape: [8, 4096], keepdim: true, layout: sliced, axis: -1}
  - {dtype: float32, shape: [4, 4096, 2], axis: 1}
  - {dtype: float32, shape: [8, 2051], layout: transposed, axis: -1}
  - {dtype: float32, shape: [7, 8, 293], keepdim: true, values: peaked, axis: [0, 2]}
  - {dtype: float32, shape: [4, 12288], keepdim: true, layout: offset, axis: -1}
  - {dtype: float32, shape: [2, 12288, 2], keepdim: true, axis: 1}
  - {dtype: float32, shape: [8, 4096], axis: null}
  - {dtype: float32, shape: [2, 8, 2048], keepdim: true, axis: [0, 2]}
  - {dtype: float32, shape: [4, 12288], keepdim: true, usage: no_grad, axis: -1}
  - {dtype: float32, shape: [4, 12288], values: masked, axis: -1}
  - {dtype: float64, shape: [8, 2051], keepdim: true, layout: transposed, axis: -1}
  - {dtype: float64, shape: [4, 2051, 2], values: levels, axis: 1}
  - {dtype: float64, shape: [2, 4, 6144], keepdim: true, axis: [0, 2]}
  - {dtype: float64, shape: [4, 12288], layout: offset, axis: -1}
  - {dtype: float64, shape: [2, 8, 2048], loss_scale: 1024, axis: [0, 2]}
  - {dtype: float64, shape: [8, 4096], keepdim: true, axis: null}
  - {dtype: float64, shape: [4, 4096, 2], keepdim: true, values: peaked, axis: 1}
  - {dtype: float64, shape: [4, 12288], axis: null}
  - {dtype: float64, shape: [7, 8, 293], keepdim: true, axis: [0, 2]}
  - {dtype: float64, shape: [8, 2051], keepdim: true, axis: null}
  - {dtype: float64, shape: [8, 4096], keepdim: true, layout: sliced, axis: -1}
  - {dtype: float64, shape: [2, 12288, 2], keepdim: true, axis: 1}
  - {dtype: float64, shape: [4, 12288], usage: no_grad, axis: -1}
  - {dtype: float64, shape: [4, 12288], keepdim: true, values: masked, axis: -1}
  - {dtype: float16, shape: [4, 12288], axis: null}
  - {dtype: float16, shape: [4, 2051, 2], values: levels, axis: 1}
  - {dtype: float16, shape: [8, 4096], keepdim: true, layout: transposed, axis: -1}
  - {dtype: float16, shape: [2, 12288, 2], keepdim: true, loss_scale: 1024, axis: 1}
  - {dtype: float16, shape: [7, 8, 293], keepdim: true, axis: [0, 2]}
  - {dtype: float16, shape: [2, 8, 2048], axis: [0, 2]}
  - {dtype: float16, shape: [4, 12288], layout: offset, axis: -1}
  - {dtype: float16, shape: [8, 2051], keepdim: true, axis: null}
  - {dtype: float16, shape: [2, 4, 6144], axis: [0, 2]}
  - {dtype: float16, shape: [8, 2051], keepdim: true, layout: sliced, axis: -1}
  - {dtype: float16, shape: [4, 4096, 2], axis: 1}
  - {dtype: float16, shape: [8, 4096], values: peaked, axis: null}
  - {dtype: float16, shape: [4, 12288], keepdim: true, usage: no_grad, axis: -1}
  - {dtype: float16, shape: [4, 12288], values: masked, axis: -1}
  - {dtype: bfloat16, shape: [4, 2051, 2], keepdim: true, axis: 1}
  - {dtype: bfloat16, shape: [2, 12288, 2], values: levels, axis: 1}
  - {dtype: bfloat16, shape: [7, 8, 293], axis: [0, 2]}
  - {dtype: bfloat16, shape: [2, 8, 2048], keepdim: true, axis: [0, 2]}
  - {dtype: bfloat16, shape: [4, 12288], keepdim: true, layout: offset, axis: -1}
  - {dtype: bfloat16, shape: [8, 4096], values: peaked, axis: null}
  - {dtype: bfloat16, shape: [8, 4096], layout: transposed, axis: -1}
  - {dtype: bfloat16, shape: [4, 12288], keepdim: true, loss_scale: 1024, axis: null}
  - {dtype: bfloat16, shape: [4, 4096, 2], keepdim: true, axis: 1}
  - {dtype: bfloat16, shape: [8, 2051], keepdim: true, layout: sliced, axis: -1}
  - {dtype: bfloat16, shape: [8, 2051], axis: null}
  - {dtype: bfloat16, shape: [2, 4, 6144], keepdim: true, axis: [0, 2]}
  - {dtype: bfloat16, shape: [4, 12288], usage: no_grad, axis: -1}
  - {dtype: bfloat16, shape: [4, 12288], values: masked, axis: -1}
---
name: logsumexp, vocabulary, crossed
api: logsumexp
diagnosis: quick
include:
  - {dtype: float32, shape: [4, 50257], layout: offset, axis: -1}
  - {dtype: float32, shape: [4, 32000], keepdim: true, layout: sliced, axis: -1}
  - {dtype: float32, shape: [1, 151936, 2], axis: 1}
  - {dtype: float32, shape: [2, 50257, 2], keepdim: true, values: peaked, axis: 1}
  - {dtype: float32, shape: [2, 4, 16000], values: levels, axis: [0, 2]}
  - {dtype: float32, shape: [2, 2, 75968], keepdim: true, loss_scale: 1024, axis: [0, 2]}
  - {dtype: float32, shape: [4, 50257], axis: null}
  - {dtype: float32, shape: [4, 32000], keepdim: true, axis: null}
  - {dtype: float32, shape: [2, 32000, 2], axis: 1}
  - {dtype: float32, shape: [2, 151936], layout: transposed, axis: -1}
  - {dtype: float32, shape: [29, 4, 1733], axis: [0, 2]}
  - {dtype: float32, shape: [2, 151936], axis: null}
  - {dtype: float32, shape: [2, 151936], keepdim: true, usage: no_grad, axis: -1}
  - {dtype: float32, shape: [2, 151936], keepdim: true, values: masked, axis: -1}
  - {dtype: float64, shape: [29, 4, 1733], keepdim: true, loss_scale: 1024, axis: [0, 2]}
  - {dtype: float64, shape: [2, 50257, 2], values: peaked, axis: 1}
  - {dtype: float64, shape: [4, 32000], keepdim: true, layout: offset, axis: -1}
  - {dtype: float64, shape: [2, 2, 75968], axis: [0, 2]}
  - {dtype: float64, shape: [2, 151936], keepdim: true, axis: null}
  - {dtype: float64, shape: [4, 32000], axis: null}
  - {dtype: float64, shape: [2, 151936], layout: transposed, axis: -1}
  - {dtype: float64, shape: [2, 32000, 2], keepdim: true, values: levels, axis: 1}
  - {dtype: float64, shape: [4, 50257], axis: null}
  - {dtype: float64, shape: [1, 151936, 2], axis: 1}
  - {dtype: float64, shape: [2, 4, 16000], axis: [0, 2]}
  - {dtype: float64, shape: [4, 50257], layout: sliced, axis: -1}
  - {dtype: float64, shape: [2, 151936], usage: no_grad, axis: -1}
  - {dtype: float64, shape: [2, 151936], values: masked, axis: -1}
  - {dtype: float16, shape: [2, 32000, 2], axis: 1}
  - {dtype: float16, shape: [1, 151936, 2], keepdim: true, axis: 1}
  - {dtype: float16, shape: [4, 32000], keepdim: true, layout: offset, axis: -1}
  - {dtype: float16, shape: [2, 151936], axis: null}
  - {dtype: float16, shape: [4, 50257], layout: transposed, axis: -1}
  - {dtype: float16, shape: [29, 4, 1733], keepdim: true, axis: [0, 2]}
  - {dtype: float16, shape: [2, 4, 16000], loss_scale: 1024, axis: [0, 2]}
  - {dtype: float16, shape: [4, 32000], keepdim: true, axis: null}
  - {dtype: float16, shape: [2, 50257, 2], values: peaked, axis: 1}
  - {dtype: float16, shape: [4, 50257], axis: null}
  - {dtype: float16, shape: [2, 151936], layout: sliced, axis: -1}
  - {dtype: float16, shape: [2, 2, 75968], values: levels, axis: [0, 2]}
  - {dtype: float16, shape: [2, 151936], keepdim: true, usage: no_grad, axis: -1}
  - {dtype: float16, shape: [2, 151936], values: masked, axis: -1}
  - {dtype: bfloat16, shape: [4, 50257], values: peaked, axis: null}
  - {dtype: bfloat16, shape: [2, 151936], layout: transposed, axis: -1}
  - {dtype: bfloat16, shape: [2, 32000, 2], keepdim: true, axis: 1}
  - {dtype: bfloat16, shape: [4, 50257], keepdim: true, layout: offset, axis: -1}
  - {dtype: bfloat16, shape: [2, 151936], keepdim: true, loss_scale: 1024, axis: null}
  - {dtype: bfloat16, shape: [2, 4, 16000], axis: [0, 2]}
  - {dtype: bfloat16, shape: [29, 4, 1733], keepdim: true, axis: [0, 2]}
  - {dtype: bfloat16, shape: [1, 151936, 2], axis: 1}
  - {dtype: bfloat16, shape: [4, 32000], axis: null}
  - {dtype: bfloat16, shape: [4, 32000], layout: sliced, axis: -1}
  - {dtype: bfloat16, shape: [2, 50257, 2], keepdim: true, values: levels, axis: 1}
  - {dtype: bfloat16, shape: [2, 2, 75968], axis: [0, 2]}
  - {dtype: bfloat16, shape: [2, 151936], keepdim: true, usage: no_grad, axis: -1}
  - {dtype: bfloat16, shape: [2, 151936], keepdim: true, values: masked, axis: -1}
---
name: logsumexp, many rows, crossed
api: logsumexp
diagnosis: quick
include:
  - {dtype: float32, shape: [65600, 4], keepdim: true, axis: null}
  - {dtype: float32, shape: [2, 65600, 2], values: levels, axis: [0, 2]}
  - {dtype: float32, shape: [3, 66002, 1], keepdim: true, layout: offset, axis: [0, 2]}
  - {dtype: float32, shape: [66002, 3], values: peaked, axis: null}
  - {dtype: float32, shape: [65600, 4], keepdim: true, layout: sliced, axis: -1}
  - {dtype: float32, shape: [1, 4, 65600], axis: 1}
  - {dtype: float32, shape: [66002, 3, 2], keepdim: true, loss_scale: 1024, axis: 1}
  - {dtype: float32, shape: [66002, 3], layout: transposed, axis: -1}
  - {dtype: float32, shape: [65600, 4], usage: no_grad, axis: -1}
  - {dtype: float32, shape: [65600, 4], keepdim: true, values: masked, axis: -1}
  - {dtype: float64, shape: [66002, 3, 2], keepdim: true, values: peaked, axis: 1}
  - {dtype: float64, shape: [65600, 4], keepdim: true, values: levels, axis: null}
  - {dtype: float64, shape: [2, 65600, 2], axis: [0, 2]}
  - {dtype: float64, shape: [66002, 3], layout: transposed, axis: -1}
  - {dtype: float64, shape: [3, 66002, 1], keepdim: true, axis: [0, 2]}
  - {dtype: float64, shape: [65600, 4], keepdim: true, layout: sliced, axis: -1}
  - {dtype: float64, shape: [1, 4, 65600], loss_scale: 1024, axis: 1}
  - {dtype: float64, shape: [66002, 3], layout: offset, axis: null}
  - {dtype: float64, shape: [65600, 4], usage: no_grad, axis: -1}
  - {dtype: float64, shape: [65600, 4], values: masked, axis: -1}
  - {dtype: float16, shape: [66002, 3], values: levels, axis: null}
  - {dtype: float16, shape: [65600, 4], keepdim: true, layout: sliced, axis: -1}
  - {dtype: float16, shape: [1, 4, 65600], values: peaked, axis: 1}
  - {dtype: float16, shape: [66002, 3, 2], keepdim: true, layout: offset, axis: 1}
  - {dtype: float16, shape: [66002, 3], layout: transposed, axis: -1}
  - {dtype: float16, shape: [3, 66002, 1], loss_scale: 1024, axis: [0, 2]}
  - {dtype: float16, shape: [65600, 4], keepdim: true, axis: null}
  - {dtype: float16, shape: [2, 65600, 2], keepdim: true, axis: [0, 2]}
  - {dtype: float16, shape: [65600, 4], keepdim: true, usage: no_grad, axis: -1}
  - {dtype: float16, shape: [65600, 4], keepdim: true, values: masked, axis: -1}
  - {dtype: bfloat16, shape: [1, 4, 65600], axis: 1}
  - {dtype: bfloat16, shape: [66002, 3], keepdim: true, layout: sliced, axis: -1}
  - {dtype: bfloat16, shape: [2, 65600, 2], keepdim: true, layout: offset, axis: [0, 2]}
  - {dtype: bfloat16, shape: [3, 66002, 1], values: peaked, axis: [0, 2]}
  - {dtype: bfloat16, shape: [66002, 3], keepdim: true, axis: null}
  - {dtype: bfloat16, shape: [65600, 4], loss_scale: 1024, axis: null}
  - {dtype: bfloat16, shape: [65600, 4], layout: transposed, axis: -1}
  - {dtype: bfloat16, shape: [66002, 3, 2], keepdim: true, values: levels, axis: 1}
  - {dtype: bfloat16, shape: [65600, 4], keepdim: true, usage: no_grad, axis: -1}
  - {dtype: bfloat16, shape: [65600, 4], keepdim: true, values: masked, axis: -1}
---
name: layer_norm, small, crossed
api: layer_norm
include:
  - {dtype: float32, shape: [12, 23], eps: 0.01, layout: transposed}
  - {dtype: float32, shape: [16, 2, 32], weight: true, bias: true, eps: 1.0e-05, values: peaked, normalized_shape: [2, 32]}
  - {dtype: float32, shape: [16, 2, 32], weight: true, eps: 0.01, loss_scale: 1024, normalized_shape: [2, 32]}
  - {dtype: float32, shape: [12, 23], weight: true, bias: true, eps: 1.0e-05, layout: sliced}
  - {dtype: float32, shape: [16, 64], eps: 1.0e-05, layout: offset}
  - {dtype: float32, shape: [12, 23, 1], bias: true, eps: 0.01, values: levels, normalized_shape: [23, 1]}
  - {dtype: float32, shape: [16, 64], bias: true, eps: 0.01, usage: no_grad}
  - {dtype: float32, shape: [16, 64], bias: true, eps: 1.0e-05, usage: sum_backward}
  - {dtype: float32, shape: [16, 64], weight: true, bias: true, eps: 1.0e-05, gradients: input}
  - {dtype: float32, shape: [16, 64], weight: true, bias: true, eps: 1.0e-05, gradients: others}
  - {dtype: float64, shape: [16, 64], eps: 1.0e-05, layout: sliced}
  - {dtype: float64, shape: [12, 23, 1], weight: true, bias: true, eps: 1.0e-05, values: peaked, normalized_shape: [23, 1]}
  - {dtype: float64, shape: [16, 2, 32], weight: true, eps: 0.01, values: levels, normalized_shape: [2, 32]}
  - {dtype: float64, shape: [12, 23], bias: true, eps: 0.01, layout: offset}
  - {dtype: float64, shape: [16, 64], weight: true, bias: true, eps: 1.0e-05, layout: transposed}
  - {dtype: float64, shape: [12, 23, 1], eps: 1.0e-05, loss_scale: 1024, normalized_shape: [23, 1]}
  - {dtype: float64, shape: [16, 64], weight: true, bias: true, eps: 0.01, usage: no_grad}
  - {dtype: float64, shape: [16, 64], eps: 1.0e-05, usage: sum_backward}
  - {dtype: float64, shape: [16, 64], weight: true, eps: 1.0e-05, gradients: input}
  - {dtype: float64, shape: [16, 64], weight: true, eps: 0.01, gradients: others}
  - {dtype: float16, shape: [12, 23], weight: true, eps: 0.01, layout: offset, weight_dtype: float32}
  - {dtype: float16, shape: [16, 2, 32], weight: true, bias: true, eps: 1.0e-05, values: levels, normalized_shape: [2, 32], weight_dtype: float32}
  - {dtype: float16, shape: [12, 23], weight: true, bias: true, eps: 1.0e-05, layout: sliced}
  - {dtype: float16, shape: [16, 2, 32], weight: true, eps: 0.01, values: peaked, normalized_shape: [2, 32]}
  - {dtype: float16, shape: [16, 64], eps: 1.0e-05, layout: transposed}
  - {dtype: float16, shape: [12, 23, 1], bias: true, eps: 0.01, loss_scale: 1024, normalized_shape: [23, 1]}
  - {dtype: float16, shape: [16, 64], eps: 0.01, usage: no_grad}
  - {dtype: float16, shape: [16, 64], bias: true, eps: 1.0e-05, usage: sum_backward}
  - {dtype: float16, shape: [16, 64], weight: true, eps: 0.01, gradients: input}
  - {dtype: float16, shape: [16, 64], weight: true, bias: true, eps: 0.01, gradients: others}
  - {dtype: bfloat16, shape: [16, 64], weight: true, eps: 0.01, layout: sliced}
  - {dtype: bfloat16, shape: [12, 23, 1], weight: true, bias: true, eps: 1.0e-05, values: levels, normalized_shape: [23, 1]}
  - {dtype: bfloat16, shape: [12, 23], weight: true, eps: 1.0e-05, layout: offset, weight_dtype: float32}
  - {dtype: bfloat16, shape: [16, 2, 32], weight: true, bias: true, eps: 0.01, values: peaked, normalized_shape: [2, 32], weight_dtype: float32}
  - {dtype: bfloat16, shape: [12, 23, 1], eps: 0.01, loss_scale: 1024, normalized_shape: [23, 1]}
  - {dtype: bfloat16, shape: [16, 64], bias: true, eps: 1.0e-05, layout: transposed}
  - {dtype: bfloat16, shape: [16, 64], weight: true, bias: true, eps: 1.0e-05, usage: no_grad, weight_dtype: float32}
  - {dtype: bfloat16, shape: [16, 64], weight: true, bias: true, eps: 1.0e-05, usage: sum_backward}
  - {dtype: bfloat16, shape: [16, 64], weight: true, eps: 0.01, gradients: input}
  - {dtype: bfloat16, shape: [16, 64], weight: true, bias: true, eps: 0.01, gradients: others}
---
name: layer_norm, thousands, crossed
api: layer_norm
diagnosis: quick
include:
  - {dtype: float32, shape: [8, 2, 2048], bias: true, eps: 0.01, values: peaked, normalized_shape: [2, 2048]}
  - {dtype: float32, shape: [8, 2051], weight: true, eps: 1.0e-05, loss_scale: 1024}
  - {dtype: float32, shape: [4, 12288], eps: 0.01, layout: offset}
  - {dtype: float32, shape: [4, 2, 6144], weight: true, bias: true, eps: 1.0e-05, values: levels, normalized_shape: [2, 6144]}
  - {dtype: float32, shape: [8, 2051], weight: true, bias: true, eps: 0.01, layout: sliced}
  - {dtype: float32, shape: [8, 7, 293], eps: 1.0e-05, normalized_shape: [7, 293]}
  - {dtype: float32, shape: [8, 4096], weight: true, eps: 1.0e-05, layout: transposed}
  - {dtype: float32, shape: [4, 12288], eps: 0.01, usage: no_grad}
  - {dtype: float32, shape: [4, 12288], eps: 1.0e-05, usage: sum_backward}
  - {dtype: float32, shape: [4, 12288], weight: true, bias: true, eps: 0.01, gradients: input}
  - {dtype: float32, shape: [4, 12288], weight: true, bias: true, eps: 0.01, gradients: others}
  - {dtype: float64, shape: [4, 12288], weight: true, eps: 1.0e-05, layout: transposed}
  - {dtype: float64, shape: [4, 2, 6144], bias: true, eps: 0.01, loss_scale: 1024, normalized_shape: [2, 6144]}
  - {dtype: float64, shape: [8, 2, 2048], weight: true, eps: 0.01, values: levels, normalized_shape: [2, 2048]}
  - {dtype: float64, shape: [8, 4096], bias: true, eps: 1.0e-05, layout: offset}
  - {dtype: float64, shape: [8, 2051], eps: 0.01, layout: sliced}
  - {dtype: float64, shape: [8, 7, 293], weight: true, bias: true, eps: 1.0e-05, values: peaked, normalized_shape: [7, 293]}
  - {dtype: float64, shape: [4, 12288], weight: true, bias: true, eps: 0.01, usage: no_grad}
  - {dtype: float64, shape: [4, 12288], bias: true, eps: 0.01, usage: sum_backward}
  - {dtype: float64, shape: [4, 12288], weight: true, bias: true, eps: 1.0e-05, gradients: input}
  - {dtype: float64, shape: [4, 12288], weight: true, eps: 1.0e-05, gradients: others}
  - {dtype: float16, shape: [8, 2, 2048], eps: 1.0e-05, normalized_shape: [2, 2048]}
  - {dtype: float16, shape: [8, 2051], weight: true, bias: true, eps: 0.01, values: levels}
  - {dtype: float16, shape: [4, 2, 6144], weight: true, eps: 0.01, normalized_shape: [2, 6144], weight_dtype: float32}
  - {dtype: float16, shape: [8, 4096], weight: true, bias: true, eps: 1.0e-05, layout: transposed, weight_dtype: float32}
  - {dtype: float16, shape: [4, 12288], weight: true, eps: 1.0e-05, layout: sliced}
  - {dtype: float16, shape: [8, 7, 293], bias: true, eps: 0.01, values: peaked, normalized_shape: [7, 293]}
  - {dtype: float16, shape: [8, 2, 2048], weight: true, bias: true, eps: 0.01, normalized_shape: [2, 2048]}
  - {dtype: float16, shape: [8, 2051], weight: true, eps: 1.0e-05, layout: offset, weight_dtype: float32}
  - {dtype: float16, shape: [4, 12288], bias: true, eps: 0.01, loss_scale: 1024}
  - {dtype: float16, shape: [4, 12288], weight: true, bias: true, eps: 0.01, usage: no_grad, weight_dtype: float32}
  - {dtype: float16, shape: [4, 12288], weight: true, bias: true, eps: 1.0e-05, usage: sum_backward}
  - {dtype: float16, shape: [4, 12288], weight: true, eps: 0.01, gradients: input}
  - {dtype: float16, shape: [4, 12288], weight: true, bias: true, eps: 1.0e-05, gradients: others}
  - {dtype: bfloat16, shape: [4, 2, 6144], bias: true, eps: 0.01, normalized_shape: [2, 6144]}
  - {dtype: bfloat16, shape: [8, 2051], eps: 1.0e-05, layout: transposed}
  - {dtype: bfloat16, shape: [8, 2, 2048], weight: true, bias: true, eps: 1.0e-05, normalized_shape: [2, 2048], weight_dtype: float32}
  - {dtype: bfloat16, shape: [8, 4096], weight: true, eps: 0.01, loss_scale: 1024}
  - {dtype: bfloat16, shape: [8, 7, 293], weight: true, bias: true, eps: 1.0e-05, values: peaked, normalized_shape: [7, 293]}
  - {dtype: bfloat16, shape: [4, 12288], weight: true, eps: 0.01, layout: offset, weight_dtype: float32}
  - {dtype: bfloat16, shape: [8, 2051], weight: true, bias: true, eps: 0.01, layout: sliced, weight_dtype: float32}
  - {dtype: bfloat16, shape: [4, 2, 6144], weight: true, eps: 1.0e-05, normalized_shape: [2, 6144]}
  - {dtype: bfloat16, shape: [8, 4096], eps: 0.01, values: levels}
  - {dtype: bfloat16, shape: [4, 12288], weight: true, bias: true, eps: 0.01, usage: no_grad, weight_dtype: float32}
  - {dtype: bfloat16, shape: [4, 12288], weight: true, eps: 0.01, usage: sum_backward}
  - {dtype: bfloat16, shape: [4, 12288], weight: true, eps: 0.01, gradients: input}
  - {dtype: bfloat16, shape: [4, 12288], weight: true, bias: true, eps: 1.0e-05, gradients: others}
---
name: layer_norm, vocabulary, crossed
api: layer_norm
diagnosis: quick
include:
  - {dtype: float32, shape: [4, 32000], weight: true, bias: true, eps: 0.01, layout: transposed}
  - {dtype: float32, shape: [4, 2, 16000], eps: 1.0e-05, values: levels, normalized_shape: [2, 16000]}
  - {dtype: float32, shape: [2, 2, 75968], weight: true, eps: 0.01, loss_scale: 1024, normalized_shape: [2, 75968]}
  - {dtype: float32, shape: [2, 151936], bias: true, eps: 1.0e-05, layout: offset}
  - {dtype: float32, shape: [4, 50257], eps: 0.01, layout: sliced}
  - {dtype: float32, shape: [4, 29, 1733], weight: true, bias: true, eps: 1.0e-05, values: peaked, normalized_shape: [29, 1733]}
  - {dtype: float32, shape: [2, 151936], weight: true, bias: true, eps: 0.01, usage: no_grad}
  - {dtype: float32, shape: [2, 151936], eps: 1.0e-05, usage: sum_backward}
  - {dtype: float32, shape: [2, 151936], weight: true, eps: 1.0e-05, gradients: input}
  - {dtype: float32, shape: [2, 151936], weight: true, bias: true, eps: 1.0e-05, gradients: others}
  - {dtype: float64, shape: [4, 2, 16000], bias: true, eps: 0.01, values: levels, normalized_shape: [2, 16000]}
  - {dtype: float64, shape: [4, 32000], weight: true, eps: 1.0e-05, layout: sliced}
  - {dtype: float64, shape: [2, 2, 75968], eps: 1.0e-05, loss_scale: 1024, normalized_shape: [2, 75968]}
  - {dtype: float64, shape: [2, 151936], weight: true, bias: true, eps: 0.01, layout: transposed}
  - {dtype: float64, shape: [4, 50257], eps: 0.01, layout: offset}
  - {dtype: float64, shape: [4, 29, 1733], weight: true, bias: true, eps: 1.0e-05, values: peaked, normalized_shape: [29, 1733]}
  - {dtype: float64, shape: [2, 151936], weight: true, eps: 1.0e-05, usage: no_grad}
  - {dtype: float64, shape: [2, 151936], weight: true, bias: true, eps: 0.01, usage: sum_backward}
  - {dtype: float64, shape: [2, 151936], weight: true, eps: 0.01, gradients: input}
  - {dtype: float64, shape: [2, 151936], weight: true, bias: true, eps: 0.01, gradients: others}
  - {dtype: float16, shape: [2, 2, 75968], weight: true, bias: true, eps: 0.01, normalized_shape: [2, 75968]}
  - {dtype: float16, shape: [4, 50257], weight: true, eps: 1.0e-05, layout: transposed}
  - {dtype: float16, shape: [4, 32000], weight: true, eps: 0.01, loss_scale: 1024, weight_dtype: float32}
  - {dtype: float16, shape: [4, 2, 16000], bias: true, eps: 1.0e-05, values: peaked, normalized_shape: [2, 16000]}
  - {dtype: float16, shape: [2, 2, 75968], weight: true, eps: 1.0e-05, normalized_shape: [2, 75968], weight_dtype: float32}
  - {dtype: float16, shape: [4, 50257], bias: true, eps: 0.01, layout: offset}
  - {dtype: float16, shape: [2, 151936], eps: 0.01, layout: sliced}
  - {dtype: float16, shape: [4, 29, 1733], weight: true, bias: true, eps: 1.0e-05, normalized_shape: [29, 1733], weight_dtype: float32}
  - {dtype: float16, shape: [4, 2, 16000], weight: true, bias: true, eps: 1.0e-05, values: levels, normalized_shape: [2, 16000]}
  - {dtype: float16, shape: [2, 151936], weight: true, bias: true, eps: 0.01, usage: no_grad}
  - {dtype: float16, shape: [2, 151936], weight: true, bias: true, eps: 0.01, usage: sum_backward, weight_dtype: float32}
  - {dtype: float16, shape: [2, 151936], weight: true, bias: true, eps: 0.01, gradients: input}
  - {dtype: float16, shape: [2, 151936], weight: true, bias: true, eps: 1.0e-05, gradients: others}
  - {dtype: bfloat16, shape: [2, 151936], weight: true, bias: true, eps: 0.01, loss_scale: 1024}
  - {dtype: bfloat16, shape: [4, 2, 16000], weight: true, eps: 1.0e-05, normalized_shape: [2, 16000], weight_dtype: float32}
  - {dtype: bfloat16, shape: [4, 29, 1733], eps: 0.01, values: levels, normalized_shape: [29, 1733]}
  - {dtype: bfloat16, shape: [4, 50257], weight: true, bias: true, eps: 1.0e-05, layout: sliced, weight_dtype: float32}
  - {dtype: bfloat16, shape: [2, 151936], eps: 1.0e-05, layout: offset}
  - {dtype: bfloat16, shape: [4, 2, 16000], bias: true, eps: 0.01, normalized_shape: [2, 16000]}
  - {dtype: bfloat16, shape: [4, 32000], weight: true, eps: 1.0e-05, layout: transposed}
  - {dtype: bfloat16, shape: [2, 2, 75968], weight: true, eps: 0.01, normalized_shape: [2, 75968], weight_dtype: float32}
  - {dtype: bfloat16, shape: [4, 29, 1733], weight: true, eps: 1.0e-05, values: peaked, normalized_shape: [29, 1733]}
  - {dtype: bfloat16, shape: [2, 151936], eps: 0.01, usage: no_grad}
  - {dtype: bfloat16, shape: [2, 151936], eps: 0.01, usage: sum_backward}
  - {dtype: bfloat16, shape: [2, 151936], weight: true, bias: true, eps: 1.0e-05, gradients: input}
  - {dtype: bfloat16, shape: [2, 151936], weight: true, eps: 1.0e-05, gradients: others}
---
name: layer_norm, many rows, crossed
api: layer_norm
diagnosis: quick
include:
  - {dtype: float32, shape: [65600, 2, 2], eps: 1.0e-05, values: levels, normalized_shape: [2, 2]}
  - {dtype: float32, shape: [66002, 3], weight: true, bias: true, eps: 1.0e-05, layout: sliced}
  - {dtype: float32, shape: [66002, 3, 1], weight: true, eps: 0.01, loss_scale: 1024, normalized_shape: [3, 1]}
  - {dtype: float32, shape: [65600, 4], bias: true, eps: 0.01, layout: transposed}
  - {dtype: float32, shape: [66002, 3], eps: 0.01, layout: offset}
  - {dtype: float32, shape: [65600, 2, 2], weight: true, bias: true, eps: 1.0e-05, values: peaked, normalized_shape: [2, 2]}
  - {dtype: float32, shape: [65600, 4], weight: true, bias: true, eps: 0.01, usage: no_grad}
  - {dtype: float32, shape: [65600, 4], weight: true, bias: true, eps: 1.0e-05, usage: sum_backward}
  - {dtype: float32, shape: [65600, 4], weight: true, bias: true, eps: 0.01, gradients: input}
  - {dtype: float32, shape: [65600, 4], weight: true, bias: true, eps: 1.0e-05, gradients: others}
  - {dtype: float64, shape: [66002, 3], eps: 1.0e-05, layout: sliced}
  - {dtype: float64, shape: [65600, 4], weight: true, bias: true, eps: 0.01, loss_scale: 1024}
  - {dtype: float64, shape: [66002, 3, 1], weight: true, eps: 0.01, values: levels, normalized_shape: [3, 1]}
  - {dtype: float64, shape: [65600, 2, 2], bias: true, eps: 1.0e-05, values: peaked, normalized_shape: [2, 2]}
  - {dtype: float64, shape: [65600, 4], weight: true, eps: 1.0e-05, layout: transposed}
  - {dtype: float64, shape: [66002, 3], bias: true, eps: 0.01, layout: offset}
  - {dtype: float64, shape: [65600, 4], weight: true, bias: true, eps: 0.01, usage: no_grad}
  - {dtype: float64, shape: [65600, 4], eps: 1.0e-05, usage: sum_backward}
  - {dtype: float64, shape: [65600, 4], weight: true, eps: 0.01, gradients: input}
  - {dtype: float64, shape: [65600, 4], weight: true, eps: 1.0e-05, gradients: others}
  - {dtype: float16, shape: [65600, 4], weight: true, bias: true, eps: 1.0e-05, layout: offset}
  - {dtype: float16, shape: [66002, 3, 1], weight: true, eps: 0.01, values: peaked, normalized_shape: [3, 1]}
  - {dtype: float16, shape: [65600, 4], weight: true, eps: 0.01, layout: transposed, weight_dtype: float32}
  - {dtype: float16, shape: [66002, 3, 1], weight: true, bias: true, eps: 1.0e-05, loss_scale: 1024, normalized_shape: [3, 1], weight_dtype: float32}
  - {dtype: float16, shape: [66002, 3], eps: 1.0e-05, layout: sliced}
  - {dtype: float16, shape: [65600, 2, 2], bias: true, eps: 0.01, values: levels, normalized_shape: [2, 2]}
  - {dtype: float16, shape: [65600, 4], weight: true, eps: 0.01, usage: no_grad}
  - {dtype: float16, shape: [65600, 4], eps: 1.0e-05, usage: sum_backward}
  - {dtype: float16, shape: [65600, 4], weight: true, bias: true, eps: 0.01, gradients: input}
  - {dtype: float16, shape: [65600, 4], weight: true, eps: 1.0e-05, gradients: others}
  - {dtype: bfloat16, shape: [66002, 3, 1], weight: true, eps: 0.01, loss_scale: 1024, normalized_shape: [3, 1]}
  - {dtype: bfloat16, shape: [65600, 4], weight: true, bias: true, eps: 1.0e-05, layout: transposed}
  - {dtype: bfloat16, shape: [65600, 2, 2], eps: 1.0e-05, values: levels, normalized_shape: [2, 2]}
  - {dtype: bfloat16, shape: [66002, 3], bias: true, eps: 0.01, layout: sliced}
  - {dtype: bfloat16, shape: [65600, 4], weight: true, eps: 0.01, layout: offset, weight_dtype: float32}
  - {dtype: bfloat16, shape: [66002, 3, 1], weight: true, bias: true, eps: 1.0e-05, values: peaked, normalized_shape: [3, 1], weight_dtype: float32}
  - {dtype: bfloat16, shape: [65600, 4], weight: true, bias: true, eps: 0.01, usage: no_grad, weight_dtype: float32}
  - {dtype: bfloat16, shape: [65600, 4], weight: true, bias: true, eps: 1.0e-05, usage: sum_backward, weight_dtype: float32}
  - {dtype: bfloat16, shape: [65600, 4], weight: true, bias: true, eps: 1.0e-05, gradients: input}
  - {dtype: bfloat16, shape: [65600, 4], weight: true, bias: true, eps: 0.01, gradients: others}
---
name: rms_norm, small, crossed
api: rms_norm
include:
  - {dtype: float32, shape: [12, 23, 1], eps: 0.01, loss_scale: 1024, normalized_shape: [23, 1]}
  - {dtype: float32, shape: [12, 23], weight: true, eps: null, layout: offset}
  - {dtype: float32, shape: [16, 2, 32], eps: null, values: peaked, normalized_shape: [2, 32]}
  - {dtype: float32, shape: [16, 64], weight: true, eps: 0.01, layout: sliced}
  - {dtype: float32, shape: [12, 23, 1], weight: true, eps: 0.01, values: levels, normalized_shape: [23, 1]}
  - {dtype: float32, shape: [12, 23], eps: null, layout: transposed}
  - {dtype: float32, shape: [16, 64], weight: true, eps: null, usage: no_grad}
  - {dtype: float32, shape: [16, 64], weight: true, eps: null, usage: sum_backward}
  - {dtype: float32, shape: [16, 64], weight: true, eps: 0.01, gradients: input}
  - {dtype: float32, shape: [16, 64], weight: true, eps: 0.01, gradients: others}
  - {dtype: float64, shape: [12, 23], weight: true, eps: null, layout: transposed}
  - {dtype: float64, shape: [16, 64], eps: 0.01, loss_scale: 1024}
  - {dtype: float64, shape: [16, 2, 32], weight: true, eps: 0.01, values: peaked, normalized_shape: [2, 32]}
  - {dtype: float64, shape: [12, 23, 1], eps: null, values: levels, normalized_shape: [23, 1]}
  - {dtype: float64, shape: [16, 64], eps: null, layout: sliced}
  - {dtype: float64, shape: [12, 23], eps: 0.01, layout: offset}
  - {dtype: float64, shape: [16, 64], eps: null, usage: no_grad}
  - {dtype: float64, shape: [16, 64], eps: null, usage: sum_backward}
  - {dtype: float64, shape: [16, 64], weight: true, eps: 0.01, gradients: input}
  - {dtype: float64, shape: [16, 64], weight: true, eps: 0.01, gradients: others}
  - {dtype: float16, shape: [16, 64], weight: true, eps: 0.01, layout: transposed, weight_dtype: float32}
  - {dtype: float16, shape: [12, 23, 1], weight: true, eps: null, values: peaked, normalized_shape: [23, 1], weight_dtype: float32}
  - {dtype: float16, shape: [16, 64], weight: true, eps: null, layout: sliced}
  - {dtype: float16, shape: [12, 23, 1], weight: true, eps: 0.01, loss_scale: 1024, normalized_shape: [23, 1]}
  - {dtype: float16, shape: [12, 23], eps: 0.01, layout: offset}
  - {dtype: float16, shape: [16, 2, 32], eps: null, values: levels, normalized_shape: [2, 32]}
  - {dtype: float16, shape: [16, 64], weight: true, eps: 0.01, usage: no_grad}
  - {dtype: float16, shape: [16, 64], weight: true, eps: null, usage: sum_backward, weight_dtype: float32}
  - {dtype: float16, shape: [16, 64], weight: true, eps: null, gradients: input}
  - {dtype: float16, shape: [16, 64], weight: true, eps: 0.01, gradients: others}
  - {dtype: bfloat16, shape: [16, 2, 32], weight: true, eps: 0.01, loss_scale: 1024, normalized_shape: [2, 32], weight_dtype: float32}
  - {dtype: bfloat16, shape: [12, 23], weight: true, eps: null, layout: sliced, weight_dtype: float32}
  - {dtype: bfloat16, shape: [16, 2, 32], eps: null, values: peaked, normalized_shape: [2, 32]}
  - {dtype: bfloat16, shape: [16, 64], weight: true, eps: 0.01, layout: transposed}
  - {dtype: bfloat16, shape: [12, 23, 1], weight: true, eps: null, values: levels, normalized_shape: [23, 1]}
  - {dtype: bfloat16, shape: [12, 23], eps: 0.01, layout: offset}
  - {dtype: bfloat16, shape: [16, 64], weight: true, eps: null, usage: no_grad, weight_dtype: float32}
  - {dtype: bfloat16, shape: [16, 64], weight: true, eps: null, usage: sum_backward, weight_dtype: float32}
  - {dtype: bfloat16, shape: [16, 64], weight: true, eps: null, gradients: input}
  - {dtype: bfloat16, shape: [16, 64], weight: true, eps: null, gradients: others}
---
name: rms_norm, thousands, crossed
api: rms_norm
diagnosis: quick
include:
  - {dtype: float32, shape: [8, 7, 293], weight: true, eps: 0.01, values: levels, normalized_shape: [7, 293]}
  - {dtype: float32, shape: [8, 2051], eps: null, layout: offset}
  - {dtype: float32, shape: [8, 4096], weight: true, eps: null, layout: sliced}
  - {dtype: float32, shape: [8, 2, 2048], eps: 0.01, loss_scale: 1024, normalized_shape: [2, 2048]}
  - {dtype: float32, shape: [4, 2, 6144], weight: true, eps: null, values: peaked, normalized_shape: [2, 6144]}
  - {dtype: float32, shape: [4, 12288], eps: 0.01, layout: transposed}
  - {dtype: float32, shape: [4, 12288], weight: true, eps: null, usage: no_grad}
  - {dtype: float32, shape: [4, 12288], eps: null, usage: sum_backward}
  - {dtype: float32, shape: [4, 12288], weight: true, eps: null, gradients: input}
  - {dtype: float32, shape: [4, 12288], weight: true, eps: 0.01, gradients: others}
  - {dtype: float64, shape: [4, 2, 6144], weight: true, eps: null, loss_scale: 1024, normalized_shape: [2, 6144]}
  - {dtype: float64, shape: [4, 12288], eps: 0.01, layout: offset}
  - {dtype: float64, shape: [8, 4096], weight: true, eps: null, layout: sliced}
  - {dtype: float64, shape: [8, 2, 2048], eps: 0.01, values: levels, normalized_shape: [2, 2048]}
  - {dtype: float64, shape: [8, 2051], weight: true, eps: 0.01, layout: transposed}
  - {dtype: float64, shape: [8, 7, 293], eps: null, values: peaked, normalized_shape: [7, 293]}
  - {dtype: float64, shape: [4, 12288], weight: true, eps: 0.01, usage: no_grad}
  - {dtype: float64, shape: [4, 12288], weight: true, eps: null, usage: sum_backward}
  - {dtype: float64, shape: [4, 12288], weight: true, eps: 0.01, gradients: input}
  - {dtype: float64, shape: [4, 12288], weight: true, eps: 0.01, gradients: others}
  - {dtype: float16, shape: [8, 2051], eps: null, layout: transposed}
  - {dtype: float16, shape: [4, 2, 6144], weight: true, eps: null, normalized_shape: [2, 6144], weight_dtype: float32}
  - {dtype: float16, shape: [8, 2, 2048], eps: 0.01, normalized_shape: [2, 2048]}
  - {dtype: float16, shape: [4, 12288], weight: true, eps: 0.01, loss_scale: 1024}
  - {dtype: float16, shape: [8, 2051], weight: true, eps: 0.01, values: levels, weight_dtype: float32}
  - {dtype: float16, shape: [8, 7, 293], weight: true, eps: null, values: peaked, normalized_shape: [7, 293]}
  - {dtype: float16, shape: [8, 4096], weight: true, eps: null, layout: offset, weight_dtype: float32}
  - {dtype: float16, shape: [4, 12288], eps: 0.01, layout: sliced}
  - {dtype: float16, shape: [8, 2, 2048], weight: true, eps: 0.01, normalized_shape: [2, 2048]}
  - {dtype: float16, shape: [4, 12288], weight: true, eps: 0.01, usage: no_grad}
  - {dtype: float16, shape: [4, 12288], eps: 0.01, usage: sum_backward}
  - {dtype: float16, shape: [4, 12288], weight: true, eps: null, gradients: input}
  - {dtype: float16, shape: [4, 12288], weight: true, eps: 0.01, gradients: others}
  - {dtype: bfloat16, shape: [8, 2051], weight: true, eps: 0.01, layout: transposed}
  - {dtype: bfloat16, shape: [4, 2, 6144], eps: 0.01, normalized_shape: [2, 6144]}
  - {dtype: bfloat16, shape: [8, 4096], eps: null, loss_scale: 1024}
  - {dtype: bfloat16, shape: [8, 7, 293], weight: true, eps: null, normalized_shape: [7, 293], weight_dtype: float32}
  - {dtype: bfloat16, shape: [4, 12288], weight: true, eps: 0.01, values: levels, weight_dtype: float32}
  - {dtype: bfloat16, shape: [8, 2, 2048], weight: true, eps: null, normalized_shape: [2, 2048]}
  - {dtype: bfloat16, shape: [8, 4096], weight: true, eps: 0.01, layout: offset, weight_dtype: float32}
  - {dtype: bfloat16, shape: [4, 2, 6144], weight: true, eps: null, values: peaked, normalized_shape: [2, 6144]}
  - {dtype: bfloat16, shape: [8, 2051], eps: 0.01, layout: sliced}
  - {dtype: bfloat16, shape: [4, 12288], weight: true, eps: null, usage: no_grad}
  - {dtype: bfloat16, shape: [4, 12288], weight: true, eps: 0.01, usage: sum_backward}
  - {dtype: bfloat16, shape: [4, 12288], weight: true, eps: 0.01, gradients: input}
  - {dtype: bfloat16, shape: [4, 12288], weight: true, eps: null, gradients: others}
---
name: rms_norm, vocabulary, crossed
api: rms_norm
diagnosis: quick
include:
  - {dtype: float32, shape: [4, 29, 1733], eps: 0.01, values: levels, normalized_shape: [29, 1733]}
  - {dtype: float32, shape: [4, 50257], weight: true, eps: null, layout: sliced}
  - {dtype: float32, shape: [2, 2, 75968], weight: true, eps: 0.01, values: peaked, normalized_shape: [2, 75968]}
  - {dtype: float32, shape: [2, 151936], eps: null, layout: offset}
  - {dtype: float32, shape: [4, 2, 16000], weight: true, eps: null, loss_scale: 1024, normalized_shape: [2, 16000]}
  - {dtype: float32, shape: [4, 32000], eps: 0.01, layout: transposed}
  - {dtype: float32, shape: [2, 151936], weight: true, eps: 0.01, usage: no_grad}
  - {dtype: float32, shape: [2, 151936], weight: true, eps: null, usage: sum_backward}
  - {dtype: float32, shape: [2, 151936], weight: true, eps: 0.01, gradients: input}
  - {dtype: float32, shape: [2, 151936], weight: true, eps: null, gradients: others}
  - {dtype: float64, shape: [4, 50257], weight: true, eps: 0.01, layout: offset}
  - {dtype: float64, shape: [4, 29, 1733], eps: null, values: peaked, normalized_shape: [29, 1733]}
  - {dtype: float64, shape: [2, 2, 75968], eps: 0.01, loss_scale: 1024, normalized_shape: [2, 75968]}
  - {dtype: float64, shape: [4, 2, 16000], weight: true, eps: null, values: levels, normalized_shape: [2, 16000]}
  - {dtype: float64, shape: [2, 151936], weight: true, eps: null, layout: sliced}
  - {dtype: float64, shape: [4, 32000], eps: 0.01, layout: transposed}
  - {dtype: float64, shape: [2, 151936], eps: 0.01, usage: no_grad}
  - {dtype: float64, shape: [2, 151936], weight: true, eps: 0.01, usage: sum_backward}
  - {dtype: float64, shape: [2, 151936], weight: true, eps: 0.01, gradients: input}
  - {dtype: float64, shape: [2, 151936], weight: true, eps: null, gradients: others}
  - {dtype: float16, shape: [4, 29, 1733], eps: null, normalized_shape: [29, 1733]}
  - {dtype: float16, shape: [2, 151936], weight: true, eps: 0.01, loss_scale: 1024}
  - {dtype: float16, shape: [4, 32000], weight: true, eps: null, layout: offset, weight_dtype: float32}
  - {dtype: float16, shape: [4, 29, 1733], weight: true, eps: 0.01, normalized_shape: [29, 1733], weight_dtype: float32}
  - {dtype: float16, shape: [4, 2, 16000], weight: true, eps: null, values: peaked, normalized_shape: [2, 16000]}
  - {dtype: float16, shape: [4, 32000], eps: 0.01, layout: sliced}
  - {dtype: float16, shape: [2, 2, 75968], weight: true, eps: null, normalized_shape: [2, 75968], weight_dtype: float32}
  - {dtype: float16, shape: [4, 50257], weight: true, eps: 0.01, layout: transposed}
  - {dtype: float16, shape: [2, 2, 75968], eps: 0.01, values: levels, normalized_shape: [2, 75968]}
  - {dtype: float16, shape: [2, 151936], weight: true, eps: 0.01, usage: no_grad}
  - {dtype: float16, shape: [2, 151936], weight: true, eps: 0.01, usage: sum_backward}
  - {dtype: float16, shape: [2, 151936], weight: true, eps: null, gradients: input}
  - {dtype: float16, shape: [2, 151936], weight: true, eps: 0.01, gradients: others}
  - {dtype: bfloat16, shape: [4, 2, 16000], eps: null, values: peaked, normalized_shape: [2, 16000]}
  - {dtype: bfloat16, shape: [4, 50257], weight: true, eps: null, layout: offset, weight_dtype: float32}
  - {dtype: bfloat16, shape: [4, 32000], weight: true, eps: 0.01, layout: sliced}
  - {dtype: bfloat16, shape: [2, 2, 75968], weight: true, eps: 0.01, normalized_shape: [2, 75968], weight_dtype: float32}
  - {dtype: bfloat16, shape: [2, 151936], weight: true, eps: null, layout: transposed}
  - {dtype: bfloat16, shape: [4, 29, 1733], weight: true, eps: 0.01, normalized_shape: [29, 1733]}
  - {dtype: bfloat16, shape: [2, 151936], eps: 0.01, loss_scale: 1024}
  - {dtype: bfloat16, shape: [4, 29, 1733], eps: null, normalized_shape: [29, 1733]}
  - {dtype: bfloat16, shape: [4, 32000], weight: true, eps: null, values: levels, weight_dtype: float32}
  - {dtype: bfloat16, shape: [2, 151936], weight: true, eps: null, usage: no_grad}
  - {dtype: bfloat16, shape: [2, 151936], weight: true, eps: null, usage: sum_backward}
  - {dtype: bfloat16, shape: [2, 151936], weight: true, eps: 0.01, gradients: input}
  - {dtype: bfloat16, shape: [2, 151936], weight: true, eps: 0.01, gradients: others}
---
name: rms_norm, many rows, crossed
api: rms_norm
diagnosis: quick
include:
  - {dtype: float32, shape: [66002, 3], eps: null, layout: offset}
  - {dtype: float32, shape: [65600, 2, 2], weight: true, eps: 0.01, loss_scale: 1024, normalized_shape: [2, 2]}
  - {dtype: float32, shape: [65600, 2, 2], eps: null, values: peaked, normalized_shape: [2, 2]}
  - {dtype: float32, shape: [66002, 3], weight: true, eps: 0.01, layout: transposed}
  - {dtype: float32, shape: [65600, 4], eps: 0.01, layout: sliced}
  - {dtype: float32, shape: [66002, 3, 1], weight: true, eps: null, values: levels, normalized_shape: [3, 1]}
  - {dtype: float32, shape: [65600, 4], weight: true, eps: null, usage: no_grad}
  - {dtype: float32, shape: [65600, 4], eps: null, usage: sum_backward}
  - {dtype: float32, shape: [65600, 4], weight: true, eps: 0.01, gradients: input}
  - {dtype: float32, shape: [65600, 4], weight: true, eps: 0.01, gradients: others}
  - {dtype: float64, shape: [65600, 4], eps: 0.01, layout: sliced}
  - {dtype: float64, shape: [66002, 3], weight: true, eps: null, loss_scale: 1024}
  - {dtype: float64, shape: [66002, 3, 1], weight: true, eps: 0.01, values: levels, normalized_shape: [3, 1]}
  - {dtype: float64, shape: [65600, 2, 2], eps: null, values: peaked, normalized_shape: [2, 2]}
  - {dtype: float64, shape: [65600, 4], weight: true, eps: 0.01, layout: transposed}
  - {dtype: float64, shape: [66002, 3], eps: 0.01, layout: offset}
  - {dtype: float64, shape: [65600, 4], eps: null, usage: no_grad}
  - {dtype: float64, shape: [65600, 4], eps: 0.01, usage: sum_backward}
  - {dtype: float64, shape: [65600, 4], weight: true, eps: 0.01, gradients: input}
  - {dtype: float64, shape: [65600, 4], weight: true, eps: 0.01, gradients: others}
  - {dtype: float16, shape: [65600, 4], weight: true, eps: 0.01, layout: offset}
  - {dtype: float16, shape: [66002, 3, 1], weight: true, eps: null, loss_scale: 1024, normalized_shape: [3, 1]}
  - {dtype: float16, shape: [66002, 3, 1], eps: 0.01, values: levels, normalized_shape: [3, 1]}
  - {dtype: float16, shape: [65600, 4], eps: null, layout: transposed}
  - {dtype: float16, shape: [65600, 2, 2], weight: true, eps: null, values: peaked, normalized_shape: [2, 2], weight_dtype: float32}
  - {dtype: float16, shape: [66002, 3], weight: true, eps: 0.01, layout: sliced, weight_dtype: float32}
  - {dtype: float16, shape: [65600, 4], weight: true, eps: 0.01, usage: no_grad}
  - {dtype: float16, shape: [65600, 4], weight: true, eps: null, usage: sum_backward}
  - {dtype: float16, shape: [65600, 4], weight: true, eps: null, gradients: input}
  - {dtype: float16, shape: [65600, 4], weight: true, eps: 0.01, gradients: others}
  - {dtype: bfloat16, shape: [65600, 2, 2], eps: 0.01, values: peaked, normalized_shape: [2, 2]}
  - {dtype: bfloat16, shape: [66002, 3], eps: null, layout: offset}
  - {dtype: bfloat16, shape: [66002, 3, 1], weight: true, eps: 0.01, loss_scale: 1024, normalized_shape: [3, 1], weight_dtype: float32}
  - {dtype: bfloat16, shape: [65600, 4], weight: true, eps: null, layout: sliced, weight_dtype: float32}
  - {dtype: bfloat16, shape: [66002, 3], weight: true, eps: 0.01, layout: transposed}
  - {dtype: bfloat16, shape: [65600, 2, 2], weight: true, eps: null, values: levels, normalized_shape: [2, 2]}
  - {dtype: bfloat16, shape: [65600, 4], weight: true, eps: 0.01, usage: no_grad, weight_dtype: float32}
  - {dtype: bfloat16, shape: [65600, 4], weight: true, eps: 0.01, usage: sum_backward}
  - {dtype: bfloat16, shape: [65600, 4], weight: true, eps: null, gradients: input}
  - {dtype: bfloat16, shape: [65600, 4], weight: true, eps: null, gradients: others}
---
name: softmax_with_cross_entropy, small, crossed
api: softmax_with_cross_entropy
include:
  - {dtype: float32, shape: [12, 23], return_softmax: true}
  - {dtype: float32, shape: [6, 23, 2], ignore_index: 1, axis: 1}
  - {dtype: float32, shape: [12, 23], label: soft}
  - {dtype: float32, shape: [6, 23, 2], label: soft, return_softmax: true, axis: 1}
  - {dtype: float32, shape: [12, 23], ignore_index: 1, return_softmax: true}
  - {dtype: float64, shape: [6, 23, 2], axis: 1}
  - {dtype: float64, shape: [12, 23], label: soft, return_softmax: true}
  - {dtype: float64, shape: [12, 23], ignore_index: 1}
  - {dtype: float64, shape: [6, 23, 2], ignore_index: 1, return_softmax: true, axis: 1}
  - {dtype: float64, shape: [6, 23, 2], label: soft, axis: 1}
  - {dtype: float16, shape: [12, 23]}
  - {dtype: float16, shape: [6, 23, 2], ignore_index: 1, return_softmax: true, axis: 1}
  - {dtype: float16, shape: [12, 23], label: soft, return_softmax: true}
  - {dtype: float16, shape: [6, 23, 2], label: soft, axis: 1}
  - {dtype: float16, shape: [12, 23], ignore_index: 1}
  - {dtype: bfloat16, shape: [6, 23, 2], return_softmax: true, axis: 1}
  - {dtype: bfloat16, shape: [12, 23], ignore_index: 1}
  - {dtype: bfloat16, shape: [12, 23], label: soft, return_softmax: true}
  - {dtype: bfloat16, shape: [6, 23, 2], label: soft, axis: 1}
  - {dtype: bfloat16, shape: [6, 23, 2], ignore_index: 1, return_softmax: true, axis: 1}
---
name: softmax_with_cross_entropy, thousands, crossed
api: softmax_with_cross_entropy
diagnosis: quick
include:
  - {dtype: float32, shape: [4, 2051, 2], return_softmax: true, axis: 1}
  - {dtype: float32, shape: [8, 2051], label: soft}
  - {dtype: float32, shape: [8, 2051], ignore_index: 1, return_softmax: true}
  - {dtype: float32, shape: [4, 2051, 2], ignore_index: 1, axis: 1}
  - {dtype: float32, shape: [4, 2051, 2], label: soft, return_softmax: true, axis: 1}
  - {dtype: float64, shape: [4, 2051, 2], axis: 1}
  - {dtype: float64, shape: [8, 2051], label: soft, return_softmax: true}
  - {dtype: float64, shape: [8, 2051], ignore_index: 1}
  - {dtype: float64, shape: [4, 2051, 2], ignore_index: 1, return_softmax: true, axis: 1}
  - {dtype: float64, shape: [4, 2051, 2], label: soft, axis: 1}
  - {dtype: float16, shape: [4, 2051, 2], return_softmax: true, axis: 1}
  - {dtype: float16, shape: [8, 2051], label: soft}
  - {dtype: float16, shape: [8, 2051], ignore_index: 1, return_softmax: true}
  - {dtype: float16, shape: [4, 2051, 2], ignore_index: 1, axis: 1}
  - {dtype: float16, shape: [4, 2051, 2], label: soft, return_softmax: true, axis: 1}
  - {dtype: bfloat16, shape: [4, 2051, 2], return_softmax: true, axis: 1}
  - {dtype: bfloat16, shape: [8, 2051], label: soft}
  - {dtype: bfloat16, shape: [4, 2051, 2], ignore_index: 1, axis: 1}
  - {dtype: bfloat16, shape: [8, 2051], ignore_index: 1, return_softmax: true}
  - {dtype: bfloat16, shape: [4, 2051, 2], label: soft, return_softmax: true, axis: 1}
---
name: softmax_with_cross_entropy, vocabulary, crossed
api: softmax_with_cross_entropy
diagnosis: quick
include:
  - {dtype: float32, shape: [4, 32000]}
  - {dtype: float32, shape: [2, 32000, 2], ignore_index: 1, return_softmax: true, axis: 1}
  - {dtype: float32, shape: [4, 32000], label: soft, return_softmax: true}
  - {dtype: float32, shape: [2, 32000, 2], label: soft, axis: 1}
  - {dtype: float32, shape: [4, 32000], ignore_index: 1}
  - {dtype: float64, shape: [2, 32000, 2], return_softmax: true, axis: 1}
  - {dtype: float64, shape: [4, 32000], label: soft}
  - {dtype: float64, shape: [2, 32000, 2], ignore_index: 1, axis: 1}
  - {dtype: float64, shape: [4, 32000], ignore_index: 1, return_softmax: true}
  - {dtype: float64, shape: [2, 32000, 2], label: soft, return_softmax: true, axis: 1}
  - {dtype: float16, shape: [4, 32000], return_softmax: true}
  - {dtype: float16, shape: [2, 32000, 2], label: soft, axis: 1}
  - {dtype: float16, shape: [4, 32000], ignore_index: 1}
  - {dtype: float16, shape: [2, 32000, 2], ignore_index: 1, return_softmax: true, axis: 1}
  - {dtype: float16, shape: [4, 32000], label: soft, return_softmax: true}
  - {dtype: bfloat16, shape: [2, 32000, 2], axis: 1}
  - {dtype: bfloat16, shape: [4, 32000], ignore_index: 1, return_softmax: true}
  - {dtype: bfloat16, shape: [4, 32000], label: soft}
  - {dtype: bfloat16, shape: [2, 32000, 2], label: soft, return_softmax: true, axis: 1}
  - {dtype: bfloat16, shape: [2, 32000, 2], ignore_index: 1, axis: 1}
---
name: softmax_with_cross_entropy, many rows, crossed
api: softmax_with_cross_entropy
diagnosis: quick
include:
  - {dtype: float32, shape: [66002, 3, 2], return_softmax: true, axis: 1}
  - {dtype: float32, shape: [66002, 3], ignore_index: 1}
  - {dtype: float32, shape: [66002, 3], label: soft, return_softmax: true}
  - {dtype: float32, shape: [66002, 3, 2], label: soft, axis: 1}
  - {dtype: float32, shape: [66002, 3, 2], ignore_index: 1, return_softmax: true, axis: 1}
  - {dtype: float64, shape: [66002, 3, 2], axis: 1}
  - {dtype: float64, shape: [66002, 3], ignore_index: 1, return_softmax: true}
  - {dtype: float64, shape: [66002, 3], label: soft}
  - {dtype: float64, shape: [66002, 3, 2], label: soft, return_softmax: true, axis: 1}
  - {dtype: float64, shape: [66002, 3, 2], ignore_index: 1, axis: 1}
  - {dtype: float16, shape: [66002, 3, 2], axis: 1}
  - {dtype: float16, shape: [66002, 3], label: soft, return_softmax: true}
  - {dtype: float16, shape: [66002, 3], ignore_index: 1}
  - {dtype: float16, shape: [66002, 3, 2], ignore_index: 1, return_softmax: true, axis: 1}
  - {dtype: float16, shape: [66002, 3, 2], label: soft, axis: 1}
  - {dtype: bfloat16, shape: [66002, 3, 2], return_softmax: true, axis: 1}
  - {dtype: bfloat16, shape: [66002, 3], ignore_index: 1}
  - {dtype: bfloat16, shape: [66002, 3], label: soft, return_softmax: true}
  - {dtype: bfloat16, shape: [66002, 3, 2], label: soft, axis: 1}
  - {dtype: bfloat16, shape: [66002, 3, 2], ignore_index: 1, return_softmax: true, axis: 1}
---
name: c_softmax_with_cross_entropy, small, crossed
api: c_softmax_with_cross_entropy
include:
  - {dtype: float32, shape: [12, 23], nranks: 2, ignore_index: 1}
  - {dtype: float32, shape: [12, 23], nranks: 1, label_smoothing: 0.1}
  - {dtype: float32, shape: [12, 23], nranks: 1, label_smoothing: 0.1, ignore_index: 1}
  - {dtype: float32, shape: [12, 23], nranks: 2, label_smoothing: 0.1}
  - {dtype: float32, shape: [12, 23], nranks: 1}
  - {dtype: float64, shape: [12, 23], nranks: 2}
  - {dtype: float64, shape: [12, 23], nranks: 1, label_smoothing: 0.1, ignore_index: 1}
  - {dtype: float64, shape: [12, 23], nranks: 2, ignore_index: 1}
  - {dtype: float64, shape: [12, 23], nranks: 1}
  - {dtype: float64, shape: [12, 23], nranks: 2, label_smoothing: 0.1}
  - {dtype: float16, shape: [12, 23], nranks: 1, ignore_index: 1}
  - {dtype: float16, shape: [12, 23], nranks: 2, label_smoothing: 0.1}
  - {dtype: float16, shape: [12, 23], nranks: 2, label_smoothing: 0.1, ignore_index: 1}
  - {dtype: float16, shape: [12, 23], nranks: 2}
  - {dtype: float16, shape: [12, 23], nranks: 1, label_smoothing: 0.1}
  - {dtype: bfloat16, shape: [12, 23], nranks: 1, label_smoothing: 0.1}
  - {dtype: bfloat16, shape: [12, 23], nranks: 2, ignore_index: 1}
  - {dtype: bfloat16, shape: [12, 23], nranks: 1}
  - {dtype: bfloat16, shape: [12, 23], nranks: 1, label_smoothing: 0.1, ignore_index: 1}
  - {dtype: bfloat16, shape: [12, 23], nranks: 2, label_smoothing: 0.1}
---
name: c_softmax_with_cross_entropy, thousands, crossed
api: c_softmax_with_cross_entropy
diagnosis: quick
include:
  - {dtype: float32, shape: [8, 2051], nranks: 2, label_smoothing: 0.1, ignore_index: 1}
  - {dtype: float32, shape: [8, 2051], nranks: 1}
  - {dtype: float32, shape: [8, 2051], nranks: 1, ignore_index: 1}
  - {dtype: float32, shape: [8, 2051], nranks: 1, label_smoothing: 0.1}
  - {dtype: float32, shape: [8, 2051], nranks: 2}
  - {dtype: float64, shape: [8, 2051], nranks: 1, label_smoothing: 0.1}
  - {dtype: float64, shape: [8, 2051], nranks: 2, ignore_index: 1}
  - {dtype: float64, shape: [8, 2051], nranks: 2, label_smoothing: 0.1, ignore_index: 1}
  - {dtype: float64, shape: [8, 2051], nranks: 2}
  - {dtype: float64, shape: [8, 2051], nranks: 1, ignore_index: 1}
  - {dtype: float16, shape: [8, 2051], nranks: 2}
  - {dtype: float16, shape: [8, 2051], nranks: 1, label_smoothing: 0.1, ignore_index: 1}
  - {dtype: float16, shape: [8, 2051], nranks: 1, label_smoothing: 0.1}
  - {dtype: float16, shape: [8, 2051], nranks: 1, ignore_index: 1}
  - {dtype: float16, shape: [8, 2051], nranks: 2, label_smoothing: 0.1, ignore_index: 1}
  - {dtype: bfloat16, shape: [8, 2051], nranks: 2, label_smoothing: 0.1}
  - {dtype: bfloat16, shape: [8, 2051], nranks: 1, ignore_index: 1}
  - {dtype: bfloat16, shape: [8, 2051], nranks: 2, label_smoothing: 0.1, ignore_index: 1}
  - {dtype: bfloat16, shape: [8, 2051], nranks: 1, label_smoothing: 0.1}
  - {dtype: bfloat16, shape: [8, 2051], nranks: 2}
---
name: c_softmax_with_cross_entropy, vocabulary, crossed
api: c_softmax_with_cross_entropy
diagnosis: quick
include:
  - {dtype: float32, shape: [4, 32000], nranks: 2, label_smoothing: 0.1, ignore_index: 1}
  - {dtype: float32, shape: [4, 32000], nranks: 1}
  - {dtype: float32, shape: [4, 32000], nranks: 1, ignore_index: 1}
  - {dtype: float32, shape: [4, 32000], nranks: 2}
  - {dtype: float32, shape: [4, 32000], nranks: 1, label_smoothing: 0.1}
  - {dtype: float64, shape: [4, 32000], nranks: 1}
  - {dtype: float64, shape: [4, 32000], nranks: 2, label_smoothing: 0.1, ignore_index: 1}
  - {dtype: float64, shape: [4, 32000], nranks: 1, ignore_index: 1}
  - {dtype: float64, shape: [4, 32000], nranks: 2}
  - {dtype: float64, shape: [4, 32000], nranks: 1, label_smoothing: 0.1}
  - {dtype: float16, shape: [4, 32000], nranks: 2, ignore_index: 1}
  - {dtype: float16, shape: [4, 32000], nranks: 1, label_smoothing: 0.1}
  - {dtype: float16, shape: [4, 32000], nranks: 2, label_smoothing: 0.1}
  - {dtype: float16, shape: [4, 32000], nranks: 1, label_smoothing: 0.1, ignore_index: 1}
  - {dtype: float16, shape: [4, 32000], nranks: 1}
  - {dtype: bfloat16, shape: [4, 32000], nranks: 1, label_smoothing: 0.1, ignore_index: 1}
  - {dtype: bfloat16, shape: [4, 32000], nranks: 2}
  - {dtype: bfloat16, shape: [4, 32000], nranks: 1}
  - {dtype: bfloat16, shape: [4, 32000], nranks: 2, ignore_index: 1}
  - {dtype: bfloat16, shape: [4, 32000], nranks: 2, label_smoothing: 0.1}
---
name: c_softmax_with_cross_entropy, many rows, crossed
api: c_softmax_with_cross_entropy
diagnosis: quick
include:
  - {dtype: float32, shape: [66002, 3], nranks: 1, label_smoothing: 0.1, ignore_index: 1}
  - {dtype: float32, shape: [66002, 3], nranks: 2}
  - {dtype: float32, shape: [66002, 3], nranks: 1, ignore_index: 1}
  - {dtype: float32, shape: [66002, 3], nranks: 2, label_smoothing: 0.1, ignore_index: 1}
  - {dtype: float32, shape: [66002, 3], nranks: 1, label_smoothing: 0.1}
  - {dtype: float64, shape: [66002, 3], nranks: 1, ignore_index: 1}
  - {dtype: float64, shape: [66002, 3], nranks: 2, label_smoothing: 0.1}
  - {dtype: float64, shape: [66002, 3], nranks: 2}
  - {dtype: float64, shape: [66002, 3], nranks: 2, label_smoothing: 0.1, ignore_index: 1}
  - {dtype: float64, shape: [66002, 3], nranks: 1, label_smoothing: 0.1}
  - {dtype: float16, shape: [66002, 3], nranks: 1, label_smoothing: 0.1}
  - {dtype: float16, shape: [66002, 3], nranks: 2, ignore_index: 1}
  - {dtype: float16, shape: [66002, 3], nranks: 2, label_smoothing: 0.1}
  - {dtype: float16, shape: [66002, 3], nranks: 1}
  - {dtype: float16, shape: [66002, 3], nranks: 1, label_smoothing: 0.1, ignore_index: 1}
  - {dtype: bfloat16, shape: [66002, 3], nranks: 1}
  - {dtype: bfloat16, shape: [66002, 3], nranks: 2, label_smoothing: 0.1, ignore_index: 1}
  - {dtype: bfloat16, shape: [66002, 3], nranks: 2, ignore_index: 1}
  - {dtype: bfloat16, shape: [66002, 3], nranks: 1, label_smoothing: 0.1, ignore_index: 1}
  - {dtype: bfloat16, shape: [66002, 3], nranks: 2, label_smoothing: 0.1}
---
name: fused_rms_norm, small, crossed
api: fused_rms_norm
include:
  - {dtype: float32, shape: [12, 23], norm_bias: true, bias: true, residual: true}
  - {dtype: float32, shape: [12, 23, 1], begin_norm_axis: 1}
  - {dtype: float32, shape: [12, 23], norm_bias: true}
  - {dtype: float32, shape: [12, 23, 1], bias: true, residual: true, begin_norm_axis: 1}
  - {dtype: float32, shape: [12, 23], bias: true}
  - {dtype: float32, shape: [12, 23, 1], norm_bias: true, residual: true, begin_norm_axis: 1}
  - {dtype: float64, shape: [12, 23, 1], norm_bias: true, bias: true, residual: true, begin_norm_axis: 1}
  - {dtype: float64, shape: [12, 23]}
  - {dtype: float64, shape: [12, 23, 1], residual: true, begin_norm_axis: 1}
  - {dtype: float64, shape: [12, 23], norm_bias: true, bias: true}
  - {dtype: float64, shape: [12, 23], bias: true, residual: true}
  - {dtype: float64, shape: [12, 23, 1], norm_bias: true, begin_norm_axis: 1}
  - {dtype: float16, shape: [12, 23, 1], bias: true, residual: true, begin_norm_axis: 1}
  - {dtype: float16, shape: [12, 23], norm_bias: true}
  - {dtype: float16, shape: [12, 23, 1], norm_bias: true, bias: true, begin_norm_axis: 1}
  - {dtype: float16, shape: [12, 23], residual: true}
  - {dtype: float16, shape: [12, 23, 1], begin_norm_axis: 1}
  - {dtype: float16, shape: [12, 23], norm_bias: true, bias: true, residual: true}
  - {dtype: bfloat16, shape: [12, 23], norm_bias: true, bias: true, residual: true}
  - {dtype: bfloat16, shape: [12, 23, 1], begin_norm_axis: 1}
  - {dtype: bfloat16, shape: [12, 23], bias: true}
  - {dtype: bfloat16, shape: [12, 23, 1], norm_bias: true, residual: true, begin_norm_axis: 1}
  - {dtype: bfloat16, shape: [12, 23], norm_bias: true}
  - {dtype: bfloat16, shape: [12, 23, 1], bias: true, residual: true, begin_norm_axis: 1}
---
name: fused_rms_norm, thousands, crossed
api: fused_rms_norm
diagnosis: quick
include:
  - {dtype: float32, shape: [8, 7, 293], bias: true, begin_norm_axis: 1}
  - {dtype: float32, shape: [8, 2051], norm_bias: true, residual: true}
  - {dtype: float32, shape: [8, 2051]}
  - {dtype: float32, shape: [8, 7, 293], norm_bias: true, bias: true, residual: true, begin_norm_axis: 1}
  - {dtype: float32, shape: [8, 2051], norm_bias: true, bias: true}
  - {dtype: float32, shape: [8, 7, 293], residual: true, begin_norm_axis: 1}
  - {dtype: float64, shape: [8, 2051], norm_bias: true, bias: true}
  - {dtype: float64, shape: [8, 7, 293], residual: true, begin_norm_axis: 1}
  - {dtype: float64, shape: [8, 2051]}
  - {dtype: float64, shape: [8, 7, 293], norm_bias: true, bias: true, residual: true, begin_norm_axis: 1}
  - {dtype: float64, shape: [8, 2051], norm_bias: true, residual: true}
  - {dtype: float64, shape: [8, 7, 293], bias: true, begin_norm_axis: 1}
  - {dtype: float16, shape: [8, 7, 293], bias: true, residual: true, begin_norm_axis: 1}
  - {dtype: float16, shape: [8, 2051], norm_bias: true}
  - {dtype: float16, shape: [8, 7, 293], norm_bias: true, residual: true, begin_norm_axis: 1}
  - {dtype: float16, shape: [8, 2051], bias: true}
  - {dtype: float16, shape: [8, 7, 293], begin_norm_axis: 1}
  - {dtype: float16, shape: [8, 2051], norm_bias: true, bias: true, residual: true}
  - {dtype: bfloat16, shape: [8, 2051], norm_bias: true, bias: true, residual: true}
  - {dtype: bfloat16, shape: [8, 7, 293], begin_norm_axis: 1}
  - {dtype: bfloat16, shape: [8, 2051], norm_bias: true}
  - {dtype: bfloat16, shape: [8, 7, 293], bias: true, residual: true, begin_norm_axis: 1}
  - {dtype: bfloat16, shape: [8, 7, 293], norm_bias: true, bias: true, begin_norm_axis: 1}
  - {dtype: bfloat16, shape: [8, 2051], residual: true}
---
name: fused_rms_norm, vocabulary, crossed
api: fused_rms_norm
diagnosis: quick
include:
  - {dtype: float32, shape: [4, 2, 16000], residual: true, begin_norm_axis: 1}
  - {dtype: float32, shape: [4, 32000], norm_bias: true, bias: true}
  - {dtype: float32, shape: [4, 32000], norm_bias: true, residual: true}
  - {dtype: float32, shape: [4, 2, 16000], bias: true, begin_norm_axis: 1}
  - {dtype: float32, shape: [4, 2, 16000], norm_bias: true, bias: true, residual: true, begin_norm_axis: 1}
  - {dtype: float32, shape: [4, 32000]}
  - {dtype: float64, shape: [4, 2, 16000], norm_bias: true, bias: true, begin_norm_axis: 1}
  - {dtype: float64, shape: [4, 32000], residual: true}
  - {dtype: float64, shape: [4, 32000], bias: true}
  - {dtype: float64, shape: [4, 2, 16000], norm_bias: true, residual: true, begin_norm_axis: 1}
  - {dtype: float64, shape: [4, 2, 16000], begin_norm_axis: 1}
  - {dtype: float64, shape: [4, 32000], norm_bias: true, bias: true, residual: true}
  - {dtype: float16, shape: [4, 32000]}
  - {dtype: float16, shape: [4, 2, 16000], norm_bias: true, bias: true, residual: true, begin_norm_axis: 1}
  - {dtype: float16, shape: [4, 32000], norm_bias: true, bias: true}
  - {dtype: float16, shape: [4, 2, 16000], residual: true, begin_norm_axis: 1}
  - {dtype: float16, shape: [4, 32000], norm_bias: true, residual: true}
  - {dtype: float16, shape: [4, 2, 16000], bias: true, begin_norm_axis: 1}
  - {dtype: bfloat16, shape: [4, 32000], bias: true}
  - {dtype: bfloat16, shape: [4, 2, 16000], norm_bias: true, residual: true, begin_norm_axis: 1}
  - {dtype: bfloat16, shape: [4, 32000], norm_bias: true}
  - {dtype: bfloat16, shape: [4, 2, 16000], bias: true, residual: true, begin_norm_axis: 1}
  - {dtype: bfloat16, shape: [4, 32000], norm_bias: true, bias: true, residual: true}
  - {dtype: bfloat16, shape: [4, 2, 16000], begin_norm_axis: 1}
---
name: fused_rms_norm, many rows, crossed
api: fused_rms_norm
diagnosis: quick
include:
  - {dtype: float32, shape: [66002, 3], bias: true}
  - {dtype: float32, shape: [66002, 3, 1], norm_bias: true, residual: true, begin_norm_axis: 1}
  - {dtype: float32, shape: [66002, 3, 1], begin_norm_axis: 1}
  - {dtype: float32, shape: [66002, 3], norm_bias: true, bias: true, residual: true}
  - {dtype: float32, shape: [66002, 3], norm_bias: true}
  - {dtype: float32, shape: [66002, 3, 1], bias: true, residual: true, begin_norm_axis: 1}
  - {dtype: float64, shape: [66002, 3], bias: true, residual: true}
  - {dtype: float64, shape: [66002, 3, 1], norm_bias: true, begin_norm_axis: 1}
  - {dtype: float64, shape: [66002, 3, 1], norm_bias: true, bias: true, residual: true, begin_norm_axis: 1}
  - {dtype: float64, shape: [66002, 3]}
  - {dtype: float64, shape: [66002, 3, 1], residual: true, begin_norm_axis: 1}
  - {dtype: float64, shape: [66002, 3], norm_bias: true, bias: true}
  - {dtype: float16, shape: [66002, 3], bias: true, residual: true}
  - {dtype: float16, shape: [66002, 3, 1], norm_bias: true, begin_norm_axis: 1}
  - {dtype: float16, shape: [66002, 3, 1], residual: true, begin_norm_axis: 1}
  - {dtype: float16, shape: [66002, 3], norm_bias: true, bias: true}
  - {dtype: float16, shape: [66002, 3], norm_bias: true, residual: true}
  - {dtype: float16, shape: [66002, 3, 1], bias: true, begin_norm_axis: 1}
  - {dtype: bfloat16, shape: [66002, 3], norm_bias: true, bias: true, residual: true}
  - {dtype: bfloat16, shape: [66002, 3, 1], begin_norm_axis: 1}
  - {dtype: bfloat16, shape: [66002, 3, 1], bias: true, residual: true, begin_norm_axis: 1}
  - {dtype: bfloat16, shape: [66002, 3], norm_bias: true}
  - {dtype: bfloat16, shape: [66002, 3, 1], norm_bias: true, residual: true, begin_norm_axis: 1}
  - {dtype: bfloat16, shape: [66002, 3], bias: true}
---
name: token_log_probs, small, crossed
api: token_log_probs
diagnosis: quick
include:
  - {dtype: float32, shape: [2, 8, 64], layout: transposed, values: levels}
  - {dtype: float32, shape: [12, 23], layout: sliced, values: peaked}
  - {dtype: float32, shape: [2, 8, 64], layout: offset, loss_scale: 1024}
  - {dtype: float32, shape: [12, 23], usage: sum_backward, values: none_ignored}
  - {dtype: float32, shape: [12, 23], usage: no_grad}
  - {dtype: float32, shape: [2, 8, 64], values: masked}
  - {dtype: float32, shape: [2, 8, 64], usage: twice}
  - {dtype: float32, shape: [12, 23], layout: mixed}
  - {dtype: float32, shape: [2, 8, 64], values: large}
  - {dtype: float32, shape: [2, 8, 64], values: very_negative}
  - {dtype: float32, shape: [12, 23], values: one_finite}
  - {dtype: float32, shape: [12, 23], values: non_finite}
  - {dtype: float32, shape: [2, 8, 64], values: zeros}
  - {dtype: float64, shape: [2, 8, 64], layout: transposed, values: levels}
  - {dtype: float64, shape: [12, 23], layout: sliced, values: peaked}
  - {dtype: float64, shape: [2, 8, 64], layout: offset, loss_scale: 1024}
  - {dtype: float64, shape: [2, 8, 64], usage: sum_backward, values: none_ignored}
  - {dtype: float64, shape: [12, 23], usage: no_grad}
  - {dtype: float64, shape: [12, 23], values: masked}
  - {dtype: float64, shape: [12, 23], usage: twice}
  - {dtype: float64, shape: [2, 8, 64], layout: mixed}
  - {dtype: float64, shape: [12, 23], values: large}
  - {dtype: float64, shape: [12, 23], values: very_negative}
  - {dtype: float64, shape: [2, 8, 64], values: one_finite}
  - {dtype: float64, shape: [2, 8, 64], values: non_finite}
  - {dtype: float64, shape: [12, 23], values: zeros}
  - {dtype: float16, shape: [12, 23], layout: sliced, values: levels}
  - {dtype: float16, shape: [2, 8, 64], layout: transposed, values: peaked}
  - {dtype: float16, shape: [12, 23], layout: offset, loss_scale: 1024}
  - {dtype: float16, shape: [2, 8, 64], usage: sum_backward, values: none_ignored}
  - {dtype: float16, shape: [12, 23], usage: no_grad}
  - {dtype: float16, shape: [2, 8, 64], values: masked}
  - {dtype: float16, shape: [2, 8, 64], usage: twice}
  - {dtype: float16, shape: [2, 8, 64], layout: mixed}
  - {dtype: float16, shape: [12, 23], values: large}
  - {dtype: float16, shape: [2, 8, 64], values: very_negative}
  - {dtype: float16, shape: [2, 8, 64], values: one_finite}
  - {dtype: float16, shape: [2, 8, 64], values: non_finite}
  - {dtype: float16, shape: [2, 8, 64], values: zeros}
  - {dtype: bfloat16, shape: [12, 23], layout: sliced, values: peaked}
  - {dtype: bfloat16, shape: [2, 8, 64], layout: transposed, values: levels}
  - {dtype: bfloat16, shape: [2, 8, 64], layout: offset, loss_scale: 1024}
  - {dtype: bfloat16, shape: [12, 23], usage: sum_backward, values: none_ignored}
  - {dtype: bfloat16, shape: [12, 23], usage: no_grad}
  - {dtype: bfloat16, shape: [12, 23], values: masked}
  - {dtype: bfloat16, shape: [2, 8, 64], usage: twice}
  - {dtype: bfloat16, shape: [2, 8, 64], layout: mixed}
  - {dtype: bfloat16, shape: [2, 8, 64], values: large}
  - {dtype: bfloat16, shape: [2, 8, 64], values: very_negative}
  - {dtype: bfloat16, shape: [2, 8, 64], values: one_finite}
  - {dtype: bfloat16, shape: [2, 8, 64], values: non_finite}
  - {dtype: bfloat16, shape: [12, 23], values: zeros}
---
name: token_log_probs, thousands, crossed
api: token_log_probs
diagnosis: quick
include:
  - {dtype: float32, shape: [2, 2, 2051], layout: transposed, values: peaked}
  - {dtype: float32, shape: [3, 4096], layout: sliced, loss_scale: 1024}
  - {dtype: float32, shape: [3, 4096], layout: offset, values: levels}
  - {dtype: float32, shape: [3, 4096], usage: sum_backward, values: none_ignored}
  - {dtype: float32, shape: [2, 2, 2051], usage: no_grad}
  - {dtype: float32, shape: [3, 4096], values: masked}
  - {dtype: float64, shape: [3, 4096], layout: transposed, values: peaked}
  - {dtype: float64, shape: [2, 2, 2051], layout: sliced, loss_scale: 1024}
  - {dtype: float64, shape: [3, 4096], layout: offset, values: levels}
  - {dtype: float64, shape: [2, 2, 2051], usage: sum_backward, values: none_ignored}
  - {dtype: float64, shape: [3, 4096], usage: no_grad}
  - {dtype: float64, shape: [2, 2, 2051], values: masked}
  - {dtype: float16, shape: [2, 2, 2051], layout: sliced, loss_scale: 1024}
  - {dtype: float16, shape: [3, 4096], layout: transposed, values: levels}
  - {dtype: float16, shape: [3, 4096], layout: offset, values: peaked}
  - {dtype: float16, shape: [3, 4096], usage: sum_backward, values: none_ignored}
  - {dtype: float16, shape: [3, 4096], usage: no_grad}
  - {dtype: float16, shape: [3, 4096], values: masked}
  - {dtype: bfloat16, shape: [2, 2, 2051], layout: sliced, values: levels}
  - {dtype: bfloat16, shape: [3, 4096], layout: transposed, loss_scale: 1024}
  - {dtype: bfloat16, shape: [3, 4096], layout: offset, values: peaked}
  - {dtype: bfloat16, shape: [2, 2, 2051], usage: sum_backward, values: none_ignored}
  - {dtype: bfloat16, shape: [2, 2, 2051], usage: no_grad}
  - {dtype: bfloat16, shape: [2, 2, 2051], values: masked}
---
name: token_log_probs, vocabulary, crossed
api: token_log_probs
diagnosis: quick
include:
  - {dtype: float32, shape: [2, 50257], layout: transposed, loss_scale: 1024, usage: sum_backward}
  - {dtype: float32, shape: [1, 151936], layout: offset, values: peaked}
  - {dtype: float32, shape: [1, 2, 32000], layout: sliced, values: levels}
  - {dtype: float32, shape: [2, 50257], values: none_ignored}
  - {dtype: float32, shape: [1, 2, 32000], usage: no_grad}
  - {dtype: float32, shape: [1, 2, 32000], values: masked}
  - {dtype: float64, shape: [2, 50257], layout: offset, loss_scale: 1024, values: none_ignored}
  - {dtype: float64, shape: [1, 2, 32000], layout: sliced, values: levels}
  - {dtype: float64, shape: [1, 151936], layout: transposed, values: peaked, usage: sum_backward}
  - {dtype: float64, shape: [1, 2, 32000], usage: no_grad}
  - {dtype: float64, shape: [1, 2, 32000], values: masked}
  - {dtype: float16, shape: [1, 151936], layout: offset, values: peaked, usage: sum_backward}
  - {dtype: float16, shape: [2, 50257], layout: transposed, loss_scale: 1024, values: none_ignored}
  - {dtype: float16, shape: [1, 2, 32000], layout: sliced, values: levels}
  - {dtype: float16, shape: [1, 2, 32000], usage: no_grad}
  - {dtype: float16, shape: [1, 2, 32000], values: masked}
  - {dtype: bfloat16, shape: [1, 151936], layout: sliced, values: peaked}
  - {dtype: bfloat16, shape: [2, 50257], layout: offset, loss_scale: 1024, usage: sum_backward}
  - {dtype: bfloat16, shape: [1, 2, 32000], layout: transposed, values: levels}
  - {dtype: bfloat16, shape: [1, 151936], values: none_ignored}
  - {dtype: bfloat16, shape: [1, 2, 32000], usage: no_grad}
  - {dtype: bfloat16, shape: [1, 2, 32000], values: masked}
---
name: token_log_probs, many rows, crossed
api: token_log_probs
diagnosis: quick
include:
  - {dtype: bfloat16, shape: [65538, 2], layout: sliced, values: peaked}
  - {dtype: bfloat16, shape: [65538, 2], layout: transposed, values: levels, usage: sum_backward}
  - {dtype: bfloat16, shape: [65538, 2], layout: offset, loss_scale: 1024, values: none_ignored}
  - {dtype: bfloat16, shape: [65538, 2], usage: no_grad}
  - {dtype: bfloat16, shape: [65538, 2], values: masked}
  - {dtype: float32, shape: [65538, 2], layout: sliced, values: levels}
  - {dtype: float32, shape: [65538, 2], layout: transposed, loss_scale: 1024, usage: sum_backward}
  - {dtype: float32, shape: [65538, 2], layout: offset, values: peaked}
  - {dtype: float32, shape: [65538, 2], values: none_ignored}
  - {dtype: float32, shape: [65538, 2], usage: no_grad}
  - {dtype: float32, shape: [65538, 2], values: masked}
---
name: entropy, small, crossed
api: entropy
diagnosis: quick
include:
  - {dtype: float32, shape: [2, 8, 64], layout: transposed, loss_scale: 1024}
  - {dtype: float32, shape: [12, 23], layout: sliced, values: levels}
  - {dtype: float32, shape: [12, 23], layout: offset, values: peaked}
  - {dtype: float32, shape: [2, 8, 64], usage: sum_backward, values: masked_head}
  - {dtype: float32, shape: [2, 8, 64], usage: no_grad}
  - {dtype: float32, shape: [12, 23], values: masked}
  - {dtype: float32, shape: [12, 23], usage: twice}
  - {dtype: float32, shape: [2, 8, 64], layout: mixed}
  - {dtype: float32, shape: [12, 23], values: large}
  - {dtype: float32, shape: [2, 8, 64], values: very_negative}
  - {dtype: float32, shape: [12, 23], values: one_finite}
  - {dtype: float32, shape: [12, 23], values: non_finite}
  - {dtype: float32, shape: [2, 8, 64], values: zeros}
  - {dtype: float32, shape: [12, 23], values: lowest}
  - {dtype: float64, shape: [12, 23], layout: sliced, values: levels}
  - {dtype: float64, shape: [2, 8, 64], layout: transposed, loss_scale: 1024}
  - {dtype: float64, shape: [12, 23], layout: offset, values: peaked}
  - {dtype: float64, shape: [12, 23], usage: sum_backward, values: masked_head}
  - {dtype: float64, shape: [2, 8, 64], usage: no_grad}
  - {dtype: float64, shape: [12, 23], values: masked}
  - {dtype: float64, shape: [12, 23], usage: twice}
  - {dtype: float64, shape: [12, 23], layout: mixed}
  - {dtype: float64, shape: [12, 23], values: large}
  - {dtype: float64, shape: [12, 23], values: very_negative}
  - {dtype: float64, shape: [12, 23], values: one_finite}
  - {dtype: float64, shape: [2, 8, 64], values: non_finite}
  - {dtype: float64, shape: [12, 23], values: zeros}
  - {dtype: float64, shape: [12, 23], values: lowest}
  - {dtype: float16, shape: [12, 23], layout: transposed, loss_scale: 1024}
  - {dtype: float16, shape: [2, 8, 64], layout: sliced, values: levels}
  - {dtype: float16, shape: [2, 8, 64], layout: offset, values: peaked}
  - {dtype: float16, shape: [2, 8, 64], usage: sum_backward, values: masked_head}
  - {dtype: float16, shape: [12, 23], usage: no_grad}
  - {dtype: float16, shape: [2, 8, 64], values: masked}
  - {dtype: float16, shape: [12, 23], usage: twice}
  - {dtype: float16, shape: [12, 23], layout: mixed}
  - {dtype: float16, shape: [2, 8, 64], values: large}
  - {dtype: float16, shape: [2, 8, 64], values: very_negative}
  - {dtype: float16, shape: [12, 23], values: one_finite}
  - {dtype: float16, shape: [2, 8, 64], values: non_finite}
  - {dtype: float16, shape: [2, 8, 64], values: zeros}
  - {dtype: float16, shape: [12, 23], values: lowest}
  - {dtype: bfloat16, shape: [2, 8, 64], layout: sliced, values: levels}
  - {dtype: bfloat16, shape: [12, 23], layout: transposed, loss_scale: 1024}
  - {dtype: bfloat16, shape: [12, 23], layout: offset, values: peaked}
  - {dtype: bfloat16, shape: [2, 8, 64], usage: sum_backward, values: masked_head}
  - {dtype: bfloat16, shape: [2, 8, 64], usage: no_grad}
  - {dtype: bfloat16, shape: [12, 23], values: masked}
  - {dtype: bfloat16, shape: [12, 23], usage: twice}
  - {dtype: bfloat16, shape: [2, 8, 64], layout: mixed}
  - {dtype: bfloat16, shape: [12, 23], values: large}
  - {dtype: bfloat16, shape: [2, 8, 64], values: very_negative}
  - {dtype: bfloat16, shape: [2, 8, 64], values: one_finite}
  - {dtype: bfloat16, shape: [12, 23], values: non_finite}
  - {dtype: bfloat16, shape: [12, 23], values: zeros}
  - {dtype: bfloat16, shape: [2, 8, 64], values: lowest}
---
name: entropy, thousands, crossed
api: entropy
diagnosis: quick
include:
  - {dtype: float32, shape: [2, 2, 2051], layout: sliced, values: levels}
  - {dtype: float32, shape: [3, 4096], layout: transposed, values: peaked}
  - {dtype: float32, shape: [3, 4096], layout: offset, loss_scale: 1024}
  - {dtype: float32, shape: [2, 2, 2051], usage: sum_backward, values: masked_head}
  - {dtype: float32, shape: [3, 4096], usage: no_grad}
  - {dtype: float32, shape: [2, 2, 2051], values: masked}
  - {dtype: float64, shape: [2, 2, 2051], layout: sliced, values: levels}
  - {dtype: float64, shape: [3, 4096], layout: transposed, values: peaked}
  - {dtype: float64, shape: [2, 2, 2051], layout: offset, loss_scale: 1024}
  - {dtype: float64, shape: [3, 4096], usage: sum_backward, values: masked_head}
  - {dtype: float64, shape: [2, 2, 2051], usage: no_grad}
  - {dtype: float64, shape: [3, 4096], values: masked}
  - {dtype: float16, shape: [2, 2, 2051], layout: transposed, values: peaked}
  - {dtype: float16, shape: [3, 4096], layout: sliced, values: levels}
  - {dtype: float16, shape: [3, 4096], layout: offset, loss_scale: 1024}
  - {dtype: float16, shape: [2, 2, 2051], usage: sum_backward, values: masked_head}
  - {dtype: float16, shape: [2, 2, 2051], usage: no_grad}
  - {dtype: float16, shape: [2, 2, 2051], values: masked}
  - {dtype: bfloat16, shape: [3, 4096], layout: sliced, values: levels}
  - {dtype: bfloat16, shape: [2, 2, 2051], layout: transposed, loss_scale: 1024}
  - {dtype: bfloat16, shape: [2, 2, 2051], layout: offset, values: peaked}
  - {dtype: bfloat16, shape: [2, 2, 2051], usage: sum_backward, values: masked_head}
  - {dtype: bfloat16, shape: [2, 2, 2051], usage: no_grad}
  - {dtype: bfloat16, shape: [3, 4096], values: masked}
---
name: entropy, vocabulary, crossed
api: entropy
diagnosis: quick
include:
  - {dtype: float32, shape: [2, 50257], layout: offset, values: peaked}
  - {dtype: float32, shape: [1, 151936], layout: transposed, values: levels}
  - {dtype: float32, shape: [1, 2, 32000], layout: sliced, loss_scale: 1024, usage: sum_backward}
  - {dtype: float32, shape: [2, 50257], values: masked_head}
  - {dtype: float32, shape: [1, 2, 32000], usage: no_grad}
  - {dtype: float32, shape: [1, 2, 32000], values: masked}
  - {dtype: float64, shape: [2, 50257], layout: transposed, loss_scale: 1024, values: masked_head}
  - {dtype: float64, shape: [1, 2, 32000], layout: sliced, values: levels}
  - {dtype: float64, shape: [1, 151936], layout: offset, values: peaked, usage: sum_backward}
  - {dtype: float64, shape: [1, 2, 32000], usage: no_grad}
  - {dtype: float64, shape: [1, 2, 32000], values: masked}
  - {dtype: float16, shape: [1, 2, 32000], layout: sliced, loss_scale: 1024, values: masked_head}
  - {dtype: float16, shape: [2, 50257], layout: transposed, values: levels, usage: sum_backward}
  - {dtype: float16, shape: [1, 151936], layout: offset, values: peaked}
  - {dtype: float16, shape: [1, 2, 32000], usage: no_grad}
  - {dtype: float16, shape: [1, 2, 32000], values: masked}
  - {dtype: bfloat16, shape: [1, 151936], layout: sliced, loss_scale: 1024, usage: sum_backward}
  - {dtype: bfloat16, shape: [1, 2, 32000], layout: offset, values: levels}
  - {dtype: bfloat16, shape: [2, 50257], layout: transposed, values: peaked}
  - {dtype: bfloat16, shape: [2, 50257], values: masked_head}
  - {dtype: bfloat16, shape: [1, 2, 32000], usage: no_grad}
  - {dtype: bfloat16, shape: [1, 2, 32000], values: masked}
---
name: entropy, many rows, crossed
api: entropy
diagnosis: quick
include:
  - {dtype: bfloat16, shape: [65538, 2], layout: sliced, loss_scale: 1024, values: masked_head}
  - {dtype: bfloat16, shape: [65538, 2], layout: transposed, values: peaked, usage: sum_backward}
  - {dtype: bfloat16, shape: [65538, 2], layout: offset, values: levels}
  - {dtype: bfloat16, shape: [65538, 2], usage: no_grad}
  - {dtype: bfloat16, shape: [65538, 2], values: masked}
  - {dtype: float32, shape: [65538, 2], layout: sliced, values: peaked}
  - {dtype: float32, shape: [65538, 2], layout: transposed, values: levels}
  - {dtype: float32, shape: [65538, 2], layout: offset, loss_scale: 1024, usage: sum_backward}
  - {dtype: float32, shape: [65538, 2], values: masked_head}
  - {dtype: float32, shape: [65538, 2], usage: no_grad}
  - {dtype: float32, shape: [65538, 2], values: masked}
---
name: kl_div, small, crossed
api: kl_div
diagnosis: quick
include:
  - {dtype: float32, shape: [12, 23], reduction: sum, layout: offset}
  - {dtype: float32, shape: [2, 8, 64], reduction: batchmean, log_target: true, gradients: all}
  - {dtype: float32, shape: [12, 23], reduction: mean, log_target: true, values: peaked}
  - {dtype: float32, shape: [2, 8, 64], reduction: none, values: close}
  - {dtype: float32, shape: [12, 23], reduction: batchmean, loss_scale: 1024}
  - {dtype: float32, shape: [2, 8, 64], reduction: sum, log_target: true, usage: sum_backward}
  - {dtype: float32, shape: [12, 23], reduction: none, log_target: true, layout: transposed}
  - {dtype: float32, shape: [2, 8, 64], reduction: mean, layout: sliced}
  - {dtype: float32, shape: [12, 23], reduction: sum, log_target: true, usage: no_grad}
  - {dtype: float32, shape: [2, 8, 64], reduction: batchmean, values: zero_targets}
  - {dtype: float32, shape: [12, 23], reduction: batchmean, usage: twice}
  - {dtype: float32, shape: [12, 23], reduction: sum, log_target: true, layout: mixed}
  - {dtype: float32, shape: [2, 8, 64], reduction: none, values: masked}
  - {dtype: float32, shape: [2, 8, 64], reduction: none, values: one_hot}
  - {dtype: float32, shape: [12, 23], reduction: mean, gradients: others}
  - {dtype: float64, shape: [12, 23], reduction: none, layout: sliced}
  - {dtype: float64, shape: [2, 8, 64], reduction: mean, log_target: true, layout: offset}
  - {dtype: float64, shape: [2, 8, 64], reduction: sum, usage: sum_backward}
  - {dtype: float64, shape: [12, 23], reduction: batchmean, log_target: true, values: close}
  - {dtype: float64, shape: [12, 23], reduction: mean, values: peaked}
  - {dtype: float64, shape: [2, 8, 64], reduction: none, log_target: true, layout: transposed}
  - {dtype: float64, shape: [12, 23], reduction: sum, log_target: true, gradients: all}
  - {dtype: float64, shape: [2, 8, 64], reduction: batchmean, loss_scale: 1024}
  - {dtype: float64, shape: [12, 23], reduction: none, usage: no_grad}
  - {dtype: float64, shape: [12, 23], reduction: mean, values: zero_targets}
  - {dtype: float64, shape: [2, 8, 64], reduction: none, log_target: true, usage: twice}
  - {dtype: float64, shape: [2, 8, 64], reduction: mean, log_target: true, layout: mixed}
  - {dtype: float64, shape: [2, 8, 64], reduction: none, values: masked}
  - {dtype: float64, shape: [12, 23], reduction: none, log_target: true, values: one_hot}
  - {dtype: float64, shape: [12, 23], reduction: batchmean, gradients: others}
  - {dtype: float16, shape: [2, 8, 64], reduction: none, log_target: true, layout: transposed}
  - {dtype: float16, shape: [12, 23], reduction: mean, usage: sum_backward}
  - {dtype: float16, shape: [12, 23], reduction: batchmean, log_target: true, layout: offset}
  - {dtype: float16, shape: [2, 8, 64], reduction: sum, values: close}
  - {dtype: float16, shape: [12, 23], reduction: none, loss_scale: 1024}
  - {dtype: float16, shape: [2, 8, 64], reduction: mean, log_target: true, values: peaked}
  - {dtype: float16, shape: [2, 8, 64], reduction: batchmean, gradients: all}
  - {dtype: float16, shape: [12, 23], reduction: sum, log_target: true, layout: sliced}
  - {dtype: float16, shape: [12, 23], reduction: sum, usage: no_grad}
  - {dtype: float16, shape: [12, 23], reduction: mean, values: zero_targets}
  - {dtype: float16, shape: [12, 23], reduction: batchmean, log_target: true, usage: twice}
  - {dtype: float16, shape: [2, 8, 64], reduction: batchmean, log_target: true, layout: mixed}
  - {dtype: float16, shape: [12, 23], reduction: none, values: masked}
  - {dtype: float16, shape: [12, 23], reduction: none, log_target: true, values: one_hot}
  - {dtype: float16, shape: [2, 8, 64], reduction: none, log_target: true, gradients: others}
  - {dtype: bfloat16, shape: [2, 8, 64], reduction: sum, log_target: true, layout: sliced}
  - {dtype: bfloat16, shape: [12, 23], reduction: none, usage: sum_backward}
  - {dtype: bfloat16, shape: [2, 8, 64], reduction: mean, values: peaked}
  - {dtype: bfloat16, shape: [12, 23], reduction: batchmean, log_target: true, gradients: all}
  - {dtype: bfloat16, shape: [12, 23], reduction: sum, layout: transposed}
  - {dtype: bfloat16, shape: [2, 8, 64], reduction: batchmean, loss_scale: 1024}
  - {dtype: bfloat16, shape: [2, 8, 64], reduction: none, log_target: true, values: close}
  - {dtype: bfloat16, shape: [12, 23], reduction: mean, log_target: true, layout: offset}
  - {dtype: bfloat16, shape: [2, 8, 64], reduction: batchmean, usage: no_grad}
  - {dtype: bfloat16, shape: [2, 8, 64], reduction: batchmean, values: zero_targets}
  - {dtype: bfloat16, shape: [12, 23], reduction: mean, usage: twice}
  - {dtype: bfloat16, shape: [2, 8, 64], reduction: mean, layout: mixed}
  - {dtype: bfloat16, shape: [12, 23], reduction: none, values: masked}
  - {dtype: bfloat16, shape: [12, 23], reduction: none, log_target: true, values: one_hot}
  - {dtype: bfloat16, shape: [12, 23], reduction: sum, log_target: true, gradients: others}
---
name: kl_div, thousands, crossed
api: kl_div
diagnosis: quick
include:
  - {dtype: float32, shape: [2, 2, 2051], reduction: sum, log_target: true, loss_scale: 1024}
  - {dtype: float32, shape: [3, 4096], reduction: batchmean, layout: sliced}
  - {dtype: float32, shape: [2, 2, 2051], reduction: none, values: peaked}
  - {dtype: float32, shape: [3, 4096], reduction: mean, log_target: true, layout: offset}
  - {dtype: float32, shape: [2, 2, 2051], reduction: batchmean, log_target: true, layout: transposed}
  - {dtype: float32, shape: [3, 4096], reduction: sum, usage: sum_backward}
  - {dtype: float32, shape: [2, 2, 2051], reduction: mean, gradients: all}
  - {dtype: float32, shape: [3, 4096], reduction: none, log_target: true, values: close}
  - {dtype: float32, shape: [3, 4096], reduction: batchmean, usage: no_grad}
  - {dtype: float32, shape: [3, 4096], reduction: sum, values: zero_targets}
  - {dtype: float64, shape: [3, 4096], reduction: none, layout: offset}
  - {dtype: float64, shape: [2, 2, 2051], reduction: sum, log_target: true, layout: sliced}
  - {dtype: float64, shape: [2, 2, 2051], reduction: mean, values: peaked}
  - {dtype: float64, shape: [3, 4096], reduction: batchmean, log_target: true, loss_scale: 1024}
  - {dtype: float64, shape: [2, 2, 2051], reduction: none, log_target: true, usage: sum_backward}
  - {dtype: float64, shape: [3, 4096], reduction: sum, layout: transposed}
  - {dtype: float64, shape: [3, 4096], reduction: mean, log_target: true, values: close}
  - {dtype: float64, shape: [2, 2, 2051], reduction: batchmean, gradients: all}
  - {dtype: float64, shape: [2, 2, 2051], reduction: batchmean, log_target: true, usage: no_grad}
  - {dtype: float64, shape: [2, 2, 2051], reduction: mean, values: zero_targets}
  - {dtype: float16, shape: [2, 2, 2051], reduction: none, log_target: true, values: peaked}
  - {dtype: float16, shape: [3, 4096], reduction: batchmean, layout: offset}
  - {dtype: float16, shape: [2, 2, 2051], reduction: sum, loss_scale: 1024}
  - {dtype: float16, shape: [3, 4096], reduction: mean, log_target: true, layout: sliced}
  - {dtype: float16, shape: [3, 4096], reduction: none, usage: sum_backward}
  - {dtype: float16, shape: [3, 4096], reduction: sum, log_target: true, values: close}
  - {dtype: float16, shape: [2, 2, 2051], reduction: batchmean, log_target: true, layout: transposed}
  - {dtype: float16, shape: [2, 2, 2051], reduction: mean, gradients: all}
  - {dtype: float16, shape: [3, 4096], reduction: batchmean, usage: no_grad}
  - {dtype: float16, shape: [2, 2, 2051], reduction: mean, values: zero_targets}
  - {dtype: bfloat16, shape: [2, 2, 2051], reduction: sum, values: peaked}
  - {dtype: bfloat16, shape: [3, 4096], reduction: batchmean, log_target: true, loss_scale: 1024}
  - {dtype: bfloat16, shape: [2, 2, 2051], reduction: none, log_target: true, values: close}
  - {dtype: bfloat16, shape: [3, 4096], reduction: mean, layout: sliced}
  - {dtype: bfloat16, shape: [2, 2, 2051], reduction: batchmean, usage: sum_backward}
  - {dtype: bfloat16, shape: [3, 4096], reduction: sum, log_target: true, gradients: all}
  - {dtype: bfloat16, shape: [3, 4096], reduction: none, layout: offset}
  - {dtype: bfloat16, shape: [2, 2, 2051], reduction: mean, log_target: true, layout: transposed}
  - {dtype: bfloat16, shape: [2, 2, 2051], reduction: mean, usage: no_grad}
  - {dtype: bfloat16, shape: [3, 4096], reduction: sum, values: zero_targets}
---
name: kl_div, vocabulary, crossed
api: kl_div
diagnosis: quick
include:
  - {dtype: float32, shape: [1, 2, 32000], reduction: sum, log_target: true, values: close}
  - {dtype: float32, shape: [2, 50257], reduction: mean, loss_scale: 1024}
  - {dtype: float32, shape: [1, 2, 32000], reduction: batchmean, usage: sum_backward}
  - {dtype: float32, shape: [2, 50257], reduction: none, log_target: true, layout: transposed}
  - {dtype: float32, shape: [1, 2, 32000], reduction: mean, log_target: true, layout: offset}
  - {dtype: float32, shape: [2, 50257], reduction: sum, layout: sliced}
  - {dtype: float32, shape: [1, 2, 32000], reduction: none, gradients: all}
  - {dtype: float32, shape: [2, 50257], reduction: batchmean, log_target: true, values: peaked}
  - {dtype: float32, shape: [1, 2, 32000], reduction: batchmean, log_target: true, usage: no_grad}
  - {dtype: float32, shape: [1, 2, 32000], reduction: batchmean, values: zero_targets}
  - {dtype: float64, shape: [1, 2, 32000], reduction: mean, loss_scale: 1024}
  - {dtype: float64, shape: [2, 50257], reduction: none, log_target: true, gradients: all}
  - {dtype: float64, shape: [1, 2, 32000], reduction: batchmean, log_target: true, layout: sliced}
  - {dtype: float64, shape: [2, 50257], reduction: sum, layout: offset}
  - {dtype: float64, shape: [1, 2, 32000], reduction: none, layout: transposed}
  - {dtype: float64, shape: [1, 2, 32000], reduction: sum, log_target: true, values: close}
  - {dtype: float64, shape: [2, 50257], reduction: mean, log_target: true, usage: sum_backward}
  - {dtype: float64, shape: [2, 50257], reduction: batchmean, values: peaked}
  - {dtype: float64, shape: [1, 2, 32000], reduction: mean, usage: no_grad}
  - {dtype: float64, shape: [1, 2, 32000], reduction: batchmean, values: zero_targets}
  - {dtype: float16, shape: [1, 2, 32000], reduction: mean, values: close}
  - {dtype: float16, shape: [2, 50257], reduction: sum, log_target: true, layout: sliced}
  - {dtype: float16, shape: [2, 50257], reduction: none, usage: sum_backward}
  - {dtype: float16, shape: [1, 2, 32000], reduction: batchmean, log_target: true, gradients: all}
  - {dtype: float16, shape: [2, 50257], reduction: mean, log_target: true, layout: transposed}
  - {dtype: float16, shape: [1, 2, 32000], reduction: sum, loss_scale: 1024}
  - {dtype: float16, shape: [2, 50257], reduction: batchmean, layout: offset}
  - {dtype: float16, shape: [1, 2, 32000], reduction: none, log_target: true, values: peaked}
  - {dtype: float16, shape: [1, 2, 32000], reduction: mean, log_target: true, usage: no_grad}
  - {dtype: float16, shape: [1, 2, 32000], reduction: batchmean, values: zero_targets}
  - {dtype: bfloat16, shape: [1, 2, 32000], reduction: batchmean, loss_scale: 1024}
  - {dtype: bfloat16, shape: [2, 50257], reduction: none, log_target: true, values: close}
  - {dtype: bfloat16, shape: [1, 2, 32000], reduction: sum, log_target: true, usage: sum_backward}
  - {dtype: bfloat16, shape: [2, 50257], reduction: mean, values: peaked}
  - {dtype: bfloat16, shape: [2, 50257], reduction: batchmean, log_target: true, layout: sliced}
  - {dtype: bfloat16, shape: [2, 50257], reduction: sum, gradients: all}
  - {dtype: bfloat16, shape: [1, 2, 32000], reduction: none, layout: transposed}
  - {dtype: bfloat16, shape: [1, 2, 32000], reduction: mean, log_target: true, layout: offset}
  - {dtype: bfloat16, shape: [1, 2, 32000], reduction: mean, log_target: true, usage: no_grad}
  - {dtype: bfloat16, shape: [1, 2, 32000], reduction: batchmean, values: zero_targets}
---
name: kl_div, many rows, crossed
api: kl_div
diagnosis: quick
include:
  - {dtype: bfloat16, shape: [65538, 2], reduction: none, values: peaked}
  - {dtype: bfloat16, shape: [65538, 2], reduction: sum, log_target: true, usage: sum_backward}
  - {dtype: bfloat16, shape: [65538, 2], reduction: batchmean, gradients: all}
  - {dtype: bfloat16, shape: [65538, 2], reduction: mean, log_target: true, values: close}
  - {dtype: bfloat16, shape: [65538, 2], reduction: none, log_target: true, layout: sliced}
  - {dtype: bfloat16, shape: [65538, 2], reduction: batchmean, log_target: true, layout: transposed}
  - {dtype: bfloat16, shape: [65538, 2], reduction: sum, layout: offset}
  - {dtype: bfloat16, shape: [65538, 2], reduction: mean, loss_scale: 1024}
  - {dtype: bfloat16, shape: [65538, 2], reduction: sum, log_target: true, usage: no_grad}
  - {dtype: bfloat16, shape: [65538, 2], reduction: mean, values: zero_targets}
  - {dtype: float32, shape: [65538, 2], reduction: mean, log_target: true, layout: sliced}
  - {dtype: float32, shape: [65538, 2], reduction: batchmean, values: close}
  - {dtype: float32, shape: [65538, 2], reduction: none, log_target: true, layout: transposed}
  - {dtype: float32, shape: [65538, 2], reduction: sum, log_target: true, values: peaked}
  - {dtype: float32, shape: [65538, 2], reduction: mean, layout: offset}
  - {dtype: float32, shape: [65538, 2], reduction: none, loss_scale: 1024}
  - {dtype: float32, shape: [65538, 2], reduction: sum, gradients: all}
  - {dtype: float32, shape: [65538, 2], reduction: batchmean, log_target: true, usage: sum_backward}
  - {dtype: float32, shape: [65538, 2], reduction: mean, usage: no_grad}
  - {dtype: float32, shape: [65538, 2], reduction: sum, values: zero_targets}
---
name: linear, small, crossed
api: linear
include:
  - {dtype: float32, shape: [2, 8, 64], bias: true, values: peaked, out_features: 32}
  - {dtype: float32, shape: [1, 64], layout: sliced, out_features: 48}
  - {dtype: float32, shape: [12, 23], bias: true, loss_scale: 1024, out_features: 17}
  - {dtype: float32, shape: [1, 64], bias: true, layout: offset, out_features: 48}
  - {dtype: float32, shape: [2, 8, 64], values: large_mean, out_features: 32}
  - {dtype: float32, shape: [12, 23], layout: transposed, values: cancelling, out_features: 17}
  - {dtype: float32, shape: [12, 23], bias: true, usage: no_grad, out_features: 17}
  - {dtype: float32, shape: [1, 64], usage: sum_backward, out_features: 48}
  - {dtype: float32, shape: [1, 64], bias: true, gradients: input, out_features: 48}
  - {dtype: float32, shape: [12, 23], bias: true, gradients: others, out_features: 17}
  - {dtype: float32, shape: [2, 8, 64], usage: twice, out_features: 32}
  - {dtype: float32, shape: [12, 23], bias: true, layout: mixed, out_features: 17}
  - {dtype: float32, shape: [1, 64], bias: true, values: non_finite, out_features: 48}
  - {dtype: float32, shape: [2, 8, 64], values: zeros, out_features: 32}
  - {dtype: float32, shape: [12, 23], bias: true, values: tiny, out_features: 17}
  - {dtype: float32, shape: [12, 23], bias: true, values: levels, out_features: 17}
  - {dtype: float64, shape: [2, 8, 64], bias: true, layout: sliced, out_features: 32}
  - {dtype: float64, shape: [1, 64], layout: transposed, values: cancelling, out_features: 48}
  - {dtype: float64, shape: [12, 23], bias: true, layout: offset, out_features: 17}
  - {dtype: float64, shape: [1, 64], bias: true, loss_scale: 1024, out_features: 48}
  - {dtype: float64, shape: [2, 8, 64], values: peaked, out_features: 32}
  - {dtype: float64, shape: [12, 23], values: large_mean, out_features: 17}
  - {dtype: float64, shape: [12, 23], usage: no_grad, out_features: 17}
  - {dtype: float64, shape: [2, 8, 64], bias: true, usage: sum_backward, out_features: 32}
  - {dtype: float64, shape: [2, 8, 64], bias: true, gradients: input, out_features: 32}
  - {dtype: float64, shape: [1, 64], bias: true, gradients: others, out_features: 48}
  - {dtype: float64, shape: [1, 64], usage: twice, out_features: 48}
  - {dtype: float64, shape: [1, 64], layout: mixed, out_features: 48}
  - {dtype: float64, shape: [2, 8, 64], bias: true, values: non_finite, out_features: 32}
  - {dtype: float64, shape: [1, 64], values: zeros, out_features: 48}
  - {dtype: float64, shape: [2, 8, 64], values: tiny, out_features: 32}
  - {dtype: float64, shape: [2, 8, 64], values: levels, out_features: 32}
  - {dtype: float16, shape: [2, 8, 64], bias: true, values: peaked, out_features: 32}
  - {dtype: float16, shape: [12, 23], layout: transposed, out_features: 17}
  - {dtype: float16, shape: [1, 64], bias: true, loss_scale: 1024, values: cancelling, out_features: 48}
  - {dtype: float16, shape: [2, 8, 64], layout: offset, out_features: 32}
  - {dtype: float16, shape: [12, 23], bias: true, values: large_mean, out_features: 17}
  - {dtype: float16, shape: [1, 64], layout: sliced, out_features: 48}
  - {dtype: float16, shape: [1, 64], bias: true, usage: no_grad, out_features: 48}
  - {dtype: float16, shape: [12, 23], usage: sum_backward, out_features: 17}
  - {dtype: float16, shape: [12, 23], bias: true, gradients: input, out_features: 17}
  - {dtype: float16, shape: [12, 23], bias: true, gradients: others, out_features: 17}
  - {dtype: float16, shape: [2, 8, 64], bias: true, usage: twice, out_features: 32}
  - {dtype: float16, shape: [12, 23], bias: true, layout: mixed, out_features: 17}
  - {dtype: float16, shape: [2, 8, 64], bias: true, values: non_finite, out_features: 32}
  - {dtype: float16, shape: [1, 64], bias: true, values: zeros, out_features: 48}
  - {dtype: float16, shape: [2, 8, 64], values: tiny, out_features: 32}
  - {dtype: float16, shape: [1, 64], bias: true, values: levels, out_features: 48}
  - {dtype: bfloat16, shape: [2, 8, 64], layout: offset, out_features: 32}
  - {dtype: bfloat16, shape: [1, 64], bias: true, layout: sliced, out_features: 48}
  - {dtype: bfloat16, shape: [12, 23], bias: true, layout: transposed, out_features: 17}
  - {dtype: bfloat16, shape: [2, 8, 64], bias: true, loss_scale: 1024, values: cancelling, out_features: 32}
  - {dtype: bfloat16, shape: [1, 64], values: peaked, out_features: 48}
  - {dtype: bfloat16, shape: [12, 23], values: large_mean, out_features: 17}
  - {dtype: bfloat16, shape: [1, 64], usage: no_grad, out_features: 48}
  - {dtype: bfloat16, shape: [1, 64], usage: sum_backward, out_features: 48}
  - {dtype: bfloat16, shape: [1, 64], bias: true, gradients: input, out_features: 48}
  - {dtype: bfloat16, shape: [12, 23], bias: true, gradients: others, out_features: 17}
  - {dtype: bfloat16, shape: [12, 23], usage: twice, out_features: 17}
  - {dtype: bfloat16, shape: [12, 23], bias: true, layout: mixed, out_features: 17}
  - {dtype: bfloat16, shape: [2, 8, 64], values: non_finite, out_features: 32}
  - {dtype: bfloat16, shape: [12, 23], bias: true, values: zeros, out_features: 17}
  - {dtype: bfloat16, shape: [2, 8, 64], bias: true, values: tiny, out_features: 32}
  - {dtype: bfloat16, shape: [2, 8, 64], bias: true, values: levels, out_features: 32}
---
name: linear, long sums, crossed
api: linear
diagnosis: quick
include:
  - {dtype: float32, shape: [1, 14336], layout: sliced, values: cancelling, out_features: 16}
  - {dtype: float32, shape: [8, 4096], bias: true, layout: transposed, out_features: 24}
  - {dtype: float32, shape: [5, 2051], loss_scale: 1024, out_features: 33}
  - {dtype: float32, shape: [8, 4096], layout: offset, out_features: 24}
  - {dtype: float32, shape: [1, 14336], bias: true, values: large_mean, out_features: 16}
  - {dtype: float32, shape: [5, 2051], bias: true, values: peaked, out_features: 33}
  - {dtype: float32, shape: [1, 14336], usage: no_grad, out_features: 16}
  - {dtype: float32, shape: [8, 4096], usage: sum_backward, out_features: 24}
  - {dtype: float32, shape: [1, 14336], bias: true, gradients: input, out_features: 16}
  - {dtype: float32, shape: [5, 2051], bias: true, gradients: others, out_features: 33}
  - {dtype: float64, shape: [1, 14336], loss_scale: 1024, out_features: 16}
  - {dtype: float64, shape: [5, 2051], bias: true, layout: sliced, values: cancelling, out_features: 33}
  - {dtype: float64, shape: [8, 4096], layout: transposed, out_features: 24}
  - {dtype: float64, shape: [1, 14336], bias: true, values: peaked, out_features: 16}
  - {dtype: float64, shape: [5, 2051], layout: offset, out_features: 33}
  - {dtype: float64, shape: [8, 4096], bias: true, values: large_mean, out_features: 24}
  - {dtype: float64, shape: [1, 14336], usage: no_grad, out_features: 16}
  - {dtype: float64, shape: [1, 14336], bias: true, usage: sum_backward, out_features: 16}
  - {dtype: float64, shape: [5, 2051], bias: true, gradients: input, out_features: 33}
  - {dtype: float64, shape: [1, 14336], bias: true, gradients: others, out_features: 16}
  - {dtype: float16, shape: [8, 4096], values: large_mean, out_features: 24}
  - {dtype: float16, shape: [1, 14336], bias: true, layout: transposed, out_features: 16}
  - {dtype: float16, shape: [5, 2051], bias: true, layout: offset, values: cancelling, out_features: 33}
  - {dtype: float16, shape: [1, 14336], values: peaked, out_features: 16}
  - {dtype: float16, shape: [5, 2051], loss_scale: 1024, out_features: 33}
  - {dtype: float16, shape: [8, 4096], bias: true, layout: sliced, out_features: 24}
  - {dtype: float16, shape: [1, 14336], bias: true, usage: no_grad, out_features: 16}
  - {dtype: float16, shape: [1, 14336], usage: sum_backward, out_features: 16}
  - {dtype: float16, shape: [5, 2051], bias: true, gradients: input, out_features: 33}
  - {dtype: float16, shape: [8, 4096], bias: true, gradients: others, out_features: 24}
  - {dtype: bfloat16, shape: [5, 2051], bias: true, values: large_mean, out_features: 33}
  - {dtype: bfloat16, shape: [8, 4096], layout: sliced, out_features: 24}
  - {dtype: bfloat16, shape: [1, 14336], bias: true, layout: transposed, out_features: 16}
  - {dtype: bfloat16, shape: [5, 2051], layout: offset, values: cancelling, out_features: 33}
  - {dtype: bfloat16, shape: [8, 4096], bias: true, loss_scale: 1024, out_features: 24}
  - {dtype: bfloat16, shape: [1, 14336], values: peaked, out_features: 16}
  - {dtype: bfloat16, shape: [1, 14336], usage: no_grad, out_features: 16}
  - {dtype: bfloat16, shape: [1, 14336], usage: sum_backward, out_features: 16}
  - {dtype: bfloat16, shape: [8, 4096], bias: true, gradients: input, out_features: 24}
  - {dtype: bfloat16, shape: [5, 2051], bias: true, gradients: others, out_features: 33}
---
name: linear, tiles, crossed
api: linear
diagnosis: quick
include:
  - {dtype: float32, shape: [2, 150, 136], bias: true, layout: sliced, out_features: 260}
  - {dtype: float32, shape: [256, 128], layout: transposed, values: peaked, out_features: 384}
  - {dtype: float32, shape: [256, 128], bias: true, layout: offset, values: cancelling, out_features: 384}
  - {dtype: float32, shape: [2, 150, 136], loss_scale: 1024, values: large_mean, out_features: 260}
  - {dtype: float32, shape: [2, 150, 136], bias: true, usage: no_grad, out_features: 260}
  - {dtype: float32, shape: [256, 128], usage: sum_backward, out_features: 384}
  - {dtype: float32, shape: [256, 128], bias: true, gradients: input, out_features: 384}
  - {dtype: float32, shape: [256, 128], bias: true, gradients: others, out_features: 384}
  - {dtype: float64, shape: [2, 150, 136], layout: sliced, values: cancelling, out_features: 260}
  - {dtype: float64, shape: [256, 128], bias: true, layout: offset, values: peaked, out_features: 384}
  - {dtype: float64, shape: [256, 128], layout: transposed, values: large_mean, out_features: 384}
  - {dtype: float64, shape: [2, 150, 136], bias: true, loss_scale: 1024, out_features: 260}
  - {dtype: float64, shape: [2, 150, 136], usage: no_grad, out_features: 260}
  - {dtype: float64, shape: [256, 128], bias: true, usage: sum_backward, out_features: 384}
  - {dtype: float64, shape: [2, 150, 136], bias: true, gradients: input, out_features: 260}
  - {dtype: float64, shape: [256, 128], bias: true, gradients: others, out_features: 384}
  - {dtype: float16, shape: [256, 128], bias: true, loss_scale: 1024, values: cancelling, out_features: 384}
  - {dtype: float16, shape: [2, 150, 136], layout: sliced, out_features: 260}
  - {dtype: float16, shape: [2, 150, 136], bias: true, layout: transposed, values: peaked, out_features: 260}
  - {dtype: float16, shape: [256, 128], layout: offset, values: large_mean, out_features: 384}
  - {dtype: float16, shape: [2, 150, 136], usage: no_grad, out_features: 260}
  - {dtype: float16, shape: [256, 128], bias: true, usage: sum_backward, out_features: 384}
  - {dtype: float16, shape: [256, 128], bias: true, gradients: input, out_features: 384}
  - {dtype: float16, shape: [2, 150, 136], bias: true, gradients: others, out_features: 260}
  - {dtype: bfloat16, shape: [256, 128], bias: true, layout: offset, values: cancelling, out_features: 384}
  - {dtype: bfloat16, shape: [2, 150, 136], layout: transposed, out_features: 260}
  - {dtype: bfloat16, shape: [256, 128], layout: sliced, values: large_mean, out_features: 384}
  - {dtype: bfloat16, shape: [2, 150, 136], bias: true, loss_scale: 1024, values: peaked, out_features: 260}
  - {dtype: bfloat16, shape: [2, 150, 136], usage: no_grad, out_features: 260}
  - {dtype: bfloat16, shape: [256, 128], bias: true, usage: sum_backward, out_features: 384}
  - {dtype: bfloat16, shape: [256, 128], bias: true, gradients: input, out_features: 384}
  - {dtype: bfloat16, shape: [2, 150, 136], bias: true, gradients: others, out_features: 260}
---
name: linear, vocabulary, crossed
api: linear
diagnosis: quick
include:
  - {dtype: float32, shape: [3, 24], layout: transposed, values: peaked, out_features: 50257}
  - {dtype: float32, shape: [4, 16], bias: true, layout: sliced, values: cancelling, out_features: 32000}
  - {dtype: float32, shape: [4, 16], layout: offset, out_features: 32000}
  - {dtype: float32, shape: [3, 24], bias: true, loss_scale: 1024, values: large_mean, out_features: 50257}
  - {dtype: float32, shape: [4, 16], bias: true, usage: no_grad, out_features: 32000}
  - {dtype: float32, shape: [3, 24], bias: true, usage: sum_backward, out_features: 50257}
  - {dtype: float32, shape: [4, 16], bias: true, gradients: input, out_features: 32000}
  - {dtype: float32, shape: [3, 24], bias: true, gradients: others, out_features: 50257}
  - {dtype: float64, shape: [3, 24], bias: true, layout: offset, values: large_mean, out_features: 50257}
  - {dtype: float64, shape: [4, 16], layout: sliced, out_features: 32000}
  - {dtype: float64, shape: [3, 24], loss_scale: 1024, values: cancelling, out_features: 50257}
  - {dtype: float64, shape: [4, 16], bias: true, layout: transposed, values: peaked, out_features: 32000}
  - {dtype: float64, shape: [3, 24], bias: true, usage: no_grad, out_features: 50257}
  - {dtype: float64, shape: [3, 24], bias: true, usage: sum_backward, out_features: 50257}
  - {dtype: float64, shape: [3, 24], bias: true, gradients: input, out_features: 50257}
  - {dtype: float64, shape: [3, 24], bias: true, gradients: others, out_features: 50257}
  - {dtype: float16, shape: [3, 24], bias: true, loss_scale: 1024, out_features: 50257}
  - {dtype: float16, shape: [4, 16], layout: sliced, values: cancelling, out_features: 32000}
  - {dtype: float16, shape: [4, 16], bias: true, layout: transposed, values: peaked, out_features: 32000}
  - {dtype: float16, shape: [3, 24], layout: offset, values: large_mean, out_features: 50257}
  - {dtype: float16, shape: [3, 24], bias: true, usage: no_grad, out_features: 50257}
  - {dtype: float16, shape: [4, 16], usage: sum_backward, out_features: 32000}
  - {dtype: float16, shape: [3, 24], bias: true, gradients: input, out_features: 50257}
  - {dtype: float16, shape: [4, 16], bias: true, gradients: others, out_features: 32000}
  - {dtype: bfloat16, shape: [3, 24], layout: transposed, values: large_mean, out_features: 50257}
  - {dtype: bfloat16, shape: [4, 16], bias: true, layout: sliced, values: peaked, out_features: 32000}
  - {dtype: bfloat16, shape: [3, 24], bias: true, loss_scale: 1024, out_features: 50257}
  - {dtype: bfloat16, shape: [4, 16], layout: offset, values: cancelling, out_features: 32000}
  - {dtype: bfloat16, shape: [4, 16], usage: no_grad, out_features: 32000}
  - {dtype: bfloat16, shape: [3, 24], usage: sum_backward, out_features: 50257}
  - {dtype: bfloat16, shape: [3, 24], bias: true, gradients: input, out_features: 50257}
  - {dtype: bfloat16, shape: [4, 16], bias: true, gradients: others, out_features: 32000}
---
name: linear, many rows, crossed
api: linear
diagnosis: quick
include:
  - {dtype: float32, shape: [4100, 32], bias: true, loss_scale: 1024, out_features: 40}
  - {dtype: float32, shape: [66002, 8], layout: sliced, values: large_mean, out_features: 5}
  - {dtype: float32, shape: [4100, 32], layout: transposed, values: peaked, out_features: 40}
  - {dtype: float32, shape: [66002, 8], bias: true, layout: offset, values: cancelling, out_features: 5}
  - {dtype: float32, shape: [66002, 8], usage: no_grad, out_features: 5}
  - {dtype: float32, shape: [66002, 8], usage: sum_backward, out_features: 5}
  - {dtype: float32, shape: [4100, 32], bias: true, gradients: input, out_features: 40}
  - {dtype: float32, shape: [66002, 8], bias: true, gradients: others, out_features: 5}
  - {dtype: float64, shape: [66002, 8], layout: transposed, values: large_mean, out_features: 5}
  - {dtype: float64, shape: [4100, 32], bias: true, layout: offset, values: cancelling, out_features: 40}
  - {dtype: float64, shape: [4100, 32], loss_scale: 1024, out_features: 40}
  - {dtype: float64, shape: [66002, 8], bias: true, layout: sliced, values: peaked, out_features: 5}
  - {dtype: float64, shape: [66002, 8], usage: no_grad, out_features: 5}
  - {dtype: float64, shape: [4100, 32], bias: true, usage: sum_backward, out_features: 40}
  - {dtype: float64, shape: [66002, 8], bias: true, gradients: input, out_features: 5}
  - {dtype: float64, shape: [66002, 8], bias: true, gradients: others, out_features: 5}
  - {dtype: float16, shape: [4100, 32], layout: transposed, out_features: 40}
  - {dtype: float16, shape: [66002, 8], bias: true, loss_scale: 1024, values: large_mean, out_features: 5}
  - {dtype: float16, shape: [66002, 8], layout: sliced, values: cancelling, out_features: 5}
  - {dtype: float16, shape: [4100, 32], bias: true, layout: offset, values: peaked, out_features: 40}
  - {dtype: float16, shape: [4100, 32], bias: true, usage: no_grad, out_features: 40}
  - {dtype: float16, shape: [66002, 8], bias: true, usage: sum_backward, out_features: 5}
  - {dtype: float16, shape: [4100, 32], bias: true, gradients: input, out_features: 40}
  - {dtype: float16, shape: [66002, 8], bias: true, gradients: others, out_features: 5}
  - {dtype: bfloat16, shape: [4100, 32], bias: true, loss_scale: 1024, values: large_mean, out_features: 40}
  - {dtype: bfloat16, shape: [66002, 8], layout: transposed, out_features: 5}
  - {dtype: bfloat16, shape: [4100, 32], layout: offset, values: cancelling, out_features: 40}
  - {dtype: bfloat16, shape: [66002, 8], bias: true, layout: sliced, values: peaked, out_features: 5}
  - {dtype: bfloat16, shape: [4100, 32], usage: no_grad, out_features: 40}
  - {dtype: bfloat16, shape: [66002, 8], bias: true, usage: sum_backward, out_features: 5}
  - {dtype: bfloat16, shape: [66002, 8], bias: true, gradients: input, out_features: 5}
  - {dtype: bfloat16, shape: [4100, 32], bias: true, gradients: others, out_features: 40}
---
name: linear_cross_entropy, small, crossed
api: linear_cross_entropy
include:
  - {dtype: float32, shape: [12, 23], reduction: sum, ignore_index: 1, layout: offset, values: large_mean, classes: 29}
  - {dtype: float32, shape: [16, 32], linear_bias: true, weight: true, reduction: mean, label_smoothing: 0.1, loss_scale: 1024, classes: 64}
  - {dtype: float32, shape: [12, 23], linear_bias: true, weight: true, reduction: none, values: padded, classes: 29}
  - {dtype: float32, shape: [16, 32], reduction: none, ignore_index: 1, label_smoothing: 0.1, layout: sliced, classes: 64}
  - {dtype: float32, shape: [12, 23], reduction: mean, values: peaked, classes: 29}
  - {dtype: float32, shape: [16, 32], linear_bias: true, weight: true, reduction: sum, ignore_index: 1, layout: transposed, classes: 64}
  - {dtype: float32, shape: [12, 23], weight: true, reduction: sum, label_smoothing: 0.1, values: none_ignored, classes: 29}
  - {dtype: float32, shape: [16, 32], linear_bias: true, reduction: mean, ignore_index: 1, label_smoothing: 0.1, values: levels, classes: 64}
  - {dtype: float32, shape: [16, 32], reduction: mean, usage: no_grad, classes: 64}
  - {dtype: float32, shape: [12, 23], linear_bias: true, reduction: mean, label_smoothing: 0.1, usage: sum_backward, classes: 29}
  - {dtype: float32, shape: [12, 23], linear_bias: true, weight: true, reduction: sum, ignore_index: 1, gradients: input, classes: 29}
  - {dtype: float32, shape: [12, 23], linear_bias: true, weight: true, reduction: mean, label_smoothing: 0.1, gradients: others, classes: 29}
  - {dtype: float32, shape: [16, 32], reduction: mean, classes: 64}
  - {dtype: float32, shape: [12, 23], linear_bias: true, reduction: none, values: masked, classes: 29}
  - {dtype: float32, shape: [16, 32], linear_bias: true, reduction: sum, usage: twice, classes: 64}
  - {dtype: float32, shape: [16, 32], reduction: sum, ignore_index: 1, label_smoothing: 0.1, layout: mixed, classes: 64}
  - {dtype: float32, shape: [12, 23], linear_bias: true, weight: true, reduction: sum, values: large, classes: 29}
  - {dtype: float32, shape: [12, 23], linear_bias: true, reduction: mean, ignore_index: 1, values: very_negative, classes: 29}
  - {dtype: float32, shape: [12, 23], linear_bias: true, weight: true, reduction: mean, values: all_ignored, classes: 29}
  - {dtype: float32, shape: [12, 23], weight: true, reduction: sum, ignore_index: 1, label_smoothing: 0.1, values: zeros, classes: 29}
  - {dtype: float32, shape: [16, 32], linear_bias: true, weight: true, reduction: none, ignore_index: 1, label_smoothing: 0.1, values: zero_weights, classes: 64}
  - {dtype: float32, shape: [12, 23], linear_bias: true, reduction: none, label: soft, classes: 29}
  - {dtype: float32, shape: [12, 23], weight: true, reduction: none, label_smoothing: 0.1, label: soft, gradients: all, classes: 29}
  - {dtype: float64, shape: [16, 32], weight: true, reduction: sum, ignore_index: 1, values: peaked, classes: 64}
  - {dtype: float64, shape: [12, 23], linear_bias: true, reduction: none, label_smoothing: 0.1, values: none_ignored, classes: 29}
  - {dtype: float64, shape: [16, 32], weight: true, reduction: mean, label_smoothing: 0.1, loss_scale: 1024, classes: 64}
  - {dtype: float64, shape: [12, 23], linear_bias: true, reduction: mean, ignore_index: 1, layout: offset, values: large_mean, classes: 29}
  - {dtype: float64, shape: [16, 32], reduction: none, values: padded, classes: 64}
  - {dtype: float64, shape: [12, 23], linear_bias: true, weight: true, reduction: sum, label_smoothing: 0.1, values: levels, classes: 29}
  - {dtype: float64, shape: [16, 32], linear_bias: true, weight: true, reduction: none, ignore_index: 1, label_smoothing: 0.1, layout: transposed, classes: 64}
  - {dtype: float64, shape: [12, 23], reduction: sum, layout: sliced, classes: 29}
  - {dtype: float64, shape: [12, 23], reduction: none, usage: no_grad, classes: 29}
  - {dtype: float64, shape: [16, 32], linear_bias: true, reduction: mean, usage: sum_backward, classes: 64}
  - {dtype: float64, shape: [12, 23], weight: true, reduction: mean, ignore_index: 1, gradients: input, classes: 29}
  - {dtype: float64, shape: [12, 23], weight: true, reduction: mean, ignore_index: 1, gradients: others, classes: 29}
  - {dtype: float64, shape: [16, 32], reduction: mean, classes: 64}
  - {dtype: float64, shape: [12, 23], linear_bias: true, reduction: mean, ignore_index: 1, values: masked, classes: 29}
  - {dtype: float64, shape: [16, 32], reduction: sum, ignore_index: 1, label_smoothing: 0.1, usage: twice, classes: 64}
  - {dtype: float64, shape: [12, 23], weight: true, reduction: sum, ignore_index: 1, layout: mixed, classes: 29}
  - {dtype: float64, shape: [12, 23], linear_bias: true, weight: true, reduction: none, ignore_index: 1, label_smoothing: 0.1, values: large, classes: 29}
  - {dtype: float64, shape: [12, 23], weight: true, reduction: mean, ignore_index: 1, label_smoothing: 0.1, values: very_negative, classes: 29}
  - {dtype: float64, shape: [16, 32], linear_bias: true, weight: true, reduction: mean, label_smoothing: 0.1, values: all_ignored, classes: 64}
  - {dtype: float64, shape: [12, 23], reduction: sum, ignore_index: 1, values: zeros, classes: 29}
  - {dtype: float64, shape: [16, 32], linear_bias: true, weight: true, reduction: mean, ignore_index: 1, values: zero_weights, classes: 64}
  - {dtype: float64, shape: [12, 23], weight: true, reduction: none, label_smoothing: 0.1, label: soft, classes: 29}
  - {dtype: float64, shape: [12, 23], weight: true, reduction: none, label: soft, gradients: all, classes: 29}
  - {dtype: float16, shape: [12, 23], weight: true, reduction: none, label_smoothing: 0.1, values: padded, classes: 29}
  - {dtype: float16, shape: [16, 32], linear_bias: true, reduction: sum, ignore_index: 1, values: levels, classes: 64}
  - {dtype: float16, shape: [16, 32], weight: true, reduction: mean, ignore_index: 1, label_smoothing: 0.1, layout: sliced, classes: 64}
  - {dtype: float16, shape: [12, 23], linear_bias: true, reduction: mean, values: peaked, classes: 29}
  - {dtype: float16, shape: [12, 23], linear_bias: true, weight: true, reduction: sum, ignore_index: 1, label_smoothing: 0.1, layout: offset, classes: 29}
  - {dtype: float16, shape: [16, 32], reduction: none, ignore_index: 1, loss_scale: 1024, classes: 64}
  - {dtype: float16, shape: [16, 32], reduction: sum, label_smoothing: 0.1, layout: transposed, values: large_mean, classes: 64}
  - {dtype: float16, shape: [16, 32], linear_bias: true, weight: true, reduction: none, values: none_ignored, classes: 64}
  - {dtype: float16, shape: [12, 23], weight: true, reduction: mean, ignore_index: 1, usage: no_grad, classes: 29}
  - {dtype: float16, shape: [12, 23], weight: true, reduction: none, usage: sum_backward, classes: 29}
  - {dtype: float16, shape: [12, 23], linear_bias: true, reduction: none, ignore_index: 1, gradients: input, classes: 29}
  - {dtype: float16, shape: [16, 32], linear_bias: true, weight: true, reduction: sum, ignore_index: 1, gradients: others, classes: 64}
  - {dtype: float16, shape: [12, 23], reduction: mean, classes: 29}
  - {dtype: float16, shape: [16, 32], linear_bias: true, reduction: sum, ignore_index: 1, values: masked, classes: 64}
  - {dtype: float16, shape: [16, 32], linear_bias: true, weight: true, reduction: none, usage: twice, classes: 64}
  - {dtype: float16, shape: [16, 32], reduction: mean, ignore_index: 1, label_smoothing: 0.1, layout: mixed, classes: 64}
  - {dtype: float16, shape: [12, 23], weight: true, reduction: mean, ignore_index: 1, label_smoothing: 0.1, values: large, classes: 29}
  - {dtype: float16, shape: [12, 23], linear_bias: true, weight: true, reduction: none, values: very_negative, classes: 29}
  - {dtype: float16, shape: [16, 32], linear_bias: true, weight: true, reduction: mean, ignore_index: 1, values: all_ignored, classes: 64}
  - {dtype: float16, shape: [12, 23], reduction: mean, values: zeros, classes: 29}
  - {dtype: float16, shape: [12, 23], linear_bias: true, weight: true, reduction: sum, label_smoothing: 0.1, values: zero_weights, classes: 29}
  - {dtype: float16, shape: [12, 23], linear_bias: true, weight: true, reduction: sum, label_smoothing: 0.1, label: soft, classes: 29}
  - {dtype: float16, shape: [12, 23], weight: true, reduction: mean, label: soft, gradients: all, classes: 29}
  - {dtype: bfloat16, shape: [12, 23], weight: true, reduction: none, ignore_index: 1, layout: offset, classes: 29}
  - {dtype: bfloat16, shape: [16, 32], linear_bias: true, reduction: sum, label_smoothing: 0.1, values: levels, classes: 64}
  - {dtype: bfloat16, shape: [12, 23], linear_bias: true, weight: true, reduction: mean, layout: transposed, values: large_mean, classes: 29}
  - {dtype: bfloat16, shape: [16, 32], reduction: mean, ignore_index: 1, label_smoothing: 0.1, layout: sliced, classes: 64}
  - {dtype: bfloat16, shape: [16, 32], weight: true, reduction: sum, ignore_index: 1, values: padded, classes: 64}
  - {dtype: bfloat16, shape: [12, 23], linear_bias: true, reduction: none, label_smoothing: 0.1, values: none_ignored, classes: 29}
  - {dtype: bfloat16, shape: [16, 32], reduction: none, values: peaked, classes: 64}
  - {dtype: bfloat16, shape: [12, 23], linear_bias: true, weight: true, reduction: sum, ignore_index: 1, label_smoothing: 0.1, loss_scale: 1024, classes: 29}
  - {dtype: bfloat16, shape: [12, 23], weight: true, reduction: none, usage: no_grad, classes: 29}
  - {dtype: bfloat16, shape: [12, 23], linear_bias: true, reduction: none, usage: sum_backward, classes: 29}
  - {dtype: bfloat16, shape: [16, 32], linear_bias: true, reduction: mean, ignore_index: 1, gradients: input, classes: 64}
  - {dtype: bfloat16, shape: [16, 32], reduction: mean, ignore_index: 1, gradients: others, classes: 64}
  - {dtype: bfloat16, shape: [12, 23], reduction: mean, classes: 29}
  - {dtype: bfloat16, shape: [16, 32], linear_bias: true, reduction: mean, ignore_index: 1, values: masked, classes: 64}
  - {dtype: bfloat16, shape: [16, 32], linear_bias: true, reduction: none, usage: twice, classes: 64}
  - {dtype: bfloat16, shape: [12, 23], weight: true, reduction: mean, layout: mixed, classes: 29}
  - {dtype: bfloat16, shape: [16, 32], linear_bias: true, reduction: mean, values: large, classes: 64}
  - {dtype: bfloat16, shape: [12, 23], linear_bias: true, reduction: sum, ignore_index: 1, label_smoothing: 0.1, values: very_negative, classes: 29}
  - {dtype: bfloat16, shape: [16, 32], linear_bias: true, reduction: sum, ignore_index: 1, label_smoothing: 0.1, values: all_ignored, classes: 64}
  - {dtype: bfloat16, shape: [16, 32], weight: true, reduction: sum, values: zeros, classes: 64}
  - {dtype: bfloat16, shape: [12, 23], linear_bias: true, weight: true, reduction: mean, values: zero_weights, classes: 29}
  - {dtype: bfloat16, shape: [12, 23], linear_bias: true, weight: true, reduction: none, label: soft, classes: 29}
  - {dtype: bfloat16, shape: [12, 23], weight: true, reduction: none, label: soft, gradients: all, classes: 29}
---
name: linear_cross_entropy, thousands, crossed
api: linear_cross_entropy
diagnosis: quick
include:
  - {dtype: float32, shape: [33, 64], linear_bias: true, weight: true, reduction: sum, ignore_index: 1, values: levels, classes: 2051}
  - {dtype: float32, shape: [64, 32], reduction: mean, label_smoothing: 0.1, values: none_ignored, classes: 4096}
  - {dtype: float32, shape: [9, 2056], weight: true, reduction: none, ignore_index: 1, label_smoothing: 0.1, values: peaked, classes: 300}
  - {dtype: float32, shape: [9, 2056], linear_bias: true, reduction: none, loss_scale: 1024, classes: 300}
  - {dtype: float32, shape: [33, 64], reduction: sum, label_smoothing: 0.1, values: padded, classes: 2051}
  - {dtype: float32, shape: [64, 32], linear_bias: true, weight: true, reduction: mean, ignore_index: 1, values: large_mean, classes: 4096}
  - {dtype: float32, shape: [64, 32], reduction: none, ignore_index: 1, layout: sliced, classes: 4096}
  - {dtype: float32, shape: [33, 64], linear_bias: true, weight: true, reduction: none, label_smoothing: 0.1, layout: offset, classes: 2051}
  - {dtype: float32, shape: [9, 2056], linear_bias: true, reduction: sum, ignore_index: 1, classes: 300}
  - {dtype: float32, shape: [64, 32], weight: true, reduction: sum, ignore_index: 1, label_smoothing: 0.1, classes: 4096}
  - {dtype: float32, shape: [33, 64], weight: true, reduction: mean, ignore_index: 1, label_smoothing: 0.1, layout: transposed, classes: 2051}
  - {dtype: float32, shape: [9, 2056], reduction: mean, ignore_index: 1, label_smoothing: 0.1, classes: 300}
  - {dtype: float32, shape: [33, 64], linear_bias: true, reduction: sum, ignore_index: 1, label_smoothing: 0.1, usage: no_grad, classes: 2051}
  - {dtype: float32, shape: [64, 32], linear_bias: true, weight: true, reduction: none, usage: sum_backward, classes: 4096}
  - {dtype: float32, shape: [9, 2056], linear_bias: true, weight: true, reduction: none, ignore_index: 1, gradients: input, classes: 300}
  - {dtype: float32, shape: [33, 64], reduction: sum, ignore_index: 1, gradients: others, classes: 2051}
  - {dtype: float32, shape: [33, 64], reduction: mean, classes: 2051}
  - {dtype: float32, shape: [33, 64], linear_bias: true, reduction: sum, ignore_index: 1, values: masked, classes: 2051}
  - {dtype: float64, shape: [9, 2056], linear_bias: true, reduction: sum, values: peaked, classes: 300}
  - {dtype: float64, shape: [33, 64], weight: true, reduction: mean, ignore_index: 1, label_smoothing: 0.1, layout: offset, classes: 2051}
  - {dtype: float64, shape: [64, 32], reduction: none, ignore_index: 1, values: none_ignored, classes: 4096}
  - {dtype: float64, shape: [64, 32], linear_bias: true, weight: true, reduction: none, label_smoothing: 0.1, values: large_mean, classes: 4096}
  - {dtype: float64, shape: [9, 2056], weight: true, reduction: sum, ignore_index: 1, label_smoothing: 0.1, classes: 300}
  - {dtype: float64, shape: [33, 64], linear_bias: true, reduction: mean, classes: 2051}
  - {dtype: float64, shape: [9, 2056], weight: true, reduction: none, loss_scale: 1024, classes: 300}
  - {dtype: float64, shape: [33, 64], linear_bias: true, reduction: none, ignore_index: 1, label_smoothing: 0.1, layout: transposed, classes: 2051}
  - {dtype: float64, shape: [64, 32], linear_bias: true, reduction: sum, classes: 4096}
  - {dtype: float64, shape: [64, 32], linear_bias: true, weight: true, reduction: mean, ignore_index: 1, values: padded, classes: 4096}
  - {dtype: float64, shape: [9, 2056], weight: true, reduction: mean, ignore_index: 1, label_smoothing: 0.1, layout: sliced, classes: 300}
  - {dtype: float64, shape: [33, 64], weight: true, reduction: sum, label_smoothing: 0.1, values: levels, classes: 2051}
  - {dtype: float64, shape: [64, 32], weight: true, reduction: none, ignore_index: 1, usage: no_grad, classes: 4096}
  - {dtype: float64, shape: [64, 32], linear_bias: true, reduction: sum, ignore_index: 1, label_smoothing: 0.1, usage: sum_backward, classes: 4096}
  - {dtype: float64, shape: [64, 32], linear_bias: true, weight: true, reduction: none, label_smoothing: 0.1, gradients: input, classes: 4096}
  - {dtype: float64, shape: [9, 2056], linear_bias: true, reduction: none, label_smoothing: 0.1, gradients: others, classes: 300}
  - {dtype: float64, shape: [33, 64], reduction: mean, classes: 2051}
  - {dtype: float64, shape: [33, 64], linear_bias: true, weight: true, reduction: none, ignore_index: 1, values: masked, classes: 2051}
  - {dtype: float16, shape: [64, 32], reduction: none, ignore_index: 1, values: levels, classes: 4096}
  - {dtype: float16, shape: [9, 2056], linear_bias: true, weight: true, reduction: mean, label_smoothing: 0.1, values: padded, classes: 300}
  - {dtype: float16, shape: [33, 64], reduction: sum, label_smoothing: 0.1, values: none_ignored, classes: 2051}
  - {dtype: float16, shape: [33, 64], linear_bias: true, weight: true, reduction: sum, ignore_index: 1, classes: 2051}
  - {dtype: float16, shape: [64, 32], linear_bias: true, weight: true, reduction: none, label_smoothing: 0.1, layout: sliced, classes: 4096}
  - {dtype: float16, shape: [9, 2056], reduction: mean, ignore_index: 1, classes: 300}
  - {dtype: float16, shape: [33, 64], weight: true, reduction: none, values: large_mean, classes: 2051}
  - {dtype: float16, shape: [9, 2056], linear_bias: true, reduction: sum, ignore_index: 1, label_smoothing: 0.1, layout: transposed, classes: 300}
  - {dtype: float16, shape: [64, 32], weight: true, reduction: sum, ignore_index: 1, layout: offset, classes: 4096}
  - {dtype: float16, shape: [9, 2056], weight: true, reduction: none, ignore_index: 1, loss_scale: 1024, classes: 300}
  - {dtype: float16, shape: [33, 64], linear_bias: true, weight: true, reduction: mean, ignore_index: 1, classes: 2051}
  - {dtype: float16, shape: [64, 32], weight: true, reduction: mean, ignore_index: 1, values: peaked, classes: 4096}
  - {dtype: float16, shape: [9, 2056], linear_bias: true, weight: true, reduction: sum, ignore_index: 1, label_smoothing: 0.1, usage: no_grad, classes: 300}
  - {dtype: float16, shape: [33, 64], weight: true, reduction: none, usage: sum_backward, classes: 2051}
  - {dtype: float16, shape: [9, 2056], weight: true, reduction: sum, label_smoothing: 0.1, gradients: input, classes: 300}
  - {dtype: float16, shape: [33, 64], weight: true, reduction: sum, gradients: others, classes: 2051}
  - {dtype: float16, shape: [64, 32], reduction: mean, classes: 4096}
  - {dtype: float16, shape: [64, 32], linear_bias: true, weight: true, reduction: mean, ignore_index: 1, values: masked, classes: 4096}
  - {dtype: bfloat16, shape: [64, 32], reduction: none, label_smoothing: 0.1, classes: 4096}
  - {dtype: bfloat16, shape: [33, 64], linear_bias: true, weight: true, reduction: mean, ignore_index: 1, layout: transposed, classes: 2051}
  - {dtype: bfloat16, shape: [9, 2056], linear_bias: true, reduction: sum, layout: offset, classes: 300}
  - {dtype: bfloat16, shape: [9, 2056], weight: true, reduction: sum, ignore_index: 1, label_smoothing: 0.1, values: large_mean, classes: 300}
  - {dtype: bfloat16, shape: [64, 32], linear_bias: true, weight: true, reduction: none, ignore_index: 1, values: peaked, classes: 4096}
  - {dtype: bfloat16, shape: [33, 64], reduction: mean, label_smoothing: 0.1, loss_scale: 1024, classes: 2051}
  - {dtype: bfloat16, shape: [9, 2056], linear_bias: true, weight: true, reduction: none, label_smoothing: 0.1, classes: 300}
  - {dtype: bfloat16, shape: [33, 64], reduction: none, ignore_index: 1, values: none_ignored, classes: 2051}
  - {dtype: bfloat16, shape: [9, 2056], linear_bias: true, weight: true, reduction: mean, label_smoothing: 0.1, layout: sliced, classes: 300}
  - {dtype: bfloat16, shape: [64, 32], weight: true, reduction: sum, label_smoothing: 0.1, classes: 4096}
  - {dtype: bfloat16, shape: [33, 64], linear_bias: true, reduction: sum, ignore_index: 1, label_smoothing: 0.1, values: padded, classes: 2051}
  - {dtype: bfloat16, shape: [64, 32], linear_bias: true, reduction: mean, values: levels, classes: 4096}
  - {dtype: bfloat16, shape: [33, 64], linear_bias: true, weight: true, reduction: none, usage: no_grad, classes: 2051}
  - {dtype: bfloat16, shape: [64, 32], linear_bias: true, weight: true, reduction: none, ignore_index: 1, label_smoothing: 0.1, usage: sum_backward, classes: 4096}
  - {dtype: bfloat16, shape: [33, 64], linear_bias: true, reduction: mean, ignore_index: 1, label_smoothing: 0.1, gradients: input, classes: 2051}
  - {dtype: bfloat16, shape: [33, 64], weight: true, reduction: mean, ignore_index: 1, label_smoothing: 0.1, gradients: others, classes: 2051}
  - {dtype: bfloat16, shape: [9, 2056], reduction: mean, classes: 300}
  - {dtype: bfloat16, shape: [9, 2056], linear_bias: true, weight: true, reduction: mean, values: masked, classes: 300}
---
name: linear_cross_entropy, vocabulary, crossed
api: linear_cross_entropy
diagnosis: quick
include:
  - {dtype: float32, shape: [6, 16], linear_bias: true, reduction: none, ignore_index: 1, label_smoothing: 0.1, values: peaked, classes: 32000}
  - {dtype: float32, shape: [5, 16], weight: true, reduction: mean, classes: 50257}
  - {dtype: float32, shape: [3, 8], linear_bias: true, weight: true, reduction: sum, label_smoothing: 0.1, layout: sliced, classes: 151936}
  - {dtype: float32, shape: [3, 8], reduction: sum, ignore_index: 1, classes: 151936}
  - {dtype: float32, shape: [5, 16], linear_bias: true, reduction: mean, ignore_index: 1, label_smoothing: 0.1, values: padded, classes: 50257}
  - {dtype: float32, shape: [6, 16], weight: true, reduction: none, classes: 32000}
  - {dtype: float32, shape: [6, 16], reduction: mean, label_smoothing: 0.1, loss_scale: 1024, classes: 32000}
  - {dtype: float32, shape: [6, 16], linear_bias: true, weight: true, reduction: sum, ignore_index: 1, layout: transposed, classes: 32000}
  - {dtype: float32, shape: [5, 16], weight: true, reduction: none, ignore_index: 1, label_smoothing: 0.1, values: none_ignored, classes: 50257}
  - {dtype: float32, shape: [3, 8], weight: true, reduction: none, label_smoothing: 0.1, values: large_mean, classes: 151936}
  - {dtype: float32, shape: [3, 8], weight: true, reduction: mean, label_smoothing: 0.1, values: levels, classes: 151936}
  - {dtype: float32, shape: [5, 16], reduction: sum, ignore_index: 1, label_smoothing: 0.1, layout: offset, classes: 50257}
  - {dtype: float32, shape: [3, 8], linear_bias: true, weight: true, reduction: none, usage: no_grad, classes: 151936}
  - {dtype: float32, shape: [6, 16], weight: true, reduction: none, label_smoothing: 0.1, usage: sum_backward, classes: 32000}
  - {dtype: float32, shape: [5, 16], weight: true, reduction: mean, label_smoothing: 0.1, gradients: input, classes: 50257}
  - {dtype: float32, shape: [3, 8], reduction: sum, gradients: others, classes: 151936}
  - {dtype: float32, shape: [6, 16], reduction: mean, classes: 32000}
  - {dtype: float32, shape: [3, 8], linear_bias: true, weight: true, reduction: mean, ignore_index: 1, values: masked, classes: 151936}
  - {dtype: float64, shape: [6, 16], reduction: none, label_smoothing: 0.1, values: large_mean, classes: 32000}
  - {dtype: float64, shape: [3, 8], linear_bias: true, weight: true, reduction: mean, ignore_index: 1, values: padded, classes: 151936}
  - {dtype: float64, shape: [5, 16], reduction: sum, ignore_index: 1, layout: offset, classes: 50257}
  - {dtype: float64, shape: [5, 16], linear_bias: true, weight: true, reduction: sum, label_smoothing: 0.1, classes: 50257}
  - {dtype: float64, shape: [3, 8], reduction: mean, label_smoothing: 0.1, classes: 151936}
  - {dtype: float64, shape: [6, 16], linear_bias: true, weight: true, reduction: none, ignore_index: 1, layout: transposed, classes: 32000}
  - {dtype: float64, shape: [5, 16], weight: true, reduction: mean, ignore_index: 1, label_smoothing: 0.1, classes: 50257}
  - {dtype: float64, shape: [6, 16], linear_bias: true, reduction: mean, values: levels, classes: 32000}
  - {dtype: float64, shape: [3, 8], linear_bias: true, reduction: sum, label_smoothing: 0.1, values: none_ignored, classes: 151936}
  - {dtype: float64, shape: [3, 8], weight: true, reduction: none, label_smoothing: 0.1, layout: sliced, classes: 151936}
  - {dtype: float64, shape: [5, 16], reduction: none, ignore_index: 1, loss_scale: 1024, classes: 50257}
  - {dtype: float64, shape: [6, 16], reduction: sum, ignore_index: 1, values: peaked, classes: 32000}
  - {dtype: float64, shape: [6, 16], linear_bias: true, reduction: sum, ignore_index: 1, label_smoothing: 0.1, usage: no_grad, classes: 32000}
  - {dtype: float64, shape: [3, 8], linear_bias: true, reduction: mean, ignore_index: 1, label_smoothing: 0.1, usage: sum_backward, classes: 151936}
  - {dtype: float64, shape: [3, 8], reduction: mean, gradients: input, classes: 151936}
  - {dtype: float64, shape: [3, 8], reduction: mean, ignore_index: 1, gradients: others, classes: 151936}
  - {dtype: float64, shape: [3, 8], reduction: mean, classes: 151936}
  - {dtype: float64, shape: [5, 16], linear_bias: true, reduction: sum, ignore_index: 1, values: masked, classes: 50257}
  - {dtype: float16, shape: [5, 16], weight: true, reduction: mean, label_smoothing: 0.1, layout: sliced, classes: 50257}
  - {dtype: float16, shape: [6, 16], linear_bias: true, reduction: sum, ignore_index: 1, layout: offset, classes: 32000}
  - {dtype: float16, shape: [3, 8], linear_bias: true, weight: true, reduction: none, ignore_index: 1, label_smoothing: 0.1, loss_scale: 1024, classes: 151936}
  - {dtype: float16, shape: [3, 8], reduction: none, values: padded, classes: 151936}
  - {dtype: float16, shape: [6, 16], weight: true, reduction: sum, label_smoothing: 0.1, values: large_mean, classes: 32000}
  - {dtype: float16, shape: [5, 16], linear_bias: true, reduction: mean, ignore_index: 1, layout: transposed, classes: 50257}
  - {dtype: float16, shape: [3, 8], weight: true, reduction: mean, ignore_index: 1, classes: 151936}
  - {dtype: float16, shape: [6, 16], linear_bias: true, reduction: none, label_smoothing: 0.1, values: none_ignored, classes: 32000}
  - {dtype: float16, shape: [5, 16], weight: true, reduction: sum, ignore_index: 1, label_smoothing: 0.1, classes: 50257}
  - {dtype: float16, shape: [3, 8], weight: true, reduction: sum, classes: 151936}
  - {dtype: float16, shape: [6, 16], linear_bias: true, weight: true, reduction: mean, ignore_index: 1, values: levels, classes: 32000}
  - {dtype: float16, shape: [5, 16], reduction: none, label_smoothing: 0.1, values: peaked, classes: 50257}
  - {dtype: float16, shape: [5, 16], linear_bias: true, reduction: mean, label_smoothing: 0.1, usage: no_grad, classes: 50257}
  - {dtype: float16, shape: [5, 16], weight: true, reduction: none, ignore_index: 1, label_smoothing: 0.1, usage: sum_backward, classes: 50257}
  - {dtype: float16, shape: [3, 8], linear_bias: true, weight: true, reduction: none, gradients: input, classes: 151936}
  - {dtype: float16, shape: [3, 8], linear_bias: true, reduction: mean, ignore_index: 1, label_smoothing: 0.1, gradients: others, classes: 151936}
  - {dtype: float16, shape: [3, 8], reduction: mean, classes: 151936}
  - {dtype: float16, shape: [3, 8], linear_bias: true, weight: true, reduction: sum, ignore_index: 1, values: masked, classes: 151936}
  - {dtype: bfloat16, shape: [3, 8], reduction: mean, ignore_index: 1, label_smoothing: 0.1, layout: transposed, classes: 151936}
  - {dtype: bfloat16, shape: [6, 16], linear_bias: true, weight: true, reduction: none, layout: offset, classes: 32000}
  - {dtype: bfloat16, shape: [5, 16], reduction: sum, values: padded, classes: 50257}
  - {dtype: bfloat16, shape: [5, 16], linear_bias: true, weight: true, reduction: sum, ignore_index: 1, label_smoothing: 0.1, values: large_mean, classes: 50257}
  - {dtype: bfloat16, shape: [6, 16], reduction: none, ignore_index: 1, label_smoothing: 0.1, layout: sliced, classes: 32000}
  - {dtype: bfloat16, shape: [3, 8], linear_bias: true, weight: true, reduction: mean, classes: 151936}
  - {dtype: bfloat16, shape: [3, 8], weight: true, reduction: none, label_smoothing: 0.1, loss_scale: 1024, classes: 151936}
  - {dtype: bfloat16, shape: [6, 16], linear_bias: true, reduction: sum, ignore_index: 1, values: levels, classes: 32000}
  - {dtype: bfloat16, shape: [3, 8], reduction: sum, classes: 151936}
  - {dtype: bfloat16, shape: [6, 16], linear_bias: true, weight: true, reduction: mean, ignore_index: 1, values: none_ignored, classes: 32000}
  - {dtype: bfloat16, shape: [5, 16], linear_bias: true, reduction: mean, ignore_index: 1, label_smoothing: 0.1, classes: 50257}
  - {dtype: bfloat16, shape: [5, 16], reduction: none, ignore_index: 1, label_smoothing: 0.1, values: peaked, classes: 50257}
  - {dtype: bfloat16, shape: [5, 16], reduction: none, ignore_index: 1, label_smoothing: 0.1, usage: no_grad, classes: 50257}
  - {dtype: bfloat16, shape: [6, 16], linear_bias: true, reduction: none, label_smoothing: 0.1, usage: sum_backward, classes: 32000}
  - {dtype: bfloat16, shape: [5, 16], reduction: none, ignore_index: 1, label_smoothing: 0.1, gradients: input, classes: 50257}
  - {dtype: bfloat16, shape: [3, 8], weight: true, reduction: mean, ignore_index: 1, label_smoothing: 0.1, gradients: others, classes: 151936}
  - {dtype: bfloat16, shape: [5, 16], reduction: mean, classes: 50257}
  - {dtype: bfloat16, shape: [3, 8], linear_bias: true, weight: true, reduction: none, values: masked, classes: 151936}
---
name: linear_cross_entropy, many rows, crossed
api: linear_cross_entropy
diagnosis: quick
include:
  - {dtype: float32, shape: [4100, 16], linear_bias: true, weight: true, reduction: mean, values: large_mean, classes: 130}
  - {dtype: float32, shape: [66002, 8], reduction: none, ignore_index: 1, label_smoothing: 0.1, layout: offset, classes: 5}
  - {dtype: float32, shape: [2064, 32], linear_bias: true, weight: true, reduction: sum, ignore_index: 1, label_smoothing: 0.1, classes: 256}
  - {dtype: float32, shape: [2064, 32], reduction: sum, loss_scale: 1024, classes: 256}
  - {dtype: float32, shape: [66002, 8], linear_bias: true, weight: true, reduction: none, classes: 5}
  - {dtype: float32, shape: [4100, 16], reduction: mean, ignore_index: 1, label_smoothing: 0.1, layout: sliced, classes: 130}
  - {dtype: float32, shape: [66002, 8], weight: true, reduction: mean, label_smoothing: 0.1, values: levels, classes: 5}
  - {dtype: float32, shape: [66002, 8], linear_bias: true, reduction: sum, ignore_index: 1, values: peaked, classes: 5}
  - {dtype: float32, shape: [2064, 32], weight: true, reduction: none, layout: transposed, classes: 256}
  - {dtype: float32, shape: [4100, 16], linear_bias: true, reduction: none, ignore_index: 1, label_smoothing: 0.1, classes: 130}
  - {dtype: float32, shape: [4100, 16], linear_bias: true, weight: true, reduction: sum, values: none_ignored, classes: 130}
  - {dtype: float32, shape: [2064, 32], reduction: mean, label_smoothing: 0.1, values: padded, classes: 256}
  - {dtype: float32, shape: [4100, 16], linear_bias: true, reduction: sum, usage: no_grad, classes: 130}
  - {dtype: float32, shape: [66002, 8], weight: true, reduction: mean, label_smoothing: 0.1, usage: sum_backward, classes: 5}
  - {dtype: float32, shape: [66002, 8], linear_bias: true, weight: true, reduction: none, ignore_index: 1, gradients: input, classes: 5}
  - {dtype: float32, shape: [2064, 32], linear_bias: true, reduction: sum, label_smoothing: 0.1, gradients: others, classes: 256}
  - {dtype: float32, shape: [2064, 32], reduction: mean, classes: 256}
  - {dtype: float32, shape: [66002, 8], linear_bias: true, reduction: none, ignore_index: 1, values: masked, classes: 5}
  - {dtype: float64, shape: [66002, 8], reduction: none, label_smoothing: 0.1, values: padded, classes: 5}
  - {dtype: float64, shape: [4100, 16], linear_bias: true, weight: true, reduction: mean, ignore_index: 1, layout: offset, classes: 130}
  - {dtype: float64, shape: [2064, 32], weight: true, reduction: sum, classes: 256}
  - {dtype: float64, shape: [2064, 32], linear_bias: true, reduction: sum, ignore_index: 1, label_smoothing: 0.1, values: none_ignored, classes: 256}
  - {dtype: float64, shape: [66002, 8], linear_bias: true, weight: true, reduction: none, ignore_index: 1, layout: sliced, classes: 5}
  - {dtype: float64, shape: [4100, 16], reduction: mean, label_smoothing: 0.1, classes: 130}
  - {dtype: float64, shape: [2064, 32], reduction: none, ignore_index: 1, layout: transposed, classes: 256}
  - {dtype: float64, shape: [4100, 16], linear_bias: true, weight: true, reduction: sum, label_smoothing: 0.1, values: levels, classes: 130}
  - {dtype: float64, shape: [66002, 8], weight: true, reduction: mean, values: peaked, classes: 5}
  - {dtype: float64, shape: [2064, 32], linear_bias: true, weight: true, reduction: mean, loss_scale: 1024, classes: 256}
  - {dtype: float64, shape: [66002, 8], linear_bias: true, reduction: sum, ignore_index: 1, label_smoothing: 0.1, values: large_mean, classes: 5}
  - {dtype: float64, shape: [4100, 16], linear_bias: true, weight: true, reduction: none, classes: 130}
  - {dtype: float64, shape: [2064, 32], weight: true, reduction: mean, label_smoothing: 0.1, usage: no_grad, classes: 256}
  - {dtype: float64, shape: [2064, 32], reduction: none, ignore_index: 1, label_smoothing: 0.1, usage: sum_backward, classes: 256}
  - {dtype: float64, shape: [66002, 8], weight: true, reduction: mean, label_smoothing: 0.1, gradients: input, classes: 5}
  - {dtype: float64, shape: [4100, 16], linear_bias: true, reduction: sum, label_smoothing: 0.1, gradients: others, classes: 130}
  - {dtype: float64, shape: [4100, 16], reduction: mean, classes: 130}
  - {dtype: float64, shape: [2064, 32], linear_bias: true, weight: true, reduction: mean, ignore_index: 1, values: masked, classes: 256}
  - {dtype: float16, shape: [66002, 8], linear_bias: true, weight: true, reduction: none, ignore_index: 1, label_smoothing: 0.1, loss_scale: 1024, classes: 5}
  - {dtype: float16, shape: [2064, 32], reduction: mean, layout: sliced, classes: 256}
  - {dtype: float16, shape: [4100, 16], linear_bias: true, weight: true, reduction: sum, classes: 130}
  - {dtype: float16, shape: [4100, 16], reduction: sum, ignore_index: 1, label_smoothing: 0.1, classes: 130}
  - {dtype: float16, shape: [66002, 8], reduction: none, layout: offset, classes: 5}
  - {dtype: float16, shape: [2064, 32], linear_bias: true, weight: true, reduction: mean, ignore_index: 1, label_smoothing: 0.1, values: large_mean, classes: 256}
  - {dtype: float16, shape: [4100, 16], linear_bias: true, reduction: mean, label_smoothing: 0.1, values: levels, classes: 130}
  - {dtype: float16, shape: [4100, 16], weight: true, reduction: none, ignore_index: 1, classes: 130}
  - {dtype: float16, shape: [2064, 32], linear_bias: true, weight: true, reduction: sum, ignore_index: 1, values: padded, classes: 256}
  - {dtype: float16, shape: [66002, 8], weight: true, reduction: mean, label_smoothing: 0.1, values: none_ignored, classes: 5}
  - {dtype: float16, shape: [66002, 8], weight: true, reduction: sum, ignore_index: 1, label_smoothing: 0.1, layout: transposed, classes: 5}
  - {dtype: float16, shape: [2064, 32], linear_bias: true, weight: true, reduction: none, values: peaked, classes: 256}
  - {dtype: float16, shape: [2064, 32], weight: true, reduction: mean, ignore_index: 1, label_smoothing: 0.1, usage: no_grad, classes: 256}
  - {dtype: float16, shape: [2064, 32], weight: true, reduction: sum, usage: sum_backward, classes: 256}
  - {dtype: float16, shape: [66002, 8], linear_bias: true, reduction: mean, ignore_index: 1, gradients: input, classes: 5}
  - {dtype: float16, shape: [66002, 8], reduction: none, label_smoothing: 0.1, gradients: others, classes: 5}
  - {dtype: float16, shape: [2064, 32], reduction: mean, classes: 256}
  - {dtype: float16, shape: [66002, 8], linear_bias: true, weight: true, reduction: sum, values: masked, classes: 5}
  - {dtype: bfloat16, shape: [66002, 8], reduction: sum, ignore_index: 1, label_smoothing: 0.1, loss_scale: 1024, classes: 5}
  - {dtype: bfloat16, shape: [2064, 32], linear_bias: true, weight: true, reduction: none, values: large_mean, classes: 256}
  - {dtype: bfloat16, shape: [4100, 16], weight: true, reduction: mean, ignore_index: 1, classes: 130}
  - {dtype: bfloat16, shape: [4100, 16], linear_bias: true, reduction: mean, label_smoothing: 0.1, values: none_ignored, classes: 130}
  - {dtype: bfloat16, shape: [66002, 8], linear_bias: true, weight: true, reduction: sum, classes: 5}
  - {dtype: bfloat16, shape: [2064, 32], reduction: none, ignore_index: 1, label_smoothing: 0.1, layout: transposed, classes: 256}
  - {dtype: bfloat16, shape: [66002, 8], linear_bias: true, reduction: none, ignore_index: 1, values: levels, classes: 5}
  - {dtype: bfloat16, shape: [66002, 8], weight: true, reduction: mean, label_smoothing: 0.1, values: peaked, classes: 5}
  - {dtype: bfloat16, shape: [4100, 16], linear_bias: true, reduction: none, ignore_index: 1, classes: 130}
  - {dtype: bfloat16, shape: [2064, 32], linear_bias: true, weight: true, reduction: mean, label_smoothing: 0.1, layout: offset, classes: 256}
  - {dtype: bfloat16, shape: [2064, 32], reduction: sum, ignore_index: 1, label_smoothing: 0.1, layout: sliced, classes: 256}
  - {dtype: bfloat16, shape: [4100, 16], weight: true, reduction: sum, ignore_index: 1, label_smoothing: 0.1, values: padded, classes: 130}
  - {dtype: bfloat16, shape: [2064, 32], linear_bias: true, reduction: sum, ignore_index: 1, usage: no_grad, classes: 256}
  - {dtype: bfloat16, shape: [4100, 16], weight: true, reduction: none, usage: sum_backward, classes: 130}
  - {dtype: bfloat16, shape: [66002, 8], linear_bias: true, weight: true, reduction: none, ignore_index: 1, label_smoothing: 0.1, gradients: input, classes: 5}
  - {dtype: bfloat16, shape: [66002, 8], linear_bias: true, reduction: sum, ignore_index: 1, label_smoothing: 0.1, gradients: others, classes: 5}
  - {dtype: bfloat16, shape: [4100, 16], reduction: mean, classes: 130}
  - {dtype: bfloat16, shape: [66002, 8], linear_bias: true, reduction: sum, ignore_index: 1, values: masked, classes: 5}
---
name: scaled_dot_product_attention, small, crossed
api: scaled_dot_product_attention
include:
  - {dtype: float32, shape: [2, 4, 16, 64], mask: additive, key_heads: 2, layout: sliced, mask_shape: full, keys: 16}
  - {dtype: float32, shape: [2, 4, 13, 24], mask: boolean, scale: 0.3, value_width: 40, mask_shape: full, keys: 23}
  - {dtype: float32, shape: [2, 4, 16, 64], values: very_negative, keys: 10}
  - {dtype: float32, shape: [2, 4, 13, 24], scale: 0.3, key_heads: 2, values: peaked, keys: 8, is_causal: true}
  - {dtype: float32, shape: [2, 4, 13, 24], layout: offset, keys: 13, is_causal: true}
  - {dtype: float32, shape: [2, 4, 16, 64], scale: 0.3, key_heads: 2, keys: 32}
  - {dtype: float32, shape: [2, 4, 13, 24], mask: additive, mask_shape: batch, keys: 23}
  - {dtype: float32, shape: [2, 4, 16, 64], mask: boolean, scale: 0.3, key_heads: 2, layout: transposed, keys: 16}
  - {dtype: float32, shape: [2, 4, 13, 24], mask: boolean, key_heads: 2, loss_scale: 1024, mask_shape: keys, keys: 8}
  - {dtype: float32, shape: [2, 4, 13, 24], mask: additive, scale: 0.3, values: rising, keys: 8}
  - {dtype: float32, shape: [2, 4, 16, 64], scale: 0.3, key_heads: 2, values: large_mean, keys: 32, is_causal: true}
  - {dtype: float32, shape: [2, 4, 13, 24], scale: 0.3, key_heads: 2, values: large, keys: 13}
  - {dtype: float32, shape: [2, 4, 16, 64], key_heads: 2, usage: no_grad, keys: 10}
  - {dtype: float32, shape: [2, 4, 13, 24], mask: boolean, scale: 0.3, usage: sum_backward, keys: 8}
  - {dtype: float32, shape: [2, 4, 13, 24], mask: additive, key_heads: 1, keys: 23}
  - {dtype: float32, shape: [2, 4, 16, 64], mask: boolean, key_heads: 2, values: masked_slices, keys: 32}
  - {dtype: float32, shape: [2, 4, 16, 64], mask: additive, scale: 0.3, values: masked_head, keys: 32}
  - {dtype: float32, shape: [2, 4, 13, 24], scale: 0.3, usage: twice, keys: 13, is_causal: true}
  - {dtype: float32, shape: [2, 4, 13, 24], mask: additive, layout: mixed, keys: 23}
  - {dtype: float32, shape: [2, 4, 13, 24], scale: 0.3, gradients: input, keys: 13}
  - {dtype: float32, shape: [2, 4, 13, 24], scale: 0.3, gradients: others, keys: 23}
  - {dtype: float32, shape: [2, 4, 13, 24], mask: additive, scale: 0.3, key_heads: 2, values: masked_slices, keys: 13}
  - {dtype: float32, shape: [2, 4, 13, 24], mask: additive, scale: 0.3, key_heads: 2, values: lowest, keys: 8}
  - {dtype: float32, shape: [2, 4, 16, 64], mask: boolean, scale: 0.3, values: masked_head, keys: 32}
  - {dtype: float32, shape: [2, 4, 16, 64], mask: boolean, scale: 0.3, values: masked_tail, keys: 16}
  - {dtype: float32, shape: [2, 4, 16, 64], mask: additive, scale: 0.3, gradients: all, keys: 16}
  - {dtype: float32, shape: [2, 4, 16, 64], scale: 0.3, key_heads: 2, values: zeros, keys: 16}
  - {dtype: float64, shape: [2, 4, 13, 24], scale: 0.3, key_heads: 2, keys: 8, is_causal: true}
  - {dtype: float64, shape: [2, 4, 16, 64], mask: additive, values: very_negative, mask_shape: full, keys: 16}
  - {dtype: float64, shape: [2, 4, 16, 64], key_heads: 2, value_width: 40, keys: 32}
  - {dtype: float64, shape: [2, 4, 13, 24], mask: boolean, scale: 0.3, values: peaked, mask_shape: keys, keys: 23}
  - {dtype: float64, shape: [2, 4, 13, 24], keys: 8}
  - {dtype: float64, shape: [2, 4, 16, 64], mask: boolean, scale: 0.3, key_heads: 2, layout: sliced, keys: 16}
  - {dtype: float64, shape: [2, 4, 16, 64], values: large_mean, keys: 32, is_causal: true}
  - {dtype: float64, shape: [2, 4, 16, 64], mask: additive, scale: 0.3, key_heads: 2, loss_scale: 1024, mask_shape: batch, keys: 10}
  - {dtype: float64, shape: [2, 4, 13, 24], scale: 0.3, key_heads: 2, values: rising, keys: 13}
  - {dtype: float64, shape: [2, 4, 13, 24], mask: boolean, key_heads: 2, layout: transposed, mask_shape: full, keys: 8}
  - {dtype: float64, shape: [2, 4, 13, 24], mask: additive, layout: offset, keys: 23}
  - {dtype: float64, shape: [2, 4, 16, 64], scale: 0.3, key_heads: 2, values: large, keys: 16, is_causal: true}
  - {dtype: float64, shape: [2, 4, 13, 24], scale: 0.3, key_heads: 2, usage: no_grad, keys: 13, is_causal: true}
  - {dtype: float64, shape: [2, 4, 16, 64], mask: boolean, usage: sum_backward, keys: 10}
  - {dtype: float64, shape: [2, 4, 13, 24], scale: 0.3, key_heads: 1, keys: 8, is_causal: true}
  - {dtype: float64, shape: [2, 4, 16, 64], mask: boolean, scale: 0.3, values: masked_slices, keys: 10}
  - {dtype: float64, shape: [2, 4, 16, 64], mask: additive, values: masked_head, keys: 32}
  - {dtype: float64, shape: [2, 4, 16, 64], scale: 0.3, key_heads: 2, usage: twice, keys: 32, is_causal: true}
  - {dtype: float64, shape: [2, 4, 16, 64], mask: boolean, scale: 0.3, key_heads: 2, layout: mixed, keys: 10}
  - {dtype: float64, shape: [2, 4, 16, 64], gradients: input, keys: 10}
  - {dtype: float64, shape: [2, 4, 13, 24], scale: 0.3, gradients: others, keys: 8}
  - {dtype: float64, shape: [2, 4, 16, 64], mask: additive, values: masked_slices, keys: 16}
  - {dtype: float64, shape: [2, 4, 16, 64], mask: additive, scale: 0.3, values: lowest, keys: 10}
  - {dtype: float64, shape: [2, 4, 16, 64], mask: boolean, values: masked_head, keys: 10}
  - {dtype: float64, shape: [2, 4, 16, 64], mask: boolean, key_heads: 2, values: masked_tail, keys: 32}
  - {dtype: float64, shape: [2, 4, 16, 64], mask: additive, scale: 0.3, key_heads: 2, gradients: all, keys: 16}
  - {dtype: float64, shape: [2, 4, 13, 24], scale: 0.3, key_heads: 2, values: zeros, keys: 13, is_causal: true}
  - {dtype: float16, shape: [2, 4, 16, 64], scale: 0.3, layout: transposed, keys: 16, is_causal: true}
  - {dtype: float16, shape: [2, 4, 13, 24], mask: additive, key_heads: 2, mask_shape: full, keys: 8}
  - {dtype: float16, shape: [2, 4, 13, 24], mask: boolean, scale: 0.3, values: rising, mask_shape: keys, keys: 23}
  - {dtype: float16, shape: [2, 4, 16, 64], key_heads: 2, layout: offset, keys: 32}
  - {dtype: float16, shape: [2, 4, 13, 24], values: peaked, keys: 13}
  - {dtype: float16, shape: [2, 4, 16, 64], mask: boolean, scale: 0.3, key_heads: 2, values: very_negative, mask_shape: full, keys: 10}
  - {dtype: float16, shape: [2, 4, 16, 64], mask: additive, scale: 0.3, mask_shape: batch, keys: 16}
  - {dtype: float16, shape: [2, 4, 13, 24], value_width: 40, keys: 8, is_causal: true}
  - {dtype: float16, shape: [2, 4, 13, 24], mask: boolean, key_heads: 2, loss_scale: 1024, keys: 13}
  - {dtype: float16, shape: [2, 4, 16, 64], scale: 0.3, values: large, keys: 10}
  - {dtype: float16, shape: [2, 4, 16, 64], key_heads: 2, layout: sliced, keys: 32, is_causal: true}
  - {dtype: float16, shape: [2, 4, 13, 24], mask: additive, scale: 0.3, values: large_mean, keys: 23}
  - {dtype: float16, shape: [2, 4, 13, 24], scale: 0.3, key_heads: 2, usage: no_grad, keys: 8}
  - {dtype: float16, shape: [2, 4, 13, 24], scale: 0.3, key_heads: 2, usage: sum_backward, keys: 13, is_causal: true}
  - {dtype: float16, shape: [2, 4, 16, 64], mask: additive, key_heads: 1, keys: 16}
  - {dtype: float16, shape: [2, 4, 13, 24], mask: boolean, values: masked_slices, keys: 13}
  - {dtype: float16, shape: [2, 4, 16, 64], mask: additive, scale: 0.3, key_heads: 2, values: masked_head, keys: 32}
  - {dtype: float16, shape: [2, 4, 16, 64], mask: additive, key_heads: 2, usage: twice, keys: 10}
  - {dtype: float16, shape: [2, 4, 13, 24], mask: boolean, scale: 0.3, layout: mixed, keys: 23}
  - {dtype: float16, shape: [2, 4, 13, 24], scale: 0.3, gradients: input, keys: 8}
  - {dtype: float16, shape: [2, 4, 16, 64], gradients: others, keys: 16}
  - {dtype: float16, shape: [2, 4, 13, 24], mask: additive, key_heads: 2, values: masked_slices, keys: 13}
  - {dtype: float16, shape: [2, 4, 16, 64], mask: additive, scale: 0.3, values: lowest, keys: 32}
  - {dtype: float16, shape: [2, 4, 16, 64], mask: boolean, key_heads: 2, values: masked_head, keys: 32}
  - {dtype: float16, shape: [2, 4, 13, 24], mask: boolean, values: masked_tail, keys: 13}
  - {dtype: float16, shape: [2, 4, 16, 64], mask: additive, scale: 0.3, gradients: all, keys: 16}
  - {dtype: float16, shape: [2, 4, 16, 64], mask: boolean, values: zeros, keys: 16}
  - {dtype: bfloat16, shape: [2, 4, 13, 24], mask: boolean, layout: offset, mask_shape: keys, keys: 13}
  - {dtype: bfloat16, shape: [2, 4, 16, 64], scale: 0.3, key_heads: 2, keys: 32}
  - {dtype: bfloat16, shape: [2, 4, 13, 24], mask: additive, scale: 0.3, values: rising, keys: 8}
  - {dtype: bfloat16, shape: [2, 4, 16, 64], key_heads: 2, values: large_mean, keys: 10, is_causal: true}
  - {dtype: bfloat16, shape: [2, 4, 13, 24], loss_scale: 1024, keys: 23, is_causal: true}
  - {dtype: bfloat16, shape: [2, 4, 16, 64], mask: additive, key_heads: 2, mask_shape: batch, keys: 16}
  - {dtype: bfloat16, shape: [2, 4, 16, 64], mask: boolean, scale: 0.3, values: large, keys: 32}
  - {dtype: bfloat16, shape: [2, 4, 13, 24], scale: 0.3, key_heads: 2, value_width: 40, keys: 13}
  - {dtype: bfloat16, shape: [2, 4, 16, 64], values: peaked, keys: 10}
  - {dtype: bfloat16, shape: [2, 4, 13, 24], mask: boolean, scale: 0.3, key_heads: 2, layout: transposed, mask_shape: full, keys: 8}
  - {dtype: bfloat16, shape: [2, 4, 16, 64], scale: 0.3, values: very_negative, keys: 16, is_causal: true}
  - {dtype: bfloat16, shape: [2, 4, 13, 24], mask: additive, layout: sliced, mask_shape: full, keys: 23}
  - {dtype: bfloat16, shape: [2, 4, 13, 24], scale: 0.3, key_heads: 2, usage: no_grad, keys: 23, is_causal: true}
  - {dtype: bfloat16, shape: [2, 4, 13, 24], usage: sum_backward, keys: 13}
  - {dtype: bfloat16, shape: [2, 4, 13, 24], key_heads: 1, keys: 23, is_causal: true}
  - {dtype: bfloat16, shape: [2, 4, 13, 24], mask: boolean, scale: 0.3, values: masked_slices, keys: 23}
  - {dtype: bfloat16, shape: [2, 4, 16, 64], mask: additive, values: masked_head, keys: 32}
  - {dtype: bfloat16, shape: [2, 4, 16, 64], key_heads: 2, usage: twice, keys: 16, is_causal: true}
  - {dtype: bfloat16, shape: [2, 4, 13, 24], mask: additive, key_heads: 2, layout: mixed, keys: 23}
  - {dtype: bfloat16, shape: [2, 4, 13, 24], key_heads: 2, gradients: input, keys: 8}
  - {dtype: bfloat16, shape: [2, 4, 13, 24], scale: 0.3, gradients: others, keys: 13}
  - {dtype: bfloat16, shape: [2, 4, 13, 24], mask: additive, key_heads: 2, values: masked_slices, keys: 13}
  - {dtype: bfloat16, shape: [2, 4, 13, 24], mask: additive, scale: 0.3, key_heads: 2, values: lowest, keys: 13}
  - {dtype: bfloat16, shape: [2, 4, 13, 24], mask: boolean, scale: 0.3, values: masked_head, keys: 23}
  - {dtype: bfloat16, shape: [2, 4, 16, 64], mask: boolean, key_heads: 2, values: masked_tail, keys: 32}
  - {dtype: bfloat16, shape: [2, 4, 16, 64], mask: additive, key_heads: 2, gradients: all, keys: 16}
  - {dtype: bfloat16, shape: [2, 4, 13, 24], key_heads: 2, values: zeros, keys: 8, is_causal: true}
---
name: scaled_dot_product_attention, tiles, crossed
api: scaled_dot_product_attention
diagnosis: quick
include:
  - {dtype: float32, shape: [1, 4, 256, 128], scale: 0.3, layout: sliced, keys: 160}
  - {dtype: float32, shape: [2, 4, 133, 80], mask: additive, key_heads: 2, loss_scale: 1024, keys: 133}
  - {dtype: float32, shape: [1, 4, 70, 256], mask: boolean, values: very_negative, keys: 97}
  - {dtype: float32, shape: [1, 4, 70, 256], scale: 0.3, key_heads: 2, layout: transposed, keys: 43, is_causal: true}
  - {dtype: float32, shape: [1, 4, 256, 128], values: peaked, keys: 256, is_causal: true}
  - {dtype: float32, shape: [2, 4, 133, 80], scale: 0.3, key_heads: 2, keys: 259}
  - {dtype: float32, shape: [1, 4, 256, 128], mask: boolean, scale: 0.3, key_heads: 2, layout: offset, mask_shape: full, keys: 256}
  - {dtype: float32, shape: [1, 4, 256, 128], mask: additive, scale: 0.3, value_width: 40, mask_shape: full, keys: 384}
  - {dtype: float32, shape: [2, 4, 133, 80], mask: boolean, values: large_mean, mask_shape: keys, keys: 83}
  - {dtype: float32, shape: [1, 4, 70, 256], keys: 70}
  - {dtype: float32, shape: [1, 4, 70, 256], mask: additive, scale: 0.3, key_heads: 2, values: large, mask_shape: batch, keys: 43}
  - {dtype: float32, shape: [2, 4, 133, 80], values: rising, keys: 259, is_causal: true}
  - {dtype: float32, shape: [2, 4, 133, 80], scale: 0.3, usage: no_grad, keys: 83, is_causal: true}
  - {dtype: float32, shape: [1, 4, 70, 256], mask: additive, key_heads: 2, usage: sum_backward, keys: 97}
  - {dtype: float32, shape: [2, 4, 133, 80], scale: 0.3, key_heads: 1, keys: 133, is_causal: true}
  - {dtype: float32, shape: [2, 4, 133, 80], mask: boolean, key_heads: 2, values: masked_slices, keys: 83}
  - {dtype: float32, shape: [1, 4, 70, 256], mask: additive, key_heads: 2, values: masked_head, keys: 97}
  - {dtype: float64, shape: [1, 4, 70, 256], scale: 0.3, key_heads: 2, loss_scale: 1024, keys: 97}
  - {dtype: float64, shape: [2, 4, 133, 80], keys: 133, is_causal: true}
  - {dtype: float64, shape: [1, 4, 256, 128], mask: boolean, scale: 0.3, value_width: 40, keys: 160}
  - {dtype: float64, shape: [1, 4, 70, 256], mask: additive, key_heads: 2, layout: sliced, mask_shape: full, keys: 43}
  - {dtype: float64, shape: [2, 4, 133, 80], mask: additive, scale: 0.3, key_heads: 2, values: large, keys: 133}
  - {dtype: float64, shape: [1, 4, 256, 128], key_heads: 2, values: large_mean, keys: 384, is_causal: true}
  - {dtype: float64, shape: [1, 4, 70, 256], mask: boolean, layout: transposed, mask_shape: keys, keys: 70}
  - {dtype: float64, shape: [1, 4, 256, 128], keys: 256}
  - {dtype: float64, shape: [2, 4, 133, 80], mask: boolean, key_heads: 2, values: rising, mask_shape: full, keys: 259}
  - {dtype: float64, shape: [1, 4, 256, 128], mask: additive, scale: 0.3, values: peaked, mask_shape: batch, keys: 384}
  - {dtype: float64, shape: [2, 4, 133, 80], scale: 0.3, values: very_negative, keys: 83}
  - {dtype: float64, shape: [1, 4, 70, 256], scale: 0.3, key_heads: 2, layout: offset, keys: 43, is_causal: true}
  - {dtype: float64, shape: [1, 4, 70, 256], usage: no_grad, keys: 70, is_causal: true}
  - {dtype: float64, shape: [1, 4, 70, 256], usage: sum_backward, keys: 43, is_causal: true}
  - {dtype: float64, shape: [1, 4, 70, 256], mask: additive, key_heads: 1, keys: 97}
  - {dtype: float64, shape: [1, 4, 70, 256], mask: boolean, values: masked_slices, keys: 97}
  - {dtype: float64, shape: [1, 4, 256, 128], mask: additive, key_heads: 2, values: masked_head, keys: 384}
  - {dtype: float16, shape: [1, 4, 256, 128], key_heads: 2, layout: sliced, keys: 384, is_causal: true}
  - {dtype: float16, shape: [1, 4, 70, 256], mask: additive, scale: 0.3, values: very_negative, mask_shape: full, keys: 43}
  - {dtype: float16, shape: [2, 4, 133, 80], scale: 0.3, key_heads: 2, values: peaked, keys: 133}
  - {dtype: float16, shape: [2, 4, 133, 80], mask: boolean, values: rising, mask_shape: full, keys: 133}
  - {dtype: float16, shape: [1, 4, 70, 256], values: large, keys: 97}
  - {dtype: float16, shape: [1, 4, 256, 128], mask: boolean, scale: 0.3, key_heads: 2, value_width: 40, mask_shape: keys, keys: 160}
  - {dtype: float16, shape: [2, 4, 133, 80], mask: additive, key_heads: 2, loss_scale: 1024, mask_shape: batch, keys: 259}
  - {dtype: float16, shape: [2, 4, 133, 80], scale: 0.3, keys: 83, is_causal: true}
  - {dtype: float16, shape: [1, 4, 256, 128], mask: additive, scale: 0.3, layout: offset, keys: 256}
  - {dtype: float16, shape: [1, 4, 70, 256], mask: boolean, scale: 0.3, key_heads: 2, layout: transposed, keys: 97}
  - {dtype: float16, shape: [1, 4, 256, 128], key_heads: 2, values: large_mean, keys: 160}
  - {dtype: float16, shape: [1, 4, 70, 256], scale: 0.3, keys: 70, is_causal: true}
  - {dtype: float16, shape: [2, 4, 133, 80], mask: boolean, key_heads: 2, usage: no_grad, keys: 133}
  - {dtype: float16, shape: [1, 4, 70, 256], mask: additive, usage: sum_backward, keys: 43}
  - {dtype: float16, shape: [1, 4, 70, 256], mask: additive, key_heads: 1, keys: 97}
  - {dtype: float16, shape: [1, 4, 70, 256], mask: boolean, scale: 0.3, key_heads: 2, values: masked_slices, keys: 70}
  - {dtype: float16, shape: [2, 4, 133, 80], mask: additive, scale: 0.3, values: masked_head, keys: 259}
  - {dtype: bfloat16, shape: [2, 4, 133, 80], key_heads: 2, loss_scale: 1024, keys: 259}
  - {dtype: bfloat16, shape: [1, 4, 256, 128], mask: additive, scale: 0.3, values: large, mask_shape: batch, keys: 256}
  - {dtype: bfloat16, shape: [1, 4, 70, 256], scale: 0.3, key_heads: 2, values: rising, keys: 43, is_causal: true}
  - {dtype: bfloat16, shape: [1, 4, 70, 256], mask: boolean, mask_shape: keys, keys: 97}
  - {dtype: bfloat16, shape: [2, 4, 133, 80], mask: boolean, scale: 0.3, key_heads: 2, value_width: 40, mask_shape: full, keys: 133}
  - {dtype: bfloat16, shape: [2, 4, 133, 80], mask: additive, layout: offset, mask_shape: full, keys: 83}
  - {dtype: bfloat16, shape: [1, 4, 256, 128], key_heads: 2, values: large_mean, keys: 384, is_causal: true}
  - {dtype: bfloat16, shape: [1, 4, 70, 256], scale: 0.3, keys: 70}
  - {dtype: bfloat16, shape: [1, 4, 70, 256], mask: additive, scale: 0.3, key_heads: 2, layout: transposed, keys: 97}
  - {dtype: bfloat16, shape: [2, 4, 133, 80], values: very_negative, keys: 133, is_causal: true}
  - {dtype: bfloat16, shape: [1, 4, 256, 128], key_heads: 2, layout: sliced, keys: 160}
  - {dtype: bfloat16, shape: [1, 4, 256, 128], mask: boolean, values: peaked, keys: 160}
  - {dtype: bfloat16, shape: [1, 4, 256, 128], usage: no_grad, keys: 384}
  - {dtype: bfloat16, shape: [2, 4, 133, 80], scale: 0.3, usage: sum_backward, keys: 133}
  - {dtype: bfloat16, shape: [2, 4, 133, 80], mask: boolean, scale: 0.3, key_heads: 1, keys: 133}
  - {dtype: bfloat16, shape: [1, 4, 256, 128], mask: boolean, scale: 0.3, values: masked_slices, keys: 256}
  - {dtype: bfloat16, shape: [1, 4, 70, 256], mask: additive, scale: 0.3, values: masked_head, keys: 97}
---
name: scaled_dot_product_attention, long, crossed
api: scaled_dot_product_attention
diagnosis: quick
include:
  - {dtype: float32, shape: [1, 4, 1030, 16], mask: additive, scale: 0.3, values: rising, mask_shape: full, keys: 1100}
  - {dtype: float32, shape: [1, 4, 5, 16], key_heads: 2, layout: transposed, keys: 33000}
  - {dtype: float32, shape: [2, 4, 1, 64], keys: 4099, is_causal: true}
  - {dtype: float32, shape: [1, 4, 5, 16], mask: boolean, scale: 0.3, key_heads: 2, layout: offset, mask_shape: keys, keys: 33000}
  - {dtype: float32, shape: [2, 4, 1, 64], mask: boolean, scale: 0.3, values: peaked, mask_shape: full, keys: 4099}
  - {dtype: float32, shape: [1, 4, 1030, 16], mask: boolean, key_heads: 2, value_width: 40, keys: 1100}
  - {dtype: float32, shape: [2, 4, 1, 64], scale: 0.3, key_heads: 2, loss_scale: 1024, keys: 4099}
  - {dtype: float32, shape: [1, 4, 5, 16], scale: 0.3, values: very_negative, keys: 33000, is_causal: true}
  - {dtype: float32, shape: [1, 4, 1030, 16], scale: 0.3, values: large_mean, keys: 643}
  - {dtype: float32, shape: [1, 4, 5, 16], mask: additive, key_heads: 2, mask_shape: batch, keys: 33000}
  - {dtype: float32, shape: [1, 4, 1030, 16], key_heads: 2, values: large, keys: 1030, is_causal: true}
  - {dtype: float32, shape: [2, 4, 1, 64], mask: additive, scale: 0.3, layout: sliced, keys: 4099}
  - {dtype: float32, shape: [1, 4, 1030, 16], key_heads: 2, usage: no_grad, keys: 643}
  - {dtype: float32, shape: [1, 4, 1030, 16], mask: additive, key_heads: 2, usage: sum_backward, keys: 1100}
  - {dtype: float32, shape: [1, 4, 1030, 16], key_heads: 1, keys: 643, is_causal: true}
  - {dtype: float32, shape: [1, 4, 1030, 16], mask: boolean, key_heads: 2, values: masked_slices, keys: 643}
  - {dtype: float32, shape: [1, 4, 1030, 16], mask: additive, key_heads: 2, values: masked_head, keys: 1100}
  - {dtype: float64, shape: [1, 4, 5, 16], mask: additive, scale: 0.3, key_heads: 2, mask_shape: full, keys: 33000}
  - {dtype: float64, shape: [2, 4, 1, 64], mask: boolean, layout: transposed, mask_shape: full, keys: 4099}
  - {dtype: float64, shape: [1, 4, 1030, 16], scale: 0.3, value_width: 40, keys: 643, is_causal: true}
  - {dtype: float64, shape: [1, 4, 1030, 16], key_heads: 2, loss_scale: 1024, keys: 643}
  - {dtype: float64, shape: [1, 4, 5, 16], scale: 0.3, values: very_negative, keys: 33000}
  - {dtype: float64, shape: [2, 4, 1, 64], key_heads: 2, layout: offset, keys: 4099, is_causal: true}
  - {dtype: float64, shape: [1, 4, 1030, 16], mask: additive, mask_shape: batch, keys: 1100}
  - {dtype: float64, shape: [1, 4, 5, 16], mask: boolean, scale: 0.3, key_heads: 2, values: peaked, mask_shape: keys, keys: 33000}
  - {dtype: float64, shape: [1, 4, 1030, 16], mask: boolean, values: large, keys: 1030}
  - {dtype: float64, shape: [2, 4, 1, 64], mask: additive, scale: 0.3, values: rising, keys: 4099}
  - {dtype: float64, shape: [1, 4, 5, 16], key_heads: 2, layout: sliced, keys: 33000, is_causal: true}
  - {dtype: float64, shape: [2, 4, 1, 64], key_heads: 2, values: large_mean, keys: 4099}
  - {dtype: float64, shape: [2, 4, 1, 64], usage: no_grad, keys: 4099, is_causal: true}
  - {dtype: float64, shape: [1, 4, 1030, 16], mask: boolean, scale: 0.3, key_heads: 2, usage: sum_backward, keys: 1100}
  - {dtype: float64, shape: [1, 4, 1030, 16], mask: boolean, key_heads: 1, keys: 1100}
  - {dtype: float64, shape: [1, 4, 1030, 16], mask: boolean, key_heads: 2, values: masked_slices, keys: 1030}
  - {dtype: float64, shape: [1, 4, 5, 16], mask: additive, key_heads: 2, values: masked_head, keys: 33000}
  - {dtype: float16, shape: [1, 4, 5, 16], mask: boolean, key_heads: 2, values: very_negative, keys: 33000}
  - {dtype: float16, shape: [2, 4, 1, 64], scale: 0.3, value_width: 40, keys: 4099}
  - {dtype: float16, shape: [1, 4, 1030, 16], scale: 0.3, key_heads: 2, values: rising, keys: 1100, is_causal: true}
  - {dtype: float16, shape: [1, 4, 5, 16], mask: additive, values: peaked, mask_shape: full, keys: 33000}
  - {dtype: float16, shape: [2, 4, 1, 64], mask: additive, key_heads: 2, values: large_mean, mask_shape: batch, keys: 4099}
  - {dtype: float16, shape: [1, 4, 1030, 16], layout: transposed, keys: 643}
  - {dtype: float16, shape: [1, 4, 5, 16], scale: 0.3, keys: 33000, is_causal: true}
  - {dtype: float16, shape: [1, 4, 1030, 16], mask: boolean, scale: 0.3, values: large, mask_shape: keys, keys: 1030}
  - {dtype: float16, shape: [2, 4, 1, 64], key_heads: 2, keys: 4099, is_causal: true}
  - {dtype: float16, shape: [1, 4, 1030, 16], mask: additive, scale: 0.3, key_heads: 2, layout: offset, keys: 643}
  - {dtype: float16, shape: [2, 4, 1, 64], mask: boolean, key_heads: 2, loss_scale: 1024, mask_shape: full, keys: 4099}
  - {dtype: float16, shape: [1, 4, 5, 16], scale: 0.3, key_heads: 2, layout: sliced, keys: 33000}
  - {dtype: float16, shape: [1, 4, 5, 16], scale: 0.3, key_heads: 2, usage: no_grad, keys: 33000}
  - {dtype: float16, shape: [2, 4, 1, 64], usage: sum_backward, keys: 4099, is_causal: true}
  - {dtype: float16, shape: [1, 4, 1030, 16], mask: additive, scale: 0.3, key_heads: 1, keys: 643}
  - {dtype: float16, shape: [1, 4, 1030, 16], mask: boolean, values: masked_slices, keys: 1030}
  - {dtype: float16, shape: [1, 4, 5, 16], mask: additive, scale: 0.3, values: masked_head, keys: 33000}
  - {dtype: bfloat16, shape: [1, 4, 5, 16], mask: additive, values: rising, mask_shape: batch, keys: 33000}
  - {dtype: bfloat16, shape: [1, 4, 1030, 16], mask: boolean, scale: 0.3, key_heads: 2, layout: transposed, mask_shape: keys, keys: 1100}
  - {dtype: bfloat16, shape: [2, 4, 1, 64], key_heads: 2, keys: 4099, is_causal: true}
  - {dtype: bfloat16, shape: [2, 4, 1, 64], scale: 0.3, values: large, keys: 4099}
  - {dtype: bfloat16, shape: [1, 4, 5, 16], scale: 0.3, key_heads: 2, loss_scale: 1024, keys: 33000}
  - {dtype: bfloat16, shape: [1, 4, 1030, 16], keys: 1030}
  - {dtype: bfloat16, shape: [1, 4, 1030, 16], mask: additive, scale: 0.3, key_heads: 2, value_width: 40, keys: 1030}
  - {dtype: bfloat16, shape: [1, 4, 5, 16], mask: boolean, values: peaked, mask_shape: full, keys: 33000}
  - {dtype: bfloat16, shape: [1, 4, 5, 16], values: large_mean, keys: 33000, is_causal: true}
  - {dtype: bfloat16, shape: [1, 4, 1030, 16], scale: 0.3, key_heads: 2, layout: sliced, keys: 643, is_causal: true}
  - {dtype: bfloat16, shape: [2, 4, 1, 64], mask: boolean, scale: 0.3, layout: offset, keys: 4099}
  - {dtype: bfloat16, shape: [2, 4, 1, 64], mask: additive, scale: 0.3, key_heads: 2, values: very_negative, mask_shape: full, keys: 4099}
  - {dtype: bfloat16, shape: [2, 4, 1, 64], mask: additive, key_heads: 2, usage: no_grad, keys: 4099}
  - {dtype: bfloat16, shape: [1, 4, 1030, 16], key_heads: 2, usage: sum_backward, keys: 643, is_causal: true}
  - {dtype: bfloat16, shape: [1, 4, 5, 16], mask: boolean, scale: 0.3, key_heads: 1, keys: 33000}
  - {dtype: bfloat16, shape: [1, 4, 1030, 16], mask: boolean, key_heads: 2, values: masked_slices, keys: 1100}
  - {dtype: bfloat16, shape: [1, 4, 1030, 16], mask: additive, scale: 0.3, key_heads: 2, values: masked_head, keys: 1100}
