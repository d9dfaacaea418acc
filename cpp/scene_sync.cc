#include <algorithm>

// The generated header includes scene_sync.h, and completes the types that it declares.
#include "planetfall/src/overte/entities/bridge.rs.h"

namespace planetfall {
namespace {

// A server resends only its last 1,000 packets, which cannot name this many entities.
constexpr size_t kErasuresRemembered = 100'000;

// Past this the oldest are lost, which costs smoothness only: edits carry the latest values.
constexpr size_t kMovementsHeld = 20'000;

// How far an editor's clock may be ahead of the server's and still be believed, in microseconds.
constexpr uint64_t kClockTolerance = 2'000'000;

template <typename Values>
auto find_slot(Values& values, uint16_t slot) {
    return std::lower_bound(values.begin(), values.end(), slot,
                            [](const auto& held, uint16_t wanted) { return held.first < wanted; });
}

template <typename T>
rust::Slice<const T> slice(const std::vector<T>& items) {
    return {items.data(), items.size()};
}

}  // namespace

Bytes SceneSync::Entity::value(uint16_t slot) const {
    const auto held = find_slot(values, slot);
    return held != values.end() && held->first == slot ? held->second
                                                       : type->properties[slot].default_value;
}

void SceneSync::Entity::store(uint16_t slot, Bytes value) {
    const auto held = find_slot(values, slot);
    if (held == values.end() || held->first != slot) {
        values.emplace(held, slot, value);
    } else if (value == type->properties[slot].default_value) {
        values.erase(held);
    } else {
        held->second = value;
    }
    changed_slots.set(slot);
}

SceneSync::SceneSync(std::vector<Type> types, size_t max_entities)
    : types_(std::move(types)), max_entities_(max_entities) {}

SceneSync::~SceneSync() = default;

Verdict SceneSync::read_section(rust::Slice<const uint8_t> section, uint64_t sent_at) {
    std::vector<Record> records;
    const Bytes bytes(reinterpret_cast<const char*>(section.data()), section.size());
    Verdict verdict = read_records(bytes, types_, records);
    for (const Record& record : records) {
        if (!apply(record, sent_at) && verdict.fault == Fault::None) {
            verdict = {Fault::TooManyEntities, record.type->number, max_entities_};
        }
    }
    return verdict;
}

// False if the entity is new and there is no room for it.
bool SceneSync::apply(const Record& record, uint64_t sent_at) {
    if (const auto erased = erased_.find(record.id);
        erased != erased_.end() && sent_at <= erased->second) {
        return true;
    }
    if (entities_.size() >= max_entities_ && entities_.count(record.id) == 0) {
        return false;
    }
    Entity& entity = entities_[record.id];
    const uint64_t stamp = record.times.last_edited;
    // Parts of one edit may come in any order.
    const bool stale = sent_at == entity.sent_at
                           ? stamp < entity.stamp
                           : sent_at < entity.sent_at && stamp != entity.stamp;
    if (entity.type != nullptr && entity.type->family != record.type->family) {
        if (stale) {
            return true;
        }
        entity = Entity{};
    }

    const bool was_whole = entity.type != nullptr && entity.whole();
    Times times = record.times;
    if (entity.type != nullptr && stamp == entity.stamp) {
        times.last_edited = entity.times.last_edited;
    } else if (sent_at != 0 && stamp > sent_at && stamp - sent_at > kClockTolerance) {
        times.last_edited = sent_at;
    }
    bool changed = !stale && (entity.type != record.type || entity.stamp != stamp);
    entity.sent_at = std::max(entity.sent_at, sent_at);
    note_movement(record, entity, times, stale);
    if (!stale) {
        if (entity.stamp != stamp) {
            entity.latest_flags.reset();
        }
        const bool awaited = entity.awaits_parts();
        entity.latest_flags |= record.flags;
        // The last part is reported even with no new value, since it completes an answer.
        changed |= awaited && entity.announced && (entity.seen_flags & ~entity.latest_flags).none();
        entity.type = record.type;
        entity.times = times;
        entity.stamp = stamp;
    }
    for (uint16_t slot = 0; slot < record.values.size(); ++slot) {
        const Bytes value = record.values[slot];
        // A stale record can still supply what no other has.
        const bool outdated = stale && entity.seen_flags[entity.type->properties[slot].flag];
        if (!value.empty() && !outdated && value != entity.value(slot)) {
            entity.store(slot, value);
            changed = true;
        }
    }
    if ((record.flags & ~entity.seen_flags).any()) {
        ++parts_received_;
    }
    entity.seen_flags |= record.flags;
    if (entity.whole() ? changed || !was_whole : changed && entity.announced) {
        enqueue(record.id, entity);
    }
    return true;
}

void SceneSync::note_movement(const Record& record, const Entity& entity, const Times& times,
                              bool stale) {
    const Type& type = *record.type;
    const auto held = [&](uint16_t slot) {
        return entity.type != nullptr ? entity.value(slot)
                                      : Bytes(type.properties[slot].default_value);
    };
    bool differs = false;
    bool has_speed = false;
    for (const uint16_t slot : type.motion_slots) {
        const Property& property = type.properties[slot];
        if (const Bytes value = record.values[slot]; !value.empty()) {
            differs |= value != held(slot);
            has_speed |= property.role == Role::Speed && value != property.default_value;
        }
    }
    // The same values with a new time start the same motion again.
    const bool restarts = has_speed && record.times.last_edited != entity.stamp;
    if (!restarts && !(differs && (entity.announced || has_speed))) {
        return;
    }
    if (movements_.size() >= kMovementsHeld) {
        movements_.pop_front();
    }
    Movement& movement = movements_.emplace_back(Movement{record.id, &type, times, stale, {}});
    movement.values.reserve(type.motion_slots.size());
    for (const uint16_t slot : type.motion_slots) {
        movement.values.emplace_back(record.values[slot].empty() ? held(slot)
                                                                 : record.values[slot]);
    }
}

void SceneSync::enqueue(const EntityId& id, Entity& entity) {
    if (!entity.queued) {
        entity.queued = true;
        queue_.push_back(id);
    }
}

void SceneSync::erase(const EntityId& id, uint64_t sent_at) {
    const auto held = entities_.find(id);
    if (held != entities_.end() && held->second.sent_at > sent_at) {
        // The entity has come back since, and this erasure was overtaken.
        return;
    }
    const auto [erased, is_new] = erased_.emplace(id, sent_at);
    erased->second = std::max(erased->second, sent_at);
    if (is_new) {
        erase_order_.push_back(id);
    }
    if (erase_order_.size() > kErasuresRemembered) {
        erased_.erase(erase_order_.front());
        erase_order_.pop_front();
    }
    if (held != entities_.end()) {
        enqueue(id, held->second);
        entities_.erase(held);
    } else if (is_new && queue_.size() < kErasuresRemembered) {
        queue_.push_back(id);
    }
}

void SceneSync::release_partial_entities() {
    for (auto& [id, entity] : entities_) {
        if (!entity.announced) {
            enqueue(id, entity);
        }
    }
}

Shortfall SceneSync::last_shortfall() const {
    Shortfall shortfall{};
    uint64_t latest = 0;
    for (const auto& [id, entity] : entities_) {
        if (entity.latest_flags == entity.type->all_flags || entity.sent_at < latest) {
            continue;
        }
        const std::vector<Property>& properties = entity.type->properties;
        const Flags& received = entity.latest_flags;
        const auto missing =
            std::find_if(properties.begin(), properties.end(),
                         [&](const Property& property) { return !received[property.flag]; });
        latest = entity.sent_at;
        shortfall = {true, id, entity.type->number,
                     static_cast<uint16_t>(missing - properties.begin())};
    }
    return shortfall;
}

rust::Vec<uint8_t> SceneSync::value(const EntityId& id, uint16_t slot) const {
    rust::Vec<uint8_t> bytes;
    const auto held = entities_.find(id);
    if (held != entities_.end() && slot < held->second.type->properties.size()) {
        for (const char byte : held->second.value(slot)) {
            bytes.push_back(static_cast<uint8_t>(byte));
        }
    }
    return bytes;
}

void SceneSync::begin_batch() {
    changes_.clear();
    fields_.clear();
    pool_.floats.clear();
    pool_.bytes.clear();
}

Batch SceneSync::batch() const {
    return {slice(changes_), slice(fields_), slice(pool_.floats), slice(pool_.bytes)};
}

Batch SceneSync::take_movements(size_t max_changes) {
    begin_batch();
    for (; !movements_.empty() && changes_.size() < max_changes; movements_.pop_front()) {
        const auto& [id, type, times, stale, values] = movements_.front();
        for (size_t index = 0; index < values.size(); ++index) {
            const uint16_t slot = type->motion_slots[index];
            fields_.push_back(pool_.decode(values[index], type->properties[slot]));
            fields_.back().slot = slot;
        }
        changes_.push_back({id, stale ? Action::Overtaken : Action::Edit, true, true, false,
                            type->number, times.created, times.last_edited, times.update_delta,
                            times.simulated_delta, static_cast<uint32_t>(values.size())});
    }
    return batch();
}

Batch SceneSync::take_batch(size_t max_changes) {
    begin_batch();
    for (; !queue_.empty() && changes_.size() < max_changes; queue_.pop_front()) {
        const EntityId& id = queue_.front();
        const auto held = entities_.find(id);
        if (held == entities_.end()) {
            changes_.push_back({id, Action::Erase, false, false, false, 0, 0, 0, 0, 0, 0});
        } else if (held->second.queued) {
            changes_.push_back(describe(id, held->second));
        }
    }
    return batch();
}

EntityChange SceneSync::describe(const EntityId& id, Entity& entity) {
    uint32_t field_count = 0;
    for (uint16_t slot = 0; slot < entity.type->properties.size(); ++slot) {
        if (entity.changed_slots[slot]) {
            fields_.push_back(pool_.decode(entity.value(slot), entity.type->properties[slot]));
            fields_.back().slot = slot;
            ++field_count;
        }
    }
    const Action action = entity.announced ? Action::Edit : Action::Add;
    entity.changed_slots.reset();
    entity.announced = true;
    entity.queued = false;
    const Times& times = entity.times;
    return {id,
            action,
            entity.whole(),
            (entity.type->placing_flags & ~entity.seen_flags).none(),
            entity.awaits_parts(),
            entity.type->number,
            times.created,
            times.last_edited,
            times.update_delta,
            times.simulated_delta,
            field_count};
}

std::unique_ptr<SceneSync> new_scene_sync(rust::Slice<const TypeSpec> specs, size_t max_entities) {
    std::vector<Type> types;
    for (const TypeSpec& spec : specs) {
        Type& type = types.emplace_back(Type{spec.number, spec.family, {}, {}, {}, {}});
        for (const PropertySpec& property : spec.properties) {
            // Past kMaxFlags this throws and ends the process: the embedded tables are not input.
            type.all_flags.set(property.flag);
            type.placing_flags.set(property.flag, property.places);
            if (property.role != Role::Other) {
                type.motion_slots.push_back(static_cast<uint16_t>(type.properties.size()));
            }
            const rust::Vec<uint8_t>& fallback = property.default_value;
            type.properties.push_back({property.flag, property.layout, property.size, property.list,
                                       property.role,
                                       std::string(fallback.begin(), fallback.end())});
        }
    }
    return std::make_unique<SceneSync>(std::move(types), max_entities);
}

}  // namespace planetfall
