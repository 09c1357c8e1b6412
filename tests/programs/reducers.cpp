#include <cassert>
#include <complex>

#include "reducers.h"

struct double2 {
  double x, y;
};

int main() {
  float u[6] = {1, 2, 9, 4, 5, 6}, total = -1;
  double rows[2];
  reducers_f32_at2_t best;
  assert(reducers_measure({{0, 3}, {0, 2}}, {u, {3, 2}}, &total, &best, {rows, {2}}) == REDUCERS_OK);
  assert(total == 27 && best.value == 9 && best.index[0] == 2 && best.index[1] == 0 && rows[0] == 12 && rows[1] == 15);

  reducers_measure_plan_t* plan;
  assert(reducers_measure_plan(&plan, {{{{0, 2}, {0, 2}}, {u, {3, 2}}}, {{{0, 1}, {1, 2}}, {u + 4, {1, 2}}}}) == REDUCERS_OK);
  assert(reducers_measure_run(plan, &total, &best, {rows, {2}}) == REDUCERS_OK);
  assert(total == 18 && best.value == 6 && rows[0] == 3 && rows[1] == 15);
  assert(reducers_measure_free(plan) == REDUCERS_OK);

  alignas(16) std::complex<double> z[2] = {{1, 2}, {3, 4}}, sum;
  alignas(16) std::complex<float> narrow[2] = {{1, 0}, {2, 0}};
  alignas(16) double2 pair[2] = {{1, 0}, {0, 0}};
  assert(reducers_rotate({{0, 2}}, {z, {2}}, std::complex<double>(0, 1), &sum) == REDUCERS_OK && sum == std::complex<double>(-6, 4));
  assert(reducers_rotate({{0, 1}}, {narrow, {1}}, 3, narrow + 1) == REDUCERS_OK && narrow[1] == 3.0f);
  assert(reducers_rotate_cf64({{0, 1}}, {pair, {1}}, {0.5, 2}, pair + 1) == REDUCERS_OK && pair[1].y == 2);
  assert(reducers_rotate({{0, 1}}, {reinterpret_cast<double2*>(&pair[0].y), {1}}, 1, &sum) == REDUCERS_INVALID_ARGUMENT);
}
