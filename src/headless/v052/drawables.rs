//! Models, texts and lines.

use std::{
    path::Path,
    sync::{Arc, Mutex},
};

use gluon_ipc::{Context, Handler};
use stardust_xr_protocol::{
    lines::{Line, Lines, LinesHandler, LinesInterfaceHandler},
    model::{
        MaterialParamError, MaterialParameter, Model, ModelHandler, ModelInterfaceHandler,
        ModelPart, ModelPartHandler,
    },
    spatial::Spatial,
    text::{Text, TextHandler, TextInterfaceHandler, TextStyle},
    types::{CreateError, Resource, ResourceLoadError},
};

use super::{SpaceObject, own_space_of, serve, unsupported};
use crate::{
    base::lock,
    headless::{
        lettering::Lettering,
        room::{Exhibit, LoadedPart, Room},
        strokes::Strokes,
    },
};

#[derive(Handler)]
pub struct Models(pub Arc<Room>);

impl ModelInterfaceHandler for Models {
    async fn load_model(
        &self,
        _: Context,
        spatial: Spatial,
        model: Resource,
    ) -> Result<Model, ResourceLoadError> {
        let space = own_space_of(&spatial).ok_or(ResourceLoadError::InvalidRef)?;
        let Resource::Direct { path } = model else {
            return Err(ResourceLoadError::NotFound);
        };
        let room = self.0.clone();
        match tokio::task::spawn_blocking(move || room.load(space, Path::new(&path))).await {
            Ok(Ok(exhibit)) => Ok(serve(ModelObject(self.0.clone(), exhibit))),
            _ => Err(ResourceLoadError::NotFound),
        }
    }
}

#[derive(Handler)]
struct ModelObject(Arc<Room>, Arc<Exhibit>);

impl ModelHandler for ModelObject {
    async fn get_part(&self, _: Context, path: String) -> Option<ModelPart> {
        Some(serve(PartObject(self.0.clone(), self.1.part(&path)?)))
    }

    async fn enumerate_parts(&self, _: Context) -> Vec<ModelPart> {
        unsupported(&self.0);
        Vec::new()
    }
}

#[derive(Handler)]
struct PartObject(Arc<Room>, Arc<LoadedPart>);

impl ModelPartHandler for PartObject {
    async fn get_spatial(&self, _: Context) -> Spatial {
        serve(SpaceObject(self.0.clone(), self.1.space.clone()))
    }

    async fn set_material_parameter(
        &self,
        _: Context,
        name: String,
        value: MaterialParameter,
    ) -> Option<MaterialParamError> {
        match (&*name, value) {
            ("color", MaterialParameter::Color { value }) => {
                lock(&self.1.changes).color =
                    Some([value.c.r, value.c.g, value.c.b, value.a].into())
            }
            (
                _,
                MaterialParameter::Texture {
                    value: Resource::Direct { path },
                },
            ) => {
                if let Err(error) = self.0.set_picture(&self.1, &name, Path::new(&path)) {
                    self.0.fault(format!("{error:#}"));
                    return Some(MaterialParamError::InvalidValue);
                }
            }
            _ => unsupported(&self.0),
        }
        None
    }

    async fn get_part_path(&self, _: Context) -> String {
        unsupported(&self.0);
        String::new()
    }

    async fn apply_holdout_material(&self, _: Context) {
        unsupported(&self.0);
    }
}

#[derive(Handler)]
pub struct Texts(pub Arc<Room>);

impl TextInterfaceHandler for Texts {
    async fn create_text(
        &self,
        _: Context,
        spatial: Spatial,
        text: String,
        style: TextStyle,
    ) -> Result<Text, ResourceLoadError> {
        let space = own_space_of(&spatial).ok_or(ResourceLoadError::InvalidRef)?;
        Ok(serve(TextObject(
            self.0.clone(),
            self.0.add_label(space, text, style.character_height),
        )))
    }
}

#[derive(Handler)]
struct TextObject(Arc<Room>, Arc<Lettering>);

impl TextHandler for TextObject {
    async fn set_character_height(&self, _: Context, _: f32) {
        unsupported(&self.0);
    }

    async fn set_text(&self, _: Context, text: String) {
        *lock(&self.1.text) = text;
    }
}

#[derive(Handler)]
pub struct LineSets(pub Arc<Room>);

impl LinesInterfaceHandler for LineSets {
    async fn create_lines(
        &self,
        _: Context,
        spatial: Spatial,
        lines: Vec<Line>,
    ) -> Result<Lines, CreateError> {
        let space = own_space_of(&spatial).ok_or(CreateError::InvalidRef)?;
        Ok(serve(LinesObject(self.0.add_strokes(Strokes {
            space,
            lines: Mutex::new(lines),
        }))))
    }
}

#[derive(Handler)]
struct LinesObject(Arc<Strokes>);

impl LinesHandler for LinesObject {
    async fn set_lines(&self, _: Context, lines: Vec<Line>) {
        *lock(&self.0.lines) = lines;
    }
}
