#pragma once

#include <Eigen/Core>
#include <cstdint>

namespace partwise {

template <typename Value>
using MatrixOf = Eigen::Matrix<Value, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Matrix = MatrixOf<float>;
using MatrixView = Eigen::Ref<const Matrix>;
using ByteMatrix = MatrixOf<std::uint8_t>;
using Vector = Eigen::VectorXf;

}  // namespace partwise
