// Cuts a section of EntityData into records, and records into values.
#pragma once

#include <vector>

#include "reader.h"
#include "tables.h"

namespace planetfall {

struct Verdict;

struct Times {
    uint64_t created = 0;
    uint64_t last_edited = 0;
    uint64_t update_delta = 0;
    uint64_t simulated_delta = 0;
};

struct Record {
    EntityId id{};
    const Type* type = nullptr;
    Times times;
    Flags flags;
    // By slot; empty where the record lacks the property. They point into the section.
    std::vector<Bytes> values;
};

// Fills `records` with those that can be trusted. Records carry no lengths, so a fault loses the
// rest of its section.
Verdict read_records(Bytes section, const std::vector<Type>& types, std::vector<Record>& records);

}  // namespace planetfall
