//! What the Build tab is told, and what it asks for.

use uuid::Uuid;

/// What the handles do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Tool {
    #[default]
    Move,
    Turn,
    Scale,
}

#[derive(Clone, Default, PartialEq)]
pub struct BuildState {
    pub are_tools_out: bool,
    pub tool: Tool,
    /// The grid's step in metres, or 0.
    pub snap: f32,
    /// What becomes of edits here.
    pub save_status: String,
    pub can_undo: bool,
    pub can_redo: bool,
    pub selected: Option<SelectedEntity>,
    /// The next entity that is picked becomes the selected one's parent.
    pub is_choosing_parent: bool,
    pub found: Vec<EntityRow>,
    /// How many more match the search.
    pub more_found: usize,
    pub templates: &'static [&'static str],
    /// In the world's folder.
    pub files: Vec<String>,
    /// Nothing in a domain, which does not list them.
    pub paths: Option<Vec<String>>,
}

#[derive(Clone, PartialEq)]
pub struct EntityRow {
    pub id: Uuid,
    pub title: String,
    pub description: String,
}

#[derive(Clone, PartialEq)]
pub struct SelectedEntity {
    pub row: EntityRow,
    pub is_locked: bool,
    pub has_parent: bool,
    pub properties: Vec<PropertyRow>,
}

#[derive(Clone, PartialEq)]
pub struct PropertyRow {
    pub name: &'static str,
    /// As it is typed.
    pub text: String,
    pub control: PropertyControl,
}

#[derive(Clone, PartialEq)]
pub enum PropertyControl {
    Switch(bool),
    Choice(&'static [String]),
    Color([u8; 3]),
    /// With how much a button adds or takes.
    Numbers(Vec<f64>, f64),
    Text,
}

/// All but the first few are about the selected entity.
#[derive(Clone, Debug, PartialEq)]
pub enum BuildRequest {
    /// Takes the tools out, or puts them away.
    SwitchTools,
    UseTool(Tool),
    Snap(f32),
    Undo,
    Redo,
    Search(String),
    Select(Option<Uuid>),
    /// The best match of a search.
    SelectNamed(String),
    ListFiles,
    /// A template's name, or the URL or path of a model, an image or a file of entities.
    Add(String),
    /// Where the user stands.
    SetPath(String),
    DropPath(String),
    Duplicate,
    Delete,
    SwitchLock,
    /// Begins or ends the choice of a parent.
    ChooseParent,
    Unparent,
    GoToSelected,
    /// A property's name, and its value as it is typed. With no value, its default.
    Set(String, Option<String>),
}
