use serde_json::{Value as Json, json};

use super::*;
use crate::{
    base::compression::gunzip_if_packed,
    entity::{Value, braced, prop, values_from_json},
    testing::{entity, id},
    world::file::urls::replace_urls,
};

fn document(text: impl ToString) -> WorldDocument {
    let url = "file:///worlds/home/world.json".parse().unwrap();
    WorldDocument::parse(text.to_string().into(), &url, 1).unwrap()
}

fn named(copy: &WorkingCopy, name: &str) -> Entity {
    let mut all = copy
        .ids_with(&copy.base)
        .filter_map(|id| copy.base.entity(id, &copy.wanted));
    all.find(|entity| entity.text(prop::NAME) == name)
        .unwrap()
        .clone()
}

fn edit(copy: &mut WorkingCopy, name: &str, values: Json) {
    let entity = named(copy, name);
    let values = values_from_json(entity.kind, values.as_object().unwrap(), &mut Vec::new());
    assert!(copy.edit(WorldEdit::Entity(Change::Edit(entity.edit(values, 0)))));
}

fn save(copy: &mut WorkingCopy) -> String {
    copy.note_saved();
    String::from_utf8(copy.to_bytes().unwrap()).unwrap()
}

fn saved_json(copy: &mut WorkingCopy) -> Json {
    serde_json::from_str(&save(copy)).unwrap()
}

const BY_HAND: &str = r#"{
  "Entities": [
    {"name": "chair", "type": "Model", "modelURL": "chair.glb", "position": [1, 0, 2.50], "ours": {"a": 1}},
    {"name": "odd", "type": "Hologram"},
    {"name": "ball", "type": "Sphere", "collisionsWillMove": true}
  ],
  "Note": "kept"
}
"#;

#[test]
fn a_save_changes_only_what_was_edited_and_undoing_restores_every_byte() {
    let mut copy = WorkingCopy::new(document(BY_HAND));
    let [chair, ball] = ["chair", "ball"].map(|name| named(&copy, name));
    edit(
        &mut copy,
        "chair",
        json!({"position": [1, 0.5, 2.5], "animation": {"url": "file:///worlds/wave.fbx"}}),
    );
    edit(
        &mut copy,
        "ball",
        json!({"dynamic": false, "shape": "Cone"}),
    );
    let expected = BY_HAND
        .replace("[1, 0, 2.50]", "[1, 0.5, 2.50]")
        .replace(
            "{\"a\": 1}",
            "{\"a\": 1}, \"animation\": {\"url\": \"../wave.fbx\"}",
        )
        .replace(
            "\"Sphere\", \"collisionsWillMove\": true",
            "\"Shape\", \"collisionsWillMove\": false, \"dynamic\": false, \"shape\": \"Cone\"",
        );
    assert_eq!(save(&mut copy), expected);

    copy.edit(WorldEdit::Entity(Change::Erase(chair.id)));
    assert!(!save(&mut copy).contains("chair"));
    for entity in [ball, chair] {
        copy.edit(WorldEdit::Entity(Change::Add(entity)));
    }
    assert_eq!(save(&mut copy), BY_HAND);
}

#[test]
fn new_entities_and_paths_read_back_as_they_were_made_even_in_an_old_bare_list() {
    let mut copy = WorkingCopy::new(document(r#"[{"type": "Box", "name": "table"}]"#));
    let table = named(&copy, "table");
    let made = [
        entity(
            1,
            json!({"type": "Zone", "name": "room", "skybox": {"url": "file:///worlds/home/my%20sky.png"}}),
        ),
        entity(
            2,
            json!({"type": "Model", "name": "cup", "parentID": braced(table.id)}),
        ),
    ];
    for entity in &made {
        copy.edit(WorldEdit::Entity(Change::Add(entity.clone())));
    }
    copy.edit(WorldEdit::Path("/Lobby".into(), Some("/1,2,3".into())));
    let text = save(&mut copy);
    assert!(text.contains("\"./my%20sky.png\""), "{text}");
    // An entity before it has the ID that its place in the list would give.
    let read = document(text.replacen('[', "[{\"type\": \"Light\"}, ", 1)).world;
    assert_eq!(read.paths["/Lobby"], "/1,2,3");
    assert_eq!(read.warnings, [""; 0]);
    for (read, made) in read.entities[1..].iter().zip([&table, &made[0], &made[1]]) {
        assert_eq!(
            (read.id, Change::between(Some(read), Some(made))),
            (made.id, None)
        );
    }
}

fn three_boxes(with_ids: bool) -> Json {
    let boxes = ["a", "b", "c"]
        .into_iter()
        .zip(1..)
        .map(|(name, number)| match with_ids {
            true => json!({"type": "Box", "name": name, "id": braced(id(number))}),
            false => json!({"type": "Box", "name": name}),
        });
    json!({"Version": 154, "Entities": Json::from_iter(boxes)})
}

#[test]
fn an_editor_that_saves_an_old_copy_changes_only_what_it_edited() {
    for with_ids in [true, false] {
        let mut buffer = three_boxes(with_ids);
        let mut copy = WorkingCopy::new(document(&buffer));
        let [a, c] = ["a", "c"].map(|name| named(&copy, name).id);
        edit(&mut copy, "a", json!({"alpha": 0.5, "density": 200}));
        copy.edit(WorldEdit::Entity(Change::Erase(c)));
        copy.edit(WorldEdit::Entity(Change::Add(entity(
            9,
            json!({"type": "Light", "name": "d"}),
        ))));
        copy.edit(WorldEdit::Path("/".into(), Some("/1,1,1".into())));
        save(&mut copy);
        edit(&mut copy, "b", json!({"alpha": 0.25}));

        for friction in [0.125, 0.75] {
            buffer["Entities"][0]["friction"] = json!(friction);
            buffer["Entities"][0]["density"] = json!(300);
            let merge = copy.merge(document(&buffer));
            assert!(
                matches!(&merge.changes[..], [Change::Edit(edit)] if edit.id == a && !edit.sets_any(&[prop::ALPHA]))
            );
            assert!(merge.kept >= 4 && copy.has_unsaved());
            let file = saved_json(&mut copy);
            let [first, second, third] = &file["Entities"].as_array().unwrap()[..] else {
                panic!("{file}")
            };
            assert_eq!(
                json!([
                    first["alpha"],
                    first["density"],
                    first["friction"],
                    second["alpha"],
                    third["name"],
                    file["Paths"]["/"]
                ]),
                json!([0.5, 300, friction, 0.25, "d", "/1,1,1"])
            );
        }
    }
}

#[test]
fn an_editor_that_has_read_our_save_may_undo_any_of_it() {
    let mut copy = WorkingCopy::new(document(three_boxes(true)));
    edit(&mut copy, "a", json!({"alpha": 0.5}));
    save(&mut copy);
    edit(&mut copy, "b", json!({"alpha": 0.5}));
    let mut buffer = saved_json(&mut copy);
    buffer["Entities"][0]["alpha"] = json!(1);
    buffer["Entities"].as_array_mut().unwrap().pop();
    let merge = copy.merge(document(&buffer));
    assert_eq!(
        (merge.changes.len(), merge.kept, copy.has_unsaved()),
        (2, 0, false)
    );

    edit(&mut copy, "a", json!({"alpha": 0.25}));
    save(&mut copy);
    let merge = copy.merge(document(&buffer));
    assert!(merge.is_restored && !copy.has_unsaved());
    assert_eq!(named(&copy, "a").number(prop::ALPHA), 1.0);
}

#[test]
fn an_entity_with_no_id_is_known_again_when_others_are_put_before_it() {
    let mut buffer = three_boxes(false);
    let mut copy = WorkingCopy::new(document(&buffer));
    let ids = ["a", "b", "c"].map(|name| named(&copy, name).id);
    buffer["Entities"][1]["alpha"] = json!(0.5);
    buffer["Entities"]
        .as_array_mut()
        .unwrap()
        .insert(0, json!({"type": "Box", "name": "new"}));
    let changes = copy.merge(document(&buffer)).changes;
    assert!(matches!(&changes[..], [Change::Edit(edit), Change::Add(_)] if edit.id == ids[1]));
    assert_eq!(["a", "b", "c"].map(|name| named(&copy, name).id), ids);
}

#[test]
fn an_old_copy_that_is_saved_unchanged_or_with_an_entity_renamed_and_moved_loses_no_edit() {
    let mut buffer = three_boxes(false);
    let mut copy = WorkingCopy::new(document(&buffer));
    for name in ["a", "b"] {
        edit(&mut copy, name, json!({"alpha": 0.5}));
        save(&mut copy);
    }
    let merge = copy.merge(document(&buffer));
    assert_eq!((merge.changes.len(), merge.kept), (0, 2));
    save(&mut copy);
    buffer["Entities"][0] = json!({"type": "Box", "name": "crate", "position": [1, 0, 0]});
    copy.merge(document(&buffer));
    assert_eq!(named(&copy, "crate").number(prop::ALPHA), 0.5);
}

#[test]
fn every_corpus_world_is_saved_as_it_was_and_with_every_entity_edited_reads_back() {
    let Some(shared) = crate::testing::shared() else {
        return;
    };
    let mut count = 0;
    let entries = |folder| {
        std::fs::read_dir(folder)
            .unwrap()
            .map(|entry| entry.unwrap().path())
    };
    for path in entries(shared.join("corpus/worlds"))
        .flat_map(entries)
        .filter(|path| path.is_file())
    {
        let name = path.to_string_lossy();
        let bytes = std::fs::read(&path).unwrap();
        let url = url::Url::from_file_path(std::path::absolute(&path).unwrap()).unwrap();
        let is_json = name.ends_with(".json") || name.ends_with(".json.gz");
        let Some(read) = is_json
            .then(|| WorldDocument::parse(bytes.clone(), &url, 1).ok())
            .flatten()
        else {
            continue;
        };
        count += 1;
        let mut entities = read.world.entities.clone();
        let mut copy = WorkingCopy::new(read);
        let saved = copy.to_bytes().unwrap();
        assert_eq!(saved[..2], bytes[..2], "{name}");
        assert!(
            gunzip_if_packed(saved).unwrap() == gunzip_if_packed(bytes).unwrap(),
            "{name}"
        );

        for entity in &mut entities {
            let moved = entity.vec3(prop::POSITION) + 1.0;
            entity.set(prop::POSITION, Value::numbers(&moved.to_array()));
            entity.set(prop::DYNAMIC, Value::Bool(!entity.flag(prop::DYNAMIC)));
            entity.set(
                prop::GRAB_GRABBABLE,
                Value::Bool(!entity.flag(prop::GRAB_GRABBABLE)),
            );
            replace_urls(entity, &mut |_, old| {
                old.starts_with("http")
                    .then(|| url.join("new.png").unwrap().into())
            });
            copy.edit(WorldEdit::Entity(Change::Add(entity.clone())));
        }
        let again = WorldDocument::parse(copy.to_bytes().unwrap(), &url, 1)
            .unwrap()
            .world
            .entities;
        assert_eq!(again.len(), entities.len());
        for (read, made) in again.iter().zip(&entities) {
            assert_eq!(Change::between(Some(made), Some(read)), None, "{name}");
        }
    }
    assert!(count >= 10, "{count}");
}
