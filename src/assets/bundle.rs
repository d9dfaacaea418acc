//! Crawled files under relative names, with the names inside them changed to match.
//!
//! Folders keep their shape, so most relative names need no change.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use percent_encoding::percent_decode_str;
use url::Url;

use super::{
    crawl::{Crawl, CrawledAsset},
    fetch::without_fragment,
    file::File,
    formats::{
        inside_fbx,
        relink::{is_material_library, looks_beside_itself, relink},
        script_urls::script_urls,
    },
};
use crate::base::text;

/// A content archive keeps its world and its settings under these.
const RESERVED_NAMES: [&str; 4] = [
    "models.json",
    "models.json.gz",
    "settings.json",
    "mappings.json",
];
/// Where the files of a world that is in a zip file are.
const ARCHIVE_FOLDER: &str = "atp:/.archive/";

pub struct Bundle {
    /// The folder whose files need no prefix.
    home: Option<Url>,
    names: BTreeMap<Url, String>,
    /// By name. A name has no slash in front, and is not percent-encoded.
    pub files: BTreeMap<String, Arc<Vec<u8>>>,
}

impl Bundle {
    pub fn of(crawl: &Crawl, home: Option<Url>) -> Self {
        let mut bundle = Self {
            home,
            names: BTreeMap::new(),
            files: BTreeMap::new(),
        };
        let files = BTreeMap::from_iter(
            crawl
                .values()
                .flat_map(|asset| &asset.files)
                .filter(|(url, _)| url.scheme() != "data"),
        );
        for (url, file) in &files {
            let name = bundle.add(bundle.place_of(&file.url), &file.bytes);
            bundle.names.insert((*url).clone(), name);
        }
        let scripts = BTreeSet::from_iter(crawl.values().flat_map(|asset| &asset.scripts));
        for (url, file) in files {
            let own = &bundle.names[url];
            let link = |text: &str, target: &Url| bundle.link(own, text, target);
            let relinked = match scripts.contains(url) {
                true => relink_script(file, url, &link),
                false => relink(file, &link),
            };
            bundle
                .files
                .extend(relinked.map(|bytes| (own.clone(), Arc::new(bytes))));
        }
        for asset in crawl.values() {
            bundle.copy_beside_model(asset);
        }
        bundle
    }

    /// Gives the name that the content has got.
    fn add(&mut self, wanted: String, bytes: &Arc<Vec<u8>>) -> String {
        let start = wanted.rfind('/').map_or(0, |slash| slash + 1);
        let is_reserved = RESERVED_NAMES.contains(&wanted[start..].to_ascii_lowercase().as_str());
        let is_taken = self.files.get(&wanted).is_some_and(|other| other != bytes);
        let mut name = wanted;
        if is_reserved || is_taken || name.len() == start {
            name.insert_str(start, &format!("{}-", &blake3::hash(bytes).to_hex()[..8]));
        }
        self.files.insert(name.clone(), bytes.clone());
        name
    }

    /// The name of a file or a folder, unless another has it.
    fn place_of(&self, url: &Url) -> String {
        let address = &url[..url::Position::AfterPath];
        let mut homes = self.home.iter().map(Url::as_str).chain([ARCHIVE_FOLDER]);
        let path = match (
            homes.find_map(|home| address.strip_prefix(home)),
            url.scheme(),
        ) {
            (Some(inside), _) => inside.into(),
            (None, "atp") => format!("atp/{}", url.path().trim_start_matches('/')),
            // The folders above say who the builder is, and nothing of the file.
            (None, "file") => format!("outside/{}", self.outside(url)),
            (None, _) => {
                let port = url
                    .port()
                    .map(|port| format!("-{port}"))
                    .unwrap_or_default();
                format!(
                    "web/{}{port}{}",
                    url.host_str().unwrap_or_default(),
                    url.path()
                )
            }
        };
        let plain = |part: &str| match &*percent_decode_str(part).decode_utf8_lossy() {
            "." | ".." => "_".into(),
            part => part.replace(
                |letter: char| letter.is_control() || "/\\:".contains(letter),
                "_",
            ),
        };
        Vec::from_iter(path.split('/').map(plain))
            .join("/")
            .replace("//", "/_/")
            .trim_start_matches('/')
            .into()
    }

    fn outside(&self, url: &Url) -> String {
        let relative = self.home.as_ref().and_then(|home| home.make_relative(url));
        let relative = relative.as_deref().unwrap_or(url.path());
        let path = relative.split(['?', '#']).next().unwrap_or_default();
        path.trim_start_matches("../")
            .trim_start_matches('/')
            .into()
    }

    /// What a file is called in the bundle, as a relative URL with no query or fragment.
    pub fn reference_to(&self, url: &Url) -> Option<String> {
        let url = without_fragment(url);
        let in_model = || {
            inside_fbx(&url)
                .and_then(|(model, name)| Some(format!("{}/{name}", self.names.get(&model)?)))
        };
        let name = self.names.get(&url).cloned().or_else(in_model)?;
        Some(url_of(&name).path()[1..].into())
    }

    /// Nothing if `text`, in the file named `own`, still leads to the target.
    fn link(&self, own: &str, text: &str, target: &Url) -> Option<String> {
        let name = match target.path().ends_with('/') && text.ends_with('/') {
            true => self.place_of(target),
            false => self.names.get(&without_fragment(target))?.clone(),
        };
        let (own, mut wanted) = (url_of(own), url_of(&name));
        let plain = |url: &Url| percent_decode_str(url.path()).collect::<Vec<u8>>();
        // One folder down, so that a name which climbs out of the bundle shows.
        let nested = |url: &Url| url.join(&format!("/root{}", url.path())).ok();
        let reached = nested(&own)?.join(&text.replace('\\', "/")).ok();
        if reached.is_some_and(|reached| {
            reached.scheme() == own.scheme()
                && nested(&wanted).is_some_and(|wanted| plain(&reached) == plain(&wanted))
        }) {
            return None;
        }
        wanted.set_fragment(target.fragment());
        let relative = own.join(".").ok()?.make_relative(&wanted)?;
        Some(if relative.starts_with("../") {
            relative
        } else {
            format!("./{relative}")
        })
    }

    /// The names inside an FBX cannot be changed, so what they no longer lead to is put where it looks first.
    fn copy_beside_model(&mut self, asset: &CrawledAsset) {
        for (model_url, model) in asset
            .files
            .iter()
            .filter(|(_, file)| looks_beside_itself(file))
        {
            let Some(model_name) = self.names.get(model_url).cloned() else {
                continue;
            };
            for (url, file) in &asset.files {
                let Some(name) = self
                    .names
                    .get(url)
                    .filter(|_| asset.images.contains_key(url) || is_material_library(file))
                else {
                    continue;
                };
                let has_moved = model
                    .url
                    .make_relative(url)
                    .is_none_or(|relative| self.link(&model_name, &relative, url).is_some());
                if has_moved || asset.moved_textures.contains(url) {
                    let folder = &model_name[..model_name.rfind('/').map_or(0, |slash| slash + 1)];
                    let place = self.place_of(url);
                    let copy = format!("{folder}{}", place.rsplit('/').next().unwrap_or_default());
                    let bytes = self.files[name].clone();
                    self.files.entry(copy).or_insert(bytes);
                }
            }
        }
    }
}

fn url_of(name: &str) -> Url {
    let mut url = Url::parse("bundle://files/").expect("it is a URL");
    url.set_path(&name.replace('%', "%25"));
    url
}

fn relink_script(
    file: &File,
    url: &Url,
    link: &dyn Fn(&str, &Url) -> Option<String>,
) -> Option<Vec<u8>> {
    let source = text::decode(&file.bytes).ok()?;
    let mut relinked = String::new();
    let mut copied = 0;
    for named in script_urls(&source)
        .into_iter()
        .filter(|named| named.is_whole)
    {
        let Some(mut new) = url
            .join(named.text)
            .ok()
            .and_then(|target| link(named.text, &target))
        else {
            continue;
        };
        // The script may add to the query.
        new.extend(named.text.find('?').map(|start| &named.text[start..]));
        relinked += &source[copied..named.span.start];
        relinked += &format!("Script.resolvePath({})", serde_json::Value::from(new));
        copied = named.span.end;
    }
    (copied > 0).then(|| (relinked + &source[copied..]).into())
}
