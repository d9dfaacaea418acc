// The one place where network bytes are indexed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace planetfall {

using Bytes = std::string_view;

// Reading past the end gives empty values and sets failed(), so callers check once, afterwards.
class Reader {
public:
    explicit Reader(Bytes bytes) : rest_(bytes) {}

    bool failed() const { return failed_; }
    Bytes rest() const { return rest_; }

    Bytes take(size_t size) {
        if (size > rest_.size()) {
            failed_ = true;
            rest_ = {};
            return {};
        }
        const Bytes taken = rest_.substr(0, size);
        rest_.remove_prefix(size);
        return taken;
    }

    // Little-endian, up to eight bytes.
    uint64_t integer(size_t size) {
        const Bytes bytes = take(size);
        uint64_t value = 0;
        for (size_t i = bytes.size(); i-- > 0;) {
            value = value << 8 | static_cast<uint8_t>(bytes[i]);
        }
        return value;
    }

    // Overte's self-sizing field, used for counts and for property flags: n - 1 ones and a zero
    // give its length in bytes, and the other 7n bits follow. Calls visit(i) for each set bit i.
    template <typename Visit>
    void bit_field(Visit visit) {
        size_t length = 1;
        for (size_t bit = 0; bit < rest_.size() * 8 && is_set(rest_, bit); ++bit) {
            ++length;
        }
        const Bytes field = take(length);
        for (size_t bit = length; bit < field.size() * 8; ++bit) {
            if (is_set(field, bit)) {
                visit(bit - length);
            }
        }
    }

    uint64_t count() {
        uint64_t value = 0;
        bit_field([&](size_t bit) {
            if (bit < 64) {
                value |= uint64_t{1} << bit;
            } else {
                failed_ = true;
            }
        });
        return value;
    }

private:
    static bool is_set(Bytes bytes, size_t bit) {
        return static_cast<uint8_t>(bytes[bit / 8]) & (0x80 >> bit % 8);
    }

    Bytes rest_;
    bool failed_ = false;
};

}  // namespace planetfall
