// A file is safetensors: the length of a JSON header in 8 bytes, the header, and the tensors' data.
#include "partwise/model_file.h"

#include <cstring>
#include <fstream>
#include <limits>
#include <nlohmann/json.hpp>
#include <string_view>

#include "models/from_tree.h"
#include "models/migration.h"

namespace partwise {
namespace {

using Json = nlohmann::json;
constexpr int kFormatVersion = 3;

struct Tensors {
  Json index;
  std::string_view data;
};

template <typename Value>
std::vector<float> values_of(std::string_view bytes) {
  std::vector<Value> values(bytes.size() / sizeof(Value));
  bytes.copy(reinterpret_cast<char*>(values.data()), values.size() * sizeof(Value));
  return {values.begin(), values.end()};
}

class Node {
 public:
  Node(const Json& value, const Tensors& tensors) : value_(&value), tensors_(&tensors) {}

  Node operator[](const char* name) const { return {value_->at(name), *tensors_}; }
  [[nodiscard]] bool has(const char* name) const {
    return value_->contains(name) && !value_->at(name).is_null();
  }
  [[nodiscard]] std::string text() const { return value_->get<std::string>(); }

  [[nodiscard]] double number() const {
    if (value_->is_string()) return std::stod(text());  // Infinity.
    return value_->is_boolean() ? static_cast<double>(value_->get<bool>()) : value_->get<double>();
  }

  [[nodiscard]] std::vector<Node> items() const {
    std::vector<Node> nodes;
    for (const Json& item : *value_) nodes.emplace_back(item, *tensors_);
    return nodes;
  }

  [[nodiscard]] tree::Tensor tensor() const {
    const Node entry(tensors_->index.at(text()), *tensors_);
    const auto offsets = tree::exactly<2>(entry["data_offsets"]);
    const int first = tree::whole(offsets[0]), end = tree::whole(offsets[1]);
    require(0 <= first && first <= end, "a tensor ends before it starts");
    const std::string_view bytes = tensors_->data.substr(first, end - first);
    const std::string type = entry["dtype"].text();
    require(type == "F32" || type == "F64" || type == "I8", "a tensor has the type ", type);
    const std::vector<int> shape = tree::each(entry["shape"], tree::whole<Node>);
    tree::Tensor tensor = {{shape.begin(), shape.end()},
                           type == "F32"   ? values_of<float>(bytes)
                           : type == "F64" ? values_of<double>(bytes)
                                           : values_of<std::int8_t>(bytes)};
    double count = 1;
    for (const Eigen::Index side : tensor.shape) {
      require_within("a tensor's side", side, 0, 1e9);
      count *= static_cast<double>(side);
    }
    require(count == static_cast<double>(tensor.values.size()), "it is cut short");
    return tensor;
  }

 private:
  const Json* value_;
  const Tensors* tensors_;
};

ModelFile parse(std::string_view content) {
  std::uint64_t length = std::numeric_limits<std::uint64_t>::max();
  if (content.size() >= sizeof length) std::memcpy(&length, content.data(), sizeof length);
  require(length < content.size() && length + sizeof length <= content.size(),
          "it is no .partwise file, or is cut short");
  const Tensors tensors = {Json::parse(content.substr(sizeof length, length)),
                           content.substr(sizeof length + length)};
  Json json = Json::parse(tensors.index.at("__metadata__").at("partwise").get<std::string>());
  const Node header(json, tensors);
  require(header["format"].number() <= kFormatVersion, "its format is newer; upgrade Partwise");
  require(header["kind"].text() == "detector", "it is a classifier, not a detector");
  if (header["format"].number() < 3) {
    Json& detector = json.at("model");
    detector["families"] = std::move(detector.at("classes"));
    for (Json& model : detector.at("families")) migrate_class(model);
  }
  ModelFile file;
  for (const Node& family : header["model"]["families"].items()) {
    require(!family.has("embedding"), "it needs a backbone, which only Python runs");
    file.classes.push_back(tree::family(family));
    std::pair<double, double> range = {0, 65535};
    if (family.has("reading")) {
      range = {family["reading"]["darkest"].number(), family["reading"]["brightest"].number()};
    }
    for (const Node& own : family["classes"].items()) {
      file.names.push_back(own["name"].text());
      file.intensities.push_back(range);
    }
  }
  return file;
}

}  // namespace

ModelFile read_model(std::string_view content) {
  try {
    return parse(content);
  } catch (const std::exception& error) {
    throw std::invalid_argument(error.what());
  }
}

ModelFile read_model_file(const std::filesystem::path& path) {
  try {
    std::string content(std::filesystem::file_size(path), '\0');
    std::ifstream(path, std::ios::binary).read(content.data(), std::ssize(content));
    return read_model(content);
  } catch (const std::exception& error) {
    throw std::invalid_argument(path.string() + ": cannot be read as a detector: " + error.what());
  }
}

}  // namespace partwise
