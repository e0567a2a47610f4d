// Profiles, and the timing model's parameters.
import "t" as t;

let timing = #{
  scalar_cycles: 2, global_latency: 3, vector_lanes: 8, vector_startup: 0, strided_lanes: 2, dma_latency: 50,
  dma_bandwidth: 8, dma_core_bandwidth: 4, sync_latency: 5, weights: #{ lui: 2 },
};
let dbg = t::load("paper", #{ profile: timing });
t::show("before a launch", dbg.profile().text);
dbg.launch("marked", [dbg.output("x", "u8", 16)]);
dbg.resume();
let profile = dbg.profile();
print(profile.text);
for part in ["timing", "bottleneck", "launches", "cores", "functions", "stacks", "ranges"] {
  t::show(part, profile[part]);
}
t::show("first", [profile.lines[0], profile.code[0]]);
dbg.seek(20);
t::show("in the past", [dbg.profile().instructions, dbg.time()]);

for wrong in [1, #{ lanes: 1 }, #{ dma_bandwidth: 0 }, #{ weights: #{ div: "slow" } }] {
  t::attempt("timing", || t::load("paper", #{ profile: wrong }));
}
