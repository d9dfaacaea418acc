//! Brings entities saved by older versions up to today's properties.
//!
//! A hand-written file often has no version, which counts as the oldest. So a conversion never
//! overrides a newer property that the entity already has.

use serde_json::{Map, Value as Json, json};

type Object = Map<String, Json>;

const ZONE_LIGHT_MODES: u32 = 82;
const MATERIAL_DATA: u32 = 87;
const CLONE_PROPERTIES: u32 = 88;
const PARTICLE_SPREADS: u32 = 91;
const GRAB_PROPERTIES: u32 = 94;
const BILLBOARD_ROTATION: u32 = 132;
const SMOOTH_FRAMES: u32 = 138;

/// Each old name with today's.
pub const RENAMED: [(&str, &str); 7] = [
    ("collisionsWillMove", "dynamic"),
    ("ignoreForCollisions", "collisionless"),
    ("animationURL", "animation.url"),
    ("keyLight.ambientURL", "ambientLight.ambientURL"),
    ("keyLight.ambientIntensity", "ambientLight.ambientIntensity"),
    ("localPosition", "position"),
    ("localRotation", "rotation"),
];
const CLONE_KEYS: [&str; 5] = [
    "cloneable",
    "cloneLifetime",
    "cloneLimit",
    "cloneDynamic",
    "cloneAvatarEntity",
];
const GRAB_KEYS: [(&str, &str); 4] = [
    ("grabbable", "grab.grabbable"),
    ("kinematic", "grab.grabKinematic"),
    ("wantsTrigger", "grab.triggerable"),
    ("triggerable", "grab.triggerable"),
];

pub fn upgrade(json: &mut Json, version: u32) {
    let kind = json["type"].as_str().unwrap_or_default().to_owned();
    let Some(entity) = json.as_object_mut() else {
        return;
    };
    for (old, new) in RENAMED {
        fill(entity, new, get(entity, old).cloned());
    }
    if version < GRAB_PROPERTIES {
        upgrade_user_data(entity, &kind, version);
    }
    match &*kind {
        "Zone" if version < ZONE_LIGHT_MODES => upgrade_zone(entity),
        // They had no effect then, so old files hold values that nobody chose.
        "ParticleEffect" if (1..PARTICLE_SPREADS).contains(&version) => {
            entity.retain(|key, _| {
                !["radiusSpread", "alphaSpread", "colorSpread"].contains(&key.as_str())
            });
        }
        "Text" | "Image" => {
            let mode = [("isFacingAvatar", "full"), ("faceCamera", "yaw")]
                .into_iter()
                .find(|(old, _)| is_set(get(entity, old)));
            fill(entity, "billboardMode", mode.map(|(_, mode)| json!(mode)));
        }
        "Model" if version < SMOOTH_FRAMES => {
            fill(entity, "animation.smoothFrames", Some(json!(false)))
        }
        _ => {}
    }
    if version < BILLBOARD_ROTATION
        && entity
            .get("billboardMode")
            .is_some_and(|mode| mode != "none")
    {
        entity.remove("rotation");
    }
}

fn upgrade_zone(zone: &mut Object) {
    let url = |path| get(zone, path).filter(|url| *url != "").cloned();
    let shows_sky = zone
        .get("backgroundMode")
        .is_some_and(|mode| mode == "skybox");
    let ambient = url("ambientLight.ambientURL").or_else(|| url("skybox.url"));
    // An empty ambient URL already stands for the sky's.
    fill(
        zone,
        "ambientLightMode",
        ambient.is_some().then(|| json!("enabled")),
    );
    fill(zone, "skyboxMode", shows_sky.then(|| json!("enabled")));
    fill(zone, "keyLightMode", Some(json!("enabled")));
}

fn upgrade_user_data(entity: &mut Object, kind: &str, version: u32) {
    let text = entity
        .get("userData")
        .and_then(Json::as_str)
        .unwrap_or_default();
    let Ok(data) = serde_json::from_str::<Json>(text) else {
        return;
    };
    let grab = |key: &str| data["grabbableKey"].get(key).cloned();
    for (old, new) in GRAB_KEYS {
        fill(entity, new, grab(old));
    }
    let follows = grab("ignoreIK").map(|ignores| json!(is_set(Some(&ignores))));
    fill(entity, "grab.grabFollowsController", follows);

    let joints = data
        .pointer("/wearable/joints")
        .or_else(|| data.pointer("/equipHotspots/0/joints"));
    fill(entity, "grab.equippable", joints.map(|_| json!(true)));
    for (joints, side) in joints
        .into_iter()
        .flat_map(|joints| [(joints, "Left"), (joints, "Right")])
    {
        for (index, part) in ["Position", "Rotation"].into_iter().enumerate() {
            fill(
                entity,
                &format!("grab.equippable{side}{part}"),
                joints[format!("{side}Hand")].get(index).cloned(),
            );
        }
    }
    if version < CLONE_PROPERTIES {
        for key in CLONE_KEYS {
            fill(entity, key, grab(key));
        }
    }
    let in_user_data = entity
        .get("materialURL")
        .and_then(Json::as_str)
        .and_then(|url| url.strip_prefix("userData"));
    if kind == "Material"
        && version < MATERIAL_DATA
        && let Some(suffix) = in_user_data
    {
        entity.insert("materialURL".into(), json!(format!("materialData{suffix}")));
        let moved = ["materialVersion", "materials"]
            .into_iter()
            .filter_map(|key| Some((key, data.get(key)?.clone())));
        fill(
            entity,
            "materialData",
            Some(json!(Json::from_iter(moved).to_string())),
        );
    }
}

fn is_set(flag: Option<&Json>) -> bool {
    flag.is_some_and(|flag| *flag == true || *flag == 1 || *flag == "true")
}

fn get<'a>(entity: &'a Object, path: &str) -> Option<&'a Json> {
    match path.split_once('.') {
        Some((group, member)) => entity.get(group)?.get(member),
        None => entity.get(path),
    }
}

/// Sets a property unless the entity has it.
fn fill(entity: &mut Object, path: &str, value: Option<Json>) {
    let Some(value) = value else { return };
    match path.split_once('.') {
        Some((group, member)) => {
            if let Some(group) = entity
                .entry(group)
                .or_insert_with(|| json!({}))
                .as_object_mut()
            {
                fill(group, member, Some(value));
            }
        }
        None => drop(entity.entry(path).or_insert(value)),
    }
}
