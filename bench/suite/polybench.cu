#include "peer.h"

#define SQUARE(begin, end)  \
  INDEX(j, x, begin, end); \
  INDEX(i, y, begin, end); \
  const int at = i * n + j

static __global__ void product(int n, In a, In b, Out c, double scale, double shift) {
  SQUARE(0, n);
  double sum = 0;
  for (int k = 0; k < n; ++k) sum += a[i * n + k] * b[k * n + j];
  c[at] = shift + scale * sum;
}
PEER(plain_gemm) { run(product, dim3(n, n), run[0], run[1], run[2], alpha, 0.0); }
PEER(plain_2mm) {
  run(product, dim3(n, n), run[0], run[1], run[3], alpha, 0.0);
  run(product, dim3(n, n), run[3], run[2], run[4], 1.0, beta);
}
PEER(plain_3mm) {
  for (int m = 0; m < 3; ++m) run(product, dim3(n, n), run[2 * m], run[2 * m + 1], run[4 + m], 1.0, 0.0);
}

// A thread solves a line, whose points are `step` apart. Neighbouring threads keep p and q side by side.
static __global__ void solve_lines(int n, In u, Out v, Out p, Out q, int step, int beside, double along, double across) {
  INDEX(line, x, 1, n - 1);
  double last_p = 0, last_q = 1, solved = 1;
  for (int m = 1; m < n - 1; ++m) {
    const int at = line * beside + m * step;
    const double pivot = 1 + 2 * along - along * last_p;
    p[m * n + line] = last_p = along / pivot;
    q[m * n + line] = last_q = (u[at] + across * (u[at - beside] - 2 * u[at] + u[at + beside]) + along * last_q) / pivot;
  }
  v[line * beside] = v[line * beside + (n - 1) * step] = 1;
  for (int m = n - 2; m > 0; --m) v[line * beside + m * step] = solved = q[m * n + line] + p[m * n + line] * solved;
}
PEER(plain_adi) {
  run(solve_lines, n - 2, run[0], run[1], run[2], run.at(2) + n * n, n, 1, alpha, beta);
  run(solve_lines, n - 2, run[1], run[0], run[2], run.at(2) + n * n, 1, n, beta, alpha);
}

template <bool transposed, bool add>
static __global__ void times(int n, In a, In x, Out y, double scale) {
  EACH(i);
  double sum = 0;
  for (int j = 0; j < n; ++j) sum += a[transposed ? j * n + i : i * n + j] * x[j];
  y[i] = (add ? y[i] : 0) + scale * sum;
}
PEER(plain_atax) {
  run(times<false, false>, n, run[0], run[1], run[2], 1.0);
  run(times<true, false>, n, run[0], run[2], run[3], 1.0);
}
PEER(plain_mvt) {
  run(times<false, true>, n, run[0], run[1], run[3], 1.0);
  run(times<true, true>, n, run[0], run[2], run[4], 1.0);
}

static __global__ void update_rank2(int n, Out a, In u1, In v1, In u2, In v2) {
  SQUARE(0, n);
  a[at] += u1[i] * v1[j] + u2[i] * v2[j];
}
static __global__ void add(int n, In z, Out x) {
  EACH(i);
  x[i] += z[i];
}
PEER(plain_gemver) {
  run.grid(update_rank2, dim3((n + 31) / 32, (n + 7) / 8), dim3(32, 8), run[0], run[3], run[4], run[5], run[6]);
  run(times<true, true>, n, run[0], run[7], run[1], beta);
  run(add, n, run[8], run[1]);
  run(times<false, true>, n, run[0], run[1], run[2], alpha);
}

KERNEL(gesummv, (n), In a, In b, In x, Out y) {
  EACH(i);
  double ax = 0, bx = 0;
  for (int j = 0; j < n; ++j) ax += a[i * n + j] * x[j], bx += b[i * n + j] * x[j];
  y[i] = alpha * ax + beta * bx;
}

static __global__ void drive(int n, Out ey, In source) {
  EACH(j);
  ey[j] = *source;
}
template <bool down>
static __global__ void electric(int n, Out e, In hz) {
  SQUARE(0, n);
  if ((down ? i : j) > 0) e[at] -= 0.5 * (hz[at] - hz[at - (down ? n : 1)]);
}
static __global__ void magnetic(int n, In ex, In ey, Out hz) {
  SQUARE(0, n - 1);
  hz[at] -= 0.7 * (ex[at + 1] - ex[at] + ey[at + n] - ey[at]);
}
PEER(plain_fdtd_2d) {
  for (int step = 0; step < 2; ++step) {
    run.grid(drive, (n + 255) / 256, 256, run[1], run.at(3) + step);
    run(electric<true>, dim3(n, n), run[1], run[2]);
    run(electric<false>, dim3(n, n), run[0], run[2]);
    run(magnetic, dim3(n, n));
  }
}

static __global__ void shorten(int n, In path, Out next, int k) {
  SQUARE(0, n);
  next[at] = fmin(path[at], path[i * n + k] + path[k * n + j]);
}
PEER(plain_floyd_warshall) {
  for (int k = n - 2; k < n; ++k) run(shorten, dim3(n, n), run[0], run[1], k);
}

// Eight steps from the first array to the second, by way of the two halves of the third.
static void relax(Run& run, void (*kernel)(int, const double*, double*), dim3 points, int size) {
  const double* from = run[0];
  for (int step = 0; step < 8; ++step) {
    double* to = step < 7 ? run.at(2) + step % 2 * size : run.at(1);
    run(kernel, points, from, to);
    from = to;
  }
}
static __global__ void heat_3d(int n, In u, Out next) {
  INDEX(k, x, 1, n - 1);
  INDEX(j, y, 1, n - 1);
  INDEX(i, z, 1, n - 1);
  const int at = (i * n + j) * n + k;
  next[at] = 0.25 * u[at] + 0.125 * (u[at - n * n] + u[at + n * n] + u[at - n] + u[at + n] + u[at - 1] + u[at + 1]);
}
static __global__ void jacobi_1d(int n, In u, Out next) {
  INDEX(i, x, 1, n - 1);
  next[i] = 0.33333 * (u[i - 1] + u[i] + u[i + 1]);
}
static __global__ void jacobi_2d(int n, In u, Out next) {
  SQUARE(1, n - 1);
  next[at] = 0.2 * (u[at - n] + u[at - 1] + u[at] + u[at + 1] + u[at + n]);
}
PEER(plain_heat_3d) { relax(run, heat_3d, dim3(n - 2, n - 2, n - 2), n * n * n); }
PEER(plain_jacobi_1d) { relax(run, jacobi_1d, n - 2, n); }
PEER(plain_jacobi_2d) { relax(run, jacobi_2d, dim3(n - 2, n - 2), n * n); }
