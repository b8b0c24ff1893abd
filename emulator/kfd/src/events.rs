//! The driver's events, on which the runtime's threads sleep until a GPU raises an interrupt.
//!
//! An event's age grows each time it is set. A waiter names the age that it last saw, and so misses nothing.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use crate::errno;

/// A signal's id is its slot in the runtime's page of mailboxes, and 0 means no event.
const MAILBOXES: u32 = 4096;
const FIRST_OTHER_ID: u32 = 1 << 30;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Signal,
    MemoryFault,
    /// Resets, debuggers and the like, none of which happen here.
    Other,
}

#[derive(Clone, Copy)]
pub struct MemoryFault {
    pub gpu_id: u32,
    pub address: u64,
    pub read_only: bool,
}

struct Event {
    kind: Kind,
    auto_reset: bool,
    is_set: bool,
    age: u64,
    fault: Option<MemoryFault>,
    waiters: Vec<Arc<Condvar>>,
}

impl Event {
    fn set(&mut self) {
        self.is_set = !self.auto_reset || self.waiters.is_empty();
        self.age += 1;
        for waiter in &self.waiters {
            waiter.notify_one();
        }
    }
}

/// One event of a wait.
pub struct Watch {
    pub id: u32,
    /// The age that the caller last saw, or 0 if it keeps no count.
    pub last_age: u64,
    pub news: Option<News>,
}

#[derive(Clone, Copy)]
pub enum News {
    Signal { age: u64 },
    Fault(MemoryFault),
    Other,
}

#[derive(Default)]
struct Table(BTreeMap<u32, Event>);

impl Table {
    fn get(&mut self, id: u32) -> io::Result<&mut Event> {
        self.0.get_mut(&id).ok_or_else(|| errno(libc::EINVAL))
    }

    /// Only these are the process's to set and reset.
    fn signal(&mut self, id: u32) -> io::Result<&mut Event> {
        Some(self.get(id)?).filter(|event| event.kind == Kind::Signal).ok_or_else(|| errno(libc::EINVAL))
    }

    fn of_kind(&mut self, kind: Kind) -> impl Iterator<Item = (u32, &mut Event)> {
        self.0.iter_mut().filter(move |(_, event)| event.kind == kind).map(|(&id, event)| (id, event))
    }
}

#[derive(Default)]
pub struct Events {
    table: Mutex<Table>,
    /// The handle of the page of mailboxes.
    page: OnceLock<u64>,
}

impl Events {
    /// A process gives its page once, and can never free it.
    pub fn set_page(&self, handle: u64, bytes: u64) -> io::Result<()> {
        let is_taken = bytes >= u64::from(MAILBOXES) * 8 && self.page.set(handle).is_ok();
        if is_taken { Ok(()) } else { Err(errno(libc::EINVAL)) }
    }

    pub fn is_page(&self, handle: u64) -> bool {
        self.page.get() == Some(&handle)
    }

    pub fn create(&self, kind: Kind, auto_reset: bool) -> io::Result<u32> {
        let events = &mut self.table.lock().0;
        let mut ids = if kind == Kind::Signal { 1..MAILBOXES } else { FIRST_OTHER_ID..1 << 31 };
        let mut taken = events.range(ids.clone()).map(|(&id, _)| id);
        let id = ids.find(|&id| taken.next() != Some(id)).ok_or_else(|| errno(libc::ENOSPC))?;
        events.insert(id, Event { kind, auto_reset, is_set: false, age: 1, fault: None, waiters: Vec::new() });
        Ok(id)
    }

    pub fn destroy(&self, id: u32) -> io::Result<()> {
        let event = self.table.lock().0.remove(&id);
        event.map(|mut event| event.set()).ok_or_else(|| errno(libc::EINVAL))
    }

    pub fn set(&self, id: u32) -> io::Result<()> {
        self.table.lock().signal(id).map(Event::set)
    }

    pub fn reset(&self, id: u32) -> io::Result<()> {
        self.table.lock().signal(id).map(|event| event.is_set = false)
    }

    /// An interrupt may carry only the low byte of an event's id. Waiters look at their signals again, so waking
    /// too many does no harm.
    pub fn interrupt(&self, partial_id: u32) {
        let mut table = self.table.lock();
        table.of_kind(Kind::Signal).filter(|(id, _)| *id as u8 == partial_id as u8).for_each(|(_, event)| event.set());
    }

    pub fn raise(&self, fault: MemoryFault) {
        for (_, event) in self.table.lock().of_kind(Kind::MemoryFault) {
            event.fault = Some(fault);
            event.set();
        }
    }

    /// Fills in the news of the events that were set, and returns false on a timeout.
    pub fn wait(&self, watches: &mut [Watch], for_all: bool, timeout: Option<Duration>) -> io::Result<bool> {
        let deadline = timeout.map(|timeout| Instant::now() + timeout);
        let mut table = self.table.lock();
        // For each event, the age at which it has no news. 0 is no age, so that event has news at once.
        let mut quiet_ages = Vec::with_capacity(watches.len());
        for watch in &*watches {
            let event = table.get(watch.id)?;
            let missed = event.kind == Kind::Signal && watch.last_age != 0 && watch.last_age != event.age;
            quiet_ages.push(if event.is_set || missed { 0 } else { event.age });
            event.is_set &= !event.auto_reset;
        }
        let waiter = Arc::new(Condvar::new());
        watches.iter().try_for_each(|watch| table.get(watch.id).map(|event| event.waiters.push(waiter.clone())))?;
        let outcome = loop {
            match collect_news(&mut table, watches, &quiet_ages) {
                Ok(count) if count == watches.len() || (count > 0 && !for_all) => break Ok(true),
                Ok(_) => {}
                Err(_) => break Err(errno(libc::EIO)),
            }
            match deadline {
                Some(deadline) if Instant::now() >= deadline => break Ok(false),
                Some(deadline) => _ = waiter.wait_until(&mut table, deadline),
                None => waiter.wait(&mut table),
            }
        };
        for watch in watches {
            if let Ok(event) = table.get(watch.id) {
                event.waiters.retain(|other| !Arc::ptr_eq(other, &waiter));
            }
        }
        outcome
    }
}

fn collect_news(table: &mut Table, watches: &mut [Watch], quiet_ages: &[u64]) -> io::Result<usize> {
    for (watch, &quiet_age) in watches.iter_mut().zip(quiet_ages) {
        let event = table.get(watch.id)?;
        watch.news = (event.age != quiet_age).then_some(match (event.kind, event.fault) {
            (Kind::Signal, _) => News::Signal { age: event.age },
            (_, Some(fault)) => News::Fault(fault),
            (_, None) => News::Other,
        });
    }
    Ok(watches.iter().filter(|watch| watch.news.is_some()).count())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn poll(events: &Events, id: u32, last_age: u64) -> bool {
        events.wait(&mut [Watch { id, last_age, news: None }], false, Some(Duration::ZERO)).unwrap()
    }

    #[test]
    fn an_old_age_sees_an_event_that_another_waiter_consumed() {
        let events = Events::default();
        let id = events.create(Kind::Signal, true).unwrap();
        assert!(!poll(&events, id, 1));
        events.set(id).unwrap();
        assert!(poll(&events, id, 0));
        assert!(!poll(&events, id, 0));
        assert!(poll(&events, id, 1));
        assert!(!poll(&events, id, 2));
    }
}
