#include "values.h"

#include <cstring>

#include "planetfall/src/overte/entities/bridge.rs.h"

namespace planetfall {
namespace {

constexpr size_t kUuidSize = 16;
// Lists copy UUIDs from memory, where the first three fields are little-endian.
constexpr std::array<size_t, kUuidSize> kMemoryUuidOrder = {3, 2, 1,  0,  5,  4,  7,  6,
                                                            8, 9, 10, 11, 12, 13, 14, 15};

float to_float(uint64_t bits) {
    const auto narrow = static_cast<uint32_t>(bits);
    float value = 0;
    std::memcpy(&value, &narrow, sizeof value);
    return value;
}

}  // namespace

std::optional<Bytes> take_value(Reader& reader, const Property& property) {
    const Bytes start = reader.rest();
    const size_t items = property.list ? reader.integer(2) : 1;
    if (property.layout == Layout::Bit) {
        reader.take((items + 7) / 8);
    } else if (property.layout == Layout::Sized || property.layout == Layout::Uuid) {
        for (size_t i = 0; i < items && !reader.failed(); ++i) {
            const size_t size = reader.integer(2);
            if (property.layout == Layout::Uuid && size != 0 && size != kUuidSize) {
                return std::nullopt;
            }
            reader.take(size);
        }
    } else {
        reader.take(items * property.size);
    }
    if (reader.failed()) {
        return std::nullopt;
    }
    return start.substr(0, start.size() - reader.rest().size());
}

Field ValuePool::decode(Bytes value, const Property& property) {
    Reader reader(value);
    const size_t items = property.list ? reader.integer(2) : 1;
    const bool numeric = property.layout == Layout::Floats || property.layout == Layout::Quaternion;
    const auto pool_size = [&] {
        return static_cast<uint32_t>(numeric ? floats.size() : bytes.size());
    };
    const auto append = [&](Bytes raw) { bytes.insert(bytes.end(), raw.begin(), raw.end()); };

    Field field{};
    field.start = pool_size();
    switch (property.layout) {
        case Layout::Unsigned:
            field.integer = reader.integer(property.size);
            break;
        case Layout::Floats:
            while (!reader.rest().empty()) {
                floats.push_back(to_float(reader.integer(4)));
            }
            break;
        case Layout::Quaternion:
            while (!reader.rest().empty()) {
                const auto raw = static_cast<double>(reader.integer(2));
                floats.push_back(static_cast<float>(raw / 65535 * 2 - 1));
            }
            break;
        case Layout::Raw:
            append(reader.rest());
            break;
        case Layout::Sized:
        case Layout::Uuid:
            // The items of a list keep their lengths, so that they can be told apart.
            reader.take(property.list ? 0 : 2);
            append(reader.rest());
            break;
        case Layout::MemoryUuid:
            for (Bytes id = reader.take(kUuidSize); !id.empty(); id = reader.take(kUuidSize)) {
                for (const size_t index : kMemoryUuidOrder) {
                    append(id.substr(index, 1));
                }
            }
            break;
        case Layout::Bit:
            for (uint64_t i = 0, byte = 0; i < items; ++i) {
                byte = i % 8 == 0 ? reader.integer(1) : byte >> 1;
                bytes.push_back(byte & 1);
            }
            break;
    }
    field.length = pool_size() - field.start;
    return field;
}

}  // namespace planetfall
