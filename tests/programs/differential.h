// Runs a body in a plain loop over arrays that have no bounds, then the library on views that hold just what that loop touched.
#ifdef __NVCC__
#include <cuda_runtime.h>
#endif
#include <sanitizer/asan_interface.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <algorithm>
#include <random>
#include <unordered_map>
#include <vector>

using Index = std::vector<int64_t>;
struct Hash {
  size_t operator()(const Index& at, uint64_t hash = 0) const {
    for (const int64_t *x = at.data(), *end = x + at.size(); x < end; ++x) hash = (hash + *x) * 0x9e3779b97f4a7c15 >> 7;
    return hash;
  }
};
inline std::mt19937 generator;
inline int64_t draw(int64_t low, int64_t high) { return low + generator() % (high - low + 1); }

#ifdef __NVCC__
inline void* allocate(size_t bytes) {
  void* memory = nullptr;
  return cudaMallocManaged(&memory, bytes), memory;
}
inline void release(void* memory) { cudaFree(memory); }
inline bool finished() { return cudaDeviceSynchronize() == cudaSuccess; }
#else
inline void* allocate(size_t bytes) { return aligned_alloc(256, bytes); }
inline void release(void* memory) { free(memory); }
inline bool finished() { return true; }
#endif

// The plain loop goes in the layout's order, so the first of equals stays.
struct Lowest {
  int value = INT32_MAX;
  Index point, place;

  void minloc(int x) {
    if (x < value) value = x, place = point;
  }
};

struct Prefix {
  int exclusive = 0, inclusive = 0;

  void operator+=(int x) { inclusive += x; }
};

enum Style { dense, aligned_rows, padded, any_strides };

template <class T>
struct Field {
  int rank;
  bool left, overwritten;
  int salt = draw(0, 1000);
  Index first, shape, strides;
  std::unordered_map<Index, T, Hash> touched;
  std::vector<T> initial;
  T *memory = nullptr, *data = nullptr;

  Field(int rank, bool left, bool overwritten = false) : rank(rank), left(left), overwritten(overwritten), strides(rank) {}
  ~Field() { release(memory); }

  T start(const Index& at) const { return Hash{}(at, salt) % 8; }

  // As the plain loop sees it.
  template <class... I>
  T& operator()(I... index) {
    const Index at{static_cast<int64_t>(index)...};
    return touched.try_emplace(at, overwritten ? 0 : start(at)).first->second;
  }
  int64_t begin(int axis) const { return first[axis]; }
  int64_t end(int axis) const { return first[axis] + shape[axis]; }

  // Widens a box to what was touched.
  void cover(Index& low, Index& high) const {
    for (const auto& [at, value] : touched)
      for (int axis = 0; axis < rank; ++axis) low[axis] = std::min(low[axis], at[axis]), high[axis] = std::max(high[axis], at[axis]);
  }
  void take(const Index& low, const Index& high) {
    for (int axis = 0; axis < rank; ++axis) {
      const bool empty = low[axis] > high[axis];
      first.push_back(empty ? 0 : low[axis]), shape.push_back(empty ? 1 : high[axis] - low[axis] + 1);
    }
  }

  template <class Visit>
  void each(const Visit& visit) {
    if (std::count(shape.begin(), shape.end(), 0)) return;
    for (Index at = first;;) {
      T* element = data;
      for (int axis = 0; axis < rank; ++axis) element += (at[axis] - first[axis]) * strides[axis];
      visit(at, element);
      int axis = 0;
      for (; axis < rank && ++at[axis] == end(axis); ++axis) at[axis] = first[axis];
      if (axis == rank) return;
    }
  }

  // All but the view's own elements are poisoned, so that AddressSanitizer stops a stray fetch.
  void place(Style style, int64_t row_begin) {
    if (first.empty()) {
      Index low(rank, INT64_MAX), high(rank, INT64_MIN);
      cover(low, high), take(low, high);
    }
    constexpr int64_t guard = 64, vector = 16 / sizeof(T);
    std::vector<int> axes;
    for (int n = 0; n < rank; ++n) axes.push_back(left ? n : rank - 1 - n);
    if (style == any_strides) std::shuffle(axes.begin(), axes.end(), generator);
    int64_t span = style == any_strides ? draw(1, 2) : 1;
    int64_t offset = guard + (style <= aligned_rows ? (first[axes[0]] - row_begin) & 15 : draw(0, 15));
    for (const int axis : axes) {
      strides[axis] = span, span *= std::max<int64_t>(shape[axis], 1);
      if (style == any_strides && draw(0, 2) == 0) offset += span - strides[axis], strides[axis] *= -1;
      if (axis == axes[0] && style != dense) span += -span & (vector - 1), span += style == aligned_rows ? 0 : draw(0, 3);
    }
    const size_t size = (span + 2 * guard + 271) / 256 * 256;
    memory = static_cast<T*>(allocate(size * sizeof(T))), data = memory + offset;
    std::fill_n(memory, size, 99);
    each([&](const Index& at, T* element) { *element = start(at); });
    initial.assign(memory, memory + size);
    ASAN_POISON_MEMORY_REGION(memory, size * sizeof(T));
    each([&](const Index&, T* element) { ASAN_UNPOISON_MEMORY_REGION(element, sizeof(T)); });
  }

  bool as_the_plain_loop_left_it() {
    ASAN_UNPOISON_MEMORY_REGION(memory, initial.size() * sizeof(T));
    std::vector<T> expected = initial;
    each([&](const Index& at, T* element) {
      if (touched.count(at) || overwritten) expected[element - memory] = touched[at];
    });
    return std::equal(expected.begin(), expected.end(), memory);
  }
};

// Arrays of one rank get one shape, as a program's fields have.
template <class... Fields>
void share_a_shape(int rank, Fields&... fields) {
  Index low(rank, INT64_MAX), high(rank, INT64_MIN);
  ((fields.rank == rank && fields.first.empty() ? fields.cover(low, high) : void()), ...);
  ((fields.rank == rank && fields.first.empty() ? fields.take(low, high) : void()), ...);
}
