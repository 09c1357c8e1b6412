// A cold plasma that oscillates against a background of ions, with the kernels of plasma.toml.
#include "plasma.h"

#include "app.h"

constexpr auto must = app::must_succeed<plasma_last_error>;

struct Plasma {
  int n, particles;
  double charge;  // of a particle
  plasma_view_t<double, 1> x, y, vx, vy;
  plasma_view_t<double, 3> field, current;
};

// Returns the variant that pushed the particles.
const char* step(const Plasma& s);

#ifndef STEP_BY_HAND
const char* step(const Plasma& s) {
  must(plasma_push({{0, s.particles}}, s.x, s.y, s.vx, s.vy, s.field, s.current, s.n, nullptr));
  const char* const variant = plasma_last_variant();
  must(plasma_ampere({{0, s.n}, {0, s.n}}, s.field, s.current, s.charge, nullptr));
  return variant;
}
#endif

// Any three samples of a sinusoid, a phase w apart, have a + c = 2 cos(w) b. This fits w to all.
static double phase_between(const std::vector<double>& samples) {
  double outer = 0, middle = 0;
  for (size_t at = 1; at + 1 < samples.size(); ++at) {
    outer += samples[at] * (samples[at - 1] + samples[at + 1]);
    middle += 2 * samples[at] * samples[at];
  }
  return acos(outer / middle);
}

int main(int argc, char** argv) {
  constexpr int across = 4, per_cell = across * across, per_sample = 10;
  constexpr double frequency = 0.1, swing = 0.4;  // in radians a step, and in cells
  const app::Arguments arguments{argc, argv};
  const int n = arguments.edge(512, 16, 8192), steps = arguments.steps(200, 2 * per_sample), particles = per_cell * n * n;

  const auto list = [&] { return plasma_view_t<double, 1>{app::zeros<double>(particles), {particles}}; };
  const auto edges = [&] { return plasma_view_t<double, 3>{app::zeros<double>(2 * n * n), {n, n, 2}}; };
  const Plasma s{n, particles, frequency * frequency / per_cell, list(), list(), list(), list(), edges(), edges()};
  const plasma_box_t<2> grid{{0, n}, {0, n}};
  double* const sum = app::zeros<double>(1);
  must(plasma_start({{0, particles}}, s.x, s.y, s.vx, s.vy, n, across, swing * frequency, nullptr));

  std::vector<double> samples{0};
  const char* variant = "";
  const double milliseconds = app::advance(
      steps, per_sample, [&] { variant = step(s); },
      [&](int time) {
        if (time % per_sample != 0) return;
        must(plasma_listen(grid, s.field, sum, nullptr));
        samples.push_back(app::fetch(sum, 1)[0]);
      });

  const plasma_view_t<double, 2> density{app::zeros<double>(n * n), {n, n}};
  float* const slice = app::zeros<float>(n * n);
  must(plasma_weigh({{0, particles}}, s.x, s.y, density, n, nullptr));
  must(plasma_gauss(grid, s.field, density, s.charge, per_cell, sum, {slice, {n, n}}, nullptr));
  app::draw(arguments.picture("plasma.ppm"), n, {app::fetch(slice, n * n)});

  // Leapfrog runs a little fast, by a known amount. The grid slows a wave, to second order.
  const double expected = 2 * asin(frequency / 2), wavenumber = 2 * M_PI / n;
  return app::report({{"frequency error", phase_between(samples) / per_sample / expected - 1, 0.25 * wavenumber * wavenumber + 1e-4},
                      {"charge error", sqrt(app::fetch(sum, 1)[0]) / n / per_cell, 1e-10}},
                     milliseconds, variant);
}
