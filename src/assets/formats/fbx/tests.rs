use glam::{Vec3, vec2, vec3};

use crate::{
    assets::formats::{
        embedded_texture,
        tests::{candidates, decode_first, file, message},
    },
    model::{MapAlpha, Material, Model, TextureSource},
};

/// Mesh 9 is a triangle. Mesh 10 is a quad with material "b" and then a triangle with "a".
pub fn text_file(settings: &str, properties_of_b: &str, connections: &str) -> String {
    format!(
        r#"; FBX 7.4.0 project file
FBXHeaderExtension: {{ FBXVersion: 7400 }}
GlobalSettings: {{ Properties70: {{ {settings} }} }}
Objects: {{
  Geometry: 9, "Geometry::", "Mesh" {{
    Vertices: *9 {{ a: 0,0,0,100,0,0,0,100,0 }}
    PolygonVertexIndex: *3 {{ a: 0,1,-3 }}
  }}
  Geometry: 10, "Geometry::", "Mesh" {{
    Vertices: *12 {{ a: 0,0,0,100,0,0,100,100,0,0,100,0 }}
    PolygonVertexIndex: *7 {{ a: 0,1,2,-4,0,1,-3 }}
    LayerElementUV: 0 {{
      MappingInformationType: "ByVertice"
      ReferenceInformationType: "Direct"
      UV: *8 {{ a: 0,0.25,1,0,1,1,0,1 }}
    }}
    LayerElementMaterial: 0 {{
      MappingInformationType: "ByPolygon"
      ReferenceInformationType: "IndexToDirect"
      Materials: *2 {{ a: 1,0 }}
    }}
  }}
  Model: 1, "Model::one", "Mesh" {{ }}
  Model: 2, "Model::two", "Mesh" {{
    Properties70: {{
      P: "Lcl Scaling", "Lcl Scaling", "", "A",2,2,2
      P: "GeometricTranslation", "Vector3D", "Vector", "",0,0,150
    }}
  }}
  Material: 20, "Material::space:a", "" {{ }}
  Material: 21, "Material::b", "" {{ Properties70: {{ {properties_of_b} }} }}
  Texture: 30, "Texture::file1", "" {{
    Properties70: {{ P: "Scaling", "Vector", "", "A",2,3,1 }}
    RelativeFilename: "maps\wood #1.png"
  }}
  Texture: 31, "Texture::file2", "" {{ RelativeFilename: "C:\art\in side.png" }}
  Video: 40, "Video::v", "Clip" {{
    RelativeFilename: "C:\art\in side.png"
    Content: , "aW1hZ2U="
  }}
}}
Connections: {{
  C: "OO",1,0
  C: "OO",2,0
  C: "OO",9,1
  C: "OO",10,2
  C: "OO",20,2
  C: "OO",21,2
  C: "OO",40,31
  {connections}
}}
"#
    )
}

fn decode_text(settings: &str, properties: &str, connections: &str) -> Model {
    decode_first(&[("m.fbx", text_file(settings, properties, connections))]).unwrap()
}

fn material(properties: &[(&str, &str)], bindings: &[(u32, &str)]) -> Material {
    let property =
        |(name, value): &(&str, &str)| format!("P: \"{name}\", \"\", \"\", \"A\",{value}\n");
    let binding = |(texture, name): &(u32, &str)| format!("C: \"OP\",{texture},21, \"{name}\"\n");
    let properties: String = properties.iter().map(property).collect();
    decode_text(
        "",
        &properties,
        &bindings.iter().map(binding).collect::<String>(),
    )
    .parts
    .remove(0)
    .material
}

fn names(model: &Model) -> Vec<&str> {
    model
        .parts
        .iter()
        .map(|part| part.material.name.as_str())
        .collect()
}

#[test]
fn parts_come_by_id_as_text_and_then_by_first_use() {
    let model = decode_text("", "", "");
    assert_eq!(names(&model), ["b", "a", ""]);
    let quad = &model.parts[0].mesh;
    assert_eq!(
        (quad.positions.len(), quad.indices.len(), quad.normals[0]),
        (4, 6, Vec3::Z)
    );
    assert!(quad.uvs.contains(&vec2(0.0, 0.75)));
    assert!(
        model.max.abs_diff_eq(vec3(2.0, 2.0, 3.0), 1e-5),
        "{}",
        model.max
    );
}

#[test]
fn a_shared_mesh_is_drawn_at_its_last_node_only() {
    let model = decode_text("", "", "C: \"OO\",9,2");
    assert_eq!(model.parts.len(), 3);
    assert_eq!(model.parts[2].transform, model.parts[0].transform);
}

#[test]
fn units_and_z_up_are_converted() {
    let settings = "P: \"UpAxis\", \"int\", \"Integer\", \"\",2\n\
        P: \"UnitScaleFactor\", \"double\", \"Number\", \"\",10";
    let model = decode_text(settings, "", "");
    assert!(
        model.min.abs_diff_eq(vec3(0.0, 0.0, -20.0), 1e-4),
        "{}",
        model.min
    );
    assert!(
        model.max.abs_diff_eq(vec3(20.0, 30.0, 0.0), 1e-4),
        "{}",
        model.max
    );
}

#[test]
fn colours_follow_overte() {
    let properties = [
        ("DiffuseColor", "1,0,0"),
        ("DiffuseFactor", "0.5"),
        ("SpecularColor", "0.1,0.25,0"),
        ("EmissiveColor", "1,1,1"),
        ("Opacity", "0"),
    ];
    let phong = material(&properties, &[]);
    assert!(phong.albedo.abs_diff_eq(vec3(0.214, 0.0, 0.0), 1e-3));
    assert_eq!(
        (phong.metallic, phong.emissive, phong.opacity),
        (0.25, Vec3::ZERO, 1.0)
    );
    let physical = material(
        &[("ReflectionFactor", "0.75"), ("Opacity", "0.5")],
        &[(30, "DiffuseColor")],
    );
    assert_eq!(
        (physical.metallic, physical.opacity, physical.map_alpha),
        (0.75, 0.5, MapAlpha::Automatic)
    );
}

#[test]
fn textures_are_named_or_embedded() {
    let textured = material(&[], &[(30, "DiffuseColor"), (31, "EmissiveColor")]);
    assert_eq!(
        candidates(&textured.albedo_map),
        ["atp:/wood%20%231.png", "atp:/maps/wood%20%231.png"]
    );
    assert_eq!(
        (&*textured.albedo_map.unwrap().name, textured.map_alpha),
        ("file1", MapAlpha::Ignored)
    );
    assert_eq!(
        textured.uv_transform.transform_point2(vec2(1.0, 0.0)),
        vec2(2.0, -2.0)
    );
    assert!(
        matches!(textured.emissive_map.unwrap().source, TextureSource::Embedded(_, bytes) if *bytes == b"image")
    );
    assert_eq!(textured.emissive, Vec3::ONE);
    let cut_out = material(&[], &[(30, "DiffuseColor"), (30, "TransparentColor")]);
    assert_eq!(cut_out.map_alpha, MapAlpha::Automatic);

    let model = file("m.fbx", text_file("", "", ""));
    assert_eq!(
        embedded_texture(&model, "m.fbm/In%20Side.png").unwrap(),
        b"image"
    );
    assert_eq!(
        message(embedded_texture(&model, "x.png")),
        "it holds no texture named \"x.png\""
    );
}
