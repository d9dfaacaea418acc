use serde_json::{Value as Json, json};
use tempfile::TempDir;

use super::*;
use crate::{
    entity::{Value, braced, prop},
    testing::{entity, id},
};

struct Bench {
    folder: TempDir,
    file: FollowedFile,
    now: Micros,
}

fn world(second_name: &str) -> String {
    let boxes = [(1, "first"), (2, second_name)]
        .map(|(number, name)| json!({"type": "Box", "id": braced(id(number)), "name": name}));
    serde_json::to_string_pretty(&json!({"Entities": boxes})).unwrap()
}

impl Bench {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("world.json");
        fs::write(&path, world("second")).unwrap();
        let (file, _) =
            FollowedFile::open(&Url::from_file_path(path).unwrap(), Saving::On).unwrap();
        Self {
            folder,
            file,
            now: 0,
        }
    }

    fn rename_first(&mut self, name: &str) {
        let edit =
            entity(1, json!({"type": "Box"})).edit([(prop::NAME, Value::Text(name.into()))], 0);
        assert!(self.file.edit(WorldEdit::Entity(Change::Edit(edit))));
    }

    /// Gives the warnings.
    fn run(&mut self, time: Micros) -> Vec<String> {
        let mut warnings = Vec::new();
        for _ in 0..time / (100 * MILLISECOND) {
            self.now += 100 * MILLISECOND;
            for event in self.file.poll(self.now) {
                if let FileEvent::Warning(warning) = event {
                    warnings.push(warning);
                }
            }
        }
        warnings
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap()
    }

    fn names(&self) -> Json {
        let world: Json = serde_json::from_str(&self.text("world.json")).unwrap();
        json!([world["Entities"][0]["name"], world["Entities"][1]["name"]])
    }
}

#[test]
fn edits_are_saved_within_a_second_with_one_backup_and_the_same_permissions() {
    let mut bench = Bench::new();
    fs::set_permissions(&bench.file.path, fs::Permissions::from_mode(0o640)).unwrap();
    bench.run(SECOND);
    assert_eq!(fs::read_dir(&bench.folder).unwrap().count(), 1);
    for name in ["one", "two"] {
        bench.rename_first(name);
        assert_eq!(bench.file.state(), SaveState::Unsaved);
        assert_eq!(bench.run(SECOND), [""; 0]);
        assert_eq!(
            (bench.names(), bench.file.state()),
            (json!([name, "second"]), SaveState::Saved)
        );
    }
    assert_eq!(bench.text("world.json.bak"), world("second"));
    assert_eq!(
        fs::metadata(&bench.file.path).unwrap().permissions().mode() & 0o777,
        0o640
    );
    assert_eq!(fs::read_dir(&bench.folder).unwrap().count(), 2);
}

#[test]
fn a_save_that_comes_just_before_ours_is_merged_and_not_replaced() {
    let mut bench = Bench::new();
    bench.rename_first("ours");
    bench.run(500 * MILLISECOND);
    fs::write(&bench.file.path, world("theirs")).unwrap();
    bench.run(100 * MILLISECOND);
    assert_eq!(bench.names(), json!(["ours", "theirs"]));
}

#[test]
fn a_broken_file_is_named_by_its_line_and_left_alone_until_it_is_mended() {
    let mut bench = Bench::new();
    let broken = world("second").replace("\"first\"", "first");
    fs::write(&bench.file.path, &broken).unwrap();
    bench.rename_first("ours");
    let warnings = bench.run(10 * SECOND);
    assert!(
        warnings.len() == 2 && warnings.iter().all(|warning| warning.contains("at line 6")),
        "{warnings:?}"
    );
    assert_eq!(bench.text("world.json"), broken);
    assert!(matches!(bench.file.state(), SaveState::Failing(_)));

    fs::write(&bench.file.path, world("theirs")).unwrap();
    bench.run(SECOND);
    assert_eq!(
        (bench.names(), bench.file.state()),
        (json!(["ours", "theirs"]), SaveState::Saved)
    );
}

#[test]
fn edits_that_cannot_be_saved_by_the_end_go_to_another_file() {
    let mut bench = Bench::new();
    fs::set_permissions(&bench.file.path, fs::Permissions::from_mode(0o444)).unwrap();
    bench.rename_first("ours");
    assert!(bench.run(SECOND)[0].ends_with("it is read-only"));
    let error = bench.file.close().unwrap_err().to_string();
    let kept = fs::read_to_string(error.rsplit_once(" is in ").unwrap().1).unwrap();
    assert_eq!(kept, world("second").replace("first", "ours"));
}

#[test]
fn one_edit_that_is_typed_back_is_undone_and_what_it_replaced_is_kept() {
    let mut bench = Bench::new();
    for (name, kept) in [
        ("one", "world.json.undone-1"),
        ("two", "world.json.undone-2"),
    ] {
        bench.rename_first(name);
        bench.run(SECOND);
        fs::write(&bench.file.path, world("second")).unwrap();
        assert!(bench.run(SECOND)[0].ends_with(kept));
        assert_eq!(bench.names(), json!(["first", "second"]));
        assert!(bench.text(kept).contains(name));
    }
}
