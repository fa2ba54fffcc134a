//! Whether a checkpoint still belongs to a topology that may have been edited.

use std::collections::BTreeMap;

use gale_plugin_api::Delivery;
use serde::{Deserialize, Serialize};

use crate::plan::{Component, Plan};

/// By name, the components that leave something in a checkpoint.
pub type Fingerprints = BTreeMap<String, Fingerprint>;

/// All that gives a component's saved bytes their meaning.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    component: String,
    managed: bool,
    shape: String,
    key: Vec<Vec<String>>,
    input: Option<String>,
}

impl Fingerprint {
    fn of(component: &Component) -> Option<Self> {
        let spec = &component.spec;
        let managed = component.is_checkpointed();
        (managed || spec.delivery == Delivery::Committed).then(|| Self {
            component: format!("{}.{}", component.library.name, component.entry),
            managed,
            shape: spec.state_shape.clone(),
            key: spec.key.clone(),
            input: spec.finite_input.clone(),
        })
    }

    fn difference(&self, now: &Self) -> Option<String> {
        let keys = |it: &Self| it.key.iter().map(|key| key.join(", ")).collect::<Vec<_>>();
        Some(if self.component != now.component {
            format!("was `{}` and is now `{}`", self.component, now.component)
        } else if self.managed && !now.managed {
            "no longer keeps managed state".into()
        } else if self.key != now.key {
            format!(
                "was keyed by [{}] and is now by [{}]",
                keys(self).join("; "),
                keys(now).join("; ")
            )
        } else if self.shape != now.shape {
            format!("saved its state for `{}` and now needs `{}`", self.shape, now.shape)
        } else if self.input != now.input {
            "now reads other input".into()
        } else {
            return None;
        })
    }
}

pub fn fingerprints(plan: &Plan) -> Fingerprints {
    plan.components.iter().filter_map(|it| Some((it.name.clone(), Fingerprint::of(it)?))).collect()
}

/// Each component that stands in the way of a resume, and how. A committer without managed state
/// does so only while it `has_staged` something.
pub fn misfits(
    saved: &Fingerprints,
    plan: &Plan,
    has_staged: impl Fn(&str) -> bool,
) -> Vec<(String, String)> {
    let current = fingerprints(plan);
    let kept = saved.iter().filter(|(name, was)| was.managed || has_staged(name));
    let changed = kept.filter_map(|(name, was)| {
        let how = match (current.get(name), plan.components.iter().find(|it| it.name == *name)) {
            (Some(now), _) => was.difference(now)?,
            (None, Some(_)) => format!("(`{}`) no longer keeps managed state", was.component),
            (None, None) => "has saved state, but is gone or renamed".into(),
        };
        Some((name.clone(), how))
    });
    // On an endless stream, new state simply starts now. On finite input its totals would be wrong.
    let was_managed = |name: &str| saved.get(name).is_some_and(|was| was.managed);
    let new = (current.iter())
        .filter(|(name, now)| plan.is_finite() && now.managed && !was_managed(name))
        .map(|(name, _)| (name.clone(), "is new, and would miss the input read so far".into()));
    changed.chain(new).collect()
}
