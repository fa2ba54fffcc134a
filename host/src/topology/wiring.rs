//! Joins the drafts into a plan's components, in graph order.

use std::num::NonZeroUsize;

use gale_plugin_api::{DEFAULT_STREAM, Input, Period, Spec, did_you_mean};

use super::declare::{declare, unknown_input};
use super::document::Node;
use super::draft::{Draft, DraftInput};
use super::file::Settings;
use super::grouping::Stated;
use super::problems::Report;
use super::{Source, order};
use crate::plan::{Component, Edge, Grouping, MAX_LINKS, MAX_TASKS, MAX_THREADS};

/// The components, each with its table in the file, unless some could not be declared.
pub(super) fn wire<'a>(
    source: &Source,
    settings: &Settings,
    mut drafts: Vec<Draft<'a>>,
    report: &mut Report,
) -> Option<(Vec<Component>, Vec<&'a Node>)> {
    let order = order::sort(&mut drafts, report);
    let placed = vec![None; drafts.len()];
    let mut wiring = Wiring { source, settings, report, placed, components: Vec::new() };
    let mut places = Vec::new();
    for index in order {
        if let Some(component) = wiring.component(&drafts[index]) {
            wiring.placed[index] = Some(wiring.components.len());
            wiring.components.push(component);
        }
        places.resize(wiring.components.len(), drafts[index].node);
    }
    let Wiring { placed, mut components, .. } = wiring;
    number_tasks(&mut components, report)?;
    let is_whole = |(draft, at): (&Draft<'_>, &Option<usize>)| {
        at.is_some_and(|at| !draft.is_faulty && components[at].edges.len() == draft.inputs.len())
    };
    drafts.iter().zip(&placed).all(is_whole).then_some((components, places))
}

struct Wiring<'a> {
    source: &'a Source,
    settings: &'a Settings,
    report: &'a mut Report,
    /// Each draft's index among the components, once it is one.
    placed: Vec<Option<usize>>,
    /// Until all are there, each one's tasks count from 0.
    components: Vec<Component>,
}

impl Wiring<'_> {
    fn component(&mut self, draft: &Draft<'_>) -> Option<Component> {
        let mut edges: Vec<_> = draft.inputs.iter().map(|input| self.subscribe(input)).collect();
        self.refuse_repeats(draft, &edges);
        let input =
            |edge: &Option<Edge>| edge.as_ref().map_or_else(unknown_input, |it| it.input.clone());
        let entry = &draft.export.as_ref()?.entry.name;
        let mut spec = declare(draft, entry, edges.iter().map(input).collect(), self.report)?;
        if let [Some(edge)] = edges.as_mut_slice()
            && let Some(combiner) = self.combiner_for(draft, &spec, edge)
        {
            *edge = self.add_combiner(draft, combiner, edge)?;
            spec = declare(draft, entry, vec![edge.input.clone()], self.report)?;
        }
        let mut component = self.plain(draft, entry, spec)?;
        let tick = draft.node.read_key("tick").or(component.spec.tick).or(self.settings.tick);
        let max_pending = draft.node.read_key("max_pending").or(self.settings.max_pending);
        if draft.inputs.is_empty() {
            component.max_pending = max_pending.map(NonZeroUsize::get);
        } else {
            component.tick = tick.map(|Period(period)| period);
        }
        let host = match (edges.as_slice(), draft.inputs.as_slice()) {
            ([Some(edge)], [input]) if input.grouping.is("none") => self.host_for(draft, edge),
            _ => None,
        };
        let host = host.map(|host| (host.tasks.len(), host.threads));
        self.size(draft, &mut component, host);
        self.group(draft, &mut component, edges);
        Some(component)
    }

    /// One task of this entry of the draft's plugin, with no inputs yet.
    fn plain(&self, draft: &Draft<'_>, entry: &str, spec: Spec) -> Option<Component> {
        Some(Component {
            name: draft.name.into(),
            library: draft.export.as_ref()?.library.clone(),
            entry: entry.into(),
            config: draft.config.read()?,
            spec,
            edges: Vec::new(),
            tasks: 0..1,
            threads: 1,
            fused: false,
            tick: None,
            max_pending: None,
            debug: self.source.debug || draft.keys.debug.or(self.settings.debug) == Some(true),
            isolate: draft.keys.isolate == Some(true),
            function: None,
        })
    }

    /// The edge for an input, before it has a grouping.
    fn subscribe(&mut self, input: &DraftInput<'_>) -> Option<Edge> {
        let from = self.placed[input.from?]?;
        let name = input.stream.as_deref().unwrap_or(DEFAULT_STREAM);
        let emitter = &self.components[from];
        let Some(edge) = edge(from, emitter, name) else {
            let hint = did_you_mean(name, emitter.spec.streams.iter().map(|it| &it.name));
            let fault = if hint.is_empty() {
                "emits nothing".into()
            } else {
                format!("has no stream `{name}`{hint}")
            };
            self.report.at(input.node.at("stream"), format!("`{}` {fault}", emitter.name));
            return None;
        };
        for (index, field) in input.grouping.fields().iter().enumerate() {
            if let Err(error) = edge.input.position(field) {
                self.report.at(input.node.at("fields").at(&index.to_string()), error);
            }
        }
        let is_direct = emitter.spec.streams[edge.stream].direct;
        if is_direct != input.grouping.is("direct") && !matches!(input.grouping, Stated::Wrong) {
            let fault = match is_direct {
                true => "is direct, so it needs `grouping = \"direct\"`",
                false => "is not direct, so it needs another grouping",
            };
            let message = format!("the stream `{name}` of `{}` {fault}", emitter.name);
            self.report.at(input.node.at("grouping"), message);
        }
        Some(edge)
    }

    fn refuse_repeats(&mut self, draft: &Draft<'_>, edges: &[Option<Edge>]) {
        let mut seen = std::collections::HashSet::new();
        for (input, edge) in draft.inputs.iter().zip(edges) {
            if edge.as_ref().is_some_and(|edge| !seen.insert((edge.from, edge.stream))) {
                self.report.at(input.node, format!("`{}` already reads this stream", draft.name));
            }
        }
    }

    /// The emitter of this edge, if the draft's code may run on its threads.
    fn host_for(&self, draft: &Draft<'_>, edge: &Edge) -> Option<&Component> {
        let emitter = &self.components[edge.from];
        let is_isolated = emitter.isolate || draft.keys.isolate == Some(true);
        (!emitter.is_spout() && !is_isolated).then_some(emitter)
    }

    /// Parallelism has no say in this, since saved state must fit after it changes.
    fn combiner_for<'s>(&self, draft: &Draft<'_>, spec: &'s Spec, edge: &Edge) -> Option<&'s str> {
        let key = spec.key_of(0).unwrap_or_default();
        self.host_for(draft, edge)?;
        spec.combiner.as_deref().filter(|_| draft.inputs[0].grouping.keeps_together(key))
    }

    /// Puts the combiner on this edge, and returns the edge that leaves it.
    fn add_combiner(&mut self, draft: &Draft<'_>, entry: &str, into: &Edge) -> Option<Edge> {
        let spec = declare(draft, entry, vec![into.input.clone()], self.report)?;
        let host = &self.components[into.from];
        let input = Input { grouping: "none".into(), ..into.input.clone() };
        let combiner = Component {
            name: format!("{}.combine", draft.name),
            edges: vec![Edge { input, ..into.clone() }],
            tasks: host.tasks.clone(),
            threads: host.threads,
            fused: true,
            tick: spec.tick.map(|Period(period)| period),
            ..self.plain(draft, entry, spec)?
        };
        let Some(mut out) = edge(self.components.len(), &combiner, DEFAULT_STREAM) else {
            self.report.at(draft.node.at("component"), "its combiner has no default stream");
            return None;
        };
        out.input.combined = true;
        self.components.push(combiner);
        Some(out)
    }

    /// Sets tasks and threads. `host` has those of the bolt whose threads it would like to share.
    fn size(&mut self, draft: &Draft<'_>, component: &mut Component, host: Option<(usize, usize)>) {
        let get = |count: Option<NonZeroUsize>| count.map(NonZeroUsize::get);
        let (threads, tasks) = (get(draft.keys.parallelism), get(draft.keys.tasks));
        let most = component.spec.max_parallelism.unwrap_or(usize::MAX).max(1);
        let inherited = host.filter(|&(tasks, _)| tasks <= most && component.spec.key.is_empty());
        let (tasks, threads) = match (self.source.parallelism.get(draft.name), threads) {
            (Some(&threads), _) => (tasks.unwrap_or(1).max(threads), threads),
            (None, Some(threads)) => (tasks.unwrap_or(threads), threads),
            (None, None) => (tasks.or(inherited.map(|(tasks, _)| tasks)).unwrap_or(1), 1),
        };
        let tasks = tasks.min(get(self.settings.max_parallelism).unwrap_or(usize::MAX));
        if tasks > most {
            log::warn!(
                "`{}` cannot share its work among {tasks} tasks, so it has {most}",
                draft.name
            );
        }
        let tasks = tasks.min(most);
        let host = host.filter(|&(host_tasks, _)| host_tasks == tasks);
        component.fused = host.is_some();
        component.threads = host.map_or(threads.min(tasks), |(_, threads)| threads);
        component.tasks = 0..u32::try_from(tasks).unwrap_or(u32::MAX);
    }

    fn group(&mut self, draft: &Draft<'_>, bolt: &mut Component, edges: Vec<Option<Edge>>) {
        let mut first_placement = None;
        for (index, (input, edge)) in draft.inputs.iter().zip(edges).enumerate() {
            let (key, place) = (bolt.spec.key_of(index), input.node.at("grouping"));
            if key.is_none() && matches!(input.grouping, Stated::Stock("fields", None)) {
                self.report.at(place, "this grouping needs `fields = [...]`");
            }
            let Some(mut edge) = edge else { continue };
            let Some(grouping) = input.grouping.resolve(key, &mut edge.input) else { continue };
            edge.grouping = grouping;
            if let Some(key) = key.filter(|_| bolt.tasks.len() > 1) {
                let position = |field| key.iter().position(|known| known == field);
                let placement: Vec<_> = edge.input.grouped_by.iter().map(position).collect();
                if !input.grouping.keeps_together(key) {
                    self.report.at(place, split_key(&bolt.name, key));
                } else if *first_placement.get_or_insert_with(|| placement.clone()) != placement {
                    let fault = "sends a key to another task than the first input does";
                    self.report.at(input.node, format!("this input {fault}; group them alike"));
                }
            }
            bolt.edges.push(edge);
        }
    }
}

fn edge(from: usize, emitter: &Component, stream: &str) -> Option<Edge> {
    let index = emitter.spec.streams.iter().position(|it| it.name == stream)?;
    let input = Input {
        component: emitter.name.clone(),
        stream: stream.into(),
        fields: emitter.spec.streams[index].fields.clone(),
        ..Input::default()
    };
    Some(Edge { from, stream: index, grouping: Grouping::Shuffle, input })
}

fn split_key(bolt: &str, key: &[String]) -> String {
    let tuples = match key {
        [] => "all tuples".into(),
        key => format!("tuples with the same `{}`", key.join("`, `")),
    };
    format!(
        "this grouping would split a key: `{bolt}` needs {tuples} on one task; leave the grouping \
         out, and it gets the right one"
    )
}

/// Gives out task ids, unless there are too many.
fn number_tasks(components: &mut [Component], report: &mut Report) -> Option<()> {
    let tasks: usize = components.iter().map(|it| it.tasks.len()).sum();
    let own_threads = components.iter().filter(|it| !it.fused).map(|it| it.threads);
    let threads = own_threads.fold(0, usize::saturating_add);
    let links_into = |bolt: &Component| {
        let senders: usize = bolt.edges.iter().map(|edge| components[edge.from].tasks.len()).sum();
        senders.saturating_mul(if bolt.fused { 1 } else { bolt.tasks.len() })
    };
    let links = components.iter().map(links_into).fold(0, usize::saturating_add);
    for (count, most, what) in [
        (threads, MAX_THREADS, "threads"),
        (tasks, MAX_TASKS, "tasks"),
        (links, MAX_LINKS, "pairs of a sending and a receiving task"),
    ] {
        if count > most {
            report.general(format!("it has {count} {what}, and the limit is {most}"));
            return None;
        }
    }
    let mut by_name: Vec<_> = components.iter_mut().collect();
    by_name.sort_by(|a, b| a.name.cmp(&b.name));
    let mut next = 1;
    for component in by_name {
        component.tasks = next..next + component.tasks.end;
        next = component.tasks.end;
    }
    Some(())
}
