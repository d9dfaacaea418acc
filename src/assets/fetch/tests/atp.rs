use std::sync::Mutex;

use futures_util::future::join_all;
use sha2::{Digest, Sha256};
use tokio::sync::mpsc;

use super::*;
use crate::{
    app::asset_server::AssetChannel,
    overte::{
        atp::packets::{AssetHash, AssetReply, AssetRequest, INVALID_RANGE, NOT_FOUND},
        driver::AssetCall,
    },
};

type Asked = Arc<Mutex<Vec<AssetRequest>>>;

fn hash_of(content: &str) -> AssetHash {
    Sha256::digest(content).into()
}

pub fn connect(
    setup: &Setup,
    respond: impl Fn(&AssetRequest) -> Option<AssetReply> + Send + 'static,
) -> (Fetcher, Asked) {
    let (calls, mut received) = mpsc::unbounded_channel::<AssetCall>();
    let asked = Asked::default();
    let log = asked.clone();
    tokio::spawn(async move {
        while let Some((request, caller)) = received.recv().await {
            log.lock().unwrap().push(request.clone());
            if let Some(reply) = respond(&request) {
                let _ = caller.send(reply);
            }
        }
    });
    let host = "domain.example".into();
    (
        setup.fetcher_with(Trust::Public, Some(Box::new(AssetChannel { host, calls }))),
        asked,
    )
}

/// An asset server that holds `files`, and whose every path leads to `mapped`.
pub fn serve(
    request: &AssetRequest,
    files: &[&str],
    mapped: &str,
    redirect: Option<&str>,
) -> Option<AssetReply> {
    let file = |hash: &AssetHash| files.iter().find(|file| hash_of(file) == *hash);
    let reply = match request {
        AssetRequest::Mapping { .. } => Some(AssetReply::Mapping {
            hash: hash_of(mapped),
            redirect: redirect.map(str::to_owned),
        }),
        AssetRequest::Upload { .. } | AssetRequest::SetMapping { .. } => None,
        AssetRequest::Size { hash } => file(hash).map(|file| AssetReply::Size(file.len() as u64)),
        AssetRequest::Bytes { hash, from, to } => file(hash).map(|file| {
            let range = file.get(*from as usize..*to as usize);
            range.map_or(AssetReply::Error(INVALID_RANGE), |range| {
                AssetReply::Bytes(range.into())
            })
        }),
    };
    reply.or(Some(AssetReply::Error(NOT_FOUND)))
}

#[tokio::test]
async fn a_large_file_comes_in_ranges_and_only_once() {
    let setup = Setup::new();
    let content = "0123456789".repeat(60_000);
    let hash = hash_of(&content);
    let served = content.clone();
    let respond = move |request: &AssetRequest| serve(request, &[&served], &served, None);

    let (fetcher, asked) = connect(&setup, respond.clone());
    let spellings = ["atp:/a b.png?skybox", "atp:///a%20b.png"];
    let files = join_all(spellings.map(|url| outcome(&fetcher, url))).await;
    assert!(files.iter().all(|file| *file == content));
    let mapping = || AssetRequest::Mapping {
        path: "/a%20b.png".into(),
    };
    let range = |from, to| AssetRequest::Bytes { hash, from, to };
    let ranges = [
        range(0, 262_144),
        range(262_144, 524_288),
        range(524_288, 600_000),
    ];
    assert_eq!(
        asked.lock().unwrap()[..3],
        [mapping(), mapping(), AssetRequest::Size { hash }]
    );
    assert_eq!(asked.lock().unwrap()[3..], ranges);
    assert_eq!(fetcher.downloaded_bytes(), 600_000);

    let (fetcher, asked) = connect(&setup, respond);
    assert!(outcome(&fetcher, "atp:/a b.png").await == content);
    assert_eq!(*asked.lock().unwrap(), [mapping()]);
    assert_eq!(fetcher.downloaded_bytes(), 0);
}

#[tokio::test]
async fn a_hash_needs_no_mapping() {
    let setup = Setup::new();
    let (fetcher, _) = connect(&setup, |request| {
        serve(request, &["model", ""], "absent", None)
    });
    let hash = hex::encode(hash_of("model"));
    for (url, expected) in [
        (format!("atp:{hash}"), "model"),
        (
            format!("atp:{}.baked.fbx?v=1", hash.to_uppercase()),
            "model",
        ),
        (format!("atp://{hash}.fbx"), "model"),
        (format!("atp:{}", hex::encode(hash_of(""))), ""),
        (
            format!("atp:/{hash}"),
            "the domain's asset server has no such file",
        ),
        (
            "atp:a.fbx".into(),
            "an atp: address needs a path that starts with a slash, or a hash",
        ),
    ] {
        assert_eq!(outcome(&fetcher, &url).await, expected, "{url}");
    }
}

#[tokio::test]
async fn the_original_is_preferred_to_the_baked_file() {
    let baked_path = format!("/.baked/{}/a.baked.fst", hex::encode(hash_of("original")));
    for (files, content, path) in [
        (&["baked", "original"][..], "original", "/a.fbx"),
        (&["baked"], "baked", &baked_path),
    ] {
        let setup = Setup::new();
        let redirect = baked_path.clone();
        let (fetcher, _) = connect(&setup, move |request| {
            serve(request, files, "baked", Some(&redirect))
        });
        let file = fetcher
            .get(&"atp:/a.fbx".parse().unwrap(), 0.0)
            .await
            .unwrap();
        assert_eq!(*file.bytes, content.as_bytes());
        assert_eq!(file.url.as_str(), format!("atp:{path}"));
    }
}

#[tokio::test]
async fn wrong_answers_are_refused_and_not_cached() {
    let setup = Setup::new();
    let url = format!("atp:{}", hex::encode(hash_of("model")));
    for (size, range, error) in [
        (
            5,
            AssetReply::Bytes(b"modem".into()),
            "does not match its hash",
        ),
        (
            5,
            AssetReply::Bytes(b"mod".into()),
            "other than what was asked for",
        ),
        (
            5,
            AssetReply::Error(INVALID_RANGE),
            "refused it, with error 2",
        ),
        (
            u64::MAX,
            AssetReply::Size(0),
            "larger than the limit of 512 MB",
        ),
    ] {
        let (fetcher, _) = connect(&setup, move |request| match request {
            AssetRequest::Size { .. } => Some(AssetReply::Size(size)),
            _ => Some(range.clone()),
        });
        let text = outcome(&fetcher, &url).await;
        assert!(text.contains(error), "{text}");
    }
}

#[tokio::test]
async fn a_silent_server_fails_the_whole_queue() {
    let mut setup = Setup::new();
    setup.rules.down_after = Duration::ZERO;
    let (fetcher, asked) = connect(&setup, |_| None);
    let callers = (0..100).map(|file| outcome(&fetcher, format!("atp:/{file}")));
    let error = "the domain's asset server does not answer; the domain may have none";
    assert_eq!(join_all(callers).await, [error; 100]);
    assert_eq!(asked.lock().unwrap().len(), 16);
}
