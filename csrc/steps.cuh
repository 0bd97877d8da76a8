// What one row does to its cell's entry, for each kind of sweep.
//
// `read` fetches all that position i of arrangement `batch` needs, and `add` applies it. They are
// apart so that many reads can be in flight at once.
#pragma once

#include "launch.cuh"

namespace fastgsa {

struct SumNumbers {
  using Entry = double;
  struct Item {
    int32_t row;
    double number;
  };
  const double* numbers;

  EVERYWHERE Item read(int64_t batch, int64_t rows, int64_t i) const {
    return {static_cast<int32_t>(i), numbers[batch * rows + i]};
  }
  EVERYWHERE static void add(Entry& entry, Item item, int32_t) { entry += item.number; }
};

struct CountRows {
  using Entry = int32_t;
  struct Item {
    int32_t row;
  };
  const int32_t* orders;

  EVERYWHERE Item read(int64_t batch, int64_t rows, int64_t i) const {
    return {orders[batch * rows + i]};
  }
  EVERYWHERE static void add(Entry& entry, Item, int32_t) { ++entry; }
};

// A cell's rows before this position, and in all.
struct alignas(8) Progress {
  int32_t count, size;
};

// The CDFs are compared as integers, both scaled by n·n_k.
struct CdfExtremes {
  struct Entry {
    Progress progress;
    int64_t over, under;
  };
  struct Item {
    int32_t row, below, up_to;
  };
  const int32_t *orders, *below, *up_to;

  EVERYWHERE Item read(int64_t batch, int64_t rows, int64_t i) const {
    return {orders[batch * rows + i], below[i], up_to[i]};
  }
  EVERYWHERE static void add(Entry& entry, Item item, int32_t rows) {
    const auto [count, size] = entry.progress;
    const int64_t before = int64_t{count} * rows;
    entry = {{count + 1, size},
             greater(entry.over, before + rows - int64_t{item.up_to} * size),
             greater(entry.under, int64_t{item.below} * size - before)};
  }
};

struct CdfSquares {
  struct alignas(16) Entry {
    Progress progress;
    double total;
  };
  struct Item {
    int32_t row, below;
    double tail;
  };
  const int32_t *orders, *below;
  const double* tails;

  EVERYWHERE Item read(int64_t batch, int64_t rows, int64_t i) const {
    return {orders[batch * rows + i], below[i], tails[i]};
  }
  EVERYWHERE static void add(Entry& entry, Item item, int32_t rows) {
    const auto [count, size] = entry.progress;
    const double term = (2.0 * count + 1) * (rows - item.below) - 2.0 * size * item.tail;
    entry = {{count + 1, size}, entry.total + term};
  }
};

}  // namespace fastgsa
