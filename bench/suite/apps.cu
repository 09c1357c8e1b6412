#include "peer.h"

// ---- Finite elements: a block for each, with d^3 nodes and q^3 quadrature points ----

// One stage of a contraction, on the threads below these extents.
#define STAGE(depth, height, width) \
  __syncthreads();                  \
  if (z < depth && y < height && x < width)

template <int count, class Term>
static __device__ double sum(const Term& term) {
  double total = 0;
#pragma unroll
  for (int m = 0; m < count; ++m) total += term(m);
  return total;
}
#define SUM(count, term) sum<count>([&](int m) { return term; })

// Leaves the derivatives along x, y and z at this thread's point. `b` and `g` are q by d.
template <int d, int q>
static __device__ void gradient(const double* b, const double* g, In u, double (*one)[q][q][q], double (*two)[q][q][q], double* found) {
  const int x = threadIdx.x, y = threadIdx.y, z = threadIdx.z;
  if (z < d && y < d && x < d) one[0][z][y][x] = u[((blockIdx.x * d + z) * d + y) * d + x];
  STAGE(d, d, q) {
    two[0][z][y][x] = SUM(d, b[x * d + m] * one[0][z][y][m]);
    two[1][z][y][x] = SUM(d, g[x * d + m] * one[0][z][y][m]);
  }
  STAGE(d, q, q) {
    one[0][z][y][x] = SUM(d, b[y * d + m] * two[0][z][m][x]);
    one[1][z][y][x] = SUM(d, b[y * d + m] * two[1][z][m][x]);
    one[2][z][y][x] = SUM(d, g[y * d + m] * two[0][z][m][x]);
  }
  __syncthreads();
  found[0] = SUM(d, b[z * d + m] * one[1][m][y][x]);
  found[1] = SUM(d, b[z * d + m] * one[2][m][y][x]);
  found[2] = SUM(d, g[z * d + m] * one[0][m][y][x]);
}

static __global__ void __launch_bounds__(64) convection(int, In b, In g, In velocity, In u, Out v) {
  constexpr int d = 3, q = 4;
  __shared__ double one[3][q][q][q], two[2][q][q][q];
  const int x = threadIdx.x, y = threadIdx.y, z = threadIdx.z, e = blockIdx.x;
  double slope[3];
  gradient<d, q>(b, g, u, one, two, slope);
  two[0][z][y][x] = SUM(3, velocity[(((e * 3 + m) * q + z) * q + y) * q + x] * slope[m]);
  STAGE(d, q, q) one[0][z][y][x] = SUM(q, b[m * d + z] * two[0][m][y][x]);
  STAGE(d, d, q) two[0][z][y][x] = SUM(q, b[m * d + y] * one[0][z][m][x]);
  STAGE(d, d, d) v[((e * d + z) * d + y) * d + x] += SUM(q, b[m * d + x] * two[0][z][y][m]);
}
PEER(plain_convection3dpa) { run.grid(convection, n, dim3(4, 4, 4)); }

static __global__ void __launch_bounds__(64) diffusion(int, In basis, In slopes, In tensor, In u, Out v) {
  constexpr int d = 3, q = 4;
  __shared__ double b[q * d], g[q * d], one[3][q][q][q], two[3][q][q][q];
  const int x = threadIdx.x, y = threadIdx.y, z = threadIdx.z, e = blockIdx.x;
  if (z == 0 && x < d) b[y * d + x] = basis[y * d + x], g[y * d + x] = slopes[y * d + x];
  double slope[3], k[6];
  gradient<d, q>(b, g, u, one, two, slope);
  for (int m = 0; m < 6; ++m) k[m] = tensor[(((e * 6 + m) * q + z) * q + y) * q + x];
  two[0][z][y][x] = k[0] * slope[0] + k[1] * slope[1] + k[2] * slope[2];
  two[1][z][y][x] = k[1] * slope[0] + k[3] * slope[1] + k[4] * slope[2];
  two[2][z][y][x] = k[2] * slope[0] + k[4] * slope[1] + k[5] * slope[2];
  STAGE(q, q, d) {
    one[0][z][y][x] = SUM(q, g[m * d + x] * two[0][z][y][m]);
    one[1][z][y][x] = SUM(q, b[m * d + x] * two[1][z][y][m]);
    one[2][z][y][x] = SUM(q, b[m * d + x] * two[2][z][y][m]);
  }
  STAGE(q, d, d) {
    two[0][z][y][x] = SUM(q, b[m * d + y] * one[0][z][m][x] + g[m * d + y] * one[1][z][m][x]);
    two[1][z][y][x] = SUM(q, b[m * d + y] * one[2][z][m][x]);
  }
  STAGE(d, d, d) v[((e * d + z) * d + y) * d + x] += SUM(q, b[m * d + z] * two[0][m][y][x] + g[m * d + z] * two[1][m][y][x]);
}
PEER(plain_diffusion3dpa) { run.grid(diffusion, n, dim3(4, 4, 4)); }

static __global__ void __launch_bounds__(25) mass(int, In basis, In weight, In u, Out v) {
  constexpr int d = 4, q = 5;
  __shared__ double b[q][d], one[d][q][q], two[d][q][q];
  const int x = threadIdx.x, y = threadIdx.y, e = blockIdx.x;
  if (x < d) b[y][x] = basis[y * d + x];
  for (int z = 0; z < d && y < d && x < d; ++z) one[z][y][x] = u[((e * d + z) * d + y) * d + x];
  __syncthreads();
  for (int z = 0; z < d && y < d; ++z) two[z][y][x] = SUM(d, b[x][m] * one[z][y][m]);
  __syncthreads();
  double nodes[d], points[q];
  for (int z = 0; z < d; ++z) nodes[z] = SUM(d, b[y][m] * two[z][m][x]);
  for (int z = 0; z < q; ++z) points[z] = weight[((e * q + z) * q + y) * q + x] * SUM(d, b[z][m] * nodes[m]);
  for (int z = 0; z < d; ++z) one[z][y][x] = SUM(q, b[m][z] * points[m]);
  __syncthreads();
  for (int z = 0; z < d && y < d; ++z) two[z][y][x] = SUM(q, b[m][y] * one[z][m][x]);
  __syncthreads();
  for (int z = 0; z < d && y < d && x < d; ++z) v[((e * d + z) * d + y) * d + x] += SUM(q, b[m][x] * two[z][y][m]);
}
PEER(plain_mass3dpa) { run.grid(mass, n, dim3(5, 5)); }

static __global__ void __launch_bounds__(64) mass_matrix(int, In basis, In weight, Out matrix) {
  constexpr int d = 4, q = 5;
  __shared__ double b[q][d], w[q * q * q];
  const int x = threadIdx.x, y = threadIdx.y, z = threadIdx.z, e = blockIdx.x, column = (z * d + y) * d + x;
  if (column < q * d) b[column / d][x] = basis[column];
  for (int m = column; m < q * q * q; m += 64) w[m] = weight[e * q * q * q + m];
  __syncthreads();
  for (int row = 0; row < 64; ++row) {
    double total = 0;
    for (int k = 0; k < q; ++k)
      for (int j = 0; j < q; ++j)
        for (int i = 0; i < q; ++i)
          total += b[k][z] * b[k][row / 16] * b[j][y] * b[j][row / d % d] * (b[i][x] * b[i][row % d]) * w[(k * q + j) * q + i];
    matrix[(e * 64 + row) * 64 + column] = total;
  }
}
PEER(plain_mass3dea) { run.grid(mass_matrix, n, dim3(4, 4, 4)); }

// ---- Hexahedra ----

struct Vector {
  double x, y, z;
};
static __device__ Vector operator+(Vector a, Vector b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
static __device__ Vector operator-(Vector a, Vector b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
static __device__ Vector operator*(double s, Vector a) { return {s * a.x, s * a.y, s * a.z}; }
static __device__ Vector cross(Vector a, Vector b) { return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x}; }
static __device__ double dot(Vector a, Vector b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
static __device__ int corner(int c, int row) { return c % 2 + row * (c / 2 % 2 + row * (c / 4)); }

// Declares this thread's zone and its corners.
#define HEXAHEDRON(zone, node)                                              \
  EACH(i);                                                                  \
  INDEX(j, y, 0, n);                                                        \
  INDEX(k, z, 0, n);                                                        \
  const int zone = i + n * (j + n * k);                                     \
  Vector node[8];                                                           \
  for (int c = 0; c < 8; ++c) {                                             \
    const int at = i + (n + 1) * (j + (n + 1) * k) + corner(c, n + 1);      \
    node[c] = {x[at], y[at], z[at]};                                        \
  }

KERNEL(vol3d, (n, n, n), In x, In y, In z, Out volume) {
  HEXAHEDRON(zone, node);
  const Vector near_i = node[6] - node[0], near_j = node[5] - node[0], near_k = node[3] - node[0];
  const Vector far_i = node[7] - node[1], far_j = node[7] - node[2], far_k = node[7] - node[4];
  volume[zone] = (dot(far_i + near_i, cross(far_j, near_k)) + dot(far_j + near_j, cross(far_k, near_i)) + dot(far_k + near_k, cross(far_i, near_j))) / 12;
}

KERNEL(edge3d, (n, n, n), In x, In y, In z, Out total) {
  HEXAHEDRON(zone, node);
  constexpr double gauss = 0.21132486540518713;
  double matrix[12][12] = {}, all = 0;
  for (int point = 0; point < 8; ++point) {
    const auto hat = [&](int axis, int side) { return (point >> axis & 1) == side ? 1 - gauss : gauss; };
    Vector tangent[3] = {}, value[12], curl[12];
#pragma unroll
    for (int m = 0; m < 12; ++m) {
      const int axis = m / 4, a = (axis + 1) % 3, b = (axis + 2) % 3, s = m % 2, t = m / 2 % 2, from = s << a | t << b;
      tangent[axis] = tangent[axis] + hat(a, s) * hat(b, t) * (node[from | 1 << axis] - node[from]);
    }
    const double volume = dot(tangent[0], cross(tangent[1], tangent[2])), scale = 1 / volume;
#pragma unroll
    for (int m = 0; m < 12; ++m) {
      const int a = (m / 4 + 1) % 3, b = (m / 4 + 2) % 3, s = m % 2, t = m / 2 % 2;
      value[m] = scale * hat(a, s) * hat(b, t) * cross(tangent[a], tangent[b]);
      curl[m] = scale * hat(a, s) * (2 * t - 1) * tangent[a] - scale * hat(b, t) * (2 * s - 1) * tangent[b];
#pragma unroll
      for (int p = 0; p <= m; ++p) matrix[m][p] += fabs(volume) / 8 * (dot(value[m], value[p]) + dot(curl[m], curl[p]));
    }
  }
#pragma unroll
  for (int m = 0; m < 12; ++m)
#pragma unroll
    for (int p = 0; p <= m; ++p) all += (p < m ? 2 : 1) * matrix[m][p];
  total[zone] = all;
}

// ---- Lists of zones ----

#define ZONE(i, count)        \
  INDEX(place, x, 0, count); \
  const int i = zones[place], row = n + 2

struct Quad {
  double along, across, sum;
};
static __device__ Quad quad(In f, int row) {
  return {(f[1] - f[0] + f[row + 1] - f[row]) / 2, (f[row] - f[0] + f[row + 1] - f[1]) / 2, f[0] + f[1] + f[row] + f[row + 1]};
}
static __device__ double wedge(Quad f, Quad g) { return f.along * g.across - f.across * g.along; }
KERNEL(del_dot_vec_2d, (n * n), InOf<int64_t> zones, In x, In y, In u, In v, Out div) {
  ZONE(i, n * n);
  const Quad qx = quad(x + i, row), qy = quad(y + i, row), qu = quad(u + i, row), qv = quad(v + i, row);
  div[i] = (wedge(qu, qy) + wedge(qx, qv)) / (wedge(qx, qy) + 1e-20) + qv.sum / qy.sum;
}

KERNEL(matvec_3d_stencil, (n * n * n), InOf<int64_t> zones, In matrix, In x, Out b) {
  ZONE(i, n * n * n);
  const int size = row * row * row;
  double total = matrix[13 * size + i] * x[i];
#pragma unroll
  for (int m = 0; m < 13; ++m) {
    const int offset = ((m / 9 - 1) * row + m / 3 % 3 - 1) * row + m % 3 - 1;
    total += matrix[m * size + i] * x[i + offset] + matrix[m * size + i - offset] * x[i - offset];
  }
  b[i] = total;
}

KERNEL(nodal_accumulation_3d, (n * n * n), InOf<int64_t> zones, In zonal, Out nodal) {
  ZONE(i, n * n * n);
  const double share = zonal[i] / 8;
  for (int c = 0; c < 8; ++c) atomicAdd(nodal + i + corner(c, row), share);
}

KERNEL(zonal_accumulation_3d, (n * n * n), InOf<int64_t> zones, In nodal, Out zonal) {
  ZONE(i, n * n * n);
  zonal[i] = SUM(8, nodal[i + corner(m, row)]) / 8;
}

// ---- Hydrodynamics ----

template <int loop>
static __global__ void energy(int n, In e_old, In p_old, In q_old, In p_half, In p_new, In compression, In volume, In dv, In work,
                              In by_energy, In by_pressure, In linear, In quadratic, Out e, Out q) {
  constexpr double density = alpha, e_cut = gamma_, e_min = -alpha, q_cut = beta;
  EACH(i);
  [[maybe_unused]] const auto viscosity = [&](double v, In p) {
    const double speed_squared = (by_energy[i] * e[i] + v * v * by_pressure[i] * p[i]) / density;
    return quadratic[i] + linear[i] * (speed_squared > 1.111111e-37 ? sqrt(speed_squared) : 3.333333e-19);
  };
  [[maybe_unused]] const auto limited = [&](double value) { return fmax(fabs(value) < e_cut ? 0 : value, e_min); };
  if (loop == 0) e[i] = e_old[i] + (work[i] - dv[i] * (p_old[i] + q_old[i])) / 2;
  if (loop == 1) q[i] = dv[i] > 0 ? 0 : viscosity(1 / (1 + compression[i]), p_half);
  if (loop == 2) e[i] += dv[i] * (3 * (p_old[i] + q_old[i]) - 4 * (p_half[i] + q[i])) / 2;
  if (loop == 3) e[i] = limited(e[i] + work[i] / 2);
  if (loop == 4) {
    const double stress = p_new[i] + (dv[i] > 0 ? 0 : viscosity(volume[i], p_new));
    e[i] = limited(e[i] - dv[i] * (7 * (p_old[i] + q_old[i]) - 8 * (p_half[i] + q[i]) + stress) / 6);
  }
  if (loop == 5 && dv[i] <= 0) {
    const double found = viscosity(volume[i], p_new);
    q[i] = fabs(found) < q_cut ? 0 : found;
  }
}
PEER(plain_energy) {
  for (const auto kernel : {energy<0>, energy<1>, energy<2>, energy<3>, energy<4>, energy<5>}) run(kernel, n);
}

static __global__ void pressure_factor(int n, In compression, Out factor) {
  EACH(i);
  factor[i] = beta * (1 + compression[i]);
}
static __global__ void pressure(int n, In e, In volume, In factor, Out p) {
  EACH(i);
  const double found = factor[i] * e[i], v = volume[i];
  p[i] = fmax(fabs(found) < gamma_ || v >= alpha ? 0 : found, -beta);
}
PEER(plain_pressure) {
  run(pressure_factor, n, run[0], run[3]);
  run(pressure, n, run[1], run[2], run[3], run[4]);
}

// ---- Others ----

KERNEL(fir, (n), In x, Out y) {
  EACH(i);
  y[i] = SUM(16, (m % 5 ? -1.0 : 3.0) * x[i + m]);
}

static __global__ void moments(int n, In ell, In psi, Out phi, int groups, int count, int directions) {
  INDEX(m, x, 0, count);
  INDEX(g, y, 0, groups);
  INDEX(z, z, 0, n);
  const int line = z * groups + g;
  double total = 0;
  for (int d = 0; d < directions; ++d) total += ell[m * directions + d] * psi[line * directions + d];
  phi[line * count + m] += total;
}
PEER(plain_ltimes) { run(moments, dim3(25, 32, n), run[0], run[1], run[2], 32, 25, 64); }
PEER(plain_ltimes_noview) { run_plain_ltimes(run, n); }
