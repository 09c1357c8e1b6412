// Calls each kind through the C++ header. The exit status is the line of the first check that fails.
#include <cuda_runtime.h>

#include <cstring>
#include <vector>

#include "transfers.h"

#define CHECK(condition) if (!(condition)) return __LINE__

struct Point {
  float x, y, z;
};

int main() {
  const size_t n = 4;
  int v[64], cube[8];
  for (int at = 0; at < 64; ++at) v[at] = at;
  CHECK(transfers_copy({cube, {2, 2, 2}}, {v + 21, {2, 2, 2}, {1, n, n * n}}) == TRANSFERS_OK && cube[0] == 21 && cube[7] == 42);
  CHECK(transfers_copy({cube, {2, 2}}, {v, {2, 3}}) == TRANSFERS_INVALID_ARGUMENT && strstr(transfers_last_error(), "axis 1"));
  CHECK(transfers_copy({cube, {2}, {INT64_MAX}}, {v, {2}}) == TRANSFERS_INVALID_ARGUMENT);
  CHECK(transfers_copy({v, {8}}, {v + 4, {8}}) == TRANSFERS_RACE && v[0] == 0);

  float f[6] = {};
  CHECK(transfers_fill({f, {5}}, 1) == TRANSFERS_OK && f[4] == 1.0f && f[5] == 0);
  int64_t wide[1];
  CHECK(transfers_fill({wide, {1}}, INT64_MAX - 1) == TRANSFERS_OK && wide[0] == INT64_MAX - 1);
  CHECK(transfers_fill({cube, {1}}, 0xdeadbeef) == TRANSFERS_OK && static_cast<unsigned>(cube[0]) == 0xdeadbeef);
  uint64_t ones[1];
  CHECK(transfers_fill({ones, {1}}, -1) == TRANSFERS_OK && ones[0] == UINT64_MAX);
  alignas(16) char pitched[2 * 32] = {};
  Point* const points = reinterpret_cast<Point*>(pitched);
  CHECK(transfers_fill({points, {2, 2}, transfers_bytes_t{}, {sizeof(Point), 32}}, Point{1, 2, 3}) == TRANSFERS_OK);
  CHECK(reinterpret_cast<float*>(pitched)[13] == 3 && pitched[27] == 0);
  CHECK(transfers_fill({points, {2}}, 1.0) == TRANSFERS_INVALID_ARGUMENT && transfers_fill({f, {2}}, Point{}) == TRANSFERS_INVALID_ARGUMENT);

  const transfers_span_t turned{cube, {4, 2}};
  CHECK(transfers_permute(turned, {v, {2, 4}}, {1, 0}) == TRANSFERS_OK && cube[1] == 2 && cube[4] == 1);
  CHECK(transfers_permute({v, {4, 2}}, turned, {0, 1, 2}) == TRANSFERS_INVALID_ARGUMENT);

  const transfers_array_t untyped{cube, sizeof(int), 2, {4, 2}, nullptr};  // as C has it, for a rank known at run time
  const std::vector<int> axes{1, 0};
  CHECK(transfers_fill(untyped, &v[9]) == TRANSFERS_OK && cube[7] == 9);
  CHECK(transfers_permute(untyped, {v, {2, 4}}, axes.data()) == TRANSFERS_OK && cube[1] == 2);

  float sum[5], again[5];
  CHECK(transfers_add({sum, again}, {f, f, f}, 5) == TRANSFERS_OK && again[4] == 3);
  const std::vector<float*> both{sum, again};
  CHECK(transfers_add(both.data(), 1, both.data(), 2, n) == TRANSFERS_OK && sum[3] == 6 && sum[4] == 3);
  CHECK(transfers_largest({f}, {}, 1) == TRANSFERS_OK && f[0] < -1e38f);

  transfers_plan_t* plan;
  CHECK(transfers_batch_plan(&plan, {{cube, {2}}, {f, {2}}}, {{v + 50, {2}}, {sum, {2}}}) == TRANSFERS_OK);
  CHECK(transfers_batch(plan) == TRANSFERS_OK && cube[1] == 51 && f[1] == 6 && transfers_batch_free(plan) == TRANSFERS_OK);
  CHECK(transfers_batch_plan(&plan, {{cube, {2}}}, {}) == TRANSFERS_INVALID_ARGUMENT && !plan && transfers_batch(plan) != TRANSFERS_OK);
  CHECK(transfers_cudaMemcpy2DAsync(cube, 8, v, 16, 8, 2, cudaMemcpyDefault) == cudaSuccess && cube[2] == 4);
}
