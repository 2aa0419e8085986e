# Every operation, in Paddle's signature or PyTorch's. The readers and the kernel library bind calls against this.
#
# family     its subclass of Call, under harness.ops
# signature  the named axes of each tensor and output; an unnamed output is `out`. `*name` is any number of axes, and `|`
#            parts the forms among which the family chooses. The first output receives the upstream gradient
# along      a name that the call's arguments place among the input's axes. Without it, axes stand as they are written,
#            and one sample spans those of the input's that the first output lacks
# modules    where Paddle has it. A case's line uses the first. Without any, it is in PyTorch's spelling
# arguments  in positional order. `kind` picks the check, `role` names a tensor, and `aliases` are other keywords.
#            `indexes` is the axis whose places a tensor holds, and an option that `stays` is never shrunk away
# sweep      a sweep's keys that are no arguments, each with the words that it takes
# operators  PyTorch's operators that only some options reach. Those of the plain call are found by running it
# torch      PyTorch's spellings. The first is the reference, and the signature in which a user's module offers it.
#            One that PyTorch lacks is in sides/composed.py
# gradients  those that a case compares unless it says otherwise: input (the default), all, or roles joined by +

softmax:
  family: softmax.SoftmaxCall
  signature: "x: [*samples, classes] -> [*samples, classes]"
  along: classes
  modules: [paddle.nn.functional, paddle.Tensor]
  arguments: &softmax_arguments
    x: {kind: tensor, role: input, aliases: [input, X]}
    axis: {kind: axis, default: -1, aliases: [dim]}
    dtype: {kind: dtype, default: null}
    name: {kind: ignored, default: null}
  torch:
    - torch.nn.functional.softmax(input, dim=None, _stacklevel=3, dtype=None)
    - torch.softmax(input, dim, dtype=None)
    - torch.special.softmax(input, dim, dtype=None)
    - torch.Tensor.softmax(input, dim, dtype=None)

log_softmax:
  family: softmax.SoftmaxCall
  signature: "x: [*samples, classes] -> [*samples, classes]"
  along: classes
  modules: [paddle.nn.functional, paddle.Tensor]
  arguments: *softmax_arguments
  torch:
    - torch.nn.functional.log_softmax(input, dim=None, _stacklevel=3, dtype=None)
    - torch.log_softmax(input, dim, dtype=None)
    - torch.special.log_softmax(input, dim, dtype=None)
    - torch.Tensor.log_softmax(input, dim, dtype=None)

cross_entropy:
  family: losses.LossCall
  signature: "input: [*samples, classes], label: [*samples] | [*samples, classes], weight: [classes]
    -> loss: [*samples] | []"
  along: classes
  sweep: &labels {label: [hard, hard_keepdim, soft], label_dtype: [int32, int64, uint8]}
  operators: [neg, log, masked_fill_]
  modules: [paddle.nn.functional]
  arguments:
    input: {kind: tensor, role: input, aliases: [logits, Logits]}
    label: {kind: tensor, role: label, indexes: classes, aliases: [target, Label]}
    weight: {kind: tensor, role: weight, default: null, aliases: [Weight]}
    ignore_index: {kind: integer, default: -100}
    reduction: {kind: reduction, default: mean}
    soft_label: {kind: flag, default: false}
    axis: {kind: axis, default: -1}
    use_softmax: {kind: flag, default: true, stays: true}
    label_smoothing: {kind: fraction, default: 0.0}
    name: {kind: ignored, default: null}
  torch:
    - torch.nn.functional.cross_entropy(input, target, weight=None, size_average=None, ignore_index=-100,
      reduce=None, reduction="mean", label_smoothing=0.0)

nll_loss:
  family: losses.LossCall
  signature: "input: [*samples, classes], label: [*samples], weight: [classes] -> loss: [*samples] | []"
  along: classes
  sweep: *labels
  modules: [paddle.nn.functional]
  arguments:
    input: {kind: tensor, role: input, aliases: [X]}
    label: {kind: tensor, role: label, indexes: classes, aliases: [target, Label]}
    weight: {kind: tensor, role: weight, default: null, aliases: [Weight]}
    ignore_index: {kind: integer, default: -100}
    reduction: {kind: reduction, default: mean}
    name: {kind: ignored, default: null}
  torch:
    - torch.nn.functional.nll_loss(input, target, weight=None, size_average=None, ignore_index=-100,
      reduce=None, reduction="mean")

softmax_with_cross_entropy:
  family: losses.LossCall
  signature: "logits: [*samples, classes], label: [*samples] | [*samples, classes]
    -> loss: [*samples], softmax: [*samples, classes]"
  along: classes
  sweep: *labels
  modules: [paddle.nn.functional]
  arguments:
    logits: {kind: tensor, role: input, aliases: [Logits]}
    label: {kind: tensor, role: label, indexes: classes, aliases: [Label]}
    soft_label: {kind: flag, default: false}
    ignore_index: {kind: integer, default: -100}
    numeric_stable_mode: {kind: flag, default: true}
    return_softmax: {kind: flag, default: false}
    axis: {kind: axis, default: -1}

# In a case `logits` is the whole tensor; in the kernel library it is the calling rank's shard.
c_softmax_with_cross_entropy:
  family: losses.LossCall
  signature: "logits: [*samples, classes], label: [*samples] -> loss: [*samples], softmax: [*samples, classes]"
  along: classes
  sweep: *labels
  modules: [paddle._C_ops]
  arguments:
    logits: {kind: tensor, role: input, aliases: [Logits]}
    label: {kind: tensor, role: label, indexes: classes, aliases: [Label]}
    ignore_index: {kind: integer, default: -100}
    ring_id: {kind: integer, default: 0}
    rank: {kind: integer, default: 0}
    nranks: {kind: integer, default: 1}
    label_smoothing: {kind: fraction, default: 0.0}

sum:
  family: reductions.ReductionCall
  signature: "x: [*samples, *terms] -> [*samples]"
  along: terms
  modules: [paddle, paddle.Tensor]
  arguments:
    x: {kind: tensor, role: input, aliases: [input]}
    axis: {kind: axes, default: null, aliases: [dim]}
    dtype: {kind: dtype, default: null}
    keepdim: {kind: flag, default: false}
    name: {kind: ignored, default: null}
  torch:
    - torch.sum(input, dim=None, keepdim=False, dtype=None)
    - torch.Tensor.sum(input, dim=None, keepdim=False, dtype=None)

mean:
  family: reductions.ReductionCall
  signature: "x: [*samples, *terms] -> [*samples]"
  along: terms
  modules: [paddle, paddle.Tensor]
  arguments:
    x: {kind: tensor, role: input, aliases: [input]}
    axis: {kind: axes, default: null, aliases: [dim]}
    keepdim: {kind: flag, default: false}
    name: {kind: ignored, default: null}
    dtype: {kind: dtype, default: null}
  torch:
    - torch.mean(input, dim=None, keepdim=False, dtype=None)
    - torch.Tensor.mean(input, dim=None, keepdim=False, dtype=None)

logsumexp:
  family: reductions.ReductionCall
  signature: "x: [*samples, *terms] -> [*samples]"
  along: terms
  modules: [paddle, paddle.Tensor]
  arguments:
    x: {kind: tensor, role: input, aliases: [input]}
    axis: {kind: axes, default: null, aliases: [dim]}
    keepdim: {kind: flag, default: false}
    name: {kind: ignored, default: null}
  torch:
    - torch.logsumexp(input, dim, keepdim=False)
    - torch.special.logsumexp(input, dim, keepdim=False)
    - torch.Tensor.logsumexp(input, dim, keepdim=False)

layer_norm:
  family: norms.NormCall
  signature: "x: [*samples, *features], weight: [*features], bias: [*features] -> [*samples, *features]"
  along: features
  sweep: &weights {weight_dtype: [float16, bfloat16, float32, float64, same]}
  modules: [paddle.nn.functional]
  gradients: all
  arguments:
    x: {kind: tensor, role: input, aliases: [input]}
    normalized_shape: {kind: shape}
    weight: {kind: tensor, role: weight, default: null, aliases: [w, gamma, scale]}
    bias: {kind: tensor, role: bias, default: null, aliases: [b, beta]}
    epsilon: {kind: number, default: 1.0e-5, aliases: [eps]}
    name: {kind: ignored, default: null}
  torch:
    - torch.nn.functional.layer_norm(input, normalized_shape, weight=None, bias=None, eps=1e-5)
    - torch.layer_norm(input, normalized_shape, weight=None, bias=None, eps=1e-5, cudnn_enable=True)

# eps=None is PyTorch's default: the epsilon of the type that it computes in.
rms_norm:
  family: norms.NormCall
  signature: "input: [*samples, *features], weight: [*features] -> [*samples, *features]"
  along: features
  sweep: *weights
  modules: [paddle.nn.functional]
  gradients: all
  arguments:
    input: {kind: tensor, role: input, aliases: [x]}
    normalized_shape: {kind: shape}
    weight: {kind: tensor, role: weight, default: null, aliases: [w, gamma, scale]}
    eps: {kind: number_or_none, default: 1.0e-5, aliases: [epsilon]}
    name: {kind: ignored, default: null}
  torch:
    - torch.nn.functional.rms_norm(input, normalized_shape, weight=None, eps=None)
    - torch.rms_norm(input, normalized_shape, weight=None, eps=None)

fused_rms_norm:
  family: norms.NormCall
  signature: "x: [*samples, *features], norm_weight: [*features], norm_bias: [*features], bias: [*features],
    residual: [*samples, *features] -> out: [*samples, *features], residual_out: [*samples, *features]"
  along: features
  sweep: *weights
  modules: [paddle.incubate.nn.functional]
  gradients: all
  arguments:
    x: {kind: tensor, role: input}
    norm_weight: {kind: tensor, role: weight}
    norm_bias: {kind: tensor, role: bias, default: null}
    epsilon: {kind: number, aliases: [eps]}
    begin_norm_axis: {kind: integer, default: 1}
    bias: {kind: tensor, role: input_bias, default: null}
    residual: {kind: tensor, role: residual, default: null}
    quant_scale: {kind: number, default: -1.0}
    quant_round_type: {kind: ignored, default: 0}
    quant_max_bound: {kind: ignored, default: 0}
    quant_min_bound: {kind: ignored, default: 0}

# The rest are in PyTorch's signature. Paddle's functions of these names lay their tensors out in other ways.
token_log_probs:
  family: distributions.TokenLogProbsCall
  signature: "logits: [*samples, classes], index: [*samples] -> [*samples]"
  along: classes
  arguments:
    logits: {kind: tensor, role: input, aliases: [input]}
    index: {kind: tensor, role: label, indexes: classes, aliases: [labels]}
  torch:
    - token_log_probs(logits, index)

entropy:
  family: distributions.EntropyCall
  signature: "logits: [*samples, classes] -> [*samples]"
  along: classes
  arguments:
    logits: {kind: tensor, role: input, aliases: [input]}
  torch:
    - entropy(logits)

kl_div:
  family: distributions.KlDivCall
  signature: "input: [*samples, classes], target: [*samples, classes] -> loss: [*samples, classes] | []"
  along: classes
  operators: [exp]
  arguments:
    input: {kind: tensor, role: input}
    target: {kind: tensor, role: label}
    reduction: {kind: batch_reduction, default: mean}
    log_target: {kind: flag, default: false, stays: true}
  torch:
    - torch.nn.functional.kl_div(input, target, size_average=None, reduce=None, reduction="mean", log_target=False)

linear:
  family: products.LinearCall
  signature: "input: [*samples, in_features], weight: [out_features, in_features], bias: [out_features]
    -> [*samples, out_features]"
  gradients: all
  arguments:
    input: {kind: tensor, role: input, aliases: [x]}
    weight: {kind: tensor, role: weight, aliases: [w]}
    bias: {kind: tensor, role: bias, default: null, aliases: [b]}
  torch:
    - torch.nn.functional.linear(input, weight, bias=None)

linear_cross_entropy:
  family: products.HeadCall
  signature: "input: [*samples, hidden], linear_weight: [classes, hidden], target: [*samples] | [*samples, classes],
    linear_bias: [classes], weight: [classes] -> loss: [*samples] | []"
  sweep: {label: [hard, hard_keepdim, soft]}
  gradients: input+linear_weight+linear_bias
  arguments:
    input: {kind: tensor, role: input, aliases: [x]}
    linear_weight: {kind: tensor, role: linear_weight}
    target: {kind: tensor, role: label, indexes: classes}
    linear_bias: {kind: tensor, role: linear_bias, default: null, aliases: [bias]}
    weight: {kind: tensor, role: weight, default: null, aliases: [ce_weight]}
    reduction: {kind: reduction, default: mean}
    ignore_index: {kind: integer, default: -100}
    label_smoothing: {kind: fraction, default: 0.0}
  torch:
    - torch.nn.functional.linear_cross_entropy(input, linear_weight, target, linear_bias=None, weight=None,
      reduction="mean", ignore_index=-100, label_smoothing=0.0, options=None)

# A mask may leave out, or have size 1 on, any axis along which it repeats.
scaled_dot_product_attention:
  family: products.AttentionCall
  signature: "query: [*batch, heads, queries, width], key: [*batch, key_heads, keys, width],
    value: [*batch, key_heads, keys, value_width], attn_mask: [*batch, heads, queries, keys]
    -> [*batch, heads, queries, value_width]"
  sweep: {mask: [none, boolean, additive], mask_shape: [matrix, keys, batch, full]}
  gradients: input+key+value
  operators: [bmm, _safe_softmax]
  arguments:
    query: {kind: tensor, role: input, aliases: [q]}
    key: {kind: tensor, role: key, aliases: [k]}
    value: {kind: tensor, role: value, aliases: [v]}
    attn_mask: {kind: tensor, role: mask, default: null, aliases: [attention_mask]}
    is_causal: {kind: flag, default: false, aliases: [causal]}
    scale: {kind: number_or_none, default: null, aliases: [softmax_scale]}
    enable_gqa: {kind: flag, default: false}
  torch:
    - torch.nn.functional.scaled_dot_product_attention(query, key, value, attn_mask=None, dropout_p=0.0,
      is_causal=False, scale=None, enable_gqa=False)
