//! The user's code is checked wherever it lies, and the toolchain's libraries are named.

use super::{CLANG, GCC, GXX, assert_passes, assert_quiet, check, only};
use crate::common::project::Project;

const MAIN: &str = "#include <pthread.h>
void BUMP(void);
static void *work(void *unused) { BUMP(); return unused; }
int main(void) {
  pthread_t a, b;
  pthread_create(&a, 0, work, 0), pthread_create(&b, 0, work, 0);
  pthread_join(a, 0), pthread_join(b, 0);
}";
const COUNT: &str = "int counter; void BUMP(void) { counter++; }";

#[test]
#[ignore = "needs g++-riscv64-linux-gnu"]
fn a_folder_with_a_librarys_name_is_checked() {
    let project = Project::with(&[]);
    project.write("src/main.c", MAIN);
    for folder in ["util", "libc", "zig-zag", "usr/include/c++"] {
        project.write(&format!("{folder}/count.c"), COUNT);
        project.tool(&format!("{GCC} -g -DBUMP=bump src/main.c {folder}/count.c -o a.elf"));
        let findings = check(&project, "a.elf");
        only(&findings, "race");
        assert_eq!(findings[0]["func"], "bump", "{folder}");
    }
}

#[test]
#[ignore = "needs g++-riscv64-linux-gnu"]
fn code_with_no_debug_information_or_an_odd_name_is_checked() {
    let project = Project::with(&[]);
    project.write("main.c", MAIN);
    project.write("count.c", COUNT);
    for (name, main_flags) in [("bump", "-g"), ("__bump", "-g0"), ("gomp_bump", "-g0")] {
        project.tool(&format!("{GCC} -c -DBUMP={name} count.c"));
        for objects in ["count.o", "-lc count.o"] {
            project.tool(&format!("{GCC} {main_flags} -DBUMP={name} main.c {objects} -o a.elf"));
            only(&check(&project, "a.elf"), "race");
        }
    }
}

#[test]
#[ignore = "needs zig"]
fn a_c_library_with_debug_information_is_told_from_the_users_folder_of_that_name() {
    let project = Project::with(&[]);
    project.write("src/main.c", MAIN);
    project.write("musl/count.c", COUNT);
    project.tool("zig cc -g -O1 -target riscv64-linux-musl -DBUMP=bump src/main.c musl/count.c -o a.elf");
    only(&check(&project, "a.elf --seeds 3"), "race");
}

#[test]
#[ignore = "needs g++-riscv64-linux-gnu"]
fn the_libraries_that_were_left_unchecked_are_shown() {
    let project = Project::with(&["byte_atomic_false_race.cpp"]);
    project.tool(&format!("{GXX} -O1 byte_atomic_false_race.cpp -g -o a.elf"));
    assert_quiet(&check(&project, "a.elf"), "the lock");
    let said = project.kscript("check a.elf").stdout;
    assert!(said.contains("libraries that are assumed to be correct: ") && said.contains("the C++ library"), "{said}");
    assert_passes(
        &project,
        r#"ks.test("libraries", function()
          local bytes = {}
          for _, library in ipairs(ks.load("a.elf"):libraries()) do bytes[library.name] = library.bytes end
          assert(bytes["the C library"] > 100000 and bytes["the C++ library"] > 10000 and not bytes["the OpenMP library"])
        end)"#,
    );
}

#[test]
#[ignore = "needs g++-riscv64-linux-gnu"]
fn sharing_a_prefix_or_a_folder_with_a_librarys_function_hides_nothing() {
    let project = Project::with(&[]);
    project.write("main.c", MAIN);
    project.write("count.c", COUNT);
    for name in ["acc_add", "omp_count", "priority_queue_add", "atomic_bump"] {
        project
            .tool(&format!("{GCC} -DBUMP={name} main.c count.c -fopenmp -u GOMP_parallel -Wl,--no-warnings -o a.elf"));
        only(&check(&project, "a.elf"), "race");
    }

    project.write("lib/count.c", format!("{COUNT} int __clzdi2(long word) {{ return word < 0 ? 0 : 1; }}"));
    project.tool(&format!("env -C lib {GCC} -g -c -DBUMP=bump count.c"));
    project.tool(&format!("{GCC} -g -DBUMP=bump main.c lib/count.o -o a.elf"));
    only(&check(&project, "a.elf"), "race");

    project.write(
        "replaced.cpp",
        "#include <cstdlib>
        #include <thread>
        void *operator new(std::size_t size) { return malloc(size); }
        static void bump() { static int counter; counter++; }
        void operator delete(void *block) noexcept { free(block); }
        int main() { std::thread a(bump), b(bump); a.join(), b.join(); }",
    );
    project.tool(&format!("{GXX} replaced.cpp -o a.elf"));
    only(&check(&project, "a.elf"), "race");
}

#[test]
#[ignore = "needs clang-19 and g++-riscv64-linux-gnu"]
fn link_time_optimisation_puts_the_users_code_after_the_c_library() {
    let project = Project::with(&["sharing.c"]);
    project.tool(&format!("{CLANG} -O2 -flto sharing.c -o a.elf"));
    assert_quiet(&check(&project, "a.elf --seeds 3 -- prints_its_own_text"), "with no debug information");
    only(&check(&project, "a.elf -- bad_through_a_helper"), "race");

    project.write("main.c", MAIN);
    project.write("count.c", COUNT);
    for (main_flags, count_flags) in [("-g -flto", ""), ("", "-flto")] {
        project.tool(&format!("clang-19 --target=riscv64-linux-gnu -O2 -DBUMP=bump {count_flags} -c count.c"));
        project.tool(&format!("{CLANG} -O2 -DBUMP=bump {main_flags} main.c count.o -o a.elf"));
        only(&check(&project, "a.elf"), "race");
    }
}
