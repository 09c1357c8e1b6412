// Classes with the members of an mdspan and of a Kokkos view that a generated header looks for.
#include <cstddef>
#include <cstdint>

template <class T, size_t Rank, bool Strided = true, class Reference = T&>
struct Mdspan {
  using reference = Reference;
  struct Mapping {
    template <class... Index>
    size_t operator()(Index...) const { return offset; }
    size_t offset;
  };
  static constexpr size_t rank() { return Rank; }
  static constexpr bool is_always_strided() { return Strided; }
  T* const& data_handle() const { return handle; }
  size_t extent(size_t axis) const { return extents[axis]; }
  size_t stride(size_t axis) const { return strides[axis]; }
  Mapping mapping() const { return {offset}; }

  T* handle;
  size_t extents[3], strides[3], offset;
};

namespace Kokkos {

class HostSpace {};
class CudaSpace {};
struct LayoutStride {};
struct LayoutTiled {
  static constexpr unsigned N0 = 4;
};

struct HostMdspan : Mdspan<double, 2> {
  struct accessor_type {
    using memory_space = HostSpace;
  };
};

template <class T, int Rank, class Space = CudaSpace, class Layout = LayoutStride>
struct View {
  using memory_space = Space;
  using array_layout = Layout;
  struct Counted {};
  enum { rank = Rank };
  Counted data_handle() const;
  T* data() const { return span.handle; }
  template <class Axis>
  size_t extent(const Axis& axis) const { return span.extents[axis]; }
  template <class Axis>
  size_t stride(Axis axis) const { return span.strides[axis]; }
  template <class Index>
  void stride(Index* all) const;

  Mdspan<T, Rank> span;
};

template <class T, int Rank>
struct OffsetView : View<T, Rank> {
  OffsetView(View<T, Rank> view, int64_t first) : View<T, Rank>(view), begins(first) {}
  template <class Axis>
  int64_t begin(Axis axis) const { return begins - axis; }

  int64_t begins;
};

}  // namespace Kokkos
