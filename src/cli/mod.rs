//! The command line.

pub mod help;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Result, anyhow};
use bytesize::ByteSize;
use clap::{Args, FromArgMatches, Parser, Subcommand, error::ErrorKind};
use glam::DVec3;
use url::Url;

use crate::{
    app::{
        config::{Config, avatar_url},
        stored::{Settings, StateFile},
    },
    base::{preferences::Preferences, text::printable, typed_url},
    entity::tables::Generation,
    headless,
    overte::address::{Address, DEFAULT_PORT, parse_numbers},
};

const MAX_PICTURE_SIDE: u32 = 8192;
const ADDRESS_HELP: &str =
    "A place name, hifi://HOST[:PORT][/PATH], or a world file's path, folder or URL";

/// Stand in Overte worlds from inside the Stardust XR compositor.
#[derive(Parser)]
#[command(version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,

    /// A place name, hifi://HOST[:PORT][/PATH], or a world file's path, folder or URL [default: the last one, else the demo]
    #[arg(value_parser = address, conflicts_with_all = ["demo", "clear_cache"])]
    pub address: Option<Address>,

    /// Visit the built-in demo world; with no Stardust session, write planetfall-demo.png
    #[arg(long, conflicts_with = "clear_cache")]
    pub demo: bool,

    /// Empty the cache, and say how much that freed
    #[arg(long, help_heading = "Cache")]
    pub clear_cache: bool,

    /// With --clear-cache: only what has not been used for this long, such as 30d
    #[arg(long, value_name = "AGE", requires = "clear_cache", value_parser = humantime::parse_duration, help_heading = "Cache")]
    pub older_than: Option<Duration>,

    /// With --clear-cache: only what came from this host
    #[arg(
        long,
        value_name = "NAME",
        requires = "clear_cache",
        help_heading = "Cache"
    )]
    pub host: Option<String>,

    #[command(flatten)]
    pub options: Options,
}

#[derive(Args, Clone)]
pub struct Options {
    /// Where downloads and baked files are kept [default: planetfall in the XDG cache folder]
    #[arg(long, global = true, value_name = "DIR", help_heading = "Cache")]
    pub cache_dir: Option<PathBuf>,

    /// The most that the cache may hold [default: 1GB]
    #[arg(long, global = true, value_name = "SIZE", help_heading = "Cache")]
    pub cache_size: Option<ByteSize>,

    /// The directory service, for place names and accounts [default: Overte's own]
    #[arg(long, global = true, value_name = "URL", env = "HIFI_METAVERSE_URL", value_parser = directory_url, help_heading = "Network")]
    pub directory: Option<Url>,

    /// Make no HTTP request: use only what is on this computer
    #[arg(long, global = true, help_heading = "Network")]
    pub offline: bool,

    /// Read URLs that start with PREFIX from a folder; may be repeated
    #[arg(long, global = true, value_name = "PREFIX=DIR", value_parser = url_map, help_heading = "Network")]
    pub map: Vec<(String, PathBuf)>,

    /// Stay this long after loading has finished, then give the result
    #[arg(long, global = true, value_name = "SECONDS", value_parser = seconds, help_heading = "Results")]
    pub after: Option<Duration>,

    /// Give up on a domain that does not answer
    #[arg(long, global = true, value_name = "SECONDS", default_value = "15", value_parser = seconds, help_heading = "Network")]
    pub timeout: Duration,

    /// Run no entity scripts
    #[arg(long, global = true, help_heading = "The world")]
    pub no_scripts: bool,

    /// Show the pages of Web entities, with an installed Chromium or Chrome
    #[arg(long, global = true, help_heading = "The world")]
    pub web: bool,

    /// Run an interface script or app of your own, which stays from world to world; may be repeated
    #[arg(long = "script", global = true, value_name = "URL", value_parser = script_url, help_heading = "You")]
    pub scripts: Vec<Url>,

    /// Play no sound, and use no microphone
    #[arg(long, global = true, help_heading = "You")]
    pub no_audio: bool,

    /// What others see you called [default: your account's name, else Visitor]
    #[arg(
        long = "name",
        global = true,
        value_name = "NAME",
        help_heading = "You"
    )]
    pub display_name: Option<String>,

    /// The model that others see you as: an FST, FBX, GLB or VRM that they can fetch
    #[arg(long, global = true, value_name = "URL", value_parser = avatar_url, help_heading = "You")]
    pub avatar: Option<Url>,

    /// Print the chat, and say each line of standard input [default: on a terminal]
    #[arg(long, global = true, help_heading = "You")]
    pub chat: bool,

    /// Show the world as a miniature
    #[arg(long, global = true, help_heading = "The world")]
    pub tabletop: bool,

    /// Start with the panel open, and stay if a place cannot be reached
    #[arg(long, global = true, help_heading = "You")]
    pub panel: bool,

    /// Draw no sky, and so keep your own surroundings or passthrough
    #[arg(long, global = true, help_heading = "The world")]
    pub no_sky: bool,

    /// Leave the session's sky light alone, and so show no reflections
    #[arg(long, global = true, help_heading = "The world")]
    pub no_gloss: bool,

    /// Show motion as it comes off the network, with no jitter buffer
    #[arg(long, global = true, help_heading = "The world")]
    pub raw_motion: bool,

    /// Write a JSON report to this file on exit
    #[arg(long, global = true, value_name = "FILE", help_heading = "Results")]
    pub report: Option<PathBuf>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Visit a world with the tools out; a world file is made if need be, and is saved as you go
    Edit {
        /// A world file's path, a place name or hifi://HOST[:PORT][/PATH]
        #[arg(value_parser = address)]
        address: Address,
    },
    /// List what is wrong with a world, and exit with 1 if it has a fault
    Check {
        #[arg(value_parser = address, help = ADDRESS_HELP)]
        address: Address,
        /// Print the list as JSON
        #[arg(long)]
        json: bool,
    },
    /// Write a world with every file that it needs as one zip file, which opens offline
    Pack {
        #[arg(value_parser = address, help = ADDRESS_HELP)]
        address: Address,
        /// The zip file to write
        #[arg(short, long, value_name = "WORLD.zip")]
        output: PathBuf,
    },
    /// Draw a world to a picture, with no Stardust session
    Snapshot {
        #[arg(value_parser = address, help = ADDRESS_HELP)]
        address: Address,
        /// The picture to write: a JPEG if its name ends in .jpg or .jpeg, and else a PNG
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
        /// Stop loading after this long, draw what has come, and exit with 1
        #[arg(long, value_name = "SECONDS", value_parser = seconds)]
        time_limit: Option<Duration>,
        #[command(flatten)]
        camera: Camera,
    },
    /// Print a world's entities as Overte world JSON; fetches no assets
    Inspect {
        #[arg(value_parser = address, help = ADDRESS_HELP)]
        address: Address,
    },
    /// Write a world as one self-contained GLB
    Export {
        #[arg(value_parser = address, help = ADDRESS_HELP)]
        address: Address,
        /// The GLB file to write
        #[arg(short, long, value_name = "FILE.glb")]
        output: PathBuf,
    },
    /// Write one model file as a still GLB with its own materials: no light, skin or animation
    ///
    /// It keeps triangles in their rest pose, normals, vertex colours, one UV set, and each material's colour,
    /// opacity, metalness, emission, and colour and emissive maps. Node names and the hierarchy are always lost.
    ///
    /// It drops these, and warns if the model has them: skin, animation, blend shapes, cameras, lights, points and
    /// lines, extra UV sets, roughness, other maps, unlit shading and emission above 1.
    Convert {
        /// An FBX, OBJ, glTF, VRM or FST file
        model: PathBuf,
        /// The GLB file to write
        #[arg(short, long, value_name = "FILE.glb")]
        output: PathBuf,
    },
    /// Serve a world file as a domain on loopback; saving the file edits the world live
    Serve {
        /// A world file's path or URL
        #[arg(value_parser = world_file)]
        world: Address,
        /// The UDP port; 0 picks a free one
        #[arg(long, default_value_t = DEFAULT_PORT)]
        port: u16,
        /// The protocol generation: v154, v147 or v133 [default: the newest]
        #[arg(long, value_parser = generation)]
        protocol: Option<&'static Generation>,
        /// A folder to serve as atp:/
        #[arg(long, value_name = "DIR")]
        assets: Option<PathBuf>,
        /// Let visitors add, edit and erase entities, in memory only
        #[arg(long)]
        writable: bool,
        /// As --writable, but save their edits in the world file, and their uploads in the --assets folder
        #[arg(long)]
        save: bool,
    },
    /// List the places that are online, busiest first
    Places {
        /// Only those with this in their name or description
        search: Option<String>,
    },
    /// Log in to the directory, for domains that need an account; asks for the password
    Login {
        /// Your user name or e-mail address [default: asked for]
        name: Option<String>,
    },
    /// Forget the account, and have the directory revoke its token
    Logout,
    /// Check the compositor, the limit on open files, the cache, the directory and a domain
    Doctor {
        #[arg(value_parser = address, help = ADDRESS_HELP)]
        address: Option<Address>,
        /// Save the domain's first entity packets, for a bug report
        #[arg(long, value_name = "FILE.json", requires = "address")]
        save_packets: Option<PathBuf>,
    },
    /// Install this program with its launcher entry, AppStream data, man pages and shell completions
    Install {
        /// [default: ~/.local]
        #[arg(long, value_name = "DIR")]
        prefix: Option<PathBuf>,
        /// Put the files under this folder, as packagers do
        #[arg(long, value_name = "DIR")]
        root: Option<PathBuf>,
    },
    /// Print shell completions
    Completions { shell: clap_complete::Shell },
    /// Run the built-in compositor by itself, for the tests
    #[command(hide = true)]
    Compositor {
        #[arg(value_parser = stardust_version)]
        release: headless::StardustVersion,
    },
}

#[derive(Parser)]
pub struct Camera {
    /// In pixels
    #[arg(long, value_name = "WIDTHxHEIGHT", default_value = "1280x720", value_parser = size, help_heading = "Camera")]
    pub size: [u32; 2],
    /// Where the visitor's eye is [default: 1.6 m above the spawn point]
    #[arg(long, value_name = "X,Y,Z", allow_hyphen_values = true, value_parser = point, help_heading = "Camera")]
    pub eye: Option<DVec3>,
    /// What it looks at [default: the way the spawn point faces]
    #[arg(long, value_name = "X,Y,Z", allow_hyphen_values = true, value_parser = point, help_heading = "Camera")]
    pub look_at: Option<DVec3>,
    /// The vertical field of view
    #[arg(long, value_name = "DEGREES", default_value = "70", value_parser = field_of_view, help_heading = "Camera")]
    pub fov: f64,
}

impl Default for Camera {
    fn default() -> Self {
        Self::parse_from([""])
    }
}

impl Cli {
    /// Exits with status 2 on wrong usage.
    pub fn read() -> Self {
        let cli = Self::from_arg_matches(&help::command().get_matches())
            .unwrap_or_else(|error| error.exit());
        let conflict = match &cli.command {
            Some(_) if cli.demo || cli.clear_cache || cli.address.is_some() => {
                "a command cannot follow an address, --demo or --clear-cache"
            }
            Some(Command::Snapshot { camera, .. })
                if camera.eye.is_some() && camera.eye == camera.look_at =>
            {
                "--eye and --look-at must differ"
            }
            _ => return cli,
        };
        help::command()
            .error(ErrorKind::ArgumentConflict, conflict)
            .exit()
    }
}

impl Options {
    /// The settings fill in what the command line and the environment have left open.
    pub fn into_config(self, settings: Settings) -> anyhow::Result<Config> {
        for name in settings.others.keys().filter(|name| *name != "version") {
            tracing::warn!(
                "{} has the unknown setting \"{}\"",
                Settings::NAME,
                printable(name)
            );
        }
        let directory = setting("directory", settings.directory, directory_url)?;
        let cache_size = setting("cache_size", settings.cache_size, str::parse)?;
        let avatar = setting("avatar", settings.avatar, avatar_url)?;
        let usual_scripts = settings
            .scripts
            .iter()
            .map(|text| setting("scripts", Some(text.clone()), usual_script_url));
        let usual_scripts = usual_scripts
            .filter_map(Result::transpose)
            .collect::<anyhow::Result<_>>()?;
        let density = settings.pixels_per_degree.map(|number| number.to_string());
        let pixels_per_degree = setting("pixels_per_degree", density, pixels_per_degree)?;
        let preferences = Preferences::read_or_warn()
            .unwrap_or_default()
            .within_limits();
        // What was chosen on the panel comes before the settings, even if that is the plain figure.
        let avatar = preferences
            .avatar
            .as_deref()
            .map_or(avatar, |chosen| avatar_url(chosen).ok());
        let default = Config::default();
        Ok(Config {
            cache_dir: self.cache_dir.unwrap_or(default.cache_dir),
            cache_size: self.cache_size.or(cache_size).unwrap_or(default.cache_size),
            directory_url: self
                .directory
                .or(directory)
                .unwrap_or(default.directory_url),
            stun_server: settings.stun_server.unwrap_or(default.stun_server),
            offline: self.offline,
            map: self.map,
            after: self.after,
            timeout: self.timeout,
            no_scripts: self.no_scripts,
            web: self.web,
            scripts: self.scripts,
            usual_scripts,
            no_audio: self.no_audio || settings.no_audio,
            no_sky: self.no_sky || settings.no_sky,
            no_gloss: self.no_gloss || settings.no_gloss,
            pixels_per_degree: pixels_per_degree.unwrap_or(default.pixels_per_degree),
            display_name: self
                .display_name
                .or(preferences.name.clone())
                .or(settings.name),
            avatar: self.avatar.or(avatar),
            chat: self.chat,
            tabletop: self.tabletop,
            panel: self.panel,
            raw_motion: self.raw_motion,
            report: self.report,
            building: default.building,
            preferences,
        })
    }
}

fn setting<T>(
    name: &str,
    text: Option<String>,
    parse: impl Fn(&str) -> Parsed<T>,
) -> anyhow::Result<Option<T>> {
    let value = text.as_deref().map(parse).transpose();
    value.map_err(|reason| anyhow!("{name} in {} is wrong: {reason}", Settings::NAME))
}

type Parsed<T> = Result<T, String>;

fn address(text: &str) -> Parsed<Address> {
    Address::parse(text).map_err(|error| format!("{error:#}"))
}

fn directory_url(text: &str) -> Parsed<Url> {
    typed_url::parse(text)
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or_else(|| format!("expected a URL, as in {}", crate::directory::DEFAULT_URL))
}

/// A bare `app.js` is a file, and no host.
fn typed_script_url(text: &str) -> Option<Url> {
    typed_url::parse(text)
        .filter(|url| url.path() != "/" && matches!(url.scheme(), "http" | "https" | "file"))
}

/// No shell expands a `~` that is quoted or in the settings.
fn with_home(path: &str) -> PathBuf {
    let in_home = path.strip_prefix("~/").zip(dirs::home_dir());
    in_home.map_or(path.into(), |(rest, home)| home.join(rest))
}

/// A file that is there comes before a host of the same name.
fn script_url(text: &str) -> Parsed<Url> {
    let file = with_home(typed_url::unwrapped(text))
        .canonicalize()
        .ok()
        .filter(|path| path.is_file());
    file.and_then(|path| Url::from_file_path(path).ok())
        .or_else(|| typed_script_url(text))
        .ok_or_else(|| {
            format!(
                "there is no file \"{}\", and that is no http:, https: or file: URL",
                printable(text)
            )
        })
}

/// The settings hold in any working folder. A file that has gone is reported when it is loaded.
fn usual_script_url(text: &str) -> Parsed<Url> {
    let text = typed_url::unwrapped(text);
    Url::from_file_path(with_home(text))
        .ok()
        .or_else(|| typed_script_url(text))
        .ok_or_else(|| {
            format!(
                "\"{}\" is neither a URL nor a path that starts with / or ~/",
                printable(text)
            )
        })
}

fn world_file(text: &str) -> Parsed<Address> {
    if Path::new(text).is_dir() {
        address(&format!("{}/", text.trim_end_matches('/')))
    } else if text.contains("://") {
        address(text)
    } else {
        Address::of_file(Path::new(text)).map_err(|error| error.to_string())
    }
}

fn generation(text: &str) -> Parsed<&'static Generation> {
    Generation::named(text)
        .ok_or_else(|| format!("the known generations are {}", Generation::names()))
}

fn stardust_version(text: &str) -> Parsed<headless::StardustVersion> {
    match text {
        "0.51" => Ok(headless::StardustVersion::V051),
        "0.52" => Ok(headless::StardustVersion::V052),
        _ => Err("expected 0.51 or 0.52".into()),
    }
}

/// Either half may hold an equals sign, so the split is wherever a folder follows.
fn url_map(text: &str) -> Parsed<(String, PathBuf)> {
    let mut splits = text
        .match_indices('=')
        .map(|(at, _)| (&text[..at], Path::new(&text[at + 1..])));
    match splits
        .clone()
        .find(|(prefix, folder)| !prefix.is_empty() && folder.is_dir())
    {
        Some((prefix, folder)) => Ok((prefix.into(), folder.into())),
        None => Err(
            match splits.next_back().filter(|(prefix, _)| !prefix.is_empty()) {
                Some((_, folder)) => format!("\"{}\" is not a folder", folder.display()),
                None => "expected PREFIX=DIR, as in https://example.org/=assets".into(),
            },
        ),
    }
}

fn seconds(text: &str) -> Parsed<Duration> {
    let duration = text
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration
        .filter(|duration| duration.as_secs() < 1 << 32)
        .ok_or_else(|| "expected a number of seconds, 0 or more".into())
}

fn size(text: &str) -> Parsed<[u32; 2]> {
    let side = |text: &str| {
        text.trim()
            .parse()
            .ok()
            .filter(|side| (1..=MAX_PICTURE_SIDE).contains(side))
    };
    let sides = text
        .split_once(['x', 'X'])
        .and_then(|(width, height)| Some([side(width)?, side(height)?]));
    sides.ok_or_else(|| format!("expected WIDTHxHEIGHT, each from 1 to {MAX_PICTURE_SIDE}"))
}

fn point(text: &str) -> Parsed<DVec3> {
    parse_numbers(text)
        .map(DVec3::from)
        .ok_or_else(|| "expected three numbers, as in 0,1.6,-2".into())
}

fn pixels_per_degree(text: &str) -> Parsed<f32> {
    text.parse()
        .ok()
        .filter(|pixels| (1.0..=120.0).contains(pixels))
        .ok_or_else(|| "expected a number from 1 to 120".into())
}

fn field_of_view(text: &str) -> Parsed<f64> {
    text.parse()
        .ok()
        .filter(|degrees| *degrees > 0.0 && *degrees < 180.0)
        .ok_or_else(|| "expected degrees between 0 and 180".into())
}
