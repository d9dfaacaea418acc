use std::{fs, path::Path};

use anyhow::Context;

use super::{
    state_file::{from_bytes, to_bytes},
    *,
};

/// Version 1 had `place`, version 2 called it `home`, and version 3 has a list.
#[derive(Debug, Serialize, Deserialize)]
struct Homes {
    homes: Vec<String>,
}

impl StateFile for Homes {
    const NAME: &str = "homes.json";
    const MIGRATIONS: &[Migration] = &[
        |fields| {
            let place = fields.remove("place").context("it has no place")?;
            fields.insert("home".into(), place);
            Ok(())
        },
        |fields| {
            let homes = Json::from_iter(fields.remove("home"));
            fields.insert("homes".into(), homes);
            Ok(())
        },
    ];
}

fn released(path: &str) -> Vec<u8> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored-v1");
    fs::read(folder.join(path)).unwrap()
}

#[test]
fn every_earlier_version_is_upgraded_step_by_step() {
    for text in [
        r#"{"place": "a"}"#,
        r#"{"place": "a", "version": 0}"#,
        r#"{"place": "a", "version": 1}"#,
        r#"{"home": "a", "version": 2}"#,
        r#"{"homes": ["a"], "version": 3}"#,
    ] {
        let homes: Homes = from_bytes(text.as_bytes()).unwrap();
        assert_eq!(to_bytes(&homes).unwrap(), br#"{"homes":["a"],"version":3}"#);
    }
}

#[test]
fn a_later_version_and_a_failed_upgrade_are_explained() {
    for (text, message) in [
        (
            r#"{"version": 4}"#,
            "it is of version 4, from a later Planetfall",
        ),
        ("{}", "cannot upgrade it from version 1: it has no place"),
        ("[]", "it is not a JSON object"),
    ] {
        let error = from_bytes::<Homes>(text.as_bytes()).unwrap_err();
        assert_eq!(format!("{error:#}"), message);
    }
    assert!(from_bytes::<Places>(br#"{"version": 2}"#).is_err());
}

#[test]
fn released_state_is_read_and_written_back_byte_for_byte() {
    fn check<T: StateFile + Serialize>() {
        let bytes = released(&format!("state/planetfall/{}", T::NAME));
        let written = to_bytes(&from_bytes::<T>(&bytes).unwrap()).unwrap();
        assert_eq!(str::from_utf8(&written), str::from_utf8(&bytes));
    }
    check::<Account>();
    check::<LastAddress>();
    check::<Places>();
    check::<Domains>();
}

#[test]
fn every_released_setting_is_known() {
    let settings: Settings = from_bytes(&released("config/planetfall/settings.json")).unwrap();
    assert!(settings.others.keys().eq(["version"]));
    assert!(settings.no_sky && settings.no_audio);
    let texts = [
        settings.directory,
        settings.stun_server,
        settings.cache_size,
        settings.name,
        settings.avatar,
    ];
    assert!(texts.iter().all(Option::is_some));
}
