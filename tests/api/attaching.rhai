// Its argument is the address of a server for `crew.elf` on four cores.
let elf = ks::here("../kernels/crew.elf");
let address = ks::args()[0];

try { ks::attach("nowhere", elf); } catch (why) { print(why); }
try { ks::attach(address, elf, #{ timeout: 0 }); } catch (why) { print(why); }
try { ks::attach(address, ks::here("../kernels/bare32.elf")); } catch (why) { print(why); }
let dbg = ks::attach(address, elf, #{ timeout: 60, run_limit: 1.5 });
print(dbg);
print(`${dbg.last_stop().reason} ${dbg.cores().len()}`);
print(`${dbg.resume().reason} ${dbg.last_stop().line} ${dbg.evaluate("total")}`);
dbg.set_vector("v3", ks::tensor("f32", 8, 1.5));
print(ks::json(dbg.vector("v3", "f32").list()));
try { dbg.time(); } catch (why) { print(why); }
try { dbg.reverse_step(); } catch (why) { print(why); }
try { dbg.origin("total"); } catch (why) { print(why); }
try { dbg.findings(); } catch (why) { print(why); }
try { dbg.restart(); } catch (why) { print(why); }
try { dbg.launch("work"); } catch (why) { print(why); }
try { dbg.output("z", "f32", 4); } catch (why) { print(why); }
try { dbg.read(16, "u8", 4); } catch (why) { print(why); }
print(dbg.resume().detail);
dbg.detach();
try { dbg.resume(); } catch (why) { print(why); }
dbg = ks::load(elf);
try { dbg.detach(); } catch (why) { print(why); }
