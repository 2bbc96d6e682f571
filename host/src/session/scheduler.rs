//! Decides which queued call starts next, under one budget of cores, memory and GPUs.
//!
//! Calls start in the order in which they were made. One that does not fit holds back those behind
//! it, so that a large call is never starved by small ones.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use crate::Task;
use crate::engine::Capacity;
use crate::runtime::lock;

/// The whole of one resource. Amounts are whole numbers so that they add up exactly.
const ALL: u64 = 1_000_000;
/// However little a task asks for, more calls at once than this for each that keeps an engine busy gain nothing.
const MAX_OVERCOMMIT: usize = 4;

/// What each call of one task takes while it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Demand {
    /// Its share of the cores, of the memory and of the GPUs.
    shares: [u64; 3],
    pub max_calls: usize,
}

impl Demand {
    /// A number of calls that the caller or the task has stated stands in for the budget.
    pub fn of(task: &Task, jobs: Option<usize>, capacity: impl FnOnce() -> Capacity) -> Self {
        let replicas = task.reusable.and_then(|reusable| reusable.replicas).map(|replicas| replicas as usize);
        if let Some(stated) = jobs.into_iter().chain(replicas).min() {
            return Self { shares: [0; 3], max_calls: stated.max(1) };
        }
        let Capacity { machine, calls } = capacity();
        let Some(machine) = machine else { return Self { shares: [0; 3], max_calls: calls } };
        let share = |part: f64, whole: f64| ((part / whole * ALL as f64) as u64).min(ALL);
        let resources = &task.resources;
        let cores = match &resources.cpu {
            Some(cpu) => share(cpu.request.amount(), machine.cores as f64),
            None => share(1.0, calls as f64),
        };
        let memory = resources.memory.as_ref().zip(machine.memory_bytes);
        let memory = memory.map_or(0, |(memory, all)| share(memory.request.amount(), all as f64));
        // Docker gives every container the same GPUs.
        let shares = [cores, memory, if resources.gpu.is_some() { ALL } else { 0 }];
        let fitting = ALL / shares.into_iter().max().unwrap_or(0).max(1);
        Self { shares, max_calls: (calls * MAX_OVERCOMMIT).min(fitting as usize) }
    }
}

/// A task's place in a scheduler.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct QueueId(usize);

/// Holds queued calls of type `C`. Each task has threads that ask it for their next.
pub(super) struct Scheduler<C>(Mutex<State<C>>);

struct State<C> {
    queues: Vec<Queue<C>>,
    used: [u64; 3],
    /// How many more calls may start.
    free_jobs: usize,
    calls_made: u64,
    is_closed: bool,
}

struct Queue<C> {
    /// Each with its place among the calls of all tasks.
    calls: VecDeque<(u64, C)>,
    /// None until the task's engine is ready.
    demand: Option<Demand>,
    started: u64,
    running: usize,
    idle_threads: usize,
    wake: Arc<Condvar>,
}

pub(super) struct Admitted<C> {
    pub call: C,
    /// How many calls of its task started before it.
    pub position: u64,
    /// Whether another of its task's calls could start, and would find no thread.
    pub needs_thread: bool,
}

impl<C> Scheduler<C> {
    pub fn new(jobs: Option<usize>) -> Self {
        let free_jobs = jobs.unwrap_or(usize::MAX).max(1);
        Self(Mutex::new(State {
            queues: Vec::new(),
            used: [0; 3],
            free_jobs,
            calls_made: 0,
            is_closed: false,
        }))
    }

    pub fn add_queue(&self) -> QueueId {
        let queues = &mut lock(&self.0).queues;
        let (calls, wake) = Default::default();
        queues.push(Queue { calls, demand: None, started: 0, running: 0, idle_threads: 0, wake });
        QueueId(queues.len() - 1)
    }

    pub fn set_demand(&self, QueueId(at): QueueId, demand: Demand) {
        lock(&self.0).queues[at].demand = Some(demand);
    }

    pub fn push(&self, QueueId(at): QueueId, call: C) {
        let state = &mut *lock(&self.0);
        state.calls_made += 1;
        state.queues[at].calls.push_back((state.calls_made, call));
        state.wake_threads();
    }

    /// No call is made after this, so threads end once their queue is empty.
    pub fn close(&self) {
        let mut state = lock(&self.0);
        state.is_closed = true;
        state.wake_threads();
    }

    /// Frees what the thread's last call took, if it `has_finished` one, and waits for its next.
    pub fn next(&self, QueueId(at): QueueId, has_finished: bool) -> Option<Admitted<C>> {
        let mut state = lock(&self.0);
        let demand = state.queues[at].demand?;
        if has_finished {
            state.used = std::array::from_fn(|resource| state.used[resource] - demand.shares[resource]);
            state.free_jobs += 1;
            state.queues[at].running -= 1;
        }
        let mut state = Self::wait(state, at, |state| state.can_start(at));
        let (_, call) = state.queues[at].calls.pop_front()?;
        state.used = std::array::from_fn(|resource| state.used[resource] + demand.shares[resource]);
        state.free_jobs -= 1;
        let queue = &mut state.queues[at];
        (queue.running, queue.started) = (queue.running + 1, queue.started + 1);
        let needs_thread = queue.idle_threads == 0 && queue.running < demand.max_calls;
        let admitted = Admitted { call, position: queue.started - 1, needs_thread };
        state.wake_threads();
        Some(admitted)
    }

    /// For a task whose engine did not start: takes all its calls.
    pub fn drain(&self, QueueId(at): QueueId) -> Vec<C> {
        lock(&self.0).queues[at].calls.drain(..).map(|(_, call)| call).collect()
    }

    /// For a task whose engine has not started: waits until it has a call, and gives false if it never will.
    pub fn wait_for_call(&self, QueueId(at): QueueId) -> bool {
        !Self::wait(lock(&self.0), at, |state| !state.queues[at].calls.is_empty()).queues[at].calls.is_empty()
    }

    fn wait<'a>(
        mut state: MutexGuard<'a, State<C>>,
        at: usize,
        is_ready: impl Fn(&State<C>) -> bool,
    ) -> MutexGuard<'a, State<C>> {
        let wake = Arc::clone(&state.queues[at].wake);
        while !is_ready(&state) {
            state.wake_threads();
            if state.is_done(at) {
                break;
            }
            state.queues[at].idle_threads += 1;
            state = wake.wait(state).unwrap_or_else(PoisonError::into_inner);
            state.queues[at].idle_threads -= 1;
        }
        state
    }
}

impl<C> State<C> {
    fn is_done(&self, at: usize) -> bool {
        self.is_closed && self.queues[at].calls.is_empty()
    }

    fn can_start(&self, at: usize) -> bool {
        let Some((own, demand)) = self.queues[at].first_waiting() else { return false };
        let competes =
            |other: &Demand| self.free_jobs == 1 || (other.shares != [0; 3] && demand.shares != [0; 3]);
        let mut others = self.queues.iter().filter_map(Queue::first_waiting);
        self.free_jobs > 0
            && self.used.iter().zip(demand.shares).all(|(used, share)| used + share <= ALL)
            && !others.any(|(place, other)| place < own && competes(&other))
    }

    fn wake_threads(&self) {
        for (at, queue) in self.queues.iter().enumerate().filter(|(_, queue)| queue.idle_threads > 0) {
            let awaits_engine = queue.demand.is_none() && !queue.calls.is_empty();
            if self.is_done(at) || awaits_engine || self.can_start(at) {
                queue.wake.notify_one();
            }
        }
    }
}

impl<C> Queue<C> {
    /// The place and the demand of its next call, unless its own limit holds that back.
    fn first_waiting(&self) -> Option<(u64, Demand)> {
        let demand = self.demand.filter(|demand| self.running < demand.max_calls)?;
        Some((self.calls.front()?.0, demand))
    }
}
