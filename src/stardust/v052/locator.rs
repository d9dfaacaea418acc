//! Asks where one spatial is, many times a second.

use std::cell::Cell;

use gluon_ipc::{Convertable, DataBuilder, Ref, ReturnReceiver, SendError, ToRef, transact};
use stardust_xr_fusion::spatial::{SpatialRef, SpatialRefOpError, Transform};

use super::Connection;

/// The protocol's number for `SpatialInterface::get_relative_transform`.
const GET_RELATIVE_TRANSFORM: u32 = 10;

/// Keeps the socket that answers come by. The library's own call makes a pair of sockets and a task for each.
#[derive(Default)]
pub struct Locator(Cell<Option<(ReturnReceiver, Ref)>>);

impl Locator {
    /// Relative to the client's root. It never answers if the compositor goes away meanwhile.
    pub async fn locate(
        &self,
        client: &Connection,
        spatial: &SpatialRef,
    ) -> Result<Result<Transform, SpatialRefOpError>, SendError> {
        // A question that is given up takes the socket with it, so that a late answer is not taken for the next.
        let (mut answers, address) = self.0.take().map_or_else(ReturnReceiver::new, Ok)?;
        let mut question = DataBuilder::new();
        question.write_ref(&address)?;
        client.root().write(&mut question)?;
        spatial.write(&mut question)?;
        let interface = client.spatial_interface().to_ref();
        transact(&interface, GET_RELATIVE_TRANSFORM, question)?;
        let answer = Convertable::read(&mut answers.recv().await?)?;
        self.0.set(Some((answers, address)));
        Ok(answer)
    }
}
