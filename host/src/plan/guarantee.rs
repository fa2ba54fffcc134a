//! Which guarantee a set of components allows, and what it comes to at each sink.

use gale_plugin_api::{Delivery, Guarantee, Memory, Source};

use super::{Component, Plan};

/// Why exactly-once cannot hold.
pub struct Obstacle {
    /// The index of the component that stands in the way.
    pub component: usize,
    /// The reason, which names it.
    pub reason: String,
}

impl Component {
    pub(super) fn rewinds(&self) -> bool {
        matches!(self.spec.source, Source::Rewinding | Source::Transactional)
    }

    fn is_unmanaged(&self) -> bool {
        self.spec.memory == Memory::Unmanaged
    }

    fn is_managed_bolt(&self) -> bool {
        !self.is_spout() && self.spec.memory == Memory::Managed
    }

    /// Whether it is a bolt whose state or writes a checkpoint makes exact.
    fn gains_from_checkpoints(&self) -> bool {
        self.is_managed_bolt()
            || !matches!(self.spec.delivery, Delivery::Repeatable | Delivery::Printed)
    }
}

/// The components that the guarantee is about. A function has its caller to try again.
pub fn covered(components: &[Component]) -> impl Iterator<Item = &Component> {
    components.iter().filter(|it| it.function.is_none())
}

/// For each component, the first spout upstream of it that passes this test.
fn spouts_upstream(
    components: &[Component],
    test: impl Fn(&Component) -> bool,
) -> Vec<Option<&Component>> {
    let mut found: Vec<Option<&Component>> = Vec::new();
    for component in components {
        let own = Some(component).filter(|it| it.is_spout() && test(it));
        found.push(own.or_else(|| component.edges.iter().find_map(|edge| found[edge.from])));
    }
    found
}

/// All that keeps these components, in graph order, from exactly-once.
pub fn obstacles(components: &[Component]) -> Vec<Obstacle> {
    let unrepeatable = spouts_upstream(components, |it| it.spec.source != Source::Transactional);
    let obstacle = |(index, component): (usize, &Component)| {
        let name = &component.name;
        let reason = if component.function.is_some() {
            return None;
        } else if component.is_spout() && !component.rewinds() {
            format!("`{name}` cannot rewind to a checkpoint")
        } else if component.is_unmanaged() {
            format!("`{name}` does not declare itself stateless or managed")
        } else if component.spec.delivery == Delivery::Transactional {
            let spout = &unrepeatable[index]?.name;
            format!("`{name}` skips a repeated transaction, which `{spout}` may fill differently")
        } else {
            return None;
        };
        Some(Obstacle { component: index, reason })
    };
    components.iter().enumerate().filter_map(obstacle).collect()
}

/// A spout that several hosts can share, if no bolt keeps totals. Exactly-once would pin it to one.
fn free_to_share(components: &[Component]) -> Option<&Component> {
    let keeps_totals = |it: &Component| {
        it.is_managed_bolt() && (it.gathers_results() || it.spec.delivery == Delivery::Committed)
    };
    components.iter().find(|it| it.spec.shared).filter(|_| !covered(components).any(keeps_totals))
}

/// The guarantee of a topology that asks for none.
pub fn default_guarantee(components: &[Component]) -> Guarantee {
    let gains = covered(components).any(Component::gains_from_checkpoints);
    if gains && free_to_share(components).is_none() && obstacles(components).is_empty() {
        Guarantee::ExactlyOnce
    } else {
        Guarantee::AtLeastOnce
    }
}

/// Whether a run keeps its checkpoints on disk.
pub fn is_durable(components: &[Component], guarantee: Guarantee) -> bool {
    if guarantee != Guarantee::AtLeastOnce {
        return guarantee == Guarantee::ExactlyOnce;
    }
    let spouts = || covered(components).filter(|it| it.is_spout());
    let endless = || spouts().filter(|it| it.spec.finite_input.is_none());
    let stream_resumes = endless().any(|it| it.spec.source != Source::Forgetful);
    let whole_run_resumes = spouts().all(Component::rewinds)
        && !covered(components).any(Component::is_unmanaged)
        && covered(components).any(Component::gains_from_checkpoints);
    let state_carries_on = endless().any(|it| !it.is_unmanaged())
        && covered(components).any(Component::is_managed_bolt);
    stream_resumes || whole_run_resumes || state_carries_on
}

impl Plan {
    /// One line for each sink: its name, what holds for it, and why.
    pub fn promises(&self) -> Vec<String> {
        let components = &self.components;
        let forgetful = spouts_upstream(components, |it| {
            it.spec.source == Source::Forgetful && it.spec.finite_input.is_none()
        });
        let why_not_exact = match obstacles(components).into_iter().next() {
            Some(obstacle) => obstacle.reason,
            None if covered(components).any(Component::gains_from_checkpoints) => {
                free_to_share(components).map_or(ASKED.into(), |spout| {
                    format!(
                        "hosts can share `{}`; `guarantee = \"exactly-once\"` pins it",
                        spout.name
                    )
                })
            }
            None => "its writes cannot be taken back".into(),
        };
        let promise = |index: usize, sink: &Component| match (self.guarantee, forgetful[index]) {
            _ if sink.function.is_some() => {
                "at-most-once (a request that fails is not tried again)".into()
            }
            (Guarantee::ExactlyOnce, _) => exact_promise(sink.spec.delivery).into(),
            (Guarantee::AtLeastOnce, None) => format!("at-least-once ({why_not_exact})"),
            (Guarantee::AtLeastOnce, Some(spout)) => format!(
                "at-least-once while the run lasts (`{}` cannot replay after a crash)",
                spout.name
            ),
            _ => format!("at-most-once ({ASKED})"),
        };
        let is_sink = |&(index, bolt): &(usize, &Component)| {
            let writes = bolt.spec.delivery != Delivery::Repeatable;
            !bolt.is_spout() && (writes || self.readers_of(index).next().is_none())
        };
        let sinks = components.iter().enumerate().filter(is_sink);
        sinks.map(|(index, sink)| format!("{}: {}", sink.name, promise(index, sink))).collect()
    }
}

const ASKED: &str = "the settings ask for it";

fn exact_promise(delivery: Delivery) -> &'static str {
    match delivery {
        Delivery::Undoable => "exactly-once (a resume undoes its writes since the checkpoint)",
        Delivery::Committed => "exactly-once (it writes only what a checkpoint has committed)",
        Delivery::Transactional => "exactly-once (it skips a transaction that it has seen)",
        Delivery::Opaque => "exactly-once (it redoes a transaction that it has seen)",
        Delivery::Printed => "at-least-once (state is exactly-once, but a restart may print again)",
        _ => "at-least-once (state is exactly-once, but a restart may repeat its writes)",
    }
}
