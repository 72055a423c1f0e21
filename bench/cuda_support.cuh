#pragma once

#include <cuda_runtime.h>

#include <memory>
#include <stdexcept>
#include <vector>

inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

template <class T>
std::shared_ptr<T> device_memory(std::size_t count) {
  T* memory = nullptr;
  check(cudaMalloc(&memory, count * sizeof(T)));
  return {memory, cudaFree};
}

template <class T>
std::shared_ptr<T> to_device(const std::vector<T>& values) {
  const std::shared_ptr<T> memory = device_memory<T>(values.size());
  check(cudaMemcpy(memory.get(), values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
  return memory;
}

inline void finish() {
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
}

template <class T>
std::vector<T> to_host(const T* memory, std::size_t count) {
  std::vector<T> values(count);
  check(cudaMemcpy(values.data(), memory, count * sizeof(T), cudaMemcpyDeviceToHost));
  return values;
}
