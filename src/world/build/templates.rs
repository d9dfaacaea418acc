//! What new entities and new worlds start as.

use std::f64::consts::FRAC_1_SQRT_2;

use serde_json::{Value as Json, json};
use uuid::Uuid;

use crate::entity::{Entity, Value, braced, entity_from_json, prop, tables::Generation};

pub const TEMPLATES: [&str; 9] = [
    "Box",
    "Sphere",
    "Cylinder",
    "Cone",
    "Text",
    "Image",
    "Light",
    "Spotlight",
    "Zone",
];

/// With a new ID. `Model` is one too, though it shows nothing without a URL.
pub fn template(word: &str) -> Option<Entity> {
    let mut names = TEMPLATES.into_iter().chain(["Model"]);
    let name = names.find(|name| name.eq_ignore_ascii_case(word.trim()))?;
    let json = match name {
        "Box" | "Sphere" | "Cylinder" | "Cone" => json!({
            "type": if matches!(name, "Box" | "Sphere") { name } else { "Shape" },
            "shape": name.replace("Box", "Cube"), "dimensions": 0.5, "color": [0, 180, 239],
        }),
        "Text" => {
            json!({"type": name, "text": "Text", "dimensions": [1, 0.3, 0.01], "lineHeight": 0.2, "unlit": true})
        }
        "Image" => json!({"type": name, "dimensions": [1, 1, 0.01], "emissive": true}),
        "Light" => json!({"type": name, "dimensions": 10, "intensity": 5, "falloffRadius": 1}),
        "Spotlight" => json!({
            "type": "Light", "dimensions": 10, "intensity": 10, "falloffRadius": 1, "isSpotlight": true, "cutoff": 40,
            "rotation": [-FRAC_1_SQRT_2, 0, 0, FRAC_1_SQRT_2],
        }),
        "Zone" => json!({"type": name, "dimensions": 10, "shapeType": "box"}),
        _ => json!({"type": name, "dimensions": 1, "shapeType": "static-mesh"}),
    };
    let mut entity = entity_from_json(&json, &mut Vec::new()).ok()?;
    entity.id = Uuid::new_v4();
    // As in Overte's own tools, visitors cannot carry a new thing off.
    Some(entity.with([
        (prop::NAME, Value::Text(name.into())),
        (prop::GRAB_GRABBABLE, Value::Bool(false)),
    ]))
}

/// A floor in daylight.
pub fn new_world() -> Json {
    let vector = |x: f64, y: f64, z: f64| json!({"x": x, "y": y, "z": z});
    let color = |red: u8, green: u8, blue: u8| json!({"red": red, "green": green, "blue": blue});
    json!({
        "Version": Generation::newest().entity_version,
        "Paths": {"/": "/0,0,0/0,0,0,1"},
        "Entities": [
            {
                "id": braced(Uuid::new_v4()), "type": "Box", "name": "Floor", "shape": "Cube", "locked": true,
                "position": vector(0.0, -0.1, 0.0), "dimensions": vector(40.0, 0.2, 40.0), "color": color(150, 155, 150),
                "grab": {"grabbable": false},
            },
            {
                "id": braced(Uuid::new_v4()), "type": "Zone", "name": "Daylight", "shapeType": "box",
                "position": vector(0.0, 5.0, 0.0), "dimensions": vector(1000.0, 1000.0, 1000.0),
                "keyLightMode": "enabled", "keyLight": {"intensity": 0.75, "direction": vector(-0.4, -0.8, -0.45), "castShadows": true},
                "ambientLightMode": "enabled", "ambientLight": {"ambientIntensity": 0.4, "ambientColor": color(240, 245, 255)},
                "skyboxMode": "enabled", "skybox": {"color": color(140, 180, 225)},
            },
        ],
    })
}
