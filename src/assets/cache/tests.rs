use std::{
    fs::{self, File},
    io::{BufRead, BufReader, ErrorKind, Read},
    os::unix::fs::{MetadataExt, symlink},
    path::PathBuf,
    process::{Command, Stdio},
    time::{Duration, SystemTime},
};

use tempfile::{TempDir, tempdir};

use super::{layout::CacheLayout, *};

const ROOMY: u64 = 1_000_000;
const DAY: Duration = Duration::from_secs(24 * 3600);

fn open(limit_bytes: u64) -> (TempDir, Arc<Cache>) {
    let dir = tempdir().unwrap();
    let cache = Cache::open(dir.path(), limit_bytes).unwrap();
    (dir, cache)
}

/// Stores 1,000 bytes and lets go of them.
fn store_unpinned(cache: &Cache, fill: u8, host: &str) -> PathBuf {
    let stored = cache.store(&[fill; 1000], "glb", host).unwrap();
    stored.path().to_owned()
}

fn count(folder: &Path) -> usize {
    fs::read_dir(folder).unwrap().count()
}

fn freed(files: u64, bytes: u64, in_use: u64) -> Freed {
    Freed {
        files,
        bytes,
        in_use,
    }
}

#[test]
fn an_intact_file_is_reused_and_a_damaged_one_replaced() {
    let (dir, cache) = open(ROOMY);
    let stored = cache.store(b"model", "glb", "a").unwrap();
    assert_eq!(stored.name(), format!("{}.glb", blake3::hash(b"model")));
    let files = dir.path().join("planetfall-v1/files");
    assert_eq!(stored.path(), files.join(stored.name()));

    let inode = || fs::metadata(stored.path()).unwrap().ino();
    let first = inode();
    assert_eq!(cache.store(b"model", "glb", "b").unwrap(), stored);
    assert_eq!(cache.reopen(stored.name()).unwrap(), stored);
    assert_eq!(inode(), first);

    fs::write(stored.path(), b"modem").unwrap();
    assert_eq!(cache.reopen(stored.name()), None);
    cache.store(b"model", "glb", "a").unwrap();
    assert_eq!(fs::read(stored.path()).unwrap(), b"model");
    assert_ne!(inode(), first);

    assert!(cache.store(b"model", "/../x", "a").is_err());
    assert_eq!(cache.reopen(&format!("../files/{}", stored.name())), None);
}

#[test]
fn records_outlive_the_process_unless_damaged() {
    let (dir, cache) = open(ROOMY);
    cache.put("key", "a", b"old");
    cache.put("key", "a", b"new");
    drop(cache);
    let cache = Cache::open(dir.path(), ROOMY).unwrap();
    assert_eq!(cache.get("key").unwrap(), b"new");
    assert_eq!(cache.get("other"), None);

    let path = CacheLayout::under(dir.path())
        .records
        .join(layout::record_name("key"));
    let mut flipped = fs::read(&path).unwrap();
    flipped[0] ^= 1;
    for damaged in [&flipped[..], b"short", b""] {
        fs::write(&path, damaged).unwrap();
        assert_eq!(cache.get("key"), None);
    }
}

#[test]
fn the_least_recently_used_goes_first_whether_file_or_record() {
    let (_dir, cache) = open(4500);
    let shown = cache.store(&[0; 1000], "png", "a").unwrap();
    let reused = store_unpinned(&cache, 1, "a");
    cache.put("idle", "a", &[2; 1000]);
    let idle = store_unpinned(&cache, 3, "a");
    store_unpinned(&cache, 1, "a");

    cache.put("new", "a", &[4; 1000]);
    assert_eq!(cache.get("idle"), None);
    assert!(idle.exists());
    store_unpinned(&cache, 5, "a");
    assert!(!idle.exists());

    cache.put("too large to keep", "a", &[6; 5000]);
    assert!(shown.path().exists() && reused.exists());
    assert_eq!(cache.get("new").unwrap(), [4; 1000]);
}

#[test]
fn what_pins_kept_over_the_limit_goes_at_the_end() {
    let (dir, cache) = open(2500);
    let shown: Vec<_> = (0..5)
        .map(|fill| cache.store(&[fill; 1000], "glb", "a").unwrap())
        .collect();
    let layout = CacheLayout::under(dir.path());
    drop(cache);
    assert_eq!(count(&layout.files), 5);
    drop(shown);
    assert_eq!(
        [&layout.files, &layout.hosts, &layout.leases].map(|folder| count(folder)),
        [2, 2, 0]
    );
}

#[test]
fn pins_hold_no_descriptors() {
    let (dir, cache) = open(ROOMY);
    let store = |number: u32| cache.store(&number.to_le_bytes(), "glb", "a").unwrap();
    let _shown: Vec<_> = (0..200).map(store).collect();
    let open_in_cache = fs::read_dir("/proc/self/fd")
        .unwrap()
        .filter_map(|descriptor| fs::read_link(descriptor.ok()?.path()).ok())
        .filter(|target| target.starts_with(dir.path()));
    assert_eq!(open_in_cache.count(), 1);
    assert_eq!(clear(dir.path(), None, None).unwrap(), freed(0, 0, 200));
}

#[test]
fn pins_bind_other_processes_until_their_own_is_killed() {
    const CHILD_CACHE: &str = "PLANETFALL_TEST_PINNING_CACHE";
    if let Some(dir) = std::env::var_os(CHILD_CACHE) {
        let cache = Cache::open(dir.as_ref(), ROOMY).unwrap();
        let _shown = cache.store(&[1; 1000], "glb", "a").unwrap();
        println!("holding a pin");
        let _ = std::io::stdin().read(&mut [0]);
        return;
    }
    let dir = tempdir().unwrap();
    let mut child = Command::new(std::env::current_exe().unwrap())
        .args(["pins_bind_other_processes", "--nocapture"])
        .env(CHILD_CACHE, dir.path())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().ends_with("holding a pin")));
    let leases = CacheLayout::under(dir.path()).leases;
    let lease = fs::read_dir(&leases).unwrap().next().unwrap().unwrap();
    fs::write(lease.path().join("partial.99"), b"half").unwrap();
    assert_eq!(clear(dir.path(), None, None).unwrap(), freed(0, 0, 1));
    assert_eq!(count(&lease.path()), 2);

    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(clear(dir.path(), None, None).unwrap(), freed(1, 1000, 0));
    assert_eq!(count(&leases), 0);
}

#[test]
fn caches_that_evict_each_others_files_never_lose_a_pinned_one() {
    let dir = tempdir().unwrap();
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                let cache = Cache::open(dir.path(), 0).unwrap();
                for fill in (0..4).cycle().take(200) {
                    let stored = cache.store(&[fill; 100], "glb", "a").unwrap();
                    assert!(stored.path().starts_with(dir.path()));
                    assert_eq!(fs::read(stored.path()).unwrap(), [fill; 100]);
                }
            });
        }
    });
}

#[test]
fn clearing_chooses_by_age_and_host() {
    let (dir, cache) = open(ROOMY);
    let old = store_unpinned(&cache, 1, "a.example");
    store_unpinned(&cache, 2, "a.example");
    store_unpinned(&cache, 3, "b.example:8080");
    store_unpinned(&cache, 4, "[::1]");
    cache.put("key", "B.example", &[0; 68]);
    let long_ago = SystemTime::now() - 3 * DAY;
    File::open(&old).unwrap().set_modified(long_ago).unwrap();

    let clear = |age, host| clear(dir.path(), age, host).unwrap();
    assert_eq!(clear(Some(DAY), Some("b.example")), freed(0, 0, 0));
    assert_eq!(clear(Some(DAY), None), freed(1, 1000, 0));
    assert!(!old.exists());
    assert_eq!(clear(None, Some("b.EXAMPLE:443")), freed(2, 1100, 0));
    assert_eq!(clear(None, Some("::1")), freed(1, 1000, 0));
    assert_eq!(clear(None, None), freed(1, 1000, 0));
}

#[test]
fn clearing_leaves_what_is_not_ours() {
    let (dir, cache) = open(ROOMY);
    store_unpinned(&cache, 1, "a");
    drop(cache);
    let layout = CacheLayout::under(dir.path());
    let elsewhere = tempdir().unwrap();
    let like_ours = format!("{}.glb", "0".repeat(64));
    let abandoned = layout.leases.join("0".repeat(32));
    fs::create_dir(&abandoned).unwrap();
    let mut theirs = vec![
        dir.path().join(&like_ours),
        elsewhere.path().join(&like_ours),
    ];
    let folders = [
        &layout.root,
        &layout.files,
        &layout.hosts,
        &layout.leases,
        &abandoned,
    ];
    theirs.extend(folders.map(|folder| folder.join("notes.1")));
    for path in &theirs {
        fs::write(path, b"theirs").unwrap();
    }
    fs::remove_dir(&layout.records).unwrap();
    symlink(elsewhere.path(), &layout.records).unwrap();
    symlink(&theirs[1], layout.files.join(&like_ours)).unwrap();
    theirs.push(layout.files.join(&like_ours));

    assert_eq!(clear(dir.path(), None, None).unwrap(), freed(1, 1000, 0));
    for path in &theirs {
        assert_eq!(fs::read(path).unwrap(), b"theirs");
    }
    let missing = dir.path().join("missing");
    assert_eq!(clear(&missing, None, None).unwrap(), freed(0, 0, 0));
    assert!(!missing.exists());
}

#[test]
fn an_unwritable_folder_gives_way_to_a_temporary_one() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let cache = Cache::open(&file.path().join("cache"), ROOMY).unwrap();
    let stored = cache.store(b"model", "glb", "a").unwrap();
    let temporary = stored.path().ancestors().nth(3).unwrap().to_owned();
    drop(cache);
    assert_eq!(fs::read(stored.path()).unwrap(), b"model");
    drop(stored);
    assert!(!temporary.exists());
}

#[test]
fn a_model_that_overflows_still_has_its_textures_beside_it() {
    let (dir, cache) = open(ROOMY);
    let before = cache.store(b"first texture", "png", "a").unwrap();
    let obstacle = format!("{}.png", blake3::hash(b"second texture"));
    fs::create_dir(before.path().with_file_name(obstacle)).unwrap();
    let refused = cache.store(b"second texture", "png", "a").unwrap();
    let model = cache.store(b"model", "glb", "a").unwrap();

    assert!(!model.path().starts_with(dir.path()));
    let beside_model = |texture: &CachedFile| fs::read(model.path().with_file_name(texture.name()));
    assert_eq!(beside_model(&before).unwrap(), b"first texture");
    assert_eq!(beside_model(&refused).unwrap(), b"second texture");
}

#[test]
fn a_full_disk_is_tried_again_after_evicting() {
    let (dir, cache) = open(ROOMY);
    let shown = cache.store(b"model", "glb", "a").unwrap();
    let idle = store_unpinned(&cache, 1, "a");
    let write = || match idle.exists() {
        true => Err(ErrorKind::StorageFull.into()),
        false => Ok(()),
    };
    folder::making_room(&CacheLayout::under(dir.path()), 10, write).unwrap();
    assert!(shown.path().exists());
}

#[test]
fn a_short_lived_file_evicts_nothing_and_goes_with_its_last_user_unless_it_is_kept() {
    let (_dir, cache) = open(3000);
    let download = store_unpinned(&cache, 1, "a");
    let files =
        Vec::from_iter((2..9).map(|fill| cache.store_short_lived(&[fill; 1000], "glb").unwrap()));
    assert!(download.exists());

    cache.keep(&files[0]).unwrap();
    let names = Vec::from_iter(files.iter().map(|file| file.name().to_owned()));
    let paths = Vec::from_iter(files.iter().map(|file| file.path().to_owned()));
    drop(files);
    assert!(paths.iter().all(|path| !path.exists()));
    assert_eq!(
        fs::read(cache.reopen(&names[0]).unwrap().path()).unwrap(),
        [2; 1000]
    );
    assert_eq!(cache.reopen(&names[1]), None);
}
