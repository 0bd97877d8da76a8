// One way to run a kernel, on a device or on the host.
//
// A kernel is a struct with `kThreads`, `kPhases` and a __host__ __device__ `run(phase, thread)`.
// A barrier separates the phases, and nothing else orders the threads. So a loop over the threads
// of each phase is a valid schedule, and the host runs the very code that a device does.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <stdexcept>
#include <string>
#include <vector>

#include "api.h"

#define EVERYWHERE __host__ __device__ __forceinline__

#ifdef __CUDA_ARCH__
#define UNROLLED _Pragma("unroll")
#else
#define UNROLLED
#endif

namespace fastgsa {

using std::int32_t;
using std::int64_t;
using std::uint8_t;

struct Thread {
  int64_t block;
  int index;
  void* shared;
};

EVERYWHERE int64_t cdiv(int64_t total, int64_t size) { return (total + size - 1) / size; }
EVERYWHERE int64_t lesser(int64_t a, int64_t b) { return a < b ? a : b; }
EVERYWHERE int64_t greater(int64_t a, int64_t b) { return a < b ? b : a; }

EVERYWHERE void add_atomically(int32_t* total, int32_t amount) {
#ifdef __CUDA_ARCH__
  atomicAdd(total, amount);
#else
  *total += amount;
#endif
}

// Keeps the compiler from putting reads off until their use, which saves registers and costs time.
EVERYWHERE void finish_reads() {
#ifdef __CUDA_ARCH__
  __syncwarp(__activemask());
#endif
}

inline void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next launch would be blamed as well
  throw std::runtime_error(std::string("CUDA could not ") + action + ": " +
                           cudaGetErrorString(status));
}

// The most shared memory that one block can have.
inline int64_t shared_limit(Where where) {
  if (where.device == kHost) return where.most_shared_bytes;
  int bytes = 0;
  check(cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, where.device),
        "query the device");
  return lesser(bytes, where.most_shared_bytes);
}

template <class Kernel>
__global__ void __launch_bounds__(Kernel::kThreads) on_device(const Kernel kernel) {
  extern __shared__ int4 shared[];
  UNROLLED
  for (int phase = 0; phase < Kernel::kPhases; ++phase) {
    if (phase > 0) __syncthreads();
    kernel.run(phase, {blockIdx.x, static_cast<int>(threadIdx.x), shared});
  }
}

template <class Kernel>
void on_host(const Kernel& kernel, int64_t blocks, int64_t shared_bytes) {
  for (int64_t block = 0; block < blocks; ++block) {
    std::vector<uint8_t> shared(shared_bytes, 0xA5);  // a device does not clear it either
    for (int phase = 0; phase < Kernel::kPhases; ++phase) {
      for (int turn = 0; turn < Kernel::kThreads; ++turn) {
        const int index = block % 2 ? turn : Kernel::kThreads - 1 - turn;  // no order is promised
        kernel.run(phase, {block, index, shared.data()});
      }
    }
  }
}

template <class Kernel>
void launch(Where where, const Kernel& kernel, int64_t blocks, int64_t shared_bytes) {
  if (blocks > INT32_MAX) throw std::length_error("too many blocks for one CUDA launch");
  if (blocks == 0) return;
  if (where.device == kHost) return on_host(kernel, blocks, shared_bytes);
  check(cudaSetDevice(where.device), "select the device");
  // Always the same limit, so that concurrent callers cannot lower it under each other.
  check(cudaFuncSetAttribute(on_device<Kernel>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             static_cast<int>(shared_limit(where))),
        "reserve shared memory");
  const auto stream = reinterpret_cast<cudaStream_t>(where.stream);
  on_device<<<static_cast<unsigned>(blocks), Kernel::kThreads, shared_bytes, stream>>>(kernel);
  check(cudaGetLastError(), "launch a kernel");
}

}  // namespace fastgsa
