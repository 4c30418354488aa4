// Many filters over a few levels: dense descriptors, and Object Bank's pooled responses.
#pragma once

#include <span>
#include <vector>

#include "partwise/correlation.h"

namespace partwise {

/// The 1x1, 2x2 and 4x4 regions of a level, each by rows.
inline constexpr int kPoolRegions = 21;

class FilterBank {
 public:
  FilterBank(const FeatureSpec& spec, const std::vector<Filter>& filters);

  /// Filters x (levels x kPoolRegions): the greatest response in each region. A filter is centred
  /// on each cell in turn, so up to half of it lies in the padding.
  [[nodiscard]] Matrix pool(const ImageView& image, std::span<const int> levels) const;

  /// For filters of one size, a row for each position at which they lie wholly on features: every
  /// filter's response, and then the x and y of their centre as fractions of the level's sides.
  [[nodiscard]] Matrix describe(const ImageView& image, std::span<const int> levels) const;

 private:
  FeatureSpec spec_;
  std::vector<Correlator> filters_;
  Size largest_;
};

}  // namespace partwise
