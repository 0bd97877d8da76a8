// Rows by cell and label. A block counts a span of rows of a few features in shared memory, and then
// adds its histograms to the result. One that is too large for that is counted in place.
#include "launch.cuh"

namespace fastgsa {
namespace {

constexpr int kMostFeatures = 4;              // that share each read of a label
constexpr int64_t kBytesOfGroup = 48 * 1024;  // leaves room for four blocks on a multiprocessor
constexpr int64_t kBlocks = 2048;
constexpr int64_t kLeastRows = 4096;

template <class Value, int kWidth>
struct alignas(sizeof(Value) * kWidth) Packet {
  Value values[kWidth];
};

template <class Cell, int kWidth, bool kShared>
struct CountLabels {
  static constexpr int kThreads = 512, kPhases = kShared ? 3 : 1;
  enum Phase { kClear, kCount, kFlush };
  using CellPacket = Packet<Cell, kWidth>;
  using LabelPacket = Packet<int32_t, kWidth>;

  int32_t* counts;
  const CellPacket* cells;
  const LabelPacket* labels;
  int64_t packets, span, features, entries;  // a span of packets, and the entries of a histogram
  unsigned group, groups, splits, classes;

  EVERYWHERE void run(int phase, Thread thread) const {
    const auto block = static_cast<unsigned>(thread.block);  // neighbours share their labels
    const int64_t first = int64_t{block % groups} * group;
    const int64_t split = block / groups % splits, batch = block / groups / splits;
    const int width = static_cast<int>(lesser(group, features - first));
    int32_t* result = counts + (batch * features + first) * entries;
    int32_t* tables = kShared ? static_cast<int32_t*>(thread.shared) : result;

    if (!kShared || phase == kCount) {
      const int64_t stop = lesser((split + 1) * span, packets);
      for (int64_t at = split * span + thread.index; at < stop; at += kThreads) {
        count(tables, width, cells + first * packets + at, labels[batch * packets + at]);
      }
    } else if constexpr (kShared) {
      for (int entry = thread.index; entry < width * entries; entry += kThreads) {
        if (phase == kClear) {
          tables[entry] = 0;
        } else if (tables[entry] != 0) {
          add_atomically(result + entry, tables[entry]);
        }
      }
    }
  }

  EVERYWHERE void count(int32_t* tables, int width, const CellPacket* at, LabelPacket label) const {
    CellPacket read[kMostFeatures] = {};  // all loads are in flight before the first is used
    UNROLLED
    for (int f = 0; f < kMostFeatures; ++f) {
      if (f < width) read[f] = at[f * packets];
    }
    UNROLLED
    for (int f = 0; f < kMostFeatures; ++f) {
      if (f >= width) break;
      UNROLLED
      for (int i = 0; i < kWidth; ++i) {
        const unsigned entry = read[f].values[i] * classes + label.values[i];
        add_atomically(tables + f * entries + entry, 1);
      }
    }
  }
};

template <class Cell, int kWidth, bool kShared>
void count_in(Where where, int32_t* counts, Cells cells, int classes, const int32_t* labels) {
  using Kernel = CountLabels<Cell, kWidth, kShared>;
  const int64_t entries = cells.count * classes, bytes = entries * sizeof(int32_t);
  const int64_t room = lesser(kBytesOfGroup, shared_limit(where));
  const int64_t group = std::clamp<int64_t>(room / bytes, 1, kMostFeatures);
  const int64_t groups = cdiv(cells.features, group), packets = cells.rows / kWidth;
  // Clearing and flushing a histogram should cost less than filling it.
  const int64_t worthwhile = cells.rows / greater(kShared ? 4 * entries : 0, kLeastRows);
  const int64_t splits = greater(lesser(kBlocks / (groups * cells.batch), worthwhile), 1);
  const Kernel kernel{counts,
                      static_cast<const typename Kernel::CellPacket*>(cells.data),
                      reinterpret_cast<const typename Kernel::LabelPacket*>(labels),
                      packets,
                      cdiv(cdiv(packets, splits), 32) * 32,  // a warp reads whole sectors
                      cells.features,
                      entries,
                      static_cast<unsigned>(group),
                      static_cast<unsigned>(groups),
                      static_cast<unsigned>(splits),
                      static_cast<unsigned>(classes)};
  launch(where, kernel, cells.batch * splits * groups, kShared ? group * bytes : 0);
}

bool is_aligned(const void* data, int bytes) {
  return reinterpret_cast<std::uintptr_t>(data) % bytes == 0;
}

template <class Cell>
auto choose(Where where, Cells cells, int classes, const int32_t* labels) {
  if (cells.count * classes * 4 > shared_limit(where)) return count_in<Cell, 1, false>;
  const bool in_fours =
      cells.rows % 4 == 0 && is_aligned(cells.data, 4 * sizeof(Cell)) && is_aligned(labels, 16);
  return in_fours ? count_in<Cell, 4, true> : count_in<Cell, 1, true>;
}

}  // namespace

void count_labels(Where where, int32_t* counts, Cells cells, int classes, const int32_t* labels) {
  if (cells.count * classes > INT32_MAX) throw std::length_error("too many cells times classes");
  if (cells.features * cells.batch == 0) return;
  const auto choice = cells.itemsize == 1 ? choose<uint8_t> : choose<int32_t>;
  choice(where, cells, classes, labels)(where, counts, cells, classes, labels);
}

}  // namespace fastgsa
