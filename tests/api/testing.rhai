// The calls for tests, outside the runner.
import "t" as t;

t::attempt("no test here", || ks::test("case", || ()));
ks::snapshot("stored", #{ lanes: [1, 2] });
t::attempt("differs", || ks::snapshot("stored", #{ lanes: [1, 3] }));
let dbg = t::load("faults");
dbg.allow("fault", "*", "it is only a test");
t::attempt("no such kind", || dbg.allow("falt", "*", "why"));
t::attempt("no such place", || dbg.allow("fault", "fault.c:3", "why"));
t::attempt("no reason", || dbg.allow("fault", "faults.c", " "));
