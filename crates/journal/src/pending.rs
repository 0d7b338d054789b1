use std::fmt;
use std::future::IntoFuture;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::thread;

use crate::guard::lock;

type Work<T> = Box<dyn FnOnce() -> T + Send>;

/// Work that waits for the disk. Call [`wait`](Self::wait) in blocking code, or `.await` it.
///
/// Awaiting works under any executor, and never blocks it: the work runs on a thread of its own,
/// and goes on to its end even if the future is dropped.
///
/// ```
/// # use backtrail_journal::{Journal, Message, Result};
/// async fn save(journal: &Journal) -> Result<()> {
///     journal.append(&Message::user("Hello"))?;
///     journal.flush().await
/// }
/// ```
#[must_use = "nothing happens until this is waited for or awaited"]
pub struct Pending<T>(Work<T>);

impl<T> Pending<T> {
    pub(crate) fn new(work: impl FnOnce() -> T + Send + 'static) -> Self {
        Self(Box::new(work))
    }

    /// Does the work on this thread.
    pub fn wait(self) -> T {
        self.0()
    }
}

impl<T> fmt::Debug for Pending<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pending").finish_non_exhaustive()
    }
}

impl<T: Send + 'static> IntoFuture for Pending<T> {
    type Output = T;
    type IntoFuture = Pin<Box<dyn Future<Output = T> + Send>>;

    fn into_future(self) -> Self::IntoFuture {
        let slot = Arc::new(Mutex::new(Slot { work: Some(self.0), outcome: None, waker: None }));
        let shared = Arc::clone(&slot);
        if thread::Builder::new().name("journal-wait".into()).spawn(move || run(&shared)).is_err() {
            // Blocking is better than losing the work.
            run(&slot);
        }
        Box::pin(std::future::poll_fn(move |context| lock(&slot).poll(context)))
    }
}

struct Slot<T> {
    work: Option<Work<T>>,
    outcome: Option<thread::Result<T>>,
    waker: Option<Waker>,
}

impl<T> Slot<T> {
    fn poll(&mut self, context: &Context) -> Poll<T> {
        match self.outcome.take() {
            Some(outcome) => Poll::Ready(outcome.unwrap_or_else(|panic| resume_unwind(panic))),
            None => {
                self.waker = Some(context.waker().clone());
                Poll::Pending
            }
        }
    }
}

fn run<T>(slot: &Mutex<Slot<T>>) {
    let work = lock(slot).work.take();
    let outcome = work.map(|work| catch_unwind(AssertUnwindSafe(work)));
    let waker = {
        let mut slot = lock(slot);
        slot.outcome = outcome;
        slot.waker.take()
    };
    waker.into_iter().for_each(Waker::wake);
}
