// Sweeps over the rows. A thread takes one chunk of one feature, with a table of its own.
//
// The lanes of a warp hold adjacent features. So they share each read of y's order, a row in that
// order is one sector of memory, and their tables never meet in a bank. Nothing is atomic, so sums
// always round alike. Tables that are too large for shared memory are updated where they lie.
#include "steps.cuh"

namespace fastgsa {
namespace {

constexpr int kAhead = 16;  // rows whose reads are in flight at once

template <class Step, class Cell, bool kShared>
struct Sweep {
  static constexpr int kThreads = 32, kPhases = 1;
  using Entry = typename Step::Entry;

  Step step;
  Entry* tables;
  const Cell* cells;
  int64_t rows, cell_count, chunks, features, threads;

  EVERYWHERE void run(int, Thread thread) const {
    const int64_t own = thread.block * kThreads + thread.index;
    if (own >= threads) return;
    const int64_t chunk = own / features % chunks, batch = own / features / chunks;
    const int64_t stop = rows * (chunk + 1) / chunks;
    const Cell* column = cells + own % features;
    Entry* home = tables + own;
    Entry* table = kShared ? static_cast<Entry*>(thread.shared) + thread.index : home;

    if (kShared) copy(table, kThreads, home, threads);
    int64_t i = rows * chunk / chunks;
    for (; i + kAhead <= stop; i += kAhead) visit<kAhead>(table, column, batch, i);
    for (; i < stop; ++i) visit<1>(table, column, batch, i);
    if (kShared) copy(home, threads, table, kThreads);
  }

  template <int kRows>
  EVERYWHERE void visit(Entry* table, const Cell* column, int64_t batch, int64_t first) const {
    typename Step::Item items[kRows];
    int32_t found[kRows];
    UNROLLED
    for (int i = 0; i < kRows; ++i) items[i] = step.read(batch, rows, first + i);
    UNROLLED
    for (int i = 0; i < kRows; ++i) found[i] = column[items[i].row * features];
    finish_reads();
    UNROLLED
    for (int i = 0; i < kRows; ++i) {
      Entry& entry = kShared ? table[found[i] * kThreads] : table[found[i] * threads];
      Step::add(entry, items[i], static_cast<int32_t>(rows));
    }
  }

  EVERYWHERE void copy(Entry* to, int64_t to_stride, const Entry* from, int64_t stride) const {
    for (int64_t k = 0; k < cell_count; ++k) to[k * to_stride] = from[k * stride];
  }
};

template <class Step, class Cell, bool kShared>
void sweep_in(Where where, Tables tables, Cells cells, Step step, int64_t shared_bytes) {
  using Kernel = Sweep<Step, Cell, kShared>;
  const int64_t threads = cells.batch * tables.chunks * cells.features;
  const Kernel kernel{step,
                      static_cast<typename Step::Entry*>(tables.data),
                      static_cast<const Cell*>(cells.data),
                      cells.rows,
                      cells.count,
                      tables.chunks,
                      cells.features,
                      threads};
  launch(where, kernel, cdiv(threads, Kernel::kThreads), shared_bytes);
}

template <class Step>
void sweep(Where where, Tables tables, Cells cells, Step step) {
  const int64_t bytes = 32 * cells.count * sizeof(typename Step::Entry);
  const bool fits = bytes <= shared_limit(where);
  const auto of_bytes = fits ? sweep_in<Step, uint8_t, true> : sweep_in<Step, uint8_t, false>;
  const auto of_words = fits ? sweep_in<Step, int32_t, true> : sweep_in<Step, int32_t, false>;
  (cells.itemsize == 1 ? of_bytes : of_words)(where, tables, cells, step, fits ? bytes : 0);
}

}  // namespace

void sum_numbers(Where where, Tables tables, Cells cells, const double* numbers) {
  sweep(where, tables, cells, SumNumbers{numbers});
}

void count_rows(Where where, Tables tables, Cells cells, const int32_t* orders) {
  sweep(where, tables, cells, CountRows{orders});
}

void cdf_extremes(Where where, Tables tables, Cells cells, const int32_t* orders,
                  const int32_t* below, const int32_t* up_to) {
  sweep(where, tables, cells, CdfExtremes{orders, below, up_to});
}

void cdf_squares(Where where, Tables tables, Cells cells, const int32_t* orders,
                 const int32_t* below, const double* tails) {
  sweep(where, tables, cells, CdfSquares{orders, below, tails});
}

}  // namespace fastgsa
