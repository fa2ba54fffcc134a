//! From the grouping that an input states, and the key that its bolt declares, to the one it gets.

use gale_plugin_api::hosting::Kind;
use gale_plugin_api::{Input, did_you_mean};

use super::document::Node;
use super::file;
use super::plugins::{Export, Plugins};
use super::problems::Report;
use crate::plan::Grouping;

const NAMES: [&str; 8] =
    ["shuffle", "fields", "global", "all", "none", "direct", "local_or_shuffle", "partial_key"];

/// What an input says about its grouping.
pub(super) enum Stated {
    Nothing,
    /// One of [`NAMES`], and its fields if any are given.
    Stock(&'static str, Option<Vec<String>>),
    Custom(Export, Vec<String>),
    /// Something that has been reported.
    Wrong,
}

impl Stated {
    pub fn new(
        input: &file::Input,
        node: &Node,
        plugins: &mut Plugins<'_>,
        report: &mut Report,
    ) -> Self {
        let fields = input.fields.clone();
        let Some(name) = input.grouping.as_deref().or(fields.is_some().then_some("fields")) else {
            return Self::Nothing;
        };
        if name.contains('.') {
            let export = plugins.export(node.at("grouping"), Kind::Grouping, report);
            return export.map_or(Self::Wrong, |it| Self::Custom(it, fields.unwrap_or_default()));
        }
        let Some(name) = NAMES.into_iter().find(|known| *known == name) else {
            let hint = did_you_mean(name, NAMES);
            report.at(node.at("grouping"), format!("there is no grouping `{name}`{hint}"));
            return Self::Wrong;
        };
        if fields.is_some() && !["fields", "partial_key"].contains(&name) {
            let message =
                format!("`{name}` goes by no fields; did you mean `grouping = \"fields\"`?");
            report.at_key(node.at("fields"), message);
            return Self::Wrong;
        }
        Self::Stock(name, fields)
    }

    pub fn is(&self, name: &str) -> bool {
        matches!(self, Self::Stock(own, _) if *own == name)
    }

    /// The fields that it names.
    pub fn fields(&self) -> &[String] {
        match self {
            Self::Stock(_, Some(fields)) | Self::Custom(_, fields) => fields,
            _ => &[],
        }
    }

    /// Whether all tuples with the same values of this key reach the same task, among several.
    pub fn keeps_together(&self, key: &[String]) -> bool {
        matches!(self, Self::Nothing)
            || self.is("global")
            || self.is("fields") && self.fields().iter().all(|field| key.contains(field))
    }

    /// The grouping for a bolt with this key, which is also written into `input`. There is none if
    /// a field is missing.
    pub fn resolve(&self, key: Option<&[String]>, input: &mut Input) -> Option<Grouping> {
        let (name, fields) = match (self, key) {
            (Self::Nothing | Self::Stock("fields", None), Some(key)) => ("fields".into(), key),
            (Self::Nothing, None) => ("shuffle".into(), self.fields()),
            (Self::Stock("fields", None), None) | (Self::Wrong, _) => return None,
            (Self::Stock("partial_key", None), _) => {
                ("partial_key".into(), input.fields.get(..1).unwrap_or_default())
            }
            (Self::Stock(name, _), _) => (name.to_string(), self.fields()),
            (Self::Custom(Export { library, entry }, fields), _) => {
                (format!("{}.{}", library.name, entry.name), fields.as_slice())
            }
        };
        let positions = fields.iter().map(|field| input.position(field).ok());
        let positions: Vec<usize> = positions.collect::<Option<_>>()?;
        input.grouped_by = fields.to_vec();
        input.grouping =
            if name == "fields" && positions.is_empty() { "global".into() } else { name };
        Some(match (self, input.grouping.as_str()) {
            (Self::Custom(it, _), _) => Grouping::Custom(it.library.clone(), it.entry.name.clone()),
            (_, "fields") => Grouping::Fields(positions),
            (_, "partial_key") => Grouping::PartialKey(positions),
            (_, "global") => Grouping::Global,
            (_, "all") => Grouping::All,
            (_, "direct") => Grouping::Direct,
            _ => Grouping::Shuffle,
        })
    }
}
