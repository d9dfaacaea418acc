//! Logging in. The password goes to the directory once; what is kept is a token and a key.

use anyhow::{Context, Result};
use reqwest::{Method, header::CONTENT_TYPE};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use url::{Url, form_urlencoded};

use super::Directory;
use crate::overte::credentials::{AccountKey, Credentials};

#[derive(Serialize, Deserialize)]
pub struct Account {
    /// The token is never sent to any other directory.
    pub directory: String,
    pub username: String,
    pub access_token: String,
    pub refresh_token: String,
    pub private_key: AccountKey,
}

impl Account {
    pub fn belongs_to(&self, directory: &Url) -> bool {
        self.directory.trim_end_matches('/') == directory.as_str().trim_end_matches('/')
    }

    pub fn credentials(&self) -> Credentials {
        Credentials {
            username: self.username.clone(),
            key: self.private_key.clone(),
        }
    }
}

fn text(reply: &Json, pointer: &str) -> Option<String> {
    Some(reply.pointer(pointer)?.as_str()?.into())
}

impl Directory {
    /// Gives the access token and the refresh token.
    async fn tokens(&self, grant: &[(&str, &str)]) -> Result<(String, String)> {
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
        let access =
            text(&reply, "/access_token").context("the directory's reply holds no token")?;
        Ok((access, text(&reply, "/refresh_token").unwrap_or_default()))
    }

    /// `name` may be an e-mail address.
    pub async fn log_in(&self, name: &str, password: &str) -> Result<Account> {
        let (access_token, refresh_token) = self
            .tokens(&[
                ("grant_type", "password"),
                ("username", name),
                ("password", password),
            ])
            .await?;
        let profile = self.request(Method::GET, &["api", "v1", "user", "profile"], &[]);
        let profile = self.send(profile.bearer_auth(&access_token)).await?;
        let account = Account {
            directory: self.url.to_string(),
            username: text(&profile, "/data/user/username")
                .context("the directory's reply holds no user name")?,
            access_token,
            refresh_token,
            private_key: tokio::task::spawn_blocking(AccountKey::generate).await??,
        };
        self.upload_key(&account).await?;
        Ok(account)
    }

    /// An account holds one key, so logging in with another client replaces ours.
    pub async fn restore_key(&self, account: &mut Account) -> Result<()> {
        if self.upload_key(account).await.is_ok() {
            return Ok(());
        }
        let grant = [
            ("grant_type", "refresh_token"),
            ("refresh_token", &account.refresh_token),
        ];
        let (access_token, refresh_token) = self.tokens(&grant).await?;
        account.access_token = access_token;
        if !refresh_token.is_empty() {
            account.refresh_token = refresh_token;
        }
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
