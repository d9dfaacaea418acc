pub mod sample;

use glam::{Vec2, Vec3, Vec4, vec2, vec3};
use serde_json::json;

use self::sample::{F32, I16, SQUARE, Sample, U8, draco, meshopt, skinned, sparse};
use crate::{
    assets::formats::tests::{candidates, decode_first, message, triangles},
    model::{Cull, MapAlpha, TextureSource, Wrap},
};

pub fn samples() -> Vec<Vec<u8>> {
    vec![
        sparse().glb(),
        draco().glb(),
        draco().gltf(),
        meshopt().gltf(),
        sparse().gltf(),
        skinned().gltf(),
    ]
}

#[test]
fn a_damaged_primitive_keeps_its_number_and_does_not_cost_the_others() {
    let mut document: serde_json::Value = serde_json::from_slice(&draco().gltf()).unwrap();
    let primitives = document["meshes"][0]["primitives"].as_array_mut().unwrap();
    primitives.push(primitives[0].clone());
    primitives[0]["extensions"]["KHR_draco_mesh_compression"]["bufferView"] = json!(99);
    let model = decode_first(&[("m", document.to_string())]).unwrap();
    let are_empty = Vec::from_iter(model.parts.iter().map(|part| part.mesh.indices.is_empty()));
    assert_eq!((are_empty, model.omissions.len()), (vec![true, false], 1));
}

#[test]
fn what_the_compositor_cannot_take_is_repaired_or_refused() {
    let square = Sample::square;
    let mut with_nan = SQUARE;
    with_nan[3][0] = f32::NAN;
    let countless = json!({"type": "VEC3", "componentType": F32, "count": 1_u64 << 60});
    let mut image_past_the_end = square().textured(json!({"bufferView": 2}));
    image_past_the_end.view(b"image");
    image_past_the_end.binary.pop();
    let packing = "/bufferViews/0/extensions/EXT_meshopt_compression";
    let cases: Vec<(&str, Sample, Result<usize, &str>)> = vec![
        ("no scene, normals or bounds", square(), Ok(2)),
        ("image past the buffer", image_past_the_end, Ok(2)),
        (
            "image that is not one",
            square().textured(json!({"bufferView": 0})),
            Ok(2),
        ),
        (
            "index past the last vertex",
            square().with("/accessors/0/count", json!(3)),
            Ok(1),
        ),
        (
            "NaN vertex",
            square().attribute("POSITION", "VEC3", F32, &with_nan),
            Ok(1),
        ),
        (
            "too few normals",
            square().attribute("NORMAL", "VEC3", F32, &[[0.0_f32, 0.0, 1.0]]),
            Ok(2),
        ),
        (
            "skin without weights",
            skinned().primitive("attributes", json!({"POSITION": 0})),
            Ok(2),
        ),
        (
            "skinned and unskinned",
            skinned().with("/nodes/1/mesh", json!(0)),
            Ok(4),
        ),
        (
            "joint outside the scene",
            skinned().with("/scenes", json!([{"nodes": [0]}])),
            Ok(2),
        ),
        (
            "joint that is no node",
            skinned().with("/skins/0/joints", json!([9])),
            Ok(2),
        ),
        (
            "70 morph targets",
            square().primitive("targets", json!(vec![json!({"POSITION": 0}); 70])),
            Ok(2),
        ),
        (
            "required KTX2",
            square().with("/extensionsRequired", json!(["KHR_texture_basisu"])),
            Ok(2),
        ),
        ("Draco", draco(), Ok(2)),
        ("meshopt", meshopt(), Ok(2)),
        ("fan", square().primitive("mode", json!(6)), Ok(4)),
        (
            "only lines",
            square().primitive("mode", json!(1)),
            Err("no triangles"),
        ),
        (
            "node cycle",
            square().with(
                "/nodes",
                json!([{"mesh": 0, "children": [1]}, {"children": [0]}]),
            ),
            Err("parents"),
        ),
        (
            "overflowing transform",
            square().with("/nodes/0/scale", json!([1e38, 1, 1])),
            Err("no triangles"),
        ),
        (
            "view past the buffer",
            square().with("/bufferViews/0/byteLength", json!(999)),
            Err("cut short"),
        ),
        (
            "accessor past the view",
            square().with("/accessors/1/count", json!(u64::MAX)),
            Err("runs past"),
        ),
        (
            "count with no data",
            square().without_indices().with("/accessors/0", countless),
            Err("5 million triangles"),
        ),
        (
            "huge meshopt count",
            meshopt().with(&format!("{packing}/count"), json!(1_u64 << 40)),
            Err("512 MB"),
        ),
        (
            "odd meshopt stride",
            meshopt().with(&format!("{packing}/byteStride"), json!(7)),
            Err("damaged"),
        ),
        (
            "broken Draco",
            draco().with("/bufferViews/2/byteLength", json!(15)),
            Err("Draco mesh is damaged"),
        ),
        (
            "missing buffer",
            square().with("/buffers/0/uri", json!("a.bin")),
            Err("its buffer a.bin: not found"),
        ),
    ];
    for (name, sample, expected) in cases {
        match expected {
            Ok(count) => assert_eq!(triangles(&sample.decode().expect(name)), count, "{name}"),
            Err(words) => assert!(
                message(sample.decode()).contains(words),
                "{name}: {}",
                message(sample.decode())
            ),
        }
    }
    let whole = square().glb();
    for (bytes, words) in [
        (&whole[..40], "cut short"),
        (&whole[..whole.len() - 3], "cut short"),
        (b"", "empty"),
        (b"<html>", "HTML"),
        (b"glTF\x01\0\0\0", "glTF 1"),
        (b"{\"Entities\": []}", "not a glTF model"),
    ] {
        assert!(
            message(decode_first(&[("m.glb", bytes)])).contains(words),
            "{words}"
        );
    }
}

#[test]
fn instances_share_a_mesh_and_count_towards_the_limit() {
    let mut sample = Sample::square();
    let indices = sample.accessor("SCALAR", U8, &[0_u8, 1, 2].repeat(1000));
    let sample = sample
        .primitive("indices", json!(indices))
        .with("/nodes", json!(vec![json!({"mesh": 0}); 2]));
    let model = sample.decode().unwrap();
    assert!(std::sync::Arc::ptr_eq(
        &model.parts[0].mesh,
        &model.parts[1].mesh
    ));
    let crowd = sample.with("/nodes", json!(vec![json!({"mesh": 0}); 5001]));
    assert_eq!(
        message(crowd.decode()),
        "it has more than 5 million triangles"
    );
}

#[test]
fn every_way_to_store_points_gives_the_right_ones() {
    let quantized = Sample::square()
        .attribute(
            "POSITION",
            "VEC3",
            I16,
            &SQUARE.map(|[x, y, _]| [x as i16 * 32_767, y as i16 * 32_767, -32_768, 0]),
        )
        .with("/bufferViews/2/byteStride", json!(8))
        .with("/accessors/2/normalized", json!(true));
    for (sample, min, max) in [
        (quantized, Vec3::NEG_Z, vec3(1.0, 1.0, -1.0)),
        (meshopt(), Vec3::ZERO, vec3(1.0, 1.0, 0.0)),
        (draco(), Vec3::ZERO, Vec3::ONE),
        (sparse(), Vec3::ZERO, vec3(4.0, 5.0, 6.0)),
        (skinned(), vec3(0.0, 0.0, 7.0), vec3(1.0, 1.0, 7.0)),
    ] {
        let model = decode_first(&[("m.gltf", sample.gltf())]).unwrap();
        assert_eq!((model.min, model.max), (min, max));
    }
    let strip = Sample::square()
        .without_indices()
        .primitive("mode", json!(5))
        .decode()
        .unwrap();
    assert_eq!(strip.parts[0].mesh.normals, [Vec3::Z; 4]);
}

#[test]
fn parts_follow_the_nodes_with_parents_first() {
    let node = |x: f32| json!({"mesh": 0, "translation": [x, 0, 0]});
    let sample = Sample::square().with("/nodes", json!([node(1.0), node(2.0), node(10.0)]));
    let model = sample
        .with("/nodes/2/children", json!([0, 1]))
        .decode()
        .unwrap();
    let places: Vec<f32> = model
        .parts
        .iter()
        .map(|part| part.transform.translation.x)
        .collect();
    assert_eq!(places, [10.0, 12.0, 11.0]);
}

#[test]
fn materials_and_their_attributes() {
    let placement =
        json!({"scale": [2, 2], "offset": [0, 1], "rotation": std::f32::consts::FRAC_PI_2});
    let slot =
        json!({"index": 0, "texCoord": 1, "extensions": {"KHR_texture_transform": placement}});
    let material = json!({"name": "leaf", "alphaMode": "MASK", "doubleSided": true, "emissiveTexture": {"index": 1, "texCoord": 1, "extensions": slot["extensions"]},
        "extensions": {"KHR_materials_unlit": {},
            "KHR_materials_pbrSpecularGlossiness": {"diffuseFactor": [0.5, 0, 0, 0.25], "diffuseTexture": slot}}});
    let sample = Sample::square()
        .attribute("TEXCOORD_0", "VEC2", F32, &[[0.0_f32; 2]; 4])
        .attribute("TEXCOORD_1", "VEC2", F32, &[[0.5_f32; 2]; 4])
        .attribute("COLOR_0", "VEC3", U8, &[[255_u8, 51, 0]; 4])
        .primitive("material", json!(0))
        .with("/materials", json!([material]))
        .with("/samplers", json!([{"wrapS": 33071}]))
        .with("/textures", json!([{"sampler": 0, "extensions": {"EXT_texture_webp": {"source": 0}}}, {"source": 1}]))
        .with("/images", json!([{"uri": "maps/a%20b #2.webp"}, {"uri": "data:image/png;base64,aW1hZ2U="}]));
    let part = sample.decode().unwrap().parts.remove(0);
    assert_eq!(
        (part.mesh.uvs[0], part.mesh.colors[0]),
        (Vec2::splat(0.5), Vec4::new(1.0, 0.2, 0.0, 1.0))
    );
    let material = part.material;
    assert_eq!(
        (material.albedo.x, material.opacity, material.metallic),
        (0.5, 0.25, 0.0)
    );
    assert_eq!(
        (material.unlit, material.cull, material.map_alpha),
        (true, Cull::None, MapAlpha::Mask(0.5))
    );
    assert!(
        material
            .uv_transform
            .transform_point2(Vec2::X)
            .abs_diff_eq(vec2(0.0, -1.0), 1e-5)
    );
    assert_eq!(
        candidates(&material.albedo_map),
        ["atp:/maps/a%20b%20%232.webp"]
    );
    let map = material.albedo_map.unwrap();
    assert_eq!(
        (&*map.name, map.sampler.wrap),
        ("a b #2.webp", [Wrap::Clamp, Wrap::Repeat])
    );
    let embedded = TextureSource::Embedded(
        "atp:/m.glb#image1".parse().unwrap(),
        b"image".to_vec().into(),
    );
    assert_eq!(material.emissive_map.unwrap().source, embedded);
    let elsewhere = sample.with("/materials/0/emissiveTexture/texCoord", json!(0));
    let part = elsewhere.decode().unwrap().parts.remove(0);
    assert!(part.material.emissive_map.unwrap().is_on_second_uvs);
}

#[test]
fn a_mirrored_skin_still_faces_outwards() {
    let mirrored = skinned().with("/nodes/1/scale", json!([-1, 1, 1]));
    assert_eq!(
        mirrored.decode().unwrap().parts[0].mesh.normals,
        [Vec3::Z; 4]
    );
}

#[test]
fn a_toon_material_is_lit_though_it_is_marked_unlit_for_other_viewers() {
    let toon = json!({"shadeColorFactor": [0, 0, 1], "shadingToonyFactor": 0.5, "shadingShiftFactor": -0.25});
    let extensions = json!({"VRMC_materials_mtoon": toon, "KHR_materials_unlit": {}});
    let sample = Sample::square()
        .primitive("material", json!(0))
        .with("/materials", json!([{"extensions": extensions}]));
    let material = sample.decode().unwrap().parts.remove(0).material;
    let toon = material.toon.unwrap();
    assert_eq!((material.unlit, toon.shade), (false, Vec3::Z));
    assert_eq!(
        [-0.25, 0.25, 0.75].map(|facing| toon.lit_share(facing)),
        [0.0, 0.5, 1.0]
    );
}
