// What a user's kernel calls on the host. checking/runtime.cpp defines it, and is built without the memory hooks.
#pragma once

struct alignas(4) uint3 {
  unsigned x, y, z;
};
struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  constexpr dim3(uint3 from) : x(from.x), y(from.y), z(from.z) {}
  constexpr operator uint3() const { return {x, y, z}; }
};

#pragma GCC visibility push(hidden)
namespace host {

using Word = unsigned long long;

// Runs one CUDA thread of the library's kernel with this number.
// The arguments lie kArgumentAlignment apart, or a multiple of it.
void run_thread(int kernel, const char* arguments);
constexpr unsigned long kArgumentAlignment = 64;

void* shared_variable(unsigned long bytes, const char* name, const void* room);  // the linker keeps a named room
void* dynamic_shared(const char* name);
void check_launch_bounds(long threads, long blocks = 0, long cluster = 0);
// The compiler drops this call where it sees that the variable is always written first.
__attribute__((const)) int local_poison(const char* name);

struct BlockVote {
  int in_favour, threads;
};
BlockVote barrier(int line, bool vote);

// Waits for the lanes in `mask`. Gives the word that lane `source` offered, and who offered one that is not zero.
struct Meeting {
  Word received;
  unsigned nonzero, present;
};
Meeting meet(unsigned mask, Word offered, int source);
unsigned converged_lanes();
int lane();

// No other thread runs between these two. An atomic that changes nothing may be a poll, unless `is_update`.
Word begin_atomic(const volatile void* address, int bytes);
void end_atomic(volatile void* address, int bytes, Word value, bool is_update);
// The compiler drops this call where the result is unused, which tells a mere sum from a counter or a lock.
__attribute__((const)) Word result_of_atomic(Word old);
float atomic_float_sum(const void* address, float a, float b);
void fence();
void pause();

void* copy(void* to, const void* from, unsigned long bytes);
void* fill(void* to, int byte, unsigned long bytes);
[[noreturn]] void trap(const char* what);
void unmodelled(const char* function);

// nvcc may fuse a product of halves into a sum, and the host's compiler cannot. In the build that tries the other
// choice, a sum takes the unrounded value of any of the thread's last few products that it is given.
void note_half_product(double rounded, double exact);
double half_summand(double value);

#define HOST_MATH(function) __attribute__((const)) function
HOST_MATH(float cuda_expf(float));
HOST_MATH(float cuda_exp2f(float));
HOST_MATH(float cuda_logf(float));
HOST_MATH(float cuda_log2f(float));
HOST_MATH(float cuda_rsqrtf(float));
HOST_MATH(double cuda_exp(double));
HOST_MATH(double cuda_log(double));
HOST_MATH(float fast_log2f(float));
HOST_MATH(float fast_divide(float, float));
HOST_MATH(float full_range_divide(float, float));

}  // namespace host
#pragma GCC visibility pop
