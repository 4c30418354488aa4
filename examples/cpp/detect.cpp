// Runs a detector without Python: detect MODEL.partwise IMAGE.ppm
#include <partwise/detector.h>
#include <partwise/model_file.h>

#include <fstream>
#include <iostream>

int main(int count, char** arguments) try {
  if (count != 3) throw std::invalid_argument("usage: detect MODEL.partwise IMAGE.ppm");
  const partwise::ModelFile file = partwise::read_model_file(arguments[1]);
  const partwise::Detector detector(file.classes);

  // Any decoder will do. A binary PPM without comments needs none.
  std::ifstream ppm(arguments[2], std::ios::binary);
  std::string magic;
  int width = 0, height = 0, brightest = 0;
  (ppm >> magic >> width >> height >> brightest).get();
  const std::string pixels(std::istreambuf_iterator<char>(ppm), {});
  if (magic != "P6" || brightest != 255 || std::ssize(pixels) != 3LL * width * height) {
    throw std::invalid_argument("the image must be a binary PPM of 8 bits");
  }

  const partwise::ImageView image = {.data = pixels.data(),
                                     .size = {width, height},
                                     .row_stride = std::ptrdiff_t{3} * width,
                                     .pixel_stride = 3,
                                     .channel_stride = 1};
  for (const partwise::Detection& found : detector.detect(image)) {
    std::cout << file.names[found.label] << " " << found.score << " " << found.box.x1 << " "
              << found.box.y1 << " " << found.box.x2 << " " << found.box.y2 << "\n";
  }
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << "\n";
  return 2;
}
