//! The one bridge to C++. cpp/scene_sync.h describes the other side.

#[cxx::bridge(namespace = "planetfall")]
pub mod ffi {
    /// How a value is laid out. Lists are a flag beside this.
    #[derive(Debug)]
    enum Layout {
        Unsigned,
        Floats,
        Quaternion,
        Raw,
        Sized,
        Uuid,
        /// Mixed-endian; only in lists.
        MemoryUuid,
        /// One bit each; only in lists.
        Bit,
    }

    enum Role {
        Other,
        /// Says where an entity is or where it is going.
        Motion,
        /// As `Motion`, and the entity moves by itself unless these are at their defaults.
        Speed,
    }

    struct PropertySpec {
        flag: u16,
        layout: Layout,
        /// Bytes in one item, for the layouts of fixed size.
        size: u8,
        list: bool,
        role: Role,
        /// Without it an entity cannot be put anywhere.
        places: bool,
        /// As on the wire. A new entity reports only the values that differ from this.
        default_value: Vec<u8>,
    }

    struct TypeSpec {
        number: u32,
        /// Types of one family share their properties and can turn into each other.
        family: u32,
        properties: Vec<PropertySpec>,
    }

    #[derive(Debug)]
    enum Action {
        Add,
        Edit,
        Erase,
        /// A movement that a later one came before.
        Overtaken,
    }

    #[derive(Debug)]
    struct EntityChange {
        id: [u8; 16],
        action: Action,
        whole: bool,
        has_place: bool,
        awaits_parts: bool,
        type_number: u32,
        created: u64,
        last_edited: u64,
        update_delta: u64,
        simulated_delta: u64,
        /// This many of the batch's fields, taken in turn, are this entity's.
        field_count: u32,
    }

    /// A property that an entity still lacks, if `exists`.
    struct Shortfall {
        exists: bool,
        id: [u8; 16],
        type_number: u32,
        slot: u16,
    }

    /// A decoded value: `integer`, or a range of the batch's floats or bytes.
    struct Field {
        /// The property's place among its type's properties.
        slot: u16,
        integer: u64,
        start: u32,
        length: u32,
    }

    /// Valid until the next call on its SceneSync.
    struct Batch<'a> {
        changes: &'a [EntityChange],
        fields: &'a [Field],
        floats: &'a [f32],
        bytes: &'a [u8],
    }

    #[derive(Debug)]
    enum Fault {
        None,
        BadHeader,
        UnknownType,
        UnknownFlag,
        Truncated,
        BadValue,
        TrailingBytes,
        TooManyEntities,
    }

    #[derive(Debug)]
    struct Verdict {
        fault: Fault,
        /// The type of the last record begun.
        type_number: u64,
        /// The unknown flag, or the number of trailing bytes.
        detail: u64,
    }

    unsafe extern "C++" {
        include!("planetfall/cpp/scene_sync.h");

        type SceneSync;

        fn new_scene_sync(types: &[TypeSpec], max_entities: usize) -> UniquePtr<SceneSync>;
        fn read_section(self: Pin<&mut SceneSync>, section: &[u8], sent_at: u64) -> Verdict;
        fn erase(self: Pin<&mut SceneSync>, id: &[u8; 16], sent_at: u64);
        fn release_partial_entities(self: Pin<&mut SceneSync>);
        fn parts_received(self: &SceneSync) -> u64;
        fn last_shortfall(self: &SceneSync) -> Shortfall;
        fn value(self: &SceneSync, id: &[u8; 16], slot: u16) -> Vec<u8>;
        fn has_changes(self: &SceneSync) -> bool;
        fn has_movements(self: &SceneSync) -> bool;
        fn take_movements<'a>(self: Pin<&'a mut SceneSync>, max_changes: usize) -> Batch<'a>;
        fn backlog(self: &SceneSync) -> usize;
        fn take_batch<'a>(self: Pin<&'a mut SceneSync>, max_changes: usize) -> Batch<'a>;
    }
}

// SAFETY: a SceneSync owns all of its state and uses no globals or thread-local storage.
unsafe impl Send for ffi::SceneSync {}
