//! The real gate, over streams that run nothing and only record what their work is ordered after.

use std::collections::BTreeSet;
use std::ffi::c_void;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Gate, Phase};
use crate::backend::{Backend, Event, Executable, Mirror, Reservation};
use crate::stream::Stream;
use crate::{Device, Error, Result};

/// The jobs that a stream's next work comes after.
type Past = BTreeSet<usize>;

#[derive(Default)]
struct RecordingStream(Mutex<Past>);

macro_rules! unused {
    ($($($keyword:ident)+ ($($argument:ty),*) -> $result:ty;)*) => {$(
        $($keyword)+ (&self, $(_: $argument),*) -> $result {
            unreachable!("the gate only records events and waits")
        }
    )*};
}

impl Backend for RecordingStream {
    fn context(&self) -> usize {
        1
    }

    fn handle(&self) -> *mut c_void {
        std::ptr::from_ref(self).cast_mut().cast()
    }

    fn capture(&self) -> Result<Option<u64>> {
        Ok(None)
    }

    fn record_event(&self) -> Result<Option<Event>> {
        Ok(Some(Box::new(self.0.lock().clone())))
    }

    fn wait(&self, event: &Event) -> Result<()> {
        self.0.lock().extend(event.downcast_ref::<Past>().unwrap());
        Ok(())
    }

    fn has_passed(&self, _: &Event) -> bool {
        false
    }

    fn name(&self) -> &str {
        "a recording stream"
    }

    unused! {
        fn total_memory() -> u64;
        fn fork() -> Result<Box<dyn Backend>>;
        fn begin_capture() -> Result<()>;
        fn end_capture() -> Result<Option<Box<dyn Executable>>>;
        fn mirror() -> Result<Box<dyn Mirror>>;
        fn synchronize() -> Result<()>;
        fn allocate(usize) -> Result<u64>;
        fn reserve(usize) -> Result<Box<dyn Reservation>>;
        unsafe fn free(u64, usize) -> ();
        unsafe fn zero(u64, usize) -> Result<()>;
        unsafe fn copy(u64, u64, usize) -> Result<()>;
        unsafe fn upload(u64, &[u8]) -> Result<()>;
        unsafe fn download(&mut [u8], u64) -> Result<()>;
        unsafe fn sample(&mut [u64], u64) -> Result<()>;
    }
}

/// Runs each list of phases on a thread and stream of its own. Every job must come after each earlier one that it
/// conflicts with, which also means that their passes didn't overlap.
fn check_order(threads: &'static [&'static [Phase]]) {
    let mut model = loom::model::Builder::new();
    // Three threads have too many interleavings to try them all.
    model.preemption_bound = Some(3);
    model.check(move || {
        let gate = Arc::new(Gate::new());
        let jobs = Arc::new(Mutex::new(Vec::<Phase>::new()));
        let running = threads.iter().map(|&phases| {
            let (gate, jobs) = (gate.clone(), jobs.clone());
            loom::thread::spawn(move || {
                let stream = Arc::new(RecordingStream::default());
                let device = Device::over(Stream::new(stream.clone()));
                for &phase in phases {
                    let _pass = gate.enter(&device, phase).unwrap();
                    let (mut jobs, mut past) = (jobs.lock(), stream.0.lock());
                    for (job, &earlier) in jobs.iter().enumerate() {
                        let may_overlap = earlier == phase && phase != Phase::Exclusive;
                        assert!(may_overlap || past.contains(&job), "{phase:?} may overlap {earlier:?}");
                    }
                    past.insert(jobs.len());
                    jobs.push(phase);
                }
            })
        });
        running.collect::<Vec<_>>().into_iter().for_each(|thread| thread.join().unwrap());
    });
}

#[test]
fn conflicting_phases_are_ordered_on_the_device() {
    use Phase::*;
    check_order(&[&[Read, Exclusive], &[Read], &[Concurrent]]);
    check_order(&[&[Exclusive], &[Exclusive], &[Read, Read]]);
    check_order(&[&[Concurrent, Read], &[Concurrent, Exclusive]]);
}

#[test]
fn a_nested_pass_never_waits_behind_a_writer() {
    loom::model(|| {
        let gate = Arc::new(Gate::new());
        let theirs = gate.clone();
        let writer =
            loom::thread::spawn(move || drop(theirs.enter(&Device::cpu(), Phase::Exclusive).unwrap()));
        let device = Device::cpu();
        let outer = gate.enter(&device, Phase::Read).unwrap();
        assert!(gate.enter(&device, Phase::Read).is_ok());
        assert_eq!(gate.enter(&device, Phase::Exclusive).unwrap_err(), Error::WouldDeadlock);
        drop(outer);
        writer.join().unwrap();
    });
}

/// Each thread enters two gates, one inside the other. Returns whether any schedule had a thread refused.
fn is_ever_refused(threads: &'static [[(usize, Phase); 2]]) -> bool {
    let refused = Arc::new(Mutex::new(false));
    let (seen, mut model) = (refused.clone(), loom::model::Builder::new());
    model.preemption_bound = Some(2);
    model.check(move || {
        let gates = Arc::new([Gate::new(), Gate::new(), Gate::new()]);
        let running = threads.iter().map(|&[(outer, first), (inner, second)]| {
            let gates = gates.clone();
            loom::thread::spawn(move || {
                let _outer = gates[outer].enter(&Device::cpu(), first).unwrap();
                gates[inner].enter(&Device::cpu(), second).err()
            })
        });
        let errors: Vec<_> =
            Vec::from_iter(running).into_iter().filter_map(|thread| thread.join().unwrap()).collect();
        assert!(errors.is_empty() || errors == [Error::WouldDeadlock]);
        *seen.lock() |= !errors.is_empty();
    });
    *refused.lock()
}

#[test]
fn only_a_wait_that_would_close_a_cycle_is_refused() {
    use Phase::*;
    assert!(is_ever_refused(&[[(0, Read), (1, Concurrent)], [(1, Read), (0, Concurrent)]]));
    assert!(is_ever_refused(&[
        [(0, Read), (1, Exclusive)],
        [(1, Read), (2, Exclusive)],
        [(2, Read), (0, Exclusive)]
    ]));
    assert!(!is_ever_refused(&[[(0, Read), (1, Read)], [(1, Read), (0, Read)]]));
    assert!(!is_ever_refused(&[
        [(0, Read), (1, Exclusive)],
        [(0, Read), (1, Read)],
        [(0, Exclusive), (1, Read)]
    ]));
}
