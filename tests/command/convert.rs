//! `planetfall convert`: what it keeps, and what it says that it drops.

use gltf::{Gltf, image::Source, material::AlphaMode};
use serde_json::{Value as Json, json};

use crate::support::*;

const TRIANGLE_OBJ: &str =
    "mtllib m.mtl\nusemtl a\nv 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nf 1/1 2/1 3/1\n";

/// What the warning lists, if there is one.
fn dropped(home: &Home, model: &str) -> Option<String> {
    let stderr = home
        .run(&["convert", model, "-o", "out.glb"])
        .succeeded()
        .stderr;
    let (_, list) = stderr.split_once("the GLB leaves out this model's ")?;
    Some(list.trim().into())
}

fn triangle_gltf(home: &Home, more: Json) -> String {
    home.write(
        "m.bin",
        bytemuck::cast_slice(&[0_f32, 0., 0., 1., 0., 0., 0., 1., 0.]),
    );
    let plain = json!({
        "asset": {"version": "2.0"},
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "material": 0}]}],
        "materials": [{}],
        "buffers": [{"uri": "m.bin", "byteLength": 36}],
        "bufferViews": [{"buffer": 0, "byteLength": 36}],
        "accessors": [{"bufferView": 0, "componentType": 5126, "type": "VEC3", "count": 3}],
    });
    home.write("m.gltf", with(plain, more).to_string())
}

fn triangle_fbx(home: &Home, objects: &str, connections: &str) -> String {
    let text = format!(
        r#"; FBX 7.4.0 project file
FBXHeaderExtension: {{ FBXVersion: 7400 }}
Objects: {{
  Geometry: 9, "Geometry::", "Mesh" {{
    Vertices: *9 {{ a: 0,0,0,100,0,0,0,100,0 }}
    PolygonVertexIndex: *3 {{ a: 0,1,-3 }}
  }}
  Model: 1, "Model::one", "Mesh" {{ }}
  AnimationStack: 2, "AnimStack::Take 001", "" {{ }}
  {objects}
}}
Connections: {{
  C: "OO",1,0
  C: "OO",9,1
  {connections}
}}
"#
    );
    home.write("m.fbx", text)
}

#[test]
fn materials_and_maps_are_kept_in_a_valid_file() {
    let home = Home::new();
    for name in ["color.png", "glow.tga"] {
        image::RgbImage::new(2, 2).save(home.path(name)).unwrap();
    }
    home.write(
        "m.mtl",
        "newmtl a\nKd 1 0 0\nd 0.5\nmap_Kd color.png\nmap_Ke glow.tga",
    );
    assert_eq!(dropped(&home, &home.write("m.obj", TRIANGLE_OBJ)), None);

    let file = Gltf::from_slice(&std::fs::read(home.path("out.glb")).unwrap()).unwrap();
    let material = file.materials().next().unwrap();
    let physical = material.pbr_metallic_roughness();
    assert_eq!(physical.base_color_factor(), [1.0, 0.0, 0.0, 0.5]);
    assert_eq!(material.alpha_mode(), AlphaMode::Blend);
    let [color, glow] = [physical.base_color_texture(), material.emissive_texture()]
        .map(|map| map.unwrap().texture().source().unwrap().source());
    assert!(matches!(
        color,
        Source::Uri {
            uri: "color.png",
            ..
        }
    ));
    assert!(matches!(
        glow,
        Source::View {
            mime_type: "image/png",
            ..
        }
    ));
    validate(&[home.path("out.glb")]);
}

#[test]
fn a_gltf_is_warned_of_for_just_what_it_has() {
    let home = Home::new();
    assert_eq!(dropped(&home, &triangle_gltf(&home, json!({}))), None);
    let rigged =
        json!({"attributes": {"POSITION": 0, "JOINTS_0": 0, "WEIGHTS_0": 0}, "targets": [{}]});
    let unwrapped = json!({"attributes": {"POSITION": 0, "TEXCOORD_1": 0}});
    let lights = json!({"KHR_lights_punctual": {"lights": [{}]}});
    let glossy =
        json!({"normalTexture": {"index": 0}, "pbrMetallicRoughness": {"roughnessFactor": 0.2}});
    let glowing = json!({"extensions": {"KHR_materials_unlit": {}}, "emissiveFactor": [2, 0, 0]});
    for (more, expected) in [
        (
            json!({"meshes": [{"primitives": [rigged]}]}),
            "skin, blend shapes",
        ),
        (
            json!({"meshes": [{"primitives": [unwrapped, {"mode": 1}]}]}),
            "points and lines, extra UV sets",
        ),
        (json!({"animations": [{}]}), "animation"),
        (
            json!({"cameras": [{}], "extensions": lights}),
            "cameras, lights",
        ),
        (
            json!({"materials": [glossy]}),
            "roughness, maps other than colour and emission",
        ),
        (
            json!({"materials": [glowing]}),
            "unlit shading, emission above 1",
        ),
    ] {
        assert_eq!(
            dropped(&home, &triangle_gltf(&home, more)).unwrap(),
            expected
        );
    }
}

#[test]
fn an_fbx_an_fst_and_an_obj_are_warned_of_too() {
    let home = Home::new();
    assert_eq!(dropped(&home, &triangle_fbx(&home, "", "")), None);
    let objects = r#"Model: 3, "Model::bone", "LimbNode" { }
  Deformer: 4, "Deformer::", "Skin" { }
  Deformer: 5, "SubDeformer::", "Cluster" { }
  AnimationCurve: 6, "AnimCurve::", "" { }"#;
    let connections = "C: \"OO\",3,0\nC: \"OO\",4,9\nC: \"OO\",5,4\nC: \"OO\",3,5";
    let rigged = triangle_fbx(&home, objects, connections);
    assert_eq!(dropped(&home, &rigged).unwrap(), "skin, animation");
    let wrapper = home.write("m.fst", "filename = m.fbx");
    assert_eq!(dropped(&home, &wrapper).unwrap(), "skin, animation");

    home.write("m.mtl", "newmtl a\nmap_Bump n.png\nnewmtl unused\nNs 10");
    let model = home.write("m.obj", format!("{TRIANGLE_OBJ}l 1 2"));
    assert_eq!(
        dropped(&home, &model).unwrap(),
        "points and lines, maps other than colour and emission"
    );
}

#[test]
fn the_help_says_what_is_dropped() {
    for flag in ["-h", "--help"] {
        let help = Home::new().run(&["convert", flag]).succeeded().stdout;
        assert!(help.contains("skin or animation"), "{help}");
    }
}
