//! Carries the fetcher's ATP requests to a domain's connection, or to a content archive.

use std::{ops::Range, sync::Arc};

use tokio::sync::{mpsc, oneshot};

use crate::{
    assets::fetch::{AssetServer, AtpCall, AtpError, AtpMapping, ContentHash},
    overte::{
        atp::packets::{AssetReply, AssetRequest, NOT_ALLOWED, NOT_FOUND, TOO_LARGE},
        driver::AssetCall,
    },
};

pub struct AssetChannel {
    pub host: String,
    pub calls: mpsc::UnboundedSender<AssetCall>,
}

impl AssetChannel {
    async fn call(&self, request: AssetRequest) -> Result<AssetReply, AtpError> {
        let is_upload = matches!(
            request,
            AssetRequest::Upload { .. } | AssetRequest::SetMapping { .. }
        );
        let (answer, answered) = oneshot::channel();
        if self.calls.send((request, answer)).is_err() {
            return Err(AtpError::Disconnected);
        }
        match answered.await {
            Ok(AssetReply::Error(NOT_FOUND)) => Err(AtpError::NotFound),
            Ok(AssetReply::Error(TOO_LARGE)) if is_upload => Err(AtpError::TooLarge),
            Ok(AssetReply::Error(NOT_ALLOWED)) if is_upload => Err(AtpError::NotAllowed),
            Ok(AssetReply::Error(code)) => Err(AtpError::Refused(code)),
            Ok(reply) => Ok(reply),
            Err(_) => Err(AtpError::Silent),
        }
    }
}

impl AssetServer for AssetChannel {
    fn host(&self) -> &str {
        &self.host
    }

    fn mapping<'a>(&'a self, path: &'a str) -> AtpCall<'a, AtpMapping> {
        Box::pin(async move {
            let request = AssetRequest::Mapping { path: path.into() };
            match self.call(request).await? {
                AssetReply::Mapping { hash, redirect } => Ok(AtpMapping { hash, redirect }),
                _ => Err(AtpError::Unexpected),
            }
        })
    }

    fn upload<'a>(&'a self, path: &'a str, content: Arc<Vec<u8>>) -> AtpCall<'a, ()> {
        Box::pin(async move {
            let AssetReply::Uploaded(hash) = self.call(AssetRequest::Upload { content }).await?
            else {
                return Err(AtpError::Unexpected);
            };
            let path = path.into();
            self.call(AssetRequest::SetMapping { path, hash })
                .await
                .map(drop)
        })
    }

    fn size(&self, hash: ContentHash) -> AtpCall<'_, u64> {
        Box::pin(async move {
            match self.call(AssetRequest::Size { hash }).await? {
                AssetReply::Size(size) => Ok(size),
                _ => Err(AtpError::Unexpected),
            }
        })
    }

    fn bytes(&self, hash: ContentHash, range: Range<u64>) -> AtpCall<'_, Vec<u8>> {
        Box::pin(async move {
            let request = AssetRequest::Bytes {
                hash,
                from: range.start as i64,
                to: range.end as i64,
            };
            match self.call(request).await? {
                AssetReply::Bytes(bytes) => Ok(bytes),
                _ => Err(AtpError::Unexpected),
            }
        })
    }
}
