/* Calls the kinds from C99. */
#include "transfers.h"

int main(void) {
  float a[6] = {1, 2, 3, 4, 5, 6}, b[6], seven = 7;
  float* dsts[] = {b};
  const float* srcs[] = {a, b};
  const transfers_array_t odd = {a + 1, sizeof *a, 1, {3}, (int64_t[]){2 * sizeof *a}};
  if (transfers_fill(odd, &seven, 0)) return 1;
  if (transfers_permute((transfers_array_t){b, sizeof *b, 2, {3, 2}, 0}, (transfers_const_array_t){a, sizeof *a, 2, {2, 3}, 0}, (int[]){1, 0}, 0)) return 2;
  if (transfers_add_f32(dsts, 1, srcs, 2, 6, 0)) return 3;
  return !(b[0] == 2 && b[1] == 10 && b[5] == 14);
}
