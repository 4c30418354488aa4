// The bins of a pyramid match, and the search for nearest centres that two kinds of them use.
#pragma once

#include <span>
#include <vector>

#include "partwise/structure_kernel.h"

namespace partwise {

/// Points x steps. The steps of one tree after another; each step's code names one of the children
/// of the bin that the steps before it led to.
using Paths = MatrixOf<std::uint32_t>;
/// The code of a point that lies outside all children.
inline constexpr std::uint32_t kOutside = 0xffffffff;

/// Some trees of ever finer bins, equally deep. Two points that part after step s match with the
/// sum of the gains up to s.
class Bins {
 public:
  virtual ~Bins() = default;

  [[nodiscard]] virtual Paths locate(const MatrixView& points) const = 0;
  [[nodiscard]] int trees() const { return trees_; }
  [[nodiscard]] const std::vector<float>& gains() const { return gains_; }

 protected:
  int trees_ = 0;
  std::vector<float> gains_;
};

/// Cubes of side finest * 2^i for i below `levels`, under one bin that holds everything. A match at
/// level i is worth 2^-i (Grauman and Darrell, 2005).
class UniformBins final : public Bins {
 public:
  /// Each row of `origins` is the corner of one grid.
  UniformBins(MatrixOf<double> origins, double finest, int levels);
  [[nodiscard]] Paths locate(const MatrixView& points) const override;

 private:
  MatrixOf<double> origins_;
  double finest_;
  int levels_, words_;
};

/// The nearest of some centres.
class Codebook {
 public:
  explicit Codebook(const MatrixView& centres);
  [[nodiscard]] std::vector<std::uint32_t> nearest(const MatrixView& points) const;

 private:
  MatrixProduct products_;
  Vector half_norms_;
};

/// The cells of k-means trees (Grauman and Darrell, 2006).
class VocabularyBins final : public Bins {
 public:
  /// Each tree holds `branches` centres, then the children of each of those, and so on. `gains`
  /// begins with that of the one bin at the top.
  VocabularyBins(const std::vector<Matrix>& trees, int branches, std::vector<float> gains);
  [[nodiscard]] Paths locate(const MatrixView& points) const override;

 private:
  int branches_;
  std::vector<std::vector<Codebook>> codebooks_;
};

/// A word, and then ever smaller squares of the image (Lazebnik, Schmid and Ponce, 2006). The last
/// two values of a point are its x and y, in 0..1.
class SpatialBins final : public Bins {
 public:
  SpatialBins(const std::vector<Matrix>& vocabularies, int levels);
  [[nodiscard]] Paths locate(const MatrixView& points) const override;

 private:
  std::vector<Codebook> codebooks_;
};

}  // namespace partwise
