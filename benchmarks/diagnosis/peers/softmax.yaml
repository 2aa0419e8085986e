matrix:
  api: [softmax, log_softmax]
  shape: [[5, 7], [9, 17], [8, 133], [64, 256], [5, 1000], [4, 6, 50]]
  dtype: float32
  values: [normal, uniform, large, masked]
