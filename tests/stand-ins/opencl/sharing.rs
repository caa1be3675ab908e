//! Checks calls against OpenCL's rules for sharing a buffer, which PoCL would let a program break.
//!
//! - Two commands on different queues that touch the same buffer, or a buffer and one of its
//!   sub-buffers, or sub-buffers that overlap, must be ordered by an event unless both only read.
//! - One command must not touch both a buffer and one of its sub-buffers, unless it only reads.
//! - A queue may wait for another's event only once that queue has been flushed.
//! - For the drivers that need it: a sub-buffer that another device wrote is migrated back before
//!   its parent is used.
//!
//! Order is tracked by vector clocks.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

type Handle = usize;
/// For each queue, the number of its commands that are known to be over.
pub(crate) type Clock = HashMap<u64, u64>;

const EVENT_STATUS: u32 = 0x11d3;

#[derive(Default)]
pub(crate) struct Sharing {
    queues: HashMap<Handle, Queue>,
    queues_made: u64,
    host: Clock,
    events: HashMap<Handle, Clock>,
    /// Events whose queues have not been flushed since, with those queues.
    unflushed: HashSet<(Handle, Handle)>,
    /// Each buffer's root, and its bytes there if it is a sub-buffer.
    buffers: HashMap<Handle, (Handle, Option<Range<usize>>)>,
    /// For each root, the latest use of each kind.
    uses: HashMap<Handle, Vec<Use>>,
    arguments: HashMap<Handle, HashMap<u32, (Handle, bool)>>,
    pub(crate) violations: i64,
}

struct Queue {
    id: u64,
    device: Handle,
    clock: Clock,
}

struct Use {
    queue: u64,
    tick: u64,
    /// Where the bytes are afterwards.
    device: Handle,
    part: Option<Range<usize>>,
    writes: bool,
}

fn join(clock: &mut Clock, other: &Clock) {
    for (queue, &tick) in other {
        clock.entry(*queue).and_modify(|own| *own = tick.max(*own)).or_insert(tick);
    }
}

impl Sharing {
    /// What the host will know once a call that waits for a whole queue returns.
    pub(crate) fn before(&self, name: &str, a: &[usize]) -> Option<Clock> {
        self.queues.get(&a[0]).filter(|_| name == "clFinish").map(|queue| queue.clock.clone())
    }

    /// # Safety
    /// The call with these arguments has succeeded.
    pub(crate) unsafe fn after(
        &mut self,
        name: &str,
        a: &[usize],
        result: usize,
        before: Option<Clock>,
    ) {
        // SAFETY: the driver has read or written the same places.
        let word = |at: usize| unsafe { (at as *const usize).read() };
        // SAFETY: as above.
        let status = |at: usize| unsafe { (at as *const i32).read() };
        join(&mut self.host, &before.unwrap_or_default());
        match &name[2..] {
            "CreateCommandQueue" => {
                self.queues_made += 1;
                self.queues.insert(
                    result,
                    Queue { id: self.queues_made, device: a[1], clock: Clock::new() },
                );
            }
            "CreateBuffer" => {
                self.buffers.insert(result, (result, None));
                self.uses.remove(&result);
            }
            "CreateSubBuffer" => {
                let (start, len) = (word(a[3]), word(a[3] + size_of::<usize>()));
                self.buffers.insert(result, (a[0], Some(start..start + len)));
            }
            "CreateKernel" => drop(self.arguments.remove(&result)),
            "SetKernelArg" if a[2] == size_of::<Handle>() && a[3] != 0 => {
                // SAFETY: the value has that size, and the kernel has just been used.
                let (value, is_const) = unsafe {
                    ((a[3] as *const Handle).read_unaligned(), crate::is_const(a[0], a[1]))
                };
                self.arguments.entry(a[0]).or_default().insert(a[1] as u32, (value, !is_const));
            }
            "EnqueueNDRangeKernel" => {
                let buffers: Vec<_> = self
                    .arguments
                    .get(&a[1])
                    .into_iter()
                    .flat_map(HashMap::values)
                    .copied()
                    .collect();
                self.run(name, a[0], &buffers);
            }
            "EnqueueReadBuffer" | "EnqueueWriteBuffer" => {
                let clock = self.run(name, a[0], &[(a[1], name.contains("Write"))]);
                if a[2] as u32 != 0 {
                    join(&mut self.host, &clock);
                }
            }
            "EnqueueCopyBuffer" => drop(self.run(name, a[0], &[(a[1], false), (a[2], true)])),
            "EnqueueFillBuffer" => drop(self.run(name, a[0], &[(a[1], true)])),
            "EnqueueMapBuffer" => drop(self.run(name, a[0], &[(a[1], a[3] != 1)])),
            "EnqueueMigrateMemObjects" => drop(self.run(name, a[0], &[(word(a[2]), true)])),
            "EnqueueMarkerWithWaitList" => {
                let clock = self.run(name, a[0], &[]);
                self.events.insert(word(a[3]), clock);
                self.unflushed.insert((word(a[3]), a[0]));
            }
            "EnqueueBarrierWithWaitList" => {
                let event = word(a[2]);
                if self.unflushed.iter().any(|&(other, queue)| other == event && queue != a[0]) {
                    self.complain(name, "the event's queue has not been flushed");
                }
                if let (Some(queue), Some(clock)) =
                    (self.queues.get_mut(&a[0]), self.events.get(&event))
                {
                    join(&mut queue.clock, clock);
                }
            }
            "WaitForEvents" => self.see(word(a[1])),
            "GetEventInfo" if a[1] as u32 == EVENT_STATUS && status(a[3]) == 0 => self.see(a[0]),
            "Flush" | "Finish" => self.unflushed.retain(|&(_, queue)| queue != a[0]),
            _ => {}
        }
    }

    /// The host has seen that an event is over.
    fn see(&mut self, event: Handle) {
        self.events.get(&event).into_iter().for_each(|clock| join(&mut self.host, clock));
    }

    /// Puts a command on a queue, with its buffers and whether it writes each.
    fn run(&mut self, name: &str, queue: Handle, buffers: &[(Handle, bool)]) -> Clock {
        let Some(queue) = self.queues.get_mut(&queue) else { return Clock::new() };
        join(&mut queue.clock, &self.host);
        let tick = *queue.clock.entry(queue.id).and_modify(|tick| *tick += 1).or_insert(1);
        let (clock, device, queue) = (queue.clock.clone(), queue.device, queue.id);

        for &(buffer, writes) in buffers {
            let Some((root, part)) = self.buffers.get(&buffer).cloned() else { continue };
            let clashes =
                |&(other, also_writes): &(Handle, bool)| other == root && (writes || also_writes);
            if part.is_some() && buffers.iter().any(clashes) {
                self.complain(name, "it has both a buffer and one of its sub-buffers");
            }
            let uses = self.uses.entry(root).or_default();
            let overlaps = |other: &Use| {
                part.as_ref()
                    .zip(other.part.as_ref())
                    .is_none_or(|(a, b)| a.start < b.end && b.start < a.end)
            };
            let is_over =
                |other: &Use| clock.get(&other.queue).is_some_and(|&known| known >= other.tick);
            let races = uses
                .iter()
                .any(|other| overlaps(other) && (writes || other.writes) && !is_over(other));
            let is_away = part.is_none()
                && !writes
                && uses
                    .iter()
                    .any(|other| other.part.is_some() && other.writes && other.device != device);
            uses.retain(|other| {
                !(writes && (part.is_none() || other.part == part)
                    || (other.queue, &other.part, other.writes) == (queue, &part, writes))
            });
            uses.push(Use { queue, tick, device, part, writes });
            if races {
                self.complain(name, "another queue may be using the same memory");
            }
            if is_away {
                self.complain(name, "a sub-buffer is still on another device");
            }
        }
        clock
    }

    fn complain(&mut self, name: &str, why: &str) {
        eprintln!("{name} breaks a rule: {why}");
        self.violations += 1;
    }
}
