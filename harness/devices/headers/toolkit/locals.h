// local_variables.py calls this after each declaration that leaves a local variable uninitialised.
#pragma once
#include <new>

namespace host {

template <class Type>
void fill_local(Type& variable, int byte) {
  using Element = std::remove_cv_t<std::remove_all_extents_t<Type>>;
  constexpr size_t count = sizeof(Type) / sizeof(Element);
  Element* const elements = (Element*)__builtin_addressof(variable);
  if constexpr (std::is_trivially_default_constructible_v<Element>) {
    __builtin_memset((void*)elements, std::is_same_v<Element, bool> ? byte != 0 : byte, sizeof(Type));
  } else if constexpr (std::is_default_constructible_v<Element> && std::is_trivially_destructible_v<Element>) {
    __builtin_memset((void*)elements, byte, sizeof(Type));
    for (size_t i = 0; i < count; ++i) new (elements + i) Element;  // sets again the members that it does set
  }
#if __has_builtin(__builtin_clear_padding)
  if constexpr (std::is_class_v<Element> && std::is_trivially_copyable_v<Element>)
    for (size_t i = 0; i < count; ++i) __builtin_clear_padding(elements + i);  // or it could reach an output
#endif
}

template <class Type>
constexpr void poison_local(Type& variable, const char* name) {
  if (!__builtin_is_constant_evaluated()) fill_local(variable, local_poison(name));
}

}  // namespace host
