-- Under `kscript test`, every case fails.
local function launch(name, options)
  local dbg = ks.load(ks.here("wrong_passes.c"), options)
  dbg:launch(name, name == "overruns" and { dbg:buffer("b", ks.tensor("i32", 4)) } or {})
  return dbg
end
local function unequal() return ks.compare(ks.tensor("f32", 2, 1), ks.tensor("f32", 2, 2)) end

ks.test("exit code 3", function() launch("exits"):resume() end)
ks.test("a stray swbrk hides an assert", function() launch("pauses"):resume() end)
ks.test("never resumed", function() launch("overruns") end)
ks.test("core 1 hangs", function()
  ks.assert(launch("hangs", { cores = 2, flags = { "-O2" } }):resume().reason == "done")
end)
ks.test("restart drops a finding", function() local dbg = launch("overruns"); dbg:resume(); dbg:restart() end)
ks.test("Lua's assert", function() assert(unequal()) end)
ks.test("comparison returned", function() return unequal() end)
ks.test("comparison unused", function() unequal() end)
ks.test("false returned", function() return false end)
