//! A directory made of the real server's recorded replies, with its paging and the life of its tokens.

use std::sync::{Arc, Mutex};

use serde_json::{Value as Json, json};

use super::{Request, WebServer, shared};

/// The real server's is 1,000.
const PER_PAGE: usize = 4;

pub struct RecordedDirectory {
    pub server: WebServer,
    pub option: String,
    pub live_tokens: Arc<Mutex<Vec<String>>>,
}

impl RecordedDirectory {
    /// Every running domain is at this port of loopback. Nothing without the shared folder.
    pub fn start(port: u16) -> Option<Self> {
        let folder = shared()?.join("overte/directory-replies");
        let recorded = move |name: &str| -> Json {
            let text = std::fs::read_to_string(folder.join(format!("{name}.json"))).unwrap();
            let text = text.replace(
                "\"network_port\": 40102",
                &format!("\"network_port\": {port}"),
            );
            serde_json::from_str::<Json>(&text).unwrap()["body"].take()
        };
        let live_tokens = Arc::<Mutex<Vec<String>>>::default();
        let tokens = live_tokens.clone();
        let mut issued = 0;
        let server = WebServer::answering(move |Request { path, head, body }| {
            let mut tokens = tokens.lock().unwrap();
            let is_logged_in = tokens
                .iter()
                .any(|token| head.contains(&format!("authorization: Bearer {token}")));
            let mut issue = |name: &str, pointer: &str| {
                let mut reply = recorded(name);
                issued += 1;
                tokens.push(format!("token{issued}"));
                *reply.pointer_mut(pointer).unwrap() = json!(tokens.last());
                reply
            };
            let (route, query) = path.split_once('?').unwrap_or((&path, ""));
            let reply = match Vec::from_iter(route.trim_start_matches("/api/v1").split('/'))[1..] {
                ["oauth", "token"] if body.starts_with(b"grant_type=password") => {
                    issue("token-ok", "/access_token")
                }
                ["oauth", "token"] => recorded("refresh-as-planetfall-sends-it"),
                ["places"] => page(recorded("places-online"), query),
                ["places", name] => place(&recorded, name),
                _ if !is_logged_in => recorded("profile-dead-token"),
                ["token", "new"] => issue("token-new", "/data/token"),
                ["user", "profile"] => recorded("profile"),
                ["user", "public_key"] => json!({"status": "success"}),
                ["tokens"] => {
                    let entry = |token| json!({"id": format!("id-{token}"), "token": token, "accountId": "ada"});
                    json!({"status": "success", "data": {"tokens": Vec::from_iter(tokens.iter().map(entry))}})
                }
                ["account", "ada", "tokens", id] if head[0].starts_with("DELETE") => {
                    tokens.retain(|token| format!("id-{token}") != id);
                    json!({"status": "success"})
                }
                _ => return ("404 Not Found".into(), Vec::new()),
            };
            ("200 OK".into(), reply.to_string().into())
        });
        Some(Self {
            option: format!("--directory={}", server.url),
            server,
            live_tokens,
        })
    }
}

fn page(mut reply: Json, query: &str) -> Json {
    assert!(
        !query.contains("search"),
        "a search can end the real server"
    );
    let number = query
        .split_once("&page=")
        .map_or(1, |(_, number)| number.parse().unwrap());
    let all = reply["data"]["places"].as_array().unwrap().clone();
    reply["data"]["places"] = json!(all.chunks(PER_PAGE).nth(number - 1).unwrap_or_default());
    for (key, value) in [
        ("current_page", number),
        ("total_pages", number),
        ("per_page", PER_PAGE),
        ("total_entries", all.len()),
    ] {
        reply[key] = json!(value);
    }
    reply
}

fn place(recorded: impl Fn(&str) -> Json, name: &str) -> Json {
    let listed = recorded("places-online");
    let mut places = listed["data"]["places"].as_array().unwrap().iter();
    match places.find(|place| place["name"].as_str().unwrap().eq_ignore_ascii_case(name)) {
        Some(place) => json!({"status": "success", "data": {"place": place}}),
        None => recorded("place-Nowhere"),
    }
}
