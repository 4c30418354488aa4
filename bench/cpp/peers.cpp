// The peers that have no Python interface, as C functions for ctypes.
#include <dlib/array2d.h>
#include <dlib/image_transforms/fhog.h>

#include <cstring>
#include <opencv2/core.hpp>
#include <opencv2/dpm.hpp>

namespace {

cv::Ptr<cv::dpm::DPMDetector> detector;
dlib::array2d<dlib::rgb_pixel> image;
dlib::array2d<unsigned char> grey;
dlib::array<dlib::array2d<float>> features;

}  // namespace

extern "C" {

void opencv_load(const char* path) {
  cv::setNumThreads(1);
  detector = cv::dpm::DPMDetector::create({path});
}

/// Writes x1, y1, x2, y2 and the score of up to `most` detections, and returns their number.
int opencv_detect(unsigned char* bgr, int width, int height, double* out, int most) {
  cv::Mat frame(height, width, CV_8UC3, bgr);
  std::vector<cv::dpm::DPMDetector::ObjectDetection> found;
  detector->detect(frame, found);
  found.resize(std::min<std::size_t>(found.size(), most));
  for (const auto& one : found) {
    for (const int edge : {one.rect.x, one.rect.y, one.rect.br().x, one.rect.br().y}) *out++ = edge;
    *out++ = one.score;
  }
  return static_cast<int>(found.size());
}

void dlib_set_image(const unsigned char* rgb, int width, int height) {
  image.set_size(height, width);
  std::memcpy(dlib::image_data(image), rgb, std::size_t{3} * width * height);
}

void dlib_set_grey_image(const unsigned char* pixels, int width, int height) {
  grey.set_size(height, width);
  std::memcpy(dlib::image_data(grey), pixels, std::size_t{1} * width * height);
}

void dlib_grey_hog() { dlib::extract_fhog_features(grey, features, 8); }
void dlib_hog() { dlib::extract_fhog_features(image, features, 8); }
}
