//! Pages from a world's folder, from `--map` and from `atp:`.

use super::*;

const NOT_ITS_OWN: &str = "only the files in its world's folder that are not hidden";
const PICTURE: &str = "<svg xmlns='http://www.w3.org/2000/svg' width='7' height='7'/>";

fn fetch(url: &str) -> String {
    format!("fetch('{url}').then((response) => response.ok ? response.text() : response.status)")
}

fn picture_width(url: &str) -> String {
    format!(
        "new Promise((done) => Object.assign(new Image(), {{ src: '{url}', \
         onload() {{ done(this.width) }}, onerror() {{ done('refused') }} }}))"
    )
}

#[test]
fn a_page_gets_the_open_files_of_its_world_and_of_maps_and_no_others() {
    let Some(mut setup) = Setup::new(Trust::Disk) else {
        return;
    };
    let page = "<script type=module src=a.js></script><p id=words>é";
    for folder in ["world", "mapped", "atp"] {
        setup.write(&format!("{folder}/app/a b.html"), page);
        setup.write(
            &format!("{folder}/app/a.js"),
            format!("window.from = '{folder}'"),
        );
        setup.write(&format!("{folder}/a.txt"), folder);
        setup.write(&format!("{folder}/a.svg"), PICTURE);
        setup.write(&format!("{folder}/.git/config"), "secret");
    }
    let root = setup.folder.path().to_owned();
    let outside = setup.write("outside.svg", PICTURE);
    std::os::unix::fs::symlink(&outside, root.join("world/link.svg")).unwrap();
    setup.write("world/settings/token", "secret");
    setup.settings.folders = vec![root.join("world")];
    setup.settings.private_folders = vec![root.join("world/settings")];
    setup.options.offline = true;
    setup.options.maps = vec![
        ("https://site.test/".into(), root.join("mapped")),
        ("atp:/".into(), root.join("atp")),
    ];
    let world = Url::from_directory_path(root.join("world")).unwrap();
    let outside = Url::from_file_path(outside).unwrap();
    let mut web = setup.start();

    let bases = [
        (world.as_str(), "world"),
        ("https://site.test/", "mapped"),
        ("atp:/", "atp"),
    ];
    for ((base, folder), page) in bases.into_iter().zip(1..) {
        let url = format!("{base}app/a%20b.html?q=1");
        web.open(page, request(&url));
        web.expect(page, PageEvent::Navigated(url.parse().unwrap()));
        let seen = web.run(page, "[from, words.textContent, location.search]");
        assert_eq!(seen, json!([folder, "é", "?q=1"]));
        assert_eq!(web.run(page, &fetch("../a.txt")), folder);
        assert_eq!(web.run(page, &fetch("../.git/config")), 404);
        assert_eq!(web.run(page, &fetch("https://site.test/a.txt")), "mapped");
        assert_eq!(web.run(page, &picture_width(outside.as_str())), "refused");
    }
    for path in [
        "../../outside.svg",
        "..%2f..%2foutside.svg",
        "../link.svg",
        "../settings/token",
    ] {
        assert_eq!(web.run(1, &fetch(path)), 404, "{path}");
    }
    web.expect_warning(1, NOT_ITS_OWN);
    let worker = "new Promise((done) => new Worker(URL.createObjectURL(new Blob([\
        `fetch('https://site.test/a.txt').then((response) => response.text()).then(postMessage)`\
        ]))).onmessage = ({ data }) => done(data))";
    assert_eq!(web.run(2, worker), "mapped");
    assert_eq!(web.run(1, &picture_width("atp:/a.svg")), 7);

    // Not even a page that has learnt the made-up host gets the world's files.
    let learnt = web.run(1, "new URL('../a.svg', location).href");
    let learnt = learnt.as_str().unwrap();
    assert_eq!(web.run(1, &picture_width(learnt)), 7);
    assert_eq!(web.run(2, &picture_width(learnt)), "refused");
    assert_eq!(web.run(2, &fetch(learnt)), "TypeError");

    web.refuses(&outside, NOT_ITS_OWN);
    web.refuses("atp:/absent.html", "there is no such file");
    let mut with_script = request("about:blank");
    with_script.script_url = Some(outside);
    web.browser.open(id(4), with_script);
    web.expect_warning(4, NOT_ITS_OWN);
}

#[test]
fn a_remote_world_shows_no_local_page() {
    let Some(setup) = Setup::new(Trust::PrivateNetwork) else {
        return;
    };
    let page = Url::from_file_path(setup.write("a.html", "")).unwrap();
    let mut web = setup.start();
    web.refuses(page, "only a world opened from disk");
    assert!(!web.folder.path().join("started").exists());
}
