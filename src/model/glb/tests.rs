use glam::{Vec4, dvec3};
use gltf::{Glb, Gltf, material::AlphaMode};

use super::{materials::SIGNATURE_ROUGHNESS, *};
use crate::base::pose::Pose;

fn triangles(alphas: &[Alpha]) -> Baked {
    let batch = |alpha: &Alpha| Batch {
        texture: None,
        alpha: *alpha,
        mesh: Mesh {
            positions: vec![Vec3::ZERO, Vec3::X, Vec3::Y],
            normals: vec![Vec3::Z; 3],
            colors: vec![Vec4::ONE; 3],
            indices: vec![0, 1, 2],
            ..Mesh::default()
        },
        ..Batch::default()
    };
    Baked {
        frame: Pose::default(),
        batches: alphas.iter().map(batch).collect(),
        filter: None,
    }
}

fn read_back(baked: &Baked, parts: PartLayout) -> Gltf {
    Gltf::from_slice(&write(baked, parts, Textures::Beside, DVec3::ZERO).unwrap()).unwrap()
}

fn document(baked: &Baked, offset: DVec3) -> serde_json::Value {
    let file = write(baked, PartLayout::Merged, Textures::Embedded, offset).unwrap();
    serde_json::from_slice(&Glb::from_slice(&file).unwrap().json).unwrap()
}

#[test]
fn an_offset_keeps_all_its_digits() {
    for offset in [
        dvec3(16_000.000_125, -0.0625, 1e9 + 0.5),
        DVec3::splat(0.1_f32.into()),
    ] {
        let document = document(&triangles(&[Alpha::Opaque]), offset);
        let written =
            [0, 1, 2].map(|axis| document["nodes"][0]["translation"][axis].as_f64().unwrap());
        assert!(offset.abs_diff_eq(written.into(), 1e-11), "{written:?}");
    }
}

#[test]
fn each_layout_has_the_nodes_that_its_paths_name() {
    let baked = triangles(&[Alpha::Opaque, Alpha::Blend]);
    for (parts, count, primitives) in [
        (PartLayout::Merged, 1, 2),
        (PartLayout::Tinted, 2, 1),
        (PartLayout::Sprites(3), 3, 2),
    ] {
        let file = read_back(&baked, parts);
        let nodes = Vec::from_iter(file.default_scene().unwrap().nodes());
        let names = Vec::from_iter(nodes.iter().map(|node| node.name().unwrap()));
        assert_eq!(names, parts.paths(count));
        assert_eq!(nodes[0].mesh().unwrap().primitives().len(), primitives);
    }

    let file = read_back(&baked, PartLayout::Bones(2));
    let roots = Vec::from_iter(file.default_scene().unwrap().nodes());
    let bones = Vec::from_iter(roots[0].skin().unwrap().joints().map(|bone| bone.index()));
    assert!(roots[1].children().map(|bone| bone.index()).eq(bones));
    assert_eq!(roots[1].name(), Some(RIG_NAME));
    assert!(file.nodes().all(|node| node.mesh().is_some()));
}

#[test]
fn materials_are_unlit_and_carry_the_signature() {
    let file = read_back(
        &triangles(&[Alpha::Opaque, Alpha::Mask(51), Alpha::Blend]),
        PartLayout::Merged,
    );
    assert!(file.extensions_used().eq(["KHR_materials_unlit"]));
    let mut alphas = Vec::new();
    for material in file.materials() {
        assert!(material.unlit());
        assert_eq!(
            material.pbr_metallic_roughness().roughness_factor(),
            SIGNATURE_ROUGHNESS
        );
        alphas.push((material.alpha_mode(), material.alpha_cutoff()));
    }
    assert_eq!(
        alphas,
        [
            (AlphaMode::Opaque, None),
            (AlphaMode::Mask, Some(0.2)),
            (AlphaMode::Blend, None)
        ]
    );
}

#[test]
fn an_empty_file_has_none_of_the_empty_lists_that_gltf_forbids() {
    let document = document(&triangles(&[]), DVec3::ONE);
    assert!(
        document
            .as_object()
            .unwrap()
            .keys()
            .eq(["asset", "scene", "scenes"])
    );
    assert_eq!(document["scenes"].to_string(), "[{}]");
}

#[test]
fn the_normals_of_a_filter_cannot_point_at_an_eye_that_sees_it() {
    let mut baked = triangles(&[Alpha::Opaque]);
    baked.batches[0].filter_uvs = vec![Vec2::ZERO; 3];
    baked.filter = Some(FilterLayout {
        placeholder: crate::base::file::CachedFile::new("a.png", "a.png".into(), ()),
        carries_light: false,
    });
    let file = read_back(&baked, PartLayout::Merged);
    let filter = file
        .nodes()
        .find(|node| node.name() == Some(FILTER_NAME))
        .unwrap();
    let primitive = filter.mesh().unwrap().primitives().next().unwrap();
    let normals = primitive
        .reader(|_| file.blob.as_deref())
        .read_normals()
        .unwrap();
    assert_eq!(Vec::from_iter(normals.map(|normal| normal[2])), [0.0; 3]);
}
