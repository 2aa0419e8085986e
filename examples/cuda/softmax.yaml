api: softmax
matrix:
  shape: [[16, 100], [16, 1000]]
