// The wire forms of property values.
#pragma once

#include <optional>
#include <vector>

#include "reader.h"
#include "tables.h"

namespace planetfall {

struct Field;

// The bytes of the next value, undecoded; nothing if they cannot be such a value.
std::optional<Bytes> take_value(Reader& reader, const Property& property);

// Decoded values, in the flat form that crosses the bridge.
struct ValuePool {
    std::vector<float> floats;
    std::vector<uint8_t> bytes;

    // `value` must have come from take_value.
    Field decode(Bytes value, const Property& property);
};

}  // namespace planetfall
