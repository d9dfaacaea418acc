//! Models and their parts.

use std::{path::Path, rc::Rc, sync::Arc};

use futures_util::future::{LocalBoxFuture, try_join_all};
use glam::{Affine3A, Vec4};
use stardust_xr_fusion::{
    drawable::{MaterialParameter, Model, ModelExt, ModelPart},
    spatial::{Spatial, SpatialExt, SpatialRef},
    types::{Resource, rgba_linear},
};
use tokio::sync::Semaphore;

use super::{Connection, Object, call, insist, transform};
use crate::stardust::{
    CallError, HIDDEN, Loaded, MaterialPart, ModelNode, Node, Parameter, PartNode, path_text,
};

/// An object's outbox takes eight calls.
const TINTS_IN_FLIGHT: usize = 8;
/// Each is one call, or two that go together.
const FILTER_TURNS: usize = 16;
const DELIVERIES_IN_FLIGHT: usize = 16;

/// Bounds the calls in flight, since each holds file descriptors until it is answered.
pub struct Turns {
    tints: Arc<Semaphore>,
    filters: Semaphore,
    /// Apart from the others, because two models are drawn for as long as one waits.
    deliveries: Semaphore,
}

impl Default for Turns {
    fn default() -> Self {
        Self {
            tints: Arc::new(Semaphore::new(TINTS_IN_FLIGHT)),
            filters: Semaphore::new(FILTER_TURNS),
            deliveries: Semaphore::new(DELIVERIES_IN_FLIGHT),
        }
    }
}

struct LoadedModel {
    object: Object,
    model: Model,
    parent: SpatialRef,
    turns: Rc<Turns>,
}

struct MovingPart {
    object: Object,
    part: ModelPart,
    turns: Rc<Turns>,
}

/// It is seldom placed, so it does not keep its spatial.
struct PicturePart {
    part: ModelPart,
    /// Any reference will do for asking where the part is.
    reference: SpatialRef,
    turns: Rc<Turns>,
}

pub async fn load(
    client: &Connection,
    turns: &Rc<Turns>,
    file: &Path,
    parts: &[String],
    parent: &SpatialRef,
) -> Result<Loaded, CallError> {
    let path = path_text(file)?;
    let (spatial, _) = insist(|| Spatial::new(client, parent, transform(HIDDEN))).await?;
    let model =
        insist(|| Model::new(client, &spatial, Resource::Direct { path: path.into() })).await?;
    let mut bound = Vec::new();
    for name in parts {
        let part = find_part(&model, name).await?;
        bound.push(Box::new(MovingPart {
            object: Object(insist(|| part.get_spatial()).await?),
            part,
            turns: turns.clone(),
        }) as _);
    }
    Ok(Loaded {
        model: Box::new(LoadedModel {
            object: Object(spatial),
            model,
            parent: parent.clone(),
            turns: turns.clone(),
        }),
        parts: bound,
    })
}

async fn find_part(model: &Model, name: &str) -> Result<ModelPart, CallError> {
    insist(|| model.get_part(name.to_owned()))
        .await?
        .ok_or_else(|| CallError::Refused(format!("it has no {name}")))
}

/// An object takes its calls in order, so any answer shows that the earlier ones are done.
async fn confirm(spatial: &Spatial, reference: &SpatialRef) -> Result<(), CallError> {
    let answer = insist(|| spatial.get_relative_transform(reference.clone()));
    answer.await.map(drop)
}

fn value_of(parameter: Parameter<'_>) -> Result<MaterialParameter, CallError> {
    Ok(match parameter {
        Parameter::Color(color) => MaterialParameter::Color {
            value: rgba_linear!(color.x, color.y, color.z, color.w),
        },
        Parameter::Diffuse(file) | Parameter::Emission(file) => MaterialParameter::Texture {
            value: Resource::Direct {
                path: path_text(file)?.into(),
            },
        },
    })
}

impl Node for LoadedModel {
    fn place(&self, placement: Affine3A) -> Result<(), CallError> {
        self.object.place(placement)
    }
}

impl ModelNode for LoadedModel {
    fn bind(
        &self,
        path: &'static str,
    ) -> LocalBoxFuture<'static, Result<Box<dyn MaterialPart>, CallError>> {
        let (model, reference) = (self.model.clone(), self.parent.clone());
        let turns = self.turns.clone();
        Box::pin(async move {
            let _turn = turns.filters.acquire().await;
            Ok(Box::new(PicturePart {
                part: find_part(&model, path).await?,
                reference,
                turns: turns.clone(),
            }) as _)
        })
    }

    fn delivery(&self) -> Option<LocalBoxFuture<'static, ()>> {
        let (spatial, parent) = (self.object.0.clone(), self.parent.clone());
        let turns = self.turns.clone();
        Some(Box::pin(async move {
            let _turn = turns.deliveries.acquire().await;
            // If this fails, there is nothing better to wait for.
            let _ = confirm(&spatial, &parent).await;
        }))
    }
}

impl Node for MovingPart {
    fn place(&self, placement: Affine3A) -> Result<(), CallError> {
        self.object.place(placement)
    }
}

impl PartNode for MovingPart {
    fn tint(&self, color: Vec4) -> Result<(), CallError> {
        let turn = self.turns.tints.clone().try_acquire_owned();
        let turn = turn.map_err(|_| CallError::Busy)?;
        let part = self.part.clone();
        let parameter = Parameter::Color(color);
        let value = value_of(parameter)?;
        tokio::task::spawn_local(async move {
            // A tint that fails is soon outdated by the next.
            let _ = call(part.set_material_parameter(parameter.name(), value)).await;
            drop(turn);
        });
        Ok(())
    }
}

impl MaterialPart for PicturePart {
    fn set<'a>(
        &'a self,
        parameters: &'a [Parameter<'a>],
    ) -> LocalBoxFuture<'a, Result<(), CallError>> {
        let send = async |parameter: Parameter<'a>| {
            let (name, value) = (parameter.name(), value_of(parameter)?);
            match insist(|| self.part.set_material_parameter(name, value.clone())).await? {
                Some(error) => Err(CallError::Refused(format!("{name}: {error:?}"))),
                None => Ok(()),
            }
        };
        Box::pin(async move {
            let _turn = self.turns.filters.acquire().await;
            let calls = parameters.iter().map(|parameter| send(*parameter));
            try_join_all(calls).await.map(drop)
        })
    }

    fn place(&self, placement: Affine3A) -> LocalBoxFuture<'_, Result<(), CallError>> {
        Box::pin(async move {
            let _turn = self.turns.filters.acquire().await;
            let spatial = insist(|| self.part.get_spatial()).await?;
            insist(|| async { spatial.set_local_transform(transform(placement)) }).await?;
            confirm(&spatial, &self.reference).await
        })
    }
}
