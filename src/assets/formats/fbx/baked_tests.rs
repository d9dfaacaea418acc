//! Files with the habits of Overte's baker, as its `FBXWriter`, `FBXBaker` and `OBJBaker` have them.

use glam::{Vec3, vec2};

use crate::{
    assets::{
        file::File,
        formats::{
            decode_image,
            tests::{candidates, decode_first, draco_triangles, message, reader},
        },
    },
    model::{Model, TextureSource},
};

#[derive(Clone)]
struct Record(&'static str, Vec<Vec<u8>>, Vec<Record>);

fn leaf(name: &'static str, value: Vec<u8>) -> Record {
    Record(name, vec![value], vec![])
}

fn whole(number: i64) -> Vec<u8> {
    [&b"L"[..], &number.to_le_bytes()].concat()
}

fn real(number: f64) -> Vec<u8> {
    [&b"D"[..], &number.to_le_bytes()].concat()
}

fn string(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let bytes = bytes.as_ref();
    [b"S", &(bytes.len() as u32).to_le_bytes()[..], bytes].concat()
}

fn strings(texts: &[&str]) -> Vec<Vec<u8>> {
    texts.iter().map(string).collect()
}

/// With an encoding and a length of 0.
fn array(numbers: &[f64]) -> Vec<u8> {
    let count = (numbers.len() as u32).to_le_bytes();
    [b"d", &count[..], &[0; 8], bytemuck::cast_slice(numbers)].concat()
}

/// A list ends with a nameless record, which has an end offset like any other.
fn write(records: &[Record], file: &mut Vec<u8>) {
    for Record(name, values, children) in records.iter().chain([&Record("", vec![], vec![])]) {
        let start = file.len();
        let header =
            [0, values.len(), values.concat().len()].map(|number| (number as u32).to_le_bytes());
        file.extend(
            [
                header.as_flattened(),
                &[name.len() as u8],
                name.as_bytes(),
                &values.concat(),
            ]
            .concat(),
        );
        if !children.is_empty() {
            write(children, file);
        }
        let end = file.len() as u32;
        file[start..start + 4].copy_from_slice(&end.to_le_bytes());
    }
}

fn file(version: Option<Vec<u8>>, objects: Vec<Record>, links: Vec<Record>) -> Vec<u8> {
    let header = version.map(|version| {
        Record(
            "FBXHeaderExtension",
            vec![],
            vec![leaf("FBXVersion", version)],
        )
    });
    let lists = [
        Record("Objects", vec![], objects),
        Record("Connections", vec![], links),
    ];
    let mut file = [
        &b"Kaydara FBX Binary  \0\x1a\0"[..],
        &7400_u32.to_le_bytes(),
    ]
    .concat();
    write(&Vec::from_iter(header.into_iter().chain(lists)), &mut file);
    file
}

fn object(kind: &'static str, id: i64, name: &str, class: &str, children: Vec<Record>) -> Record {
    Record(
        kind,
        vec![
            whole(id),
            string(format!("{name}\0\x01{kind}")),
            string(class),
        ],
        children,
    )
}

fn link(child: i64, parent: i64) -> Record {
    Record("C", vec![string("OO"), whole(child), whole(parent)], vec![])
}

fn bind_color_map(texture: i64, material: i64) -> Record {
    Record(
        "C",
        vec![
            string("OP"),
            whole(texture),
            whole(material),
            string("DiffuseColor"),
        ],
        vec![],
    )
}

/// Early bakes have no list of materials.
fn draco(bytes: Vec<u8>, materials: Option<Vec<Vec<u8>>>) -> Record {
    let list = materials.map(|ids| {
        vec![
            leaf("FBXDracoMeshVersion", whole(2)),
            Record("MaterialList", ids, vec![]),
        ]
    });
    Record("DracoMesh", vec![string(bytes)], list.unwrap_or_default())
}

fn mesh_with(material: &str) -> Record {
    draco(draco_triangles([0, 0]), Some(strings(&[material])))
}

fn decode(bytes: Vec<u8>) -> Model {
    decode_first(&[("art/m.baked.fbx", bytes)]).unwrap()
}

fn names(model: &Model) -> Vec<&str> {
    model
        .parts
        .iter()
        .map(|part| &*part.material.name)
        .collect()
}

/// Has materials "m0" to "m11", and triangles in slots 10 and 0. Its list reverses the slots.
fn with_twelve_materials(has_list: bool) -> Vec<u8> {
    let list = has_list.then(|| (100..112).rev().map(|id| string(id.to_string())).collect());
    let pose = Record(
        "PoseNode",
        vec![],
        vec![
            leaf("Node", whole(2)),
            leaf("Matrix", array(&glam::DMat4::IDENTITY.to_cols_array())),
        ],
    );
    let mut objects = vec![
        object(
            "Geometry",
            1,
            "",
            "Mesh",
            vec![draco(draco_triangles([10, 0]), list)],
        ),
        object("Model", 2, "node", "Mesh", vec![]),
        object("Pose", 3, "bind", "BindPose", vec![pose]),
    ];
    objects.extend(
        (0..12).map(|number| object("Material", 100 + number, &format!("m{number}"), "", vec![])),
    );
    let links = [link(2, 0), link(1, 2)]
        .into_iter()
        .chain((100..112).map(|id| link(id, 2)));
    file(Some(whole(7400)), objects, links.collect())
}

fn from_obj() -> Vec<u8> {
    let plain = |kind, id, name, children| {
        Record(
            kind,
            vec![whole(id), string(name), string("Mesh")],
            children,
        )
    };
    let objects = vec![
        plain("Geometry", 0, "Geometry", vec![mesh_with("2")]),
        plain("Model", 1, "Model", vec![]),
        plain("Material", 2, "paint", vec![]),
        Record(
            "Texture",
            vec![whole(3), string("texture3")],
            vec![leaf("RelativeFilename", string("wood.ktx"))],
        ),
    ];
    file(
        None,
        objects,
        vec![link(0, 1), link(2, 1), bind_color_map(3, 2)],
    )
}

/// The node is scaled by 2.5, and its one bone holds the first point.
fn from_text() -> Vec<u8> {
    let text = |name, values: &[&str], children| Record(name, strings(values), children);
    let items = |name, items: &[&str]| {
        text(
            name,
            &[&format!("*{}", items.len())],
            vec![text("a", items, vec![])],
        )
    };
    let scaling = text(
        "P",
        &["Lcl Scaling", "Lcl Scaling", "", "A", "2.5", "2.5", "2.5"],
        vec![],
    );
    let bind = [
        "1", "0", "0", "0", "0", "1", "0", "0", "0", "0", "1", "0", "-7.5", "0", "0", "1",
    ];
    let cluster = vec![
        items("Indexes", &["0"]),
        items("Weights", &["1"]),
        items("Transform", &bind),
        items("TransformLink", &bind),
    ];
    let objects = vec![
        text(
            "Geometry",
            &["10", "Geometry::", "Mesh"],
            vec![mesh_with("30")],
        ),
        text(
            "Model",
            &["20", "Model::node", "Mesh"],
            vec![text("Properties70", &[], vec![scaling])],
        ),
        text("Material", &["30", "Material::paint", ""], vec![]),
        text("Deformer", &["40", "Deformer::", "Skin"], vec![]),
        text("Deformer", &["41", "SubDeformer::", "Cluster"], cluster),
        text("Model", &["50", "Model::bone", "LimbNode"], vec![]),
    ];
    let links = [
        ["20", "0"],
        ["10", "20"],
        ["30", "20"],
        ["40", "10"],
        ["41", "40"],
        ["50", "41"],
        ["50", "0"],
    ];
    let links = links.map(|[child, parent]| text("C", &["OO", child, parent], vec![]));
    file(Some(string("7400")), objects, links.into())
}

fn from_fbx_6() -> Vec<u8> {
    let [node, paint] = ["node\0\x01Model", "paint\0\x01Material"];
    let scaling = [
        strings(&["Lcl Scaling", "Lcl Scaling", "A+"]),
        vec![real(2.5); 3],
    ]
    .concat();
    let properties = Record(
        "Properties60",
        vec![],
        vec![Record("Property", scaling, vec![])],
    );
    let objects = vec![
        Record(
            "Model",
            strings(&[node, "Mesh"]),
            vec![properties, mesh_with("paint")],
        ),
        Record("Material", strings(&[paint, ""]), vec![]),
    ];
    let links = [[node, "Scene\0\x01Model"], [paint, node]];
    let links =
        links.map(|[child, parent]| Record("Connect", strings(&["OO", child, parent]), vec![]));
    file(Some(whole(6100)), objects, links.into())
}

pub fn samples() -> Vec<Vec<u8>> {
    vec![
        with_twelve_materials(true),
        from_obj(),
        from_text(),
        from_fbx_6(),
    ]
}

#[test]
fn baked_meshes_find_their_materials() {
    for (has_list, expected) in [(true, ["m1", "m11"]), (false, ["m10", "m0"])] {
        let model = decode(with_twelve_materials(has_list));
        assert_eq!(names(&model), expected);
        assert_eq!(
            model.parts[0].mesh.positions,
            [Vec3::ZERO, Vec3::X, Vec3::Y]
        );
        assert_eq!(model.parts[0].mesh.uvs[0], vec2(0.25, 0.75));
        assert!(model.max.abs_diff_eq(Vec3::splat(0.01), 1e-7));
    }
}

#[test]
fn a_cut_file_is_called_so() {
    let whole = with_twelve_materials(true);
    for length in [300, whole.len() - 40] {
        assert_eq!(
            message(decode_first(&[("m", &whole[..length])])),
            "its FBX data is cut short"
        );
    }
}

#[test]
fn a_baked_obj_has_its_material_and_texture() {
    let model = decode(from_obj());
    assert_eq!(names(&model), ["paint"]);
    assert_eq!(
        candidates(&model.parts[0].material.albedo_map),
        ["atp:/art/wood.ktx"]
    );
}

#[test]
fn bakes_of_text_and_of_fbx_6_keep_their_transforms_and_materials() {
    for model in [from_text(), from_fbx_6()].map(decode) {
        assert_eq!(names(&model), ["paint"]);
        assert!(
            model.max.abs_diff_eq(Vec3::splat(0.025), 1e-7),
            "{}",
            model.max
        );
    }
    assert_eq!(
        decode(from_text()).parts[0].bones[1].bind.translation.x,
        -7.5
    );
}

#[test]
fn an_empty_or_damaged_mesh_does_not_cost_the_others() {
    let with_meshes = |meshes: &[&[u8]]| {
        let mut objects = Vec::new();
        let mut links = Vec::new();
        for (id, bytes) in (1..).zip(meshes) {
            objects.push(object(
                "Geometry",
                id,
                "",
                "Mesh",
                vec![draco(bytes.to_vec(), None)],
            ));
            objects.push(object(
                "Model",
                10 + id,
                &format!("node {id}"),
                "Mesh",
                vec![],
            ));
            links.extend([link(10 + id, 0), link(id, 10 + id)]);
        }
        decode_first(&[("m", file(Some(whole(7400)), objects, links))])
    };
    let good = draco_triangles([0, 0]);
    let model = with_meshes(&[&[], &good[..30], &good]).unwrap();
    assert_eq!((model.parts.len(), model.omissions.len()), (1, 1));
    assert!(
        model.omissions[0]
            .starts_with("the mesh \"node 2\" is left out: its Draco mesh is damaged")
    );
    assert!(message(with_meshes(&[&good[..30]])).starts_with("its Draco mesh is damaged"));
}

#[test]
fn an_embedded_texmeta_file_is_found_by_its_name_and_names_files_beside_the_model() {
    let name = || leaf("RelativeFilename", string("wood.texmeta.json"));
    let content = leaf("Content", string(r#"{"original": "../wood.svg"}"#));
    let objects = vec![
        object("Geometry", 1, "", "Mesh", vec![mesh_with("3")]),
        object("Model", 2, "node", "Mesh", vec![]),
        object("Material", 3, "paint", "", vec![]),
        object("Texture", 4, "wood", "", vec![name()]),
        object("Video", 5, "wood", "Clip", vec![name(), content]),
    ];
    let links = vec![link(2, 0), link(1, 2), link(3, 2), bind_color_map(4, 3)];
    let mut model = decode(file(Some(whole(7400)), objects, links));
    let TextureSource::Embedded(url, bytes) =
        model.parts.remove(0).material.albedo_map.unwrap().source
    else {
        panic!("the texture is not embedded")
    };
    let read = reader(&[(
        "art/wood.svg",
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="2" height="1"/>"#,
    )]);
    assert_eq!(
        decode_image(&File { url, bytes }, &read).unwrap().height(),
        512
    );
}
