// Passes other libraries' views to each kind. The exit status is the line of the first check that fails.
#include "callers.h"
#include "look_alikes.h"

#ifdef REAL_MDSPAN
#include <cuda/std/mdspan>
#endif

#define CHECK(condition) if (!(condition)) return __LINE__

int main() {
  double u[20], lap[20] = {};
  for (int at = 0; at < 20; ++at) u[at] = at % 4 * (at % 4) * (at % 4);
  const Mdspan<const double, 2> rows{u, {5, 4}, {4, 1}, 0};
  const Kokkos::View<double, 2> columns{{lap, {5, 4}, {1, 5}, 0}};
  CHECK(callers_laplace({{1, 4}, {1, 3}}, rows, columns, 1) == CALLERS_OK && lap[6] == 6 && lap[11] == 12);
  CHECK(callers_laplace({{0, 4}, {1, 3}}, rows, {lap, {5, 4}}, 1) == CALLERS_OUT_OF_BOUNDS);

  const Kokkos::OffsetView<double, 2> ghosted({{u, {4, 5}, {1, 4}, 0}}, -1);
  CHECK(callers_laplace_f64({{0, 2}, {0, 1}}, ghosted, columns, 1) == CALLERS_OK && lap[0] == 6 && lap[1] == 12);

  int whole[4] = {1, 2, 3, 4}, factor = 3;
  const callers_view_t<int, 1> kept = Mdspan<int, 1>{whole, {2}, {2}, 1};
  CHECK(callers_scale({{0, 2}}, kept, Kokkos::View<int, 0>{{&factor, {}, {}, 0}}) == CALLERS_OK && whole[2] == 3 && whole[3] == 12);

  CHECK(callers_fill(columns, 7) == CALLERS_OK && lap[19] == 7);
  CHECK(callers_copy(columns, rows) == CALLERS_OK && lap[5] == 1 && lap[19] == 27);
  CHECK(callers_copy({lap, {4, 5}}, ghosted) == CALLERS_OK && lap[2] == 8);
  CHECK(callers_permute(columns, ghosted, {1, 0}) == CALLERS_OK && lap[10] == 8);
  CHECK(callers_copy(columns, ghosted) == CALLERS_INVALID_ARGUMENT);
  callers_plan_t* plan;
  CHECK(callers_batch_plan(&plan, {columns, Mdspan<int, 0>{&factor, {}, {}, 0}}, {rows, Mdspan<int, 0>{whole, {}, {}, 0}}) == CALLERS_OK);
  CHECK(callers_batch(plan) == CALLERS_OK && factor == 1 && callers_batch_free(plan) == CALLERS_OK);
  CHECK(callers_batch_plan_wrap(&plan, {ghosted}, {{1, 1, 0}, 26, {}}) == CALLERS_OK && callers_batch_free(plan) == CALLERS_OK);

#ifdef REAL_MDSPAN
  using Extents = cuda::std::extents<int, 5, 4>;
  const cuda::std::mdspan<const double, Extents> right(u);
  const cuda::std::mdspan<double, cuda::std::dextents<size_t, 2>, cuda::std::layout_left> left(lap, 5, 4);
  CHECK(callers_fill(left, 0) == CALLERS_OK && callers_laplace({{1, 4}, {1, 3}}, right, left, 1) == CALLERS_OK && lap[11] == 12);
  CHECK(callers_fill(cuda::std::mdspan<int, cuda::std::extents<int>>(&factor), 5) == CALLERS_OK && factor == 5);
#endif
}
