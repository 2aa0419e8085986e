# Cases past 2^31 elements, where a 32-bit index overflows. Each is skipped, with the reason, where memory is short.
name: past 2^31 elements
matrix:
  api: [cross_entropy, softmax, log_softmax]
  shape: [[16800, 128256], [67109000, 32]]
  dtype: bfloat16
  reduction: none
  usage: [no_grad, plain]
include:
  - {api: nll_loss, shape: [16800, 128256], dtype: bfloat16, reduction: none, usage: no_grad}
  - {api: cross_entropy, shape: [134217800, 8, 4], axis: 1, dtype: float16, reduction: none, usage: no_grad}
  - {api: softmax, shape: [2, 32, 33554500], axis: 1, dtype: float16, usage: no_grad}
