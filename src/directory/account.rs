//! Logging in. The password goes to the directory once; what is kept is a token and a key.

use std::time::SystemTime;

use anyhow::{Context, Result};
use reqwest::{Method, header::CONTENT_TYPE};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use url::{Url, form_urlencoded};

use super::{Directory, NotLoggedIn};
use crate::overte::credentials::{AccountKey, Credentials};

/// What Overte's directory gives, for one that does not say.
const USUAL_LIFE_SECONDS: f64 = 7.0 * 24.0 * 3600.0;
/// A token is renewed once it has used this share of its life, since the next chance may be days away.
const RENEWED_AFTER: f64 = 1.0 / 14.0;

#[derive(Clone, Serialize, Deserialize)]
pub struct Account {
    /// The token is never sent to any other directory.
    pub directory: String,
    pub username: String,
    pub access_token: String,
    pub refresh_token: String,
    pub private_key: AccountKey,
    /// When to ask for a new token, in seconds since 1970. The first release stored no such time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub renew_from: Option<u64>,
}

impl Account {
    pub fn belongs_to(&self, directory: &Url) -> bool {
        self.directory.trim_end_matches('/') == directory.as_str().trim_end_matches('/')
    }

    pub fn is_due_for_renewal(&self) -> bool {
        Some(seconds_since_1970()) >= self.renew_from
    }

    fn take(&mut self, tokens: Tokens) {
        (self.access_token, self.renew_from) = (tokens.access, Some(tokens.renew_from));
        if !tokens.refresh.is_empty() {
            self.refresh_token = tokens.refresh;
        }
    }

    pub fn credentials(&self) -> Credentials {
        Credentials {
            username: self.username.clone(),
            key: self.private_key.clone(),
        }
    }
}

struct Tokens {
    access: String,
    refresh: String,
    renew_from: u64,
}

impl Tokens {
    /// The directory's two routes name the access token and its life differently.
    fn read(reply: &Json, [access, life]: [&str; 2]) -> Result<Self> {
        let life = reply[life].as_f64().unwrap_or(USUAL_LIFE_SECONDS);
        Ok(Self {
            access: reply[access]
                .as_str()
                .context("the directory's reply holds no token")?
                .into(),
            refresh: text(reply, "/refresh_token").unwrap_or_default(),
            renew_from: seconds_since_1970().saturating_add((life * RENEWED_AFTER) as u64),
        })
    }
}

/// By the wall clock, which counts the time that the computer sleeps.
fn seconds_since_1970() -> u64 {
    SystemTime::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_secs()
}

fn text(reply: &Json, pointer: &str) -> Option<String> {
    Some(reply.pointer(pointer)?.as_str()?.into())
}

impl Directory {
    async fn tokens(&self, grant: &[(&str, &str)]) -> Result<Tokens> {
        let form = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(grant)
            .append_pair("scope", "owner")
            .finish();
        let request = self.request(Method::POST, &["oauth", "token"], &[]);
        let reply = self
            .send(
                request
                    .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
                    .body(form),
            )
            .await?;
        Tokens::read(&reply, ["access_token", "expires_in"])
    }

    /// Asks a route of the API with a token.
    async fn ask_as(
        &self,
        token: &str,
        method: Method,
        route: &[&str],
        query: &[(&str, &str)],
    ) -> Result<Json> {
        let request = self.request(method, &[&["api", "v1"], route].concat(), query);
        self.send(request.bearer_auth(token)).await
    }

    /// Whose token this is. Fails with `NotLoggedIn` if it is dead.
    pub async fn user_of(&self, token: &str) -> Result<String> {
        let profile = self
            .ask_as(token, Method::GET, &["user", "profile"], &[])
            .await?;
        text(&profile, "/data/user/username").context("the directory's reply holds no user name")
    }

    /// Trades a live token for a new one. Overte's directory takes no refresh token.
    pub async fn renew(&self, account: &mut Account) -> Result<()> {
        let reply = self
            .ask_as(
                &account.access_token,
                Method::POST,
                &["token", "new"],
                &[("scope", "owner")],
            )
            .await?;
        account.take(Tokens::read(
            &reply["data"],
            ["token", "token_expiration_seconds"],
        )?);
        Ok(())
    }

    /// A token is deleted by its ID, which only the list of the account's tokens gives.
    pub async fn revoke(&self, token: &str) -> Result<()> {
        let list = match self.ask_as(token, Method::GET, &["tokens"], &[]).await {
            Err(error) if error.is::<NotLoggedIn>() => return Ok(()),
            list => list?,
        };
        let mut entries = list["data"]["tokens"].as_array().into_iter().flatten();
        let entry = entries.find(|entry| entry["token"] == token);
        let (account, id) = entry
            .and_then(|entry| entry["accountId"].as_str().zip(entry["id"].as_str()))
            .context("the directory does not list it")?;
        self.ask_as(
            token,
            Method::DELETE,
            &["account", account, "tokens", id],
            &[],
        )
        .await
        .map(drop)
    }

    /// `name` may be an e-mail address.
    pub async fn log_in(&self, name: &str, password: &str) -> Result<Account> {
        let tokens = self
            .tokens(&[
                ("grant_type", "password"),
                ("username", name),
                ("password", password),
            ])
            .await?;
        let account = Account {
            directory: self.url.to_string(),
            username: self.user_of(&tokens.access).await?,
            access_token: tokens.access,
            refresh_token: tokens.refresh,
            renew_from: Some(tokens.renew_from),
            private_key: tokio::task::spawn_blocking(AccountKey::generate).await??,
        };
        self.upload_key(&account).await?;
        Ok(account)
    }

    /// An account holds one key, so logging in with another client replaces ours.
    pub async fn restore_key(&self, account: &mut Account) -> Result<()> {
        let Err(refusal) = self.upload_key(account).await else {
            return Ok(());
        };
        // Another directory may take a refresh token.
        let grant = [
            ("grant_type", "refresh_token"),
            ("refresh_token", &account.refresh_token),
        ];
        account.take(self.tokens(&grant).await.or(Err(refusal))?);
        self.upload_key(account).await
    }

    async fn upload_key(&self, account: &Account) -> Result<()> {
        let boundary = uuid::Uuid::new_v4().simple().to_string();
        let head = format!(
            "--{boundary}\r\nContent-Disposition: form-data; name=\"public_key\"; filename=\"public_key\"\r\n\
             Content-Type: application/octet-stream\r\n\r\n"
        );
        let body = [
            head.into_bytes(),
            account.private_key.public_part()?,
            format!("\r\n--{boundary}--\r\n").into_bytes(),
        ];
        let request = self
            .request(Method::PUT, &["api", "v1", "user", "public_key"], &[])
            .bearer_auth(&account.access_token);
        let request = request.header(
            CONTENT_TYPE,
            format!("multipart/form-data; boundary={boundary}"),
        );
        self.send(request.body(body.concat())).await.map(drop)
    }
}
