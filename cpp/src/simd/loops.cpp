// Compiled once for each instruction set, with PARTWISE_ISA set to its name.
#include "simd/loops.h"

#include "simd/algebra_loops.h"
#include "simd/hog_loops.h"
#include "simd/product_loops.h"
#include "simd/resize_loops.h"
#include "simd/search_loops.h"
#include "simd/transform_loops.h"

#define PARTWISE_QUOTE(name) #name
#define PARTWISE_NAME_OF(name) PARTWISE_QUOTE(name)

namespace partwise::simd::PARTWISE_ISA {

extern const Loops kLoops = {
    .name = PARTWISE_NAME_OF(PARTWISE_ISA),
    .lanes = kLanes,
    .pick_window = kPickWindow,
    .tile_rows = kTileRows,
    .split_bytes = split_bytes,
    .interleave = interleave,
    .blend_rows = blend_rows,
    .pick_columns = pick_columns,
    .pack_words = pack_words,
    .sample_line = sample_line,
    .gradients = gradients,
    .vote = vote,
    .block_factors = block_factors,
    .normalise = normalise,
    .correlate = correlate,
    .correlate_once = correlate_once,
    .reduce_cells = reduce_cells,
    .best_cell = best_cell,
    .select_above = select_above,
    .transform_near = transform_near,
    .transform_line = transform_line,
    .transform_strip = transform_strip,
    .greatest = greatest,
    .best_difference = best_difference,
    .gram = gram,
    .multiply = multiply,
    .transform_tile = transform_tile,
    .half_norm = half_norm,
    .round_to_shorts = round_to_shorts,
    .dot_bytes = dot_bytes,
    .add_bytes = add_scaled<std::uint8_t>,
    .add_floats = add_scaled<float>,
    .add_least_bytes = add_least<std::uint8_t>,
    .add_least_floats = add_least<float>,
};

}  // namespace partwise::simd::PARTWISE_ISA
