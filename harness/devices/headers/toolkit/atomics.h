// Atomics. They are templates, so that a file's own overloads, such as atomicMax of floats, win.
#pragma once

namespace host {

template <class Value>
Value value_of(Word word) {
  Value value;
  __builtin_memcpy(static_cast<void*>(&value), &word, sizeof value);
  return value;
}

// `expected` is that of a compare-and-swap.
template <class Value, class Update>
Value atomically(Value* address, Update update, const Value* expected = nullptr) {
  const Word old = begin_atomic(address, sizeof(Value));
  const Value updated = update(value_of<Value>(old));
  Word word = 0;
  __builtin_memcpy(&word, &updated, sizeof updated);
  // A sum of floats that rounds its term away is still an update: in another order the term may count.
  bool is_update = true;
  if constexpr (std::is_integral_v<Value>) is_update = expected && value_of<Value>(old) == *expected;
  end_atomic(address, sizeof(Value), word, is_update);
  return value_of<Value>(result_of_atomic(old));
}

template <class Number>
Number atomic_sum(const Number* address, Number a, Number b) {
  if constexpr (std::is_same_v<Number, float>) return atomic_float_sum(address, a, b);
  else if constexpr (std::is_floating_point_v<Number>) return a + settled(b);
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

ATOMIC(atomicAdd, Value, host::atomic_sum(address, old, value))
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
  return host::atomically(address, [=](Value old) { return old == expected ? value : old; }, &expected);
}
template <class Value>
Value atomicCAS_block(Value* address, host::Exactly<Value> expected, host::Exactly<Value> value) {
  return atomicCAS(address, expected, value);
}
template <class Value>
Value atomicCAS_system(Value* address, host::Exactly<Value> expected, host::Exactly<Value> value) {
  return atomicCAS(address, expected, value);
}
