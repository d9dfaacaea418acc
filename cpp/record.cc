#include "record.h"

#include <algorithm>

#include "planetfall/src/overte/entities/bridge.rs.h"
#include "values.h"

namespace planetfall {
namespace {

Verdict read_record(Reader& reader, const std::vector<Type>& types, Record& record) {
    const Bytes id = reader.take(record.id.size());
    std::copy(id.begin(), id.end(), record.id.begin());
    const uint64_t number = reader.count();
    record.times = {reader.integer(8), reader.integer(8), reader.count(), reader.count()};
    if (reader.failed()) {
        return {Fault::Truncated, number, 0};
    }
    const auto type = std::find_if(types.begin(), types.end(),
                                   [&](const Type& known) { return known.number == number; });
    if (type == types.end()) {
        return {Fault::UnknownType, number, 0};
    }
    record.type = &*type;

    std::optional<size_t> unknown_flag;
    reader.bit_field([&](size_t flag) {
        if (flag < kMaxFlags && type->all_flags[flag]) {
            record.flags.set(flag);
        } else if (!unknown_flag) {
            unknown_flag = flag;
        }
    });
    if (unknown_flag) {
        return {Fault::UnknownFlag, number, *unknown_flag};
    }

    record.values.resize(type->properties.size());
    for (size_t slot = 0; slot < type->properties.size() && !reader.failed(); ++slot) {
        const Property& property = type->properties[slot];
        if (!record.flags[property.flag]) {
            continue;
        }
        if (const std::optional<Bytes> value = take_value(reader, property)) {
            record.values[slot] = *value;
        } else if (!reader.failed()) {
            return {Fault::BadValue, number, property.flag};
        }
    }
    return {reader.failed() ? Fault::Truncated : Fault::None, number, 0};
}

}  // namespace

Verdict read_records(Bytes section, const std::vector<Type>& types, std::vector<Record>& records) {
    Reader reader(section);
    // A stand-in for the octree's root. Its third byte varies with the world.
    const bool flat_root = (reader.integer(4) & 0xff00ffff) == 0;
    const uint64_t count = reader.integer(2);
    if (reader.failed() || !flat_root) {
        return {Fault::BadHeader, 0, 0};
    }

    Verdict verdict{Fault::None, 0, 0};
    for (uint64_t i = 0; i < count; ++i) {
        Record record;
        const Verdict next = read_record(reader, types, record);
        if (next.fault != Fault::None) {
            // No header where one should be: the record before it is the likely culprit.
            const bool lost_step = record.type == nullptr && !records.empty();
            return lost_step && next.fault == Fault::Truncated
                       ? Verdict{next.fault, verdict.type_number, 0}
                       : next;
        }
        verdict = next;
        records.push_back(std::move(record));
    }
    if (!reader.rest().empty()) {
        // The last record was longer than its table says, so its values may be out of step.
        if (!records.empty()) {
            records.pop_back();
        }
        return {Fault::TrailingBytes, verdict.type_number, reader.rest().size()};
    }
    return verdict;
}

}  // namespace planetfall
