#include "peer.h"

constexpr int fields = 3, piece_count = 26 * fields;

// One field's cells for one neighbour, as in comm.py.
struct Piece {
  int field, in_buffer, in_list, length;
};

template <bool packing>
static __device__ void move(int n, Out values, Out buffer, InOf<int> cells, const Piece& piece, int i) {
  double &cell = values[piece.field * (n + 2) * (n + 2) * (n + 2) + cells[piece.in_list + i]], &packed = buffer[piece.in_buffer + i];
  if (packing) packed = cell;
  else cell = packed;
}

template <bool packing>
static __global__ void move_one(int n, Out values, Out buffer, InOf<int> cells, Piece piece) {
  INDEX(i, x, 0, piece.length);
  move<packing>(n, values, buffer, cells, piece, i);
}
template <bool packing>
static void move_each(Run& run, Pointer buffer, Pointer cells) {
  Piece piece{};
  for (int direction = 0; direction < 27; ++direction) {
    if (direction == 13) continue;
    piece.length = (direction % 3 == 1 ? run.n : 1) * (direction / 3 % 3 == 1 ? run.n : 1) * (direction / 9 == 1 ? run.n : 1);
    for (piece.field = 0; piece.field < fields; ++piece.field) {
      run(move_one<packing>, piece.length, run[0], buffer, cells, piece);
      piece.in_buffer += piece.length + piece.length % 2;
    }
    piece.in_list += piece.length;
  }
}
PEER(plain_halo_packing) {
  move_each<true>(run, run[1], run[3]);
  move_each<false>(run, run[2], run[4]);
}

// A row of blocks for each piece, with threads for a piece of the mean length.
template <bool packing>
static __global__ void move_all(int n, Out values, Out buffer, InOf<int> cells, InOf<Piece> pieces) {
  const Piece piece = pieces[blockIdx.y];
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < piece.length; i += gridDim.x * blockDim.x) move<packing>(n, values, buffer, cells, piece, i);
}
PEER(plain_halo_packing_fused) {
  const dim3 points((6 * n * n + 12 * n + 8 + 25) / 26, piece_count);
  run(move_all<true>, points, run[0], run[1], run[3], run[5]);
  run(move_all<false>, points, run[0], run[2], run[4], run[5]);
}
