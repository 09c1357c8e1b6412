// What the applications share: the command line, device memory, timing, checks and pictures.
#ifndef APP_H
#define APP_H

#ifdef __HIPCC__
#include <hip/hip_runtime.h>
#define GPU(name) hip##name
#else
#include <cuda_runtime.h>
#define GPU(name) cuda##name
#endif

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

namespace app {

[[noreturn]] inline void fail(const std::string& why) {
  fprintf(stderr, "%s\n", why.c_str());
  exit(EXIT_FAILURE);
}

inline void must(GPU(Error_t) error) {
  if (error != GPU(Success)) fail(GPU(GetErrorString)(error));
}

// Takes the status of a generated library's call.
template <const char* (*last_error)()>
void must_succeed(int status) {
  if (status != 0) fail(last_error());
}

// PROGRAM [EDGE [STEPS [PICTURE]]]
struct Arguments {
  int count;
  char** words;

  int edge(int usual, int least, int most) const { return number(1, "EDGE", usual, least, most); }
  int steps(int usual, int least) const { return number(2, "STEPS", usual, least, 1'000'000); }
  const char* picture(const char* usual) const { return count > 3 ? words[3] : usual; }

  int number(int at, const char* name, int usual, int least, int most) const {
    if (at >= count) return usual;
    char* rest;
    const long value = strtol(words[at], &rest, 10);
    if (count > 4 || *rest || value < least || value > most) {
      fail(std::string("usage: ") + words[0] + " [EDGE [STEPS [PICTURE]]], with " + name + " from " + std::to_string(least) + " to " +
           std::to_string(most));
    }
    return static_cast<int>(value);
  }
};

// Device memory, which lasts as long as the program.
template <class T>
T* zeros(size_t count) {
  T* data;
  must(GPU(Malloc)(&data, count * sizeof *data));
  must(GPU(Memset)(data, 0, count * sizeof *data));
  return data;
}

template <class T>
std::vector<T> fetch(const T* data, size_t count) {
  std::vector<T> values(count);
  must(GPU(Memcpy)(values.data(), data, count * sizeof *data, GPU(MemcpyDeviceToHost)));
  return values;
}

// Calls `step` so many times, and `look(steps so far)` after each stretch of them and at the end.
// Returns the milliseconds of a step in the median stretch, which leaves out the looks and the first launch.
template <class Step, class Look>
double advance(int steps, int stretch, Step step, Look look) {
  GPU(Event_t) start, stop;
  must(GPU(EventCreate)(&start));
  must(GPU(EventCreate)(&stop));
  std::vector<double> times;
  for (int done = 0; done < steps;) {
    const int count = std::min(stretch, steps - done);
    must(GPU(EventRecord)(start, nullptr));
    for (int turn = 0; turn < count; ++turn) step();
    must(GPU(EventRecord)(stop, nullptr));
    must(GPU(EventSynchronize)(stop));
    float taken;
    must(GPU(EventElapsedTime)(&taken, start, stop));
    times.push_back(taken / count);
    look(done += count);
  }
  must(GPU(EventDestroy)(start));
  must(GPU(EventDestroy)(stop));
  std::sort(times.begin(), times.end());
  return times[(times.size() - 1) / 2];
}

struct Check {
  const char* name;
  double value, limit;
};

// Prints the results, and returns the program's exit status.
inline int report(const std::vector<Check>& checks, double milliseconds, const char* variant) {
  int status = EXIT_SUCCESS;
  for (const auto& [name, value, limit] : checks) {
    const bool passed = fabs(value) <= limit;  // which a NaN is not
    printf("%s: %.4e (%s %.1e)\n", name, value, passed ? "within" : "FAILED, beyond", limit);
    if (!passed) status = EXIT_FAILURE;
  }
  printf("ms per step: %.5f (%s)\n", milliseconds, variant);
  return status;
}

// Writes square panels side by side as a PPM file: blue below 0, white at 0 and red above, each to its own scale.
inline void draw(const char* path, int edge, const std::vector<std::vector<float>>& panels) {
  const size_t width = edge * panels.size();
  std::vector<unsigned char> pixels(3 * width * edge);
  for (size_t panel = 0; panel < panels.size(); ++panel) {
    float scale = 1e-30f;
    for (const float value : panels[panel]) scale = fmaxf(scale, fabsf(value));
    for (int at = 0; at < edge * edge; ++at) {
      constexpr float red[] = {178, 24, 43}, blue[] = {33, 102, 172};
      const float value = panels[panel][at], depth = fminf(fabsf(value) / scale, 1);
      unsigned char* const pixel = &pixels[3 * ((edge - 1 - at / edge) * width + panel * edge + at % edge)];
      for (int c = 0; c < 3; ++c) pixel[c] = static_cast<unsigned char>(lroundf(255 + depth * ((value > 0 ? red : blue)[c] - 255)));
    }
  }
  FILE* const file = fopen(path, "wb");
  const bool written = file && fprintf(file, "P6\n%zu %d\n255\n", width, edge) > 0 && fwrite(pixels.data(), pixels.size(), 1, file) == 1;
  if (!written || fclose(file) != 0) fail(std::string("cannot write ") + path);
}

}  // namespace app

#endif  // APP_H
