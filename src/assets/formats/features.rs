//! What a model file can hold besides still triangles with colours, so that `convert` can say what it drops.

use std::{collections::BTreeSet, fmt};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ModelFeature {
    Skin,
    Animation,
    BlendShapes,
    Cameras,
    Lights,
    PointsAndLines,
    ExtraUvSets,
    Roughness,
    /// Any but the colour and emissive maps.
    OtherMaps,
    Unlit,
    StrongEmission,
}

#[derive(Default)]
pub struct ModelFeatures(BTreeSet<ModelFeature>);

impl ModelFeatures {
    pub fn note(&mut self, feature: ModelFeature, is_present: bool) {
        if is_present {
            self.0.insert(feature);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl ModelFeature {
    fn name(self) -> &'static str {
        match self {
            Self::Skin => "skin",
            Self::Animation => "animation",
            Self::BlendShapes => "blend shapes",
            Self::Cameras => "cameras",
            Self::Lights => "lights",
            Self::PointsAndLines => "points and lines",
            Self::ExtraUvSets => "extra UV sets",
            Self::Roughness => "roughness",
            Self::OtherMaps => "maps other than colour and emission",
            Self::Unlit => "unlit shading",
            Self::StrongEmission => "emission above 1",
        }
    }
}

impl fmt::Display for ModelFeatures {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let names = Vec::from_iter(self.0.iter().map(|feature| feature.name()));
        formatter.write_str(&names.join(", "))
    }
}
