// A decaying Beltrami flow by the lattice-Boltzmann method, with the kernels of flow.toml. Units are cells and steps.
#include "flow.h"

#include "app.h"

constexpr auto must = app::must_succeed<flow_last_error>;
using Lattice = flow_view_t<float, 4>;

// Returns the variant that ran.
const char* step(int n, const Lattice& f, const Lattice& next, float omega);

#ifndef STEP_BY_HAND
const char* step(int n, const Lattice& f, const Lattice& next, float omega) {
  must(flow_step({{0, n}, {0, n}, {0, n}}, f, next, omega, nullptr));
  return flow_last_variant();
}
#endif

int main(int argc, char** argv) {
  const app::Arguments arguments{argc, argv};
  const int n = arguments.edge(128, 12, 480), steps = arguments.steps(1000, 1);
  const size_t cells = size_t{1} * n * n * n;
  // The speed falls with the cell's size, so that the Reynolds number stays, and all errors are of second order.
  const double viscosity = 0.1, wavenumber = 2 * M_PI / n, speed = viscosity * wavenumber;
  const float omega = static_cast<float>(1 / (3 * viscosity + 0.5));

  const flow_box_t<3> box{{0, n}, {0, n}, {0, n}};
  Lattice f{app::zeros<float>(19 * cells), {n, n, n, 19}}, next{app::zeros<float>(19 * cells), {n, n, n, 19}};
  float* const slice = app::zeros<float>(n * n);
  double* const sums = app::zeros<double>(2);
  struct Survey {
    double mass, error;
  };
  const auto survey = [&](int time) {
    const double left = speed * exp(-viscosity * wavenumber * wavenumber * time);
    must(flow_survey(box, f, static_cast<float>(left), sums, sums + 1, {slice, {n, n}}, nullptr));
    const auto found = app::fetch(sums, 2);
    return Survey{found[0], sqrt(found[1] / (3 * cells)) / speed};
  };

  must(flow_start(box, f, static_cast<float>(speed), nullptr));
  const Survey first = survey(0);
  Survey last = first;
  double error = 0;
  const char* variant = "";
  const double milliseconds = app::advance(
      steps, (steps + 9) / 10,
      [&] {
        variant = step(n, f, next, omega);
        std::swap(f, next);
      },
      [&](int time) {
        last = survey(time);
        if (!(last.error <= error)) error = last.error;
      });

  app::draw(arguments.picture("flow.ppm"), n, {app::fetch(slice, n * n)});
  // The weights are floats, whose sum is not quite 1.
  const app::Check mass{"mass drift", last.mass / first.mass - 1, 1e-7 * (steps + 1)};
  return app::report({{"velocity error", error, 0.25 * wavenumber * wavenumber + mass.limit}, mass}, milliseconds, variant);
}
