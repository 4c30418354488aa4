// The inner loops, as a table of functions over raw memory. loops.cpp is compiled once for each
// instruction set, and dispatch.cpp chooses a table at run time.
//
// Loops may read up to kOverreadBytes past the last element that they are given, and never write
// past it unless their comment says so.
#pragma once

#include <cstddef>
#include <cstdint>

namespace partwise::simd {

inline constexpr int kMaxLanes = 16;
inline constexpr int kOverreadBytes = 256;
inline constexpr int kDirections = 18;
inline constexpr int kVoteChunk = 16;   ///< Cells whose votes are gathered together.
inline constexpr int kPanelWidth = 64;  ///< Vectors in one panel of a Gram matrix's right side.
inline constexpr int kMaxTileRows = 13;
inline constexpr int kNearBlock = 64, kNearReach = 32, kStripLines = 16;

/// A position in planes of bytes or floats. Strides count elements.
struct PlanePointer {
  const void* data;
  std::ptrdiff_t row_stride;
  std::ptrdiff_t plane_stride;
  int planes;
  bool bytes;
};

/// A horizontal resampling. Output vector v takes steps ends[v - 1] .. ends[v]; in step s, lane i
/// adds weights[s][i] * row[bases[s] + offsets[s][i]].
struct PickPlan {
  const std::int32_t* ends;
  const std::int32_t* bases;
  const std::int32_t* offsets;
  const float* weights;
  float white;  ///< What 255 becomes. No output exceeds it.
};

struct Line {
  float x, y, step_x, step_y;
};

/// One row of gradients. `slots` hold the direction times 4 * kVoteChunk.
struct GradientRow {
  float* magnitudes;
  std::int32_t* slots;
};

/// The pixels between two rows of cell centres, and the histogram rows that they vote for.
struct VoteBand {
  const GradientRow* rows;
  const float* lower_shares;  ///< For each row, the share of its votes that go down.
  int row_count;
  int first_pixel;  ///< Index in the rows of the first pixel right of a column of centres.
  int end_pixel;    ///< Pixels from here on do not vote.
  int cell;
  int columns;   ///< A multiple of kVoteChunk; also the stride between directions.
  float* upper;  ///< Added to.
  float* lower;  ///< Overwritten.
};

/// One row of histograms, ready to become features.
struct CellRow {
  const float* histograms;
  int stride;
  const float* factors_above;  ///< Block factors; element i is the block left of cell i.
  const float* factors_below;
  const float* energies;
  PlanePointer mean_colours;  ///< No planes where colour is not wanted.
  float cell;
  int count;
  void* out;
  std::ptrdiff_t out_plane_stride;
  bool quantised;
};

/// A filter as planes x columns x rows of floats, or of words that hold four signed bytes.
struct PackedFilter {
  const void* weights;
  int rows;
  int columns;
  int planes;
  float scale;
  bool quantised;
};

/// By the length of a displacement along one axis.
struct NearCosts {
  float forward[kNearReach + 2], backward[kNearReach + 2];
  float least[kNearReach + 2];  ///< Of all displacements that are at least so long.
};

/// Lines for a distance transform of any reach, with room for its results.
struct FarLines {
  const float* scores;
  int length;
  const float* costs;           ///< By the anchor less the place; they must be convex.
  const float* reversed_costs;  ///< By the place less the anchor.
  float* best;
  std::int32_t* displacements;  ///< The place less the anchor.
};

enum class Base : std::uint8_t { kLinear, kPolynomial, kRbf, kEuclidean, kManhattan };

struct GramTerm {
  int words;
  Base base;
  float gamma;
  float weight;
};

/// Some rows of a Gram matrix against one panel: words x kPanelWidth. Each term of each vector has
/// two measures: half its norm, and the scale of its 16-bit integers.
struct GramBlock {
  const GramTerm* terms;
  int term_count;
  bool shorts;  ///< Whether each word holds two 16-bit integers, and no float.
  const float* rows;
  std::ptrdiff_t row_stride;
  const float* row_measures;  ///< rows x terms x 2
  int row_count;
  const float* panel;
  const float* panel_measures;  ///< terms x 2 x kPanelWidth
  int column_count;
  float* out;
  std::ptrdiff_t out_stride;
};

/// A matrix product whose inner sum comes in `runs`, as a convolution's comes in taps.
struct Product {
  /// Value i of a run of a row is at starts[run] + row * row_stride + i * step.
  const float* left;
  const std::ptrdiff_t* starts;
  std::ptrdiff_t row_stride, step;
  /// Its row for value i of a run is at run * run_stride + i * columns.
  const float* right;
  std::ptrdiff_t run_stride;
  int rows, columns;  ///< The columns are a multiple of kMaxLanes.
  int runs, run_length;
  float* out;
  bool adds;  ///< To what `out` holds.
};

/// A square of cells on its way into or out of its 5 x 5 Winograd transform.
struct TileTransform {
  enum Kind : std::uint8_t { kInputs, kOutputs, kFilter };  ///< Of 5 x 5, 3 x 3 and 3 x 3 cells.
  Kind kind;
  /// Adds the transposed transform of `from` to `to`. Otherwise, `to` becomes the transform.
  bool back;
  const float* from;
  float* to;
  std::ptrdiff_t across, down;  ///< Between the square's cells.
  std::ptrdiff_t step;          ///< Between those of its transform.
  std::ptrdiff_t channels;      ///< A multiple of kMaxLanes.
};

struct Loops {
  const char* name;
  int lanes;
  int pick_window;  ///< PickPlan offsets are below this.
  int tile_rows;    ///< The most rows that `correlate` takes.

  /// Splits pixels that lie `step` (3 or 4) bytes apart into three planes.
  void (*split_bytes)(const std::uint8_t* pixels, int step, int count, std::uint8_t* first,
                      std::uint8_t* second, std::uint8_t* third);
  /// out[x * planes + plane] = in[plane * plane_stride + x]
  void (*interleave)(const float* in, std::ptrdiff_t plane_stride, int planes, int count,
                     float* out);
  /// Weighted sum of `taps` rows of each plane. Writes whole vectors.
  void (*blend_rows)(const PlanePointer& in, const float* weights, int taps, int count, float* out,
                     std::ptrdiff_t out_plane_stride);
  void (*pick_columns)(const PlanePointer& in, const PickPlan& plan, int count, float* out,
                       std::ptrdiff_t out_plane_stride);
  /// Rounds four planes of floats in 0..127 into the bytes of words.
  void (*pack_words)(const float* in, std::ptrdiff_t plane_stride, int count, void* out);

  /// Bilinear samples of float planes of `width` x `height`, at (x, y) + i * (step_x, step_y).
  /// Beyond the planes, their edges go on.
  void (*sample_line)(const PlanePointer& in, int width, int height, const Line& line, int count,
                      float* out, std::ptrdiff_t out_plane_stride);

  /// With `neighbours`, each vote is shared with the next nearest direction. Writes whole vectors.
  void (*gradients)(const PlanePointer& in, int count, const GradientRow& nearest,
                    const GradientRow* neighbours);
  void (*vote)(const VoteBand& band);
  /// Energies of a histogram row, and the factors of the blocks that it forms with the row above.
  void (*block_factors)(const float* histograms, int stride, const float* energies_above,
                        float* energies, float* factors);
  void (*normalise)(const CellRow& row);

  /// Responses at `rows` x `columns` (at most tile_rows x lanes) positions. May read the features
  /// of kMaxTileRows rows of positions.
  void (*correlate)(const PlanePointer& features, const PackedFilter& filter, int rows, int columns,
                    float* out, std::ptrdiff_t out_stride);
  /// The same at one position. The filter is quantised, and its words are planes x rows x columns,
  /// with zeros up to a multiple of kMaxLanes columns.
  float (*correlate_once)(const PlanePointer& features, const PackedFilter& filter);
  /// Two planes of quantised cells from `count` others. Channel c is (offsets[c] + the product with
  /// weights[c * planes ...]) / 64, within 0..127.
  void (*reduce_cells)(const PlanePointer& cells, int count, const std::int32_t* weights,
                       const std::int32_t* offsets, std::int32_t* out,
                       std::ptrdiff_t out_plane_stride);
  /// 16 * row + column of the greatest scores[row][column] - row_costs[row] - column_costs[column],
  /// to 15 bits of precision. Both counts are at most 16.
  int (*best_cell)(const float* scores, std::ptrdiff_t stride, const float* row_costs, int rows,
                   const float* column_costs, int columns);
  /// Writes the indices of the values that reach `floor`, and returns their number.
  int (*select_above)(const float* values, int count, float floor, std::int32_t* indices);
  /// For kNearBlock neighbours at once, the greatest centre[d * step] - cost of d, and that d. No
  /// score exceeds its `limits`. False if a displacement beyond kNearReach could be better.
  bool (*transform_near)(const float* centre, std::ptrdiff_t step, const float* limits,
                         const NearCosts& costs, float* best, std::int32_t* displacements);
  /// One line.
  void (*transform_line)(const FarLines& line);
  /// The columns of length x kStripLines scores, into rows of results that lie kNearBlock apart.
  /// False if they differ too much to gain by going together.
  bool (*transform_strip)(const FarLines& strip);

  /// The greatest of rows x columns values.
  float (*greatest)(const float* values, std::ptrdiff_t stride, int rows, int columns);
  /// The first index at which values - costs is greatest. Reads no further than `count`.
  int (*best_difference)(const float* values, const float* costs, int count);

  void (*gram)(const GramBlock& block);
  void (*multiply)(const Product& product);
  void (*transform_tile)(const TileTransform& tile);
  /// Half the sum of the values, or of their squares.
  float (*half_norm)(const float* values, int count, bool squared);
  /// Rounds to multiples of a power of two, such that the length keeps 14 bits and no product of
  /// two rows overflows. Writes the multiples and the two measures.
  void (*round_to_shorts)(const float* values, int count, void* shorts, float* measures);
  float (*dot_bytes)(const std::uint8_t* bytes, const float* weights, int count);
  /// sums += factor * bytes
  void (*add_bytes)(const std::uint8_t* bytes, float factor, int count, float* sums);
  /// sums += factor * values
  void (*add_floats)(const float* values, float factor, int count, float* sums);
  /// sums += min(values, limit). Writes whole vectors.
  void (*add_least_bytes)(const std::uint8_t* values, std::uint8_t limit, int count,
                          std::uint8_t* sums);
  void (*add_least_floats)(const float* values, float limit, int count, float* sums);
};

/// The table in use.
const Loops& loops();

}  // namespace partwise::simd
