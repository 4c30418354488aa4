// Preconditions.
#pragma once

#include <sstream>
#include <stdexcept>

namespace partwise {

/// Throws std::invalid_argument, with the pieces as its message, unless `holds`.
template <typename... Pieces>
void require(bool holds, const Pieces&... pieces) {
  if (holds) return;
  std::ostringstream message;
  (message << ... << pieces);
  throw std::invalid_argument(message.str());
}

template <typename Number>
void require_within(const char* name, Number value, double low, double high) {
  require(value >= low && value <= high, name, " is ", value, ", but must be from ", low, " to ",
          high);
}

}  // namespace partwise
