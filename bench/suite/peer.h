// What the plain CUDA peers share. Each is written the way the suite's Base_CUDA variant is laid out: a launch for each loop
// of the suite's kernel, and a thread for each point.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <tuple>
#include <utility>

template <class T>
using InOf = const T* __restrict__;
template <class T>
using OutOf = T* __restrict__;
using In = InOf<double>;
using Out = OutOf<double>;

constexpr double alpha = 0.75, beta = 0.375, gamma_ = 0.125;  // as in cases.py
constexpr int bins = 10;

// Declares a thread's index along an axis, and ends the threads that have none.
#define INDEX(name, axis, begin, end)                                          \
  const int name = (begin) + blockIdx.axis * blockDim.axis + threadIdx.axis; \
  if (name >= (end)) return
#define EACH(i) INDEX(i, x, 0, n)

struct Pointer {
  void* address;
  template <class T>
  operator T*() const { return static_cast<T*>(address); }
};

// One call of a peer. `run[2]` is the third array of its case.
struct Run {
  int n;
  dim3 block;
  cudaStream_t queue;
  void** arrays;
  int status = 0;

  Pointer operator[](int number) const { return {arrays[number]}; }
  template <class T = double>
  T* at(int number) const { return static_cast<T*>(arrays[number]); }
  void check(int error) { status = status ? status : error; }

  // A kernel's first parameter is n. Given no others, it takes the case's arrays in order.
  template <class... Parameter, class... Value>
  void grid(void (*kernel)(int, Parameter...), dim3 blocks, dim3 threads, Value... values) {
    const auto launch = [&](Parameter... converted) {
      void* parameters[] = {&n, &converted...};
      check(cudaLaunchKernel(kernel, blocks, threads, parameters, 0, queue));
    };
    if constexpr (sizeof...(Value) > 0) launch(values...);
    else in_order(launch, std::index_sequence_for<Parameter...>{});
  }

  template <class Kernel, class... Value>
  void operator()(Kernel kernel, dim3 points, Value... values) {
    const auto over = [](unsigned count, unsigned size) { return (count + size - 1) / size; };
    grid(kernel, dim3(over(points.x, block.x), over(points.y, block.y), over(points.z, block.z)), block, values...);
  }

  // Calls an algorithm of CUB's, whose storage is allocated by the first call, before any graph is captured.
  template <class Algorithm>
  void with_storage(const Algorithm& algorithm) {
    static void* storage;
    size_t bytes = 16 << 20;
    if (!storage) check(cudaMalloc(&storage, bytes));
    if (storage) check(algorithm(storage, bytes));
  }

 private:
  template <class Launch, size_t... number>
  void in_order(const Launch& launch, std::index_sequence<number...>) { launch((*this)[number]...); }
};

// The name is plain_CASE, cub_CASE or runtime_CASE. A body follows.
#define PEER(name)                                                                  \
  static void run_##name(Run& run, int n);                                          \
  extern "C" int name(int n, const dim3& block, cudaStream_t queue, void** arrays) { \
    Run run{n, block, queue, arrays};                                               \
    run_##name(run, n);                                                             \
    return run.status;                                                              \
  }                                                                                 \
  static void run_##name(Run& run, [[maybe_unused]] int n)

// A peer that is one kernel, over points such as (n, n), with the case's arrays as parameters. Its body follows.
#define KERNEL(name, points, ...)                        \
  static __global__ void name##_kernel(int n, __VA_ARGS__); \
  PEER(plain_##name) { run(name##_kernel, dim3 points); } \
  static __global__ void name##_kernel(int n, __VA_ARGS__)

#define CUB(algorithm, ...) \
  run.with_storage([&](void* storage, size_t bytes) { return cub::algorithm(storage, bytes, __VA_ARGS__, run.queue); })
