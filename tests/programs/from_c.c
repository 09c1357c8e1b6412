#include <stdio.h>

#include "shapes.h"

int main(void) {
  double a[6] = {0}, b[3] = {1, 2, 3};
  const size_t n = 3;
  const int status = shapes_shift_f64(
      (shapes_box2_t){{0, n}, {0, 2}}, (shapes_f64_2d_t){.data = a, .shape = {n, 2}},
      (shapes_const_f64_2d_t){.data = b + 2, .shape = {n, 2}, .strides = (int64_t[]){-1, 0}}, 10, NULL);
  puts(status == SHAPES_OK && a[0] == 13 && a[5] == 11 ? "ok" : shapes_last_error());
  return 0;
}
