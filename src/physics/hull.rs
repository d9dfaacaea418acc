//! A primitive shape's convex hull, stretched to an entity. Entities share its points, which take up to 150 kB.

use std::{
    num::NonZero,
    sync::{Arc, LazyLock, Mutex},
};

use glam::{Affine3A, Mat3, Vec3};
use lru::LruCache;
use rapier3d::{
    math::Pose,
    parry::{
        bounding_volume::{Aabb, BoundingSphere, details::support_map_aabb},
        mass_properties::MassProperties,
        query::{
            PointProjection, PointQuery, Ray, RayCast, RayIntersection,
            details::{
                local_point_projection_on_support_map,
                local_ray_intersection_with_support_map_with_params,
            },
            gjk::VoronoiSimplex,
        },
        shape::{
            ConvexPolyhedron, FeatureId, PackedFeatureId, PolygonalFeature, PolygonalFeatureMap,
            Shape, ShapeType, SupportMap, TypedShape,
        },
    },
};

use crate::{base::lock, model::Mesh};

const HULLS_REMEMBERED: NonZero<usize> = NonZero::new(32).unwrap();

struct MeshHull {
    /// Kept, so that its address stays its own.
    _mesh: Arc<Mesh>,
    polyhedron: ConvexPolyhedron,
    /// At a density of 1.
    mass: MassProperties,
}

#[derive(Clone)]
pub struct StretchedHull {
    hull: Arc<MeshHull>,
    transform: Affine3A,
    bounds: Aabb,
}

fn hull_of(mesh: Arc<Mesh>) -> Option<Arc<MeshHull>> {
    static HULLS: LazyLock<Mutex<LruCache<usize, Arc<MeshHull>>>> =
        LazyLock::new(|| Mutex::new(LruCache::new(HULLS_REMEMBERED)));
    let address = Arc::as_ptr(&mesh).addr();
    let make = || {
        let polyhedron = ConvexPolyhedron::from_convex_hull(&mesh.positions).ok_or(())?;
        Ok::<_, ()>(Arc::new(MeshHull {
            mass: polyhedron.mass_properties(1.0),
            polyhedron,
            _mesh: mesh,
        }))
    };
    lock(&HULLS).try_get_or_insert(address, make).ok().cloned()
}

/// Turns an inertia tensor into the second moments of the mass with a `share` of a half, and back with 1.
fn complement(matrix: Mat3, share: f32) -> Mat3 {
    let trace = matrix.x_axis.x + matrix.y_axis.y + matrix.z_axis.z;
    Mat3::IDENTITY * trace * share - matrix
}

impl StretchedHull {
    pub fn new(mesh: Arc<Mesh>, transform: Affine3A) -> Option<Self> {
        let mut stretched = Self {
            hull: hull_of(mesh).filter(|_| transform.is_finite())?,
            transform,
            bounds: Aabb::new_invalid(),
        };
        stretched.bounds = support_map_aabb(&Pose::IDENTITY, &stretched);
        Some(stretched)
    }
}

impl SupportMap for StretchedHull {
    fn local_support_point(&self, direction: Vec3) -> Vec3 {
        let direction = self.transform.matrix3.transpose() * direction;
        self.transform
            .transform_point3(self.hull.polyhedron.local_support_point(direction))
    }
}

impl PolygonalFeatureMap for StretchedHull {
    fn local_support_feature(&self, direction: Vec3, feature: &mut PolygonalFeature) {
        let hull = &self.hull.polyhedron;
        let turn_normal = self.transform.matrix3.inverse().transpose();
        let facing = |normal: Vec3| (turn_normal * normal).normalize().dot(direction);
        let faces = hull
            .faces()
            .iter()
            .map(|face| facing(face.normal))
            .enumerate();
        let (number, _) = faces.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default();
        let face = &hull.faces()[number];
        let corners = face.num_vertices_or_edges as usize;
        feature.fid = PackedFeatureId::face(number as u32);
        feature.num_vertices = corners.min(feature.vertices.len());
        // The few corners that parry takes are spread round the face, or a cylinder would stand on a sliver.
        for slot in 0..feature.num_vertices {
            let place = face.first_vertex_or_edge as usize + slot * corners / feature.num_vertices;
            let vertex = hull.vertices_adj_to_face()[place];
            feature.vertices[slot] = self
                .transform
                .transform_point3(hull.points()[vertex as usize]);
            feature.vids[slot] = PackedFeatureId::vertex(vertex);
            feature.eids[slot] = PackedFeatureId::edge(hull.edges_adj_to_face()[place]);
        }
    }
}

impl RayCast for StretchedHull {
    fn cast_local_ray_and_get_normal(
        &self,
        ray: &Ray,
        limit: f32,
        is_solid: bool,
    ) -> Option<RayIntersection> {
        let simplex = &mut VoronoiSimplex::new();
        local_ray_intersection_with_support_map_with_params(self, simplex, ray, limit, is_solid)
    }
}

impl PointQuery for StretchedHull {
    fn project_local_point(&self, point: Vec3, is_solid: bool) -> PointProjection {
        local_point_projection_on_support_map(self, &mut VoronoiSimplex::new(), point, is_solid)
    }

    fn project_local_point_and_get_feature(&self, point: Vec3) -> (PointProjection, FeatureId) {
        (self.project_local_point(point, false), FeatureId::Unknown)
    }
}

impl Shape for StretchedHull {
    fn compute_local_aabb(&self) -> Aabb {
        self.bounds
    }

    fn compute_local_bounding_sphere(&self) -> BoundingSphere {
        self.bounds.bounding_sphere()
    }

    fn clone_dyn(&self) -> Box<dyn Shape> {
        Box::new(self.clone())
    }

    fn scale_dyn(&self, scale: Vec3, _: u32) -> Option<Box<dyn Shape>> {
        Some(Box::new(Self {
            hull: self.hull.clone(),
            transform: Affine3A::from_scale(scale) * self.transform,
            bounds: self.bounds.scaled(scale),
        }))
    }

    fn mass_properties(&self, density: f32) -> MassProperties {
        let (unit, stretch) = (&self.hull.mass, Mat3::from(self.transform.matrix3));
        let weight = density * stretch.determinant().abs();
        let moments = complement(unit.reconstruct_inertia_matrix(), 0.5);
        MassProperties::with_inertia_matrix(
            self.transform.transform_point3(unit.local_com),
            unit.mass() * weight,
            complement(stretch * moments * stretch.transpose() * weight, 1.0),
        )
    }

    fn shape_type(&self) -> ShapeType {
        ShapeType::Custom
    }

    fn as_typed_shape(&self) -> TypedShape<'_> {
        TypedShape::Custom(self)
    }

    fn ccd_thickness(&self) -> f32 {
        self.bounds.half_extents().min_element()
    }

    fn ccd_angular_thickness(&self) -> f32 {
        self.hull.polyhedron.ccd_angular_thickness()
    }

    fn is_convex(&self) -> bool {
        true
    }

    fn as_support_map(&self) -> Option<&dyn SupportMap> {
        Some(self)
    }

    fn as_polygonal_feature_map(&self) -> Option<(&dyn PolygonalFeatureMap, f32)> {
        Some((self, 0.0))
    }
}

#[cfg(test)]
mod tests {
    use glam::{Quat, vec3};

    use super::*;
    use crate::model::geometry::shapes;

    #[test]
    fn a_stretched_hull_shares_its_points_and_acts_as_the_hull_of_the_stretched_points() {
        let transform = Affine3A::from_scale(vec3(3.0, 0.4, 1.0))
            * Affine3A::from_rotation_translation(Quat::from_rotation_z(0.5), vec3(0.1, 0.0, 0.2));
        let mut random = fastrand::Rng::with_seed(1);
        for name in ["Sphere", "Torus", "Cylinder", "Cone", "Tetrahedron"] {
            let mesh = shapes::named(name, 0.15).unwrap();
            let points = mesh.positions.iter();
            let points = Vec::from_iter(points.map(|point| transform.transform_point3(*point)));
            let whole = ConvexPolyhedron::from_convex_hull(&points).unwrap();
            let [ours, other] = [transform, Affine3A::IDENTITY]
                .map(|transform| StretchedHull::new(mesh.clone(), transform).unwrap());
            assert!(Arc::ptr_eq(&ours.hull, &other.hull));

            let shapes: [&dyn Shape; 2] = [&ours, &whole];
            let [a, b] = shapes.map(|shape| shape.compute_local_aabb());
            assert!(a.mins.abs_diff_eq(b.mins, 1e-4) && a.maxs.abs_diff_eq(b.maxs, 1e-4));
            let [a, b] = shapes.map(|shape| shape.mass_properties(1000.0));
            assert!((a.mass() / b.mass() - 1.0).abs() < 0.01, "{name}");
            assert!(a.local_com.abs_diff_eq(b.local_com, 0.01), "{name}");
            let inertia = [a, b].map(|mass| mass.reconstruct_inertia_matrix());
            assert!(
                inertia[0].abs_diff_eq(inertia[1], 0.01 * b.mass()),
                "{name}"
            );
            for _ in 0..200 {
                let direction = Vec3::from([(); 3].map(|()| random.f32() - 0.5)).normalize();
                let ray = Ray::new(b.local_com - 5.0 * direction, direction);
                let [a, b] = shapes.map(|shape| shape.cast_local_ray(&ray, 9.0, true).unwrap());
                assert!((a - b).abs() < 0.01, "{name} {direction}");
            }
        }
    }
}
