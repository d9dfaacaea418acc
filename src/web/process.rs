//! The browser's process: its arguments, its environment and its empty profile.

use std::{
    env, fs,
    os::{fd::OwnedFd, unix::fs::symlink},
    path::Path,
    process::{Command, Stdio},
};

use anyhow::{Context, Result};
use serde_json::json;
use tokio::net::unix::pipe;

use super::program::find_program;
use crate::base::temporary::TemporaryFolder;

/// The browser reads DevTools on descriptor 3, and writes it on 4.
const WITH_PIPES: &str = r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >/dev/null"#;

const ARGUMENTS: &[&str] = &[
    "--headless=new",
    "--remote-debugging-pipe",
    "--no-startup-window",
    "--no-first-run",
    "--no-default-browser-check",
    // Each page is given a proxy on 127.0.0.1. All else goes to one that cannot be found, and no name is looked up.
    "--proxy-server=http://nowhere.invalid",
    "--proxy-bypass-list=<-loopback>",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    // UDP would pass the proxy by. Chrome and its headless shell each have a name for this.
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    // Some of the browser's own requests would go through a page's proxy.
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-component-extensions-with-background-pages",
    "--disable-client-side-phishing-detection",
    "--disable-default-apps",
    "--disable-domain-reliability",
    "--disable-extensions",
    "--disable-field-trial-config",
    "--disable-sync",
    "--disable-breakpad",
    "--disable-auto-reload",
    "--no-pings",
    "--deny-permission-prompts",
    "--disable-notifications",
    "--disable-speech-api",
    "--disable-print-preview",
    "--password-store=basic",
    "--autoplay-policy=no-user-gesture-required",
    // A document that comes back from this cache would keep its old volume.
    "--disable-back-forward-cache",
    "--disable-background-timer-throttling",
    "--disable-backgrounding-occluded-windows",
    "--disable-renderer-backgrounding",
    "--disable-smooth-scrolling",
    "--force-color-profile=srgb",
    "--force-device-scale-factor=1",
];

const DISABLED_FEATURES: &[&str] = &[
    "AutofillServerCommunication",
    "DialMediaRouteProvider",
    "HardwareMediaKeyHandling",
    "HttpsFirstBalancedModeAutoEnable",
    "HttpsUpgrades",
    "MediaRouter",
    "NetworkTimeServiceQuerying",
    "OptimizationHints",
    "PreconnectToSearch",
    "Translate",
    "WebRtcHideLocalIpsWithMdns",
];

/// What the browser would run for a link such as `mailto:`.
const OPENERS: [&str; 2] = ["xdg-open", "xdg-email"];

/// Dropping `folder` kills the browser.
pub struct BrowserProcess {
    pub folder: TemporaryFolder,
    pub input: pipe::Sender,
    pub output: pipe::Receiver,
    pub errors: pipe::Receiver,
}

impl BrowserProcess {
    /// Blocks.
    pub fn start(program: &Path, no_audio: bool) -> Result<Self> {
        let mut folder = TemporaryFolder::new("planetfall-web-")?;
        let profile = folder.path().join("profile");
        write_preferences(&profile).context("cannot make the browser's profile")?;
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", WITH_PIPES])
            .arg(program)
            .args(ARGUMENTS)
            .arg(format!(
                "--disable-features={}",
                DISABLED_FEATURES.join(",")
            ))
            .arg(format!("--user-data-dir={}", profile.display()))
            .args(no_audio.then_some("--mute-audio"))
            .current_dir(folder.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        set_environment(&mut command, folder.path())?;
        let child = folder
            .spawn(&mut command)
            .context("cannot start the browser")?;
        let (input, output, errors) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take());
        Ok(Self {
            folder,
            input: pipe::Sender::from_owned_fd(descriptor(input))?,
            output: pipe::Receiver::from_owned_fd(descriptor(output))?,
            errors: pipe::Receiver::from_owned_fd(descriptor(errors))?,
        })
    }
}

fn descriptor(pipe: Option<impl Into<OwnedFd>>) -> OwnedFd {
    pipe.expect("the command asked for a pipe").into()
}

fn write_preferences(profile: &Path) -> std::io::Result<()> {
    const NEVER: u8 = 2;
    let preferences = json!({
        "alternate_error_pages": { "enabled": false },
        "autofill": { "profile_enabled": false, "credit_card_enabled": false },
        "credentials_enable_service": false,
        "net": { "network_prediction_options": NEVER },
        "printing": { "enabled": false },
        "safebrowsing": { "enabled": false },
        "search": { "suggest_enabled": false },
        "translate": { "enabled": false },
        "webrtc": { "ip_handling_policy": "disable_non_proxied_udp" },
    });
    fs::create_dir_all(profile.join("Default"))?;
    fs::write(profile.join("Default/Preferences"), preferences.to_string())
}

/// Keeps the browser from the user's desktop, certificates and settings, but not from their sound server.
fn set_environment(command: &mut Command, folder: &Path) -> Result<()> {
    let search_path = env::var_os("PATH").unwrap_or_default();
    let stand_ins = folder.join("bin");
    fs::create_dir(&stand_ins)?;
    let does_nothing = find_program("false".as_ref(), &search_path);
    for opener in OPENERS {
        let target = does_nothing.as_deref().unwrap_or("/bin/false".as_ref());
        symlink(target, stand_ins.join(opener))?;
    }
    let folders = [stand_ins]
        .into_iter()
        .chain(env::split_paths(&search_path));
    command
        .env("PATH", env::join_paths(folders)?)
        .env("DBUS_SESSION_BUS_ADDRESS", "disabled:")
        .env_remove("DISPLAY")
        .env_remove("WAYLAND_DISPLAY");
    for name in [
        "HOME",
        "TMPDIR",
        "XDG_CONFIG_HOME",
        "XDG_CACHE_HOME",
        "XDG_DATA_HOME",
    ] {
        command.env(name, folder);
    }
    for (name, file) in [
        ("PULSE_COOKIE", "pulse/cookie"),
        ("PULSE_CLIENTCONFIG", "pulse/client.conf"),
    ] {
        let file = dirs::config_dir().map(|folder| folder.join(file));
        if let Some(file) = file.filter(|file| file.exists() && env::var_os(name).is_none()) {
            command.env(name, file);
        }
    }
    Ok(())
}
