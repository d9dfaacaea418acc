//! The value of one property.

use std::sync::Arc;

use smallvec::SmallVec;
use uuid::Uuid;

#[derive(Clone, Debug)]
pub enum Value {
    Bool(bool),
    /// Counts, times and enumerations.
    Integer(u64),
    /// A scalar, a vector, a rotation, a cube, or a flattened list of them.
    Numbers(SmallVec<[f32; 4]>),
    Color([u8; 3]),
    /// Left, top, right and bottom, inclusive.
    Rect([i32; 4]),
    Text(Arc<str>),
    Bytes(Arc<[u8]>),
    Id(Uuid),
    Bools(Arc<[bool]>),
    Ids(Arc<[Uuid]>),
    Texts(Arc<[String]>),
}

impl Value {
    /// A nil owner with priority 0 stands for none.
    pub fn simulation_owner(owner: Uuid, priority: u8) -> Self {
        Self::Bytes(owner.into_bytes().into_iter().chain([priority]).collect())
    }

    pub fn numbers(numbers: &[f32]) -> Self {
        Self::Numbers(SmallVec::from_slice(numbers))
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Integer(a), Self::Integer(b)) => a == b,
            // Particles use NaN for "unset", and unset twice is no change.
            (Self::Numbers(a), Self::Numbers(b)) => {
                a.len() == b.len()
                    && a.iter()
                        .zip(b)
                        .all(|(a, b)| a == b || a.is_nan() && b.is_nan())
            }
            (Self::Color(a), Self::Color(b)) => a == b,
            (Self::Rect(a), Self::Rect(b)) => a == b,
            (Self::Text(a), Self::Text(b)) => a == b,
            (Self::Bytes(a), Self::Bytes(b)) => a == b,
            (Self::Id(a), Self::Id(b)) => a == b,
            (Self::Bools(a), Self::Bools(b)) => a == b,
            (Self::Ids(a), Self::Ids(b)) => a == b,
            (Self::Texts(a), Self::Texts(b)) => a == b,
            _ => false,
        }
    }
}
