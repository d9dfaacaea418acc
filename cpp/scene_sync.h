// SceneSync: entity records in, a batch of what really changed out.
//
// A server repeats every property of an entity after any edit, and splits entities across
// records. SceneSync holds an entity back until it is whole, and from then on reports only the
// values that differ from the ones it holds. A record with a new time and no new value is reported
// with no values, since that is how a server refuses an edit. Nothing here throws on bad input.
#pragma once

#include <deque>
#include <map>
#include <memory>

#include "record.h"
#include "rust/cxx.h"
#include "values.h"

namespace planetfall {

struct Batch;
struct EntityChange;
struct Shortfall;
struct TypeSpec;

class SceneSync {
public:
    SceneSync(std::vector<Type> types, size_t max_entities);
    ~SceneSync();

    // Takes one inflated section of an EntityData packet that the server sent at `sent_at`, or 0
    // if that is not known. Packets are in the order of the server's states. Edit times are not,
    // since each comes from its editor's clock.
    Verdict read_section(rust::Slice<const uint8_t> section, uint64_t sent_at);

    // Records of this entity that were sent no later are discarded: they were overtaken on the
    // way. An unknown ID is reported too, since that is how a server refuses an add.
    void erase(const EntityId& id, uint64_t sent_at);
    // Stops waiting for the missing parts of the entities held now.
    void release_partial_entities();

    // Rises with each record that brings a new entity, or a new part of one.
    uint64_t parts_received() const { return parts_received_; }
    // Of the entities that lack a property of their latest edit, the one that was last sent.
    Shortfall last_shortfall() const;
    // As on the wire. Empty for an unknown entity.
    rust::Vec<uint8_t> value(const EntityId& id, uint16_t slot) const;

    bool has_changes() const { return !queue_.empty(); }
    // Each entity appears once, however often it changed since the last batch.
    Batch take_batch(size_t max_changes);

    size_t backlog() const { return queue_.size() + movements_.size(); }

    bool has_movements() const { return !movements_.empty(); }

    // One for each record that moved an entity, even a record that was overtaken, in the order
    // they came. Each has all of the motion values.
    Batch take_movements(size_t max_changes);

private:
    struct Entity {
        const Type* type = nullptr;
        // With an edit time from the future brought back to the present.
        Times times;
        // The edit time as it was sent, which the parts of one edit share.
        uint64_t stamp = 0;
        // When the server sent its latest record.
        uint64_t sent_at = 0;
        Flags seen_flags;
        // The flags of the records that bear the latest time.
        Flags latest_flags;
        Flags changed_slots;
        // The wire bytes of the values that are not at their default, by slot.
        std::vector<std::pair<uint16_t, std::string>> values;
        bool announced = false;
        bool queued = false;

        bool whole() const { return seen_flags == type->all_flags; }
        bool awaits_parts() const { return latest_flags != seen_flags; }
        Bytes value(uint16_t slot) const;
        void store(uint16_t slot, Bytes value);
    };

    struct Movement {
        EntityId id;
        const Type* type;
        Times times;
        bool stale;
        // One for each of the type's motion slots.
        std::vector<std::string> values;
    };

    bool apply(const Record& record, uint64_t sent_at);
    void note_movement(const Record& record, const Entity& entity, const Times& times, bool stale);
    void begin_batch();
    Batch batch() const;
    void enqueue(const EntityId& id, Entity& entity);
    EntityChange describe(const EntityId& id, Entity& entity);

    const std::vector<Type> types_;
    const size_t max_entities_;
    // Ordered containers, because a server chooses the keys and could make hashes collide.
    std::map<EntityId, Entity> entities_;
    // When the server sent each erasure.
    std::map<EntityId, uint64_t> erased_;
    std::deque<EntityId> erase_order_;
    std::deque<EntityId> queue_;
    std::deque<Movement> movements_;
    uint64_t parts_received_ = 0;

    std::vector<EntityChange> changes_;
    std::vector<Field> fields_;
    ValuePool pool_;
};

std::unique_ptr<SceneSync> new_scene_sync(rust::Slice<const TypeSpec> specs, size_t max_entities);

}  // namespace planetfall
