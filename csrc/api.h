// What Python can call. Arrays are contiguous, and lie on the device named in `Where`.
#pragma once

#include <cstdint>

namespace fastgsa {

// In place of a device: run the same code on the host, thread after thread. Tests do.
constexpr int kHost = -1;

struct Where {
  int device;
  std::uintptr_t stream;
  std::int64_t most_shared_bytes;  // a cap on what the device offers
};

struct Cells {
  const void* data;
  int itemsize;  // 1 for uint8, or 4 for int32
  std::int64_t rows, count, batch, features;
};

// Cells are (features, rows) and labels (batch, rows). Adds to (batch, features, cells, classes).
void count_labels(Where, std::int32_t* counts, Cells, int classes, const std::int32_t* labels);

// Below, cells are (rows, features). Tables are (cells, batch, chunks, features) of the step's
// `Entry` in steps.cuh, and are updated in place. `numbers` and `orders` are (batch, rows).
struct Tables {
  void* data;
  std::int64_t chunks;
};

void sum_numbers(Where, Tables, Cells, const double* numbers);
void count_rows(Where, Tables, Cells, const std::int32_t* orders);
void cdf_extremes(Where, Tables, Cells, const std::int32_t* orders, const std::int32_t* below,
                  const std::int32_t* up_to);
void cdf_squares(Where, Tables, Cells, const std::int32_t* orders, const std::int32_t* below,
                 const double* tails);

}  // namespace fastgsa
