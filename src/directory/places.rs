//! Looking up places, domains and users.

use anyhow::{Context, Result, bail, ensure};
use reqwest::Method;
use serde_json::Value as Json;
use uuid::Uuid;

use super::Directory;
use crate::{
    base::text::printable,
    overte::{
        address::{DEFAULT_PORT, Route},
        ice,
    },
};

pub struct Listing {
    pub name: String,
    pub people: u64,
    pub description: String,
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
            let path = found["path"]
                .as_str()
                .map(|path| format!("/{}", path.trim_start_matches('/')));
            Ok((route_to(&found["domain"])?, path))
        };
        Result::<_>::with_context(find.await, || {
            format!("cannot find \"{}\"", printable(name))
        })
    }

    /// The places that are online, busiest first.
    pub async fn places(&self, search: Option<&str>) -> Result<Vec<Listing>> {
        let query = Vec::from_iter(
            [("status", "online")]
                .into_iter()
                .chain(search.map(|search| ("search", search))),
        );
        let reply = self
            .send(self.request(Method::GET, &["api", "v1", "places"], &query))
            .await?;
        let places = reply["data"]["places"]
            .as_array()
            .context("the directory's reply lists no places")?;
        let mut listings = Vec::from_iter(places.iter().filter_map(|place| {
            Some(Listing {
                name: place["name"].as_str()?.into(),
                people: number(&place["current_attendance"])
                    .or(number(&place["domain"]["num_users"]))
                    .unwrap_or(0),
                description: place["description"].as_str().unwrap_or_default().into(),
            })
        }));
        listings
            .sort_by_cached_key(|listing| (u64::MAX - listing.people, listing.name.to_lowercase()));
        Ok(listings)
    }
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
