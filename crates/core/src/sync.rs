//! The primitives of the host's concurrent logic. Under `--cfg loom` they are loom's, so that the real code is
//! what gets checked.

#[cfg(loom)]
pub use checked::*;
#[cfg(not(loom))]
pub use real::*;

#[cfg(not(loom))]
mod real {
    pub use parking_lot::{Condvar, Mutex, MutexGuard};
    pub use std::thread;

    /// Releases the lock until the condition is signalled.
    pub fn wait<'a, T>(condition: &Condvar, mut guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
        condition.wait(&mut guard);
        guard
    }

    /// Likewise, and says whether the deadline came first.
    pub fn wait_until<'a, T>(
        condition: &Condvar,
        mut guard: MutexGuard<'a, T>,
        deadline: std::time::Instant,
    ) -> (MutexGuard<'a, T>, bool) {
        let has_expired = condition.wait_until(&mut guard, deadline).timed_out();
        (guard, has_expired)
    }
}

#[cfg(loom)]
mod checked {
    pub use loom::sync::{Condvar, MutexGuard};
    pub use loom::thread;

    /// loom's mutex, with `parking_lot`'s interface.
    #[derive(Debug, Default)]
    pub struct Mutex<T>(loom::sync::Mutex<T>);

    impl<T> Mutex<T> {
        /// An unlocked mutex.
        pub fn new(value: T) -> Self {
            Self(loom::sync::Mutex::new(value))
        }

        /// Waits for the lock.
        pub fn lock(&self) -> MutexGuard<'_, T> {
            self.0.lock().unwrap()
        }
    }

    /// Releases the lock until the condition is signalled.
    pub fn wait<'a, T>(condition: &Condvar, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
        condition.wait(guard).unwrap()
    }

    /// Likewise. loom has no clock, so the deadline never comes.
    pub fn wait_until<'a, T>(
        condition: &Condvar,
        guard: MutexGuard<'a, T>,
        _deadline: std::time::Instant,
    ) -> (MutexGuard<'a, T>, bool) {
        (wait(condition, guard), false)
    }
}
