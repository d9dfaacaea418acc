//! What proves a visitor's name to a domain: a signature that the directory has the public key for.

use anyhow::Result;
use base64::prelude::*;
use rsa::{
    Pkcs1v15Sign, PrivateKey,
    pkcs1::{DecodeRsaPrivateKey, EncodeRsaPrivateKey, EncodeRsaPublicKey},
};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use sha2::{Digest, Sha256};
use uuid::Uuid;

const KEY_BITS: usize = 2048;

/// Stored as PKCS#1 DER in base64.
#[derive(Clone)]
pub struct AccountKey(PrivateKey);

#[derive(Clone)]
pub struct Credentials {
    pub username: String,
    pub key: AccountKey,
}

impl AccountKey {
    pub fn generate() -> Result<Self> {
        Ok(Self(PrivateKey::new(
            &mut rsa::rand_core::UnwrapErr(getrandom::SysRng),
            KEY_BITS,
        )?))
    }

    /// As PKCS#1 DER, which is the one form that domains read.
    pub fn public_part(&self) -> Result<Vec<u8>> {
        Ok(self.0.to_public_key().to_pkcs1_der()?.into_vec())
    }
}

impl Serialize for AccountKey {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        BASE64_STANDARD
            .encode(
                self.0
                    .to_pkcs1_der()
                    .map_err(ser::Error::custom)?
                    .as_bytes(),
            )
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for AccountKey {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let der = BASE64_STANDARD
            .decode(String::deserialize(deserializer)?)
            .map_err(de::Error::custom)?;
        PrivateKey::from_pkcs1_der(&der)
            .map(Self)
            .map_err(de::Error::custom)
    }
}

impl Credentials {
    /// Answers a domain's connection token.
    pub fn sign(&self, token: Uuid) -> Result<Vec<u8>> {
        let digest = Sha256::new()
            .chain_update(self.username.to_lowercase())
            .chain_update(token)
            .finalize();
        Ok(self.key.0.sign(Pkcs1v15Sign::new::<Sha256>(), &digest)?)
    }
}
