//! Writing one entity into a world file.

use serde_json::{Value as Json, json};
use url::Url;

use super::{legacy, relative_to, urls::replaced_urls};
use crate::{
    base::json_text::JsonContainer,
    entity::{Entity, Prop, Value, braced, entity_from_json, prop, schema, value_to_json},
};

pub struct EntityWriter<'a> {
    /// What local files are named relative to.
    pub home: &'a Url,
    /// The file's, which decides how it will be read.
    pub version: u32,
}

impl EntityWriter<'_> {
    /// `text` is what `original` was read from.
    pub fn amended(
        &self,
        text: &str,
        original: &Entity,
        wanted: &Entity,
        needs_id: bool,
    ) -> String {
        let Some(mut object) = JsonContainer::parse(text) else {
            return text.into();
        };
        if needs_id {
            object.set("id", &json!(braced(wanted.id)));
        }
        if wanted.kind != original.kind {
            object.set("type", &json!(wanted.kind));
        }
        for (prop, value) in wanted.differences_from(original) {
            let json = self.json_of(wanted, prop, value);
            set(&mut object, prop.name(), &json);
            // Overte lets an old name win over the new one.
            for (old, _) in legacy::RENAMED
                .iter()
                .filter(|(_, new)| *new == prop.name())
            {
                if has(&object, old) {
                    set(&mut object, old, &json);
                }
            }
        }
        if wanted.natural_size {
            object.remove(prop::DIMENSIONS.name());
        }
        object.to_string()
    }

    pub fn whole(&self, entity: &Entity) -> Json {
        let mut json = json!({"id": braced(entity.id), "type": entity.kind});
        let write = |json: &mut Json, values: Vec<(Prop, Value)>| {
            for (prop, value) in values {
                let place = prop
                    .name()
                    .split('.')
                    .fold(&mut *json, |group, key| &mut group[key]);
                *place = self.json_of(entity, prop, value);
            }
        };
        let first = [prop::NAME, prop::POSITION, prop::DIMENSIONS, prop::SHAPE]
            .into_iter()
            .filter(|prop| !(*prop == prop::DIMENSIONS && entity.natural_size))
            .filter_map(|prop| Some((prop, entity.effective(prop)?)));
        write(&mut json, first.collect());
        write(
            &mut json,
            entity.differences_from(&Entity::new(entity.id, entity.kind)),
        );
        // An old version's file has other defaults.
        let mut upgraded = json.clone();
        legacy::upgrade(&mut upgraded, self.version);
        if let Ok(read) = entity_from_json(&upgraded, &mut Vec::new()) {
            write(&mut json, entity.differences_from(&read));
        }
        json
    }

    fn json_of(&self, entity: &Entity, prop: Prop, mut value: Value) -> Json {
        if let Value::Text(text) = &mut value
            && let Some(new) = replaced_urls(prop, text, &mut |_, url| relative_to(self.home, url))
        {
            *text = new.into();
        }
        schema::property(entity.kind, prop)
            .map_or(Json::Null, |property| value_to_json(property, &value))
    }
}

fn has(object: &JsonContainer, path: &str) -> bool {
    let in_group = || {
        let (group, member) = path.split_once('.')?;
        JsonContainer::parse(object.get(group)?)?
            .get(member)
            .map(drop)
    };
    object.get(path).is_some() || in_group().is_some()
}

fn set(object: &mut JsonContainer, path: &str, value: &Json) {
    match path.split_once('.').filter(|_| object.get(path).is_none()) {
        Some((group, member)) => object.edit(group, &json!({}), |group| group.set(member, value)),
        None => object.set(path, value),
    }
}
