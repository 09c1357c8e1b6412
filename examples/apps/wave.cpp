// A pulse that spreads from the centre of a cube and leaves through its absorbing edges, with the kernels of wave.toml.
// Lengths are in cells.
#include "wave.h"

#include "app.h"

constexpr auto must = app::must_succeed<wave_last_error>;
using Field = wave_view_t<float, 3>;

// Returns the variant that ran.
const char* step(int n, const Field& u, const Field& other, const float* taper, float courant);

#ifndef STEP_BY_HAND
const char* step(int n, const Field& u, const Field& other, const float* taper, float courant) {
  must(wave_step({{1, n - 1}, {1, n - 1}, {1, n - 1}}, u, other, {taper, {n}}, courant, nullptr));
  return wave_last_variant();
}
#endif

int main(int argc, char** argv) {
  const app::Arguments arguments{argc, argv};
  const int n = arguments.edge(256, 48, 1280), steps = arguments.steps(2 * n, 1), layer = n / 4;
  const size_t plane = size_t{1} * n * n;
  // The pulse widens more slowly than the cube, so both the grid and the layers suit it better as they grow.
  const float courant = 0.5f, width = sqrtf(n) / 3, damping = 4 * courant / layer;

  Field u{app::zeros<float>(plane * n), {n, n, n}}, other{app::zeros<float>(plane * n), {n, n, n}};
  float* const taper = app::zeros<float>(n);
  double* const sum = app::zeros<double>(1);
  const wave_box_t<3> inside{{1, n - 1}, {1, n - 1}, {1, n - 1}};
  must(wave_line({{0, n}}, {taper, {n}}, layer, damping, nullptr));
  must(wave_start(inside, u, n, width, 0, nullptr));
  must(wave_start(inside, other, n, width, -courant, nullptr));

  // Between the layers the field should be that of free space. Errors are shares of the norm of the outgoing wave.
  const wave_box_t<3> between{{layer, n - layer}, {layer, n - layer}, {layer, n - layer}};
  const double norm = sqrt(pow(sqrt(M_PI) * width, 3) / 2);
  double early = 0, late = 0;
  std::vector<std::vector<float>> panels;
  const char* variant = "";
  const double milliseconds = app::advance(
      steps, std::max(1, n / 6),
      [&] {
        variant = step(n, u, other, taper, courant);
        std::swap(u, other);
      },
      [&](int time) {
        must(wave_compare(between, u, n, width, courant * time, sum, nullptr));
        const double error = sqrt(app::fetch(sum, 1)[0]) / norm;
        double& worst = courant * time <= n / 2 - layer ? early : late;
        if (!(error <= worst)) worst = error;
        if (panels.size() < 5) panels.push_back(app::fetch(u.data.address + plane * (n / 2), plane));
      });

  app::draw(arguments.picture("wave.ppm"), n, panels);
  std::vector<app::Check> checks{{"error in flight", early, 0.4 / sqrt(n)}};
  if (courant * steps > n / 2 - layer) checks.push_back({"error with echoes", late, width / layer});
  return app::report(checks, milliseconds, variant);
}
