//! Builds a plan's tasks, links and threads.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::{Context, Result, anyhow};
use crossbeam::channel::{self, Receiver};
use gale_plugin_api::hosting::Instance;
use parking_lot::Mutex;

use super::Coordinator;
use crate::plan::{Component, Grouping, Plan};
use crate::runtime::TaskView;
use crate::runtime::flow::{Link, Mailbox};
use crate::runtime::outlet::{Route, Router, Seat};
use crate::runtime::shared::{Env, Order, Report, Rules};
use crate::runtime::task::{Connections, Executor, SharedHighs, Station, Task};

/// A task as the coordinator sees it.
#[derive(Clone)]
pub struct Member {
    pub seat: Seat,
    pub station: Arc<Station>,
    pub task: Arc<Mutex<Task>>,
}

/// Open tasks that go on in a new wiring, by component name.
pub type Carried = HashMap<String, Vec<Member>>;

pub type Answer = Result<Vec<u8>, String>;

pub struct Wiring {
    pub env: Arc<Env>,
    pub reports: Receiver<Report>,
    /// Each component's tasks, in the plan's order.
    pub members: Vec<Vec<Member>>,
    /// Whether the cause of a halt is known already.
    pub halt_heard: bool,
    executors: Vec<Executor>,
    /// For each task that has had an order: how many it has yet to answer, and its last answer.
    answers: HashMap<u32, (usize, Answer)>,
}

/// A component's index and a task's.
type Place = (usize, usize);

/// The component and thread that run a task: its own, or those of the bolt that it is fused to.
fn thread_of(plan: &Plan, (component, index): Place) -> Place {
    let Component { fused, edges, tasks, threads, .. } = &plan.components[component];
    if *fused {
        return thread_of(plan, (edges[0].from, index));
    }
    // Each thread takes a run of tasks, the longer runs first.
    let (short, long_runs) = (tasks.len() / threads, tasks.len() % threads);
    let in_long_runs = long_runs * (short + 1);
    (
        component,
        if index < in_long_runs {
            index / (short + 1)
        } else {
            long_runs + (index - in_long_runs) / short
        },
    )
}

fn places(plan: &Plan) -> impl Iterator<Item = Place> {
    let components = plan.components.iter().enumerate();
    components.flat_map(|(component, it)| (0..it.tasks.len()).map(move |index| (component, index)))
}

impl Wiring {
    /// Connects and starts the tasks of `plan`. Those not `carried` wait for their order to open.
    pub fn build(
        run: &Coordinator,
        plan: Arc<Plan>,
        run_id: u64,
        transaction: u64,
        carried: &Carried,
    ) -> Result<Self> {
        let carried = |(component, index): Place| {
            carried.get(&plan.components[component].name).map(|tasks| &tasks[index])
        };
        let id = |(component, index): Place| plan.components[component].tasks.start + index as u32;
        let mut mailboxes = vec![None; places(&plan).map(id).max().unwrap_or(0) as usize + 1];
        let mut threads = BTreeMap::<Place, Vec<Place>>::new();
        for place in places(&plan) {
            let mailbox = carried(place)
                .map_or_else(|| Arc::new(Mailbox::new()), |old| old.station.mailbox.clone());
            mailboxes[id(place) as usize] = Some(mailbox);
            threads.entry(thread_of(&plan, place)).or_default().push(place);
        }
        let (sender, reports) = channel::unbounded();
        let env = Arc::new(Env {
            rules: Rules::of(&plan),
            plan: plan.clone(),
            services: run.services.clone(),
            mailboxes,
            run_id,
            undone: run.setbacks.undone.clone(),
            reports: sender,
            completed_marker: Arc::default(),
            halted: Arc::default(),
        });
        let function_env = Arc::new(Env { rules: Rules::FOR_FUNCTIONS, ..Env::clone(&env) });

        let (mut routers, mut links) = connect(&env)?;
        let mut members = vec![Vec::new(); plan.components.len()];
        let highs: Vec<Arc<SharedHighs>> = plan.components.iter().map(|_| Arc::default()).collect();
        for place @ (component, index) in places(&plan) {
            let (own, crew) = (&plan.components[component], &threads[&thread_of(&plan, place)]);
            let seat = Seat {
                env: if own.function.is_some() { &function_env } else { &env }.clone(),
                component,
                index,
                id: id(place),
                label: format!("{}[{index}]", own.name).into(),
                stats: run.services.stats.task(&own.name, index, own.is_spout()),
                turn: crew.iter().position(|&other| other == place).filter(|_| crew.len() > 1),
            };
            let (station, task) = carried(place)
                .map(|old| (old.station.clone(), old.task.clone()))
                .unwrap_or_else(|| {
                    let station = Arc::new(Station::new(seat.clone()));
                    (station.clone(), Arc::new(Mutex::new(Task::new(station, seat.clone()))))
                });
            task.lock().connect(Connections {
                seat: seat.clone(),
                router: routers.remove(&place).unwrap_or_default(),
                links: links.remove(&place).unwrap_or_default(),
                highs: highs[component].clone(),
                transaction,
            });
            members[component].push(Member { seat, station, task });
        }

        let mut wiring = Self {
            env,
            reports,
            members,
            halt_heard: false,
            executors: Vec::new(),
            answers: HashMap::new(),
        };
        run.services.watchdog.watch(wiring.all().map(|member| member.station.clone()));
        for ((component, _), crew) in threads {
            let tasks = crew
                .iter()
                .map(|&(component, index)| wiring.members[component][index].task.clone())
                .collect();
            let started =
                Executor::start(&plan.components[component].name, tasks, wiring.env.clone());
            let executor =
                started.inspect_err(|_| wiring.retire()).context("cannot start a thread")?;
            wiring.executors.push(executor);
        }
        let view_of = |member: &Member| TaskView {
            stats: member.seat.stats.clone(),
            station: member.station.clone(),
        };
        let mut view = run.handle.view.write();
        view.tasks =
            wiring.members.iter().map(|tasks| tasks.iter().map(view_of).collect()).collect();
        view.plan = plan.clone();
        Ok(wiring)
    }

    pub fn all(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().flatten()
    }

    pub fn spouts(&self) -> impl Iterator<Item = &Member> {
        self.all().filter(|member| member.seat.component().is_spout())
    }

    /// The tasks of the components that `wanted` picks.
    pub fn pick(&self, wanted: impl Fn(&Component) -> bool) -> Vec<Member> {
        self.all().filter(|member| wanted(member.seat.component())).cloned().collect()
    }

    /// Gives an order that is answered.
    pub fn ask(&mut self, member: &Member, order: Order) {
        self.answers.entry(member.seat.id).or_insert((0, Ok(Vec::new()))).0 += 1;
        member.station.order(order);
    }

    pub fn hear(&mut self, task: u32, answer: Answer) {
        if let Some(entry) = self.answers.get_mut(&task) {
            *entry = (entry.0 - 1, answer);
        }
    }

    pub fn has_answered(&self, member: &Member) -> bool {
        self.answers.get(&member.seat.id).is_none_or(|(unanswered, _)| *unanswered == 0)
    }

    pub fn take_answer(&mut self, member: &Member) -> Answer {
        let entry = self.answers.get_mut(&member.seat.id);
        entry.map_or(Ok(Vec::new()), |(_, answer)| std::mem::replace(answer, Ok(Vec::new())))
    }

    pub fn halt(&self) {
        self.env.halted.store(true, Ordering::SeqCst);
        self.all().for_each(|member| member.station.mailbox.bell.ring());
    }

    /// Ends the threads, and waits for them unless one may be stuck.
    pub fn retire(&mut self) {
        self.executors.iter().for_each(Executor::retire);
        let responsive = self.all().all(|member| self.has_answered(member));
        self.executors.drain(..).filter(|_| responsive).for_each(Executor::join);
    }
}

type Connected = (HashMap<Place, Router>, HashMap<Place, Vec<Arc<Link>>>);

/// Makes each task's router, and its incoming links.
fn connect(env: &Env) -> Result<Connected> {
    let (plan, (mut routers, mut incoming)) = (&env.plan, Connected::default());
    for (reader, bolt) in plan.components.iter().enumerate() {
        for (input, edge) in bolt.edges.iter().enumerate() {
            let source = &plan.components[edge.from];
            let siblings = bolt.tasks.len() * if bolt.fused { 1 } else { source.tasks.len() };
            for (index, source_task) in source.tasks.clone().enumerate() {
                let receivers = bolt
                    .tasks
                    .clone()
                    .enumerate()
                    .filter(|(other, _)| !bolt.fused || *other == index);
                let links = receivers.map(|(other, task)| {
                    let lanes = incoming.entry((reader, other)).or_default();
                    let to = (env.mailbox(task).clone(), lanes.len(), input);
                    let link = Arc::new(Link::new(
                        (source_task, edge.input.fields.len()),
                        to,
                        siblings,
                        bolt.fused,
                    ));
                    lanes.push(link.clone());
                    (task, link)
                });
                let chooser = open_chooser(env, reader, input)?;
                let route =
                    Route::new((source_task, edge.stream), edge.grouping.clone(), chooser, links);
                routers.entry((edge.from, index)).or_default().routes.push(route);
            }
        }
    }
    Ok((routers, incoming))
}

fn open_chooser(env: &Env, bolt: usize, input: usize) -> Result<Option<Instance>> {
    let Grouping::Custom(library, name) = &env.plan.components[bolt].edges[input].grouping else {
        return Ok(None);
    };
    let mut info = env.plan.task_info(bolt, 0, env.run_id);
    info.inputs.0 = vec![info.inputs[input].clone()];
    let opened = Instance::open_grouping(library.plugin, name, info);
    opened
        .map(Some)
        .map_err(|error| anyhow!("the grouping `{}.{name}` cannot open: {error}", library.name))
}
