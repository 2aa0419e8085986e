// Reduce.cuh whole: gpu_reduce_kernel, setReduceConfig and the kernel, on the installed torch's own TensorIterator.
#include "cuda_runtime_on_host.h"

#include <ATen/TensorIterator.h>
#include <c10/core/CPUAllocator.h>

#include <mutex>

namespace c10::cuda {
int device_count();
namespace CUDACachingAllocator {
inline Allocator* get() { return GetCPUAllocator(); }
}  // namespace CUDACachingAllocator
}  // namespace c10::cuda

// Only complex numbers are summed by kernels that PyTorch compiles at run time.
namespace at::cuda::jit {
struct NvrtcFunction {
  void* function;
};
struct KernelDescriptor {
  std::string name;
  ScalarType f_inputs_type;
};
template <class, class>
KernelDescriptor make_kernel_descriptor(...);
std::string generate_reduction_code(...);
NvrtcFunction jit_pwise_function(std::string, std::string);
void launch_jitted_pwise_function(...);
}  // namespace at::cuda::jit

#include <ATen/native/SharedReduceOps.h>
#include <ATen/native/cuda/Reduce.cuh>

namespace at::native {
alignas(64) char shared_memory[48 * 1024];
}

// The template arguments of ReduceSumProdKernel.cu, which PyTorch does not ship.
constexpr int kAccumulators = 4;
template <class T>
constexpr int kVector = sizeof(T) == 2 ? 8 : 4;

// The header gives MeanOps its shuffle only under nvcc.
template <class T, class Acc>
struct Mean : at::native::MeanOps<T, Acc, Acc, T> {
  Acc warp_shfl_down(Acc value, int offset) const { return WARP_SHFL_DOWN(value, offset); }
};

// `sums` has the rank of `x`, with size 1 along the summed axes.
at::TensorIterator iterator_of(c10::TensorImpl* x, c10::TensorImpl* sums, int multiprocessors, int threads_on_each) {
  using Pointer = c10::intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>;
  *at::cuda::getCurrentDeviceProperties() = {multiprocessors, threads_on_each};
  const at::TensorBase input(Pointer::reclaim_copy(x));
  at::TensorBase output(Pointer::reclaim_copy(sums));
  return at::TensorIterator::reduce_op(output, input);
}

ENTRY sum(const char* dtype, c10::TensorImpl* x, c10::TensorImpl* sums, int64_t multiprocessors,
          int64_t threads_on_each) {
  return error_of([&] {
    at::TensorIterator iterator = iterator_of(x, sums, multiprocessors, threads_on_each);
    with_dtype(dtype, [&]<class T>(T) {
      using Acc = AccumulatorOf<T>;
      const auto plus = at::native::func_wrapper<T>([](Acc a, Acc b) -> Acc { return a + b; });
      at::native::gpu_reduce_kernel<T, T, kAccumulators, kVector<T>>(iterator, plus);
    });
  });
}

// As ReduceMomentKernel.cu, which PyTorch does not ship, puts the MeanOps of SharedReduceOps.h to work.
ENTRY mean(const char* dtype, c10::TensorImpl* x, c10::TensorImpl* means, int64_t multiprocessors,
           int64_t threads_on_each) {
  return error_of([&] {
    at::TensorIterator iterator = iterator_of(x, means, multiprocessors, threads_on_each);
    with_dtype(dtype, [&]<class T>(T) {
      using Acc = AccumulatorOf<T>;
      const Acc factor = Acc(iterator.num_output_elements()) / iterator.numel();
      at::native::gpu_reduce_kernel<T, T, kAccumulators, kVector<T>>(iterator, Mean<T, Acc>{factor});
    });
  });
}

// Calls `report` for each launch that `sum` would make, with the fields of operators.py's SumLaunch. Reads no element.
ENTRY sum_launches(const char* dtype, c10::TensorImpl* x, c10::TensorImpl* sums, int64_t multiprocessors,
                   int64_t threads_on_each, void (*report)(const int64_t*)) {
  return error_of([&] {
    const at::TensorIterator whole = iterator_of(x, sums, multiprocessors, threads_on_each);
    with_dtype(dtype, [&]<class T>(T) {
      for (const at::TensorIterator& piece : whole.with_32bit_indexing()) {
        const auto config = at::native::setReduceConfig<AccumulatorOf<T>, T, kAccumulators, kVector<T>>(piece);
        const int64_t fields[] = {static_cast<T*>(piece.data_ptr(1)) - static_cast<T*>(whole.data_ptr(1)),
                                  config.num_outputs,
                                  config.num_inputs,
                                  config.should_block_x_reduce() ? config.block_width : 1,
                                  config.should_block_y_reduce() ? config.block_height : 1,
                                  config.ctas_per_output,
                                  config.vectorize_input};
        report(fields);
      }
    });
  });
}
