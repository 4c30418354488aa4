#pragma once

#include <array>
#include <cstddef>
#include <vector>

namespace partwise {

/// Rows of counts, each of whole cache lines, so that no vector straddles two.
template <typename Count>
class CountRows {
 public:
  explicit CountRows(std::size_t width) : lines_in_row_((width + kInLine - 1) / kInLine) {}

  [[nodiscard]] std::size_t size() const { return size_; }
  /// New rows are zero.
  void resize(std::size_t rows) { lines_.resize((size_ = rows) * lines_in_row_); }
  Count* operator[](std::size_t row) { return lines_[row * lines_in_row_].counts.data(); }
  const Count* operator[](std::size_t row) const {
    return lines_[row * lines_in_row_].counts.data();
  }

 private:
  static constexpr std::size_t kInLine = 64 / sizeof(Count);
  struct alignas(64) Line {
    std::array<Count, kInLine> counts;
  };

  std::size_t lines_in_row_, size_ = 0;
  std::vector<Line> lines_;
};

}  // namespace partwise
