api: cross_entropy
matrix:
  shape: [[9, 17], [37, 10], [8, 133], [5, 1000]]
  dtype: float32
  label: [hard, soft]
  reduction: [none, sum, mean]
  values: [normal, large]
