//! Addresses as people type them.

use std::{fmt, fs, io::Read, path::Path};

use anyhow::{Context, Result, bail, ensure};
use glam::DVec3;
use percent_encoding::percent_decode_str;
use url::Url;

use crate::base::{
    pose::{Pose, is_in_range, unit_rotation},
    typed_url,
};

pub const DEFAULT_PORT: u16 = 40102;
const WORLD_FILE_ENDINGS: [&str; 3] = [".json", ".gz", ".zip"];

#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    pub place: Place,
    /// Where to arrive: a viewpoint, or the name of one. It starts with a slash.
    pub path: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    Domain {
        host: String,
        port: u16,
    },
    /// A place name, a domain ID or `@user`, for the directory to find.
    Listed(String),
    WorldFile(Url),
}

/// How a domain is reached.
#[derive(Clone, Debug, PartialEq)]
pub enum Route {
    Direct { host: String, port: u16 },
    Ice { server: String, domain: uuid::Uuid },
}

impl Address {
    pub fn parse(typed: &str) -> Result<Self> {
        let text = typed_url::unwrapped(typed);
        ensure!(!text.is_empty(), "the address is empty");
        if let Some(file) = [typed, text]
            .into_iter()
            .find(|file| Path::new(file).is_file())
        {
            return Self::of_file(Path::new(file));
        }
        if let Some(address) = Self::of_folder(text)?.or(Self::of_file_and_path(text)?) {
            return Ok(address);
        }
        // `example.org/world.json` is a URL, unless there is a folder of that name.
        let (start, _) = text.split_once('/').unwrap_or_default();
        if has_world_file_ending(text.split('?').next().unwrap_or_default())
            && !start.is_empty()
            && !start.ends_with(':')
            && !Path::new(start).exists()
            && let Some(url) =
                typed_url::parse(text).filter(|url| matches!(url.scheme(), "http" | "https"))
        {
            return Self::of_url(url.as_str());
        }
        Self::of_text(text)
    }

    /// The one world file in a folder. A bare name with no such file may be a place's.
    fn of_folder(text: &str) -> Result<Option<Self>> {
        let Ok(entries) = fs::read_dir(text) else {
            return Ok(None);
        };
        let mut worlds = Vec::from_iter(
            entries
                .flatten()
                .map(|entry| entry.path())
                .filter(|file| is_world_file(file)),
        );
        worlds.sort();
        match &worlds[..] {
            [only] => Self::of_file(only).map(Some),
            _ if !text.contains('/') && !text.starts_with('.') => Ok(None),
            [] => bail!("\"{text}\" is a folder with no world file in it"),
            [first, ..] => bail!(
                "\"{text}\" is a folder with {} world files; name one, as in {}",
                worlds.len(),
                first.display()
            ),
        }
    }

    /// As in `world.json/lobby`.
    fn of_file_and_path(text: &str) -> Result<Option<Self>> {
        let is_file = |(file, _): &(&str, &str)| {
            let is_bare = !file.contains(['/', ':']) && file.ends_with(".json");
            has_world_file_ending(file) && (is_bare || Path::new(file).is_file())
        };
        let mut splits = text.match_indices('/').map(|(at, _)| text.split_at(at));
        splits
            .find(is_file)
            .map(|(file, path)| Ok(Self::of_file(Path::new(file))?.at(path.trim_end_matches('/'))))
            .transpose()
    }

    /// The same place, with another path. An empty one means the usual arrival point.
    pub fn at(&self, path: &str) -> Self {
        let path = format!("/{}", path.trim_start_matches('/'));
        let mut place = self.place.clone();
        if let Place::WorldFile(url) = &mut place {
            let query = url.query().unwrap_or_default().split('&');
            let others = Vec::from_iter(
                query.filter(|pair| !pair.is_empty() && !pair.starts_with("location=")),
            )
            .join("&");
            url.set_query(Some(others.as_str()).filter(|others| !others.is_empty()));
            if path != "/" {
                url.query_pairs_mut().append_pair("location", &path);
            }
        }
        Self { place, path }
    }

    /// Whether the two differ only in where one arrives.
    pub fn is_same_place(&self, other: &Self) -> bool {
        match (&self.place, &other.place) {
            (Place::Listed(own), Place::Listed(other)) => own.eq_ignore_ascii_case(other),
            _ => self.at("") == other.at(""),
        }
    }

    /// What was typed while in this place, where `/lobby` is a spot here unless it is a file.
    pub fn parse_here(&self, typed: &str) -> Result<Self> {
        let text = typed.trim();
        let is_file = text.split('/').any(has_world_file_ending) || Path::new(text).is_file();
        match text.starts_with('/') && !is_file {
            true => Ok(self.at(text.trim_end_matches('/'))),
            false => Self::parse(typed),
        }
    }

    /// For what `to_string` gave. It looks at no disk.
    pub fn parse_stored(text: &str) -> Result<Self> {
        Self::of_text(text)
    }

    /// Where a link in this place leads. A link never names a file by a bare path.
    pub fn follow(&self, link: &str) -> Result<Self> {
        let link = link.trim();
        if link.starts_with('/') {
            return Ok(Self {
                place: self.place.clone(),
                path: link.into(),
            });
        }
        let scheme = link
            .split_once(':')
            .unwrap_or_default()
            .0
            .to_ascii_lowercase();
        match link.contains("://") || matches!(scheme.as_str(), "hifi" | "overte" | "file") {
            true => Self::of_text(link),
            false => Self::of_domain(link),
        }
    }

    /// Nothing for a domain.
    pub fn world_url(&self) -> Option<&Url> {
        match &self.place {
            Place::WorldFile(url) => Some(url),
            Place::Domain { .. } | Place::Listed(_) => None,
        }
    }

    /// What a person would call it.
    pub fn name(&self) -> &str {
        match &self.place {
            Place::Domain { host: name, .. } | Place::Listed(name) => name,
            Place::WorldFile(url) => url.path().rsplit('/').next().unwrap_or_default(),
        }
    }

    fn of_text(text: &str) -> Result<Self> {
        let (scheme, rest) = text.split_once(':').unwrap_or_default();
        match scheme.to_ascii_lowercase().as_str() {
            "file" | "http" | "https" => Self::of_url(text),
            "hifi" | "overte" => Self::of_domain(rest.trim_start_matches('/')),
            _ if rest.starts_with("//") => {
                bail!(
                    "\"{scheme}:\" is not an Overte address; use hifi://HOST, HOST:PORT or a world file"
                )
            }
            _ if has_world_file_ending(text) => Self::of_file(Path::new(text)),
            _ if text.starts_with(['/', '.']) => {
                bail!(
                    "\"{text}\" is not a world file, and a viewpoint needs a domain before it, as in localhost/0,1,0"
                )
            }
            _ => Self::of_domain(text),
        }
    }

    pub fn of_file(path: &Path) -> Result<Self> {
        let url = std::path::absolute(path)
            .ok()
            .and_then(|path| Url::from_file_path(path).ok());
        let url = url.with_context(|| format!("\"{}\" is not a usable path", path.display()))?;
        Ok(Self {
            place: Place::WorldFile(url),
            path: "/".into(),
        })
    }

    fn of_url(text: &str) -> Result<Self> {
        let url = Url::parse(text).with_context(|| format!("\"{text}\" is not a valid URL"))?;
        let location = url
            .query_pairs()
            .find(|(key, _)| key == "location")
            .map(|(_, path)| path);
        let path = format!("/{}", location.unwrap_or_default().trim_start_matches('/'));
        Ok(Self {
            place: Place::WorldFile(url),
            path,
        })
    }

    fn of_domain(text: &str) -> Result<Self> {
        let (authority, path) = text.split_once('/').unwrap_or((text, ""));
        ensure!(!authority.is_empty(), "the address names no host");
        ensure!(
            authority.matches(':').count() <= 1,
            "Overte servers have no IPv6 addresses; use IPv4 or a host name"
        );
        let (host, port) = match authority.split_once(':') {
            Some((host, port)) => {
                let number = port.parse().ok().filter(|port| *port != 0);
                (
                    host,
                    Some(
                        number
                            .with_context(|| format!("\"{port}\" is not a port from 1 to 65535"))?,
                    ),
                )
            }
            None => (authority, None),
        };
        let is_host =
            host.contains('.') || host.eq_ignore_ascii_case("localhost") || port.is_some();
        let place = match is_host && !host.starts_with('@') {
            true => Place::Domain {
                host: host.to_ascii_lowercase(),
                port: port.unwrap_or(DEFAULT_PORT),
            },
            false => Place::Listed(percent_decode_str(host).decode_utf8_lossy().into()),
        };
        let path = format!(
            "/{}",
            percent_decode_str(path)
                .decode_utf8_lossy()
                .trim_end_matches('/')
        );
        Ok(Self { place, path })
    }
}

fn has_world_file_ending(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    WORLD_FILE_ENDINGS
        .iter()
        .chain(&typed_url::MODEL_ENDINGS)
        .any(|ending| text.ends_with(ending))
}

/// A folder holds other JSON files too, and only a world has entities.
fn is_world_file(file: &Path) -> bool {
    const START_BYTES: u64 = 64 << 10;
    let name = file.to_string_lossy().to_ascii_lowercase();
    let has_entities = || {
        let mut start = Vec::new();
        let read =
            fs::File::open(file).and_then(|file| file.take(START_BYTES).read_to_end(&mut start));
        // UTF-16 pads ASCII with zeros.
        read.is_ok()
            && String::from_utf8_lossy(&start)
                .replace('\0', "")
                .contains("\"Entities\"")
    };
    file.is_file()
        && (name.ends_with(".json.gz")
            || name.ends_with(".content.zip")
            || name.ends_with(".json") && has_entities())
}

/// A place's name in the form that is read back as that name, and not as a host, a path or an option.
pub fn escaped_name(name: &str) -> String {
    let escape = |(at, letter): (usize, char)| {
        let misleads = letter == '-' || name.eq_ignore_ascii_case("localhost");
        match "%/:.".contains(letter) || at == 0 && misleads {
            true => format!("%{:02X}", letter as u8),
            false => letter.to_string(),
        }
    };
    name.char_indices().map(escape).collect()
}

/// In a form that parses back to the same address.
impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Place::Domain { host, port } => {
                write!(out, "hifi://{host}:{port}{}", self.path.replace('%', "%25"))
            }
            Place::Listed(name) => {
                write!(
                    out,
                    "hifi://{}{}",
                    escaped_name(name),
                    self.path.replace('%', "%25")
                )
            }
            Place::WorldFile(url) => url.fmt(out),
        }
    }
}

/// `/x,y,z` or `/x,y,z/qx,qy,qz,qw`. Any other path is a name.
pub fn parse_viewpoint(path: &str) -> Option<Pose> {
    let mut parts = path.trim().trim_matches('/').split('/');
    let position = Some(DVec3::from(parse_numbers(parts.next()?)?))
        .filter(|position| is_in_range(*position))?;
    let rotation = parts
        .next()
        .and_then(parse_numbers)
        .map(unit_rotation)
        .unwrap_or_default();
    Some(Pose { position, rotation })
}

pub fn format_viewpoint(pose: Pose) -> String {
    let join = |numbers: &[f64]| Vec::from_iter(numbers.iter().map(f64::to_string)).join(",");
    format!(
        "/{}/{}",
        join(&pose.position.to_array()),
        join(&pose.rotation.to_array())
    )
}

/// Exactly `N` numbers with commas between them, none larger than single precision can hold.
pub fn parse_numbers<const N: usize>(text: &str) -> Option<[f64; N]> {
    let number = |item: &str| {
        item.trim()
            .parse()
            .ok()
            .filter(|number: &f64| (*number as f32).is_finite())
    };
    text.split(',')
        .map(number)
        .collect::<Option<Vec<_>>>()?
        .try_into()
        .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn domains_in_every_spelling() {
        for (typed, host, port, path) in [
            ("hifi://example.org", "example.org", 40102, "/"),
            ("OVERTE://Example.org:5/Lobby/", "example.org", 5, "/Lobby"),
            ("hifi:localhost/my%20room", "localhost", 40102, "/my room"),
            (
                "hifi:/192.0.2.1:40110/1,2,3/0,0,0,1",
                "192.0.2.1",
                40110,
                "/1,2,3/0,0,0,1",
            ),
            (" localhost:7 \n", "localhost", 7, "/"),
            ("nas:40102", "nas", 40102, "/"),
        ] {
            let expected = Address {
                place: Place::Domain {
                    host: host.into(),
                    port,
                },
                path: path.into(),
            };
            assert_eq!(Address::parse(typed).unwrap(), expected);
            assert_eq!(Address::parse(&expected.to_string()).unwrap(), expected);
        }
    }

    #[test]
    fn world_files_by_url_or_path() {
        let address = Address::parse("https://example.org/w.json?location=/lobby").unwrap();
        assert_eq!(address.path, "/lobby");
        for typed in [
            "example.org/a/w.json?location=/lobby",
            "example.org/chair.fbx",
        ] {
            assert_eq!(
                Address::parse(&format!("<{typed}>")).unwrap().to_string(),
                format!("https://{typed}")
            );
        }
        let missing = Address::parse("/no such/w.json.gz").unwrap();
        assert_eq!(
            missing.place,
            Place::WorldFile("file:///no%20such/w.json.gz".parse().unwrap())
        );
    }

    #[test]
    fn a_spot_is_added_to_any_place_and_read_back() {
        for place in [
            "example.org/start",
            "garden",
            "https://example.org/w.json?a=b%20c&location=/old",
        ] {
            let here = Address::parse(place).unwrap();
            let spot = here.parse_here(" /5,0,5/ ").unwrap();
            assert!(spot.path == "/5,0,5" && spot.is_same_place(&here));
            assert_eq!(Address::parse_stored(&spot.to_string()).unwrap(), spot);
            assert!(
                !here
                    .parse_here("/tmp/other.json")
                    .unwrap()
                    .is_same_place(&here)
            );
        }
    }

    #[test]
    fn mistakes_are_named() {
        for (typed, words) in [
            ("", "empty"),
            ("hifi://", "no host"),
            ("example.org:99999", "not a port"),
            ("[::1]:40102", "IPv6"),
            ("/1,2,3", "needs a domain"),
            ("ftp://example.org", "not an Overte address"),
        ] {
            let error = Address::parse(typed).unwrap_err().to_string();
            assert!(error.contains(words), "{typed}: {error}");
        }
    }

    #[test]
    fn every_name_of_a_place_can_be_typed() {
        for name in ["Dotted.Name", "LocalHost", "-x", "a/b:c 5%", "w.json"] {
            assert_eq!(
                Address::parse(&escaped_name(name)).unwrap().place,
                Place::Listed(name.into())
            );
        }
    }

    #[test]
    fn viewpoints() {
        let pose = parse_viewpoint("/-1.5, +2e1 ,3/0,2,0,0").unwrap();
        assert_eq!(
            (pose.position.to_array(), pose.rotation.to_array()),
            ([-1.5, 20.0, 3.0], [0.0, 1.0, 0.0, 0.0])
        );
        for name in ["/", "/lobby", "/1,2", "/nan,0,0"] {
            assert_eq!(parse_viewpoint(name), None);
        }
    }

    #[test]
    fn a_name_without_a_dot_is_for_the_directory_and_a_link_is_never_a_bare_file() {
        for (typed, name) in [
            ("My Place/1,2,3", "My Place"),
            ("hifi://my%20place", "my place"),
            ("@a.b", "@a.b"),
        ] {
            let address = Address::parse(typed).unwrap();
            assert_eq!(address.place, Place::Listed(name.into()));
            assert_eq!(Address::parse(&address.to_string()).unwrap(), address);
        }
        let here = Address::parse("example.org/start").unwrap();
        let followed = |link| here.follow(link).unwrap().to_string();
        assert_eq!(followed("/1,2,3"), "hifi://example.org:40102/1,2,3");
        assert_eq!(followed("hifi://lobby/door"), "hifi://lobby/door");
        assert_eq!(followed("Overte:my place"), "hifi://my place/");
        assert_eq!(parse_viewpoint("/3e38,0,0"), None);
        assert_eq!(followed("Cargo.toml"), "hifi://cargo.toml:40102/");
    }
}
