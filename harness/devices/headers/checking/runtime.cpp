// The host's side of a user's kernel. The kernel is compiled with the compiler's sanitizers and linked with this
// file in place of their libraries, so that the calls which they insert before each access arrive here.
#include "math/functions.h"
#include "memory.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

extern "C" {
// The section of the kernel's __device__ variables, if it has any.
__attribute__((weak)) extern char __start_zeroulp_variables[], __stop_zeroulp_variables[];
// From rooms.ld.
extern char zeroulp_shared_begin[], zeroulp_shared_end[], zeroulp_constant_begin[], zeroulp_constant_end[];
}

namespace host {

float cuda_expf(float x) { return math::expf(x); }
float cuda_exp2f(float x) { return math::exp2f(x); }
float cuda_logf(float x) { return math::logf(x); }
float cuda_log2f(float x) { return math::log2f(x); }
float cuda_rsqrtf(float x) { return math::rsqrtf(x); }
double cuda_exp(double x) { return math::exp(x); }
double cuda_log(double x) { return math::log(x); }
float fast_log2f(float x) { return math::fast_log2f(x); }
float fast_divide(float a, float b) { return math::fast_divide(a, b); }
float full_range_divide(float a, float b) { return math::triton_divide(a, b); }

void unmodelled(const char* function) {
  Event event{kUnmodelled};
  event.text = function;
  record(event);
}

void check_launch_bounds(long threads, long, long) {
  if (threads <= 0 || thread_count <= threads) return;  // nvcc takes 0 for no bound
  Event event{kTooManyThreads};
  event.limit = threads;
  stop(event);
}

int local_poison(const char* name) {
  if (launch.tracking) {
    Event event{kUnsetLocal};
    event.text = name, event.offset = uintptr_t(name);
    record(event);
  }
  return !launch.only_local || launch.only_local == Number(name) ? launch.local_poison : kDefaultPoison;
}

static struct Products {
  static constexpr int kKept = 8;
  double rounded[kKept], exact[kKept];
  unsigned next;
} products[kMaxThreads];

void note_half_product(double rounded, double exact) {
  if (!launch.fuse_halves) return;
  Products& own = products[current];
  const int slot = own.next++ % Products::kKept;
  own.rounded[slot] = rounded, own.exact[slot] = exact;
}

double half_summand(double value) {
  const Products& own = products[current];
  for (unsigned age = 1; age <= own.next && age <= Products::kKept; ++age)
    if (const int slot = (own.next - age) % Products::kKept; own.rounded[slot] == value) return own.exact[slot];
  return value;
}

inline void* checked_copy(void* to, const void* from, unsigned long bytes, Number place) {
  char held[256];  // other threads may run between the read and the write
  for (unsigned long done = 0, part; done < bytes; done += part) {
    part = bytes - done < sizeof held ? bytes - done : sizeof held;
    access(static_cast<const char*>(from) + done, part, kRead, place);
    __builtin_memcpy(held, static_cast<const char*>(from) + done, part);
    access(static_cast<char*>(to) + done, part, kWrite, place);
    __builtin_memcpy(static_cast<char*>(to) + done, held, part);
  }
  return to;
}

void* copy(void* to, const void* from, unsigned long bytes) { return checked_copy(to, from, bytes, CALLER); }
void* fill(void* to, int byte, unsigned long bytes) {
  access(to, bytes, kWrite, CALLER);
  return __builtin_memset(to, byte, bytes);
}

// --ftz=true. A GPU flushes only float32; the processor cannot tell the two apart.
class SubnormalMode {
#if defined(__x86_64__)
  static constexpr Word kFlush = 0x8040;
  static Word get() { return __builtin_ia32_stmxcsr(); }
  static void set(Word mode) { __builtin_ia32_ldmxcsr(mode); }
#else
  static constexpr Word kFlush = 1 << 24;
  static Word get() {
    Word mode;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void set(Word mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#endif
  const Word before = get();

 public:
  explicit SubnormalMode(bool flush) { set(flush ? before | kFlush : before & ~kFlush); }
  ~SubnormalMode() { set(before); }
};

// By the PTX manual's page on `atom`, and whatever --ftz says: global memory flushes subnormals, and shared keeps them.
float atomic_float_sum(const void* address, float a, float b) {
  const Region* region = region_at(uintptr_t(address));
  const SubnormalMode mode(!region || region->buffer >= 0);
  volatile float sum = a;  // keeps the addition between the two changes of mode
  sum = sum + b;
  return sum;
}

inline void set_up() {
  gridDim = dim3(launch.grid[0], launch.grid[1], launch.grid[2]);
  blockDim = dim3(launch.block[0], launch.block[1], launch.block[2]);
  thread_count = blockDim.x * blockDim.y * blockDim.z;
  warp_count = (thread_count + kWarp - 1) / kWarp;
  for (unsigned rank = 0; rank < thread_count; ++rank)
    threads[rank].index = {rank % blockDim.x, rank / blockDim.x % blockDim.y, rank / blockDim.x / blockDim.y};
  __builtin_memcpy(arguments, reinterpret_cast<const void*>(launch.arguments), launch.argument_bytes);
  shared_regions[0].bytes = launch.shared_bytes;
  buffer_regions.clear();
  for (int index = 0; index < launch.buffer_count; ++index) {
    const Buffer& buffer = reinterpret_cast<const Buffer*>(launch.buffers)[index];
    buffer_regions.push_back({uintptr_t(buffer.address), uintptr_t(buffer.bytes), uintptr_t(buffer.guard), index,
                              __builtin_ctz(buffer.element_bytes), buffer.constant != 0});
  }
  if (const uintptr_t bytes = __stop_zeroulp_variables - __start_zeroulp_variables)
    buffer_regions.push_back({uintptr_t(__start_zeroulp_variables), bytes, 0, int(launch.buffer_count), 2});
  warps[launch.held_thread / kWarp].held = 0;
  random_state = launch.seed;
  clock = phase = idle_steps = stopped = 0;
  handed_over_until = acquired_at = {};
  rewind_turns();
}

inline void run_grid() {
  const Number blocks = launch.grid[0] * launch.grid[1] * launch.grid[2];
  const Number first = launch.block_order == kRandom ? (launch.seed + blocks / 2) % blocks : 0;
  for (Number turn = 0; turn < blocks && !stopped; ++turn) {
    current_block = launch.block_order == kBackwards ? blocks - 1 - turn : (first + turn) % blocks;
    blockIdx = {unsigned(current_block % gridDim.x), unsigned(current_block / gridDim.x % gridDim.y),
                unsigned(current_block / gridDim.x / gridDim.y)};
    for (const Region& region : shared_regions) poison(region);
    for (int thread = 0; thread < thread_count; ++thread) products[thread].next = 0;
    run_block();
    hide_writes_of_block();
  }
  live_count = 0;
  show_writes_of_blocks();
  forget_histories();
}

}  // namespace host

// False if there is no memory for the threads' stacks.
EXPORT bool zeroulp_launch(const host::Launch* launch, host::Report* report) {
  if (!host::stacks) host::stacks = host::reserve(host::kMaxThreads * host::kStackBytes);
  if (!host::stacks || !host::shared_slots) return false;
  host::launch = *launch;
  host::report = report;
  const host::SubnormalMode mode(launch->flush_subnormals);
  host::set_up();
  host::run_grid();
  return true;
}

EXPORT void zeroulp_variables(char** begin, char** end) {
  *begin = __start_zeroulp_variables, *end = __stop_zeroulp_variables;
}

EXPORT void zeroulp_static_bytes(host::Number* shared, host::Number* constant) {
  *shared = zeroulp_shared_end - zeroulp_shared_begin, *constant = zeroulp_constant_end - zeroulp_constant_begin;
}

// ThreadSanitizer's calls.
#define HOOK(name, bytes, use, is_volatile) \
  extern "C" void __tsan_##name##bytes(void* address) { host::access(address, bytes, host::use, CALLER, is_volatile); }
#define HOOKS_OF(prefix, bytes, is_volatile) \
  HOOK(prefix##read, bytes, kRead, is_volatile) HOOK(prefix##write, bytes, kWrite, is_volatile)
#define HOOKS(bytes)                                                  \
  HOOKS_OF(, bytes, false) HOOKS_OF(unaligned_, bytes, false)         \
  HOOKS_OF(volatile_, bytes, true) HOOKS_OF(unaligned_volatile_, bytes, true)
HOOKS(1) HOOKS(2) HOOKS(4) HOOKS(8) HOOKS(16)

extern "C" {

void __tsan_init() {}
void __tsan_vptr_read(void*) {}
void __tsan_vptr_update(void*, void*) {}
void __tsan_read_range(void* address, unsigned long bytes) { host::access(address, bytes, host::kRead, CALLER); }
void __tsan_write_range(void* address, unsigned long bytes) { host::access(address, bytes, host::kWrite, CALLER); }

// Clang copies a struct by a call.
void* __tsan_memcpy(void* to, const void* from, unsigned long bytes) {
  return host::checked_copy(to, from, bytes, CALLER);
}
void* __tsan_memmove(void* to, const void* from, unsigned long bytes) {
  host::access(from, bytes, host::kRead, CALLER);
  host::access(to, bytes, host::kWrite, CALLER);
  return __builtin_memmove(to, from, bytes);
}
void* __tsan_memset(void* to, int byte, unsigned long bytes) {
  host::access(to, bytes, host::kWrite, CALLER);
  return __builtin_memset(to, byte, bytes);
}

// UndefinedBehaviorSanitizer's calls, and the heads of the records that it passes.
struct SourceLine {
  const char* file;
  unsigned line, column;
};
struct TypeName {
  unsigned short kind, detail;
  char text[1];
};
struct Misaligned {
  SourceLine where;
  const TypeName* type;
  unsigned char log_alignment;
};
struct BadIndex {
  SourceLine where;
  const TypeName *array, *index;
};

void __ubsan_handle_type_mismatch_v1(const Misaligned* what, uintptr_t address) {
  const int alignment = what->log_alignment < 4 ? 1 << what->log_alignment : 16;  // a GPU's widest access
  // A thread's own arrays are registers on a GPU, and have no address to be wrong.
  const bool is_local = address - uintptr_t(host::stacks) < host::kMaxThreads * host::kStackBytes;
  if (address % alignment && !is_local) host::stop_misaligned(address, alignment, CALLER);
}

void __ubsan_handle_out_of_bounds(const BadIndex* what, uintptr_t index) {
  for (int i = 0; i < host::launch.flat_line_count; ++i)
    if (reinterpret_cast<const host::Number*>(host::launch.flat_lines)[i] == what->where.line) return;
  host::Event event{host::kBadIndex, CALLER};
  event.offset = int(index), event.text = what->array->text;
  host::stop(event);
}

void __ubsan_handle_divrem_overflow(const void*, uintptr_t, uintptr_t) {
  host::Event event{host::kTrap, CALLER};
  event.text = "divides an integer by zero";
  host::stop(event);
}

}  // extern "C"
