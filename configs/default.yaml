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
