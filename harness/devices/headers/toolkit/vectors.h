// CUDA's vector types, with their alignments, and its loads and stores with cache hints.
#pragma once

#define VECTORS_OF_1_2_AND_4(name, T)                                             \
  struct name##1 { T x; };                                                        \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                              \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; };   \
  constexpr name##1 make_##name##1(T x) { return {x}; }                           \
  constexpr name##2 make_##name##2(T x, T y) { return {x, y}; }                   \
  constexpr name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }           \
  constexpr name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
#define VECTORS(name, T)         \
  struct name##3 { T x, y, z; }; \
  VECTORS_OF_1_2_AND_4(name, T)

VECTORS(char, signed char)
VECTORS(uchar, unsigned char)
VECTORS(short, short)
VECTORS(ushort, unsigned short)
VECTORS(int, int)
VECTORS_OF_1_2_AND_4(uint, unsigned)  // uint3 is the type of threadIdx
VECTORS(long, long)
VECTORS(ulong, unsigned long)
VECTORS(longlong, long long)
VECTORS(ulonglong, unsigned long long)
VECTORS(float, float)
VECTORS(double, double)
#undef VECTORS
#undef VECTORS_OF_1_2_AND_4

#define HINTED_LOAD(name) \
  template <class T>      \
  T name(const T* from) { return *from; }
#define HINTED_STORE(name) \
  template <class T>       \
  void name(T* to, host::Exactly<T> value) { *to = value; }

HINTED_LOAD(__ldg)
HINTED_LOAD(__ldca)
HINTED_LOAD(__ldcg)
HINTED_LOAD(__ldcs)
HINTED_LOAD(__ldcv)
HINTED_LOAD(__ldlu)
HINTED_STORE(__stcg)
HINTED_STORE(__stcs)
HINTED_STORE(__stwb)
HINTED_STORE(__stwt)
#undef HINTED_LOAD
#undef HINTED_STORE
