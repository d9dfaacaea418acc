//! The fetcher against servers that the tests start on loopback.

mod atp;
mod connect;
mod http;
mod recovery;
pub mod server;
mod trust;

use std::{fs, net::Ipv4Addr};

use tempfile::{TempDir, tempdir};

use super::*;

/// The loopback address that stands in for the public internet.
pub const PUBLIC: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 2);
pub const PRIVATE: Ipv4Addr = Ipv4Addr::LOCALHOST;

pub fn made_up_trust(ip: IpAddr) -> Trust {
    match ip == PUBLIC {
        true => Trust::Public,
        false => Trust::PrivateNetwork,
    }
}

/// One cache, and the settings of the next fetcher to use it.
struct Setup {
    dir: TempDir,
    cache: Arc<Cache>,
    options: FetchOptions,
    rules: Rules,
}

impl Setup {
    fn new() -> Self {
        let dir = tempdir().unwrap();
        Self {
            cache: Cache::open(dir.path(), 100_000_000).unwrap(),
            dir,
            options: FetchOptions::default(),
            rules: Rules {
                first_back_off: Duration::from_millis(1),
                trust_of_address: made_up_trust,
                ..RULES
            },
        }
    }

    fn fetcher(&self, trust: Trust) -> Fetcher {
        self.fetcher_with(trust, None)
    }

    fn fetcher_with(&self, trust: Trust, server: Option<Box<dyn AssetServer>>) -> Fetcher {
        Fetcher::with_rules(
            self.options.clone(),
            self.cache.clone(),
            trust,
            server,
            self.rules,
        )
    }
}

/// The content as text, or the error.
async fn outcome(fetcher: &Fetcher, url: impl AsRef<str>) -> String {
    match fetcher.get(&url.as_ref().parse().unwrap(), 0.0).await {
        Ok(file) => String::from_utf8_lossy(&file.bytes).into_owned(),
        Err(error) => format!("{error:#}"),
    }
}

#[tokio::test]
async fn only_a_world_from_disk_reads_local_files() {
    let setup = Setup::new();
    fs::write(setup.dir.path().join("a b.txt"), "local").unwrap();
    let folder = Url::from_directory_path(setup.dir.path()).unwrap();
    let url = folder.join("a b.txt?v=2#part").unwrap();

    let fetcher = setup.fetcher(Trust::Disk);
    assert_eq!(outcome(&fetcher, &url).await, "local");
    assert_eq!(fetcher.get_latest(&url).await.unwrap().1, Trust::Disk);
    assert_eq!(outcome(&fetcher, &folder).await, "it is not a regular file");
    assert_eq!(
        outcome(&fetcher, format!("{folder}x")).await,
        "there is no such file"
    );
    for trust in [Trust::PrivateNetwork, Trust::Public] {
        assert_eq!(
            outcome(&setup.fetcher(trust), &url).await,
            "only a world opened from disk may read this computer's files"
        );
    }
}

#[tokio::test]
async fn a_map_has_the_last_word_and_earns_no_trust() {
    let mut setup = Setup::new();
    let server = server::Server::start(PUBLIC, |_| server::ok("", "remote"));
    fs::write(setup.dir.path().join("a"), "mapped").unwrap();
    setup.options.maps = vec![(server.url("/").into(), setup.dir.path().into())];
    let fetcher = setup.fetcher(Trust::Disk);

    let (file, trust) = fetcher.get_latest(&server.url("/a")).await.unwrap();
    assert_eq!(
        (file.url, &file.bytes[..]),
        (server.url("/a"), &b"mapped"[..])
    );
    assert_ne!(trust, Trust::Disk);
    let missing = setup.dir.path().join("b");
    assert_eq!(
        outcome(&fetcher, server.url("/b")).await,
        format!(
            "--map leads to {}: there is no such file",
            missing.display()
        )
    );
    assert_eq!(
        (server.requests().len(), fetcher.downloaded_bytes()),
        (0, 0)
    );
}

#[tokio::test]
async fn other_schemes_are_decoded_or_explained() {
    let setup = Setup::new();
    let fetcher = Arc::new(setup.fetcher(Trust::Public));
    for (url, start) in [
        ("data:,a%20b?c", "a b?c"),
        ("data:image/png;BASE64,aG k%3D#x", "hi"),
        ("data:;base64,aGk", "hi"),
        ("data:;base64,*", "its content is not valid base64"),
        ("data:nothing", "a data: address needs a comma"),
        ("qrc:///meshes/a.fbx", "it is part of Overte's own client"),
        (
            "file:///~/serverless/a.fbx",
            "it is part of Overte's own client",
        ),
        ("atp:/a.fbx", "atp: needs a domain"),
        ("about:blank", "about: addresses cannot be read"),
    ] {
        let fetcher = fetcher.clone();
        let text = tokio::spawn(async move { outcome(&fetcher, url).await });
        let text = text.await.unwrap();
        assert!(text.starts_with(start), "{url}: {text}");
    }
}
