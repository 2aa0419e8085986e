matrix:
  api: [softmax, log_softmax]
  shape: [[4, 10], [8, 133], [4, 1000], [4, 32000]]
  dtype: float32
---
matrix:
  api: [logsumexp, sum]
  shape: [[4, 10], [8, 133], [4, 1000], [4, 32000]]
  dtype: float32
  axis: -1
---
api: cross_entropy
matrix:
  shape: [[9, 17], [8, 133], [4, 32000]]
  dtype: float32
  reduction: [none, mean]
  values: none_ignored
---
api: cross_entropy
matrix:
  shape: [[9, 17], [8, 133], [4, 32000]]
  dtype: float32
  label: soft
  reduction: [none, mean]
---
api: layer_norm
matrix:
  shape: [[6, 24], [8, 133], [16, 768], [4, 4096]]
  dtype: float32
  weight: true
  bias: true
---
api: rms_norm
matrix:
  shape: [[6, 24], [8, 133], [16, 768], [4, 4096]]
  dtype: float32
  weight: true
  eps: 1.0e-6
