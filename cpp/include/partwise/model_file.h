// Reading a detector that Python saved.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "partwise/model.h"

namespace partwise {

struct ModelFile {
  std::vector<std::string> names;  ///< By Detection::label.
  std::vector<Family> classes;     ///< In their families. Labels count through them in order.
  /// For each class, the values that training read as 0 and as 255 in images of over 8 bits.
  std::vector<std::pair<double, double>> intensities;
};

/// Throws std::invalid_argument for anything but a .partwise detector without a backbone. The
/// file's structure is checked, but not its checksum.
ModelFile read_model_file(const std::filesystem::path& path);
/// The same from the bytes of a file.
ModelFile read_model(std::string_view content);

}  // namespace partwise
