//! The read phase: which time a read sees, and under which pass.

mod lookups;
mod ranges;

use std::ffi::c_void;
use std::ptr;

use lanework_core::raw::Call;
use lanework_core::raw::ffi::{lw_failure, lw_queue};
use lanework_core::{Phase, Result};

use super::{Access, Moment, PointInTime, Tree};
use crate::ffi::lw_tree_state;

pub use ranges::Fold;

/// The reads of a tree, at present or at an earlier time.
#[derive(Clone, Copy)]
pub struct Reads<'a> {
    tree: &'a Tree,
    time: Option<&'a dyn PointInTime>,
}

pub(super) fn len_of(state: &lw_tree_state) -> u64 {
    state.len.iter().fold(0, |len, stripe| stripe.count.wrapping_add(len))
}

impl Tree {
    /// Its reads, at `time` or else at present.
    pub fn reads<'a>(&'a self, time: Option<&'a dyn PointInTime>) -> Reads<'a> {
        Reads { tree: self, time }
    }
}

impl Reads<'_> {
    fn begin<'c>(self, name: &'static str) -> Result<Call<'c>>
    where
        Self: 'c,
    {
        let call = Call::capturable(self.tree.device(), name)?;
        // What a snapshot must find by key changes as leaves merge.
        self.time.map_or(Ok(()), |_| call.refuse_capture(" of a snapshot"))?;
        Ok(call)
    }

    /// Beside another thread's transaction, the present is the time before it.
    fn enter<'a, 'c>(self, call: &'a Call<'c>) -> Result<Reading<'a, 'c>>
    where
        Self: 'a,
    {
        let at = |time: &dyn PointInTime| {
            let access = self.tree.enter_at(call, time)?;
            Ok(Reading { moment: Some(time.moment(&access)?), access })
        };
        let committed = || self.tree.before_transaction().filter(|(_, is_own)| !is_own);
        if let Some(time) = self.time {
            return at(time);
        } else if let Some((before, _)) = committed() {
            return at(&*before);
        }
        let access = self.tree.enter(call, Phase::Read)?;
        // One may have begun, and written, while this waited.
        let Some((before, _)) = committed() else { return Ok(Reading { access, moment: None }) };
        drop(access);
        at(&*before)
    }
}

/// A pass, and the time that is read under it.
struct Reading<'a, 'c> {
    access: Access<'a, 'c>,
    moment: Option<Moment>,
}

impl Reading<'_, '_> {
    /// # Safety
    /// `read(queue, tree, moment)` is one of the tree's C++ reads, and doesn't wait.
    unsafe fn launch(
        &self,
        read: impl Fn(*const lw_queue, *const c_void, *const c_void) -> lw_failure + 'static,
    ) -> Result<()> {
        let (tree, words) = (self.access.raw_ref(), self.moment.as_ref().map(|moment| moment.words));
        // SAFETY: the moment suits the pass, a graph holds the tree, and the caller vouches for the rest.
        unsafe {
            self.access.call.launch(move |queue| {
                read(queue, tree.as_ptr(), words.as_ref().map_or(ptr::null(), |words| words.as_ptr().cast()))
            })
        }
    }
}

impl Drop for Reading<'_, '_> {
    fn drop(&mut self) {
        if let Some(moment) =
            self.moment.take().filter(|_| self.access.is_beside_writers() && self.access.device().is_gpu())
        {
            self.access.shared.readers.hold_until_read(self.access.device(), moment.held);
        }
    }
}
