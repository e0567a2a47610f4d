//! The system calls on files, pipes and terminals, beside QEMU, and what each command lets a program reach.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::OnceLock;

use crate::common::project::Project;
use crate::common::{Ran, kscript, output, qemu10, run};

const KSCRIPT: &str = env!("CARGO_BIN_EXE_kscript");

/// Makes a project that holds the program of this name. Each is compiled once, for all the tests.
fn with_program(name: &str, built: &OnceLock<Vec<u8>>) -> Project {
    let elf = built.get_or_init(|| {
        let project = Project::with(&[&format!("{name}.c")]);
        project.tool(&format!("riscv64-linux-gnu-gcc -g -static -pthread {name}.c -o {name}"));
        fs::read(project.path(name)).unwrap()
    });
    let project = Project::with(&[]);
    project.write(name, elf);
    fs::set_permissions(project.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    project
}

fn calls() -> Project {
    static BUILT: OnceLock<Vec<u8>> = OnceLock::new();
    with_program("file_calls", &BUILT)
}

fn probes() -> Project {
    static BUILT: OnceLock<Vec<u8>> = OnceLock::new();
    with_program("file_probes", &BUILT)
}

/// Runs a group of calls under QEMU, and then with the whole host, in a mount, in a copy-on-write mount and in the
/// private temporary folder.
fn compare_with_qemu(group: &str, writes_through: bool) {
    let project = calls();
    let fresh = || {
        _ = fs::remove_dir_all(project.path("m"));
        fs::create_dir(project.path("m")).unwrap();
    };
    fresh();
    let qemu = qemu10("qemu-riscv64");
    let expected = output(Command::new(qemu).args(["./file_calls", group, "m"]).current_dir(project.folder()));
    assert!(expected.lines().count() > 10, "{expected}");
    let mut commands = vec![
        format!("exec ./file_calls {group} m"),
        format!("run ./file_calls --mount m --copy-on-write --seed 1 -- {group} m"),
        format!("run ./file_calls --seed 2 -- {group} /var/tmp"),
    ];
    commands.extend(writes_through.then(|| format!("run ./file_calls --mount m --seed 3 -- {group} m")));
    for command in commands {
        fresh();
        let ran = project.kscript(&command);
        let different: Vec<_> =
            ran.stdout.lines().zip(expected.lines()).filter(|(ours, qemus)| ours != qemus).collect();
        assert_eq!(different, [], "{command}: {}", ran.stderr);
        assert_eq!(ran, Ran { code: 0, stdout: expected.clone(), stderr: String::new() }, "{command}");
    }
}

macro_rules! groups_beside_qemu {
    ($($test:ident: $group:literal, $writes_through:literal;)*) => {$(
        #[test]
        #[ignore = "needs g++-riscv64-linux-gnu and QEMU 10"]
        fn $test() {
            compare_with_qemu($group, $writes_through);
        }
    )*};
}

groups_beside_qemu! {
    descriptors_are_shared_and_inherited_as_under_qemu: "descriptors", true;
    pipes_and_counters_behave_as_under_qemu: "pipes", true;
    pairs_of_sockets_behave_as_under_qemu: "sockets", true;
    polling_behaves_as_under_qemu: "polling", true;
    modes_times_and_links_behave_as_under_qemu: "attributes", true;
    fifos_and_far_links_behave_as_under_qemu: "special_names", false;
    copying_and_unnamed_files_behave_as_under_qemu: "contents", true;
    locks_exclude_as_under_qemu: "locks", true;
    proc_sys_and_dev_read_as_under_qemu: "kernel_files", true;
}

#[test]
#[ignore = "needs g++-riscv64-linux-gnu"]
fn a_replay_prints_the_same_and_touches_none_of_the_hosts_files() {
    let project = calls();
    let script = "for _, group in ipairs { 'pipes', 'polling', 'contents', 'locks', 'kernel_files' } do\n\
          local dbg = ks.load('file_calls', { mounts = { group }, args = { group, group } })\n\
          local last = dbg:resume()\n\
          local printed = dbg:stdout()\n\
          assert(last.exit_code == 0 and os.rename(group, group .. '.moved'), group)\n\
          for name in io.popen('ls ' .. group .. '.moved'):lines() do os.remove(group .. '.moved/' .. name) end\n\
          dbg:seek(0)\n\
          assert(dbg:stdout() == '' and dbg:resume().time == last.time and dbg:stdout() == printed, group)\n\
          assert(os.remove(group .. '.moved'))\n\
        end";
    project.write("replay.lua", script);
    for group in ["pipes", "polling", "contents", "locks", "kernel_files"] {
        fs::create_dir(project.path(group)).unwrap();
    }
    assert_eq!(project.kscript("replay.lua"), Ran { code: 0, stdout: String::new(), stderr: String::new() });
}

#[test]
#[ignore = "needs g++-riscv64-linux-gnu"]
fn a_new_program_keeps_the_descriptors_that_are_not_marked_with_the_umask_and_the_directory() {
    let project = probes();
    for command in ["exec file_probes again", "run file_probes -- again"] {
        assert_eq!(project.kscript(command).stdout, "ok EBADF 5 27 /proc/sys\n", "{command}");
    }
}

/// Describes all that lies beneath a folder, closely enough to show any change.
fn survey(folder: &Path) -> BTreeMap<PathBuf, String> {
    let mut found = BTreeMap::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let about = fs::symlink_metadata(&path).unwrap();
        let contents = if about.is_dir() { format!("{:?}", survey(&path)) } else { format!("{}", about.len()) };
        found.insert(path, format!("{contents} {:o} {} {:?}", about.mode(), about.nlink(), about.modified()));
    }
    found
}

#[test]
#[ignore = "needs g++-riscv64-linux-gnu"]
fn no_path_leads_out_of_a_mount() {
    let project = probes();
    project.write("outside/secret", "secret");
    project.write("m/own", "own");
    let outside = project.path("outside");
    symlink("../outside", project.path("m/up")).unwrap();
    symlink(&outside, project.path("m/absolute")).unwrap();
    symlink(format!("/proc/self/root{}", outside.display()), project.path("m/rooted")).unwrap();
    let ways = [
        "outside",
        "m/../outside",
        "m/up",
        "m/absolute",
        "m/rooted",
        "/proc/self/cwd/outside",
        "/dev/fd/../cwd/outside",
    ];
    let paths = ways.map(|way| format!("{way}/secret")).join(" ");
    let before = survey(&outside);
    for flags in ["", "--copy-on-write"] {
        let ran = project.kscript(&format!("run file_probes --mount m {flags} -- show m/own {paths}"));
        assert_eq!(ran.stdout, format!("own\n{}", "ENOENT\n".repeat(ways.len())));
        assert_eq!(ran.stderr, "warning: the program tried to open `outside/secret`, which is in none of its mounts\n");
        let ran =
            project.kscript(&format!("run file_probes --mount m {flags} -- change m/own {paths} new file_probes"));
        assert_eq!((ran.code, &*ran.stdout), (0, ""));
    }
    assert_eq!(survey(&outside), before);
    // The folders on the way to a mount exist, and hold nothing else.
    assert_eq!(project.kscript("run file_probes --mount m -- list .").stdout, ". .. file_probes m \n");
}

#[test]
#[ignore = "needs g++-riscv64-linux-gnu"]
fn a_mount_is_left_nothing_that_could_lead_the_host_astray() {
    let project = probes();
    project.write("m/own", "");
    assert_eq!(project.kscript("run file_probes --mount m --copy-on-write -- plant m").stdout, "ok ok ok ok ok\n");
    let ran = project.kscript("run file_probes --mount m -- plant m");
    assert_eq!(ran.stdout, "EPERM EPERM EPERM EPERM ok\n");
    assert!(ran.stderr.contains("tried to make a link with `..` or an absolute path"), "{ran:?}");
    assert_eq!(
        survey(&project.path("m")).into_keys().collect::<Vec<_>>(),
        ["m/downwards", "m/own"].map(|name| project.path(name))
    );
}

#[test]
#[ignore = "needs g++-riscv64-linux-gnu"]
fn the_sysroot_is_looked_in_first_keeps_its_links_and_is_never_written() {
    let project = probes();
    let shadowed = project.path("m/shadowed");
    project.write("m/own", "own");
    project.write("m/shadowed", "the host's");
    project.write("beside", "beside the sysroot");
    project.write(&format!("root{}", shadowed.display()), "the sysroot's");
    project.write("root/only-here/real", "real");
    symlink("/only-here/real", project.path("root/only-here/absolute")).unwrap();
    symlink("../../../only-here/real", project.path("root/only-here/upwards")).unwrap();
    symlink("../../beside", project.path("root/only-here/escaping")).unwrap();
    let before = survey(&project.path("root"));
    for command in ["exec -L root file_probes", "run file_probes --sysroot root --mount m --"] {
        let paths = format!("/only-here/absolute /only-here/upwards {}", shadowed.display());
        let ran = project.kscript(&format!("{command} show {paths} /only-here/escaping /only-here/../beside m/own"));
        assert_eq!(ran.stdout, "real\nreal\nthe sysroot's\nENOENT\nENOENT\nown\n", "{command}");
        let ran = project.kscript(&format!(
            "{command} change m/own /only-here/real /only-here/absolute /only-here/. /only-here/new"
        ));
        assert_eq!((ran.code, &*ran.stdout), (0, ""), "{command}");
        assert!(ran.stderr.contains("the sysroot and its own file are read-only"), "{ran:?}");
    }
    assert_eq!(survey(&project.path("root")), before);
    // The host's own root is the sysroot of a system with several architectures, and hides no mount.
    assert!(project.kscript("run file_probes --sysroot / --mount m -- count m/own").stdout.starts_with("4 "));
}

#[test]
#[ignore = "needs g++-riscv64-linux-gnu"]
fn the_hosts_proc_and_sys_never_show_through() {
    let project = probes();
    symlink("/proc", project.path("linked")).unwrap();
    let paths = "/proc/self/comm linked/self/comm //proc/./thread-self/comm \
        /sys/../proc/sys/kernel/hostname /proc/1/comm /sys/kernel";
    let expected = "file_probes\nfile_probes\nfile_probes\nkscript\nENOENT\nENOENT\n";
    assert_eq!(project.kscript(&format!("exec file_probes show {paths}")).stdout, expected);
    project.write(
        "mounted.lua",
        "local args = { 'show', '/m/proc/self/comm' }\n\
        local dbg = ks.load('file_probes', { mounts = { ['/m'] = '/' }, args = args })\n\
        dbg:resume() io.write(dbg:stdout())",
    );
    assert_eq!(project.kscript("mounted.lua").stdout, "ENOENT\n");
}

#[test]
#[ignore = "needs g++-riscv64-linux-gnu"]
fn the_temporary_folders_are_private_and_a_restart_undoes_them() {
    let project = probes();
    fs::create_dir(project.path("named")).unwrap();
    let script = "local named = ks.args()[1]\n\
        local paths = { 'count', '/tmp/a', '/tmp/a', '/dev/shm/b', named .. '/c' }\n\
        local dbg = ks.load('file_probes', { args = paths, environment = { TMPDIR = named } })\n\
        for _ = 1, 2 do dbg:resume() io.write(dbg:stdout(), dbg:read_file('/tmp/a'), '\\n') dbg:restart() end";
    project.write("twice.lua", script);
    let ran = project.kscript(&format!("twice.lua {}", project.path("named").display()));
    // The inodes are numbered as they are met, and the times are five seconds into 2025.
    assert_eq!(ran.stdout, "1 2 1735689605\n2 2 1735689605\n1 3 1735689605\n1 4 1735689605\nxx\n".repeat(2), "{ran:?}");
    assert!(survey(&project.path("named")).is_empty());
}

/// A run of kscript whose standard streams are pipes.
struct Talk {
    child: Child,
    stdout: BufReader<ChildStdout>,
}

impl Talk {
    fn start(project: &Project, arguments: &str) -> Self {
        let mut command = kscript();
        command.args(arguments.split(' ')).current_dir(project.folder());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Self { stdout: BufReader::new(child.stdout.take().unwrap()), child }
    }

    fn line(&mut self) -> String {
        let mut line = String::new();
        self.stdout.read_line(&mut line).unwrap();
        line
    }

    /// Ends the input, and returns the rest of the output.
    fn finish(mut self) -> String {
        drop(self.child.stdin.take());
        let mut rest = String::new();
        self.stdout.read_to_string(&mut rest).unwrap();
        assert!(self.child.wait().unwrap().success());
        rest
    }
}

#[test]
#[ignore = "needs g++-riscv64-linux-gnu"]
fn waiting_for_standard_input_stops_neither_a_poll_nor_another_thread() {
    let project = probes();
    for command in ["exec file_probes input", "run file_probes -- input"] {
        let mut talk = Talk::start(&project, command);
        assert_eq!([talk.line(), talk.line()], ["poll gives 0\n", "a thread ran\n"]);
        talk.child.stdin.as_ref().unwrap().write_all(b"abc").unwrap();
        assert_eq!(talk.finish(), "read gives 3\nand then 0\n");
    }
}

#[test]
#[ignore = "needs g++-riscv64-linux-gnu"]
fn a_signal_from_outside_interrupts_a_read_of_standard_input() {
    let project = probes();
    let mut talk = Talk::start(&project, "exec file_probes interrupted");
    assert_eq!(talk.line(), "reading\n");
    // A signal that comes before the read has begun interrupts nothing, so it is sent until the program has ended.
    for _ in 0..400 {
        if talk.child.try_wait().unwrap().is_some() {
            break;
        }
        run(Command::new("sh").args(["-c", &format!("kill -USR1 {}", talk.child.id())]));
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    assert_eq!(talk.finish(), "EINTR\n");
}

#[test]
#[ignore = "needs g++-riscv64-linux-gnu"]
fn exec_passes_on_the_real_streams_and_inherited_descriptors() {
    let project = probes();
    project.write("tokens", "+++rest");
    let line = format!("{{ {KSCRIPT} exec file_probes streams; cat <&6; }} >both 2>&1 6<tokens 7>returned 8>&-");
    assert_eq!(output(Command::new("sh").args(["-c", &line]).current_dir(project.folder())), "");
    let written = ["both", "returned"].map(|name| fs::read_to_string(project.path(name)).unwrap());
    assert_eq!(written, ["0123 4 3 EBADF\nrest", "+++"]);
}

#[test]
#[ignore = "needs g++-riscv64-linux-gnu"]
fn endless_output_takes_no_memory_and_ends_with_its_reader() {
    let project = probes();
    for (command, signal, complaint) in
        [("exec file_probes flood", Some(13), None), ("exec file_probes flood on", None, Some("EPIPE\n"))]
    {
        let Talk { child, mut stdout } = Talk::start(&project, command);
        let mut memory_after = |writes: u64| -> u64 {
            assert_eq!(
                std::io::copy(&mut (&mut stdout).take(1000 * writes), &mut std::io::sink()).unwrap(),
                1000 * writes
            );
            let sizes = fs::read_to_string(format!("/proc/{}/statm", child.id())).unwrap();
            sizes.split(' ').nth(1).unwrap().parse::<u64>().unwrap() * 4096
        };
        if signal.is_some() {
            let (early, late) = (memory_after(5000), memory_after(30_000));
            assert!(late < early + (1 << 20), "{early} and then {late}");
        }
        drop(stdout);
        let ended = child.wait_with_output().unwrap();
        assert_eq!(ended.status.signal(), signal);
        assert!(complaint.is_none_or(|text| ended.stderr == text.as_bytes()), "{ended:?}");
    }
}

#[test]
#[ignore = "needs g++-riscv64-linux-gnu and util-linux's script"]
fn exec_passes_on_the_terminal() {
    let project = probes();
    let line = format!("stty cols 91 rows 17; {KSCRIPT} exec file_probes terminal");
    let ran = run(Command::new("script")
        .args(["-qec", &line, "/dev/null"])
        .current_dir(project.folder())
        .stdin(Stdio::null()));
    assert!(ran.stdout.ends_with("1 91x17 0 3 /dev/pts/\r\n"), "{ran:?}");
}

#[test]
#[ignore = "needs g++-riscv64-linux-gnu"]
fn a_lock_excludes_another_run() {
    let project = probes();
    project.write("lock", "");
    let mut holder = Talk::start(&project, "exec file_probes hold lock");
    assert_eq!(holder.line(), "ok ok\n");
    let waiter = Talk::start(&project, "exec file_probes hold lock waiting");
    assert_eq!(project.kscript("run file_probes --mount . -- hold lock").stdout, "EAGAIN EAGAIN\n");
    holder.finish();
    assert_eq!(waiter.finish(), "ok ok\n");
}

#[test]
#[ignore = "needs g++-riscv64-linux-gnu"]
fn the_system_describes_the_device_that_was_asked_for() {
    let project = probes();
    let facts = |flags: &str| project.kscript(&format!("exec {flags} file_probes system_facts")).stdout;
    assert_eq!(facts("--cores 4"), "6.6.0, 4 processors 0xf, V 1, Zvbb 1 and 1\n");
    assert_eq!(facts("--cores 2 -r 5.10.1 -cpu rv64,v=true"), "5.10.1, 2 processors 0x3, V 1, Zvbb 0 and 0\n");
}

#[test]
#[ignore = "needs g++-riscv64-linux-gnu"]
fn what_is_not_supported_fails_and_is_named() {
    let ran = probes().kscript("exec file_probes unsupported");
    assert_eq!(ran.stdout, "EINVAL EINVAL ENOTTY EINVAL ENOENT EAFNOSUPPORT\n");
    for name in
        ["`fcntl` with the command 1024", "`O_ASYNC`", "request 0x1234", "`O_DIRECT`", "`/proc/PID/mem`", "no network"]
    {
        assert!(ran.stderr.contains(name), "{name}: {ran:?}");
    }
}
