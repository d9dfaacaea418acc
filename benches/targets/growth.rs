//! What arriving costs, with shadows, when a world has ten times as much of something.

use serde_json::{Value as Json, json};

use crate::{
    Target,
    cost::Visit,
    print_ratio,
    scale::shapes,
    support::*,
    worlds::{self, SPAN, on_a_floor},
};

fn print_growth(what: &str, smaller: usize, build: impl Fn(usize) -> Vec<Json>) {
    let costs = [smaller * 10, smaller].map(|count| {
        let mut session = Session::start("0.52", false);
        let entities = build(count).into_iter().chain([worlds::zone()]);
        let world = session.home.world(entities.collect());
        let visit = Visit::arrive(&mut session, &world);
        let cpu = visit.arriving.cpu;
        visit.leave();
        cpu
    });
    print_ratio(what, costs, "CPU s", Target::AtMost(10.0));
}

pub fn of_shapes() {
    print_growth("Shapes within 200 m, 100,000 / 10,000", 10_000, |count| {
        on_a_floor(200.0, shapes(count))
    });
}

pub fn of_lamps() {
    print_growth("Coloured lamps over 500 boxes, 2,000 / 200", 200, |count| {
        let mut random = fastrand::Rng::with_seed(3);
        let boxes = vec![json!({"type": "Box", "dimensions": [1.2, 1.2, 1.2]}); 500];
        let lamps = (0..count).map(|_| {
            let color = [(); 3].map(|()| random.u8(..));
            lamplight(json!({"position": [0, 2.5, 0], "dimensions": [10, 10, 10], "intensity": 2, "color": color}))
        });
        on_a_floor(SPAN, boxes.into_iter().chain(lamps))
    });
}

pub fn of_materials() {
    print_growth("Materials on one parent, 10,000 / 1,000", 1000, |count| {
        let mut random = fastrand::Rng::with_seed(4);
        let parent = plain_wall();
        let materials = (0..count as u32).map(|number| {
            let data = json!({"materials": {"albedo": ([(); 3].map(|()| random.f32()))}});
            json!({
                "id": id(100 + number), "type": "Material", "parentID": parent["id"], "priority": random.u16(1..),
                "materialURL": "materialData", "materialData": data,
            })
        });
        materials.chain([parent.clone()]).collect()
    });
}
