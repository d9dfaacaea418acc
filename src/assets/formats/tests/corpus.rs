//! Real files from Overte worlds.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use glam::Vec3;
use url::Url;

use super::{assert_sound, triangles};
use crate::{
    assets::{
        file::File,
        formats::{decode_image, decode_model, embedded_texture},
    },
    model::{Model, TextureSource},
};

fn read(url: &Url) -> Result<File> {
    let path = url
        .to_file_path()
        .map_err(|()| anyhow!("tests stay off the network"))?;
    Ok(File {
        url: url.clone(),
        bytes: std::fs::read(path)?.into(),
    })
}

fn open(path: &Path) -> File {
    read(&Url::from_file_path(path.canonicalize().unwrap()).unwrap()).unwrap()
}

fn model(path: &Path) -> Model {
    decode_model(&open(path), &read)
        .inspect(assert_sound)
        .unwrap_or_else(|error| panic!("{path:?}: {error:#}"))
}

fn files(folder: &Path, endings: &[&str]) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let found = paths.flat_map(|path| {
        if path.is_dir() {
            files(&path, endings)
        } else {
            vec![path]
        }
    });
    found
        .filter(|path| {
            endings
                .iter()
                .any(|ending| path.extension().is_some_and(|own| own == *ending))
        })
        .collect()
}

fn points(model: &Model) -> Vec<Vec3> {
    let parts = model.parts.iter();
    parts
        .flat_map(|part| {
            part.mesh
                .positions
                .iter()
                .map(|point| part.transform.transform_point3(*point))
        })
        .collect()
}

#[test]
fn triangle_counts_match_the_corpus_notes() {
    let Some(shared) = crate::testing::shared() else {
        return;
    };
    for (folder, expected) in [
        ("fbx-embedded", 1051),
        ("fbx-blendshapes", 6471),
        ("fbx-glb-pair", 2880),
        ("fbx-absolute-paths", 296),
        ("fbx-baked-ktx", 11714),
        ("fbx-ascii", 2062),
        ("fbx-pivots", 12),
        ("glb-door", 336),
        ("glb-alpha", 1280),
        ("glb-vertex-colours", 1248),
        ("gltf-external", 4),
        ("gltf-missing-texture", 12),
        ("glb-draco", 12),
        ("gltf-webp", 12),
        ("obj-colours", 1344),
        ("obj-textured", 288),
        ("fst-material-map", 596),
        ("avatar-glb", 4976),
        ("avatar-fst", 1020),
    ] {
        let paths = files(
            &shared.join("corpus/models").join(folder),
            &["fbx", "obj", "glb", "gltf", "fst"],
        );
        assert!(!paths.is_empty());
        for path in paths.iter() {
            assert_eq!(triangles(&model(path)), expected, "{path:?}");
        }
    }
}

#[test]
fn every_model_in_a_world_decodes_and_every_wrapper_restyles() {
    let Some(shared) = crate::testing::shared() else {
        return;
    };
    let worlds = shared.join("corpus/worlds");
    let paths = files(&worlds, &["fbx", "glb"]);
    assert!(paths.len() > 50 && paths.iter().all(|path| triangles(&model(path)) > 0));
    for path in files(&worlds, &["fst"]) {
        assert!(
            model(&path)
                .parts
                .iter()
                .any(|part| !part.layers.is_empty()),
            "{path:?}"
        );
    }
}

#[test]
fn one_scene_in_several_formats_has_the_same_points() {
    let Some(shared) = crate::testing::shared() else {
        return;
    };
    for pair in [
        [
            "fbx-pivots/maya_pivots_6100_ascii.fbx",
            "fbx-pivots/maya_pivots.obj",
        ],
        [
            "fbx-pivots/maya_pivots_7500_binary.fbx",
            "fbx-pivots/maya_pivots.obj",
        ],
        [
            "fbx-glb-pair/testTextures.fbx",
            "fbx-glb-pair/testTextures.glb",
        ],
    ] {
        let [fbx, other] = pair.map(|path| model(&shared.join("corpus/models").join(path)));
        let tolerance = 1e-4 * other.min.distance(other.max);
        assert!(
            fbx.min.abs_diff_eq(other.min, tolerance) && fbx.max.abs_diff_eq(other.max, tolerance)
        );
        let others = points(&other);
        assert!(points(&fbx).iter().all(|point| {
            others
                .iter()
                .any(|other| other.abs_diff_eq(*point, tolerance))
        }));
    }
}

#[test]
fn the_textures_that_models_name_decode() {
    let Some(shared) = crate::testing::shared() else {
        return;
    };
    let models = shared.join("corpus/models");
    for path in [
        "fbx-embedded/Rice Ball.fbx",
        "fbx-baked-ktx/shortbow-button.baked.fbx",
        "fbx-ascii/xylophoneFrameWithWave.fbx",
        "gltf-webp/box-textured-separate.gltf",
        "obj-textured/275_Candy Cane.obj",
    ] {
        let map = model(&models.join(path))
            .parts
            .into_iter()
            .find_map(|part| part.material.albedo_map);
        let file = match map.unwrap().source {
            TextureSource::Files(urls) => read(&urls[0]).unwrap(),
            TextureSource::Embedded(url, bytes) => File { url, bytes },
            TextureSource::Entity(_) => unreachable!(),
        };
        decode_image(&file, &read).unwrap_or_else(|error| panic!("{path}: {error:#}"));
    }
    let by_name = embedded_texture(
        &open(&models.join("fbx-embedded/Rice Ball.fbx")),
        "riceBall_face.png",
    );
    assert!(by_name.unwrap().starts_with(b"\x89PNG"));
}

#[test]
fn the_rarer_images_in_worlds_decode() {
    let Some(shared) = crate::testing::shared() else {
        return;
    };
    for path in files(&shared.join("corpus/worlds"), &["svg", "tga"]) {
        let image =
            decode_image(&open(&path), &read).unwrap_or_else(|error| panic!("{path:?}: {error:#}"));
        assert!(image.as_bytes().iter().any(|byte| *byte != 0), "{path:?}");
    }
}
