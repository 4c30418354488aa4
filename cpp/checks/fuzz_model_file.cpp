// libFuzzer's target: a file is refused with std::invalid_argument, or gives a detector that runs.
#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <random>
#include <stdexcept>
#include <string>

#include "partwise/detector.h"
#include "partwise/model_file.h"

namespace {

constexpr int kSide = 48;
constexpr std::array kNumbers = {"-2147483648", "-257", "-1",  "0",   "1",     "2",    "3",
                                 "7",           "33",   "300", "1e9", "1e-30", "1e30", "null"};

/// Random bytes would seldom leave valid JSON.
void replace_a_number(std::string& header, std::minstd_rand& random) {
  const std::size_t start = header.find_first_of("-0123456789", random() % header.size());
  if (start == std::string::npos) return;
  header.replace(start, header.find_first_not_of("-.e0123456789", start) - start,
                 kNumbers[random() % kNumbers.size()]);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t limit);

/// Mostly changes the header, and corrects the length that stands before it.
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t limit, unsigned seed) {
  std::minstd_rand random(seed);
  std::uint64_t length = 0;
  if (size > sizeof length) std::memcpy(&length, data, sizeof length);
  if (length == 0 || length > size - sizeof length || random() % 8 == 0) {
    return LLVMFuzzerMutate(data, size, limit);
  }
  const std::string file(data, data + size);
  std::string header = file.substr(sizeof length, length);
  if (random() % 4 != 0) {
    replace_a_number(header, random);
  } else {
    header.resize(LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(header.data()), length, length));
  }
  const std::string content = header + file.substr(sizeof length + length);
  if (sizeof length + content.size() > limit) return size;
  length = header.size();
  std::memcpy(data, &length, sizeof length);
  std::ranges::copy(content, data + sizeof length);
  return sizeof length + content.size();
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const auto kPixels = [] {
    std::array<std::uint8_t, std::size_t{kSide} * kSide> pixels{};
    for (std::size_t i = 0; i < pixels.size(); ++i) pixels[i] = i * i / 7 % 256;
    return pixels;
  }();
  try {
    const auto classes = partwise::read_model({reinterpret_cast<const char*>(data), size}).classes;
    const partwise::Detector detector(classes);
    // These are valid, and only take long.
    if (std::ranges::any_of(classes, [](const partwise::Family& model) {
          return model.rotations > 3 || model.stretch > 2 * kSide;
        })) {
      return 0;
    }
    const partwise::ImageView image = {.data = kPixels.data(),
                                       .size = {kSide, kSide},
                                       .channels = 1,
                                       .row_stride = kSide,
                                       .pixel_stride = 1};
    (void)detector.detect(image, {.threshold = 0, .keep_evidence = true});
  } catch (const std::invalid_argument&) {  // NOLINT(bugprone-empty-catch)
  }
  return 0;
}
// NOLINTEND(readability-identifier-naming)
