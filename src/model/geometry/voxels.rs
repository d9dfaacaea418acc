//! The surface of a PolyVox volume.

use anyhow::{Result, ensure};
use bytes::Buf;
use flate2::read::ZlibDecoder;
use glam::{IVec3, Vec3, Vec3Swizzles};

use super::add_face;
use crate::{base::compression::read_at_most, model::Mesh};

const MAX_SIDE: i32 = 128;
const MAX_FACES: usize = 250_000;
/// The values of `voxelSurfaceStyle`: marching cubes is 0 or 3, and "edged" is 2 or 3.
const SMOOTH_STYLES: [u64; 2] = [0, 3];
const CLOSED_STYLES: [u64; 2] = [2, 3];

pub struct Volume {
    size: IVec3,
    voxels: Vec<u8>,
}

impl Volume {
    pub fn decode(mut data: &[u8]) -> Result<Self> {
        let size = IVec3::new(
            data.try_get_u16()?.into(),
            data.try_get_u16()?.into(),
            data.try_get_u16()?.into(),
        );
        ensure!(
            size.min_element() > 0 && size.max_element() <= MAX_SIDE,
            "its size {size} is not from 1 to {MAX_SIDE}"
        );
        let _packed_length = data.try_get_u32()?;
        let _claimed_length = data.try_get_u32()?;
        let voxels = read_at_most(ZlibDecoder::new(data), MAX_SIDE.pow(3) as u64)?;
        ensure!(
            voxels.len() == size.element_product() as usize,
            "it does not hold as many voxels as its size says"
        );
        Ok(Self { size, voxels })
    }

    fn holds(&self, at: IVec3) -> bool {
        at.min_element() >= 0 && at.cmplt(self.size).all()
    }

    /// Overte's stride along Y really is the size along Z.
    fn is_solid(&self, at: IVec3) -> bool {
        self.holds(at)
            && self
                .voxels
                .get((at.z * self.size.x * self.size.y + at.y * self.size.z + at.x) as usize)
                .is_some_and(|voxel| *voxel != 0)
    }

    /// A lattice corner, moved to the middle of where the surface crosses between its eight voxels.
    fn smoothed(&self, corner: IVec3) -> Vec3 {
        let voxels = (0..8).map(|bits| corner - IVec3::new(bits & 1, bits >> 1 & 1, bits >> 2));
        let pairs = voxels.flat_map(|voxel| {
            (0..3)
                .filter(move |axis| voxel[*axis] < corner[*axis])
                .map(move |axis| (voxel, voxel + IVec3::AXES[axis]))
        });
        let crossings = pairs
            .filter(|(a, b)| self.is_solid(*a) != self.is_solid(*b))
            .map(|(a, b)| (a + b + 1).as_vec3() / 2.0);
        crossings.clone().sum::<Vec3>() / crossings.count().max(1) as f32
    }

    /// The style with the same surface as this one, closed at the volume's edges.
    pub fn closed(style: u64) -> u64 {
        CLOSED_STYLES[usize::from(SMOOTH_STYLES.contains(&style))]
    }

    /// The faces that look along `axis`, either way, in a box from 0 to 1.
    pub fn faces(&self, axis: usize, style: u64) -> Result<Mesh> {
        let [out, right, up] = [0, 1, 2].map(|turn| IVec3::AXES[(axis + turn) % 3]);
        let place = |corner: IVec3| {
            let at = if SMOOTH_STYLES.contains(&style) {
                self.smoothed(corner)
            } else {
                corner.as_vec3()
            } / self.size.as_vec3();
            (at, [at.zy(), at.xz(), at.xy()][axis])
        };
        let mut mesh = Mesh::default();
        let IVec3 { x, y, z } = self.size + out;
        let closed = CLOSED_STYLES.contains(&style);
        for at in (0..x * y * z).map(|index| IVec3::new(index % x, index / x % y, index / (x * y)))
        {
            if self.is_solid(at) != self.is_solid(at - out)
                && (closed || self.holds(at) && self.holds(at - out))
            {
                let (first, second) = if self.is_solid(at) {
                    (up, right)
                } else {
                    (right, up)
                };
                add_face(
                    &mut mesh,
                    &[at, at + first, at + first + second, at + second].map(place),
                );
                ensure!(
                    mesh.indices.len() / 6 <= MAX_FACES,
                    "it has more than {MAX_FACES} faces a side"
                );
            }
        }
        Ok(mesh)
    }
}
