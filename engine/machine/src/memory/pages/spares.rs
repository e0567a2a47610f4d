//! A supply of zeroed pages, which a background thread makes ahead of need on an idle processor.
//!
//! The host's fault on fresh memory costs five to ten times as much as copying a page, and it would otherwise decide
//! how often a checkpoint is affordable. Which thread made a page changes nothing but the time that a run takes.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};

/// A page as the store of pages holds it.
type Page = Arc<[u8; 4096]>;

/// A thread starts its supplier only after it has made this many pages itself.
const WORTH_A_SUPPLIER: usize = 512;
/// Pages are delivered in batches, because waking the supplier costs about as much as ten copies.
const BATCH: usize = 128;
const BATCHES_AHEAD: usize = 8;

/// One thread's spare pages.
#[derive(Default)]
struct Spares {
    ready: Vec<Page>,
    supplier: Option<Receiver<Vec<Page>>>,
    made_here: usize,
}

impl Spares {
    fn take(&mut self) -> Page {
        if self.ready.is_empty()
            && let Some(supplier) = &self.supplier
            && let Ok(batch) = supplier.try_recv()
        {
            self.ready = batch;
        }
        if let Some(page) = self.ready.pop() {
            return page;
        }
        self.made_here += 1;
        if self.made_here == WORTH_A_SUPPLIER {
            self.supplier = Some(start_supplier());
        }
        make_page()
    }
}

fn make_page() -> Page {
    Arc::new([0; _])
}

/// Starts a thread that makes pages until the receiver is dropped. If it cannot start, no page ever arrives.
fn start_supplier() -> Receiver<Vec<Page>> {
    let (sender, receiver) = sync_channel(BATCHES_AHEAD);
    _ = std::thread::Builder::new().name("spare pages".into()).spawn(move || {
        // At the lowest priority, the supplier starves when every processor has work. The runs then make their own
        // pages, and so see what checkpoints cost them. Only Linux gives each thread its own niceness.
        #[cfg(target_os = "linux")]
        let _ = rustix::process::nice(19);
        while sender.send((0..BATCH).map(|_| make_page()).collect()).is_ok() {}
    });
    receiver
}

/// Returns a page of zeros that nothing shares. It never waits for the supplier.
pub(super) fn take() -> Page {
    thread_local!(static SPARES: RefCell<Spares> = RefCell::default());
    SPARES.with_borrow_mut(Spares::take)
}
