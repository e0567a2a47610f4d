//! Zeroed pages, made ahead of need on an idle processor.
//!
//! The host's fault on fresh memory costs five to ten times as much as copying a page, and it would decide how often
//! a checkpoint is affordable. Which thread made a page changes nothing but the time.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};

use super::pages::{PAGE_SIZE, Page};

/// A thread that has needed fewer pages than this has no supplier.
const WORTH_A_SUPPLIER: usize = 512;
/// Waking the supplier costs about as much as ten copies.
const BATCH: usize = 128;
const BATCHES_AHEAD: usize = 8;

#[derive(Default)]
struct Spares {
    ready: Vec<Arc<Page>>,
    supplier: Option<Receiver<Vec<Arc<Page>>>>,
    made_here: usize,
}

fn make() -> Arc<Page> {
    Arc::new([0; PAGE_SIZE])
}

/// It ends with the thread that it supplies. If it cannot start, it only never delivers.
fn start_supplier() -> Receiver<Vec<Arc<Page>>> {
    let (sender, receiver) = sync_channel(BATCHES_AHEAD);
    _ = std::thread::Builder::new().name("spare pages".into()).spawn(move || {
        // Where every processor has work, the runs make their own pages and so see what checkpoints cost them.
        // Only Linux gives each thread its own niceness.
        #[cfg(target_os = "linux")]
        let _ = rustix::process::nice(19);
        while sender.send((0..BATCH).map(|_| make()).collect()).is_ok() {}
    });
    receiver
}

/// A page of zeros that nothing shares. It never waits for the supplier.
pub(super) fn take() -> Arc<Page> {
    thread_local!(static SPARES: RefCell<Spares> = RefCell::default());
    SPARES.with_borrow_mut(|spares| {
        if spares.ready.is_empty()
            && let Some(batch) = spares.supplier.as_ref().and_then(|supplier| supplier.try_recv().ok())
        {
            spares.ready = batch;
        }
        spares.ready.pop().unwrap_or_else(|| {
            spares.made_here += 1;
            if spares.made_here == WORTH_A_SUPPLIER {
                spares.supplier = Some(start_supplier());
            }
            make()
        })
    })
}
