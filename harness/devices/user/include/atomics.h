// Atomics. They are templates, so that a file's own overloads, such as atomicMax of floats, win.
#pragma once

namespace host {

template <class Value, class Update>
Value atomically(Value* address, Update update) {
  Word word = begin_atomic(address, sizeof(Value));
  Value old;
  __builtin_memcpy(static_cast<void*>(&old), &word, sizeof old);
  const Value updated = update(old);
  __builtin_memcpy(&word, &updated, sizeof updated);
  end_atomic(address, sizeof(Value), word);
  return old;
}

template <class Number>
Number atomic_sum(Number a, Number b) {
  if constexpr (std::is_floating_point_v<Number>) return a + settled(b);
  else if constexpr (std::is_integral_v<Number>) return a + b;
  else if constexpr (sizeof(Number) == 2) return __hadd_rn(a, b);
  else return __hadd2_rn(a, b);
}

template <class Value>
using IfInteger = std::enable_if_t<std::is_integral_v<Value>, Value>;

}  // namespace host

#define ATOMIC_IN_SCOPE(name, Result, updated)                                  \
  template <class Value>                                                        \
  Result name(Value* address, host::Exactly<Value> value) {                     \
    return host::atomically(address, [=](Value old) -> Value { return updated; }); \
  }
#define ATOMIC(name, Result, updated)            \
  ATOMIC_IN_SCOPE(name, Result, updated)         \
  ATOMIC_IN_SCOPE(name##_block, Result, updated) \
  ATOMIC_IN_SCOPE(name##_system, Result, updated)

ATOMIC(atomicAdd, Value, host::atomic_sum(old, value))
ATOMIC(atomicExch, Value, value)
ATOMIC(atomicSub, host::IfInteger<Value>, old - value)
ATOMIC(atomicMax, host::IfInteger<Value>, old > value ? old : value)
ATOMIC(atomicMin, host::IfInteger<Value>, old < value ? old : value)
ATOMIC(atomicInc, host::IfInteger<Value>, old >= value ? 0 : old + 1)
ATOMIC(atomicDec, host::IfInteger<Value>, old == 0 || old > value ? value : old - 1)
ATOMIC(atomicAnd, host::IfInteger<Value>, old & value)
ATOMIC(atomicOr, host::IfInteger<Value>, old | value)
ATOMIC(atomicXor, host::IfInteger<Value>, old ^ value)
#undef ATOMIC
#undef ATOMIC_IN_SCOPE

template <class Value>
host::IfInteger<Value> atomicCAS(Value* address, host::Exactly<Value> expected, host::Exactly<Value> value) {
  return host::atomically(address, [=](Value old) { return old == expected ? value : old; });
}
template <class Value>
Value atomicCAS_block(Value* address, host::Exactly<Value> expected, host::Exactly<Value> value) {
  return atomicCAS(address, expected, value);
}
