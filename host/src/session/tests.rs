//! Scheduling, retries and resuming, on an engine whose attempts end when and how the test says.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use super::*;
use crate::engine::{
    Attempt, Capabilities, Capacity, Driver, Engine, Executor, Exit, ImageInfo, Machine, Slot, Worker,
};
use crate::{EngineKind, ErrorKind, Failure, Syntax, Task, Value};

/// Two cores and 1000 bytes of memory.
#[derive(Clone)]
struct Fake(Sender<Running>, ImageInfo);

struct Running {
    command: String,
    ending: Sender<Exit>,
}

impl Driver for Fake {
    fn capabilities(&self) -> Capabilities {
        Capabilities::LOCAL
    }

    fn check(&self, _: &Task) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn connect<'a>(&'a self, _: Setup<'a>) -> Result<Executor<'a>> {
        Ok(Executor::Engine(Box::new(self.clone())))
    }
}

impl Engine for Fake {
    fn image(&self) -> &ImageInfo {
        &self.1
    }

    fn worker(&self) -> Box<dyn Worker + '_> {
        Box::new(self.clone())
    }

    fn capacity(&self) -> Capacity {
        Capacity { machine: Some(Machine { cores: 2, memory_bytes: Some(1000) }), calls: 2 }
    }
}

impl Worker for Fake {
    fn attempt(&mut self, attempt: &Attempt, slot: &mut Slot) -> Result<Exit> {
        slot.reset(attempt.plan.runner.task())?;
        std::fs::write(slot.outputs.join("token"), fastrand::u32(..).to_string()).unwrap();
        let (ending, ended) = channel();
        self.0.send(Running { command: attempt.argv.join(" "), ending }).unwrap();
        ended.recv().map_err(|_| Error::cancelled())
    }
}

struct Lab {
    config: Config,
    engine: Fake,
    attempts: Receiver<Running>,
    _home: tempfile::TempDir,
}

impl Lab {
    fn new() -> Self {
        let (home, (sender, attempts)) = (tempfile::tempdir().unwrap(), channel());
        let engine = Fake(sender, ImageInfo::default());
        Self { config: Config::new(home.path()), engine, attempts, _home: home }
    }

    fn task(&self, name: &str, keys: &str) -> Runner {
        let interface = "image = 'x'\ninputs.n = 'int'\noutputs.token = 'int'";
        let text = format!("{interface}\ncommand = ['{name}', '{{{{.inputs.n}}}}']\n{keys}");
        Runner::new(Task::parse(&text, Syntax::Toml, &self.config.home).unwrap(), &self.config).unwrap()
    }

    fn session(&self, resume: bool, tasks: &[&Runner]) -> Session {
        let mut opening =
            Opening::new(&self.config, &RunOptions { resume, ..RunOptions::default() }).unwrap();
        opening.drivers = Drivers(vec![(EngineKind::Docker, Box::new(self.engine.clone()))]);
        let session = opening.open(RunKind::Session).unwrap();
        tasks.iter().for_each(|task| session.prepare(task).unwrap());
        session
    }

    /// Exactly these attempts start, in any order, and no other.
    #[track_caller]
    fn starts<const N: usize>(&self, commands: [&str; N]) -> [Running; N] {
        let mut started = commands.map(|_| self.attempts.recv_timeout(Duration::from_secs(120)).unwrap());
        started.sort_by(|a, b| a.command.cmp(&b.command));
        assert_eq!(started.each_ref().map(|attempt| attempt.command.as_str()), commands);
        assert!(self.attempts.recv_timeout(Duration::from_millis(30)).is_err(), "another attempt started");
        started
    }
}

fn call(session: &Session, task: &Runner, n: i64) -> CallHandle {
    session.call(task.plan(task.inputs().set("n", Value::Int(n)).unwrap()).unwrap())
}

fn end<const N: usize>(attempts: [Running; N], exit: &Exit) {
    attempts.iter().for_each(|attempt| attempt.ending.send(exit.clone()).unwrap());
}

const SUCCESS: &Exit = &Exit::Code(0);

#[test]
fn all_tasks_share_one_budget_and_a_large_call_is_not_overtaken() {
    let lab = Lab::new();
    let (small, large) = (lab.task("small", "resources.cpu = 1"), lab.task("large", "resources.cpu = 8"));
    let session = lab.session(false, &[&small, &large]);
    let calls = [(&small, 1), (&large, 2), (&small, 3), (&small, 4), (&small, 5)];
    let ids = calls.map(|(task, n)| call(&session, task, n).id().0);
    end(lab.starts(["small 1"]), SUCCESS);
    end(lab.starts(["large 2"]), SUCCESS);
    let [third, fourth] = lab.starts(["small 3", "small 4"]);
    end([fourth], SUCCESS);
    end(lab.starts(["small 5"]), SUCCESS);
    end([third], SUCCESS);
    assert_eq!((ids, session.close().unwrap().rows.succeeded), ([1, 2, 3, 4, 5], 5));
}

#[test]
fn memory_and_gpus_count_across_tasks() {
    for resources in ["resources.memory = 600", "resources.gpu = 1"] {
        let lab = Lab::new();
        let (a, b) = (lab.task("a", resources), lab.task("b", resources));
        let session = lab.session(false, &[&a, &b]);
        let _calls = [call(&session, &a, 1), call(&session, &b, 2)];
        end(lab.starts(["a 1"]), SUCCESS);
        end(lab.starts(["b 2"]), SUCCESS);
    }
}

#[test]
fn failures_are_retried_and_then_given_as_data_but_a_lost_attempt_costs_no_retry() {
    let lab = Lab::new();
    let task = lab.task("t", "retries = 1\ntimeout = 60");
    let session = lab.session(false, &[]);
    let cases = [
        (Exit::Code(7), Failure::Exit(7)),
        (Exit::OutOfMemory, Failure::OutOfMemory),
        (Exit::TimedOut, Failure::Timeout),
    ];
    for (last, failure) in cases {
        let handle = call(&session, &task, 1);
        for exit in [Exit::Lost("evicted".to_owned()), Exit::Code(1), last] {
            end(lab.starts(["t 1"]), &exit);
        }
        let error = handle.wait().unwrap_err();
        assert_eq!((error.kind(), error.failure()), (ErrorKind::Task, Some(failure)));
    }
    assert_eq!(session.close().unwrap().failed_rows, [1, 2, 3]);
}

#[test]
fn resuming_gives_each_equal_call_its_own_result_and_runs_only_the_rest() {
    let lab = Lab::new();
    let token = |handle: CallHandle| handle.wait().unwrap().output::<u32>("token").unwrap();
    let (task, session) = (lab.task("t", ""), lab.session(false, &[]));
    let first = [1, 1, 2].map(|n| {
        let handle = call(&session, &task, n);
        end(lab.starts([&format!("t {n}")]), SUCCESS);
        token(handle)
    });
    drop(session);

    let (task, session) = (lab.task("t", "resources.memory = 10"), lab.session(true, &[]));
    let [two, one, other_one, third_one] = [2, 1, 1, 1].map(|n| call(&session, &task, n));
    end(lab.starts(["t 1"]), SUCCESS);
    assert_eq!([one, other_one, two].map(token), first);
    assert!(!third_one.wait().unwrap().cached);
}
