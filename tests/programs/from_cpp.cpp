#include <cassert>
#include <cstdio>
#include <cstring>
#include <thread>

#include "shapes.h"

int main() {
  const size_t n = 3;
  const int m = 2;
  float a[6] = {}, b[8] = {1, 2, 3, 0, 4, 5, 6, 0};

  assert(shapes_shift({{0, n}, {0, m}}, {a, {n, m}}, {b, {n, m}, {1, n + 1}}, 1, nullptr) == SHAPES_OK);
  assert(a[0] == 2 && a[5] == 7);

  assert(shapes_shift_f32({{0, n}, {0, m}}, {a, {n, m}}, {b + 1, {n, m}, {0, 0}}, 1) == SHAPES_OK);
  assert(a[0] == 3 && a[5] == 3);

  const shapes_view_t<float, 2> ghosted{a, {n, m}, shapes_dense_t{}, {-1, 0}};
  assert(shapes_shift({{-1, 0}, {0, m}}, ghosted, ghosted, 1) == SHAPES_OK);
  assert(a[0] == 4 && a[1] == 3 && strcmp(shapes_last_variant(), "general") == 0);

  long long wide[2] = {};
  const int at[2] = {1, 0};
  assert(shapes_gather({{0, 2}}, {wide, {2}}, {at, {2}}) == SHAPES_OK && wide[0] == 1);

  assert(shapes_gather({{0, 0}}, {nullptr, {0}}, {nullptr, {0}}) == SHAPES_OK);
  assert(shapes_gather({{0, 2}}, {wide, {-2}}, {at, {2}}) == SHAPES_INVALID_ARGUMENT);
  assert(shapes_gather({{0, 2}}, {wide, {2}, {INT64_MIN}}, {at, {2}}) == SHAPES_INVALID_ARGUMENT);
  assert(shapes_gather({{0, 3}}, {wide, {2}}, {at, {2}}) == SHAPES_OUT_OF_BOUNDS);
  assert(shapes_gather({{0, 2}}, {nullptr, {2}}, {at, {2}}) == SHAPES_INVALID_ARGUMENT);
  std::thread([] { assert(*shapes_last_error() == '\0'); }).join();
  assert(strcmp(shapes_last_error(), "shapes_gather: a is null") == 0);
  puts("ok");
}
