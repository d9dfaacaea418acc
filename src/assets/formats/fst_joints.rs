//! What an FST says of its model's joints: the names that Overte knows them by, and turns of their axes.

use glam::{Affine3A, Quat, Vec4};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{fst::Lines, parts::PartList};

pub fn apply(lines: &Lines<'_>, parts: &mut PartList) {
    let is_bone = bones(parts);
    let in_file = FxHashSet::from_iter(parts.skeleton.joints.iter().map(|joint| &*joint.name));
    let names = by_joint(
        lines.pairs("jointMap").map(|(new, old)| (old, new)),
        &in_file,
    );
    let older = Vec::from_iter(lines.pairs("jointRotationOffset"));
    let newer = by_joint(lines.pairs("jointRotationOffset2"), &in_file);
    // The newer key goes by the names in the model file.
    if newer.is_empty() {
        rename(&names, parts, &is_bone);
        turn(&older, parts, &is_bone);
    } else {
        turn(
            if older.is_empty() { &newer } else { &older },
            parts,
            &is_bone,
        );
        rename(&names, parts, &is_bone);
    }
}

/// Unity calls a bone "spine 1" if a mesh is called "spine". Such entries come last, to outweigh the mesh's.
fn by_joint<'a>(
    entries: impl Iterator<Item = (&'a str, &'a str)>,
    in_file: &FxHashSet<&str>,
) -> Vec<(&'a str, &'a str)> {
    let (mut known, unknown): (Vec<_>, Vec<_>) =
        entries.partition(|(name, _)| in_file.contains(name));
    known.extend(
        unknown
            .into_iter()
            .filter_map(|(name, value)| Some((name.strip_suffix(" 1")?, value))),
    );
    known
}

/// For each joint, whether it is more than a mesh's own node.
fn bones(parts: &PartList) -> Vec<bool> {
    let mut is_bone = vec![true; parts.skeleton.joints.len()];
    for joint in &parts.mesh_joints {
        is_bone[*joint] = false;
    }
    is_bone
}

fn rename(names: &[(&str, &str)], parts: &mut PartList, is_bone: &[bool]) {
    let new_names = FxHashMap::from_iter(names.iter().copied());
    let joints = &mut parts.skeleton.joints;
    for joint in joints.iter_mut() {
        if let Some(new) = new_names.get(joint.name.as_str()) {
            joint.name = (*new).into();
        }
    }
    let bones = joints.iter().zip(is_bone).filter(|(_, is_bone)| **is_bone);
    let taken = FxHashSet::from_iter(bones.map(|(joint, _)| joint.name.clone()));
    for (joint, is_bone) in joints.iter_mut().zip(is_bone) {
        if !is_bone && !joint.name.is_empty() && taken.contains(&joint.name) {
            joint.name += "_mesh";
        }
    }
}

/// As in `(0, 0.7071, 0, 0.7071)`.
fn rotation(text: &str) -> Option<Quat> {
    let numbers = text.trim_matches(['(', ')']).split(',');
    let numbers: Option<Vec<f32>> = numbers.map(|number| number.trim().parse().ok()).collect();
    let rotation = Vec4::from_array(numbers?.try_into().ok()?).try_normalize()?;
    Some(Quat::from_vec4(rotation))
}

/// Turns each joint's axes, and leaves every joint and vertex where it is.
fn turn(offsets: &[(&str, &str)], parts: &mut PartList, is_bone: &[bool]) {
    let mut by_name = FxHashMap::default();
    let mut unreadable = None;
    for (name, text) in offsets {
        match rotation(text) {
            Some(offset) => _ = by_name.insert(*name, offset),
            None => unreadable = unreadable.or(Some(name)),
        }
    }
    parts.omissions.extend(unreadable.map(|name| {
        format!(
            "the jointRotationOffset of \"{name}\" is left out: it is not of the form (x, y, z, w)"
        )
    }));
    if by_name.is_empty() {
        return;
    }
    let skeleton = &mut parts.skeleton;
    let before = skeleton.at_rest();
    let mut turns = Vec::<Quat>::new();
    let mut after = Vec::<Affine3A>::new();
    for (index, joint) in skeleton.joints.iter_mut().enumerate() {
        let own = is_bone[index]
            .then(|| by_name.remove(joint.name.as_str()))
            .flatten()
            .unwrap_or_default();
        let parent = joint.parent.filter(|parent| *parent < index);
        let above = parent.map_or(skeleton.root, |parent| after[parent]);
        let rest = &mut joint.rest;
        rest.rotation = (parent
            .map_or(Quat::IDENTITY, |parent| turns[parent])
            .inverse()
            * rest.rotation
            * own)
            .normalize();
        let translation = above
            .inverse()
            .transform_point3(before[index].translation.into());
        if translation.is_finite() {
            rest.translation = translation;
        }
        turns.push(own);
        after.push(
            above
                * Affine3A::from_scale_rotation_translation(
                    rest.scale,
                    rest.rotation,
                    rest.translation,
                ),
        );
    }
    for bone in parts.parts.iter_mut().flat_map(|part| &mut part.bones) {
        let bind = after[bone.joint].inverse() * before[bone.joint] * bone.bind;
        if bind.is_finite() {
            bone.bind = bind;
        }
    }
}

#[cfg(test)]
mod tests {
    use glam::Vec3;
    use serde_json::json;

    use super::*;
    use crate::{
        assets::formats::{gltf::tests::sample::Sample, tests::decode_first},
        model::Model,
    };

    const QUARTER: &str = "(0, 7.071068E-01, 0, 0.7071068)";

    /// A mesh called "upper arm", then a bone of that name with a hand, which carries a second mesh.
    fn arm(lines: &str) -> Model {
        let nodes = json!([
            {"name": "upper arm", "mesh": 0},
            {"name": "upper arm", "translation": [0, 1, 0], "scale": [1, 2, 3], "children": [2]},
            {"name": "hand", "translation": [1, 0, 0], "mesh": 0},
        ]);
        let fst = format!("filename = m.glb\njointMap = LeftArm = upper arm\n{lines}");
        decode_first(&[
            ("a.fst", fst.into_bytes()),
            ("m.glb", Sample::square().with("/nodes", nodes).glb()),
        ])
        .unwrap()
    }

    #[test]
    fn joints_are_renamed_and_a_bone_is_meant_before_a_mesh() {
        let skeleton = arm("").skeleton;
        let names = Vec::from_iter(skeleton.joints.iter().map(|joint| &joint.name));
        assert_eq!(names, ["LeftArm_mesh", "LeftArm", "hand"]);
    }

    #[test]
    fn an_offset_turns_one_joints_axes_and_moves_nothing() {
        for (line, angle) in [
            ("jointRotationOffset = LeftArm", 90.0),
            ("jointRotationOffset2 = upper arm", 90.0),
            ("jointRotationOffset = upper arm", 0.0),
            ("jointRotationOffset2 = LeftArm", 0.0),
        ] {
            let model = arm(&format!("{line} = {QUARTER}"));
            let expected =
                [0.0_f32, angle, 0.0].map(|angle| Quat::from_rotation_y(angle.to_radians()));
            let mut rotations = model.skeleton.rest_rotations().into_iter().zip(expected);
            assert!(
                rotations.all(|(seen, expected)| seen.abs_diff_eq(expected, 1e-5)),
                "{line}"
            );
            let rest = model.skeleton.at_rest();
            assert!(Vec3::from(rest[2].translation).abs_diff_eq(Vec3::new(1.0, 1.0, 0.0), 1e-5));
            for part in &model.parts {
                let bone = part.bones[0];
                assert!(
                    (rest[bone.joint] * bone.bind).abs_diff_eq(part.transform, 1e-5),
                    "{line}"
                );
            }
        }
    }

    #[test]
    fn the_number_that_unity_gives_a_bone_with_a_meshs_name_is_understood() {
        let skeleton = arm(&format!(
            "jointMap = Hips = upper arm 1\njointRotationOffset2 = upper arm 1 = {QUARTER}\n\
             jointRotationOffset2 = upper arm = (1, 0, 0, 0)"
        ))
        .skeleton;
        assert_eq!(skeleton.find("Hips"), Some(1));
        assert!(skeleton.rest_rotations()[1].abs_diff_eq(rotation(QUARTER).unwrap(), 1e-5));
    }

    #[test]
    fn an_offset_that_is_no_rotation_is_named() {
        for bad in ["(0, 0, 0, 0)", "(nan, 0, 0, 1)", "(0, 0,7, 0, 0,7)", "up"] {
            let model = arm(&format!("jointRotationOffset = LeftArm = {bad}"));
            assert!(
                model.omissions[0].contains("\"LeftArm\" is left out"),
                "{bad}"
            );
            assert_eq!(model.skeleton.rest_rotations(), [Quat::IDENTITY; 3]);
        }
    }
}
