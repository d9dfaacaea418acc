//! Cache keys that depend on every bit of a value, and on nothing else.

use std::sync::Arc;

use blake3::{Hash, Hasher};
use glam::{Affine2, Affine3A, DQuat, DVec3, Quat, Vec2, Vec3};

use super::pose::Pose;

pub trait Fingerprint {
    /// Two values that differ must write different bytes, whatever is written after them.
    fn write_to(&self, hasher: &mut Hasher);

    fn fingerprint(&self) -> Hash {
        let mut hasher = Hasher::new();
        self.write_to(&mut hasher);
        hasher.finalize()
    }
}

/// Implements `Fingerprint` for a struct. It does not compile if a field is left out.
macro_rules! fingerprint_fields {
    ($name:ty: $($field:ident),+) => {
        impl $crate::base::fingerprint::Fingerprint for $name {
            fn write_to(&self, hasher: &mut blake3::Hasher) {
                let Self { $($field),+ } = self;
                $($crate::base::fingerprint::Fingerprint::write_to($field, hasher);)+
            }
        }
    };
}

/// Implements `Fingerprint` for an enum whose variants hold nothing.
macro_rules! fingerprint_variants {
    ($name:ident) => {
        impl $crate::base::fingerprint::Fingerprint for $name {
            fn write_to(&self, hasher: &mut blake3::Hasher) {
                hasher.update(&[*self as u8]);
            }
        }
    };
}

#[rustfmt::skip]
pub(crate) use {fingerprint_fields, fingerprint_variants};

macro_rules! fingerprint_bytes {
    ($($name:ty),+) => {$(
        impl Fingerprint for $name {
            fn write_to(&self, hasher: &mut Hasher) {
                hasher.update(bytemuck::bytes_of(self));
            }
        }
    )+};
}

macro_rules! fingerprint_tuple {
    ($($name:ident $index:tt),+) => {
        impl<$($name: Fingerprint),+> Fingerprint for ($($name,)+) {
            fn write_to(&self, hasher: &mut Hasher) {
                $(self.$index.write_to(hasher);)+
            }
        }
    };
}

fingerprint_bytes!(
    bool, u8, u32, u64, usize, f32, f64, Vec2, Vec3, DVec3, Quat, DQuat
);
fingerprint_tuple!(A 0, B 1);
fingerprint_tuple!(A 0, B 1, C 2);
fingerprint_fields!(Pose: position, rotation);

impl Fingerprint for Affine2 {
    fn write_to(&self, hasher: &mut Hasher) {
        self.to_cols_array().write_to(hasher);
    }
}

impl Fingerprint for Affine3A {
    fn write_to(&self, hasher: &mut Hasher) {
        self.to_cols_array().write_to(hasher);
    }
}

impl Fingerprint for uuid::Uuid {
    fn write_to(&self, hasher: &mut Hasher) {
        hasher.update(self.as_bytes());
    }
}

impl Fingerprint for Hash {
    fn write_to(&self, hasher: &mut Hasher) {
        hasher.update(self.as_bytes());
    }
}

impl Fingerprint for str {
    fn write_to(&self, hasher: &mut Hasher) {
        self.len().write_to(hasher);
        hasher.update(self.as_bytes());
    }
}

impl<T: Fingerprint> Fingerprint for [T] {
    fn write_to(&self, hasher: &mut Hasher) {
        self.len().write_to(hasher);
        for item in self {
            item.write_to(hasher);
        }
    }
}

impl<T: Fingerprint> Fingerprint for Option<T> {
    fn write_to(&self, hasher: &mut Hasher) {
        self.is_some().write_to(hasher);
        if let Some(value) = self {
            value.write_to(hasher);
        }
    }
}

impl<T: Fingerprint + ?Sized> Fingerprint for &T {
    fn write_to(&self, hasher: &mut Hasher) {
        T::write_to(self, hasher);
    }
}

impl<T: Fingerprint + ?Sized> Fingerprint for Arc<T> {
    fn write_to(&self, hasher: &mut Hasher) {
        T::write_to(self, hasher);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_that_differ_in_one_bit_or_only_in_where_they_end_get_different_keys() {
        assert_eq!(("ab", 1.0_f32).fingerprint(), ("ab", 1.0_f32).fingerprint());
        assert_ne!(1.0_f32.fingerprint(), 1.0_f32.next_up().fingerprint());
        assert_ne!(("ab", "c").fingerprint(), ("a", "bc").fingerprint());
        assert_ne!(
            (Some(0_u8), None::<u8>).fingerprint(),
            (None::<u8>, Some(0_u8)).fingerprint()
        );
    }
}
