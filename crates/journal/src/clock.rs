use std::cell::Cell;
use std::sync::Arc;
use std::time::SystemTime;

use jiff::Timestamp;

use crate::guard::contained;

thread_local! {
    static IS_ASKING: Cell<bool> = const { Cell::new(false) };
}

/// The caller's clock, with the system's behind it.
#[derive(Clone, Default)]
pub(crate) struct Clock(Option<Arc<dyn Fn() -> SystemTime + Send + Sync>>);

impl Clock {
    pub(crate) fn new(now: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(now)))
    }

    /// Must not be called under a lock, since the caller's clock may append.
    pub(crate) fn now(&self) -> Timestamp {
        let asked = self.0.as_ref().filter(|_| !IS_ASKING.replace(true)).and_then(|now| {
            let time = contained(|| now());
            IS_ASKING.set(false);
            Timestamp::try_from(time?).ok()
        });
        asked.filter(|time| time.as_millisecond() > 0).unwrap_or_else(Timestamp::now)
    }
}
