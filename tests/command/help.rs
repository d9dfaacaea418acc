//! What the command line says of itself, and what it makes of the names that people give it.

use serde_json::json;

use crate::support::*;

#[test]
fn a_commands_help_has_only_its_own_options_and_the_others_are_still_accepted() {
    let home = Home::new();
    let help = |command| home.run(&[command, "--help"]).succeeded().stdout;
    let (logout, snapshot) = (help("logout"), help("snapshot"));
    assert!(
        logout.contains("--offline") && !logout.contains("--tabletop"),
        "{logout}"
    );
    for words in ["Camera:", "Network:", "Examples:", "--no-sky"] {
        assert!(snapshot.contains(words), "{snapshot}");
    }
    home.run(&["--no-sky", "logout", "--tabletop", "--name", "Ada"])
        .succeeded();
}

#[test]
fn the_name_of_the_output_chooses_jpeg_or_earns_a_hint() {
    let home = Home::new();
    let world = home.world(json!([card(json!({"position": [0, 1.6, -2]}))]));
    let start = |name: &str| std::fs::read(home.path(name)).unwrap()[..4].to_vec();
    for (name, magic) in [("view.JPG", &b"\xff\xd8"[..]), ("view.dat", b"\x89PNG")] {
        home.run(&["snapshot", &world, "--size", "32x32", "-o", name])
            .succeeded();
        assert!(start(name).starts_with(magic), "{name}");
    }
    let told = home
        .run(&["export", &world, "-o", "x.json"])
        .succeeded()
        .stderr;
    assert!(
        told.contains("planetfall inspect") && start("x.json") == b"glTF",
        "{told}"
    );
}

#[test]
fn a_folder_or_a_file_with_a_path_works_or_is_explained() {
    let home = Home::new();
    let world = json!({"Paths": {"/lobby": "/7,0,0"}, "Entities": [card(json!({"position": [7, 1.6, -2], "dimensions": [1, 1, 0]}))]});
    for name in ["one/a.json", "two/a.json", "two/b.json"] {
        home.write(name, world.to_string());
    }
    for name in ["one/urls.json", "none/urls.json"] {
        home.write(name, "{}");
    }
    assert_color(home.snapshot("one/a.json/lobby", &[]).at(0.0, 0.0), RED);
    for folder in ["one", "one/", "./one"] {
        assert!(
            home.run(&["inspect", folder])
                .succeeded()
                .stdout
                .contains("Entities")
        );
    }
    for (address, words) in [
        ("two/", "2 world files"),
        ("./none", "no world file in it"),
        ("none", "\"none\" is no world file"),
        ("one/typo", "\"one/typo\" is no world file"),
        ("gone.json/lobby", "gone.json: there is no such file"),
    ] {
        let told = home.run(&["inspect", address]).stderr;
        assert!(
            told.contains(words) && !told.contains("directory"),
            "{address}: {told}"
        );
    }
}
