#include <cub/device/device_reduce.cuh>

#include "peer.h"

KERNEL(diff_predict, (n), In fresh, Out table) {
  EACH(i);
  double old[9], difference = fresh[i];
  for (int m = 0; m < 9; ++m) old[m] = table[(4 + m) * n + i];
  for (int m = 0; m < 9; ++m) table[(4 + m) * n + i] = difference, difference -= old[m];
  table[13 * n + i] = difference;
}

static __device__ double horner(double x, double c0, double c1, double c2) { return c0 + x * (c1 + x * c2); }
KERNEL(eos, (n), In u, In y, In z, Out x) {
  EACH(i);
  x[i] = horner(gamma_, horner(beta, u[i], z[i], y[i]), horner(beta, u[i + 3], u[i + 2], u[i + 1]), horner(alpha, u[i + 6], u[i + 5], u[i + 4]));
}

KERNEL(first_diff, (n), In y, Out x) {
  EACH(i);
  x[i] = y[i + 1] - y[i];
}

PEER(cub_first_min) { CUB(DeviceReduce::ArgMin, run.at(0), run.at(1), run.at<int64_t>(1) + 1, int64_t{n}); }

KERNEL(first_sum, (n - 1), In y, Out x) {
  INDEX(i, x, 1, n);
  x[i] = y[i - 1] + y[i];
}

static __global__ void recur(int n, In a, In b, Out state, Out x, bool backwards) {
  EACH(place);
  const int i = backwards ? n - 1 - place : place;
  x[i] = a[i] + b[i] * state[i];
  state[i] = x[i] - state[i];
}
PEER(plain_gen_lin_recur) {
  for (const bool backwards : {false, true}) run(recur, n, run[0], run[1], run[2], run[3], backwards);
}

KERNEL(hydro_1d, (n), In y, In z, Out x) {
  EACH(i);
  x[i] = alpha + y[i] * (beta * z[i + 10] + gamma_ * z[i + 11]);
}

#define INNER(at)          \
  INDEX(j, x, 1, n - 1); \
  INDEX(k, y, 1, n - 1); \
  const int at = k * n + j
static __global__ void forces(int n, In p, In q, In mass, In r, Out a, Out b) {
  INNER(at);
  const double left = p[at - 1] + q[at - 1];
  a[at] = (p[at + n - 1] + q[at + n - 1] - left) * (r[at] + r[at - 1]) / (mass[at - 1] + mass[at + n - 1]);
  b[at] = (left - p[at] - q[at]) * (r[at] + r[at - n]) / (mass[at] + mass[at - 1]);
}
static __global__ void accelerate(int n, In a, In b, In r, In z, Out u, Out v) {
  INNER(at);
  const auto push = [&](In f) {
    return a[at] * (f[at] - f[at + 1]) - a[at - 1] * (f[at] - f[at - 1]) + b[at + n] * (f[at] - f[at + n]) - b[at] * (f[at] - f[at - n]);
  };
  u[at] += alpha * push(z), v[at] += alpha * push(r);
}
static __global__ void advance(int n, In r, In z, In u, In v, Out r_next, Out z_next) {
  INNER(at);
  r_next[at] = r[at] + beta * u[at], z_next[at] = z[at] + beta * v[at];
}
PEER(plain_hydro_2d) {
  const dim3 points(n - 2, n - 2);
  run(forces, points, run[0], run[1], run[2], run[3], run[9], run[10]);
  run(accelerate, points, run[9], run[10], run[3], run[4], run[5], run[6]);
  run(advance, points, run[3], run[4], run[5], run[6], run[7], run[8]);
}

KERNEL(int_predict, (n), Out table) {
  EACH(i);
  double sum = table[2 * n + i] + alpha * (table[4 * n + i] + table[5 * n + i]);
  for (int row = 6; row < 13; ++row) sum += (row / 16.0 + 0.01) * table[row * n + i];
  table[i] = sum;
}

KERNEL(planckian, (n), In u, In v, In x, Out y, Out w) {
  EACH(i);
  y[i] = u[i] / v[i];
  w[i] = x[i] / (exp(y[i]) - 1);
}

KERNEL(tridiag_elim, (n - 1), In x, In y, In z, Out next) {
  INDEX(i, x, 1, n);
  next[i] = z[i] * (y[i] - x[i - 1]);
}
