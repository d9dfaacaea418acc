//! Looking up places, domains and users.

use anyhow::{Context, Result, bail, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use reqwest::Method;
use serde_json::Value as Json;
use uuid::Uuid;

use super::Directory;
use crate::{
    base::text::{folded, printable},
    overte::{
        address::{DEFAULT_PORT, Route, parse_viewpoint},
        ice,
        packet::is_known_signature,
    },
};

/// Of 1,000 places each.
const MAX_PAGES: u64 = 100;

/// The places that can be entered, busiest first, and how many others the directory lists as online.
#[derive(Default)]
pub struct PlaceList {
    pub open: Vec<Listing>,
    pub stopped: usize,
    pub of_other_protocols: usize,
}

pub struct Listing {
    pub name: String,
    pub people: u64,
    pub description: String,
    /// A picture's URL.
    pub thumbnail: Option<String>,
}

impl Directory {
    /// For a place name, a domain ID or `@user`. Also gives the path that the directory has for it.
    pub async fn locate(&self, name: &str, token: Option<&str>) -> Result<(Route, Option<String>)> {
        let get = async |route: &[&str], token: Option<&str>| {
            let request = self.request(Method::GET, &[&["api", "v1"], route].concat(), &[]);
            self.send(
                token
                    .into_iter()
                    .fold(request, |request, token| request.bearer_auth(token)),
            )
            .await
        };
        let find = async {
            let found = match (name.strip_prefix('@'), Uuid::parse_str(name)) {
                (Some(user), _) => {
                    let mut location =
                        get(&["users", user, "location"], token).await?["data"]["location"].clone();
                    ensure!(
                        location["online"] != false && location.is_object(),
                        "they are not online"
                    );
                    location["domain"] = location["root"]["domain"].clone();
                    location
                }
                (_, Ok(id)) => get(&["domains", &id.to_string()], None).await?["data"].clone(),
                _ => get(&["places", name], None).await?["data"]["place"].clone(),
            };
            let path = found["path"].as_str().map(arrival_path);
            Ok((route_to(&found["domain"])?, path))
        };
        Result::<_>::with_context(find.await, || {
            format!("cannot find \"{}\"", printable(name))
        })
    }

    /// `search` is never sent: the directory takes it as a regular expression, and an invalid one ends its process.
    pub async fn places(&self, search: Option<&str>) -> Result<PlaceList> {
        let wanted = folded(search.unwrap_or_default());
        let mut list = PlaceList::default();
        for page in 1..=MAX_PAGES {
            let query = [("status", "online"), ("page", &page.to_string())];
            let reply = self
                .send(self.request(Method::GET, &["api", "v1", "places"], &query))
                .await?;
            let places = reply["data"]["places"]
                .as_array()
                .context("the directory's reply lists no places")?;
            for place in places {
                list.add(place, &wanted);
            }
            // A page may be short, since places are hidden after they are counted, and `total_pages` only echoes `page`.
            let counts = number(&reply["per_page"]).zip(number(&reply["total_entries"]));
            if counts.is_none_or(|(per_page, total)| per_page.saturating_mul(page) >= total) {
                break;
            }
            if page == MAX_PAGES {
                tracing::warn!(
                    "the directory has more than {MAX_PAGES} pages of places; the rest are left out"
                );
            }
        }
        list.open
            .sort_by_cached_key(|listing| (u64::MAX - listing.people, listing.name.to_lowercase()));
        Ok(list)
    }
}

impl PlaceList {
    fn add(&mut self, place: &Json, wanted: &str) {
        let [name, description] =
            ["name", "description"].map(|key| place[key].as_str().unwrap_or_default());
        let domain = &place["domain"];
        if name.is_empty()
            || ![name, description]
                .iter()
                .any(|text| folded(text).contains(wanted))
        {
            return;
        }
        let signature = domain["protocol_version"]
            .as_str()
            .filter(|signature| !signature.is_empty());
        if domain["active"] == false {
            self.stopped += 1;
        } else if signature.is_some_and(|signature| {
            !is_known_signature(&STANDARD.decode(signature).unwrap_or_default())
        }) {
            self.of_other_protocols += 1;
        } else {
            self.open.push(Listing {
                name: name.into(),
                people: number(&place["current_attendance"])
                    .or(number(&domain["num_users"]))
                    .unwrap_or(0),
                description: description.into(),
                thumbnail: place["thumbnail"]
                    .as_str()
                    .or(place["images"][0].as_str())
                    .map(String::from),
            });
        }
    }
}

/// Some owners put a whole address in a place's path.
fn arrival_path(listed: &str) -> String {
    let after_host = listed.find('/').map(|slash| &listed[slash..]);
    let viewpoint = after_host
        .filter(|rest| parse_viewpoint(listed).is_none() && parse_viewpoint(rest).is_some());
    format!("/{}", viewpoint.unwrap_or(listed).trim_start_matches('/'))
}

/// The directory writes some numbers as text.
fn number(value: &Json) -> Option<u64> {
    value
        .as_u64()
        .or_else(|| value.as_str()?.trim().parse().ok())
}

fn route_to(domain: &Json) -> Result<Route> {
    ensure!(domain.is_object(), "it belongs to no domain");
    let text = |key: &str| {
        domain[key]
            .as_str()
            .map(str::trim)
            .filter(|text| !text.is_empty())
    };
    if let Some(host) = text("network_address") {
        let port = number(&domain["network_port"]).and_then(|port| u16::try_from(port).ok());
        return Ok(Route::Direct {
            host: host.into(),
            port: port.filter(|port| *port != 0).unwrap_or(DEFAULT_PORT),
        });
    }
    // One whose heartbeats have lapsed may still answer at its address, but ICE has forgotten it.
    ensure!(domain["active"] != false, "its domain is not running");
    let Some(id) = text("id").and_then(|id| Uuid::parse_str(id).ok()) else {
        bail!("the directory has neither an address nor an ID for its domain");
    };
    Ok(Route::Ice {
        server: text("ice_server_address")
            .unwrap_or(ice::DEFAULT_SERVER)
            .into(),
        domain: id,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_tried_even_if_the_directory_has_not_heard_from_its_domain() {
        let domain = serde_json::json!({"active": false, "network_address": "a.example"});
        assert!(matches!(
            route_to(&domain),
            Ok(Route::Direct {
                port: DEFAULT_PORT,
                ..
            })
        ));
    }
}
