// Solves the heat equation on a periodic cube, with a rank for each GPU or on the host back end.
//
//   codegen emit examples/heat_mpi.toml -o heat_mpi && make -C heat_mpi BACKEND=host
//   mpicxx -Iheat_mpi -Iheat_mpi/host examples/heat_mpi.cpp heat_mpi/build/host/libheat_mpi.a -o heat
//   mpiexec -n 8 ./heat [CELLS [STEPS]]
//
// Messages pass through host memory, so any MPI will do. One that knows device memory can send the buffers themselves.
#include <cuda_runtime.h>
#include <mpi.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "heat_mpi.h"

constexpr int neighbours = 26;
constexpr double rate = 0.1;  // the time step, over the square of a cell's width

[[noreturn]] void stop(const char* why) {
  fprintf(stderr, "%s\n", why);
  MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
  abort();
}
void must(int status) { if (status != HEAT_MPI_OK) stop(heat_mpi_last_error()); }
void must(cudaError_t error) { if (error != cudaSuccess) stop(cudaGetErrorString(error)); }

void take_a_device() {
  MPI_Comm node;
  int rank, devices;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  MPI_Comm_rank(node, &rank);
  MPI_Comm_free(&node);
  must(cudaGetDeviceCount(&devices));
  must(cudaSetDevice(rank % devices));
}

// This rank's part of the cube, inside a halo of one cell.
struct Part {
  explicit Part(int cells) {
    int ranks, rank, counts[3] = {};
    const int periodic[] = {1, 1, 1};
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Dims_create(ranks, 3, counts);
    MPI_Cart_create(MPI_COMM_WORLD, 3, counts, periodic, 0, &grid);
    MPI_Comm_rank(grid, &rank);
    MPI_Cart_coords(grid, rank, 3, place);
    for (int axis = 0; axis < 3; ++axis) {
      first[axis] = cells * place[axis] / counts[axis];
      shape[axis] = cells * (place[axis] + 1) / counts[axis] - first[axis] + 2;
    }
  }

  int neighbour(const int (&direction)[3]) const {
    int rank, there[3];
    for (int axis = 0; axis < 3; ++axis) there[axis] = place[axis] + direction[axis];
    MPI_Cart_rank(grid, there, &rank);
    return rank;
  }

  size_t size() const { return size_t{1} * shape[0] * shape[1] * shape[2]; }

  // Visits each cell's offset here, and its indices in the whole cube.
  template <class Visit>
  void each_cell(const Visit& visit) const {
    for (int k = 1; k < shape[2] - 1; ++k)
      for (int j = 1; j < shape[1] - 1; ++j)
        for (int i = 1; i < shape[0] - 1; ++i) visit(i + shape[0] * (j + size_t{1} * shape[1] * k), first[0] + i - 1, first[1] + j - 1, first[2] + k - 1);
  }

  MPI_Comm grid;
  int place[3], first[3], shape[3];
};

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  take_a_device();
  const int cells = argc > 1 ? atoi(argv[1]) : 48, steps = argc > 2 ? atoi(argv[2]) : 20;
  if (cells < 1 || steps < 0) stop("usage: heat [CELLS [STEPS]]");
  const Part part(cells);
  const auto [nx, ny, nz] = part.shape;

  // One Fourier mode, which decays at a known rate.
  const double wave = 2 * M_PI / cells;
  const auto mode = [&](int i, int j, int k) { return sin(wave * (i + j + k) + 1); };
  std::vector<double> host(part.size());
  part.each_cell([&](size_t at, int i, int j, int k) { host[at] = mode(i, j, k); });
  double* u[2];
  for (double*& field : u) must(cudaMalloc(&field, part.size() * sizeof(double)));
  must(cudaMemcpy(u[0], host.data(), part.size() * sizeof(double), cudaMemcpyHostToDevice));

  // A plan holds addresses, so each of the two fields has its own.
  const heat_mpi_halo_t halo{{1, 1, 1}, neighbours, {}};
  heat_mpi_message_t messages[neighbours];
  int64_t bytes;
  must(heat_mpi_halo_messages(messages, &bytes, {{u[0], {nx, ny, nz}}}, halo));
  char* buffer;
  must(cudaMalloc(&buffer, bytes));
  heat_mpi_plan_t *pack[2], *unpack[2];
  for (int n = 0; n < 2; ++n) {
    must(heat_mpi_halo_plan_pack(&pack[n], {{u[n], {nx, ny, nz}}}, halo, buffer, bytes));
    must(heat_mpi_halo_plan_unpack(&unpack[n], {{u[n], {nx, ny, nz}}}, halo, buffer, bytes));
  }

  std::vector<char> sent(bytes), received(bytes);
  for (int step = 0; step < steps; ++step) {
    const int now = step % 2;
    must(heat_mpi_halo(pack[now]));
    must(cudaMemcpy(sent.data(), buffer, bytes, cudaMemcpyDeviceToHost));
    MPI_Request requests[2 * neighbours];
    for (int n = 0; n < neighbours; ++n) {
      const heat_mpi_message_t& message = messages[n];
      const int rank = part.neighbour(message.direction), count = static_cast<int>(message.bytes);
      MPI_Irecv(&received[message.offset], count, MPI_BYTE, rank, neighbours - 1 - n, part.grid, &requests[2 * n]);
      MPI_Isend(&sent[message.offset], count, MPI_BYTE, rank, n, part.grid, &requests[2 * n + 1]);
    }
    MPI_Status statuses[2 * neighbours];
    MPI_Waitall(2 * neighbours, requests, statuses);
    must(cudaMemcpy(buffer, received.data(), bytes, cudaMemcpyHostToDevice));
    must(heat_mpi_halo(unpack[now]));
    must(heat_mpi_step({{1, nx - 1}, {1, ny - 1}, {1, nz - 1}}, {u[now], {nx, ny, nz}}, {u[1 - now], {nx, ny, nz}}, rate));
  }

  // The checksum weighs each cell's bits by its place, and does not depend on who holds it.
  must(cudaMemcpy(host.data(), u[steps % 2], part.size() * sizeof(double), cudaMemcpyDeviceToHost));
  const double decay = exp(-3 * wave * wave * rate * steps);
  double error = 0;
  uint64_t checksum = 0;
  part.each_cell([&](size_t at, int i, int j, int k) {
    uint64_t bits;
    memcpy(&bits, &host[at], sizeof bits);
    checksum += bits * (2 * (i + cells * (j + uint64_t{1} * cells * k)) + 1);
    error = fmax(error, fabs(host[at] - decay * mode(i, j, k)));
  });
  MPI_Allreduce(MPI_IN_PLACE, &checksum, 1, MPI_UINT64_T, MPI_SUM, part.grid);
  MPI_Allreduce(MPI_IN_PLACE, &error, 1, MPI_DOUBLE, MPI_MAX, part.grid);
  if (!part.place[0] && !part.place[1] && !part.place[2]) {
    printf("amplitude %.6f, error %.2e, checksum %016llx\n", decay, error, static_cast<unsigned long long>(checksum));
  }

  for (int n = 0; n < 2; ++n) must(heat_mpi_halo_free(pack[n])), must(heat_mpi_halo_free(unpack[n])), must(cudaFree(u[n]));
  must(cudaFree(buffer));
  MPI_Finalize();
}
