// One generation's property tables, as Rust hands them over.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <string>
#include <vector>

namespace planetfall {

enum class Layout : uint8_t;
enum class Role : uint8_t;

// Bounds both the flag numbers and the properties of one type. v154 needs 200.
constexpr size_t kMaxFlags = 320;
using Flags = std::bitset<kMaxFlags>;
using EntityId = std::array<uint8_t, 16>;

struct Property {
    uint16_t flag;
    Layout layout;
    uint8_t size;
    bool list;
    Role role;
    std::string default_value;
};

struct Type {
    uint32_t number;
    uint32_t family;
    // In wire order. A place in this list is called a slot.
    std::vector<Property> properties;
    Flags all_flags;
    // Without these an entity cannot be put anywhere.
    Flags placing_flags;
    // The slots that say where an entity is and where it is going.
    std::vector<uint16_t> motion_slots;
};

}  // namespace planetfall
