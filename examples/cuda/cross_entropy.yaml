api: cross_entropy
matrix:
  shape: [[50, 100], [400, 5]]
