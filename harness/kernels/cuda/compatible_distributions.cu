// The elementwise operators that PyTorch builds token_log_probs, entropy and kl_div from, around its softmax and its
// sums. Tensors are (rows, classes). Each step rounds where a tensor of PyTorch's would. One thread an element.
#include "compatible.cuh"
#if !TORCH_CUDA
#include "torch_cpu_scalar_log.cuh"
#endif

// gather, with one thread a row.
KERNEL pick(const T* y, const Index* index, T* out, Index rows, Index classes) {
  const Index row = flat_thread();
  if (row < rows) out[row] = y[row * classes + index[row]];
}

// The gradient of gather, which is added to zeros.
KERNEL scatter(const T* g, const Index* index, T* out, Index classes, Index count) {
  const Index i = flat_thread();
  if (i < count) out[i] = narrow<T>(i % classes == index[i / classes] ? add(Acc(0), widen(g[i / classes])) : Acc(0));
}

// out = sign * x / divisor, for a Python number as the divisor.
KERNEL rescale(const T* x, T* out, Acc sign, Index divisor, Index count) {
  const Index i = flat_thread();
  if (i < count) out[i] = narrow<T>(Rules::over_number(mul(sign, widen(x[i])), divisor));
}

KERNEL add_tensors(const T* a, const T* b, T* out, Index count) {
  const Index i = flat_thread();
  if (i < count) out[i] = narrow<T>(add(widen(a[i]), widen(b[i])));
}

// Categorical keeps its logits less their logsumexp.
KERNEL normalise_logits(const T* x, const T* normalisers, T* out, Index classes, Index count) {
  const Index i = flat_thread();
  if (i < count) out[i] = narrow<T>(sub(widen(x[i]), widen(normalisers[i / classes])));
}

DEVICE Acc lowest_of(__half) { return -65504.0f; }
DEVICE Acc lowest_of(__nv_bfloat16) { return -0x1.fep127f; }
DEVICE Acc lowest_of(Acc) { return lowest(); }

// It clamps them at the dtype's lowest number, so that a masked class gives no 0 * -inf. NaN stays.
DEVICE Acc clamped(T log_p) { return larger(widen(log_p), lowest_of(log_p)); }

KERNEL entropy_terms(const T* log_p, const T* p, T* out, Index count) {
  const Index i = flat_thread();
  if (i < count) out[i] = narrow<T>(mul(clamped(log_p[i]), widen(p[i])));
}

// The gradient of the probabilities. g is the entropy's.
KERNEL entropy_probabilities_gradient(const T* log_p, const T* g, T* out, Index classes, Index count) {
  const Index i = flat_thread();
  if (i < count) out[i] = narrow<T>(mul(-widen(g[i / classes]), clamped(log_p[i])));
}

// The gradient of the normalised logits: what came through the softmax, and what comes through the clamp.
KERNEL entropy_logits_gradient(const T* log_p, const T* p, const T* through_softmax, const T* g, T* out, Index classes,
                               Index count) {
  const Index i = flat_thread();
  if (i >= count) return;
  const bool passes = widen(log_p[i]) >= lowest_of(log_p[i]);
  const Acc direct = passes ? stored(mul(-widen(g[i / classes]), widen(p[i]))) : Acc(0);
  out[i] = narrow<T>(add(widen(through_softmax[i]), direct));
}

// torch.xlogy. Only on a CPU have the half types a log of their own, which rounds.
DEVICE Acc x_log_y(Acc x, Acc y) {
  if (y != y) return y;
  if (x == 0) return 0;
#if TORCH_CUDA
  return stored(mul(x, native_log(y)));
#else
  return stored(mul(x, stored(scalar_log(y))));
#endif
}

KERNEL kl_terms(const T* x, const T* target, T* out, int log_target, Index count) {
  const Index i = flat_thread();
  if (i >= count) return;
  const Acc t = widen(target[i]), log_p = widen(x[i]);
  out[i] = narrow<T>(log_target ? mul(stored(Rules::tensor_exp(t)), stored(sub(t, log_p)))
                                : sub(x_log_y(t, t), stored(mul(t, log_p))));
}

// g is the gradient of each term, or with `reduced` the one that all share. Autograd adds the target's parts from the
// operator that ran last to the one that ran first.
KERNEL kl_gradients(const T* x, const T* target, const T* g, OPTIONAL T* dx, OPTIONAL T* target_grad, int log_target,
                    int reduced, Index count) {
  const Index i = flat_thread();
  if (i >= count) return;
  const Acc t = widen(target[i]), log_p = widen(x[i]), upstream = widen(g[reduced ? 0 : i]);
  const Acc q = log_target ? stored(Rules::tensor_exp(t)) : t, weighted = stored(mul(upstream, q));
  if (dx) dx[i] = narrow<T>(-weighted);
  if (!target_grad) return;
  if (log_target) {
    target_grad[i] = narrow<T>(add(weighted, stored(mul(stored(mul(upstream, stored(sub(t, log_p)))), q))));
    return;
  }
  const Acc of_factor = t == 0 ? Acc(0) : x_log_y(upstream, t), of_log = stored(divide(weighted, t));
  target_grad[i] = narrow<T>(add(stored(add(of_factor, of_log)), stored(mul(-upstream, log_p))));
}
