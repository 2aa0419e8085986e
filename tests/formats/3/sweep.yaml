format: 1
api: cross_entropy
matrix:
  shape: [[37, 10]]
  dtype: [float32, bfloat16]
  label: [hard, soft]
  weight: true
  label_smoothing: 0.1
  layout: sliced
include:
  - {api: layer_norm, shape: [5, 133], weight: true, values: large_mean, usage: twice, seed: 3}
