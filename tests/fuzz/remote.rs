//! Fuzzes both ends of the GDB remote protocol: our server gets random requests, and our client gets damaged answers.

use std::net::TcpListener;
use std::time::Duration;

use fastrand::Rng;
use kscript_debugger::{AttachOptions, CoreId, Debugger, Motion, Stride, Trigger, Watched, Where};

use super::common::root;
use super::common::server::Server;
use super::common::wire::{Wire, framed};
use super::{fuzz, number, pick, word};

const CREW: &str = "tests/fixtures/kernels/boards/crew.elf";
/// The templates of requests. `N` stands for a number, `A` for an address in the program, `B` for bytes, and a
/// final `M` for a `monitor` command.
const REQUESTS: &str = "? g GB pN PN=B mA,N mN,N MA,N:B MA,4:B XA,N:B HgN HcN TN ZN,A,N ZN,N,N zN,A,N Z0,A,2 Z2,A,4 vCont;s:N vCont;c \
    vCont;s:N;c vCont;rA,A:N vCont;C05 s c bs bc qC qfThreadInfo qThreadExtraInfo,N qSupported:B qRcmd,B qRcmd,M qSearch:memory:A;N;B \
    qXfer:threads:read::N,N qXfer:features:read:target.xml:N,N qRegisterInfoN qMemoryRegionInfo:A xA,N vFile:open:B";

fn hex(bytes: impl IntoIterator<Item = u8>) -> String {
    bytes.into_iter().map(|byte| format!("{byte:02x}")).collect()
}

fn crew() -> Server {
    Server::kscript(&[CREW, "--cores", "4", "--budget", "20000", "--checks"])
}

/// Damages a payload, without adding any of the characters that frame a packet.
fn garble(random: &mut Rng, text: &str) -> String {
    let a = random.usize(..=text.len());
    let b = random.usize(..=text.len());
    let head = &text[..a.min(b)];
    let rest = &text[(a.min(b) + random.usize(..3)).min(text.len())..];
    match random.u8(..6) {
        0 => head.to_owned(),
        1 => [head, &text[a.max(b)..]].concat(),
        2 => format!("{head}{:x}{rest}", number(random)),
        3 => [head, word(random, ", : ; = - * *~ } }] < \" p . x \x1b &"), rest].concat(),
        4 => [head, &text[a.min(b)..a.max(b)].repeat(random.usize(..5)), rest].concat(),
        _ => word(random, "OK E01 E. W00 X09 S05 T05 T05thread:9; T05watch:0; T05thread:p1.-1; l m O41 N xx 0*~")
            .to_owned(),
    }
}

#[test]
fn server() {
    fuzz("server", 30, |random| {
        let server = crew();
        let mut wire = Wire::to(&server.address);
        for _ in 0..200 {
            let template = word(random, REQUESTS);
            let mut fill = |(index, letter): (usize, char)| match letter {
                'N' if index > 0 => format!("{:x}", number(random)),
                'A' => format!("{:x}", 0x8000_0000 + 2 * random.u64(..0x800)),
                'B' => hex((0..*pick(random, &[4, 4, 8, 32, 264, 1])).map(|_| number(random) as u8)),
                'M' if index > 0 && template.ends_with('M') => {
                    hex(format!("{} {}", word(random, "help time seek findings cores why restart"), number(random))
                        .into_bytes())
                }
                _ => letter.into(),
            };
            let request: String = template.chars().enumerate().map(&mut fill).collect();
            let request = if random.u8(..8) == 0 { garble(random, &request) } else { request };
            // A request to kill or to detach is not sent, since it would rightly end the connection.
            if !request.starts_with(['k', 'D']) {
                assert!(wire.ask(&request).is_ascii());
            }
        }
        assert!(wire.ask("qC").starts_with("QC"));
    });
}

#[test]
fn client() {
    fuzz("client", 60, |random| {
        let server = crew();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let mut own = random.fork();
        let odds = random.u32(8..80);
        let mut behind = Wire::to(&server.address);
        let proxy = std::thread::spawn(move || {
            let mut wire = Wire::new(listener.accept().unwrap().0);
            while let Some(request) = wire.read().filter(|request| !request.starts_with(['k', 'D'])) {
                let answer = if ["-", "\x03"].contains(&&*request) { "T02".to_owned() } else { behind.ask(&request) };
                wire.write(format!(
                    "+{}",
                    framed(&if own.u32(..odds) == 0 { garble(&mut own, &answer) } else { answer })
                ));
            }
        });
        debug(&address, random);
        proxy.join().unwrap();
    });
}

fn debug(address: &str, random: &mut Rng) {
    let limit = Duration::from_millis(300);
    let options = AttachOptions { timeout: limit, run_limit: Some(limit), ..AttachOptions::default() };
    let Ok((mut dbg, _)) = Debugger::attach(address, &root().join(CREW), options) else { return };
    _ = dbg.add_breakpoint(Where::Named("square"), Trigger::default());
    for _ in 0..12 {
        match random.u8(..8) {
            0 => _ = dbg.add_watchpoint(Watched::Expression("total"), random.bool(), true, Trigger::default()),
            1 => {
                _ = dbg.cores();
                _ = dbg.core(random.i64(..4)).map(|core: CoreId| dbg.set_focus(core));
            }
            2 => {
                _ = dbg.backtrace();
                _ = dbg.locals(None);
            }
            3 => {
                _ = dbg.evaluate(None, "total += $a0 + $mhartid");
                _ = dbg.register("fa0");
                _ = dbg.vector("v1", None);
            }
            4 => {
                _ = dbg.go(Motion::Step {
                    stride: *pick(random, &[Stride::Into, Stride::Over, Stride::Out]),
                    alone: random.bool(),
                })
            }
            _ => assert!(!dbg.go(Motion::Resume).is_ok_and(|stop| stop.message.contains('\x1b'))),
        }
    }
}
