//! Small worlds, seen from the origin along -Z.

use serde_json::{Value as Json, json};

use super::{Home, Snapshot, id};

pub const BLACK: [u8; 3] = [0; 3];
pub const WHITE: [u8; 3] = [255; 3];
pub const RED: [u8; 3] = [255, 0, 0];
pub const GREEN: [u8; 3] = [0, 255, 0];
pub const BLUE: [u8; 3] = [0, 0, 255];

/// Against black.
pub fn draw(entities: Json) -> Snapshot {
    let home = Home::new();
    home.snapshot(&home.world(entities), &["--eye", "0,0,0", "--no-sky"])
}

pub fn with(mut entity: Json, more: Json) -> Json {
    entity
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    entity
}

/// An unlit red square, one metre wide and one metre ahead.
pub fn card(more: Json) -> Json {
    with(
        json!({"type": "Box", "unlit": true, "color": RED, "position": [0, 0, -1], "dimensions": [1, 1, 0]}),
        more,
    )
}

/// A zone round the origin with no key light and no ambient light.
pub fn darkness(more: Json) -> Json {
    with(
        json!({"type": "Zone", "dimensions": [1000, 1000, 1000], "keyLightMode": "disabled", "ambientLightMode": "disabled"}),
        more,
    )
}

/// A script that prints `label` and the value of a JavaScript expression, whenever that changes. `id` is its entity.
pub fn watch(label: &str, expression: &str) -> String {
    format!(
        "(function () {{ this.preload = function (id) {{ var last; Script.setInterval(function () {{ \
         var value = String({expression}); if (value !== last) print('{label} ' + value); last = value; }}, 100); }}; }})"
    )
}

/// An expression for `watch`: the sorted names of the entities near the origin.
pub const NAMES: &str = "Entities.findEntities(Vec3.ZERO, 10).map(id => Entities.getEntityProperties(id).name).filter(Boolean).sort().join(' ')";

/// An unseen floor 40 m wide, with its top at the origin.
pub fn ground() -> Json {
    json!({"id": super::id(90), "type": "Box", "visible": false, "locked": true, "position": [0, -0.5, 0], "dimensions": [40, 1, 40]})
}

/// An entity, which gets the ID of this number, and a Material that restyles it.
pub fn styled(number: u32, entity: Json, material: Json) -> [Json; 2] {
    let data = json!({"materials": material}).to_string();
    [
        with(entity, json!({"id": id(number)})),
        json!({"type": "Material", "parentID": id(number), "priority": 1, "materialURL": "materialData", "materialData": data}),
    ]
}
